//! The seeded wave schedule.
//!
//! Each wave has a clock of its own, and the one that is furthest behind runs next. Workgroups differ in
//! speed and start, and waves stall at random. These spreads are log-uniform and far wider than hardware's,
//! so that orders which hardware takes once in thousands of runs are common. No wave starves.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::position::WaveId;
use crate::random::SplitMix;

/// As powers of two of instructions.
const LONGEST_START: u32 = 14;
const LONGEST_STALL: u32 = 14;
const SLOWEST_PACE: u32 = 3;
const MOST_ACCESSES_IN_A_TURN: u32 = 7;

const TURNS_FOR_EACH_STALL: u64 = 4;
pub const MOST_INSTRUCTIONS_IN_A_TURN: u32 = 4096;
/// Stands in for the accesses that a wave which pauses does not count.
const INSTRUCTIONS_FOR_AN_ACCESS: u64 = 32;
const LONGEST_BACKOFF: u64 = 1 << 16;
/// Up to this many waves start together. Later workgroups trickle in, which keeps memory use small.
const EAGER_WAVES: usize = 256;
const TRICKLE_PER_WAVE: u64 = 8;
const SLOWEST_TRICKLE: u64 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Dispatch,
    Run(WaveId),
}

/// A time and a task as one number, which compares without branches. At equal times the dispatcher is first,
/// and then the waves in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry(u128);

impl Entry {
    fn new(time: u64, task: Task) -> Self {
        let task = match task {
            Task::Dispatch => 0,
            Task::Run(WaveId { slot, index }) => (slot as u64 + 1) << 32 | index as u64,
        };
        Self(u128::from(time) << 64 | u128::from(task))
    }

    fn time(self) -> u64 {
        (self.0 >> 64) as u64
    }

    fn task(self) -> Task {
        let (slot, index) = ((self.0 >> 32) as u32 as usize, self.0 as u32 as usize);
        slot.checked_sub(1).map_or(Task::Dispatch, |slot| Task::Run(WaveId { slot, index }))
    }
}

/// A turn ends when either runs out.
pub struct Turn {
    pub instructions: u32,
    pub shared_accesses: u32,
}

/// One wave's speed, and how long it has been waiting for others.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    cost: u64,
    backoff: u64,
    /// What is left of its turn, for `pause`.
    accesses: u64,
}

pub struct Schedule {
    random: SplitMix,
    now: u64,
    /// A wave has waited long since a workgroup last ended, perhaps for one that has not started.
    is_held_up: bool,
    queue: BinaryHeap<Reverse<Entry>>,
}

impl Schedule {
    pub fn new(seed: u64, launch: u64) -> Self {
        Self {
            random: SplitMix::for_launch(seed, launch),
            now: 0,
            is_held_up: false,
            queue: BinaryHeap::new(),
        }
    }

    /// A schedule for the waves of one workgroup, which starts now. It does not depend on what others do.
    pub fn for_workgroup(&self, seed: u64, number: u64) -> Self {
        Self { now: self.now, ..Self::new(seed ^ SplitMix(number).next_word(), 0) }
    }

    /// Queues a workgroup for when the next of its own `waves` is due.
    pub fn follow(&mut self, slot: usize, waves: &mut Self) {
        self.is_held_up |= std::mem::take(&mut waves.is_held_up);
        self.queue.push(Reverse(Entry::new(waves.due(), Task::Run(WaveId { slot, index: 0 }))));
    }

    /// When the next task is.
    pub fn due(&self) -> u64 {
        self.queue.peek().map_or(u64::MAX, |Reverse(entry)| entry.time())
    }

    pub fn clear(&mut self) {
        self.queue.clear();
    }

    pub fn vary(&mut self, variation: u64) {
        self.random.0 ^= variation.rotate_right(16);
    }

    /// From 1 to just under 2 to the `powers`, each power as likely as the next.
    fn log_uniform(&mut self, powers: u32) -> u64 {
        let floor = 1 << (self.random.next_word() % u64::from(powers));
        floor + self.random.next_word() % floor
    }

    pub fn next(&mut self) -> Option<Task> {
        let Reverse(entry) = self.queue.pop()?;
        self.now = entry.time();
        Some(entry.task())
    }

    /// Unless something is queued before it.
    pub fn upcoming(&self) -> Option<Task> {
        self.queue.peek().map(|Reverse(entry)| entry.task())
    }

    pub fn add(&mut self, task: Task, delay: u64) {
        self.queue.push(Reverse(Entry::new(self.now + delay, task)));
    }

    pub fn dispatch_later(&mut self, resident_waves: usize) {
        let delay = resident_waves.saturating_sub(EAGER_WAVES) as u64 * TRICKLE_PER_WAVE;
        self.add(Task::Dispatch, if self.is_held_up { 0 } else { delay.min(SLOWEST_TRICKLE) });
    }

    pub fn end_workgroup(&mut self) {
        self.is_held_up = false;
    }

    pub fn start_workgroup(&mut self, slot: usize, waves: usize) -> Pace {
        let start = self.log_uniform(LONGEST_START);
        for index in 0..waves {
            let delay = start + self.log_uniform(LONGEST_START / 2);
            self.add(Task::Run(WaveId { slot, index }), delay);
        }
        Pace { cost: self.log_uniform(SLOWEST_PACE), ..Pace::default() }
    }

    pub fn turn(&mut self) -> Turn {
        Turn {
            instructions: MOST_INSTRUCTIONS_IN_A_TURN,
            shared_accesses: self.log_uniform(MOST_ACCESSES_IN_A_TURN) as u32,
        }
    }

    /// As `resume`, for a wave that stops at every atomic. It stalls only where a turn would have ended, since some faults
    /// need a burst of accesses. Every other turn has just one.
    pub fn pause(&mut self, wave: WaveId, pace: &mut Pace, instructions: u64, waited: bool) {
        if pace.accesses == 0 && self.random.next_word().is_multiple_of(2) {
            pace.accesses = self.turn().shared_accesses.into();
        }
        pace.accesses = if waited {
            0
        } else {
            pace.accesses.saturating_sub(1 + instructions / INSTRUCTIONS_FOR_AN_ACCESS)
        };
        match pace.accesses {
            0 => self.resume(wave, pace, instructions, waited),
            _ => self.add(Task::Run(wave), instructions * pace.cost),
        }
    }

    /// Queues a wave that has just executed `instructions`. One that only waited comes back ever later.
    pub fn resume(&mut self, wave: WaveId, pace: &mut Pace, instructions: u64, waited: bool) {
        let stalls = self.random.next_word().is_multiple_of(TURNS_FOR_EACH_STALL);
        let stall = if stalls { self.log_uniform(LONGEST_STALL) } else { 0 };
        pace.backoff =
            if waited { (pace.backoff * 3 / 2 + 32).min(LONGEST_BACKOFF) } else { pace.backoff / 2 };
        self.is_held_up |= pace.backoff == LONGEST_BACKOFF;
        self.add(
            Task::Run(wave),
            1 + instructions * pace.cost + stall + if waited { pace.backoff } else { 0 },
        );
    }
}
