//! The emulator's buffers that the host uses too: pinned and managed memory, and the mirrors of registered memory.

use std::collections::BTreeMap;
use std::ops::Range;

use gfxmatrix_emulator::Emulator;
use gfxmatrix_results::FindingKind;

use crate::c::{Pointer, pages};
use crate::settings::{is_on, settings};
use crate::status::Result;

/// Garbage in memory that the host addresses costs its pages at once, so a huge buffer gets only this much.
const MOST_HOST_GARBAGE: usize = 256 << 20;
/// The emulator fills a MiB. This is a little less, so that no two rows or halves of a buffer are equal.
const GARBAGE_PERIOD: usize = (1 << 20) - 8;

pub struct SharedBuffer {
    pub addresses: Range<u64>,
    /// The program's own memory, if this is its mirror.
    pub registered: Option<Pointer>,
    /// Whether `pages` can tell that the host has touched it.
    pub is_observable: bool,
}

#[derive(Default)]
pub struct SharedBuffers(BTreeMap<u64, SharedBuffer>);

impl SharedBuffers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn at(&self, address: u64) -> Option<&SharedBuffer> {
        self.0.range(..=address).next_back().map(|(_, it)| it).filter(|it| it.addresses.contains(&address))
    }

    pub(super) fn allocate(&mut self, emulator: &mut Emulator, name: &str, bytes: usize) -> Result<u64> {
        let start = emulator.allocate_host_visible(name, bytes)?;
        let (addresses, mut is_observable) = (start..start + bytes as u64, false);
        if settings().is_some_and(|settings| !settings.checks.is_empty()) {
            let garbage = emulator.peek(start, bytes.min(GARBAGE_PERIOD)).unwrap_or_default();
            is_observable = is_on(FindingKind::StreamRace) && pages::replace(addresses.clone(), true);
            for offset in (0..bytes.min(MOST_HOST_GARBAGE)).step_by(GARBAGE_PERIOD) {
                emulator.write(start + offset as u64, &garbage[..garbage.len().min(bytes - offset)])?;
            }
        }
        self.0.insert(start, SharedBuffer { addresses, registered: None, is_observable });
        Ok(start)
    }

    pub(super) fn mirror(
        &mut self,
        emulator: &mut Emulator,
        name: &str,
        host: Pointer,
        bytes: usize,
    ) -> Result<u64> {
        let start = emulator.allocate_mirror(name, host.address(), bytes)?;
        let addresses = start..start + bytes as u64;
        self.0.insert(start, SharedBuffer { addresses, registered: Some(host), is_observable: false });
        Ok(start)
    }

    /// For a buffer that the emulator is about to free.
    pub(super) fn remove(&mut self, start: u64) {
        if let Some(SharedBuffer { addresses, is_observable: true, .. }) = self.0.remove(&start) {
            pages::replace(addresses, false);
        }
    }

    fn mirrors(&self) -> impl Iterator<Item = (Pointer, u64, usize)> {
        self.0
            .iter()
            .filter_map(|(start, it)| Some((it.registered?, *start, (it.addresses.end - start) as usize)))
    }

    pub fn mirrored_bytes(&self) -> u64 {
        self.mirrors().map(|(.., bytes)| bytes as u64).sum()
    }

    /// Shows registered memory to a kernel's turn. Only bytes that it changed are written back, since
    /// other threads may be writing the rest, or it may be read-only.
    pub fn with_mirrors<T>(
        &self,
        emulator: &mut Emulator,
        turn: impl FnOnce(&mut Emulator) -> T,
    ) -> Result<T> {
        let mut snapshots = Vec::new();
        for (host, mirror, bytes) in self.mirrors() {
            let before = host.to_vec(bytes)?;
            emulator.write(mirror, &before)?;
            snapshots.push((host, mirror, before));
        }
        let outcome = turn(emulator);
        for (host, mirror, before) in snapshots {
            let mut after = vec![0; before.len()];
            emulator.read(mirror, &mut after)?;
            if after != before {
                let mut changed = (0..after.len()).filter(|index| after[*index] != before[*index]);
                changed.try_for_each(|index| host.offset(index).write(&[after[index]]))?;
            }
        }
        Ok(outcome)
    }
}
