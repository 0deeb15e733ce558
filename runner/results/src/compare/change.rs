//! What became of one cell.

use serde::Serialize;

use super::statistics::{chance_of_rise, threshold};
use crate::vocabulary::words;
use crate::{CaseResult, Cell, Evidence, Status, Verdict};

words! {
    /// Gravest first.
    ChangeKind {
        Regression = "regression",
        Fix = "fix",
        New = "new",
        Vanished = "vanished",
        /// It ran, and now is skipped, unsupported or only built.
        Stopped = "stopped",
        /// It still passes, on weaker evidence.
        Weaker = "weaker",
        /// A flaky case, whose failures differ by no more than chance explains.
        Noise = "noise",
        StillFailing = "still-failing",
        /// One of the two results is `infra-error` or `not-run`.
        Unknown = "unknown",
        Same = "same",
    }
}

/// At least one of the two results is there.
#[derive(Clone, Copy, Debug)]
pub struct Change<'r> {
    pub kind: ChangeKind,
    pub old: Option<&'r CaseResult>,
    pub new: Option<&'r CaseResult>,
    /// For a flaky case: the chance of such a difference if nothing had changed.
    pub chance: Option<f64>,
}

fn is_broken(result: &CaseResult) -> bool {
    result.outcome.verdict.is_failure() || result.outcome.verdict == Verdict::BuildError
}

/// An `[[expect]]` says that it fails only some of the time.
fn is_declared_flaky(result: &CaseResult) -> bool {
    result.cell.expect.as_ref().is_some_and(|expect| {
        expect.verdict.contains(&Verdict::Flaky)
            || match expect.allows_pass() {
                true => expect.verdict.iter().any(|verdict| verdict.is_failure()),
                false => expect.repeat.is_some_and(|repeat| repeat > 1),
            }
    })
}

impl<'r> Change<'r> {
    pub fn cell(&self) -> &'r Cell {
        // One of the two may be a whole command, which answers for a test that it never named.
        let test = self
            .old
            .filter(|old| old.cell.parent.is_some() && self.new.is_some_and(|new| new.cell.parent.is_none()));
        &test.or(self.new).or(self.old).expect("a change has a result").cell
    }

    /// A flaky case starts as noise, until `settle` has seen them all.
    pub(super) fn new(
        old: Option<&'r CaseResult>,
        new: Option<&'r CaseResult>,
        only_seeds_differ: bool,
    ) -> Self {
        let kind = match (old, new) {
            (Some(old), Some(new)) => kind(old, new, only_seeds_differ),
            (Some(_), None) => ChangeKind::Vanished,
            (None, _) => ChangeKind::New,
        };
        Self { kind, old, new, chance: None }
    }

    /// Turns noise into a regression or a fix where chance does not explain it.
    pub(super) fn settle(changes: &mut [Self]) {
        let counts =
            |result: Option<&CaseResult>| result.map_or((0, 0), |it| (it.outcome.failures, it.outcome.runs));
        let mut flaky: Vec<_> =
            changes.iter_mut().filter(|change| change.kind == ChangeKind::Noise).collect();
        let chances = flaky.iter().map(|change| {
            let (old, new) = (counts(change.old), counts(change.new));
            (chance_of_rise(old, new), chance_of_rise(new, old))
        });
        let (rises, falls): (Vec<_>, Vec<_>) = chances.unzip();
        let (most_rise, most_fall) = (threshold(rises.clone()), threshold(falls.clone()));
        for ((change, rise), fall) in flaky.iter_mut().zip(rises).zip(falls) {
            change.chance = Some(rise.min(fall));
            if Some(rise) <= most_rise {
                change.kind = ChangeKind::Regression;
            } else if Some(fall) <= most_fall {
                change.kind = ChangeKind::Fix;
            }
        }
    }
}

fn kind(old: &CaseResult, new: &CaseResult, only_seeds_differ: bool) -> ChangeKind {
    let (then, now) = (old.outcome.verdict, new.outcome.verdict);
    let is_flaky = [then, now].contains(&Verdict::Flaky)
        || (is_broken(old) != is_broken(new) && (only_seeds_differ || is_declared_flaky(old)));
    let is_same_canary = old.cell.canary && new.cell.canary && old.cell.library == new.cell.library;
    match (is_broken(old), is_broken(new)) {
        _ if old.status() == Status::Incomplete || new.status() == Status::Incomplete => ChangeKind::Unknown,
        _ if then.is_executed() && !now.is_executed() && !is_broken(new) && new.expected => {
            ChangeKind::Stopped
        }
        // A canary is meant to fail. What counts is whether it does as declared.
        _ if is_same_canary => match (old.expected, new.expected) {
            (true, true) => ChangeKind::Same,
            (true, false) => ChangeKind::Regression,
            (false, true) => ChangeKind::Fix,
            (false, false) => ChangeKind::StillFailing,
        },
        _ if is_flaky && then.is_executed() && now.is_executed() => ChangeKind::Noise,
        (true, true) => ChangeKind::StillFailing,
        (false, true) if then == Verdict::Pass || now == Verdict::BuildError => ChangeKind::Regression,
        (true, false) => ChangeKind::Fix,
        _ if !then.is_executed() && now.is_executed() => ChangeKind::New,
        _ if new.outcome.evidence < old.outcome.evidence && then != Verdict::Skip => ChangeKind::Weaker,
        _ => ChangeKind::Same,
    }
}

impl Serialize for Change<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Brief<'a> {
            library: &'a str,
            toolchain: &'a str,
            device: crate::DeviceKind,
            verdict: Verdict,
            evidence: Evidence,
            runs: u32,
            failures: u32,
            message: &'a str,
        }
        fn brief(CaseResult { cell, outcome, .. }: &CaseResult) -> Brief<'_> {
            let Cell { library, toolchain, device, .. } = cell;
            let crate::Outcome { verdict, evidence, runs, failures, ref message, .. } = *outcome;
            Brief { library, toolchain, device: *device, verdict, evidence, runs, failures, message }
        }
        let Cell { suite, case, target, .. } = self.cell();
        let (old, new) = (self.old.map(brief), self.new.map(brief));
        serde_json::json!({
            "kind": self.kind, "suite": suite, "case": case, "target": target,
            "old": old, "new": new, "chance": self.chance,
        })
        .serialize(serializer)
    }
}
