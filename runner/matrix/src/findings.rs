//! Applies a run's levels and suppressions to findings, and folds repeats.

use gfxmatrix_results::{Finding, Outcome, Policy, Suppression};

use crate::globs::Globs;

/// Adds `found` to `outcome`, and returns it with its level unless it is suppressed.
pub(crate) fn admit(policy: &Policy, mut found: Finding, outcome: &mut Outcome) -> Option<Finding> {
    if let Some(rule) = policy.suppressions.iter().position(|rule| suppresses(rule, &found)) {
        outcome.suppressed.insert(rule);
        return None;
    }
    found.level = policy.level(found.kind);
    match outcome.findings.iter_mut().find(|known| found.is_repeat_of(known)) {
        Some(known) => known.count = known.count.saturating_add(found.count),
        None => outcome.findings.push(found.clone()),
    }
    Some(found)
}

/// A `file` pattern may leave out leading folders.
fn suppresses(rule: &Suppression, finding: &Finding) -> bool {
    let files = Globs::new(rule.file.iter().flat_map(|pattern| [pattern.clone(), format!("*/{pattern}")]));
    (rule.kind.is_empty() || rule.kind.contains(&finding.kind))
        && Globs::new(&rule.kernel).matches(&finding.kernel)
        && files.matches(finding.file.as_deref().unwrap_or_default())
}
