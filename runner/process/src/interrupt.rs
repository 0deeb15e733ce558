//! Turns Ctrl-C and TERM into a flag, so that a run can stop its workers and still report.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch_interrupts() -> io::Result<()> {
    [SIGINT, SIGTERM].iter().try_for_each(|it| signal_hook::flag::register(*it, RAISED.clone()).map(drop))
}

pub fn is_raised() -> bool {
    RAISED.load(Ordering::Relaxed)
}

pub fn is_raised_within(time: Duration) -> bool {
    let started = Instant::now();
    while !is_raised() && started.elapsed() < time {
        std::thread::sleep(Duration::from_millis(10));
    }
    is_raised()
}

/// Stops all work in hand, as a signal would.
pub fn raise() {
    RAISED.store(true, Ordering::Relaxed);
}
