//! A set of one buffer's bytes, which takes memory only for the pages that it has some of.
//!
//! Most pages end up whole. Those share one set of bits, so that the rest stay in the host's cache.

use std::collections::VecDeque;

use crate::memory::{LINE_BYTES, PAGE_BYTES, PAGE_LINES};

pub type Lines = [u128; PAGE_LINES];

/// Every access writes to these, so they share no cache line with what another thread uses.
#[derive(Clone)]
#[repr(align(128))]
struct Bits(Lines);

/// The place of the bits that whole pages share.
const WHOLE: u32 = 1;

/// An instruction of one wave. They compare in the order of dispatch.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct User {
    pub workgroup: u64,
    pub wave: usize,
    pub pc: u64,
    pub lane: usize,
}

pub struct Page<'a> {
    pub lines: &'a Lines,
    /// In the buffer.
    pub start: usize,
    pub first_user: User,
}

#[derive(Default)]
pub struct ByteSet {
    /// For each page of the buffer, its places in `bits` and `users`. The first is 0 for a page that it lacks.
    /// Empty until a page is added.
    slots: Vec<[u32; 2]>,
    buffer_bytes: usize,
    /// Each with its page's number.
    users: Vec<(usize, User)>,
    bits: Vec<Bits>,
    unused_bits: Vec<u32>,
    /// The pages that have bits of their own.
    partial: VecDeque<usize>,
}

impl ByteSet {
    pub fn new(buffer_bytes: usize) -> Self {
        Self { buffer_bytes, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.users.is_empty()
    }

    pub fn pages(&self) -> impl Iterator<Item = Page<'_>> {
        self.users.iter().map(|&(page, first_user)| Page {
            lines: &self.bits[self.slots[page][0] as usize].0,
            start: page * PAGE_BYTES,
            first_user,
        })
    }

    #[inline(always)]
    fn place_of(&self, page: usize) -> Option<usize> {
        Some(self.slots.get(page)?[0] as usize).filter(|place| *place != 0)
    }

    pub fn page_at(&self, start: usize) -> Option<&Lines> {
        self.place_of(start / PAGE_BYTES).map(|place| &self.bits[place].0)
    }

    #[inline(always)]
    pub fn line(&self, line: usize) -> u128 {
        self.place_of(line / PAGE_LINES).map_or(0, |place| self.bits[place].0[line % PAGE_LINES])
    }

    /// Gives the bytes that it had of the line. `on_new` gets the start of a page that it had nothing of.
    #[inline(always)]
    pub fn add(&mut self, line: usize, bytes: u128, user: &User, on_new: impl FnOnce(usize)) -> u128 {
        let place = self.place_of(line / PAGE_LINES).unwrap_or_else(|| {
            on_new(line * LINE_BYTES / PAGE_BYTES * PAGE_BYTES);
            self.add_page(line / PAGE_LINES, user);
            self.give_bits(line / PAGE_LINES, [0; _])
        });
        let own = &mut self.bits[place].0[line % PAGE_LINES];
        std::mem::replace(own, *own | bytes)
    }

    pub fn remove(&mut self, line: usize, bytes: u128) {
        let page = line / PAGE_LINES;
        let Some(place) = self.place_of(page) else { return };
        let place = if place == WHOLE as usize { self.give_bits(page, [u128::MAX; _]) } else { place };
        self.bits[place].0[line % PAGE_LINES] &= !bytes;
    }

    /// It starts out whole.
    #[inline(never)]
    fn add_page(&mut self, page: usize, user: &User) {
        if self.slots.is_empty() {
            // The allocator commits zeros only once they are written.
            self.slots = vec![[0; 2]; self.buffer_bytes.div_ceil(PAGE_BYTES)];
            self.bits = vec![Bits([u128::MAX; _]); WHOLE as usize + 1];
        }
        self.slots[page] = [WHOLE, self.users.len() as u32];
        self.users.push((page, *user));
    }

    /// Looks at two older pages for each new one, and so keeps up with those that become whole.
    #[inline(never)]
    fn give_bits(&mut self, page: usize, lines: Lines) -> usize {
        for _ in 0..2 {
            let Some(old) = self.partial.pop_front() else { break };
            let place = &mut self.slots[old][0];
            match self.bits[*place as usize].0.iter().all(|line| *line == u128::MAX) {
                true => self.unused_bits.push(std::mem::replace(place, WHOLE)),
                false => self.partial.push_back(old),
            }
        }
        let place = self.unused_bits.pop().map_or(self.bits.len(), |place| place as usize);
        if place == self.bits.len() {
            self.bits.push(Bits(lines))
        } else {
            self.bits[place].0 = lines
        }
        self.slots[page][0] = place as u32;
        self.partial.push_back(page);
        place
    }

    pub fn meets(&self, other: &Self) -> bool {
        !other.is_empty()
            && self.pages().any(|page| {
                let theirs = other.page_at(page.start);
                theirs.is_some_and(|theirs| {
                    page.lines.iter().zip(theirs).any(|(own, theirs)| own & theirs != 0)
                })
            })
    }

    pub fn extend(&mut self, other: &Self) {
        for &(page, user) in &other.users {
            let (theirs, own) = (other.slots[page][0], self.place_of(page));
            let lines = &other.bits[theirs as usize].0;
            if let Some(own) = own {
                self.bits[own].0.iter_mut().zip(lines).for_each(|(own, theirs)| *own |= theirs);
                let (_, first) = &mut self.users[self.slots[page][1] as usize];
                *first = user.min(*first);
            } else {
                self.add_page(page, &user);
                if theirs != WHOLE {
                    self.give_bits(page, *lines);
                }
            }
        }
    }
}
