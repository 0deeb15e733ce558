//! Applies a run's levels and suppressions to findings, and folds repeats.

use gfxmatrix_config::Globs;
use gfxmatrix_results::{Finding, FindingIndex, Level, Outcome, Policy, Suppression};

/// Adds those of `findings` that are not suppressed to `outcome`, and returns the first error among them.
pub fn admit(policy: &Policy, findings: Vec<Finding>, outcome: &mut Outcome) -> Option<Finding> {
    let (mut index, mut first_error) = (FindingIndex::default(), None);
    for mut found in findings {
        if let Some(rule) = policy.suppressions.iter().position(|rule| suppresses(rule, &found)) {
            outcome.suppressed.insert(rule);
            continue;
        }
        found.level = found.level_under(policy.level(found.kind));
        if found.level == Level::Error && !found.kind.is_diagnosis() {
            first_error.get_or_insert_with(|| found.clone());
        }
        index.fold(&mut outcome.findings, found);
    }
    first_error
}

pub fn is_error(policy: &Policy, found: &Finding) -> bool {
    found.level_under(policy.level(found.kind)) == Level::Error
        && !policy.suppressions.iter().any(|rule| suppresses(rule, found))
}

/// A `file` pattern may leave out leading folders.
pub fn suppresses(rule: &Suppression, finding: &Finding) -> bool {
    let files = Globs::new(rule.file.iter().flat_map(|pattern| [pattern.clone(), format!("*/{pattern}")]));
    (rule.kind.is_empty() || rule.kind.contains(&finding.kind))
        && [&*finding.kernel, finding.kernel_name()].iter().any(|name| Globs::new(&rule.kernel).matches(name))
        && files.matches(finding.file.as_deref().unwrap_or_default())
}
