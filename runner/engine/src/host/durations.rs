//! Remembers which cases are slow, so that the next run starts them first.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gfxmatrix_build::json;
use gfxmatrix_config::TestId;
use gfxmatrix_results::{Cell, Outcome};

/// The order of quicker ones does not matter.
const LEAST_SECONDS: f64 = 0.25;

/// They are only a hint, so a file that cannot be read or written is no error.
#[derive(Clone)]
pub struct Durations {
    file: PathBuf,
    /// Of one attempt.
    seconds: BTreeMap<String, f64>,
    is_changed: bool,
}

fn key(cell: &Cell, test: &TestId) -> String {
    format!("{} {cell} {} {test}", cell.suite, cell.device)
}

impl Durations {
    pub fn load(cache: &Path) -> Self {
        let file = cache.join("durations.json");
        Self { seconds: json::read(&file).unwrap_or_default(), file, is_changed: false }
    }

    pub fn of(&self, cell: &Cell, test: &TestId) -> Duration {
        let known = (!self.seconds.is_empty()).then(|| self.seconds.get(&key(cell, test))).flatten();
        known.and_then(|seconds| Duration::try_from_secs_f64(*seconds).ok()).unwrap_or_default()
    }

    pub fn note(&mut self, cell: &Cell, test: &TestId, outcome: &Outcome) {
        let seconds = outcome.seconds / f64::from(outcome.runs.max(1));
        if seconds >= LEAST_SECONDS {
            self.seconds.insert(key(cell, test), seconds);
            self.is_changed = true;
        } else if outcome.runs > 0 && !self.seconds.is_empty() {
            self.is_changed |= self.seconds.remove(&key(cell, test)).is_some();
        }
    }

    pub fn save(&self) {
        _ = self.is_changed.then(|| json::write(&self.file, &self.seconds));
    }
}
