//! What all runs of a command come to: the lines that `exec` prints, its findings and its exit code.

use gfxmatrix_exec::{Report, Ruling, diagnosis};
use gfxmatrix_isa::Target;
use gfxmatrix_report::{count, explanation, headline};
use gfxmatrix_results::{Finding, FindingIndex, Level};
use itertools::Itertools;

/// Later findings are printed without their stacks.
const MOST_EXPLAINED: usize = 20;

/// Of one run.
pub struct Ending {
    pub seed: u64,
    pub code: u8,
    pub has_failed: bool,
}

#[derive(Default)]
pub struct Summary {
    planned_runs: usize,
    endings: Vec<Ending>,
    /// The sum of the runs' reports, but for their problems.
    total: Report,
    problems: Vec<String>,
    instructions: u64,
    suppressed: (FindingIndex, Vec<Finding>),
}

impl Summary {
    pub fn new(planned_runs: u32) -> Self {
        Self { planned_runs: planned_runs as usize, ..Self::default() }
    }

    pub fn add_suppressed(&mut self, findings: impl Iterator<Item = Finding>) {
        let (index, list) = &mut self.suppressed;
        findings.for_each(|found| index.fold(list, found));
    }

    pub fn add(&mut self, report: &Report, ruling: &Ruling, ending: Ending) {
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
    fn worst(&self) -> Option<&Ending> {
        self.endings.iter().filter(|it| it.code != 0).min_by_key(|it| !it.has_failed)
    }

    /// `None` if nothing went wrong, but an interrupt has left runs undone.
    pub fn code(&self) -> Option<u8> {
        self.worst().map(|it| it.code).or((self.endings.len() == self.planned_runs).then_some(0))
    }

    pub fn lines(&self, target: &Target, diagnoses: bool) -> Vec<String> {
        let (Self { total, endings, .. }, findings) = (self, self.findings());
        let advice = diagnosis::advice(total, diagnoses, endings.iter().any(|it| it.has_failed));
        let mut lines = Vec::from_iter(advice.map(str::to_owned));
        lines.extend(findings.iter().enumerate().map(|(at, found)| describe(found, at < MOST_EXPLAINED)));
        let told = findings.iter().chain(&self.suppressed.1).map(|found| &found.message).collect_vec();
        for (call, times) in &total.failed_calls {
            let is_told = told.iter().any(|message| message.starts_with(call));
            lines.extend((!is_told).then(|| format!("note: {call}; seen {}", count(times, "time"))));
        }
        lines.extend(self.problems.iter().unique().cloned());
        if let Some(it) = total.kernels.iter().find(|kernel| kernel.wave_size != target.wave_size()) {
            lines.push(format!("warning: `{}` is built for {} lanes, and ran so", it.name, it.wave_size));
        }
        if !total.hip_versions.is_empty() {
            lines.push(format!("ran under HIP {}", total.hip_versions.iter().join(" and ")));
        }
        if total.launches > 0 {
            lines.push(format!("{} executed", count(self.instructions, "instruction")));
        }
        lines.extend((self.planned_runs > 1).then(|| self.describe_runs()));
        lines.push(match total.launches {
            0 => format!("no kernel was launched, so none was checked on {target}"),
            all => format!("{} emulated on {target}, {}", count(all, "launch"), self.tally(&findings)),
        });
        lines
    }

    fn describe_runs(&self) -> String {
        let (runs, passes) = (self.endings.len(), self.endings.iter().filter(|it| it.code == 0).count());
        let mut line = format!("{passes} of {} passed", count(runs, "run"));
        if let undone @ 1.. = self.planned_runs - runs {
            line += &format!(", and an interrupt left {undone} undone");
        }
        line.extend(self.worst().map(|it| format!("; --seed {} repeats one that did not", it.seed)));
        line
    }

    fn tally(&self, findings: &[Finding]) -> String {
        let errors = findings.partition_point(|found| found.level == Level::Error);
        let mut text = count(errors, "finding");
        if let warnings @ 1.. = findings.len() - errors {
            text += &format!(" and {}", count(warnings, "warning"));
        }
        if let suppressed @ 1.. = self.suppressed.1.len() {
            text += &format!(" ({suppressed} suppressed)");
        }
        text
    }
}

fn describe(finding: &Finding, with_stacks: bool) -> String {
    let Finding { workgroup, wave, lane, .. } = finding;
    let site = match finding.kernel_name() {
        "" => "in a HIP call".to_owned(),
        kernel => format!("kernel `{kernel}`, workgroup {workgroup:?}, wave {wave}, lane {lane}"),
    };
    let level = if finding.level == Level::Warning { "warning: " } else { "" };
    let times = count(finding.count, "time");
    let head = [format!("{level}{}", headline(finding)), format!("{site}; seen {times}")];
    head.into_iter().chain(explanation(finding).into_iter().filter(|_| with_stacks)).join("\n    ")
}
