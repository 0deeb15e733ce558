//! Decides whether a run may ship.

mod baseline;
mod budgets;
mod checks;
mod libraries;
mod objection;
mod provenance;
mod requirements;
mod results;

use std::time::{Duration, SystemTime};

use itertools::Itertools;
use serde::Serialize;

use crate::compare::{ChangeKind, Comparison, Side};
use crate::{CaseResult, Run, Status, Verdict};
use objection::Objection;

pub use crate::policy::{Budget, GatePolicy, Requirement, Rule, Waiver};
pub use crate::scope::{Glob, Scope};
pub use libraries::keep_libraries;
pub use objection::Refusal;

/// What the caller asks, beyond the policy.
#[derive(Clone, Debug)]
pub struct Demands {
    /// A commit's hash, or its first digits.
    pub revision: Option<String>,
    /// With `revision`: the library versions whose branch has moved since the run, each with its commit of today.
    /// The error says why that is unknown.
    pub moved: Result<Vec<(String, String)>, String>,
    pub max_age: Option<Duration>,
    /// A filtered run is judged on what it selected.
    pub partial: bool,
    pub now: SystemTime,
}

impl Default for Demands {
    fn default() -> Self {
        Self { revision: None, moved: Ok(Vec::new()), max_age: None, partial: false, now: SystemTime::now() }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Waived {
    #[serde(flatten)]
    pub refusal: Refusal,
    pub waiver: Waiver,
}

#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub passed: bool,
    pub refusals: Vec<Refusal>,
    pub waived: Vec<Waived>,
    pub warnings: Vec<String>,
    /// What the decision rests on, in a sentence.
    pub basis: String,
}

impl Decision {
    pub fn new(run: &Run, baseline: Option<&Run>, policy: &GatePolicy, demands: &Demands) -> Self {
        let mut objections = provenance::check(run, demands);
        objections.extend(results::check(run, policy));
        objections.extend(policy.requirements.iter().flat_map(|it| requirements::check(run, it)));
        let comparison = baseline.map(|baseline| Comparison::new(Side::whole(baseline), Side::whole(run)));
        objections.extend(comparison.iter().flat_map(baseline::check));
        objections.extend(checks::check(run, baseline, policy));
        objections.extend(policy.budgets.iter().flat_map(|budget| budgets::check(run, budget)));

        let now = humantime::format_rfc3339_seconds(demands.now).to_string();
        let has_expired = |waiver: &Waiver| waiver.expires.as_deref().is_some_and(|day| day < &now[..10]);
        let (expired, valid): (Vec<_>, Vec<_>) =
            policy.waivers.iter().partition(|waiver| has_expired(waiver));
        let (mut standing, mut excused) = (Vec::new(), vec![Vec::new(); valid.len()]);
        for mut objection in objections {
            match valid.iter().position(|waiver| objection.is_covered_by(waiver)) {
                Some(at) => excused[at].push(objection),
                None => {
                    if let Some(waiver) = expired.iter().find(|waiver| objection.is_covered_by(waiver)) {
                        objection.advice += &format!("; or renew the waiver at {}", describe_expired(waiver));
                    }
                    standing.push(objection);
                }
            }
        }
        let unused = valid.iter().zip(&excused).filter(|(_, excused)| excused.is_empty());
        let mut warnings: Vec<_> = unused
            .map(|(waiver, _)| format!("the waiver at {} excuses nothing ({})", waiver.origin, waiver.reason))
            .collect();
        warnings.extend(
            expired.iter().map(|waiver| format!("there is a waiver at {}", describe_expired(waiver))),
        );
        if baseline.is_some_and(|baseline| !baseline.header.is_whole()) && !demands.partial {
            warnings.push(
                "the baseline covers only part of its matrix, so a test may have vanished unseen".into(),
            );
        }
        let newly_hidden =
            baseline.into_iter().flat_map(|it| checks::hidden_beyond(run, &it.header.policy.suppressions));
        warnings.extend(
            newly_hidden.map(|it| format!("the suppression at {} is new, and hid a finding", it.origin)),
        );
        warnings.extend(tolerated(run, comparison.as_ref()).filter(|_| standing.is_empty()));
        let waived = valid.into_iter().zip(excused).flat_map(|(waiver, excused)| {
            Refusal::sum_up(excused).into_iter().map(|refusal| Waived { refusal, waiver: waiver.clone() })
        });
        Self {
            passed: standing.is_empty(),
            refusals: Refusal::sum_up(standing),
            waived: waived.collect(),
            warnings,
            basis: basis(run, baseline, policy),
        }
    }

    pub fn status(&self) -> Status {
        if self.passed { Status::Passed } else { Status::Failed }
    }
}

/// Failures that ship with a run that passes, and that its reader might not expect.
fn tolerated(run: &Run, comparison: Option<&Comparison>) -> impl Iterator<Item = String> {
    let flaky = run.results.iter().filter(|it| it.outcome.verdict == Verdict::Flaky && !it.cell.canary);
    let regressed = comparison.into_iter().flat_map(|it| it.of_kind(ChangeKind::Regression));
    let passed =
        regressed.filter(|change| change.old.is_some_and(|old| old.outcome.verdict == Verdict::Pass));
    let declared = passed.filter_map(|change| change.new).filter(|new| new.is_declared());
    let line = |what: &str, results: Vec<&CaseResult>| {
        let more =
            if results.len() > 1 { format!(", and {} more", results.len() - 1) } else { String::new() };
        Some(format!("{what}: {}{more}", results.first()?.cell))
    };
    let declared = line("passed in the baseline, and is now a known failure", declared.collect());
    line("ships though it is flaky", flaky.collect()).into_iter().chain(declared)
}

fn describe_expired(waiver: &Waiver) -> String {
    format!("{}, which expired on {}", waiver.origin, waiver.expires.as_deref().unwrap_or_default())
}

fn basis(run: &Run, baseline: Option<&Run>, policy: &GatePolicy) -> String {
    let counts = run.results.iter().map(|result| result.outcome.evidence).counts();
    let evidence =
        counts.iter().sorted().rev().map(|(evidence, count)| format!("{count} {evidence}")).join(", ");
    let policy = if policy.is_empty() { "the default policy" } else { "the matrix's policy" };
    let baseline =
        baseline.map_or("no baseline".to_owned(), |it| format!("the baseline of {}", it.header.started));
    let part = if run.header.is_whole() { "" } else { " The run covers only part of its matrix." };
    format!("Results by evidence: {evidence}. Judged by {policy}, with {baseline}.{part}")
}
