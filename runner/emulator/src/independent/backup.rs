//! What the pages that an attempt writes held before it. Threads save each page before their first write to it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::memory::{BufferId, Memory, PAGE_BYTES, Place, SharedMemory};

const SHARDS: usize = 16;
/// Threads work on different stretches of memory, and so mostly on different shards.
const STRETCH_BYTES: usize = 16 * PAGE_BYTES;
/// In each shard. Further pages go to a file, so that updating a large buffer in place does not double its memory.
const MOST_HELD_PAGES: usize = (48 << 20) / SHARDS / PAGE_BYTES;

pub type PageBytes = [u8; PAGE_BYTES];
static ZEROS: PageBytes = [0; _];

#[derive(Clone, Copy)]
enum Saved {
    Zeros,
    /// By its place among the shard's pages, or in its file.
    Held(usize),
    Filed(u64),
}

#[derive(Default)]
struct Shard {
    saved: FxHashMap<Place, Saved>,
    /// Fresh memory costs a page fault, so those beyond `held` are kept for the next launch.
    pages: Vec<PageBytes>,
    held: usize,
    file: Option<File>,
    filed: u64,
}

impl Shard {
    /// The page is the first beyond those that are held.
    fn keep(&mut self) -> Saved {
        if self.pages[self.held] == ZEROS {
            return Saved::Zeros;
        } else if self.held == MOST_HELD_PAGES && self.file.is_none() {
            self.file = tempfile::tempfile().ok();
        }
        match &self.file {
            Some(file)
                if file.write_all_at(&self.pages[self.held], self.filed * PAGE_BYTES as u64).is_ok() =>
            {
                self.filed += 1;
                Saved::Filed(self.filed - 1)
            }
            _ => {
                self.held += 1;
                Saved::Held(self.held - 1)
            }
        }
    }

    fn with_page<T>(&self, saved: Saved, look: impl FnOnce(&PageBytes) -> T) -> T {
        match (saved, &self.file) {
            (Saved::Held(place), _) => look(&self.pages[place]),
            (Saved::Filed(place), Some(file)) => {
                let mut page = ZEROS;
                file.read_exact_at(&mut page, place * PAGE_BYTES as u64)
                    .expect("a saved page can be read back");
                look(&page)
            }
            _ => look(&ZEROS),
        }
    }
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
        let (shard, place, cells) =
            (&mut *self.shard(start), Place { buffer, offset: start }, memory.cells(buffer));
        if !shard.saved.contains_key(&place) {
            shard.pages.resize(shard.pages.len().max(shard.held + 1), ZEROS);
            let (bytes, rest) = shard.pages[shard.held].split_at_mut(PAGE_BYTES.min(cells.len() - start));
            cells.copy_to(start, bytes);
            rest.fill(0);
            let saved = shard.keep();
            shard.saved.insert(place, saved);
        }
    }

    /// `None` for a page that held nothing.
    pub fn with_page<T>(
        &self,
        buffer: BufferId,
        start: usize,
        look: impl FnOnce(&PageBytes) -> T,
    ) -> Option<T> {
        let shard = self.shard(start);
        shard.saved.get(&Place { buffer, offset: start }).map(|saved| shard.with_page(*saved, look))
    }

    pub fn restore(&mut self, memory: &mut Memory) {
        for shard in self.0.iter_mut().map(|shard| shard.get_mut().unwrap_or_else(PoisonError::into_inner)) {
            for (place, saved) in &shard.saved {
                let contents = &mut memory.contents_mut(place.buffer)[place.offset..];
                let length = contents.len().min(PAGE_BYTES);
                shard.with_page(*saved, |page| contents[..length].copy_from_slice(&page[..length]));
            }
        }
        self.clear();
    }

    pub fn clear(&mut self) {
        for shard in self.0.iter_mut().map(|shard| shard.get_mut().unwrap_or_else(PoisonError::into_inner)) {
            shard.pages.truncate(MOST_HELD_PAGES + 1);
            *shard = Shard { pages: std::mem::take(&mut shard.pages), ..Shard::default() };
        }
    }
}
