//! What all runs of a command come to: its findings and its exit code.

use gfxmatrix_exec::{Report, Ruling};
use gfxmatrix_results::{Finding, FindingIndex, Status};
use itertools::Itertools;

/// Of one run.
pub struct Ending {
    pub seed: u64,
    pub code: u8,
    pub has_failed: bool,
}

#[derive(Default)]
pub struct Summary {
    pub planned_runs: usize,
    pub endings: Vec<Ending>,
    /// The sum of the runs' reports, but for their problems.
    pub total: Report,
    pub problems: Vec<String>,
    pub instructions: u64,
    pub suppressed: Vec<Finding>,
    suppressed_index: FindingIndex,
}

impl Summary {
    pub(super) fn new(planned_runs: u32) -> Self {
        Self { planned_runs: planned_runs as usize, ..Self::default() }
    }

    pub(super) fn add_suppressed(&mut self, findings: impl Iterator<Item = Finding>) {
        findings.for_each(|found| self.suppressed_index.fold(&mut self.suppressed, found));
    }

    pub(super) fn add(&mut self, report: &Report, ruling: &Ruling, ending: Ending) {
        let total = &mut self.total;
        total.launches += report.launches;
        total.kernels.extend(report.kernels.iter().cloned());
        total.hip_versions.extend(&report.hip_versions);
        report.findings.iter().for_each(|found| total.finding_index.fold(&mut total.findings, found.clone()));
        for (call, count) in &report.failed_calls {
            *total.failed_calls.entry(call.clone()).or_default() += count;
        }
        let problems = ruling.others.iter().rev().copied().chain(ruling.cause);
        self.problems.extend(problems.map(|problem| format!("{}: {}", problem.kind, problem.message)));
        self.instructions =
            report.executed.values().fold(self.instructions, |sum, it| sum.saturating_add(it.1));
        self.endings.push(ending);
    }

    /// Errors come first.
    pub fn findings(&self) -> Vec<Finding> {
        self.total.findings.iter().cloned().sorted_by_key(|found| found.level).collect()
    }

    /// The first run that failed, or else the first that proved too little.
    pub fn worst(&self) -> Option<&Ending> {
        self.endings.iter().filter(|it| it.code != 0).min_by_key(|it| !it.has_failed)
    }

    /// It is not 0 if an interrupt has left runs undone.
    pub fn exit_code(&self) -> u8 {
        let status =
            if self.endings.len() == self.planned_runs { Status::Passed } else { Status::Incomplete };
        self.worst().map_or(status.exit_code(), |it| it.code)
    }
}
