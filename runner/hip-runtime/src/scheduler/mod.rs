//! The work that has been queued and has not ended, and the seeded choice of what runs next.
//!
//! The scheduler knows no streams or graphs. Each operation comes with the clock of all that it must wait for, and
//! goes to the end of a queue whose operations are all among those. So a queue adds no order of its own.

mod operation;

use std::collections::VecDeque;
use std::sync::Arc;

use gfxmatrix_emulator::SplitMix;
pub use operation::{Caller, Operation, Pending, State};

use crate::clock::{Clock, Stamp};
use crate::work::Work;

/// Delays are counted in calls that queue or wait. The seed chooses one below 2 to this power.
const LONGEST_DELAY: u64 = 7;
const LAST_MOMENT: u64 = 256;
/// A kernel that nobody waits for gets this many instructions, and a few more with each call. It may be waiting
/// for the host in a way that cannot be proved.
pub const ALLOWANCE: u64 = 1 << 22;
const ALLOWANCE_PER_CALL: u64 = 1 << 12;
/// A kernel that has run this long may be waiting for another.
const SHORT_KERNEL: u64 = 1 << 16;
const LONGEST_SLICE: u64 = 1 << 21;
/// As powers of two of instructions, among kernels that overlap.
const SLICES: std::ops::Range<u64> = 7..18;

/// When an operation runs, unless the host waits for it sooner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Now,
    BySeed,
    /// The host could see what it does, and so would get away with not waiting for it.
    HeldBack,
}

/// What a thread wants the device to do.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// Run the operations whose time has come.
    Due,
    /// End these operations.
    End(&'a Clock),
    /// Run all that can run, until it has had this many instructions.
    All(u64),
}

#[derive(Default)]
pub struct Scheduler {
    queues: Vec<VecDeque<Pending>>,
    pub queued: Clock,
    pub ended: Clock,
    /// What the host has waited for. Its threads count as one, since we cannot see how they order each other.
    pub awaited: Clock,
    /// What the host has asked about.
    pub queried: Clock,
    /// Rises whenever something happens that might let blocked work go on.
    pub progress: u64,
    calls: u64,
    operations: u64,
    random: SplitMix,
}

impl Scheduler {
    pub fn new(seed: u64) -> Self {
        Self { random: SplitMix(seed), ..Self::default() }
    }

    pub fn random_below(&mut self, end: u64) -> u64 {
        self.random.next_word() % end
    }

    pub fn count_call(&mut self) {
        self.calls += 1;
    }

    pub fn is_idle(&self) -> bool {
        self.ended.covers(&self.queued)
    }

    pub fn pending(&self) -> impl Iterator<Item = &Pending> {
        self.queues.iter().flatten()
    }

    /// Only these can have started.
    pub fn fronts(&self) -> impl Iterator<Item = &Pending> {
        self.queues.iter().filter_map(VecDeque::front)
    }

    pub fn front(&mut self, queue: usize) -> &mut Pending {
        &mut self.queues[queue][0]
    }

    /// The pending operations that meet the condition, with all that they wait for.
    pub fn clock_of(&self, condition: impl Fn(&Operation) -> bool) -> Clock {
        let chosen = self.pending().map(|pending| &pending.operation).filter(|it| condition(it));
        chosen.map(|operation| &operation.clock).collect()
    }

    pub fn add(&mut self, work: Work, mut clock: Clock, caller: Caller, timing: Timing) -> Arc<Operation> {
        clock.join(&self.awaited);
        let fitting = (0..self.queues.len()).filter(|queue| clock.count(*queue) == self.queued.count(*queue));
        let queue = fitting.min_by_key(|queue| self.queues[*queue].is_empty()).unwrap_or(self.queues.len());
        let (stamp, after) = (Stamp { queue, number: self.queued.count(queue) + 1 }, clock.clone());
        let delay = match timing {
            Timing::HeldBack => LAST_MOMENT,
            Timing::BySeed if self.random_below(2) == 0 => 1 << self.random_below(LONGEST_DELAY),
            _ => 0,
        };
        [&mut clock, &mut self.queued].into_iter().for_each(|clock| clock.add(stamp));
        (self.operations, self.progress) = (self.operations + 1, self.progress + 1);
        let operation = Arc::new(Operation { work, stamp, serial: self.operations, clock, caller });
        self.queues.resize_with(self.queues.len().max(queue + 1), VecDeque::new);
        self.queues[queue].push_back(Pending {
            operation: operation.clone(),
            after,
            due: self.calls + delay,
            is_held_back: timing == Timing::HeldBack,
            is_blocked: false,
            executed: 0,
            state: State::Queued,
        });
        operation
    }

    /// Gives the queue that runs next, and the instructions that it gets.
    pub fn choose(&mut self, goal: Goal) -> Option<(usize, u64)> {
        let ready: Vec<_> =
            self.fronts().filter(|it| !it.is_blocked && self.ended.covers(&it.after)).collect();
        let those = |condition: &dyn Fn(&Pending) -> bool| -> Vec<&Pending> {
            ready.iter().copied().filter(|it| condition(it)).collect()
        };
        let is_due = |it: &Pending| {
            self.calls
                .checked_sub(it.due)
                .is_some_and(|age| it.executed < ALLOWANCE + age * ALLOWANCE_PER_CALL)
        };
        let mut wanted = match goal {
            Goal::Due => those(&is_due),
            Goal::All(allowance) => those(&|it| it.executed < allowance),
            Goal::End(clock) => {
                let is_needed = |it: &Pending| clock.has(it.operation.stamp);
                let longest = those(&is_needed).iter().map(|it| it.executed).max();
                let may_help = |it: &Pending| match longest {
                    Some(executed) => executed >= if it.is_held_back { ALLOWANCE } else { SHORT_KERNEL },
                    None => true,
                };
                those(&|it| is_needed(it) || is_due(it) || may_help(it))
            }
        };
        // A race with a free can name the other operation only if that still finds the memory.
        let is_free = |it: &Pending| matches!(it.operation.work, Work::Free(_));
        if wanted.iter().any(|it| is_free(it)) {
            let users = those(&|it| !is_free(it) && it.executed < ALLOWANCE && self.precedes_free(it));
            wanted = if users.is_empty() { wanted } else { users };
        }
        let wanted: Vec<_> = wanted.iter().map(|it| (it.operation.stamp.queue, it.executed)).collect();
        match wanted[..] {
            [] => None,
            [(queue, executed)] => Some((queue, executed.clamp(SHORT_KERNEL, LONGEST_SLICE))),
            _ => {
                let (queue, _) = wanted[self.random_below(wanted.len() as u64) as usize];
                Some((queue, 1 << (SLICES.start + self.random_below(SLICES.end - SLICES.start))))
            }
        }
    }

    fn precedes_free(&self, other: &Pending) -> bool {
        let mut operations = self.fronts().map(|pending| &pending.operation);
        operations.any(|it| matches!(it.work, Work::Free(_)) && it.serial > other.operation.serial)
    }

    pub fn end(&mut self, queue: usize) {
        self.queues[queue].pop_front().into_iter().for_each(|it| self.ended.add(it.operation.stamp));
    }

    /// Memory may have changed, so all but the queue that did it must look again.
    pub fn disturb(&mut self, by: Option<usize>) {
        let fronts = self.queues.iter_mut().filter_map(VecDeque::front_mut);
        fronts.filter(|it| Some(it.operation.stamp.queue) != by).for_each(Pending::disturb);
    }

    /// Lets the queues go on whose host functions have returned.
    pub fn notice_returns(&mut self) {
        let fronts = self.queues.iter_mut().filter_map(VecDeque::front_mut);
        fronts.filter(|it| it.has_returned()).for_each(|it| it.is_blocked = false);
    }

    /// Gives up all work, which then counts as ended.
    pub fn abandon(&mut self) -> Vec<Pending> {
        self.ended = self.queued.clone();
        self.queues.iter_mut().flat_map(std::mem::take).collect()
    }
}
