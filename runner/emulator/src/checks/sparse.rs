//! An array that takes memory only for the pages that are written.

use std::ops::Range;

use crate::execute::memory::{Readable, Writable};
use crate::memory::by_page;

/// `PAGE` counts elements.
#[derive(Default)]
pub struct Sparse<T, const PAGE: usize> {
    len: usize,
    /// What an absent page holds.
    blank: T,
    /// For each page, one more than its place in `pages`, or 0. The allocator commits zeroes only once written.
    slots: Vec<u32>,
    pages: Vec<Box<[T]>>,
    /// The slot of a page with one value throughout, or 0. It stands for all such pages, and is never changed,
    /// so that a large fill takes no memory, and reading it stays in the host's cache.
    uniform: u32,
}

impl<T: Copy + PartialEq, const PAGE: usize> Sparse<T, PAGE> {
    pub fn new(len: usize, blank: T) -> Self {
        Self { len, blank, slots: vec![0; len.div_ceil(PAGE)], pages: Vec::new(), uniform: 0 }
    }

    /// `None` unless the range lies within one page that is present.
    #[inline(always)]
    fn slice(&self, start: usize, count: usize) -> Option<&[T]> {
        let slot = *self.slots.get(start / PAGE)? as usize;
        self.pages.get(slot.wrapping_sub(1))?.get(start % PAGE..start % PAGE + count)
    }

    #[inline(always)]
    fn slice_mut(&mut self, start: usize, count: usize) -> Option<&mut [T]> {
        let slot = *self.slots.get(start / PAGE).filter(|slot| **slot != self.uniform)? as usize;
        self.pages.get_mut(slot.wrapping_sub(1))?.get_mut(start % PAGE..start % PAGE + count)
    }

    #[inline(always)]
    fn is_shared(&self, page: usize) -> bool {
        [0, self.uniform].contains(&self.slots[page])
    }

    /// Frees the page of this index, if it has come to hold nothing but `value`.
    pub fn release(&mut self, index: usize, value: T) {
        let (page, slot) = (index / PAGE, self.slots[index / PAGE] as usize);
        // Pages mostly fill from their start.
        let is_plain = |values: &[T]| {
            values.len() == PAGE
                && values.rchunks(64).all(|part| part.iter().fold(true, |all, it| all & (*it == value)))
        };
        if self.is_shared(page) || !is_plain(&self.pages[slot - 1]) {
            return;
        }
        if self.uniform == 0 {
            self.uniform = slot as u32;
        } else if self.pages[self.uniform as usize - 1][0] == value {
            (self.slots[page], self.pages[slot - 1]) = (self.uniform, Box::default());
        }
    }

    /// For a range within one page, which gets memory of its own if it has none.
    fn provide(&mut self, part: Range<usize>) -> &mut [T] {
        let page = part.start / PAGE;
        if self.is_shared(page) {
            self.slots[page] = self.add(self.at(part.start), PAGE.min(self.len - page * PAGE));
        }
        &mut self.pages[self.slots[page] as usize - 1][part.start % PAGE..][..part.len()]
    }

    /// Gives the new page's slot.
    fn add(&mut self, value: T, count: usize) -> u32 {
        self.pages.push(vec![value; count].into());
        self.pages.len() as u32
    }

    #[inline(always)]
    pub fn at(&self, index: usize) -> T {
        self.slice(index, 1).map_or(self.blank, |one| one[0])
    }

    #[inline(always)]
    pub fn is_all(&self, range: Range<usize>, value: T) -> bool {
        by_page(range, PAGE).all(|part| match self.slice(part.start, part.len()) {
            Some([first, ..]) if self.slots[part.start / PAGE] == self.uniform => *first == value,
            Some(values) => values.iter().fold(true, |all, it| all & (*it == value)),
            None => self.blank == value,
        })
    }

    #[inline(never)]
    pub fn read(&self, start: usize, values: &mut [T]) {
        for part in by_page(start..start + values.len(), PAGE) {
            let to = &mut values[part.start - start..part.end - start];
            match self.slice(part.start, part.len()) {
                Some(from) => to.copy_from_slice(from),
                None => to.fill(self.blank),
            }
        }
    }

    #[inline(never)]
    pub fn write(&mut self, start: usize, values: &[T]) {
        for part in by_page(start..start + values.len(), PAGE) {
            let from = &values[part.start - start..part.end - start];
            let old = self.at(part.start);
            if !self.is_shared(part.start / PAGE) || from.iter().any(|value| *value != old) {
                self.provide(part).copy_from_slice(from);
            }
        }
    }

    #[inline(always)]
    pub fn fill(&mut self, range: Range<usize>, value: T) {
        match self.slice_mut(range.start, range.len()) {
            Some(values) => values.fill(value),
            None => self.fill_pages(range, value),
        }
    }

    #[inline(never)]
    fn fill_pages(&mut self, range: Range<usize>, value: T) {
        for part in by_page(range, PAGE) {
            let page = part.start / PAGE;
            let is_shared = self.is_shared(page);
            if is_shared && value == self.at(part.start) {
                continue;
            }
            if is_shared && part.len() == PAGE {
                if self.uniform == 0 {
                    self.uniform = self.add(value, PAGE);
                }
                if self.pages[self.uniform as usize - 1][0] == value {
                    self.slots[page] = self.uniform;
                    continue;
                }
            }
            self.provide(part).fill(value);
        }
    }
}

impl<const PAGE: usize> Readable for Sparse<u8, PAGE> {
    #[inline(always)]
    fn get<const BYTES: usize>(&self, offset: usize) -> [u8; BYTES] {
        if let Some(bytes) = self.slice(offset, BYTES) {
            return Readable::get(bytes, 0);
        }
        let mut bytes = [0; BYTES];
        self.read(offset, &mut bytes);
        bytes
    }
}

impl<const PAGE: usize> Writable for Sparse<u8, PAGE> {
    #[inline(always)]
    fn put<const BYTES: usize>(&mut self, offset: usize, bytes: [u8; BYTES]) {
        match self.slice_mut(offset, BYTES) {
            Some(to) => to.copy_from_slice(&bytes),
            None => self.write(offset, &bytes),
        }
    }
}

#[cfg(test)]
mod tests {
    use gfxmatrix_testing::Random;

    use super::*;

    #[test]
    fn pages_that_fill_with_one_value_share_their_memory() {
        let mut sparse = Sparse::<u8, 8>::new(80, 0);
        for start in (0..80).step_by(4).chain([0]) {
            sparse.write(start, &[7; 4]);
            sparse.release(start, 7);
        }
        assert!(sparse.is_all(0..80, 7));
        assert_eq!(sparse.pages.iter().map(|page| page.len()).sum::<usize>(), 8);
    }

    #[test]
    fn it_holds_what_a_plain_array_would() {
        const LEN: usize = 45;
        for seed in 0..200 {
            let (mut sparse, mut plain, mut random) = (Sparse::<u8, 8>::new(LEN, 1), [1; LEN], Random(seed));
            let mut below = |bound: usize| random.bits() as usize % bound;
            for _ in 0..8 {
                let (start, value) = (below(LEN), below(3) as u8);
                let range = start..start + below(LEN - start + 1);
                plain[range.clone()].fill(value);
                match below(3) {
                    0 => sparse.write(start, &plain[range]),
                    _ => sparse.fill(range, value),
                }
                sparse.release(start, value);
                let mut seen = [9; LEN];
                sparse.read(0, &mut seen);
                assert_eq!(seen, plain, "seed {seed}");
            }
        }
    }
}
