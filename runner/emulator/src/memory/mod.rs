//! Device memory: named buffers at host addresses, with a guard gap on either side.

mod arena;
mod bytes;
mod garbage;
mod lines;
mod mapped;
mod page_store;
mod shared;
mod undo;
pub mod wave_sync;

use std::ops::{Deref, Range};
use std::sync::Mutex;

pub use arena::Arena;
pub use bytes::{Readable, Writable};
pub use garbage::{Garbage, LazyGarbage, PAGE_BYTES, by_page};
pub use lines::{LINE_BYTES, PAGE_LINES, by_line, runs, runs_in_line};
pub use mapped::Mapped;
pub use page_store::{PageBytes, PageStore, Stored};
pub use shared::{Cells, SharedMemory, Threads};
pub use undo::Undo;

use crate::Error;

/// Buffers occupy whole granules, so one table look-up finds the buffer for an address.
const GRANULE: usize = 2 << 20;
const GUARD_GAP: usize = GRANULE / 2;

/// In an arena that is used again, this many of the first buffers keep their pages if they are small.
const MOST_KEPT_BUFFERS: usize = 64;
const LARGEST_KEPT_BYTES: usize = 256 << 10;

const PADDING: usize = 16;
const LARGEST_STAND_IN: usize = 256 << 20;

pub type BufferId = usize;

pub struct Buffer {
    pub name: String,
    /// Within the arena.
    pub start: usize,
    /// Where its bytes are. That is `start`, unless it has a stand-in.
    storage: usize,
    pub bytes: usize,
    pub live: bool,
    /// For a reserved range of addresses: the parts that have memory behind them.
    mapped: Option<Box<Mapped>>,
    /// The parts that are coherent with the host while a kernel runs.
    pub fine_grained: Box<Mapped>,
    pub unwritten: LazyGarbage,
    granules: Range<usize>,
}

impl Buffer {
    /// Compilers widen a scalar load up to its alignment, which can take it past the end.
    #[inline]
    pub fn padded_bytes(&self) -> usize {
        self.bytes.next_multiple_of(PADDING)
    }

    /// The offsets around this one that can be reached without a gap.
    #[inline(always)]
    pub fn reach(&self, offset: usize) -> Range<usize> {
        self.mapped.as_ref().map_or(0..self.bytes, |mapped| mapped.around(offset))
    }

    /// Within the arena, with the padding.
    #[inline]
    fn range(&self) -> Range<usize> {
        self.storage..self.storage + self.padded_bytes()
    }
}

fn granules_for(bytes: usize) -> usize {
    bytes.saturating_add(2 * GUARD_GAP).div_ceil(GRANULE)
}

/// A position inside a live buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub buffer: BufferId,
    pub offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// In a buffer's guard gap, or in a freed buffer.
    Near { buffer: BufferId, offset: i64 },
    /// Far from any buffer, or at a reserved address with no memory behind it.
    Wild,
}

/// Where the buffers are.
#[derive(Default)]
pub struct Layout {
    base: u64,
    buffers: Vec<Buffer>,
    owners: Vec<BufferId>,
    /// Second addresses of buffers, outside the arena.
    aliases: Vec<(u64, BufferId)>,
}

pub struct Memory {
    arena: Arena,
    layout: Layout,
    /// What unwritten memory holds, if not zeros.
    garbage: Option<Garbage>,
    /// Where the search for freed granules resumes, once the arena has been used from end to end.
    reuse_from: usize,
    /// The arena goes on to another device, which is spared the page faults.
    keeps_pages: bool,
    pub wave_sync: Mutex<[wave_sync::Resource; wave_sync::RESOURCES]>,
}

impl Deref for Memory {
    type Target = Layout;

    #[inline]
    fn deref(&self) -> &Layout {
        &self.layout
    }
}

impl Memory {
    /// An arena that is given must hold only zeros, as one from `into_arena` does.
    pub fn new(garbage: Option<Garbage>, arena: Option<Arena>) -> Result<Self, Error> {
        let (keeps_pages, wave_sync) = (arena.is_some(), Mutex::new([Default::default(); _]));
        let arena = arena.or_else(Arena::reserve).ok_or(Error::OutOfMemory(0))?;
        let layout = Layout { base: arena.base(), ..Layout::default() };
        Ok(Self { layout, arena, garbage, reuse_from: 0, keeps_pages, wave_sync })
    }

    pub fn into_arena(mut self) -> Arena {
        let live = Vec::from_iter((0..self.buffers.len()).filter(|id| self.buffers[*id].live));
        live.into_iter().for_each(|id| self.release(id));
        self.arena
    }

    /// The new buffer is zeroed.
    pub fn allocate(&mut self, name: &str, bytes: usize) -> Result<BufferId, Error> {
        self.allocate_aligned(name, bytes, 1)
    }

    pub fn allocate_aligned(
        &mut self,
        name: &str,
        bytes: usize,
        alignment: usize,
    ) -> Result<BufferId, Error> {
        let count = granules_for(bytes.saturating_add(alignment - 1));
        let first = self.find_granules(count).ok_or(Error::OutOfMemory(bytes as u64))?;
        let base = self.base as usize;
        let start = (base + first * GRANULE + GUARD_GAP).next_multiple_of(alignment) - base;
        let (name, unwritten, granules) = (name.to_owned(), LazyGarbage::default(), first..first + count);
        let buffer = Buffer {
            name,
            start,
            storage: start,
            bytes,
            live: true,
            mapped: None,
            fine_grained: Box::default(),
            unwritten,
            granules,
        };
        let (id, granules) = (self.buffers.len(), buffer.granules.clone());
        let Layout { owners, buffers, .. } = &mut self.layout;
        owners.resize(owners.len().max(granules.end), id);
        owners[granules].fill(id);
        buffers.push(buffer);
        Ok(id)
    }

    /// The new buffer holds garbage, if the device has any.
    pub fn allocate_unwritten(&mut self, name: &str, bytes: usize) -> Result<BufferId, Error> {
        self.allocate(name, bytes).inspect(|id| self.leave_unwritten(*id))
    }

    fn leave_unwritten(&mut self, id: BufferId) {
        if let Some(garbage) = self.garbage {
            let buffer = &mut self.layout.buffers[id];
            buffer.unwritten = LazyGarbage::new(garbage.with(id), buffer.padded_bytes());
        }
    }

    /// Leaves the buffer its addresses, but neither memory nor contents.
    pub fn unmap_all(&mut self, id: BufferId) {
        self.release(id);
        self.leave_unwritten(id);
        self.layout.buffers[id].mapped = Some(Box::default());
    }

    /// For a buffer that is no reservation. It keeps its contents.
    pub fn set_reachable(&mut self, id: BufferId, is_reachable: bool) {
        self.layout.buffers[id].mapped = (!is_reachable).then(Box::default);
    }

    pub fn fine_grained_mut(&mut self, id: BufferId) -> &mut Mapped {
        &mut self.layout.buffers[id].fine_grained
    }

    pub fn mapped_mut(&mut self, id: BufferId) -> Option<&mut Mapped> {
        self.layout.buffers[id].mapped.as_deref_mut()
    }

    /// Fills the start of a buffer now, for one whose accesses cannot all be seen.
    pub fn fill_with_garbage(&mut self, id: BufferId, bytes: usize) {
        if let Some(garbage) = self.garbage {
            garbage.with(id).fill(0, &mut self.contents_mut(id)[..bytes]);
        }
    }

    /// Fresh addresses come first, so that a use after free stays recognisable for as long as possible.
    fn find_granules(&mut self, count: usize) -> Option<usize> {
        let used = self.owners.len();
        if count <= self.arena.bytes().len() / GRANULE - used {
            return Some(used);
        }
        let is_free = |owners: &[BufferId]| owners.iter().all(|owner| !self.buffers[*owner].live);
        let first = (self.reuse_from..used)
            .chain(0..self.reuse_from)
            .find(|first| self.owners.get(*first..first + count).is_some_and(is_free))?;
        self.reuse_from = first + count;
        Some(first)
    }

    pub fn add_alias(&mut self, address: u64, id: BufferId) {
        self.layout.aliases.push((address, id));
    }

    pub fn read(&self, Place { buffer, offset }: Place, bytes: &mut [u8]) {
        self.buffers[buffer].unwritten.read(self.contents(buffer), offset, bytes);
    }

    pub fn write(&mut self, Place { buffer, offset }: Place, bytes: &[u8]) {
        let (contents, unwritten) = self.unwritten_mut(buffer);
        unwritten.touch(contents, offset..offset + bytes.len(), true);
        contents[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// What the buffer held at first.
    pub fn garbage_of(&self, id: BufferId) -> Garbage {
        self.buffers[id].unwritten.garbage()
    }

    /// The buffer's contents, and the garbage that they still lack.
    #[inline]
    pub fn unwritten_mut(&mut self, id: BufferId) -> (&mut [u8], &mut LazyGarbage) {
        let buffer = &mut self.layout.buffers[id];
        (&mut self.arena.bytes_mut()[buffer.range()], &mut buffer.unwritten)
    }

    pub fn copy(&mut self, to: Place, from: Place, bytes: usize) {
        for (Place { buffer, offset }, overwrites) in [(from, false), (to, true)] {
            let (contents, unwritten) = self.unwritten_mut(buffer);
            unwritten.touch(contents, offset..offset + bytes, overwrites);
        }
        let [to, from] = [to, from].map(|place| self.buffers[place.buffer].start + place.offset);
        self.arena.bytes_mut().copy_within(from..from + bytes, to);
    }

    /// Kernels use copies of these buffers until `dismiss`, so that the host sees nothing of what they do.
    pub fn stand_in_for(&mut self, buffers: &[BufferId]) -> Option<Vec<[BufferId; 2]>> {
        let mut pairs = Vec::new();
        for &id in buffers {
            let (range, bytes) = (self.buffers[id].range(), self.buffers[id].bytes);
            let Some(copy) =
                (bytes <= LARGEST_STAND_IN).then(|| self.allocate("stand-in", bytes).ok()).flatten()
            else {
                self.dismiss(pairs);
                return None;
            };
            let start = self.buffers[copy].start;
            self.arena.bytes_mut().copy_within(range, start);
            self.layout.buffers[id].storage = start;
            pairs.push([id, copy]);
        }
        Some(pairs)
    }

    pub fn dismiss(&mut self, stand_ins: Vec<[BufferId; 2]>) {
        for [id, copy] in stand_ins {
            self.layout.buffers[id].storage = self.buffers[id].start;
            self.free(copy);
        }
    }

    pub fn free(&mut self, id: BufferId) {
        self.layout.aliases.retain(|(_, buffer)| *buffer != id);
        let buffer = &mut self.layout.buffers[id];
        (buffer.live, buffer.unwritten) = (false, LazyGarbage::default());
        self.release(id);
    }

    fn release(&mut self, id: BufferId) {
        let Buffer { granules, bytes, .. } = &self.layout.buffers[id];
        if self.keeps_pages && granules.end <= 2 * MOST_KEPT_BUFFERS && *bytes <= LARGEST_KEPT_BYTES {
            self.contents_mut(id).fill(0);
        } else {
            self.arena.release(granules.start * GRANULE..granules.end * GRANULE);
        }
    }

    /// The buffer's bytes, and its padding. Pages that were never touched lack their garbage.
    #[inline]
    pub fn contents(&self, id: BufferId) -> &[u8] {
        &self.arena.bytes()[self.buffers[id].range()]
    }

    #[inline]
    pub fn contents_mut(&mut self, id: BufferId) -> &mut [u8] {
        &mut self.arena.bytes_mut()[self.layout.buffers[id].range()]
    }
}

impl Layout {
    pub fn is_unused(&self) -> bool {
        self.buffers.is_empty()
    }

    #[inline]
    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id]
    }

    #[inline]
    pub fn address_of(&self, id: BufferId) -> u64 {
        self.base + self.buffers[id].start as u64
    }

    /// The only way from a device address to bytes.
    #[inline]
    pub fn locate(&self, address: u64, bytes: usize) -> Result<Place, Miss> {
        match self.locate_in_arena(address, bytes) {
            Err(Miss::Wild) => self.locate_alias(address, bytes),
            found => found,
        }
    }

    #[cold]
    fn locate_alias(&self, address: u64, bytes: usize) -> Result<Place, Miss> {
        let offsets = self.aliases.iter().map(|(start, id)| (*id, address.wrapping_sub(*start)));
        let mut inside = offsets.filter(|(id, offset)| *offset < self.buffers[*id].bytes as u64);
        let (id, offset) = inside.next().ok_or(Miss::Wild)?;
        self.locate_in_arena(self.address_of(id) + offset, bytes)
    }

    #[inline]
    pub fn locate_in_arena(&self, address: u64, bytes: usize) -> Result<Place, Miss> {
        let in_arena = address.wrapping_sub(self.base) as usize;
        let id = *self.owners.get(in_arena / GRANULE).ok_or(Miss::Wild)?;
        let buffer = &self.buffers[id];
        let offset = in_arena.wrapping_sub(buffer.start);
        if !buffer.live || offset > buffer.bytes || bytes > buffer.bytes - offset {
            Err(Miss::Near { buffer: id, offset: offset as i64 })
        } else if buffer.mapped.is_some() && offset + bytes > buffer.reach(offset).end {
            Err(Miss::Wild)
        } else {
            Ok(Place { buffer: id, offset })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_inside_near_or_wild() {
        let mut memory = Memory::new(None, None).unwrap();
        let buffer = memory.allocate("data", 100).unwrap();
        let address = memory.address_of(buffer);
        assert_eq!(address % 256, 0);
        assert_eq!(memory.locate(address + 96, 4), Ok(Place { buffer, offset: 96 }));
        assert_eq!(memory.locate(address + 97, 4), Err(Miss::Near { buffer, offset: 97 }));
        assert_eq!(memory.locate(address - 4, 4), Err(Miss::Near { buffer, offset: -4 }));
        assert_eq!(memory.locate(0, 4), Err(Miss::Wild));
        memory.free(buffer);
        assert_eq!(memory.locate(address, 4), Err(Miss::Near { buffer, offset: 0 }));
    }

    #[test]
    fn freed_addresses_are_reused_once_the_arena_is_full() {
        let mut memory = Memory::new(None, None).unwrap();
        let bytes = memory.arena.bytes().len() / 3 * 2;
        let first = memory.allocate("first", bytes).unwrap();
        memory.contents_mut(first)[0] = 7;
        assert!(matches!(memory.allocate("second", bytes), Err(Error::OutOfMemory(_))));
        memory.free(first);
        let second = memory.allocate("second", bytes).unwrap();
        assert_eq!(memory.address_of(second), memory.address_of(first));
        assert_eq!(memory.contents(second)[0], 0);
    }
}
