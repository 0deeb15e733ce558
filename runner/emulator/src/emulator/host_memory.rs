//! Device memory, as the host allocates, reads and writes it.

use std::ops::Range;

use super::Emulator;
use crate::memory::{Miss, Place};
use crate::{Error, FindingKind, MemoryPlace};

/// The host's own accesses cannot be seen, so garbage cannot wait for them, and costs memory at once.
const MOST_HOST_VISIBLE_GARBAGE: usize = 1 << 20;

impl Emulator {
    /// Gives the new buffer's address. Findings call the buffer `name`.
    pub fn allocate(&mut self, name: &str, bytes: usize) -> Result<u64, Error> {
        let buffer = self.memory.allocate_unwritten(name, bytes)?;
        self.checks.allocated(&self.memory, buffer);
        Ok(self.memory.address_of(buffer))
    }

    /// For memory that the host uses through its address, unseen by the checks. It counts as written, and as
    /// read after each launch.
    pub fn allocate_host_visible(&mut self, name: &str, bytes: usize) -> Result<u64, Error> {
        let buffer = self.memory.allocate(name, bytes)?;
        self.memory.fill_with_garbage(buffer, bytes.min(MOST_HOST_VISIBLE_GARBAGE));
        self.checks.shared_with_host(buffer);
        Ok(self.memory.address_of(buffer))
    }

    /// A host-visible buffer that kernels also reach at `alias`, an address in the host's own memory.
    /// They never touch that memory, so the caller must copy to and from the buffer.
    pub fn allocate_mirror(&mut self, name: &str, alias: u64, bytes: usize) -> Result<u64, Error> {
        let address = self.allocate_host_visible(name, bytes)?;
        self.memory.add_alias(alias, self.locate(address, 0)?.buffer);
        Ok(address)
    }

    /// Gives addresses at which any access is a fault, until `set_mapped` puts memory there.
    pub fn reserve(&mut self, name: &str, bytes: usize, alignment: usize) -> Result<u64, Error> {
        let buffer = self.memory.allocate_aligned(name, bytes, alignment.max(1))?;
        let address = self.memory.address_of(buffer);
        self.unmap_all(address).map(|()| address)
    }

    /// For a part of what `reserve` gave. That part keeps its contents while it is not mapped.
    pub fn set_mapped(&mut self, address: u64, bytes: usize, is_mapped: bool) -> Result<(), Error> {
        let Place { buffer, offset } = self.locate(address, 0)?;
        let fits = bytes <= self.memory.buffer(buffer).bytes - offset;
        let mapped = self.memory.mapped_mut(buffer).filter(|_| fits);
        mapped.ok_or(Error::InvalidAddress { address, bytes })?.set(offset..offset + bytes, is_mapped);
        Ok(())
    }

    /// Makes the buffer at this address as `reserve` gave it.
    pub fn unmap_all(&mut self, address: u64) -> Result<(), Error> {
        let buffer = self.locate(address, 0)?.buffer;
        self.memory.unmap_all(buffer);
        self.checks.freed(buffer);
        self.checks.allocated(&self.memory, buffer);
        Ok(())
    }

    /// While a buffer is out of reach, as one on another device is, any access to it is a fault.
    pub fn set_reachable(&mut self, address: u64, is_reachable: bool) {
        self.locate(address, 0)
            .into_iter()
            .for_each(|place| self.memory.set_reachable(place.buffer, is_reachable));
    }

    /// Memory is coarse-grained unless this says otherwise.
    pub fn set_fine_grained(&mut self, address: u64, bytes: usize, is_fine_grained: bool) {
        if let Ok(Place { buffer, offset }) = self.locate(address, bytes) {
            self.memory.fine_grained_mut(buffer).set(offset..offset + bytes, is_fine_grained);
        }
    }

    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        let Place { buffer, offset: 0 } = self.locate(address, 0)? else {
            return Err(Error::NotABuffer(address));
        };
        self.memory.free(buffer);
        self.checks.freed(buffer);
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let place = self.locate(address, bytes.len())?;
        self.memory.write(place, bytes);
        self.checks.wrote(&self.memory, place, bytes.len());
        Ok(())
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let place = self.locate(address, bytes.len())?;
        self.memory.read(place, bytes);
        self.checks.host_read(place, bytes.len());
        Ok(())
    }

    /// As `read`, but unseen by the checks.
    pub fn peek(&self, address: u64, bytes: usize) -> Option<Vec<u8>> {
        let (place, mut values) = (self.locate(address, bytes).ok()?, vec![0; bytes]);
        self.memory.read(place, &mut values);
        Some(values)
    }

    /// As findings name it, even if it has been freed.
    pub fn place_of(&self, address: u64) -> Option<MemoryPlace> {
        let (buffer, offset) = match self.memory.locate(address, 0) {
            Ok(Place { buffer, offset }) => (buffer, offset as i64),
            Err(Miss::Near { buffer, offset }) => (buffer, offset),
            Err(Miss::Wild) => return None,
        };
        Some(MemoryPlace { buffer: self.memory.buffer(buffer).name.clone(), offset })
    }

    /// Whether `unwritten` can tell. It needs the `uninitialized` check.
    pub fn tracks_writes(&self) -> bool {
        self.options.checks.has(FindingKind::Uninitialized)
    }

    /// For each byte, whether it is known that nothing has written it.
    pub fn unwritten(&self, address: u64, bytes: usize) -> Result<Vec<bool>, Error> {
        let (place, mut values) = (self.locate(address, bytes)?, vec![0; bytes]);
        self.memory.read(place, &mut values);
        // A byte is undefined also when a kernel has stored other garbage there.
        let first_values = self.memory.garbage_of(place.buffer).bytes_from(place.offset);
        let each = self.checks.defined_bits(place, bytes).into_iter().zip(values).zip(first_values);
        Ok(each.map(|((defined, value), first)| defined == 0 && value == first).collect())
    }

    /// Copies within the device. What was never written stays so.
    pub fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<(), Error> {
        let (to, from) = (self.locate(to, bytes)?, self.locate(from, bytes)?);
        self.memory.copy(to, from, bytes);
        self.checks.host_copied(&self.memory, to, from, bytes);
        Ok(())
    }

    /// Whether the address is in a buffer, a guard gap or freed memory, and so not the host's.
    pub fn owns(&self, address: u64) -> bool {
        self.memory.locate_in_arena(address, 0) != Err(Miss::Wild)
    }

    /// The live buffer that holds this address.
    pub fn buffer_at(&self, address: u64) -> Option<Range<u64>> {
        let buffer = self.memory.locate_in_arena(address, 0).ok()?.buffer;
        let start = self.memory.address_of(buffer);
        Some(start..start + self.memory.buffer(buffer).bytes as u64).filter(|all| all.contains(&address))
    }

    fn locate(&self, address: u64, bytes: usize) -> Result<Place, Error> {
        self.memory.locate(address, bytes).map_err(|_| Error::InvalidAddress { address, bytes })
    }
}
