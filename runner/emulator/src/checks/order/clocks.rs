//! Vector clocks, which say what the waves of a workgroup have been ordered after.

use std::collections::VecDeque;

pub const MOST_WAVES: usize = 32;
const MOST_REMEMBERED: usize = 256;

/// For each wave, the clock up to which its accesses come before.
pub type Known = [u32; MOST_WAVES];

#[inline(always)]
pub fn join(own: &mut Known, theirs: Known) {
    own.iter_mut().zip(theirs).for_each(|(own, theirs)| *own = theirs.max(*own));
}

/// What one wave knew at its earlier clocks. A write passes on only what its wave knew then.
#[derive(Clone, Default)]
pub struct History {
    /// Each clock at which the wave learned something, and what it knew before.
    before: VecDeque<(u32, Known)>,
    /// The history starts after this clock.
    forgotten: u32,
}

impl History {
    pub fn clear(&mut self) {
        self.before.clear();
    }

    /// `wave`, which knows `known`, is about to learn more.
    pub fn remember(&mut self, wave: usize, known: &Known) {
        if self.before.back().is_some_and(|(clock, _)| *clock == known[wave]) {
            return;
        }
        if self.before.len() == MOST_REMEMBERED {
            self.forgotten = self.before.pop_front().map_or(0, |(clock, _)| clock - 1);
        }
        self.before.push_back((known[wave], *known));
    }

    /// What a write by `wave` at `clock` passes on. A forgotten write counts as a later one.
    pub fn at(&self, wave: usize, clock: u32, now: &Known) -> Known {
        let later = self.before.partition_point(|(learned, _)| *learned <= clock);
        let mut known = self.before.get(later).map_or(*now, |(_, known)| *known);
        known[wave] = clock.max(self.forgotten);
        known
    }
}
