//! Results that need attention, grouped by cause.

use gfxmatrix_results::{CaseResult, FindingKind, Header, Level, Run, Status, Verdict};
use itertools::Itertools;

use crate::page::{Page, Tone};
use crate::wording::{broken_expectation, count, details, group_by, is_known_failure, names};
use crate::{rerun_command, split};

const MOST_GROUPS: usize = 25;

pub(crate) fn add_unexpected(page: &mut Page, run: &Run) {
    let failed: Vec<_> = run.results.iter().filter(|result| result.status() == Status::Failed).collect();
    if failed.is_empty() {
        return;
    }
    page.heading("Not as expected");
    let ordinary = run.results.iter().filter(|result| !result.cell.canary && !is_known_failure(result));
    for suite in group_by(ordinary, |result| &result.cell.suite) {
        for sentence in split::sentences(&suite[0].cell.suite, &suite, &run.header) {
            page.paragraph(Tone::Strong, sentence);
        }
    }
    add_groups(page, failed, Tone::Bad, &run.header);
}

pub(crate) fn add_incomplete(page: &mut Page, run: &Run) {
    let with = |verdict| run.results.iter().filter(move |result| result.outcome.verdict == verdict);
    let (gaps, unreached) = (run.gaps(), with(Verdict::NotRun).count());
    let mut troubled: Vec<_> = with(Verdict::InfraError).collect();
    troubled.extend(with(Verdict::Unsupported).filter(|result| !result.is_declared()));
    if gaps.is_empty() && unreached == 0 && troubled.is_empty() {
        return;
    }
    page.heading("Not proved");
    if unreached > 0 {
        let why = if run.interrupted { "was interrupted" } else { "was killed, or is still going" };
        page.paragraph(Tone::Doubtful, format!("The run {why}: {} did not run.", count(unreached, "case")));
    }
    for gaps in group_by(&gaps, |gap| gap.required) {
        page.paragraph(
            Tone::Doubtful,
            format!("These targets lack their required evidence, {}:", gaps[0].required),
        );
        page.verbatim(gaps.iter().map(|gap| format!("{}: {}", gap.target, gap.cause)).collect());
    }
    add_groups(page, troubled, Tone::Doubtful, &run.header);
}

pub(crate) fn add_known(page: &mut Page, run: &Run) {
    let known = run.results.iter().filter(|result| !result.cell.canary && is_known_failure(result));
    let known = known.filter_map(|result| Some((result, result.cell.expect.as_ref()?)));
    let groups = group_by(known, |(_, expect)| &expect.origin);
    if !groups.is_empty() {
        page.heading("Known failures");
    }
    for group in groups {
        let (results, expect) = (group.iter().map(|(result, _)| *result).collect_vec(), group[0].1);
        page.paragraph(Tone::Plain, format!("{} ({})", expect.reason, expect.origin));
        page.verbatim(extent(&results));
    }
}

/// Findings that failed nothing, since their check is only a warning.
pub(crate) fn add_warned(page: &mut Page, run: &Run) {
    let warned = run.results.iter().filter(|result| !result.cell.canary).flat_map(|result| {
        let warnings = result.outcome.findings.iter().filter(|finding| finding.level == Level::Warning);
        warnings.map(move |finding| (result, finding))
    });
    for group in
        group_by(warned, |(_, finding)| (finding.kind, &finding.file, finding.line)).iter().take(MOST_GROUPS)
    {
        page.paragraph(Tone::Doubtful, format!("Warning: {}", group[0].1));
        let results = group.iter().map(|(result, _)| *result).dedup_by(|a, b| std::ptr::eq(*a, *b));
        page.verbatim(extent(&results.collect_vec()));
    }
}

fn add_groups(page: &mut Page, results: Vec<&CaseResult>, tone: Tone, header: &Header) {
    let groups = group_by(results, |result| (result.cell.subject(), cause(result, header)));
    for group in groups.iter().take(MOST_GROUPS) {
        let first = group[0];
        let what = broken_expectation(first, header).unwrap_or_else(|| first.outcome.verdict.to_string());
        page.paragraph(tone, format!("{}: {what}", first.cell.subject()));
        let mut lines = extent(group);
        lines.extend(first.cell.expect.iter().map(|expect| format!("declared because: {}", expect.reason)));
        lines.extend(
            (group.len() > 1).then(|| format!("the first, {} on {}:", first.cell.case, first.cell.target)),
        );
        lines.extend(details(first).iter().map(|line| format!("  {line}")));
        lines.extend(first.outcome.log.iter().map(|log| format!("output: {log}")));
        lines.push(format!("rerun: {}", rerun_command(first, header)));
        page.verbatim(lines);
    }
    if groups.len() > MOST_GROUPS {
        page.paragraph(
            tone,
            format!("results.json holds {}.", count(groups.len() - MOST_GROUPS, "more cause")),
        );
    }
}

/// Equal for results that most likely share their cause.
fn cause(result: &CaseResult, header: &Header) -> (Verdict, Option<String>, String) {
    let outcome = &result.outcome;
    let errors = outcome.findings.iter().filter(|finding| finding.level == Level::Error);
    let telling = errors.min_by_key(|finding| finding.kind != FindingKind::Shift);
    let line = outcome.message.lines().next().unwrap_or_default();
    // A command's first line only says how it ended.
    let words = if outcome.log.is_some() { &outcome.message } else { line }.split_whitespace();
    let shape = match telling {
        Some(finding) => format!("{} {}", finding.kind, finding.location()),
        None if !outcome.verdict.is_executed() => line.replace(&result.cell.target, ""),
        // Sizes, indices and values differ from case to case.
        None => words.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).join(" "),
    };
    (outcome.verdict, broken_expectation(result, header), shape)
}

fn extent(results: &[&CaseResult]) -> Vec<String> {
    let cells = || results.iter().map(|result| &result.cell);
    vec![
        format!("{} on {}", count(results.len(), "result"), names(cells().map(|cell| &cell.target))),
        format!("cases: {}", names(cells().map(|cell| &cell.case))),
    ]
}
