//! Groups the results that most likely went wrong for one reason.

use std::cmp::Reverse;
use std::collections::HashMap;

use gfxmatrix_results::{CaseResult, Finding, Header, Level, Run, Status, Verdict};
use itertools::Itertools;

use crate::explanation::marked_site;
use crate::wording::{broken_expectation, group_by, is_known_failure, names};

/// A longer name is cut, and ends in a digest.
const MOST_NAME_CHARACTERS: usize = 160;

pub(crate) struct Cause<'run> {
    pub title: String,
    /// For links. The same trouble has the same name in the next run.
    pub name: String,
    /// At least one.
    pub results: Vec<&'run CaseResult>,
    /// The finding that they share, as the first of them has it.
    pub finding: Option<&'run Finding>,
}

pub(crate) fn unexpected(run: &Run) -> Vec<Cause<'_>> {
    by_cause(run.results.iter().filter(|result| result.status() == Status::Failed).collect(), &run.header)
}

/// Faults of the machine, and what the emulator lacks.
pub(crate) fn unproved(run: &Run) -> Vec<Cause<'_>> {
    let with = |verdict| run.results.iter().filter(move |result| result.outcome.verdict == verdict);
    let unsupported = with(Verdict::Unsupported).filter(|result| !result.is_declared());
    by_cause(with(Verdict::InfraError).chain(unsupported).collect(), &run.header)
}

pub(crate) fn known(run: &Run) -> Vec<Cause<'_>> {
    let known = run.results.iter().filter(|result| !result.cell.canary && is_known_failure(result));
    let known = known.filter_map(|result| Some((result, result.cell.expect.as_ref()?)));
    let groups = group_by(known, |(_, expect)| &expect.reason).into_iter().map(|group| Cause {
        title: format!("{} ({})", group[0].1.reason, names(group.iter().map(|(_, expect)| &expect.origin))),
        name: shortened(format!("known: {}", group[0].1.reason)),
        results: group.iter().map(|(result, _)| *result).collect(),
        finding: None,
    });
    groups.collect()
}

fn by_cause<'run>(results: Vec<&'run CaseResult>, header: &Header) -> Vec<Cause<'run>> {
    let named = results.iter().zip(telling_findings(&results)).map(|(result, finding)| {
        let broken = broken_expectation(result, header);
        let what = broken.into_iter().chain([finding.map_or_else(|| symptom(result), site)]).join(": ");
        (*result, finding, shortened(format!("{}: {what}", result.cell.subject())))
    });
    let cause = |group: Vec<(&'run CaseResult, Option<&'run Finding>, String)>| {
        let (first, finding, name) = group[0].clone();
        let verdicts =
            group.iter().map(|(result, ..)| result.outcome.verdict).unique().sorted().rev().join(", ");
        let what = broken_expectation(first, header).unwrap_or_else(|| match finding {
            Some(finding) => format!("{} ({verdicts})", marked_site(finding)),
            None => verdicts,
        });
        let results = group.into_iter().map(|(result, ..)| result).collect();
        Cause { title: format!("{}: {what}", first.cell.subject()), name, results, finding }
    };
    group_by(named, |(.., name)| name.clone()).into_iter().map(cause).collect()
}

fn site(finding: &Finding) -> String {
    format!("{} at {}", finding.kind, finding.location())
}

/// For each result, the error that the most results of its subject share, since the schedule decides which
/// comes first. Among equals a diagnosis wins, which names a cause where the others name its effects.
fn telling_findings<'run>(results: &[&'run CaseResult]) -> Vec<Option<&'run Finding>> {
    let errors = |CaseResult { cell, outcome, .. }: &'run CaseResult| {
        let errors =
            outcome.findings.iter().filter(|it| it.level == Level::Error && outcome.verdict.is_failure());
        errors.map(|finding| ((cell.subject(), site(finding)), finding)).unique_by(|(key, _)| key.clone())
    };
    let mut ranks = HashMap::new();
    for (order, (key, finding)) in results.iter().flat_map(|result| errors(result)).enumerate() {
        ranks.entry(key).or_insert((0, finding.kind.is_diagnosis(), Reverse(order))).0 += 1;
    }
    let telling = |result: &&'run CaseResult| Some(errors(result).max_by_key(|(key, _)| ranks[key])?.1);
    results.iter().map(telling).collect()
}

/// What results without a finding have in common if they share their cause.
fn symptom(CaseResult { cell, outcome, .. }: &CaseResult) -> String {
    let line = outcome.message.lines().next().unwrap_or_default();
    if !outcome.verdict.is_executed() {
        return format!("{}: {}", outcome.verdict, line.replace(&cell.target, "*"));
    }
    // To fail only now and then is no other fault.
    let verdict = if outcome.verdict == Verdict::Flaky { outcome.shown_verdict() } else { outcome.verdict };
    // A command's first line only says how it ended.
    let words = if outcome.log.is_some() { &outcome.message } else { line }.split_whitespace();
    // Sizes, indices and values differ from case to case, and plurals with them.
    let mut shape = words
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()) && !matches!(*word, "is" | "are"))
        .map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()).trim_end_matches('s'))
        .filter(|word| !word.is_empty());
    format!("{verdict}: {}", shape.join(" "))
}

fn shortened(name: String) -> String {
    match name.char_indices().nth(MOST_NAME_CHARACTERS) {
        Some((end, _)) => format!("{}~{}", &name[..end], &blake3::hash(name.as_bytes()).to_hex()[..12]),
        None => name,
    }
}
