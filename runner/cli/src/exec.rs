//! `exec`.

use gfxmatrix_config::{Drivers, Result};
use gfxmatrix_exec::diagnosis;
use gfxmatrix_investigate::exec::{self, Request, Summary};
use gfxmatrix_report::{count, explanation, headline};
use gfxmatrix_results::{Finding, Level};
use itertools::Itertools;

use crate::output;

/// Later findings are printed without their stacks.
const MOST_EXPLAINED: usize = 20;

/// Gives the exit code.
pub fn run(request: &Request, drivers: Drivers) -> Result<u8> {
    let summary = exec::run(request, drivers)?;
    lines(&summary, request).iter().for_each(|line| output::note(format_args!("gfxmatrix: {line}")));
    request.write_findings(&summary.findings()).map(|()| summary.exit_code())
}

fn lines(summary: &Summary, Request { target, diagnose, .. }: &Request) -> Vec<String> {
    let (Summary { total, endings, .. }, findings) = (summary, summary.findings());
    let advice = diagnosis::advice(total, *diagnose, endings.iter().any(|it| it.has_failed));
    let mut lines = Vec::from_iter(advice.map(str::to_owned));
    lines.extend(findings.iter().enumerate().map(|(at, found)| describe(found, at < MOST_EXPLAINED)));
    let told = findings.iter().chain(&summary.suppressed).map(|found| &found.message).collect_vec();
    for (call, times) in &total.failed_calls {
        let is_told = told.iter().any(|message| message.starts_with(call));
        lines.extend((!is_told).then(|| format!("note: {call}; seen {}", count(times, "time"))));
    }
    lines.extend(summary.problems.iter().unique().cloned());
    if let Some(it) = total.kernels.iter().find(|kernel| kernel.wave_size != target.wave_size()) {
        lines.push(format!("warning: `{}` is built for {} lanes, and ran so", it.name, it.wave_size));
    }
    if !total.hip_versions.is_empty() {
        lines.push(format!("ran under HIP {}", total.hip_versions.iter().join(" and ")));
    }
    if total.launches > 0 {
        lines.push(format!("{} executed", count(summary.instructions, "instruction")));
    }
    lines.extend((summary.planned_runs > 1).then(|| describe_runs(summary)));
    lines.push(match total.launches {
        0 => format!("no kernel was launched, so none was checked on {target}"),
        all => format!(
            "{} emulated on {target}, {}",
            count(all, "launch"),
            tally(&findings, &summary.suppressed)
        ),
    });
    lines
}

fn describe_runs(summary: &Summary) -> String {
    let (runs, passes) = (summary.endings.len(), summary.endings.iter().filter(|it| it.code == 0).count());
    let mut line = format!("{passes} of {} passed", count(runs, "run"));
    if let undone @ 1.. = summary.planned_runs - runs {
        line += &format!(", and an interrupt left {undone} undone");
    }
    line.extend(summary.worst().map(|it| format!("; --seed {} repeats one that did not", it.seed)));
    line
}

fn tally(findings: &[Finding], suppressed: &[Finding]) -> String {
    let errors = findings.partition_point(|found| found.level == Level::Error);
    let mut text = count(errors, "finding");
    if let warnings @ 1.. = findings.len() - errors {
        text += &format!(" and {}", count(warnings, "warning"));
    }
    if let suppressed @ 1.. = suppressed.len() {
        text += &format!(" ({suppressed} suppressed)");
    }
    text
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
