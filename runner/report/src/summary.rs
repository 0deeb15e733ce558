//! Puts a run's summary together.

use gfxmatrix_results::{CaseResult, Header, Level, Run, Status};
use itertools::Itertools;

use crate::details::details;
use crate::page::{Page, Tone};
use crate::wording::{broken_expectation, count, group_by, names};
use crate::{canaries, failures, grid, hardware, ladder, sweeps};

const MOST_RATES: usize = 4;

pub fn summary(run: &Run) -> Page {
    let mut page = Page::default();
    add_grid(&mut page, run);
    add_background(&mut page, run);
    failures::add_incomplete(&mut page, run);
    failures::add_unexpected(&mut page, run);
    page.heading("Verdict");
    add_warnings(&mut page, run);
    add_verdict(&mut page, run);
    page
}

/// The same parts for a reader who starts at the top, as on a web page, and not at a terminal's last line.
pub fn step_summary(run: &Run) -> Page {
    let mut page = Page::default();
    add_verdict(&mut page, run);
    add_warnings(&mut page, run);
    add_grid(&mut page, run);
    failures::add_unexpected(&mut page, run);
    failures::add_incomplete(&mut page, run);
    add_background(&mut page, run);
    page
}

fn add_grid(page: &mut Page, run: &Run) {
    page.heading("Results by architecture");
    grid::add(page, run);
    add_rates(page, run);
    hardware::add_disagreements(page, run);
}

fn add_background(page: &mut Page, run: &Run) {
    hardware::add_repeats(page, run);
    ladder::add(page, run);
    sweeps::add(page, run);
    canaries::add(page, run);
    failures::add_known(page, run);
    crate::slowest::add(page, run);
}

pub(crate) fn add_warnings(page: &mut Page, run: &Run) {
    failures::add_notes(page, run);
    failures::add_warned(page, run);
    for warning in run.warnings() {
        page.paragraph(Tone::Doubtful, format!("Warning: {warning}"));
    }
}

/// One result in full.
pub fn describe_result(result: &CaseResult, header: &Header) -> Page {
    let mut page = Page::default();
    let seed = result.outcome.seed.map(|seed| format!(", with seed {seed}")).unwrap_or_default();
    page.paragraph(result.status().into(), format!("{}: {}{seed}", result.cell, result.outcome.verdict));
    page.verbatim(broken_expectation(result, header).into_iter().chain(details(result)).collect());
    page
}

/// What the clean repeats on the emulator rule out.
pub(crate) fn add_rates(page: &mut Page, run: &Run) {
    let clean = run.results.iter().filter(|result| !result.cell.canary && result.outcome.failures == 0);
    let clean = clean.filter(|result| result.outcome.devices.is_empty());
    let mut groups =
        group_by(clean.filter_map(|result| Some((result.outcome.runs, result.rate?))), |it| it.0);
    // Repeating for a time gives each result a count of its own.
    let is_ragged = groups.len() > MOST_RATES;
    if is_ragged {
        groups = vec![groups.into_iter().flatten().sorted_by_key(|(runs, _)| *runs).collect()];
    }
    for group in groups {
        let ((runs, rate), results) = (group[0], count(group.len(), "result"));
        let all = if is_ragged { "all of at least" } else { "all" };
        page.paragraph(
            Tone::Plain,
            format!("{results} passed {all} {runs} schedules. For each, that {rate}."),
        );
    }
}

pub(crate) fn verdict(run: &Run) -> String {
    let unexpected = run.results.iter().filter(|result| result.status() == Status::Failed).count();
    let results = count(run.results.len(), "result");
    match run.status() {
        Status::Passed => format!("PASSED: {results}, all as expected."),
        Status::Incomplete => format!("INCOMPLETE: {results}, none unexpected, but not all was proved."),
        Status::Failed => format!("FAILED: {unexpected} of {results} not as expected."),
    }
}

/// What the run left out.
pub(crate) fn limits(run: &Run) -> Vec<String> {
    let Header { policy, selection, .. } = &run.header;
    let off =
        policy.checks.iter().filter(|(_, level)| **level == Level::Off).map(|(kind, _)| kind).join(", ");
    let only = selection.iter().map(|(axis, globs)| format!("only {axis} {}", globs.join(", ")));
    let shard = run.header.shard.iter().map(|shard| format!("only {shard}"));
    let rerun = run.header.rerun_of.iter().map(|folder| format!("only what failed in {folder}"));
    let off = (!off.is_empty()).then(|| format!("checks that were off: {off}"));
    off.into_iter().chain(only).chain(shard).chain(rerun).collect()
}

/// What a merged run was made of.
pub(crate) fn parts(run: &Run) -> Option<String> {
    let merged = &run.header.merged;
    let hosts = names(merged.iter().map(|part| &part.host));
    (!merged.is_empty()).then(|| format!("merged from {} on {hosts}", count(merged.len(), "run")))
}

fn add_verdict(page: &mut Page, run: &Run) {
    page.paragraph(run.status().into(), verdict(run));

    let (canaries, others): (Vec<_>, Vec<_>) = run.results.iter().partition(|result| result.cell.canary);
    let mut totals = Vec::from_iter((!others.is_empty()).then(|| grid::tally(others).1));
    totals.extend((!canaries.is_empty()).then(|| count(canaries.len(), "canary result")));
    let Header { policy, toolchains, .. } = &run.header;
    let (compiled, cached) = run.compiled_and_cached();
    let time = run.seconds.map(|seconds| format!("; {seconds:.1} s")).unwrap_or_default();
    let mut lines = vec![
        totals.join("; "),
        format!(
            "{}: {compiled} compiled, {cached} from the cache; seed {}{time}",
            toolchains.iter().map(|toolchain| &toolchain.name).join(", "),
            policy.seed,
        ),
    ];
    lines.extend(hardware::inventory(run));
    lines.extend(parts(run));
    lines.extend(limits(run));
    page.verbatim(lines);
}
