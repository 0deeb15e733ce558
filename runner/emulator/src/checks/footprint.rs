//! The global memory that a launch has touched, and how, for checks between launches.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::WaveChecks;
use super::accesses::{Segment, split};
use crate::Site;
use crate::dispatch::Dispatch;
use crate::execute::memory::{Access, Kind, Transfer};
use crate::memory::{LINE_BYTES, Memory, PAGE_BYTES, PAGE_LINES, runs};
use crate::module::Code;
use crate::position::{Position, Sources};

/// In each page. The first instruction stands for any further ones.
const MOST_USERS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Read,
    Write,
    /// A load that asks for coherence, or an atomic that only fetches.
    Poll,
    /// A store that asks for coherence, or an atomic that only stores.
    Signal,
    /// An atomic whose result the wave does not get.
    Update,
    /// An atomic that changes memory, and whose result the wave gets.
    Exchange,
}

impl Usage {
    pub const ALL: [Self; 6] =
        [Self::Read, Self::Write, Self::Poll, Self::Signal, Self::Update, Self::Exchange];

    #[inline(always)]
    pub(crate) fn of(access: &Access, changes: bool) -> Self {
        match access.kind {
            Kind::Load { .. } if access.policy.is_coherent => Self::Poll,
            Kind::Load { .. } => Self::Read,
            Kind::Store { .. } if access.policy.is_coherent => Self::Signal,
            Kind::Store { .. } => Self::Write,
            Kind::Atomic { dst: Some(_), .. } if changes => Self::Exchange,
            Kind::Atomic { dst: Some(_), .. } => Self::Poll,
            // Only a swap leaves its operand whatever was there.
            Kind::Atomic { update, .. } if [1, 3].map(|old| update(old, 2, 0)) == [2; 2] => Self::Signal,
            Kind::Atomic { .. } => Self::Update,
        }
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Poll)
    }
}

const WHOLE_PAGE: [u128; PAGE_LINES] = [u128::MAX; _];

struct Page {
    /// A bit for each byte, until it has them all.
    lines: Option<Box<[u128; PAGE_LINES]>>,
    /// Instructions, each with a bit for the lines that it touched.
    users: Vec<(Position, u32)>,
}

/// A set of bytes.
#[derive(Default)]
struct Bytes {
    /// By their numbers.
    indices: FxHashMap<u64, usize>,
    pages: Vec<Page>,
    recent: Option<(u64, usize)>,
    /// Pages that have been added whole, by their numbers, and one user of each.
    whole: Vec<(u64, Position)>,
}

impl Bytes {
    #[inline(always)]
    fn add(&mut self, address: u64, bytes: u128, by: Position) {
        let (number, line) = (address / PAGE_BYTES as u64, address as usize % PAGE_BYTES / LINE_BYTES);
        let index = match self.recent {
            Some((recent, index)) if recent == number => index,
            _ => self.find_page(number),
        };
        let Page { lines: page, users } = &mut self.pages[index];
        if let Some(lines) = page.as_mut().filter(|lines| bytes & !lines[line] != 0) {
            lines[line] |= bytes;
            if lines[line] == u128::MAX && lines.iter().rev().all(|line| *line == u128::MAX) {
                *page = None;
            }
            match users.iter().position(|(user, _)| user.pc == by.pc) {
                Some(known) => users[known].1 |= 1 << line,
                None if users.len() < MOST_USERS => {
                    users.reserve_exact(1);
                    users.push((by, 1 << line));
                }
                None => {}
            }
        }
    }

    fn find_page(&mut self, number: u64) -> usize {
        let index = *self.indices.entry(number).or_insert(self.pages.len());
        if index == self.pages.len() {
            self.pages.push(Page { lines: Some(Box::new([0; _])), users: Vec::new() });
        }
        self.recent = Some((number, index));
        index
    }

    fn ranges(&self) -> Vec<Range<u64>> {
        let whole = self.whole.iter().map(|(number, _)| (*number, None));
        let mut pages =
            Vec::from_iter(self.indices.iter().map(|(number, at)| (*number, Some(*at))).chain(whole));
        pages.sort();
        let mut ranges = Vec::<Range<u64>>::new();
        for (number, index) in pages {
            let mut add = |run: Range<usize>| {
                let [start, end] =
                    [run.start, run.end].map(|offset| number * PAGE_BYTES as u64 + offset as u64);
                match ranges.last_mut().filter(|last| last.end >= start) {
                    Some(last) => last.end = last.end.max(end),
                    None => ranges.push(start..end),
                }
            };
            match index.and_then(|index| self.pages[index].lines.as_deref()) {
                Some(lines) => runs(lines).for_each(add),
                None => add(0..PAGE_BYTES),
            }
        }
        ranges
    }
}

/// It holds the accesses of one step of a launch.
pub struct Footprint {
    by_usage: [Bytes; Usage::ALL.len()],
    /// Where a store or an atomic has left a new value.
    changed: Bytes,
    segments: Vec<Segment>,
    code: Code,
    dispatch: Arc<Dispatch>,
}

impl Footprint {
    pub(crate) fn new(code: Code, dispatch: Arc<Dispatch>) -> Self {
        let (by_usage, changed, segments) = Default::default();
        Self { by_usage, changed, segments, code, dispatch }
    }

    /// An empty one of the same launch.
    pub(crate) fn emptied(&self) -> Self {
        Self::new(self.code.clone(), self.dispatch.clone())
    }

    /// Adds bytes of the page at `address`, with a bit for each. Without a usage, they have changed.
    pub(crate) fn add_page(
        &mut self,
        usage: Option<Usage>,
        address: u64,
        lines: &[u128; PAGE_LINES],
        by: Position,
    ) {
        let bytes = usage.map_or(&mut self.changed, |usage| &mut self.by_usage[usage as usize]);
        if *lines == WHOLE_PAGE {
            return bytes.whole.push((address / PAGE_BYTES as u64, by));
        }
        let index = bytes.find_page(address / PAGE_BYTES as u64);
        let page = &mut bytes.pages[index];
        page.lines.iter_mut().flat_map(|own| &mut **own).zip(lines).for_each(|(own, new)| *own |= new);
        page.users.reserve_exact(1);
        page.users.push((by, u32::MAX));
    }

    /// In order, and apart from each other.
    pub fn ranges(&self, usage: Usage) -> Vec<Range<u64>> {
        self.by_usage[usage as usize].ranges()
    }

    pub fn changed(&self) -> Vec<Range<u64>> {
        self.changed.ranges()
    }

    /// The memory that it takes up itself.
    pub fn own_bytes(&self) -> usize {
        let of_page = |page: &Page| {
            size_of_val(page) + size_of_val(&page.users[..]) + page.lines.as_deref().map_or(0, size_of_val)
        };
        let sets = self.by_usage.iter().chain([&self.changed]);
        sets.map(|bytes| bytes.pages.iter().map(of_page).sum::<usize>() + size_of_val(&bytes.whole[..])).sum()
    }

    pub fn has_changed_memory(&self) -> bool {
        !self.changed.pages.is_empty() || !self.changed.whole.is_empty()
    }

    /// An instruction that used this address in that way, or else one near it.
    pub fn site(&self, usage: Usage, address: u64) -> Option<Site> {
        let (bytes, number) = (&self.by_usage[usage as usize], address / PAGE_BYTES as u64);
        let line = address as usize % PAGE_BYTES / LINE_BYTES;
        let position = match bytes.indices.get(&number).map(|index| &bytes.pages[*index].users) {
            Some(users) => &users.iter().find(|(_, lines)| lines >> line & 1 != 0).or(users.first())?.0,
            None => &bytes.whole.iter().find(|(whole, _)| *whole == number)?.1,
        };
        Some(Sources::new(&self.code).site(&self.dispatch.kernel.name, *position))
    }
}

impl WaveChecks<'_, '_> {
    /// An atomic counts when it `stores`.
    #[inline(always)]
    pub(super) fn leave_footprint(
        &mut self,
        access: &Access,
        transfer: &Transfer,
        memory: &Memory,
        stores: bool,
    ) {
        let by = self.position_in(access, crate::lanes::first(access.lanes));
        let is_counted = stores == !matches!(access.kind, Kind::Load { .. })
            && !self.shared.own_buffers.contains(&transfer.buffer);
        let Some(Footprint { by_usage, changed, segments, .. }) =
            self.shared.footprint.as_mut().filter(|_| is_counted)
        else {
            return;
        };
        split(access, transfer, stores.then(|| memory.contents(transfer.buffer)), segments);
        let base = memory.address_of(transfer.buffer);
        for segment in segments {
            let usage = Usage::of(access, segment.changed != 0);
            by_usage[usage as usize].add(base + segment.start as u64, segment.bytes, by);
            if segment.changed != 0 {
                changed.add(base + segment.start as u64, segment.changed, by);
            }
        }
    }
}
