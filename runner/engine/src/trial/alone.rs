//! One test in a queue of its own, with no journal: for `replay`, `shrink`, and a GPU's failure on the emulator.

use std::time::Duration;

use gfxmatrix_config::{Result, TestId};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Evidence, Hunt, Outcome, Policy, Verdict};

use super::{Trial, diagnosis};
use crate::queue::{self, Executor, JOB_SLOTS, Listing, Turn, Update, Work};
use crate::runners::Group;
use crate::series::{Series, Tallies};

struct Alone<'a>(Trial<'a>, &'a TestId);

/// `policy`, narrowed to the attempt with this seed.
pub fn one_attempt(policy: &Policy, seed: u64) -> Policy {
    Policy { seed, repeat: 1, hunt: Hunt::default(), ..policy.clone() }
}

/// The outcome of one test. If it does not get to run, the case answers.
pub fn run_alone(trial: Trial, test: &TestId) -> Result<Outcome> {
    let absent = || Outcome::new(Verdict::NotRun, Evidence::None, "the command has no such test");
    Ok(outcome_of(&run_with(trial, test)?, test).map_or_else(absent, Outcome::clone))
}

pub(super) fn outcome_of<'t>(tallies: &'t Tallies, test: &TestId) -> Option<&'t Outcome> {
    let named = |wanted: &TestId| tallies.iter().find(|(name, _)| name == wanted).map(|(_, it)| &it.outcome);
    named(test).or(named(&TestId::Whole).filter(|whole| whole.verdict != Verdict::Pass))
}

/// Runs one test, with no others but those that it needs.
pub(super) fn run_with(trial: Trial, test: &TestId) -> Result<Tallies> {
    let (policy, mut last) = (trial.setting.policy, Tallies::new());
    let work = Work { policy, pools: vec![1], builds: vec![vec![(0, JOB_SLOTS)]], hunted: Duration::ZERO };
    queue::serve(&Alone(trial, test), &work, |update| {
        if let Update::Results(_, tallies) = update {
            last = tallies;
        }
        Ok(())
    })?;
    queue::unless_interrupted(last)
}

impl Executor for Alone<'_> {
    fn list(&self, worker: &mut Worker, _: usize, _: usize) -> Result<Listing> {
        self.0.discover(worker, &|name| name == self.1)
    }

    fn series(&self, _: usize, _: &Group) -> Series<'_> {
        let setting = self.0.setting;
        Series::new(setting.policy, &setting.recipe.target.name, Box::new(setting.expect))
    }

    fn attempt(&self, worker: &mut Worker, turn: &Turn) -> Result<()> {
        self.0.take_turn(worker, turn)
    }

    fn diagnose(&self, worker: &mut Worker, _: usize, tallies: &mut Tallies) -> Result<()> {
        diagnosis::diagnose(self.0, worker, tallies)
    }
}
