//! Spreads one launch's workgroups over threads. Such a launch has no checks, and does not replay.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Abort, Context, Dispatch, Grid, Work};
use crate::execute::memory::Global;
use crate::memory::{Memory, SharedMemory};
use crate::program::Program;

/// Fewer waves than this do not pay for a thread.
const LEAST_WAVES_FOR_A_THREAD: u64 = 16;

/// The workgroups that one thread runs: every `of`-th, from `first`. Each thread starts its own in order, so
/// a kernel that waits for an earlier workgroup still ends.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    pub first: u64,
    pub of: u64,
    /// A thread has ended the launch, and the others may be spinning on its work.
    abandoned: Option<&'a AtomicBool>,
}

impl Share<'_> {
    pub const WHOLE: Self = Self { first: 0, of: 1, abandoned: None };

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.is_some_and(|abandoned| abandoned.load(Ordering::Relaxed))
    }
}

/// Tells the other threads to stop, unless it is forgotten. A panic does so too.
struct Abandon<'a>(&'a AtomicBool);

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub fn useful_threads(dispatch: &Dispatch) -> usize {
    let workgroups = dispatch.workgroup_count().min(dispatch.residency() as u64);
    let waves = workgroups * dispatch.waves_per_workgroup() as u64;
    workgroups.min(waves / LEAST_WAVES_FOR_A_THREAD).max(1) as usize
}

/// Runs the launch on as many threads as there are programs.
pub fn run_on_threads(
    work: Work,
    programs: &mut [Program],
    memory: &mut Memory,
    clock: &mut u64,
) -> Result<(), Abort> {
    let (memory, abandoned, began, of) =
        (&SharedMemory::new(memory), &AtomicBool::new(false), *clock, programs.len());
    let run = move |first: usize, program| {
        let (share, mut clock) =
            (Share { first: first as u64, of: of as u64, abandoned: Some(abandoned) }, began);
        let abandon = Abandon(abandoned);
        let context = Context { share, ..work.context(program, Global::Shared(memory), &mut clock) };
        let outcome = Grid::new(context).run().inspect(|()| std::mem::forget(abandon));
        (outcome, clock - began)
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = programs
            .iter_mut()
            .enumerate()
            .map(|(first, program)| scope.spawn(move || run(first, program)))
            .collect();
        let mut first_failure = Ok(());
        for thread in threads {
            let (outcome, executed) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            (first_failure, *clock) = (first_failure.and(outcome), *clock + executed);
        }
        first_failure
    })
}
