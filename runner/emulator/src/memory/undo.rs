//! What the pages that a launch writes held before, so that it can be replayed.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use super::{BufferId, Memory, PAGE_BYTES, PageStore, Stored};

/// A buffer, and where the page starts in it.
type PageId = (BufferId, usize);

type Store = PageStore<{ 16 << 20 }>;

/// `None` for garbage. Outputs mostly start as that, or as zeros.
#[derive(Clone, Copy)]
struct Saved(Option<Stored>);

#[derive(Default)]
pub struct Undo {
    pages: FxHashMap<PageId, Saved>,
    store: Store,
    recent: Option<PageId>,
}

fn page(memory: &Memory, (buffer, start): PageId) -> &[u8] {
    let rest = &memory.contents(buffer)[start..];
    &rest[..rest.len().min(PAGE_BYTES)]
}

impl Saved {
    fn of(memory: &Memory, id: PageId, store: &mut Store) -> Self {
        let (now, is_garbage) = (page(memory, id), Self(None).equals(memory, id, store));
        Self((!is_garbage).then(|| store.add(now.len(), |bytes| bytes.copy_from_slice(now))))
    }

    fn equals(self, memory: &Memory, id: PageId, store: &Store) -> bool {
        let (mut bytes, now) = ([0; PAGE_BYTES], page(memory, id));
        self.copy_to(memory, id, store, &mut bytes[..now.len()]);
        bytes[..now.len()] == *now
    }

    fn copy_to(self, memory: &Memory, (buffer, start): PageId, store: &Store, bytes: &mut [u8]) {
        match self.0 {
            None => memory.garbage_of(buffer).fill(start, bytes),
            Some(stored) => store.copy_to(stored, bytes),
        }
    }
}

impl Undo {
    /// Call before the byte at `offset` changes.
    #[inline(always)]
    pub fn save(&mut self, memory: &Memory, buffer: BufferId, offset: usize) {
        let id = (buffer, offset / PAGE_BYTES * PAGE_BYTES);
        if self.recent.replace(id) != Some(id) {
            self.pages.entry(id).or_insert_with(|| Saved::of(memory, id, &mut self.store));
        }
    }

    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        self.pages.keys().map(|(buffer, _)| *buffer)
    }

    /// Puts the saved pages back, and saves what they hold now. A second call undoes the first.
    pub fn exchange(&mut self, memory: &mut Memory) {
        self.pages.retain(|(buffer, _), _| memory.buffer(*buffer).live);
        let old = std::mem::take(&mut self.store);
        for (&id, saved) in &mut self.pages {
            let (mut bytes, length) = ([0; PAGE_BYTES], page(memory, id).len());
            std::mem::replace(saved, Saved::of(memory, id, &mut self.store)).copy_to(
                memory,
                id,
                &old,
                &mut bytes[..length],
            );
            memory.contents_mut(id.0)[id.1..][..length].copy_from_slice(&bytes[..length]);
        }
    }

    /// A hash of all that has changed, in buffers other than `ignored`.
    pub fn digest(&self, memory: &Memory, ignored: &[BufferId]) -> u64 {
        let changed = self
            .pages
            .iter()
            .filter(|(id, saved)| !ignored.contains(&id.0) && !saved.equals(memory, **id, &self.store));
        changed.fold(0, |sum, (id, _)| {
            let mut hasher = DefaultHasher::new();
            (id, page(memory, *id)).hash(&mut hasher);
            sum.wrapping_add(hasher.finish())
        })
    }
}
