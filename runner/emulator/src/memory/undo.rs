//! What the pages that a launch writes held before, so that it can be replayed.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use super::{BufferId, Memory, PAGE_BYTES};

/// A buffer, and where the page starts in it.
type PageId = (BufferId, usize);

/// Outputs mostly start as garbage or zeros, which take no memory here.
enum Saved {
    Garbage,
    Zeros,
    Bytes(Box<[u8]>),
}

#[derive(Default)]
pub struct Undo {
    pages: FxHashMap<PageId, Saved>,
    recent: Option<PageId>,
}

fn page(memory: &Memory, (buffer, start): PageId) -> &[u8] {
    let rest = &memory.contents(buffer)[start..];
    &rest[..rest.len().min(PAGE_BYTES)]
}

impl Saved {
    fn of(memory: &Memory, id: PageId) -> Self {
        [Self::Zeros, Self::Garbage]
            .into_iter()
            .find(|plain| plain.equals(memory, id))
            .unwrap_or_else(|| Self::Bytes(page(memory, id).into()))
    }

    fn equals(&self, memory: &Memory, id: PageId) -> bool {
        let (mut bytes, now) = ([0; PAGE_BYTES], page(memory, id));
        self.copy_to(memory, id, &mut bytes[..now.len()]);
        bytes[..now.len()] == *now
    }

    fn copy_to(&self, memory: &Memory, (buffer, start): PageId, bytes: &mut [u8]) {
        match self {
            Self::Garbage => memory.garbage_of(buffer).fill(start, bytes),
            Self::Zeros => bytes.fill(0),
            Self::Bytes(saved) => bytes.copy_from_slice(saved),
        }
    }
}

impl Undo {
    /// Call before the byte at `offset` changes.
    #[inline(always)]
    pub fn save(&mut self, memory: &Memory, buffer: BufferId, offset: usize) {
        let id = (buffer, offset / PAGE_BYTES * PAGE_BYTES);
        if self.recent.replace(id) != Some(id) {
            self.pages.entry(id).or_insert_with(|| Saved::of(memory, id));
        }
    }

    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        self.pages.keys().map(|(buffer, _)| *buffer)
    }

    /// Puts the saved pages back, and saves what they hold now. A second call undoes the first.
    pub fn exchange(&mut self, memory: &mut Memory) {
        self.pages.retain(|(buffer, _), _| memory.buffer(*buffer).live);
        for (&id, saved) in &mut self.pages {
            let (mut bytes, length) = ([0; PAGE_BYTES], page(memory, id).len());
            std::mem::replace(saved, Saved::of(memory, id)).copy_to(memory, id, &mut bytes[..length]);
            memory.contents_mut(id.0)[id.1..][..length].copy_from_slice(&bytes[..length]);
        }
    }

    /// A hash of all that has changed, in buffers other than `ignored`.
    pub fn digest(&self, memory: &Memory, ignored: &[BufferId]) -> u64 {
        let changed =
            self.pages.iter().filter(|(id, saved)| !ignored.contains(&id.0) && !saved.equals(memory, **id));
        changed.fold(0, |sum, (id, _)| {
            let mut hasher = DefaultHasher::new();
            (id, page(memory, *id)).hash(&mut hasher);
            sum.wrapping_add(hasher.finish())
        })
    }
}
