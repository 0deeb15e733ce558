//! The bytes that one turn of an operation has touched.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gfxmatrix_emulator::{Footprint, Site, Usage};

use super::Memory;
use crate::memory::Allocations;
use crate::report;
use crate::scheduler::Operation;
use crate::transfers::{Extent, Place, Region};
use crate::work::Work;

/// The most that is copied for one operation, to compare values later.
pub const MOST_KEPT_BYTES: u64 = 16 << 20;

/// In order, and apart from each other.
pub type Ranges = Vec<Range<u64>>;

pub struct Accesses {
    pub operation: Arc<Operation>,
    /// What keeping it costs, besides its values.
    pub own_bytes: usize,
    changed: OnceLock<Ranges>,
    footprint: Option<Footprint>,
    /// By usage. A kernel's are worked out only if other work comes near it.
    ranges: [OnceLock<Ranges>; Usage::ALL.len()],
    /// What its plain writes left, for each of their ranges.
    values: OnceLock<Option<Vec<Vec<u8>>>>,
}

pub fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

pub fn merged(mut ranges: Ranges) -> Ranges {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges
        .dedup_by(|next, last| (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some());
    ranges
}

/// The bytes that are in both.
pub fn common<'a>(one: &'a [Range<u64>], other: &'a [Range<u64>]) -> impl Iterator<Item = Range<u64>> {
    let (few, many) = if one.len() < other.len() { (one, other) } else { (other, one) };
    few.iter().flat_map(move |own| {
        let near = many[many.partition_point(|it| it.end <= own.start)..].iter();
        near.take_while(|it| it.start < own.end).map(|it| it.start.max(own.start)..it.end.min(own.end))
    })
}

impl Accesses {
    /// An allocation or a free counts as a write to all of its `lifetime`. A copy or a fill `is_idle` if it left
    /// memory as it was.
    pub fn new(
        allocations: &Allocations,
        operation: Arc<Operation>,
        footprint: Option<Footprint>,
        lifetime: Option<Range<u64>>,
        is_idle: bool,
    ) -> Self {
        let range = |place: Place, bytes: usize| {
            let start = allocations.on_device(place.address());
            start..start + bytes as u64
        };
        let rows = |region: Region, extent: Extent| {
            merged(region.rows(extent).map(|it| range(it, extent.0[0])).collect())
        };
        let known = match operation.work {
            Work::Copy { to, from, extent, .. } => {
                vec![(Usage::Write, rows(to, extent)), (Usage::Read, rows(from, extent))]
            }
            Work::Fill { to, extent, .. } => vec![(Usage::Write, rows(to, extent))],
            Work::Values(ref all) => {
                Vec::from([(Usage::Signal, false), (Usage::Poll, true)].map(|(usage, waits)| {
                    let own = all.iter().filter(|it| it.wait.is_some() == waits);
                    (usage, merged(own.map(|it| range(it.place, it.bytes)).collect()))
                }))
            }
            _ => vec![(Usage::Write, Vec::from_iter(lifetime))],
        };
        let changed = if is_idle { Vec::new().into() } else { OnceLock::new() };
        let own_bytes = footprint.as_ref().map_or(0, Footprint::own_bytes);
        let new = Self {
            operation,
            own_bytes,
            changed,
            footprint,
            ranges: Default::default(),
            values: OnceLock::new(),
        };
        for (usage, ranges) in known.into_iter().filter(|_| new.footprint.is_none()) {
            new.ranges[usage as usize].get_or_init(|| ranges);
        }
        new
    }

    pub fn of(&self, usage: Usage) -> &Ranges {
        self.ranges[usage as usize]
            .get_or_init(|| self.footprint.as_ref().map_or(Vec::new(), |it| it.ranges(usage)))
    }

    /// Where it has left new values.
    pub fn changed(&self) -> &Ranges {
        self.changed.get_or_init(|| {
            self.footprint
                .as_ref()
                .map_or_else(|| merged(self.written().cloned().collect()), Footprint::changed)
        })
    }

    pub fn written(&self) -> impl Iterator<Item = &Range<u64>> {
        Usage::ALL.into_iter().filter(|usage| usage.writes()).flat_map(|usage| self.of(usage))
    }

    pub fn is_kernel(&self) -> bool {
        matches!(self.operation.work, Work::Kernel(_))
    }

    pub fn is_lifetime(&self) -> bool {
        matches!(self.operation.work, Work::Allocate(_) | Work::Free(_))
    }

    pub fn side(&self, usage: Usage, address: u64) -> report::Side {
        let access = match self.operation.work {
            Work::Allocate(_) => "the allocation",
            Work::Free(_) => "the free",
            _ if usage.writes() => "the write",
            _ => "the read",
        };
        let site = self.footprint.as_ref().and_then(|it| it.site(usage, address));
        report::Side { site, origin: self.operation.caller.origin, access }
    }

    /// Such as "kernel `add` (…) writes", with the kernel's line if that is known.
    pub fn describe(&self, site: Option<&Site>, usage: Usage) -> String {
        let verb = match (&self.operation.work, usage) {
            (Work::Allocate(_), _) => "allocates",
            (Work::Free(_), _) => "frees",
            (_, Usage::Read | Usage::Poll) => "reads",
            (_, Usage::Write | Usage::Signal) => "writes",
            (_, Usage::Update | Usage::Exchange) => "atomically updates",
        };
        let source = site.and_then(|site| site.source.as_ref());
        let line =
            source.map(|it| format!("{}:{} in ", it.file.rsplit('/').next().unwrap_or_default(), it.line));
        format!("{}{} {verb}", line.unwrap_or_default(), self.operation)
    }

    pub fn keep_values(&self, memory: Memory) {
        self.values.get_or_init(|| {
            let written = self.of(Usage::Write);
            let is_kept = !self.is_lifetime() && written.iter().map(length).sum::<u64>() <= MOST_KEPT_BYTES;
            is_kept.then(|| written.iter().map(|range| memory.read(range)).collect()).flatten()
        });
    }

    pub fn kept_bytes(&self) -> u64 {
        self.values.get().into_iter().flatten().flatten().map(|values| values.len() as u64).sum()
    }

    /// For a part of one of its plain writes.
    pub fn values_in(&self, part: &Range<u64>) -> Option<&[u8]> {
        let written = self.of(Usage::Write);
        let at = written.partition_point(|range| range.end <= part.start);
        let values = self.values.get()?.as_ref()?.get(at)?;
        values.get((part.start - written[at].start) as usize..)?.get(..length(part) as usize)
    }
}
