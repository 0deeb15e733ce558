//! Phrases that several parts of a report share.

use gfxmatrix_results::{CaseResult, Cause, Finding, Header, Level, Status, Undeclared, Verdict};
use itertools::Itertools;

pub(crate) const RESUME: &str = "`run --resume` runs the rest";
const MOST_NAMES: usize = 12;

/// The number, and the noun in the singular or the plural.
pub fn count(number: impl ToString, noun: &str) -> String {
    let (number, plural) = (number.to_string(), if noun.ends_with("ch") { "es" } else { "s" });
    format!("{number} {noun}{}", if number == "1" { "" } else { plural })
}

/// The distinct names, cut short if there are many.
pub(crate) fn names<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.into_iter().unique().collect();
    let shown = names.iter().take(MOST_NAMES).join(", ");
    if names.len() > MOST_NAMES { format!("{shown} and {} more", names.len() - MOST_NAMES) } else { shown }
}

/// Groups in the order of their first members.
pub(crate) fn group_by<T, Key: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> Key,
) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (std::collections::HashMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

/// A fault that an `[[expect]]` foresaw.
pub(crate) fn is_known_failure(result: &CaseResult) -> bool {
    result.is_declared() && result.outcome.verdict != Verdict::Pass
}

/// What goes before a verdict that an `[[expect]]` has turned round.
pub(crate) fn label_prefix(result: &CaseResult) -> &'static str {
    match (result.expected, result.outcome.verdict) {
        (false, Verdict::Pass) => "unexpected ",
        _ if is_known_failure(result) => "known ",
        _ => "",
    }
}

/// How a result went against its `[[expect]]`, if it did.
pub(crate) fn broken_expectation(result: &CaseResult, header: &Header) -> Option<String> {
    let expect = result.cell.expect.as_ref().filter(|_| result.status() == Status::Failed)?;
    let verdict = result.outcome.verdict;
    let what = match (result.cell.canary, verdict.is_failure()) {
        _ if verdict == Verdict::BuildError || expect.allows_pass() => "not as declared",
        (true, false) => "canary not caught",
        (true, true) => "canary caught in the wrong way",
        (false, false) => "unexpected pass",
        (false, true) => "not the known failure",
    };
    let off = expect.kinds().iter().find(|kind| header.policy.level(**kind) == Level::Off);
    let missing = match (expect.undeclared_in(&result.outcome), off) {
        (Some(Undeclared::Cause(Cause::NotStarted)), _) => ", since the test never started".to_owned(),
        (Some(Undeclared::Cause(Cause::OutsideTest)), _) => ", from outside the test".to_owned(),
        (Some(Undeclared::Cause(Cause::Unexplained)), None) if expect.output.is_some() => {
            ", for another reason".to_owned()
        }
        (Some(Undeclared::Cause(Cause::Unexplained)), None) => {
            ", which that finding does not explain".to_owned()
        }
        (Some(Undeclared::Finding(kind)), _) => format!(", with a finding of kind {kind}"),
        (Some(Undeclared::Verdict(other)), _) if other != verdict => format!(", and an attempt gave {other}"),
        (_, Some(kind)) => format!(", and the {kind} check is off"),
        _ if expect.verdict_is_met_by(&result.outcome) => ", without that finding".to_owned(),
        _ => String::new(),
    };
    Some(format!("{what}: {} expects {expect}, but the verdict is {verdict}{missing}", expect.origin))
}

pub(crate) fn whereabouts(finding: &Finding) -> String {
    let (Finding { workgroup: [x, y, z], wave, lane, .. }, kernel) = (finding, finding.kernel_name());
    let workgroup = if (y, z) == (&0, &0) { x.to_string() } else { format!("({x}, {y}, {z})") };
    let place = finding.buffer.as_ref().zip(finding.offset);
    let place = place.map(|(buffer, offset)| format!(", {buffer} at offset {offset}")).unwrap_or_default();
    let times = if finding.count > 1 { format!(", {} times", finding.count) } else { String::new() };
    let level = if finding.level == Level::Warning { " (a warning)" } else { "" };
    match kernel {
        "" => format!("in a HIP call{place}{times}{level}"),
        _ => format!("in {kernel}, workgroup {workgroup}, wave {wave}, lane {lane}{place}{times}{level}"),
    }
}
