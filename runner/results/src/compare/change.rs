//! What became of one cell.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::statistics::{LEVEL, chance_of_rise, threshold};
use crate::vocabulary::words;
use crate::{CaseResult, Cell, Evidence, Finding, FindingKind, Level, Status, Verdict};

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
        /// It fails more often, but the old side has too few attempts to tell that from chance.
        Undecided = "undecided",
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
    /// The same code ran under another seed.
    only_seeds_differ: bool,
}

fn is_broken(result: &CaseResult) -> bool {
    result.outcome.verdict.is_failure() || result.outcome.verdict == Verdict::BuildError
}

/// It went wrong, and nothing declares that.
fn is_undeclared_failure(result: &CaseResult) -> bool {
    result.status() == Status::Failed && (is_broken(result) || result.cell.canary)
}

/// The first error finding of `new` that `old` has no counterpart for. Lines move and kernels are renamed
/// between versions, so it takes more sites of its kind than before, or a kernel that was clean.
fn new_error<'r>(old: &CaseResult, new: &'r CaseResult) -> Option<&'r Finding> {
    fn errors(result: &CaseResult, kind: FindingKind) -> impl Iterator<Item = &Finding> {
        let errors =
            result.outcome.findings.iter().filter(move |it| (it.kind, it.level) == (kind, Level::Error));
        errors.unique_by(|it| (&it.kernel, &it.file, it.line))
    }
    let is_declared = |kind: &&FindingKind| new.cell.expect.iter().any(|it| it.kinds().contains(kind));
    FindingKind::ALL.iter().filter(|kind| !is_declared(kind) && !kind.is_diagnosis()).find_map(|&kind| {
        let (then, now) = (errors(old, kind).collect_vec(), errors(new, kind).collect_vec());
        let was_clean = |found: &Finding| {
            old.outcome.kernels.iter().any(|it| it.name == found.kernel)
                && then.iter().all(|it| it.kernel != found.kernel)
        };
        let is_elsewhere = |found: &Finding| {
            then.iter().all(|it| (&it.kernel, &it.file, it.line) != (&found.kernel, &found.file, found.line))
        };
        now.iter().copied().find(|found| was_clean(found) || (now.len() > then.len() && is_elsewhere(found)))
    })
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

    /// An error finding that only the new side has, of a case that executed on both.
    pub fn new_error(&self) -> Option<&'r Finding> {
        let (old, new) = self.old.zip(self.new)?;
        let is_comparable = old.outcome.verdict.is_executed() && !self.only_seeds_differ;
        new_error(old, new).filter(|_| is_comparable && !(old.cell.canary && new.cell.canary))
    }

    /// The old and the new value of each parameter that differs.
    pub fn parameters(&self) -> BTreeMap<&'r str, [Option<&'r Value>; 2]> {
        let Some((old, new)) = self.old.zip(self.new) else { return BTreeMap::new() };
        let (old, new) = (&old.cell.parameters, &new.cell.parameters);
        let both = old.keys().chain(new.keys()).map(|key| (&**key, [old.get(key), new.get(key)]));
        both.filter(|(_, [old, new])| old != new).collect()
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
            (None, Some(new)) if is_undeclared_failure(new) => ChangeKind::Regression,
            (None, Some(new)) if new.status() == Status::Incomplete => ChangeKind::Unknown,
            (None, _) => ChangeKind::New,
        };
        let change = Self { kind, old, new, chance: None, only_seeds_differ };
        match kind {
            ChangeKind::Noise | ChangeKind::StillFailing if change.new_error().is_some() => {
                Self { kind: ChangeKind::Regression, ..change }
            }
            _ => change,
        }
    }

    /// Whether the case fails more often, and the old side's few attempts are why that proves nothing.
    fn is_undecided(&self) -> bool {
        let Some((old, new)) = self.old.zip(self.new).filter(|_| !self.only_seeds_differ) else {
            return false;
        };
        let [(failed, runs), (fails, tries)] = [old, new].map(|it| (it.outcome.failures, it.outcome.runs));
        let as_often = (f64::from(failed) / f64::from(runs.max(1)) * f64::from(tries)).round() as u32;
        let more_would_tell = runs < tries && chance_of_rise((as_often, tries), (fails, tries)) <= LEVEL;
        let is_too_short =
            runs <= tries / 2 || (runs <= tries && chance_of_rise((0, runs), (tries, tries)) > LEVEL);
        more_would_tell || (failed == 0 && fails > 0 && !new.is_declared() && is_too_short)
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
            } else if change.is_undecided() {
                change.kind = ChangeKind::Undecided;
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
        _ if now == Verdict::BuildError && then != Verdict::BuildError => ChangeKind::Regression,
        (true, true) => ChangeKind::StillFailing,
        (false, true) if then == Verdict::Pass || is_undeclared_failure(new) => ChangeKind::Regression,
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
            "new_finding": self.new_error(), "parameters": self.parameters(),
        })
        .serialize(serializer)
    }
}
