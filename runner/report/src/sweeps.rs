//! Sweeps as strips, one mark for each value, so that dependence on the data shows.

use std::collections::BTreeMap;

use gfxmatrix_results::{CaseResult, Run, Sweep, Verdict, suite_and_library};
use itertools::Itertools;

use crate::page::{Page, Tone};
use crate::terminal::COLUMNS;
use crate::wording::{count, group_by};

/// The indent of a strip, and the gap after its target.
const MARGINS: usize = 6;
const MARKS_PER_LABEL: usize = 8;

type Point<'a> = (&'a CaseResult, &'a Sweep);

pub(crate) fn add(page: &mut Page, run: &Run) {
    let points = run.results.iter().filter_map(|result| Some((result, result.cell.sweep.as_ref()?)));
    let mut sweeps = group_by(points, |(CaseResult { cell, .. }, sweep)| {
        (&cell.suite, &cell.library, &cell.toolchain, &sweep.name)
    });
    sweeps.retain(|points| !points.iter().map(|(_, sweep)| sweep.value).all_equal());
    if sweeps.is_empty() {
        return;
    }
    page.heading("Sweeps");
    let verdicts = sweeps.iter().flatten().map(|(result, _)| result.outcome.verdict).unique().sorted();
    page.paragraph(
        Tone::Plain,
        format!("Marks: {}", verdicts.map(|it| format!("{} {it}", mark(it))).join("   ")),
    );
    for points in &sweeps {
        let (CaseResult { cell, .. }, sweep) = points[0];
        let toolchain =
            if run.header.toolchains.len() > 1 { format!(" ({})", cell.toolchain) } else { String::new() };
        let canary = if cell.canary { ", a canary" } else { "" };
        page.paragraph(
            Tone::Plain,
            format!("{} {}{toolchain}{canary}", suite_and_library(&cell.suite, &cell.library), sweep.name),
        );
        page.verbatim(strips(points));
    }
}

fn strips(points: &[Point]) -> Vec<String> {
    let values: Vec<_> = points.iter().map(|(_, sweep)| sweep.value).unique().sorted().collect();
    let strip = |points: &Vec<&Point>| {
        let marks = points.iter().map(|(result, sweep)| (sweep.value, mark(result.outcome.verdict)));
        (points[0].0.cell.target.clone(), marks.collect::<BTreeMap<_, _>>())
    };
    let mut strips: Vec<_> = group_by(points, |(result, _)| &result.cell.target).iter().map(strip).collect();
    let all_pass = points.iter().all(|(result, _)| result.outcome.verdict == Verdict::Pass);
    if all_pass && strips.len() > 1 && points.len() == strips.len() * values.len() {
        strips[0].0 = format!("all {}", count(strips.len(), "target"));
        strips.truncate(1);
    }
    let width = strips.iter().map(|(target, _)| target.len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    let labels_per_line = (COLUMNS.saturating_sub(MARGINS + width) / MARKS_PER_LABEL).clamp(1, 8);
    for values in values.chunks(labels_per_line * MARKS_PER_LABEL) {
        let label = |values: &[i64]| format!("{:<MARKS_PER_LABEL$}", values[0]);
        lines.push(format!(
            "{:width$}  {}",
            "",
            values.chunks(MARKS_PER_LABEL).map(label).join("").trim_end()
        ));
        for (target, marks) in &strips {
            let marks: String = values.iter().map(|value| marks.get(value).unwrap_or(&' ')).collect();
            lines.push(format!("{target:width$}  {marks}"));
        }
    }
    lines
}

pub(crate) fn mark(verdict: Verdict) -> char {
    match verdict {
        Verdict::Pass => '.',
        Verdict::Flaky => '~',
        Verdict::Fail => 'F',
        Verdict::Timeout => 'T',
        Verdict::Crash => 'C',
        Verdict::Hang => 'H',
        Verdict::Built => 'b',
        Verdict::BuildError => 'E',
        Verdict::Unsupported => 'u',
        Verdict::Skip => 's',
        Verdict::InfraError => '!',
        Verdict::NotRun => '?',
    }
}
