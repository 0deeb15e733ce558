//! Puts a run's summary together.

use gfxmatrix_results::{CaseResult, Header, Level, Run, Status};
use itertools::Itertools;

use crate::page::{Page, Tone};
use crate::wording::{broken_expectation, count, details, group_by};
use crate::{canaries, failures, grid, sweeps};

pub fn summary(run: &Run) -> Page {
    let mut page = Page::default();
    page.heading("Results by architecture");
    grid::add(&mut page, run);
    add_rates(&mut page, run);
    sweeps::add(&mut page, run);
    canaries::add(&mut page, run);
    failures::add_known(&mut page, run);
    failures::add_incomplete(&mut page, run);
    failures::add_unexpected(&mut page, run);
    page.heading("Verdict");
    failures::add_warned(&mut page, run);
    for warning in run.warnings() {
        page.paragraph(Tone::Doubtful, format!("Warning: {warning}"));
    }
    add_verdict(&mut page, run);
    page
}

/// One result in full.
pub fn describe_result(result: &CaseResult, header: &Header) -> Page {
    let mut page = Page::default();
    let seed = result.outcome.seed.map(|seed| format!(", with seed {seed}")).unwrap_or_default();
    page.paragraph(result.status().into(), format!("{}: {}{seed}", result.cell, result.outcome.verdict));
    page.verbatim(broken_expectation(result, header).into_iter().chain(details(result)).collect());
    page
}

/// What the clean repeats rule out.
fn add_rates(page: &mut Page, run: &Run) {
    let clean = run.results.iter().filter(|result| !result.cell.canary && result.outcome.failures == 0);
    let clean = clean.filter_map(|result| Some((result.outcome.runs, result.rate?)));
    for group in group_by(clean, |(runs, _)| *runs) {
        let ((runs, rate), results) = (group[0], count(group.len(), "result"));
        page.paragraph(Tone::Plain, format!("{results} passed all {runs} schedules. For each, that {rate}."));
    }
}

fn add_verdict(page: &mut Page, run: &Run) {
    let status = run.status();
    let unexpected = run.results.iter().filter(|result| result.status() == Status::Failed).count();
    let results = count(run.results.len(), "result");
    let verdict = match status {
        Status::Passed => format!("PASSED: {results}, all as expected."),
        Status::Incomplete => format!("INCOMPLETE: {results}, none unexpected, but not all was proved."),
        Status::Failed => format!("FAILED: {unexpected} of {results} not as expected."),
    };
    page.paragraph(status.into(), verdict);

    let (canaries, others): (Vec<_>, Vec<_>) = run.results.iter().partition(|result| result.cell.canary);
    let mut totals = Vec::from_iter((!others.is_empty()).then(|| grid::tally(others).1));
    totals.extend((!canaries.is_empty()).then(|| count(canaries.len(), "canary result")));
    let Header { policy, toolchains, selection, .. } = &run.header;
    let compiled = run.builds.iter().filter(|build| !build.cached).count();
    let time = run.seconds.map(|seconds| format!("; {seconds:.1} s")).unwrap_or_default();
    let mut lines = vec![
        totals.join("; "),
        format!(
            "{}: {compiled} compiled, {} from the cache; seed {}{time}",
            toolchains.iter().map(|toolchain| &toolchain.name).join(", "),
            run.builds.len() - compiled,
            policy.seed,
        ),
    ];
    let off =
        policy.checks.iter().filter(|(_, level)| **level == Level::Off).map(|(kind, _)| kind).join(", ");
    lines.extend((!off.is_empty()).then(|| format!("checks that were off: {off}")));
    lines.extend(selection.iter().map(|(axis, globs)| format!("only {axis} {}", globs.join(", "))));
    page.verbatim(lines);
}
