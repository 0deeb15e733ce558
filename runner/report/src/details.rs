//! All that there is to say of one result.

use gfxmatrix_results::CaseResult;
use itertools::Itertools;

use crate::explanation::{explanation, headline};
use crate::hardware;
use crate::wording::{RESUME, count, group_by, whereabouts};

const MOST_FINDINGS: usize = 6;
/// Later findings are printed without their stacks.
pub(crate) const MOST_EXPLAINED: usize = 2;
const MOST_MESSAGE_LINES: usize = 12;

/// The message, the rate and the findings.
pub(crate) fn details(result: &CaseResult) -> Vec<String> {
    let outcome = &result.outcome;
    // A case that only a check failed has that finding for its message.
    let repeats_finding = outcome.findings.iter().any(|finding| finding.to_string() == outcome.message);
    let message = outcome.message.lines().filter(|_| !repeats_finding).take(MOST_MESSAGE_LINES);
    let mut lines: Vec<_> = message.map(|line| line.replace('\t', " ")).collect();
    if outcome.runs > 1 {
        let rate = result.rate.map(|rate| format!(": {rate}")).unwrap_or_default();
        let attempts = if outcome.devices.is_empty() { "schedules" } else { "runs" };
        lines.push(format!("{} of {} {attempts} failed{rate}", outcome.failures, outcome.runs));
    }
    lines.extend(outcome.unfinished.iter().map(|_| format!("cut short; {RESUME}")));
    lines.extend(outcome.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(hardware::device_lines(result));
    lines.extend(outcome.kept.iter().map(|folder| format!("the attempt's files: {folder}")));
    lines.extend(hardware::second_opinion(result));
    // Each kind gets a place before any gets a second.
    let kinds = group_by(&outcome.findings, |finding| finding.kind);
    let ranked = kinds.iter().flat_map(|kind| kind.iter().enumerate()).sorted_by_key(|(rank, _)| *rank);
    for (at, (_, finding)) in ranked.take(MOST_FINDINGS).enumerate() {
        lines.extend([headline(finding), format!("  {}", whereabouts(finding))]);
        lines.extend(
            explanation(finding).iter().filter(|_| at < MOST_EXPLAINED).map(|line| format!("  {line}")),
        );
    }
    if outcome.findings.len() > MOST_FINDINGS {
        lines.push(format!(
            "and {} in results.json",
            count(outcome.findings.len() - MOST_FINDINGS, "more finding")
        ));
    }
    lines
}
