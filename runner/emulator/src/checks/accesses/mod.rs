//! What a launch has done to global memory, by line: the last write of each byte, and a few reads.

mod packed;

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::order::{Follows, Moment, NodeId, Stage};
use crate::execute::memory::{Access, Transfer};
use crate::lanes;
use crate::memory::{BufferId, LINE_BYTES, PAGE_BYTES, PAGE_LINES};
use packed::Packed;

const MOST_READS: u8 = 4;
const MOST_DISPLACED: usize = 4;
/// Older pages are packed. The resident waves seldom work on as many.
const MOST_NEW_PAGES: usize = 1 << 11;
const END: u32 = 0;

/// One instruction's access to one line.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(Rust, packed(4))]
pub struct Entry {
    /// A bit for each byte.
    pub bytes: u128,
    pub moment: Moment,
    pub pc: u32,
    /// What a wave acquires by seeing this write, or else `Releases::next_id` at the time.
    pub node: NodeId,
    pub is_release: bool,
    pub is_atomic: bool,
    /// It is atomic, or its cache bits ask for coherence.
    pub is_coherent: bool,
    /// A write that changed nothing.
    pub is_silent: bool,
    /// For a write: the stage from which every other workgroup can see it.
    pub visible_from: Stage,
    pub follows: Follows,
    /// For a read: a bit for each kind of cache that it fills, and how often its workgroup had invalidated each.
    pub fills: u8,
    pub invalidations: [u8; 3],
    pub next: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(Rust, packed(4))]
pub struct Line {
    /// By loads that are not coherent.
    pub read: u128,
    pub written: u128,
    /// Lists of entries, the newest first.
    pub reads: u32,
    pub writes: u32,
    /// Writes that atomics have built on since. Those do not order them, so they still count.
    pub displaced: u32,
    read_count: u8,
    /// `Exposure` knows something about it.
    pub is_shared: bool,
}

impl Line {
    fn lists(&self) -> [u32; 3] {
        [self.reads, self.writes, self.displaced]
    }

    fn with_lists(&self, [reads, writes, displaced]: [u32; 3]) -> Self {
        Self { reads, writes, displaced, ..*self }
    }
}

/// The bytes of one line that an access touches.
#[derive(Clone, Copy)]
pub struct Segment {
    /// Where the line starts in its buffer.
    pub start: usize,
    pub bytes: u128,
    /// Those of the lanes that store a new value.
    pub changed: u128,
}

impl Segment {
    /// In the buffer.
    pub fn first_of(&self, bytes: u128) -> usize {
        self.start + (bytes & self.bytes).trailing_zeros() as usize
    }
}

/// `old` is the buffer that a store is about to change.
#[inline(always)]
pub fn split(access: &Access, transfer: &Transfer, old: Option<&[u8]>, segments: &mut Vec<Segment>) {
    segments.clear();
    let mut add = |start: usize, bytes: u128, changed: u128| match segments.last_mut() {
        Some(last) if last.start == start => {
            (last.bytes, last.changed) = (last.bytes | bytes, last.changed | changed)
        }
        _ => segments.push(Segment { start, bytes, changed }),
    };
    let (lanes, size) = match old {
        Some(_) => transfer.stored_together(access),
        None => transfer.offsets.coalesced(access.lanes, access.bytes),
    };
    let all = (1 << size) - 1;
    for lane in lanes::each(lanes) {
        let offset = transfer.offsets.of(lane);
        let changed = match old {
            None => 0,
            Some(old) if access.bytes == 4 => {
                let words = old[offset..][..size].as_chunks().0.iter().enumerate();
                let differs = |next, old: &[u8; 4]| *old != transfer.data.word(0, lane + next).to_le_bytes();
                words
                    .fold(0, |bits, (next, old)| bits | (15 * u32::from(differs(next, old))) << (4 * next))
                    .into()
            }
            Some(old) => all * u128::from(old[offset..][..size] != transfer.data.bytes(lane)[..size]),
        };
        let within = offset % LINE_BYTES;
        add(offset - within, all << within, changed << within);
        if within + size > LINE_BYTES {
            add(offset - within + LINE_BYTES, all >> (LINE_BYTES - within), changed >> (LINE_BYTES - within));
        }
    }
}

pub struct Accesses {
    /// The index of each page's first line, by the page's number.
    pages: FxHashMap<u64, usize>,
    recent: (u64, usize),
    /// A page is packed only once, so that a kernel which comes back to it does not pay again and again.
    new_pages: VecDeque<u64>,
    packed: FxHashMap<u64, Packed>,
    pub lines: Vec<Line>,
    entries: Vec<Entry>,
    unused: Vec<u32>,
    written: FxHashSet<BufferId>,
}

impl Default for Accesses {
    fn default() -> Self {
        let (pages, new_pages, packed, lines, unused, written) = Default::default();
        let (recent, entries) = ((u64::MAX, 0), vec![Entry::default()]);
        Self { pages, recent, new_pages, packed, lines, entries, unused, written }
    }
}

impl Accesses {
    /// The index of the line at this address. Unless the line is shared, that holds only until the next call.
    #[inline(always)]
    pub fn line_at(&mut self, address: u64) -> usize {
        let page = address / PAGE_BYTES as u64;
        if self.recent.0 != page {
            self.recent = (page, self.pages.get(&page).copied().unwrap_or_else(|| self.add_page(page)));
        }
        self.recent.1 + address as usize % PAGE_BYTES / LINE_BYTES
    }

    /// Gives its first line.
    #[inline(never)]
    fn add_page(&mut self, page: u64) -> usize {
        let first = self.pack_oldest().unwrap_or(self.lines.len());
        self.lines.resize(self.lines.len().max(first + PAGE_LINES), Line::default());
        let mut lines = [Line::default(); PAGE_LINES];
        match self.packed.remove(&page) {
            Some(packed) => packed.unpack(&mut lines, |entry| self.store(entry)),
            None => self.new_pages.push_back(page),
        }
        self.lines[first..][..PAGE_LINES].copy_from_slice(&lines);
        self.pages.insert(page, first);
        first
    }

    /// Gives the first of the lines that this has freed.
    fn pack_oldest(&mut self) -> Option<usize> {
        let page = (self.new_pages.len() >= MOST_NEW_PAGES).then(|| self.new_pages.pop_front())??;
        let first = self.pages[&page];
        let lines = &self.lines[first..][..PAGE_LINES];
        self.packed.insert(page, Packed::of(lines, |head| self.list(head))?);
        for mut at in lines.iter().flat_map(Line::lists) {
            while at != END {
                self.unused.push(at);
                at = self.entries[at as usize].next;
            }
        }
        self.pages.remove(&page)
    }

    #[inline(always)]
    pub fn entry(&self, index: u32) -> Option<Entry> {
        (index != END).then(|| self.entries[index as usize])
    }

    pub fn list(&self, first: u32) -> impl Iterator<Item = Entry> {
        std::iter::successors(self.entry(first), |entry| self.entry(entry.next))
    }

    pub fn note_written(&mut self, buffer: BufferId) {
        self.written.insert(buffer);
    }

    pub fn is_written(&self, buffer: BufferId) -> bool {
        self.written.contains(&buffer)
    }

    /// Replaces its wave's earlier reads of those bytes. `is_input` says that nothing has written the buffer.
    #[inline(always)]
    pub fn add_read(&mut self, line: usize, read: Entry, is_input: bool) {
        let Line { reads, read_count, read: bytes, .. } = self.lines[line];
        // Inputs are read over and over, and a few of those reads are enough to meet a write.
        if is_input && read_count == MOST_READS && read.bytes & !bytes == 0 {
            return;
        }
        let is_replaced = |other: &Entry| other.moment.wave == read.moment.wave;
        let (rest, count) =
            self.remove(reads, read.bytes, is_replaced, |_, count| count + 1 < MOST_READS.into());
        let reads = self.push(Entry { next: rest, ..read });
        let line = &mut self.lines[line];
        (line.reads, line.read_count) = (reads, count as u8 + u8::from(reads != rest));
        line.read |= if read.is_coherent { 0 } else { read.bytes };
    }

    #[inline(always)]
    pub fn add_write(&mut self, line: usize, write: Entry) {
        let Line { mut writes, written, displaced, .. } = self.lines[line];
        if written & write.bytes != 0 {
            writes = self.remove(writes, write.bytes, |_| true, |_, _| true).0;
        }
        if displaced != END && !write.is_atomic {
            self.lines[line].displaced = self.remove(displaced, write.bytes, |_| true, |_, _| true).0;
        }
        self.lines[line].writes = self.push(Entry { next: writes, ..write });
        self.lines[line].written = written | write.bytes;
    }

    /// A store that atomics have built on stays longer than they do.
    pub fn displace(&mut self, line: usize, write: Entry) {
        let is_replaced = |other: &Entry| other.moment.wave == write.moment.wave && other.is_atomic;
        let stays = |other: &Entry, count| count < MOST_DISPLACED * if other.is_atomic { 1 } else { 2 };
        let rest = self.remove(self.lines[line].displaced, write.bytes, is_replaced, stays).0;
        self.lines[line].displaced = self.push(Entry { next: rest, ..write });
    }

    /// Takes `bytes` from the entries that `is_replaced` picks. `stays` gets each, and how many stay before it.
    /// Gives the list and its length.
    #[inline(always)]
    fn remove(
        &mut self,
        first: u32,
        bytes: u128,
        is_replaced: impl Fn(&Entry) -> bool,
        stays: impl Fn(&Entry, usize) -> bool,
    ) -> (u32, usize) {
        let (mut first, mut before, mut at, mut count) = (first, END, first, 0);
        while at != END {
            let entry = &mut self.entries[at as usize];
            entry.bytes &= if is_replaced(entry) { !bytes } else { u128::MAX };
            let next = entry.next;
            if entry.bytes != 0 && stays(entry, count) {
                (before, count) = (at, count + 1);
            } else {
                self.unused.push(at);
                *if before == END { &mut first } else { &mut self.entries[before as usize].next } = next;
            }
            at = next;
        }
        (first, count)
    }

    /// Gives the new head of the list.
    #[inline(always)]
    fn push(&mut self, entry: Entry) -> u32 {
        let head = &mut self.entries[entry.next as usize];
        let key = |it: &Entry| (it.moment, it.node, it.is_release, it.is_silent);
        if entry.next != END && key(head) == key(&entry) {
            head.bytes |= entry.bytes;
            return entry.next;
        }
        self.store(entry)
    }

    #[inline(always)]
    fn store(&mut self, entry: Entry) -> u32 {
        let Some(index) = self.unused.pop() else {
            self.entries.push(entry);
            return self.entries.len() as u32 - 1;
        };
        self.entries[index as usize] = entry;
        index
    }
}
