//! Spreads one launch's workgroups over threads. Such a launch has no checks, and does not replay.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{Scope, ScopedJoinHandle};

use super::{Context, Dispatch, Grid, Stopped, Work};
use crate::execute::memory::Global;
use crate::memory::{Memory, SharedMemory, Threads};
use crate::program::Program;

/// Fewer waves than this do not pay for a thread.
const LEAST_WAVES_FOR_A_THREAD: u64 = 16;
/// A thread starts workgroups as if it held this many times its waves, which leaves them to a quicker thread.
const RESTRAINT: usize = 16;

/// What the threads of a launch have in common.
#[derive(Default)]
struct WorkQueue {
    threads: usize,
    next_workgroup: AtomicU64,
    /// A thread has ended the launch, and the others may be spinning on its work.
    abandoned: AtomicBool,
}

/// One thread's part in a launch. Workgroups start in order, so a kernel that waits for an earlier one still ends.
#[derive(Clone, Copy)]
pub struct Share<'a>(Option<&'a WorkQueue>);

impl Share<'_> {
    pub const WHOLE: Self = Self(None);

    /// The workgroup to start now, which may be past the last. `next` is the first that this thread has not seen.
    pub fn claim(&self, next: u64) -> u64 {
        self.0.map_or(next, |queue| queue.next_workgroup.fetch_add(1, Ordering::Relaxed))
    }

    /// How many workgroups the thread may hold at once.
    pub fn room(&self, dispatch: &Dispatch) -> usize {
        self.0.map_or(dispatch.residency(), |queue| (at_once(dispatch) as usize).div_ceil(queue.threads))
    }

    /// What its resident waves count for, in the pace of dispatch.
    pub fn load(&self, waves: usize) -> usize {
        if self.0.is_some() { waves * RESTRAINT } else { waves }
    }

    pub fn is_abandoned(&self) -> bool {
        self.0.is_some_and(|queue| queue.abandoned.load(Ordering::Relaxed))
    }
}

/// Tells the other threads to stop, unless it is forgotten. A panic does so too.
struct CancelOnDrop<'a>(&'a AtomicBool);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn at_once(dispatch: &Dispatch) -> u64 {
    dispatch.workgroup_count().min(dispatch.residency() as u64)
}

pub fn useful_threads(dispatch: &Dispatch) -> usize {
    let workgroups = at_once(dispatch);
    let waves = workgroups * dispatch.waves_per_workgroup() as u64;
    workgroups.min(waves / LEAST_WAVES_FOR_A_THREAD).max(1) as usize
}

pub fn spawn_for_waves<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    // The drop-in runtime knows by this name that a crash here is not the program's.
    std::thread::Builder::new()
        .name("gfxmatrix-waves".to_owned())
        .spawn_scoped(scope, work)
        .expect("a thread can start")
}

/// Runs the launch on as many threads as there are programs.
pub fn run_on_threads(
    work: Work,
    (seed, launch): (u64, u64),
    programs: &mut [Program],
    memory: &mut Memory,
    clock: &mut u64,
) -> Result<(), Stopped> {
    let queue = &WorkQueue { threads: programs.len(), ..WorkQueue::default() };
    let (memory, began) = (&SharedMemory::new(memory, Threads::Ordered), *clock);
    let run = move |program| {
        let (share, abandon, mut clock) = (Share(Some(queue)), CancelOnDrop(&queue.abandoned), began);
        let mut context = Context { share, ..work.context(program, Global::Shared(memory), &mut clock) };
        let outcome = Grid::new(seed, launch).run(&mut context, u64::MAX).map(|_| std::mem::forget(abandon));
        (outcome, clock - began)
    };
    std::thread::scope(|scope| {
        let spawn = |program| spawn_for_waves(scope, move || run(program));
        let threads: Vec<_> = programs.iter_mut().map(spawn).collect();
        let mut first_failure = Ok(());
        for thread in threads {
            let (outcome, executed) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            (first_failure, *clock) = (first_failure.and(outcome), *clock + executed);
        }
        first_failure
    })
}
