//! What the pages that an attempt writes held before it. Threads save each page before their first write to it.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::memory::{BufferId, Memory, PAGE_BYTES, Place, SharedMemory};

const SHARDS: usize = 16;
/// Threads work on different stretches of memory, and so mostly on different shards.
const STRETCH_BYTES: usize = 16 * PAGE_BYTES;
/// Fresh memory costs a page fault, so this much is kept for the next launch.
const SPARE_BYTES: usize = 32 << 20;

pub type PageBytes = [u8; PAGE_BYTES];
static ZEROS: PageBytes = [0; _];

#[derive(Default)]
struct Shard {
    /// `None` for a page of zeros.
    saved: FxHashMap<Place, Option<Box<PageBytes>>>,
    spare: Vec<Box<PageBytes>>,
}

#[derive(Default)]
pub struct Backup([Mutex<Shard>; SHARDS]);

impl Backup {
    fn shard(&self, start: usize) -> std::sync::MutexGuard<'_, Shard> {
        self.0[start / STRETCH_BYTES % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A page that still lacks its garbage holds nothing.
    #[inline(never)]
    pub fn save(&self, memory: &SharedMemory, buffer: BufferId, start: usize) {
        if memory.layout.buffer(buffer).unwritten.is_pending(start) {
            return;
        }
        let Shard { saved, spare } = &mut *self.shard(start);
        saved.entry(Place { buffer, offset: start }).or_insert_with(|| {
            let (mut page, cells) = (spare.pop().unwrap_or_else(|| Box::new(ZEROS)), memory.cells(buffer));
            let (bytes, rest) = page.split_at_mut(PAGE_BYTES.min(cells.len() - start));
            cells.copy_to(start, bytes);
            rest.fill(0);
            if *page != ZEROS {
                return Some(page);
            }
            spare.push(page);
            None
        });
    }

    /// `look` gets `None` for a page that held nothing.
    pub fn with_page<T>(
        &self,
        buffer: BufferId,
        start: usize,
        look: impl FnOnce(Option<&PageBytes>) -> T,
    ) -> T {
        let shard = self.shard(start);
        look(shard.saved.get(&Place { buffer, offset: start }).map(|page| page.as_deref().unwrap_or(&ZEROS)))
    }

    pub fn restore(&mut self, memory: &mut Memory) {
        self.drain(|place, page| {
            let contents = &mut memory.contents_mut(place.buffer)[place.offset..];
            let length = contents.len().min(PAGE_BYTES);
            contents[..length].copy_from_slice(&page[..length]);
        });
    }

    pub fn drain(&mut self, mut visit: impl FnMut(Place, &PageBytes)) {
        for shard in &mut self.0 {
            let Shard { saved, spare } = shard.get_mut().unwrap_or_else(PoisonError::into_inner);
            for (place, page) in std::mem::take(saved) {
                visit(place, page.as_deref().unwrap_or(&ZEROS));
                spare.extend(page.filter(|_| spare.len() < SPARE_BYTES / SHARDS / PAGE_BYTES));
            }
        }
    }
}
