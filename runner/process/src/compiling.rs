//! Tells how long a command waits for hiprtc. That time says nothing about a hang, so no limit counts it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A compiler may hang too.
const MOST_TIME: Duration = Duration::from_hours(1);
const INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct Compiling {
    lock: PathBuf,
    looked: Instant,
    total: Duration,
}

impl Compiling {
    pub fn beside(report: &Path) -> Self {
        Self { lock: gfxmatrix_exec::compiling_lock(report), looked: Instant::now(), total: Duration::ZERO }
    }

    /// `None` unless some process of the command is compiling now.
    pub fn time_since_last_look(&mut self) -> Option<Duration> {
        let time = Some(self.looked.elapsed()).filter(|time| *time >= INTERVAL && self.total < MOST_TIME)?;
        self.looked += time;
        let is_held = matches!(File::open(&self.lock).ok()?.try_lock(), Err(TryLockError::WouldBlock));
        is_held.then_some(time).inspect(|time| self.total += *time)
    }
}
