//! Folds the attempts at one case or test into its outcome.

use std::sync::Arc;

use gfxmatrix_results::{
    Attempts, Evidence, Expectation, Finding, FindingKind, Level, Outcome, Policy, Verdict,
};

use crate::worker::Attempt;
use crate::{findings, sources};

#[derive(Clone)]
pub(crate) struct Tally {
    pub outcome: Outcome,
    /// What the attempt that the outcome describes printed.
    pub output: Arc<str>,
    /// Where the ordinary build trapped.
    pub own_trap: Option<Finding>,
    expect: Option<Expectation>,
    launched: bool,
    is_stopped: bool,
}

impl Tally {
    pub fn new(expect: Option<Expectation>) -> Self {
        let outcome = Outcome::new(Verdict::Pass, Evidence::Compiled, "");
        Self { outcome, output: Arc::default(), own_trap: None, expect, launched: false, is_stopped: false }
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// Whether the attempt with this number is due.
    pub fn wants(&self, index: u32, policy: &Policy) -> bool {
        let limit = self.expect.as_ref().and_then(|expect| expect.repeat).unwrap_or(1);
        !self.is_stopped && (index < policy.repeat || (index < limit && !self.has_shown()))
    }

    /// Whether the expected fault has appeared. A `shift` finding only comes after the attempts.
    fn has_shown(&self) -> bool {
        self.expect.as_ref().filter(|expect| !expect.allows_pass()).is_some_and(|expect| {
            match expect.finding {
                Some(FindingKind::Shift) => expect.verdict_is_met_by(&self.outcome),
                _ => expect.is_met_by(&self.outcome),
            }
        })
    }

    /// A failure in which no kernel ran says nothing about any kernel.
    pub fn needs_diagnosis(&self) -> bool {
        self.launched
            && matches!(self.outcome.shown_verdict(), Verdict::Fail | Verdict::Hang | Verdict::Crash)
    }

    pub fn fold(&mut self, attempt: Attempt, seed: u64, policy: &Policy, target: &str) {
        let Attempt { mut verdict, mut message, findings, instructions, loaded, output, .. } = attempt;
        let outcome = &mut self.outcome;
        self.own_trap = self.own_trap.take().or(attempt.trap);
        self.launched |= attempt.launched;
        self.is_stopped = attempt.is_last || !verdict.is_executed();
        let mut first_error = None;
        for found in findings {
            let kept = findings::admit(policy, found, outcome);
            first_error = first_error.or(kept.filter(|kept| kept.level == Level::Error));
        }
        if let Some(error) = first_error.filter(|_| !verdict.is_failure() && verdict != Verdict::InfraError) {
            (verdict, message) = (Verdict::Fail, error.to_string());
        }
        let gravity = |verdict: Verdict| (verdict.is_failure(), verdict);
        if outcome.seed.is_none() || gravity(verdict) > gravity(outcome.shown_verdict()) {
            (outcome.seed, outcome.message, outcome.instructions) = (Some(seed), message, instructions);
            (outcome.loaded, outcome.pictures, self.output) = (loaded, attempt.pictures, output);
        }
        match outcome.attempts.iter_mut().find(|attempts| attempts.verdict == verdict) {
            Some(attempts) => attempts.count += 1,
            None => {
                let (host, device) = (sources::host_name(), format!("emulated {target}"));
                outcome.attempts.push(Attempts { verdict, count: 1, seed, host, device });
            }
        }
        outcome.seconds += attempt.seconds;
        outcome.runs += u32::from(verdict.is_executed());
        outcome.failures += u32::from(verdict.is_failure());
        let disagree = (1..outcome.runs).contains(&outcome.failures);
        outcome.verdict = if disagree { Verdict::Flaky } else { outcome.shown_verdict() };
        let is_emulated = self.launched && outcome.verdict.is_executed();
        outcome.evidence = if is_emulated { Evidence::Emulated } else { Evidence::Compiled };
    }
}
