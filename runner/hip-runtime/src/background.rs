//! Runs queued work for a program that stays away from HIP, as one does that spins on pinned memory.
//!
//! This is the only place where time decides anything, so the thread is slow to step in.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::thread::{Thread, park, sleep};
use std::time::{Duration, Instant};

use crate::c::{aborts, process};
use crate::scheduler::Goal;
use crate::{ending, queue, threads};

pub const MOST_PATIENCE: Duration = Duration::from_millis(250);
const LEAST_PATIENCE: Duration = Duration::from_millis(1);
const TICK: Duration = Duration::from_millis(5);
/// How many ticks a process that dies of a signal gives its queued work.
const LAST_TICKS: u32 = 2000;

/// The thread takes no lock until it steps in, so that a fork finds none held.
static HAS_WORK: AtomicBool = AtomicBool::new(false);
static IS_DYING: AtomicBool = AtomicBool::new(false);
static THREAD_ID: AtomicU32 = AtomicU32::new(0);
/// The threads that are in a call that runs the device, and how many such calls have begun or ended.
static VISITORS: AtomicU32 = AtomicU32::new(0);
static VISITS: AtomicU64 = AtomicU64::new(0);

/// Keeps the background thread out for as long as it lives.
pub struct Visit;

impl Visit {
    pub fn begin() -> Self {
        VISITORS.fetch_add(1, SeqCst);
        VISITS.fetch_add(1, SeqCst);
        Self
    }

    pub fn is_under_way() -> bool {
        VISITORS.load(SeqCst) > 0
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        VISITS.fetch_add(1, SeqCst);
        VISITORS.fetch_sub(1, SeqCst);
    }
}

pub fn has_work() -> bool {
    HAS_WORK.load(SeqCst)
}

pub fn thread_id() -> Option<u32> {
    Some(THREAD_ID.load(SeqCst)).filter(|id| *id != 0)
}

/// For when work stays queued. A program whose work always ends at once never gets the thread.
pub fn wake(thread: &mut Option<Thread>) {
    if !HAS_WORK.swap(true, SeqCst) {
        let start = || {
            ending::expect_queued_work();
            process::spawn(aborts::LAUNCH_THREAD, keep_watch)
        };
        thread.get_or_insert_with(start).unpark();
    }
}

pub fn rest() {
    HAS_WORK.store(false, SeqCst);
}

/// A forked child has none of the other threads.
pub fn forget_threads() {
    rest();
    [&THREAD_ID, &VISITORS].into_iter().for_each(|count| count.store(0, SeqCst));
}

/// For a signal handler, which cannot run the device itself: the thread may have been stopped within `malloc`.
pub fn run_before_death() {
    IS_DYING.store(true, SeqCst);
    (0..LAST_TICKS).take_while(|_| has_work() && IS_DYING.load(SeqCst)).for_each(|_| sleep(TICK));
    IS_DYING.store(false, SeqCst);
}

/// A time in which the program has made no call that runs the device.
struct Absence {
    visits: u64,
    began: Instant,
    cpu_time: Duration,
}

impl Absence {
    fn begin() -> Self {
        Self { visits: VISITS.load(SeqCst), began: Instant::now(), cpu_time: process::cpu_time() }
    }

    fn lasts(&self) -> bool {
        !Visit::is_under_way() && VISITS.load(SeqCst) == self.visits
    }

    /// Time in which a busy machine keeps the program from running does not count.
    fn exceeds(&self, patience: Duration) -> bool {
        self.began.elapsed() >= patience
            && (process::cpu_time() - self.cpu_time >= patience || !threads::is_any_running())
    }
}

fn keep_watch() {
    THREAD_ID.store(process::thread_id(), SeqCst);
    let (mut absence, mut patience, mut has_stepped_in) = (Absence::begin(), MOST_PATIENCE, false);
    loop {
        if has_work() {
            sleep(patience.min(TICK))
        } else {
            park()
        }
        if IS_DYING.load(SeqCst) {
            ending::run_all(u64::MAX, true);
            IS_DYING.store(false, SeqCst);
        } else if !absence.lasts() || !has_work() {
            // A program that has needed this thread is likely to again.
            patience = if has_stepped_in { patience / 4 } else { patience + patience / 4 };
            patience = patience.clamp(LEAST_PATIENCE, MOST_PATIENCE);
            (absence, has_stepped_in) = (Absence::begin(), false);
        } else if absence.exceeds(patience) {
            let _ = queue::run(Goal::All(u64::MAX), false, || absence.lasts());
            has_stepped_in = true;
        }
    }
}
