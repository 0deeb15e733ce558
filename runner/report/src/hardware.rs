//! What GPUs saw: which they were, how often each failed, and where the emulator disagrees.

use gfxmatrix_results::{CaseResult, DeviceUse, Run, suite_and_library};
use itertools::Itertools;

use crate::page::{Page, Span, Tone};
use crate::wording::count;

const MOST_LINES: usize = 40;

fn name(used: &DeviceUse) -> String {
    format!("{} ({} on {})", used.device, used.model, used.host)
}

/// Attempts that stopped at a failure have no rate, on any device.
fn rate(result: &CaseResult, used: &DeviceUse) -> Option<String> {
    result.rate.and(used.rate()).map(|rate| rate.to_string())
}

/// One line for each GPU that had an attempt.
pub(crate) fn device_lines(result: &CaseResult) -> Vec<String> {
    let line = |used: &DeviceUse| {
        let rate = rate(result, used).map(|rate| format!(": {rate}")).unwrap_or_default();
        match used.runs {
            0 => name(used),
            runs => format!("{}: {} of {runs} failed{rate}", name(used), used.failures),
        }
    };
    result.outcome.devices.iter().map(line).collect()
}

/// What the emulator made of a case that failed on a GPU.
pub(crate) fn second_opinion(result: &CaseResult) -> Option<String> {
    let rerun = result.outcome.rerun.as_ref()?;
    let message = rerun.message.lines().next().map(|line| format!(": {line}")).unwrap_or_default();
    let findings = if result.outcome.findings.is_empty() { "" } else { " (the findings are the emulator's)" };
    Some(format!("On the emulator: {}{message}{findings}", rerun.verdict))
}

/// Each GPU that the run used.
pub(crate) fn inventory(run: &Run) -> Vec<String> {
    let used = run.results.iter().flat_map(|result| &result.outcome.devices);
    let line = |used: &DeviceUse| {
        let facts = [("", &used.arch), ("driver ", &used.driver), ("runtime ", &used.runtime)];
        let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
        format!("GPU {}: {}", name(used), known.map(|(what, value)| format!("{what}{value}")).join(", "))
    };
    used.unique_by(|used| (&used.host, &used.device, &used.driver, &used.runtime))
        .map(line)
        .sorted()
        .collect()
}

pub(crate) fn add_disagreements(page: &mut Page, run: &Run) {
    let found = run.disagreements();
    if found.is_empty() {
        return;
    }
    page.heading("Hardware and emulator disagree");
    page.paragraph(
        Tone::Doubtful,
        format!("In {}, one passes and the other fails:", count(found.len(), "case")),
    );
    page.verbatim(found.iter().take(MOST_LINES).map(ToString::to_string).collect());
    add_rest(page, found.len());
}

/// The rate on each device, of the cases that were repeated on GPUs. Those that failed come first.
pub(crate) fn add_repeats(page: &mut Page, run: &Run) {
    let repeated = run.results.iter().filter(|result| result.outcome.runs > 1);
    let uses = repeated
        .sorted_by_key(|result| result.outcome.failures == 0)
        .flat_map(|result| result.outcome.devices.iter().map(move |used| (result, used)))
        .collect_vec();
    if uses.is_empty() {
        return;
    }
    let row = |&(result, used): &(&CaseResult, &DeviceUse)| {
        let tone = if used.failures > 0 && !result.expected { Tone::Bad } else { Tone::Plain };
        vec![
            format!("{} {}", suite_and_library(&result.cell.suite, &result.cell.library), result.cell.case)
                .into(),
            (&result.cell.target).into(),
            name(used).into(),
            Span(tone, format!("{} of {}", used.failures, used.runs)),
            rate(result, used).unwrap_or("-".to_owned()).into(),
        ]
    };
    page.heading("Repeats on GPUs");
    page.table(["Case", "Target", "Device", "Failed", "Rate"], uses.iter().take(MOST_LINES).map(row));
    add_rest(page, uses.len());
}

fn add_rest(page: &mut Page, total: usize) {
    if total > MOST_LINES {
        page.paragraph(Tone::Plain, format!("results.json holds {} more.", total - MOST_LINES));
    }
}
