//! Takes one cell from its code object to its outcome: attempts, repeats and the shift diagnosis.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gfxmatrix_results::{
    Attempts, Evidence, Expectation, Finding, FindingKind, Level, Outcome, Policy, Verdict,
};
use gfxmatrix_suite::Parameters;

use crate::build::{Builder, Recipe};
use crate::worker::{Attempt, Job, Lost, Worker};
use crate::{Error, findings, interrupt, sources};

/// A built recipe.
pub(crate) struct Program<'a> {
    builder: &'a Builder<'a>,
    recipe: Recipe<'a>,
    code: PathBuf,
    /// Built when the first case fails.
    with_shift_traps: OnceLock<Option<PathBuf>>,
}

impl<'a> Program<'a> {
    pub fn new(builder: &'a Builder, recipe: Recipe<'a>, code: PathBuf) -> Self {
        Self { builder, recipe, code, with_shift_traps: OnceLock::new() }
    }

    fn with_shift_traps(&self, worker: &mut Worker) -> Option<&Path> {
        let code = || self.builder.build_with_shift_traps(worker, self.recipe).ok()?.code;
        self.with_shift_traps.get_or_init(code).as_deref()
    }
}

/// The first attempt uses the run's seed, so `--seed` replays any attempt. The others are scattered,
/// so that runs from neighbouring seeds share no schedule. 48 bits survive any JSON reader.
pub(crate) fn attempt_seed(seed: u64, attempt: u32) -> u64 {
    if attempt == 0 {
        return seed;
    }
    let hash = blake3::hash([seed, attempt.into()].map(u64::to_le_bytes).as_flattened());
    hash.as_bytes()[..6].iter().fold(0, |seed, byte| seed << 8 | u64::from(*byte))
}

pub(crate) struct Trial<'a> {
    pub program: &'a Program<'a>,
    pub parameters: &'a Parameters,
    /// For each attempt.
    pub timeout: Duration,
    pub policy: &'a Policy,
    pub expect: Option<&'a Expectation>,
}

impl Trial<'_> {
    /// The only error is an interrupt.
    pub fn run(&self, worker: &mut Worker) -> Result<Outcome, Error> {
        let started = Instant::now();
        let job = self.job(&self.program.code);
        let mut outcome = Outcome::new(Verdict::Pass, Evidence::Compiled, "");
        let mut own_trap = None;
        for index in 0..self.policy.repeat.max(self.expect.and_then(|expect| expect.repeat).unwrap_or(1)) {
            let seed = attempt_seed(self.policy.seed, index);
            let answer = worker.attempt(&job, seed, self.timeout);
            let worker_lost = answer.is_err();
            let mut attempt = answer.or_else(explain_loss)?;
            own_trap = own_trap.or(attempt.trap.take());
            let executed = attempt.verdict.is_executed();
            self.fold(attempt, seed, &mut outcome);
            // Going on after a timeout could cost that timeout thousands of times.
            if worker_lost || !executed || (index + 1 >= self.policy.repeat && self.has_shown(&outcome)) {
                break;
            }
        }
        outcome.seconds = started.elapsed().as_secs_f64();
        if let Some(shift) = self.diagnose_shift(worker, &outcome) {
            // A trap that the ordinary build hits too is not a shift's.
            if own_trap.is_none_or(|own| !own.is_repeat_of(&shift)) {
                findings::admit(self.policy, shift, &mut outcome);
            }
        }
        if interrupt::is_raised() { Err(Error::Interrupted) } else { Ok(outcome) }
    }

    fn job(&self, code: &Path) -> Job {
        let Recipe { suite, target, .. } = self.program.recipe;
        let checks = FindingKind::ALL.iter().copied().filter(|kind| self.policy.level(*kind) != Level::Off);
        Job {
            kind: suite.driver.kind().to_owned(),
            folder: suite.folder.clone(),
            parameters: self.parameters.clone(),
            target: target.name.clone(),
            code: code.to_owned(),
            checks: checks.collect(),
            root: self.program.builder.root.to_owned(),
        }
    }

    /// Whether the expected fault has appeared. A `shift` finding only comes after the attempts.
    fn has_shown(&self, outcome: &Outcome) -> bool {
        self.expect.filter(|expect| !expect.allows_pass()).is_some_and(|expect| match expect.finding {
            Some(FindingKind::Shift) => expect.verdict_is_met_by(outcome),
            _ => expect.is_met_by(outcome),
        })
    }

    fn fold(&self, attempt: Attempt, seed: u64, outcome: &mut Outcome) {
        let Attempt { mut verdict, mut message, findings, instructions, .. } = attempt;
        let mut first_error = None;
        for found in findings {
            let kept = findings::admit(self.policy, found, outcome);
            first_error = first_error.or(kept.filter(|kept| kept.level == Level::Error));
        }
        if let Some(error) = first_error.filter(|_| !verdict.is_failure()) {
            (verdict, message) = (Verdict::Fail, error.to_string());
        }
        let gravity = |verdict: Verdict| (verdict.is_failure(), verdict);
        if outcome.seed.is_none() || gravity(verdict) > gravity(outcome.shown_verdict()) {
            (outcome.seed, outcome.message, outcome.instructions) = (Some(seed), message, instructions);
        }
        match outcome.attempts.iter_mut().find(|attempts| attempts.verdict == verdict) {
            Some(attempts) => attempts.count += 1,
            None => {
                let device = format!("emulated {}", self.program.recipe.target.name);
                outcome.attempts.push(Attempts {
                    verdict,
                    count: 1,
                    seed,
                    host: sources::host_name(),
                    device,
                });
            }
        }
        outcome.runs += u32::from(verdict.is_executed());
        outcome.failures += u32::from(verdict.is_failure());
        let disagree = (1..outcome.runs).contains(&outcome.failures);
        outcome.verdict = if disagree { Verdict::Flaky } else { outcome.shown_verdict() };
        outcome.evidence =
            if outcome.verdict.is_executed() { Evidence::Emulated } else { Evidence::Compiled };
    }

    /// Reruns a failure with a trap on every oversized shift, and names the first that fires.
    fn diagnose_shift(&self, worker: &mut Worker, outcome: &Outcome) -> Option<Finding> {
        let failed = matches!(outcome.shown_verdict(), Verdict::Fail | Verdict::Hang | Verdict::Crash);
        // An attempt that killed its worker counted no instructions, and says nothing about the kernel.
        if !failed || outcome.instructions.is_none() || self.policy.level(FindingKind::Shift) == Level::Off {
            return None;
        }
        let job = self.job(self.program.with_shift_traps(worker)?);
        let trap = worker.attempt(&job, outcome.seed?, self.timeout).ok()?.trap?;
        let message = "a shift count is negative, or not less than the width of the shifted type".to_owned();
        Some(Finding { message, ..trap })
    }
}

fn explain_loss(lost: Lost) -> Result<Attempt, Error> {
    let verdict = match lost {
        Lost::TimedOut(_) => Verdict::Timeout,
        Lost::Died(_) => Verdict::Crash,
        Lost::Broken(_) => Verdict::InfraError,
        Lost::Interrupted => return Err(Error::Interrupted),
    };
    Ok(Attempt::new(verdict, lost))
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::attempt_seed;

    #[test]
    fn neighbouring_seeds_share_no_schedule() {
        assert!(iproduct!(0..50, 0..200).map(|(seed, attempt)| attempt_seed(seed, attempt)).all_unique());
    }
}
