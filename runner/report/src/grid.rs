//! The grid: suites by targets, with totals for each target and family. Canaries are left out.

use std::collections::BTreeMap;

use gfxmatrix_results::{CaseResult, Cell, DeviceKind, Evidence, Run, Status, TargetInfo, Verdict};
use itertools::Itertools;

use crate::page::{Page, Span, Tone};
use crate::wording::{group_by, label_prefix};

/// How many results have each label.
#[derive(Clone, Default)]
struct Tally {
    counts: BTreeMap<(Verdict, &'static str), usize>,
    status: Option<Status>,
}

impl Tally {
    fn add(&mut self, result: &CaseResult) {
        *self.counts.entry((result.outcome.verdict, label_prefix(result))).or_default() += 1;
        self.status = self.status.max(Some(result.status()));
    }

    fn span(&self) -> Span {
        let Some(status) = self.status else { return "-".into() };
        let only_passes = self.counts.keys().all(|(verdict, _)| *verdict == Verdict::Pass);
        let tone = if status == Status::Passed && !only_passes { Tone::Plain } else { status.into() };
        Span(
            tone,
            self.counts
                .iter()
                .map(|((verdict, prefix), count)| format!("{count} {prefix}{verdict}"))
                .join(", "),
        )
    }
}

/// For example "37 pass, 2 hang".
pub(crate) fn tally<'a>(results: impl IntoIterator<Item = &'a CaseResult>) -> Span {
    let mut tally = Tally::default();
    results.into_iter().for_each(|result| tally.add(result));
    tally.span()
}

pub(crate) fn add(page: &mut Page, run: &Run) {
    let results = run.results.iter().filter(|result| !result.cell.canary);
    let columns =
        group_by(results, |result| (&result.cell.suite, &result.cell.library, &result.cell.toolchain));
    if columns.is_empty() {
        return;
    }
    let row = |label: [Span; 3], targets: &[&TargetInfo], on_gpu: Option<bool>| {
        let is_here = |result: &&CaseResult| {
            targets.iter().any(|target| target.name == result.cell.target)
                && on_gpu.is_none_or(|on_gpu| on_gpu == is_on_gpu(result))
        };
        let cells: Vec<Vec<_>> =
            columns.iter().map(|column| column.iter().copied().filter(is_here).collect()).collect();
        let all = || cells.iter().flatten().copied();
        let total = (columns.len() > 1).then(|| tally(all()));
        let tallies = cells.iter().map(|cell| tally(cell.iter().copied()));
        label.into_iter().chain(tallies).chain(total).chain([evidence(all())]).collect()
    };
    let targets: Vec<_> = run.header.targets.iter().collect();
    let mut rows = Vec::new();
    for &target in &targets {
        // Results from GPUs get a row of their own, so that no count mixes them with others.
        let here = columns.iter().flatten().filter(|result| result.cell.target == target.name);
        let is_mixed = !here.map(|result| is_on_gpu(result)).all_equal();
        for on_gpu in if is_mixed { vec![Some(true), Some(false)] } else { vec![None] } {
            let label = [(&target.name).into(), (&target.family).into(), target.wave_size.into()];
            rows.push(row(label, &[target], on_gpu));
        }
    }
    if targets.len() > 1 {
        let families = group_by(targets.iter().copied(), |target| &target.family);
        let total = |name: &str| [Span(Tone::Strong, "total".to_owned()), name.into(), "".into()];
        rows.extend(families.iter().map(|family| row(total(&family[0].family), family, None)));
        rows.extend((families.len() > 1).then(|| row(total("all"), &targets, None)));
    }
    let firsts: Vec<_> = columns.iter().map(|column| &column[0].cell).collect();
    let titles =
        firsts.iter().map(|cell| title(cell, &firsts)).chain((columns.len() > 1).then(|| "Total".into()));
    page.table(
        ["Target", "Family", "Wave"].map(String::from).into_iter().chain(titles).chain(["Evidence".into()]),
        rows,
    );
}

fn is_on_gpu(result: &CaseResult) -> bool {
    result.cell.device == DeviceKind::Hardware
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
