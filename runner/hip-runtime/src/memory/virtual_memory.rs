//! Reserved addresses, and the physical memory that is mapped to them.
//!
//! A reservation is one of the emulator's buffers, so kernels run across neighbouring mappings at full speed.
//! Physical memory has no bytes of its own: its contents stay where it was last mapped, and move only when it is
//! mapped elsewhere, or when other memory takes those addresses.

use std::collections::BTreeMap;
use std::ops::Range;

use gfxmatrix_emulator::Emulator;

use super::Allocations;
use crate::handles::{Handle, Handles};
use crate::status::{Result, Status, require};
use crate::{devices, report};

pub const GRANULARITY: usize = 4096;
/// `hipMemAccessFlags`.
const NO_ACCESS: u32 = 0;
const READ: u32 = 1;
pub const READ_WRITE: u32 = 3;
/// ROCm gives this much unasked, and programs count on it.
const LEAST_ALIGNMENT: usize = 2 << 20;
/// Bounds the temporary buffer from which reused addresses get fresh contents.
const BLANK_BYTES: usize = 1 << 20;

struct Reservation {
    bytes: usize,
    /// Nothing has been written from this address on.
    untouched_from: u64,
    /// The buffer stays for the contents that rest in it.
    is_freed: bool,
}

pub struct Physical {
    pub bytes: usize,
    pub device: usize,
    /// The program's `hipMemAllocationProp`.
    pub properties: [u64; 4],
    /// The program's. A mapping keeps the memory alive too.
    pub references: u32,
    /// Where its contents are, once it has been mapped.
    contents: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Mapping {
    pub start: u64,
    pub bytes: usize,
    pub physical: Handle,
    pub access: u32,
}

pub struct VirtualMemory {
    reservations: BTreeMap<u64, Reservation>,
    pub physical: Handles<Physical>,
    mappings: BTreeMap<u64, Mapping>,
}

fn span(start: u64, bytes: usize) -> Range<u64> {
    start..start.saturating_add(bytes as u64)
}

impl VirtualMemory {
    pub fn new() -> Self {
        let (reservations, mappings) = Default::default();
        Self { reservations, physical: Handles::new(Status::InvalidValue), mappings }
    }

    pub fn reserve(&mut self, emulator: &mut Emulator, bytes: usize, alignment: usize) -> Result<u64> {
        self.add_reservation(emulator, &crate::buffers::next_name("hipMemAddressReserve"), bytes, alignment)
    }

    fn add_reservation(
        &mut self,
        emulator: &mut Emulator,
        name: &str,
        bytes: usize,
        alignment: usize,
    ) -> Result<u64> {
        let start = emulator.reserve(name, bytes, alignment.max(LEAST_ALIGNMENT))?;
        self.reservations.insert(start, Reservation { bytes, untouched_from: start, is_freed: false });
        Ok(start)
    }

    pub fn free_addresses(&mut self, emulator: &mut Emulator, start: u64, bytes: usize) -> Result {
        let reservation = self.reservations.get_mut(&start).filter(|it| !it.is_freed && it.bytes == bytes);
        let reservation = reservation.ok_or(Status::InvalidValue)?;
        require(self.mappings.range(span(start, bytes)).next().is_none(), Status::InvalidValue)?;
        reservation.is_freed = true;
        self.sweep(emulator)
    }

    pub fn create(
        &mut self,
        allocations: &mut Allocations,
        bytes: usize,
        properties: [u64; 4],
    ) -> Result<Handle> {
        allocations.charge(bytes)?;
        Ok(self.physical.add(Physical {
            bytes,
            device: devices::current(),
            properties,
            references: 1,
            contents: None,
        }))
    }

    pub fn release(
        &mut self,
        emulator: &mut Emulator,
        allocations: &mut Allocations,
        handle: Handle,
    ) -> Result {
        let references = &mut self.physical.get(handle)?.references;
        *references = references.checked_sub(1).ok_or(Status::InvalidValue)?;
        self.drop_if_unused(allocations, handle)?;
        self.sweep(emulator)
    }

    pub fn mapping_at(&self, address: u64) -> Option<Mapping> {
        let (_, mapping) = self.mappings.range(..=address).next_back()?;
        span(mapping.start, mapping.bytes).contains(&address).then_some(*mapping)
    }

    /// The new mapping allows no access yet.
    pub fn map(&mut self, emulator: &mut Emulator, start: u64, bytes: usize, handle: Handle) -> Result {
        let Physical { bytes: whole, references, .. } = *self.physical.get(handle)?;
        let range = span(start, bytes);
        let (base, reservation) =
            self.reservations.range(..=start).next_back().ok_or(Status::InvalidValue)?;
        let all = span(*base, reservation.bytes);
        let is_free = self.mapping_at(start).is_none() && self.mappings.range(range.clone()).next().is_none();
        let fits = !reservation.is_freed && range.end <= all.end && start.is_multiple_of(GRANULARITY as u64);
        require(is_free && fits && bytes <= whole && references > 0, Status::InvalidValue)?;
        if bytes < whole {
            return Err(report::unsupported("hipMemMap of a part of an allocation"));
        } else if self.is_mapped(handle) {
            return Err(report::unsupported("hipMemMap of one allocation at two addresses"));
        }
        if self.physical.get(handle)?.contents != Some(start) {
            for displaced in self.resting_in(range.clone()) {
                let bytes = self.physical.get(displaced)?.bytes;
                let refuge = self.add_reservation(emulator, "unmapped memory", bytes, 0)?;
                self.reservations.entry(refuge).and_modify(|it| it.is_freed = true);
                self.move_contents(emulator, displaced, refuge)?;
            }
            if self.physical.get(handle)?.contents.is_none() {
                self.clear(emulator, all.clone(), range.clone())?;
            }
            self.move_contents(emulator, handle, start)?;
        }
        self.reservations
            .entry(all.start)
            .and_modify(|it| it.untouched_from = it.untouched_from.max(range.end));
        self.mappings.insert(start, Mapping { start, bytes, physical: handle, access: NO_ACCESS });
        self.sweep(emulator)
    }

    pub fn unmap(
        &mut self,
        emulator: &mut Emulator,
        allocations: &mut Allocations,
        start: u64,
        bytes: usize,
    ) -> Result {
        for Mapping { start, physical, .. } in self.covering(start, bytes)? {
            self.mappings.remove(&start);
            self.drop_if_unused(allocations, physical)?;
        }
        Ok(emulator.set_mapped(start, bytes, false)?)
    }

    pub fn set_access(&mut self, emulator: &mut Emulator, start: u64, bytes: usize, access: u32) -> Result {
        let mappings = self.covering(start, bytes)?;
        if access == READ {
            return Err(report::unsupported("read-only mappings"));
        }
        require(access == NO_ACCESS || access == READ_WRITE, Status::InvalidValue)?;
        self.mappings
            .extend(mappings.into_iter().map(|mapping| (mapping.start, Mapping { access, ..mapping })));
        Ok(emulator.set_mapped(start, bytes, access == READ_WRITE)?)
    }

    /// The range must be whole mappings, with no gap.
    fn covering(&self, start: u64, bytes: usize) -> Result<Vec<Mapping>> {
        let range = span(start, bytes);
        let mappings: Vec<_> = self.mappings.range(range.clone()).map(|(_, mapping)| *mapping).collect();
        let end = mappings.iter().try_fold(start, |at, it| (it.start == at).then(|| span(at, it.bytes).end));
        require(bytes > 0 && end == Some(range.end), Status::InvalidValue).map(|()| mappings)
    }

    fn is_mapped(&self, handle: Handle) -> bool {
        let contents = self.physical.all.get(&handle).and_then(|physical| physical.contents);
        contents.and_then(|start| self.mappings.get(&start)).is_some_and(|it| it.physical == handle)
    }

    /// The memory whose contents overlap the range.
    fn resting_in(&self, range: Range<u64>) -> Vec<Handle> {
        let overlaps = |it: &Physical| {
            it.contents.is_some_and(|at| at < range.end && range.start < span(at, it.bytes).end)
        };
        self.physical
            .all
            .iter()
            .filter(|(_, physical)| overlaps(physical))
            .map(|(handle, _)| *handle)
            .collect()
    }

    fn move_contents(&mut self, emulator: &mut Emulator, handle: Handle, to: u64) -> Result {
        let Physical { bytes, contents, .. } = self.physical.get(handle)?;
        let Some(from) = contents.replace(to) else { return Ok(()) };
        [to, from].iter().try_for_each(|start| emulator.set_mapped(*start, *bytes, true))?;
        emulator.copy(to, from, *bytes)?;
        Ok([to, from].iter().try_for_each(|start| emulator.set_mapped(*start, *bytes, false))?)
    }

    /// New memory must not show what earlier memory left at its addresses. `all` is the reservation.
    fn clear(&mut self, emulator: &mut Emulator, all: Range<u64>, range: Range<u64>) -> Result {
        let is_empty = self.resting_in(all.clone()).is_empty();
        let reservation = self.reservations.get_mut(&all.start).ok_or(Status::InvalidValue)?;
        if range.start >= reservation.untouched_from {
            return Ok(());
        } else if is_empty {
            reservation.untouched_from = all.start;
            return Ok(emulator.unmap_all(all.start)?);
        }
        let (blank, bytes) =
            (emulator.allocate("new memory", BLANK_BYTES)?, (range.end - range.start) as usize);
        emulator.set_mapped(range.start, bytes, true)?;
        for offset in (0..bytes).step_by(BLANK_BYTES) {
            emulator.copy(range.start + offset as u64, blank, BLANK_BYTES.min(bytes - offset))?;
        }
        emulator.set_mapped(range.start, bytes, false)?;
        Ok(emulator.free(blank)?)
    }

    fn drop_if_unused(&mut self, allocations: &mut Allocations, handle: Handle) -> Result {
        if self.physical.get(handle)?.references == 0 && !self.is_mapped(handle) {
            let Physical { bytes, device, .. } = self.physical.remove(handle)?;
            allocations.device_bytes[device] -= bytes;
        }
        Ok(())
    }

    /// Gives back the buffers of freed reservations in which nothing rests.
    fn sweep(&mut self, emulator: &mut Emulator) -> Result {
        let freed = self.reservations.iter().filter(|(_, reservation)| reservation.is_freed);
        let empty = freed.filter(|(start, it)| self.resting_in(span(**start, it.bytes)).is_empty());
        for start in empty.map(|(start, _)| *start).collect::<Vec<_>>() {
            self.reservations.remove(&start);
            emulator.free(start)?;
        }
        Ok(())
    }
}
