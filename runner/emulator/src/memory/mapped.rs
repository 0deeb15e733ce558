//! Which parts of a reserved range of addresses have memory behind them.

use std::ops::Range;

/// In order, and with a gap between any two.
#[derive(Default)]
pub struct Mapped(Vec<Range<usize>>);

impl Mapped {
    /// The part that holds `offset`, or else an empty one there.
    #[inline(never)]
    pub fn around(&self, offset: usize) -> Range<usize> {
        let next = self.0.get(self.0.partition_point(|part| part.end <= offset));
        next.filter(|part| part.start <= offset).cloned().unwrap_or(offset..offset)
    }

    pub fn set(&mut self, range: Range<usize>, is_mapped: bool) {
        let before = self.0.iter().map(|part| part.start..part.end.min(range.start));
        let after = self.0.iter().map(|part| part.start.max(range.end)..part.end);
        let mut parts: Vec<_> = before
            .chain(is_mapped.then(|| range.clone()))
            .chain(after)
            .filter(|part| !part.is_empty())
            .collect();
        parts.dedup_by(|next, part| (part.end == next.start).then(|| part.end = next.end).is_some());
        self.0 = parts;
    }
}
