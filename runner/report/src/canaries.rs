//! The canaries, apart from everything else, so that nobody takes them for breakage.

use gfxmatrix_results::{CaseResult, Run, Status, Verdict};
use itertools::Itertools;

use crate::page::{Layout, Page, Span, Tone};
use crate::wording::{count, group_by, names};

pub(crate) fn add(page: &mut Page, run: &Run) {
    let canaries =
        group_by(run.results.iter().filter(|result| result.cell.canary), |result| &result.cell.library);
    if canaries.is_empty() {
        return;
    }
    page.heading("Canaries");
    page.paragraph(Tone::Plain, "These versions are faulty on purpose, to show that the suites can go red.");
    let rows = canaries.iter().map(|results| row(results)).collect_vec();
    let header = ["Canary", "Status", "Fails on", "As", "Findings", "Passes on"];
    let table = |layout: Layout, columns: &[usize]| {
        let picked = |row: &Vec<Span>| columns.iter().map(|at| row[*at].clone()).collect();
        layout.with_table(columns.iter().map(|at| header[*at]), rows.iter().map(picked))
    };
    let whole = table(Layout::wrapping(), &[0, 1, 2, 3, 4, 5]);
    page.layouts([whole, table(table(Layout::wrapping(), &[0, 1, 2, 3]), &[0, 4, 5])]);
}

fn row(results: &[&CaseResult]) -> Vec<Span> {
    let failures: Vec<_> = results.iter().filter(|result| result.outcome.verdict.is_failure()).collect();
    let failing: Vec<_> = failures.iter().map(|result| &result.cell.target).unique().collect();
    let passes = results.iter().filter(|result| result.outcome.verdict == Verdict::Pass);
    let passing = passes.map(|result| &result.cell.target).filter(|target| !failing.contains(target));
    let verdicts = failures.iter().map(|result| result.outcome.shown_verdict()).unique().join(", ");
    let findings = failures.iter().flat_map(|result| &result.outcome.findings);
    let kinds = findings.map(|finding| finding.kind).unique().sorted().join(", ");
    let or_dash = |text: String| if text.is_empty() { "-".into() } else { Span::from(text) };
    let described = [names(failing.iter().copied()), verdicts, kinds, names(passing)].map(or_dash);
    [(&results[0].cell.library).into(), status(results, !failures.is_empty())]
        .into_iter()
        .chain(described)
        .collect()
}

fn status(results: &[&CaseResult], caught: bool) -> Span {
    let wrong: Vec<_> = results.iter().filter(|result| result.status() == Status::Failed).collect();
    let missed = wrong.iter().filter(|result| result.outcome.verdict == Verdict::Pass).count();
    let unproved = results.iter().filter(|result| !result.is_declared()).count();
    match (missed, wrong.len(), unproved) {
        (1.., ..) => Span(Tone::Bad, format!("NOT CAUGHT in {}", count(missed, "case"))),
        (_, wrong @ 1.., _) => Span(Tone::Bad, format!("not as declared in {}", count(wrong, "case"))),
        (.., 1..) => Span(Tone::Doubtful, format!("{} not run", count(unproved, "case"))),
        _ => Span(Tone::Good, if caught { "caught" } else { "as declared" }.to_owned()),
    }
}
