//! Holds results from GPUs against those of the emulator.

use std::collections::HashMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{CaseResult, Cell, DeviceKind, Run, Verdict};

/// A case that passes on one of a GPU and the emulator, and fails on the other.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Disagreement<'run> {
    #[serde(flatten)]
    pub cell: &'run Cell,
    pub hardware: Verdict,
    pub emulator: Verdict,
}

impl fmt::Display for Disagreement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} on hardware, but {} on the emulator", self.cell, self.hardware, self.emulator)
    }
}

/// What the two results of `--device both` share.
pub(super) fn place(CaseResult { cell, .. }: &CaseResult) -> [&str; 5] {
    [&cell.suite, &cell.case, &cell.target, &cell.library, &cell.toolchain]
}

impl Run {
    /// The emulator is far slower than a GPU, so its `timeout` contradicts nothing.
    pub fn disagreements(&self) -> Vec<Disagreement<'_>> {
        let on = |kind| self.results.iter().filter(move |result| result.cell.device == kind);
        if on(DeviceKind::Hardware).next().is_none() {
            return Vec::new();
        }
        let twins: HashMap<_, _> =
            on(DeviceKind::Emulator).map(|it| (place(it), it.outcome.verdict)).collect();
        let pairs = on(DeviceKind::Hardware).filter_map(|result| {
            let rerun = result.outcome.rerun.as_ref().map(|rerun| rerun.verdict);
            let emulator = rerun.or_else(|| twins.get(&place(result)).copied())?;
            Some(Disagreement { cell: &result.cell, hardware: result.outcome.verdict, emulator })
        });
        pairs
            .filter(|it| {
                it.hardware.is_executed() && it.emulator.is_executed() && it.emulator != Verdict::Timeout
            })
            .filter(|it| it.hardware.is_failure() != it.emulator.is_failure())
            .collect()
    }
}
