//! Copies of pages. Beyond a limit they go to a file, so that updating a large buffer does not double its memory.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::PAGE_BYTES;

pub type PageBytes = [u8; PAGE_BYTES];
static ZEROS: PageBytes = [0; _];

#[derive(Clone, Copy)]
pub enum Stored {
    Zeros,
    /// By its place in memory, or in the file.
    Held(usize),
    Filed(u64),
}

#[derive(Default)]
pub struct PageStore<const MOST_HELD_BYTES: usize> {
    /// Fresh memory costs a page fault, so those beyond `held` are kept for the next launch.
    pages: Vec<PageBytes>,
    held: usize,
    file: Option<File>,
    filed: u64,
}

impl<const MOST_HELD_BYTES: usize> PageStore<MOST_HELD_BYTES> {
    const MOST_HELD: usize = MOST_HELD_BYTES / PAGE_BYTES;

    /// `fill` gets that many `bytes` of a page. The rest are zeros.
    pub fn add(&mut self, bytes: usize, fill: impl FnOnce(&mut [u8])) -> Stored {
        self.pages.resize(self.pages.len().max(self.held + 1), ZEROS);
        let page = &mut self.pages[self.held];
        fill(&mut page[..bytes]);
        page[bytes..].fill(0);
        if *page == ZEROS {
            return Stored::Zeros;
        } else if self.held == Self::MOST_HELD && self.file.is_none() {
            self.file = tempfile::tempfile().ok();
        }
        match &self.file {
            Some(file) if file.write_all_at(page, self.filed * PAGE_BYTES as u64).is_ok() => {
                self.filed += 1;
                Stored::Filed(self.filed - 1)
            }
            _ => {
                self.held += 1;
                Stored::Held(self.held - 1)
            }
        }
    }

    pub fn with_page<T>(&self, stored: Stored, look: impl FnOnce(&PageBytes) -> T) -> T {
        match (stored, &self.file) {
            (Stored::Held(place), _) => look(&self.pages[place]),
            (Stored::Filed(place), Some(file)) => {
                let mut page = ZEROS;
                file.read_exact_at(&mut page, place * PAGE_BYTES as u64)
                    .expect("a saved page can be read back");
                look(&page)
            }
            _ => look(&ZEROS),
        }
    }

    pub fn copy_to(&self, stored: Stored, bytes: &mut [u8]) {
        self.with_page(stored, |page| bytes.copy_from_slice(&page[..bytes.len()]));
    }

    pub fn clear(&mut self) {
        self.pages.truncate(Self::MOST_HELD + 1);
        (self.held, self.file, self.filed) = (0, None, 0);
    }
}
