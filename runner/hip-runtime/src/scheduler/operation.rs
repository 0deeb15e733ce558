//! Work that has a place in a queue.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gfxmatrix_emulator::Running;
use gfxmatrix_findings::short_name;

use crate::clock::{Clock, Stamp};
use crate::origin::Origin;
use crate::stream_name::StreamName;
use crate::work::Work;

/// The call that queued some work.
#[derive(Clone)]
pub struct Caller {
    pub origin: Origin,
    pub thread: u32,
    pub stream: StreamName,
    /// The call returns only when the work has ended.
    pub waits: bool,
    /// What the host may have learnt by then without a HIP call, as from a flag in pinned memory.
    pub told: Clock,
}

pub struct Operation {
    pub work: Work,
    pub stamp: Stamp,
    /// Counts the operations of all queues.
    pub serial: u64,
    /// Itself, and all that it waits for.
    pub clock: Clock,
    pub caller: Caller,
}

pub enum State {
    Queued,
    Running(Box<Running>),
    /// A host function is on a thread of its own, and sets this when it returns.
    Calling(Arc<AtomicBool>),
    /// So many of a batch of value operations are done.
    Applied(usize),
}

pub struct Pending {
    pub operation: Arc<Operation>,
    pub(super) after: Clock,
    /// The call at which it runs unasked.
    pub(super) due: u64,
    pub(super) is_held_back: bool,
    /// It cannot go on until memory changes, or its host function returns.
    pub is_blocked: bool,
    pub executed: u64,
    pub state: State,
}

impl Pending {
    pub(super) fn disturb(&mut self) {
        if let State::Running(running) = &mut self.state {
            running.disturb();
        }
        self.is_blocked &= matches!(self.state, State::Calling(_));
    }

    pub fn has_returned(&self) -> bool {
        matches!(&self.state, State::Calling(returned) if returned.load(Ordering::Acquire))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.work {
            Work::Kernel(call) => write!(f, "kernel `{}`", short_name(&call.function.kernel.name)),
            Work::Copy { .. } => write!(f, "a copy"),
            Work::Fill { .. } => write!(f, "a fill"),
            Work::Values(_) => write!(f, "a value operation"),
            Work::Allocate(_) => write!(f, "an allocation"),
            Work::Free(_) => write!(f, "a free"),
            _ => write!(f, "a host function"),
        }?;
        write!(f, " ({}, on {})", self.caller.origin, self.caller.stream)
    }
}
