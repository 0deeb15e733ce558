//! Vector clocks over queues. One says what an operation must wait for, what has ended, or what the host knows.

/// Names an operation: its queue, and its place there, counted from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub queue: usize,
    pub number: u64,
}

/// A set of operations, which holds the first so many of each queue.
#[derive(Clone, Default)]
pub struct Clock(Vec<u64>);

impl Clock {
    pub fn count(&self, queue: usize) -> u64 {
        self.0.get(queue).copied().unwrap_or(0)
    }

    pub fn has(&self, stamp: Stamp) -> bool {
        self.count(stamp.queue) >= stamp.number
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.stamps().all(|stamp| self.has(stamp))
    }

    pub fn add(&mut self, Stamp { queue, number }: Stamp) {
        self.0.resize(self.0.len().max(queue + 1), 0);
        self.0[queue] = self.0[queue].max(number);
    }

    pub fn join(&mut self, other: &Self) {
        other.stamps().for_each(|stamp| self.add(stamp));
    }

    fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.0.iter().enumerate().map(|(queue, number)| Stamp { queue, number: *number })
    }
}

impl<'a> FromIterator<&'a Clock> for Clock {
    fn from_iter<All: IntoIterator<Item = &'a Clock>>(clocks: All) -> Self {
        let mut union = Self::default();
        clocks.into_iter().for_each(|clock| union.join(clock));
        union
    }
}
