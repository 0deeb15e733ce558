//! `uninitialized`, the memory half: which bits of each space have been given a value.
//!
//! A shadow byte has a bit set for each defined bit, so that fresh zeroed pages mean "never written".

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::WaveChecks;
use super::defined_registers::{Origin, PATTERNS, Taint};
use super::log::{Description, Findings, memory_place};
use super::sparse::Sparse;
use crate::execute::memory::{
    Access, Data, Kind, Readable, Space, Spaces, Transfer, Writable, with_constant_size,
};
use crate::lanes;
use crate::memory::{Buffer, BufferId, LINE_BYTES, PAGE_BYTES, Place, by_page, runs_in_line};
use crate::wave::Wave;
use crate::{Finding, FindingKind, MemoryPlace};

const DEFINED: u8 = 0xff;
const WIDEST_ACCESS: usize = 16;

/// Global memory.
#[derive(Default)]
pub struct DefinedMemory {
    /// A buffer that is absent is wholly defined.
    shadows: FxHashMap<BufferId, Shadow>,
    /// Wholly defined buffers in which a kernel has since stored undefined bits.
    tainted: Vec<BufferId>,
}

struct Shadow {
    bits: Sparse<u8, PAGE_BYTES>,
    /// Stores of undefined bits, by offset. Each is a fault only if the host reads what it stored.
    suspects: BTreeMap<usize, (usize, Arc<Finding>)>,
}

impl Shadow {
    fn new(buffer: &Buffer, bits: u8) -> Self {
        Self { bits: Sparse::new(buffer.padded_bytes(), bits), suspects: BTreeMap::new() }
    }
}

/// Which bytes of one buffer have a value.
#[derive(Clone, Copy)]
pub struct Definedness<'a>(&'a Sparse<u8, PAGE_BYTES>);

impl Definedness<'_> {
    /// For some bytes of the line with this number.
    #[inline(always)]
    pub fn covers(self, line: usize, bytes: u128) -> bool {
        let start = line * LINE_BYTES;
        let hull = start + bytes.trailing_zeros() as usize..start + 1 + bytes.ilog2() as usize;
        self.0.is_all(hull, DEFINED) || runs_in_line(line, bytes).all(|run| self.0.is_all(run, DEFINED))
    }
}

impl DefinedMemory {
    pub fn of(&self, buffer: BufferId) -> Option<Definedness<'_>> {
        self.shadows.get(&buffer).map(|shadow| Definedness(&shadow.bits))
    }

    pub fn take_tainted(&mut self) -> Vec<BufferId> {
        std::mem::take(&mut self.tainted)
    }

    pub fn read(&self, place: Place, bits: &mut [u8]) {
        match self.shadows.get(&place.buffer) {
            Some(shadow) => shadow.bits.read(place.offset, bits),
            None => bits.fill(DEFINED),
        }
    }

    /// Moves the bits, and the suspects that start within them. `target` is the buffer of `to`.
    pub fn copy(&mut self, to: Place, from: Place, bytes: usize, target: &Buffer) {
        let range = from.offset..from.offset + bytes;
        let mut parts: Vec<_> = by_page(range.clone(), PAGE_BYTES).collect();
        let mut page = [0; PAGE_BYTES];
        let has_undefined = |source: &&Shadow| {
            parts.iter().any(|part| {
                source.bits.read(part.start, &mut page[..part.len()]);
                page[..part.len()].iter().any(|bits| *bits != DEFINED)
            })
        };
        let Some(source) = self.shadows.get(&from.buffer).filter(has_undefined) else {
            return self.define(to, bytes, target.bytes);
        };
        let moved = source.suspects.range(range.clone()).map(|(start, (stored, finding))| {
            (start - from.offset + to.offset, ((*stored).min(range.end - start), finding.clone()))
        });
        let suspects: Vec<_> = moved.collect();
        let shadow = self.shadows.entry(to.buffer).or_insert_with(|| Shadow::new(target, DEFINED));
        shadow.suspects.extract_if(to.offset..to.offset + bytes, |_, _| true).for_each(drop);
        shadow.suspects.extend(suspects);
        // The two ranges may overlap.
        if to.offset > from.offset {
            parts.reverse();
        }
        for part in parts {
            let bits = &mut page[..part.len()];
            self.read(Place { offset: part.start, ..from }, bits);
            let start = part.start - from.offset + to.offset;
            self.shadows.entry(to.buffer).and_modify(|shadow| shadow.bits.write(start, bits));
        }
    }

    pub fn undefine(&mut self, id: BufferId, buffer: &Buffer) {
        self.shadows.insert(id, Shadow::new(buffer, 0));
    }

    pub fn forget(&mut self, buffer: BufferId) {
        self.shadows.remove(&buffer);
    }

    pub fn define(&mut self, place: Place, bytes: usize, buffer_bytes: usize) {
        if bytes == buffer_bytes {
            self.forget(place.buffer);
        } else if let Some(shadow) = self.shadows.get_mut(&place.buffer) {
            shadow.bits.fill(place.offset..place.offset + bytes, DEFINED);
        }
    }

    /// Reports the stores whose undefined bits the host is reading. Bytes never written are not an output.
    pub fn take_outputs(&mut self, place: Place, bytes: usize, findings: &mut Findings) {
        let Some(Shadow { bits, suspects }) = self.shadows.get_mut(&place.buffer) else { return };
        let read = place.offset..place.offset + bytes;
        let overlaps = |start: &usize, (bytes, _): &mut (usize, Arc<Finding>)| start + *bytes > read.start;
        for (start, (bytes, finding)) in
            suspects.extract_if(read.start.saturating_sub(WIDEST_ACCESS)..read.end, overlaps)
        {
            if let Some(offset) =
                (start..start + bytes).find(|byte| read.contains(byte) && bits.at(*byte) != DEFINED)
            {
                let place = finding.place.clone().map(|place| MemoryPlace { offset: offset as i64, ..place });
                findings.add(Finding { place, ..Finding::clone(&finding) });
            }
        }
    }
}

/// The offsets count from `origin`.
#[inline(always)]
fn all_defined(
    shadow: &(impl Readable + ?Sized),
    origin: usize,
    access: &Access,
    transfer: &Transfer,
) -> bool {
    let mut all = true;
    let (lanes, bytes) = transfer.offsets.coalesced(access.lanes, access.bytes);
    with_constant_size!(bytes, BYTES => lanes::for_each(lanes, |lane| {
        all &= shadow.get(origin + transfer.offsets.past_origin(lane)) == [DEFINED; BYTES];
    }), 4 32 8 16 12 2 1);
    all
}

#[inline(always)]
fn define_all(shadow: &mut (impl Writable + ?Sized), access: &Access, transfer: &Transfer) {
    let (lanes, bytes) = transfer.offsets.coalesced(access.lanes, access.bytes);
    with_constant_size!(bytes, BYTES => {
        lanes::for_each(lanes, |lane| shadow.put(transfer.offsets.of(lane), [DEFINED; BYTES]))
    }, 4 32 8 16 12 2 1);
}

impl WaveChecks<'_, '_> {
    /// The shadow of LDS or of scratch.
    fn local_shadow(&mut self, space: Space) -> Option<&mut [u8]> {
        match space {
            Space::Global => None,
            Space::Lds => Some(&mut self.group.defined_lds),
            Space::Scratch => Some(&mut self.state.defined_scratch),
        }
    }

    fn global_shadow(&mut self, buffer: BufferId) -> Option<&mut Sparse<u8, PAGE_BYTES>> {
        self.shared.defined.shadows.get_mut(&buffer).map(|shadow| &mut shadow.bits)
    }

    pub(super) fn load_definedness(
        &mut self,
        access: &Access,
        transfer: &mut Transfer,
        spaces: &Spaces,
        wave: &Wave,
    ) {
        let origin = transfer.offsets.origin;
        let is_clean = match self.local_shadow(access.space) {
            Some(shadow) => all_defined(&shadow[origin..], 0, access, transfer),
            None => {
                self.global_shadow(transfer.buffer).is_none_or(|it| all_defined(it, origin, access, transfer))
            }
        };
        if !is_clean || self.taint.is_some() {
            self.load_undefined(access, transfer, spaces, wave);
        }
    }

    #[cold]
    fn load_undefined(&mut self, access: &Access, transfer: &mut Transfer, spaces: &Spaces, wave: &Wave) {
        let (mut undefined, mut origin) = (Data::ZERO, None);
        for lane in lanes::each(access.lanes) {
            let Place { buffer, offset } = transfer.place(lane);
            let mut defined = [DEFINED; WIDEST_ACCESS];
            match self.local_shadow(access.space) {
                Some(shadow) => defined[..access.bytes].copy_from_slice(&shadow[offset..][..access.bytes]),
                None => self.shared.defined.read(Place { buffer, offset }, &mut defined[..access.bytes]),
            }
            undefined.set_bytes(lane, &defined.map(|bits| !bits));
            if origin.is_none() && undefined.bytes(lane) != [0; _] {
                let offset =
                    if access.space == Space::Scratch { offset % spaces.scratch_per_lane } else { offset };
                origin = Some(Origin { pc: self.pc, space: access.space, place: Place { buffer, offset } });
            }
        }
        let origin = origin.or(self.taint.and_then(|taint| taint.origin));
        if access.is_staged() {
            (transfer.undefined, self.taint) = (undefined, Some(Taint { origin }));
            return;
        }
        let Kind::Atomic { update, .. } = access.kind else {
            return self
                .state
                .defined
                .change(access, origin, wave, |shadow| access.deliver(&undefined, shadow));
        };
        let lane = lanes::first(access.lanes);
        let (old, [first, second]) = (access.value(&transfer.data, lane), access.operands(wave, lane));
        let (old_bits, mut operand_bits) = (access.value(&undefined, lane), [0; 2]);
        self.state.defined.change(access, origin, wave, |shadow| {
            operand_bits = access.operands(shadow, lane);
            access.return_value(shadow, lane, old_bits);
        });
        // With the operand equal to the old value, a compare-and-swap shows whether it depends on that.
        let patterns =
            PATTERNS.map(|pattern| u64::from(pattern) * 0x1_0000_0001).into_iter().chain([first, second]);
        let new_bits = patterns.fold(0, |bits, pattern| {
            let with = |value: u64, undefined: u64| value & !undefined | pattern & undefined;
            bits | update(old, first, second)
                ^ update(with(old, old_bits), with(first, operand_bits[0]), with(second, operand_bits[1]))
        });
        undefined.set_bytes(lane, &new_bits.to_le_bytes());
        self.store_bits(access, transfer, spaces, &undefined, origin);
    }

    pub(super) fn store_definedness(&mut self, access: &Access, transfer: &Transfer, spaces: &Spaces) {
        if let Some(taint) = self.taint {
            if access.is_staged() {
                return self.store_bits(access, transfer, spaces, &transfer.undefined, taint.origin);
            }
            let mut undefined = Data::ZERO;
            self.state.defined.collect(access, &mut undefined);
            return self.store_bits(access, transfer, spaces, &undefined, taint.origin);
        }
        if let Some(shadow) = self.local_shadow(access.space) {
            define_all(shadow, access, transfer);
        } else if let Some(shadow) = self.global_shadow(transfer.buffer) {
            define_all(shadow, access, transfer);
            shadow.release(transfer.offsets.of(lanes::first(access.lanes)), DEFINED);
        }
    }

    #[cold]
    fn store_bits(
        &mut self,
        access: &Access,
        transfer: &Transfer,
        spaces: &Spaces,
        undefined: &Data,
        origin: Option<Origin>,
    ) {
        let mut suspect = None;
        for lane in lanes::each(access.lanes) {
            let Place { buffer, offset } = transfer.place(lane);
            let defined = &undefined.bytes(lane).map(|bits| !bits)[..access.bytes];
            if access.space == Space::Global && defined.iter().any(|bits| *bits != DEFINED) {
                let finding =
                    suspect.get_or_insert_with(|| self.suspect(access, lane, buffer, spaces, origin)).clone();
                let DefinedMemory { shadows, tainted } = &mut *self.shared.defined;
                let shadow = shadows.entry(buffer).or_insert_with(|| {
                    tainted.push(buffer);
                    Shadow::new(spaces.global.exclusive().buffer(buffer), DEFINED)
                });
                shadow.suspects.insert(offset, (access.bytes, finding));
            }
            if let Some(shadow) = self.local_shadow(access.space) {
                shadow[offset..][..access.bytes].copy_from_slice(defined);
            } else if let Some(shadow) = self.global_shadow(buffer) {
                shadow.write(offset, defined);
            }
        }
    }

    fn suspect(
        &self,
        access: &Access,
        lane: usize,
        buffer: BufferId,
        spaces: &Spaces,
        origin: Option<Origin>,
    ) -> Arc<Finding> {
        let (log, place) =
            (&self.shared.log, memory_place(spaces.global.exclusive(), Space::Global, buffer, 0));
        let message = format!(
            "the output `{}` gets {}",
            place.buffer,
            Origin::describe(origin, log, spaces.global.exclusive())
        );
        Arc::new(log.draft(
            FindingKind::Uninitialized,
            self.position_in(access, lane),
            Description { place: Some(place), message },
        ))
    }
}
