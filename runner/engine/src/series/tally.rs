//! Folds the attempts at a case, or at each of its tests, into outcomes.

use std::sync::Arc;

use gfxmatrix_build::sources;
use gfxmatrix_config::TestId;
use gfxmatrix_device::KernelUses;
use gfxmatrix_results::{
    Attempts, Cause, Checkpoint, DeviceUse, Evidence, Expectation, KernelRun, Outcome, Policy, Verdict,
};
use tempfile::TempDir;

use crate::attempt::{Attempt, OnGpu};
use crate::series::findings;

#[derive(Clone)]
pub struct Tally {
    pub outcome: Outcome,
    /// What the attempt that the outcome describes printed.
    pub output: Arc<str>,
    /// What happened on a device that then proved sick.
    pub set_aside: String,
    /// The work folder of the attempt that the outcome describes, if that failed and cannot be replayed.
    pub work: Option<Arc<TempDir>>,
    expect: Option<Expectation>,
    /// What its launches would prove.
    evidence: Evidence,
    pub(super) tried: u32,
    pub(super) is_stopped: bool,
    /// The attempts that earlier parts of the run have made.
    pub(super) counted: Checkpoint,
}

/// Each test's outcome, in the order of their first attempts.
pub type Tallies = Vec<(TestId, Tally)>;

impl Tally {
    pub fn new(expect: Option<Expectation>) -> Self {
        let outcome = Outcome::new(Verdict::Pass, Evidence::Compiled, "");
        let (evidence, (output, set_aside, work, tried, is_stopped, counted)) =
            (outcome.evidence, Default::default());
        Self { outcome, output, set_aside, work, expect, evidence, tried, is_stopped, counted }
    }

    /// For a cell that gets no attempt.
    pub fn settled(outcome: Outcome) -> Self {
        Self { outcome, ..Self::new(None) }
    }

    /// Its files stay with the part of the run that wrote them.
    pub fn resumed(mut outcome: Outcome, expect: Option<Expectation>) -> Self {
        let counted = outcome.unfinished.take().unwrap_or_default();
        (outcome.log, outcome.kept) = (None, None);
        let (evidence, tried, is_stopped) = (outcome.evidence, outcome.runs, counted.next == u32::MAX);
        let mut tally = Self { evidence, tried, is_stopped, outcome, counted, ..Self::new(expect) };
        tally.conclude();
        tally
    }

    /// For a case that has passed as a whole in each round that one of its tests has counted.
    pub(super) fn passing_beside(test: &Self, expect: Option<Expectation>) -> Self {
        let (runs, mut outcome) = (test.counted_rounds(), Outcome::new(Verdict::Pass, test.evidence, ""));
        let passes =
            |it: &Attempts| Attempts { verdict: Verdict::Pass, cause: None, count: runs, ..it.clone() };
        outcome.attempts.extend(test.outcome.attempts.first().map(passes));
        outcome.seed = outcome.attempts.first().map(|it| it.seed);
        Self::resumed(Outcome { runs, unfinished: Some(test.counted.clone()), ..outcome }, expect)
    }

    pub(super) fn counted_rounds(&self) -> u32 {
        self.counted.next.saturating_add(self.counted.ahead.len() as u32)
    }

    /// Only a verdict that no later attempt can change stands meanwhile.
    pub fn leave_unfinished(&mut self, checkpoint: Checkpoint, repeat: u32) {
        let is_settled =
            self.outcome.failures == 0 && self.expect.is_none() && !self.wants(checkpoint.next, repeat);
        if !is_settled && !self.has_unexpected_failure() {
            self.outcome.verdict = Verdict::NotRun;
        }
        self.outcome.unfinished = Some(checkpoint);
    }

    pub fn await_diagnosis(&mut self) {
        self.leave_unfinished(Checkpoint { next: u32::MAX, ..Checkpoint::default() }, 0);
    }

    pub(super) fn counts(&self, number: u32) -> bool {
        number < self.counted.next || self.counted.ahead.contains(&number)
    }

    /// Whether it wants this attempt or a later one. One process may hold many, so a test can be ahead of `number`.
    pub(super) fn wants(&self, number: u32, repeat: u32) -> bool {
        let number = number.max(self.tried).max(self.counted.next);
        let limit = self.expect.as_ref().and_then(|expect| expect.repeat).unwrap_or(1);
        !self.is_stopped && (number < repeat || (number < limit && !self.has_shown()))
    }

    /// Whether the expected fault has appeared. The diagnosis only comes after the attempts.
    fn has_shown(&self) -> bool {
        self.expect.as_ref().filter(|expect| !expect.allows_pass()).is_some_and(|expect| {
            match expect.names_diagnosis() {
                true => expect.verdict_is_met_by(&self.outcome),
                false => expect.is_met_by(&self.outcome),
            }
        })
    }

    /// No later attempt can make up for it.
    pub fn has_unexpected_failure(&self) -> bool {
        self.outcome.failures > 0
            && self.expect.as_ref().is_none_or(|it| it.undeclared_in(&self.outcome).is_some())
    }

    pub fn has_launched(&self) -> bool {
        self.evidence > Evidence::Compiled
    }

    /// A failure in which no kernel ran says nothing about any kernel.
    pub fn needs_diagnosis(&self) -> bool {
        self.has_launched()
            && matches!(self.outcome.shown_verdict(), Verdict::Fail | Verdict::Hang | Verdict::Crash)
    }

    pub fn fold(&mut self, mut attempt: Attempt, seed: u64, policy: &Policy, target: &str) {
        // A test that has passed and now skips has not had the attempts that were asked for.
        let has_passed = self.outcome.runs > 0 && self.outcome.failures == 0 && !attempt.is_set_aside;
        if attempt.verdict == Verdict::Skip
            && has_passed
            && !self.expect.iter().any(|it| it.verdict.contains(&Verdict::Skip))
        {
            (attempt.verdict, attempt.cause) = (Verdict::Fail, Some(Cause::NotStarted));
            attempt.message.insert_str(0, "it passed before, and now it skips: ");
        }
        if attempt.outside_findings.iter().any(|found| findings::is_error(policy, found)) {
            attempt.cause.get_or_insert(Cause::OutsideTest);
        }
        if attempt.has_lost_launch && self.expect.as_ref().is_some_and(|it| !it.kinds().is_empty()) {
            attempt.cause.get_or_insert(Cause::Unexplained);
        }
        let Attempt {
            mut verdict, mut message, findings, instructions, loaded, output, gpu, kernels, ..
        } = attempt;
        let gpu = gpu.as_deref();
        let device = gpu.map_or_else(|| format!("emulated {target}"), |gpu| gpu.record.device.clone());
        let entry = |verdict, cause| Attempts { verdict, cause, count: 1, seed, host: String::new(), device };
        if attempt.is_set_aside {
            self.set_aside += &format!("[gfxmatrix: {message}]\n{output}\n[gfxmatrix: the retry follows]\n");
            if self.tried == 0 {
                (self.outcome.verdict, self.outcome.message) = (verdict, message);
            }
            return self.count(entry(verdict, None), gpu, &kernels);
        }
        // A declared failure says nothing of the attempts that could not be made.
        let is_cut_short =
            matches!(verdict, Verdict::InfraError | Verdict::Unsupported) && !self.has_unexpected_failure();
        let outcome = &mut self.outcome;
        attempt.notes.into_iter().for_each(|note| outcome.note(note));
        if attempt.launched {
            // A run may be resumed on another kind of device.
            let is_real = gpu.is_some_and(|gpu| !gpu.is_emulated) && self.evidence != Evidence::Emulated;
            self.evidence = if is_real { Evidence::Hardware } else { Evidence::Emulated };
        }
        self.tried = self.tried.saturating_add(1);
        self.is_stopped = attempt.is_last || !verdict.is_executed();
        // A GPU has no checks, and the diagnosis only comes after the attempts.
        let explains = |expect: &Expectation| {
            expect.findings.is_empty()
                || gpu.is_some()
                || expect.names_diagnosis()
                || findings.iter().any(|found| expect.findings.contains(&found.kind))
                || (verdict != Verdict::Fail && expect.verdict.contains(&verdict))
        };
        let is_unexplained = verdict == Verdict::Unsupported || !self.expect.as_ref().is_none_or(explains);
        let first_error = findings::admit(policy, findings, outcome);
        if let Some(error) = first_error.filter(|_| !verdict.is_failure() && verdict != Verdict::InfraError) {
            (verdict, message) = (Verdict::Fail, error.to_string());
        }
        let declared = self.expect.as_ref().and_then(|it| it.output.as_ref());
        let has_text = declared.map(|text| message.contains(text) || output.contains(text));
        // An entry that quotes why a test cannot start has declared just that.
        let cause = attempt.cause.filter(|it| *it != Cause::NotStarted || has_text != Some(true));
        let cause = cause.or((is_unexplained || has_text == Some(false)).then_some(Cause::Unexplained));
        let gravity = |verdict: Verdict| (verdict.is_failure(), verdict);
        if outcome.seed.is_none() || is_cut_short || gravity(verdict) > gravity(outcome.shown_verdict()) {
            (outcome.seed, outcome.message, outcome.instructions) = (Some(seed), message, instructions);
            (outcome.loaded, outcome.pictures, self.output) = (loaded, attempt.pictures, output);
            self.work = attempt.work.filter(|_| verdict.is_failure());
            let run = |(name, used): (&String, &gfxmatrix_device::KernelUse)| KernelRun {
                name: name.clone(),
                launches: used.launches,
                instructions: gpu.is_none().then_some(used.instructions),
            };
            outcome.kernels = kernels.iter().map(run).collect();
        }
        outcome.seconds += attempt.seconds;
        outcome.runs += u32::from(verdict.is_executed());
        outcome.failures += u32::from(verdict.is_failure());
        self.count(entry(verdict, cause.filter(|_| verdict.is_failure())), gpu, &kernels);
        self.conclude();
    }

    fn conclude(&mut self) {
        let outcome = &mut self.outcome;
        let disagree = (1..outcome.runs).contains(&outcome.failures) && outcome.shown_verdict().is_executed();
        outcome.verdict = if disagree { Verdict::Flaky } else { outcome.shown_verdict() };
        outcome.evidence = if outcome.verdict.is_executed() { self.evidence } else { Evidence::Compiled };
    }

    /// Notes where the attempt ran.
    fn count(&mut self, new: Attempts, gpu: Option<&OnGpu>, kernels: &KernelUses) {
        let (Outcome { attempts, devices, .. }, verdict) = (&mut self.outcome, new.verdict);
        match attempts
            .iter_mut()
            .find(|it| (it.verdict, it.cause, &it.device) == (verdict, new.cause, &new.device))
        {
            Some(attempts) => attempts.count += 1,
            None => attempts.push(Attempts { host: sources::host_name(), ..new }),
        }
        let Some(OnGpu { record, is_emulated, .. }) = gpu else { return };
        let at = devices.iter().position(|used| used.device == record.device).unwrap_or_else(|| {
            devices.push(record.clone());
            devices.len() - 1
        });
        let DeviceUse { runs, failures, sickness, time, kernel_times, .. } = &mut devices[at];
        *runs += u32::from(verdict.is_executed());
        *failures += u32::from(verdict.is_failure());
        *sickness = sickness.take().or_else(|| record.sickness.clone());
        // The emulator's time says nothing about a GPU's.
        if verdict == Verdict::Pass && !is_emulated && !kernels.is_empty() {
            time.get_or_insert_default().add(kernels.values().map(|used| used.seconds).sum());
            for (name, used) in kernels {
                kernel_times.entry(name.clone()).or_default().add(used.seconds);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use gfxmatrix_results::FindingKind;

    use super::*;

    #[test]
    fn a_declared_finding_covers_only_the_attempts_that_have_it() {
        let overrun = serde_json::json!([{
            "kind": "out-of-bounds", "level": "error", "kernel": "k", "address": 0, "workgroup": [0, 0, 0],
            "wave": 0, "lane": 0, "count": 1, "message": "",
        }]);
        let is_covered = |attempts: &[(Verdict, bool)]| {
            let findings = vec![FindingKind::OutOfBounds];
            let mut tally = Tally::new(Some(Expectation { findings, ..Expectation::default() }));
            for (seed, (verdict, overruns)) in (0..).zip(attempts) {
                let findings =
                    if *overruns { serde_json::from_value(overrun.clone()).unwrap() } else { Vec::new() };
                tally.fold(Attempt { findings, ..Attempt::new(*verdict, "") }, seed, &Policy::default(), "t");
            }
            tally.expect.is_some_and(|expect| expect.is_met_by(&tally.outcome))
        };
        use Verdict::{Crash, Fail, Pass, Unsupported};
        assert!(is_covered(&[(Pass, true), (Pass, false), (Crash, true)]));
        assert!(!is_covered(&[(Pass, true), (Crash, false)]));
        assert!(!is_covered(&[(Pass, true), (Fail, false)]));
        assert!(!is_covered(&[(Unsupported, true)]));
    }

    #[test]
    fn only_an_undeclared_failure_outranks_an_attempt_that_could_not_be_made() {
        for last in [Verdict::InfraError, Verdict::Unsupported] {
            for (expect, verdict) in [(Some(Expectation::default()), last), (None, Verdict::Flaky)] {
                let mut tally = Tally::new(expect);
                for (seed, verdict) in (0..).zip([Verdict::Fail, Verdict::Pass, last]) {
                    tally.fold(Attempt::new(verdict, ""), seed, &Policy::default(), "t");
                }
                assert_eq!(tally.outcome.verdict, verdict);
            }
        }
    }
}
