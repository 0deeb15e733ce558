//! Whether the device has work, and which threads are running it. All of this can be read without the lock.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::thread::sleep;
use std::time::Duration;

/// How long the background thread leaves queued work to the program.
pub const MOST_PATIENCE: Duration = Duration::from_millis(250);
pub const TICK: Duration = Duration::from_millis(5);
/// How many ticks a process that dies of a signal gives its queued work.
const LAST_TICKS: u32 = 2000;

/// The background thread takes no lock until it steps in, so that a fork finds none held.
pub static HAS_WORK: AtomicBool = AtomicBool::new(false);
pub static IS_DYING: AtomicBool = AtomicBool::new(false);
pub static THREAD_ID: AtomicU32 = AtomicU32::new(0);
/// The threads that are in a call that runs the device, and how many such calls have begun or ended.
static VISITORS: AtomicU32 = AtomicU32::new(0);
pub static VISITS: AtomicU64 = AtomicU64::new(0);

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
