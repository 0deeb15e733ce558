//! Runs queued work for a program that stays away from HIP, as one does that spins on pinned memory.
//!
//! This is the only place where time decides anything, so the thread is slow to step in.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::{Thread, park, sleep};
use std::time::{Duration, Instant};

use super::ending;
use crate::activity::{HAS_WORK, IS_DYING, MOST_PATIENCE, THREAD_ID, TICK, VISITS, Visit, has_work};
use crate::c::{aborts, process};
use crate::scheduler::Goal;
use crate::{queue, threads};

const LEAST_PATIENCE: Duration = Duration::from_millis(1);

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
