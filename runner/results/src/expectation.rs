//! What an `[[expect]]` entry demands of a cell.

use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cause, FindingKind, Level, Outcome, Verdict};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Expectation {
    /// Empty means any failure.
    pub verdict: Vec<Verdict>,
    /// A kind that must be found, unless another of `findings` is.
    pub finding: Option<FindingKind>,
    /// If there are any, an error finding of another kind is not the declared failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<FindingKind>,
    /// Text that each failed attempt must have printed, or have in its message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    pub repeat: Option<u32>,
    pub reason: String,
    /// Where it is written, as `file:line`.
    pub origin: String,
}

/// A fault that an entry does not declare. No further attempt can mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undeclared {
    Verdict(Verdict),
    Cause(Cause),
    Finding(FindingKind),
}

impl Expectation {
    pub fn allows_pass(&self) -> bool {
        self.verdict.contains(&Verdict::Pass)
    }

    /// The kinds of finding that it declares.
    pub fn kinds(&self) -> &[FindingKind] {
        if self.findings.is_empty() { self.finding.as_slice() } else { &self.findings }
    }

    pub fn names_diagnosis(&self) -> bool {
        self.kinds().iter().any(|kind| kind.is_diagnosis())
    }

    /// The checks without which it cannot be met.
    pub fn needed_checks(&self) -> impl Iterator<Item = FindingKind> {
        let is_hang = self.verdict == [Verdict::Hang];
        // The level of `shift` decides whether the diagnosis is built.
        let implied =
            [is_hang.then_some(FindingKind::Livelock), self.names_diagnosis().then_some(FindingKind::Shift)];
        self.kinds().iter().copied().chain(implied.into_iter().flatten())
    }

    pub fn is_met_by(&self, outcome: &Outcome) -> bool {
        let is_found = outcome.findings.iter().any(|finding| self.kinds().contains(&finding.kind));
        self.verdict_is_met_by(outcome) && (self.kinds().is_empty() || is_found)
    }

    /// A GPU has no checks and no seeded schedules, so a fault that takes those to find need not show there.
    pub fn is_met_on_gpu_by(&self, outcome: &Outcome) -> bool {
        (!self.kinds().is_empty() && outcome.verdict == Verdict::Pass) || self.verdict_is_met_by(outcome)
    }

    /// A declared fault need only show in one attempt, but no attempt may show another.
    pub fn verdict_is_met_by(&self, outcome: &Outcome) -> bool {
        let is_shown = match self.verdict[..] {
            [] => outcome.verdict.is_failure(),
            _ if outcome.verdict.is_failure() => {
                self.lists(outcome.verdict, outcome)
                    || outcome
                        .attempts
                        .iter()
                        .any(|it| it.verdict.is_failure() && self.lists(it.verdict, outcome))
            }
            _ => self.lists(outcome.verdict, outcome),
        };
        is_shown && self.undeclared_in(outcome).is_none()
    }

    /// A GPU cannot prove a hang, so there a timeout stands for one.
    fn lists(&self, verdict: Verdict, outcome: &Outcome) -> bool {
        let may_be_hang = verdict == Verdict::Timeout && !outcome.devices.is_empty();
        self.verdict.contains(&verdict) || (may_be_hang && self.verdict.contains(&Verdict::Hang))
    }

    pub fn undeclared_in(&self, outcome: &Outcome) -> Option<Undeclared> {
        // Alone, `flaky` does not say how the attempts fail.
        let takes_any =
            self.verdict.is_empty() || self.verdict.iter().filter(|it| it.is_failure()).eq([&Verdict::Flaky]);
        let failures = || outcome.attempts.iter().filter(|it| it.verdict.is_failure());
        let verdict = failures().find(|it| !takes_any && !self.lists(it.verdict, outcome));
        // A hang is a livelock by definition. An entry need not list every cause that the diagnosis suggests.
        let is_declared = |kind| {
            self.findings.is_empty()
                || self.findings.contains(&kind)
                || matches!(kind, FindingKind::Overflow | FindingKind::Index | FindingKind::LaneMask)
                || (kind == FindingKind::Livelock && self.verdict.contains(&Verdict::Hang))
        };
        let finding = outcome.findings.iter().find(|it| it.level == Level::Error && !is_declared(it.kind));
        (failures().find_map(|it| it.cause.map(Undeclared::Cause)))
            .or(verdict.map(|it| Undeclared::Verdict(it.verdict)))
            .or(finding.map(|it| Undeclared::Finding(it.kind)))
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdicts: Vec<_> = self.verdict.iter().map(Verdict::to_string).collect();
        f.write_str(&if verdicts.is_empty() { "a failure".to_owned() } else { verdicts.join(" or ") })?;
        if !self.kinds().is_empty() {
            write!(f, " with a finding of kind {}", self.kinds().iter().join(" or "))?;
        }
        if let Some(text) = &self.output {
            write!(f, " that prints {text:?}")?;
        }
        match self.repeat {
            Some(repeat) if self.allows_pass() => write!(f, " in each of {repeat} schedules"),
            Some(repeat) => write!(f, " within {repeat} schedules"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Verdict::{Fail, Flaky, Hang, Pass};
    use crate::{Attempts, Evidence};

    fn meets(expected: &[Verdict], verdict: Verdict, attempts: &[Verdict]) -> bool {
        let group = |&verdict| Attempts {
            verdict,
            cause: None,
            count: 1,
            seed: 0,
            host: String::new(),
            device: String::new(),
        };
        let outcome = Outcome {
            runs: attempts.len() as u32,
            attempts: attempts.iter().map(group).collect(),
            ..Outcome::new(verdict, Evidence::Emulated, "")
        };
        Expectation { verdict: expected.to_vec(), ..Expectation::default() }.is_met_by(&outcome)
    }

    #[test]
    fn a_fault_need_show_only_once() {
        assert!(meets(&[Hang], Flaky, &[Pass, Hang]));
        assert!(!meets(&[Hang], Flaky, &[Pass, Fail]));
    }

    #[test]
    fn no_attempt_may_fail_in_another_way() {
        assert!(!meets(&[Fail], Hang, &[Fail, Hang]));
        assert!(!meets(&[Hang], Hang, &[Fail, Hang]));
        assert!(!meets(&[Flaky, Fail], Flaky, &[Pass, Hang]));
        assert!(meets(&[Fail, Hang], Hang, &[Fail, Hang]));
        assert!(meets(&[Flaky], Flaky, &[Pass, Hang]));
        assert!(!meets(&[Flaky], Hang, &[Hang]));
    }

    #[test]
    fn a_list_with_pass_bounds_every_attempt() {
        assert!(meets(&[Pass, Fail], Flaky, &[Pass, Fail]));
        assert!(!meets(&[Pass, Fail], Flaky, &[Pass, Hang]));
        assert!(!meets(&[Pass], Flaky, &[Pass, Fail]));
    }

    #[test]
    fn a_build_error_is_not_any_failure() {
        assert!(!meets(&[], Verdict::BuildError, &[]));
        assert!(meets(&[Verdict::BuildError], Verdict::BuildError, &[]));
    }
}
