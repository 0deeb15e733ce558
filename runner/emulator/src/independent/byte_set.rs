//! A set of one buffer's bytes, which takes memory only for the pages that it has some of.

use crate::memory::{LINE_BYTES, PAGE_BYTES, PAGE_LINES};

/// An instruction of one wave. They compare in the order of dispatch.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct User {
    pub workgroup: u64,
    pub wave: usize,
    pub pc: u64,
    pub lane: usize,
}

#[derive(Clone)]
pub struct Page {
    pub lines: [u128; PAGE_LINES],
    /// In the buffer.
    pub start: usize,
    pub first_user: User,
}

#[derive(Default)]
pub struct ByteSet {
    /// For each page of the buffer, one more than its place in `pages`, or 0. Empty until a page is added.
    slots: Vec<u32>,
    buffer_bytes: usize,
    pub pages: Vec<Page>,
}

impl ByteSet {
    pub fn new(buffer_bytes: usize) -> Self {
        Self { buffer_bytes, ..Self::default() }
    }

    #[inline(always)]
    fn place_of(&self, page: usize) -> Option<usize> {
        Some(self.slots.get(page)?.checked_sub(1)? as usize)
    }

    #[inline(always)]
    pub fn line(&self, line: usize) -> u128 {
        self.place_of(line / PAGE_LINES).map_or(0, |place| self.pages[place].lines[line % PAGE_LINES])
    }

    /// `on_new` gets the start of a page that the set had nothing of.
    #[inline(always)]
    pub fn line_mut(&mut self, line: usize, user: &User, on_new: impl FnOnce(usize)) -> &mut u128 {
        let place = self.place_of(line / PAGE_LINES).unwrap_or_else(|| {
            let start = line * LINE_BYTES / PAGE_BYTES * PAGE_BYTES;
            on_new(start);
            self.add_page(start, user)
        });
        &mut self.pages[place].lines[line % PAGE_LINES]
    }

    #[inline(never)]
    fn add_page(&mut self, start: usize, user: &User) -> usize {
        if self.slots.is_empty() {
            // The allocator commits zeros only once they are written.
            self.slots = vec![0; self.buffer_bytes.div_ceil(PAGE_BYTES)];
        }
        self.pages.push(Page { lines: [0; _], start, first_user: *user });
        self.slots[start / PAGE_BYTES] = self.pages.len() as u32;
        self.pages.len() - 1
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.pages.iter().any(|page| {
            let theirs = other.place_of(page.start / PAGE_BYTES).map(|place| other.pages[place].lines);
            theirs.is_some_and(|theirs| page.lines.iter().zip(theirs).any(|(own, theirs)| own & theirs != 0))
        })
    }

    pub fn extend(&mut self, other: Self) {
        for page in other.pages {
            let place = self
                .place_of(page.start / PAGE_BYTES)
                .unwrap_or_else(|| self.add_page(page.start, &page.first_user));
            let own = &mut self.pages[place];
            own.lines.iter_mut().zip(page.lines).for_each(|(own, theirs)| *own |= theirs);
            own.first_user = own.first_user.min(page.first_user);
        }
    }
}
