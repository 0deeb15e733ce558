//! The grid: suites by targets, with totals for each target and family. Canaries are left out.

use std::collections::BTreeMap;

use gfxmatrix_results::{CaseResult, Cell, Evidence, Run, Status, TargetInfo, Verdict};
use itertools::Itertools;

use crate::page::{Layout, Page, Span, Tone};
use crate::wording::{group_by, label_prefix, names};

/// For example "37 pass, 2 hang".
pub(crate) fn tally<'a>(results: impl IntoIterator<Item = &'a CaseResult>) -> Span {
    tally_by(results, false)
}

/// With `by_evidence`, for example "37 pass (emulated), 2 hang (hardware)".
fn tally_by<'a>(results: impl IntoIterator<Item = &'a CaseResult>, by_evidence: bool) -> Span {
    let (mut counts, mut status) = (BTreeMap::<_, usize>::new(), None);
    for result @ CaseResult { outcome, .. } in results {
        let evidence = (by_evidence && outcome.verdict.is_executed()).then_some(outcome.evidence);
        *counts.entry((outcome.verdict, label_prefix(result), evidence)).or_default() += 1;
        status = status.max(Some(result.status()));
    }
    let Some(status) = status else { return "-".into() };
    let only_passes = counts.keys().all(|(verdict, ..)| *verdict == Verdict::Pass);
    let tone = if status == Status::Passed && !only_passes { Tone::Plain } else { status.into() };
    let mut parts = counts.iter().map(|((verdict, prefix, evidence), count)| match evidence {
        Some(evidence) => format!("{count} {prefix}{verdict} ({evidence})"),
        None => format!("{count} {prefix}{verdict}"),
    });
    Span(tone, parts.join(", "))
}

/// A target, or the total of several.
struct Row {
    /// The target, its family and its wave width.
    label: [Span; 3],
    /// In place of `label`, where there is room for one column only.
    name: Span,
    suites: Vec<Span>,
    total: Span,
    evidence: Span,
}

impl Row {
    fn new(label: [Span; 3], name: Span, targets: &[&TargetInfo], columns: &[Vec<&CaseResult>]) -> Self {
        let is_here = |result: &&CaseResult| targets.iter().any(|target| target.name == result.cell.target);
        let cells = columns.iter().map(|it| it.iter().copied().filter(is_here).collect_vec()).collect_vec();
        let all = || cells.iter().flatten().copied();
        // No count may pass emulation off as hardware.
        let has = |kind| all().any(|it| it.outcome.verdict.is_executed() && it.outcome.evidence == kind);
        let is_mixed = has(Evidence::Hardware) && has(Evidence::Emulated);
        let suites = cells.iter().map(|cell| tally_by(cell.iter().copied(), is_mixed)).collect();
        Self { label, name, suites, total: tally_by(all(), is_mixed), evidence: evidence(all()) }
    }
}

fn rows(run: &Run, columns: &[Vec<&CaseResult>]) -> Vec<Row> {
    let targets = run.header.targets.iter().collect_vec();
    let single = |target: &&TargetInfo| {
        let label = [(&target.name).into(), (&target.family).into(), target.wave_size.into()];
        Row::new(label, (&target.name).into(), &[target], columns)
    };
    let total = |of: &str, targets: &[&TargetInfo]| {
        let label = [Span(Tone::Strong, "total".to_owned()), of.into(), "".into()];
        Row::new(label, Span(Tone::Strong, format!("total {of}")), targets, columns)
    };
    let mut rows = targets.iter().map(single).collect_vec();
    if targets.len() > 1 {
        let families = group_by(targets.iter().copied(), |target| &target.family);
        rows.extend(families.iter().map(|family| total(&family[0].family, family)));
        rows.extend((families.len() > 1).then(|| total("all", &targets)));
    }
    rows
}

pub(crate) fn add(page: &mut Page, run: &Run) {
    let results = run.results.iter().filter(|result| !result.cell.canary);
    let columns =
        group_by(results, |result| (&result.cell.suite, &result.cell.library, &result.cell.toolchain));
    if columns.is_empty() {
        return;
    }
    let firsts = columns.iter().map(|column| &column[0].cell).collect_vec();
    let titles = firsts.iter().map(|cell| title(cell, &firsts)).collect_vec();
    let header = Row {
        label: ["Target", "Family", "Wave"].map(Span::from),
        name: "Target".into(),
        suites: titles.iter().map(Span::from).collect(),
        total: "Total".into(),
        evidence: "Evidence".into(),
    };
    let rows = rows(run, &columns);
    let grid = |layout: Layout, pick: &dyn Fn(&Row) -> Vec<Span>| {
        let line = |row: &Row| [pick(row), vec![row.evidence.clone()]].concat();
        layout.with_table(line(&header).into_iter().map(|title| title.1), rows.iter().map(line))
    };
    let total = |row: &Row| Vec::from_iter((columns.len() > 1).then(|| row.total.clone()));
    let by_suite = columns.iter().zip(&titles).map(|(column, title)| {
        let troubled = column.iter().filter(|result| result.status() != Status::Passed);
        let targets = names(troubled.map(|result| &result.cell.target));
        vec![
            title.into(),
            tally(column.iter().copied()),
            if targets.is_empty() { "-".into() } else { targets.into() },
        ]
    });
    page.layouts([
        grid(Layout::default(), &|row| [&row.label[..], &row.suites, &total(row)].concat()),
        grid(Layout::default(), &|row| [&row.label[..], &row.suites].concat()),
        grid(Layout::wrapping(), &|row| [vec![row.name.clone()], row.suites.clone()].concat()),
        // Too many suites to stand side by side.
        grid(Layout::wrapping(), &|row| vec![row.name.clone(), row.total.clone()])
            .with_table(["Suite", "Total", "Look at"], by_suite),
    ]);
}

/// Names the library and the toolchain only where they vary.
fn title(cell: &Cell, columns: &[&Cell]) -> String {
    let versions_vary =
        columns.iter().any(|other| other.suite == cell.suite && other.library != cell.library);
    let mut title = match cell.library.split_once('@') {
        Some((library, _)) if versions_vary && library == cell.suite => cell.library.clone(),
        _ if versions_vary => format!("{} {}", cell.suite, cell.library),
        _ => cell.suite.clone(),
    };
    if columns.iter().any(|other| other.toolchain != cell.toolchain) {
        title += &format!(" ({})", cell.toolchain);
    }
    title
}

/// The kinds of evidence behind the results, strongest first.
fn evidence<'a>(results: impl Iterator<Item = &'a CaseResult> + Clone) -> Span {
    let claiming = results.clone().filter(|result| result.outcome.verdict != Verdict::Skip);
    let kinds = claiming.map(|result| result.outcome.evidence).filter(|kind| *kind != Evidence::None);
    match kinds.unique().sorted().rev().join(", ") {
        none if none.is_empty() => {
            results.map(|result| result.outcome.evidence).max().unwrap_or(Evidence::None).into()
        }
        kinds => kinds.into(),
    }
}
