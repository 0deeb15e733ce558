//! What the pages that an attempt writes held before it. Threads save each page before their first write to it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::memory::{BufferId, Memory, PAGE_BYTES, PageBytes, PageStore, Place, SharedMemory, Stored};

const SHARDS: usize = 16;
/// Threads work on different stretches of memory, and so mostly on different shards.
const STRETCH_BYTES: usize = 16 * PAGE_BYTES;
const MOST_HELD_BYTES: usize = 48 << 20;

#[derive(Default)]
struct Shard {
    saved: FxHashMap<Place, Stored>,
    store: PageStore<{ MOST_HELD_BYTES / SHARDS }>,
}

#[derive(Default)]
pub struct Backup([Mutex<Shard>; SHARDS]);

impl Backup {
    fn shard(&self, start: usize) -> MutexGuard<'_, Shard> {
        self.0[start / STRETCH_BYTES % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A page that still lacks its garbage holds nothing.
    #[inline(never)]
    pub fn save(&self, memory: &SharedMemory, buffer: BufferId, start: usize) {
        if memory.layout.buffer(buffer).unwritten.is_pending(start) {
            return;
        }
        let (Shard { saved, store }, cells) = (&mut *self.shard(start), memory.cells(buffer));
        let add = || store.add(PAGE_BYTES.min(cells.len() - start), |bytes| cells.copy_to(start, bytes));
        saved.entry(Place { buffer, offset: start }).or_insert_with(add);
    }

    /// `None` for a page that held nothing.
    pub fn with_page<T>(
        &self,
        buffer: BufferId,
        start: usize,
        look: impl FnOnce(&PageBytes) -> T,
    ) -> Option<T> {
        let shard = self.shard(start);
        shard.saved.get(&Place { buffer, offset: start }).map(|saved| shard.store.with_page(*saved, look))
    }

    pub fn restore(&mut self, memory: &mut Memory) {
        for shard in self.0.iter_mut().map(|shard| shard.get_mut().unwrap_or_else(PoisonError::into_inner)) {
            for (place, saved) in &shard.saved {
                let contents = &mut memory.contents_mut(place.buffer)[place.offset..];
                let length = contents.len().min(PAGE_BYTES);
                shard.store.copy_to(*saved, &mut contents[..length]);
            }
        }
        self.clear();
    }

    pub fn clear(&mut self) {
        for shard in self.0.iter_mut().map(|shard| shard.get_mut().unwrap_or_else(PoisonError::into_inner)) {
            shard.saved = FxHashMap::default();
            shard.store.clear();
        }
    }
}
