//! Takes a case from its build to its outcomes: attempts, repeats and diagnosis.

mod alone;
pub(crate) mod diagnosis;

use std::collections::HashSet;

use gfxmatrix_build::Product;
use gfxmatrix_config::{Error, Result, TestId};
use gfxmatrix_process::Worker;
use gfxmatrix_results::Verdict;

use crate::attempt::{Attempt, Attempts, Round};
use crate::hardware::{Gpus, Lease};
use crate::queue::{Listing, Turn};
use crate::runners::{Filter, Group, Runner, Setting, Tests, Unlisted};
use crate::series::Tally;

pub use alone::{one_attempt, run_alone};

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub setting: Setting<'a>,
    pub product: &'a Product,
    /// Without any, it runs on the emulator.
    pub gpus: Option<Gpus<'a>>,
}

impl Trial<'_> {
    /// Lists the wanted tests. The inner error is the outcome of a case whose tests cannot be listed.
    pub fn discover(&self, worker: &mut Worker, is_wanted: Filter) -> Result<Listing> {
        let (Setting { policy, recipe, case, .. }, mut groups) = (self.setting, None);
        let mut list = |lease: Option<&Lease>| {
            match self.runner(lease).list(worker, is_wanted) {
                Ok(listed) => groups = Some(listed),
                Err(Unlisted::Failed(attempt)) => return Ok(vec![(TestId::Whole, *attempt)]),
                Err(Unlisted::Error(error)) => return blame_machine(&Group::Whole, error),
            }
            Ok(Attempts::new())
        };
        // Programs look at their device before they list their tests.
        let failures = match self.gpus.filter(|_| case.lists_tests()) {
            Some(gpus) => gpus.attempt(&mut None, |lease, _| list(Some(lease)))?,
            None => Ok(list(None)?),
        };
        let mut tally = Tally::new(None);
        let failures = failures.unwrap_or_else(|shortage| for_all(&Group::Whole, shortage));
        failures.into_iter().for_each(|(_, it)| tally.fold(it, policy.seed, policy, &recipe.target.name));
        Ok(groups.ok_or_else(|| tally.into()))
    }

    /// Runs the rounds that the turn gives. On a GPU they share a lease, for as long as it is sound.
    pub fn take_turn(&self, worker: &mut Worker, turn: &Turn) -> Result<()> {
        let (group, mut lease) = (&turn.unit.group, None);
        while let Some(round) = turn.claim() {
            let mut attempt = |lease: Option<&Lease>, again: Option<&HashSet<TestId>>| {
                let is_due =
                    &|test: &TestId| again.map_or_else(|| turn.is_due(test, round), |it| it.contains(test));
                // Only a GPU's first try may repeat tests within their process.
                let count = if lease.is_some() && again.is_none() { round.count } else { 1 };
                let early = &|test: &TestId, attempt: Attempt| {
                    if again.is_none() && (count == 1 || attempt.went_wrong()) {
                        turn.hear(round, test, Attempt { gpu: lease.map(|it| it.record(false)), ..attempt });
                    }
                };
                let tests = Tests { round: Round { count, ..round }, is_due, early };
                self.runner(lease).attempt(worker, group, tests).or_else(|it| blame_machine(group, it))
            };
            let attempts = match self.gpus {
                Some(gpus) => gpus.attempt(&mut lease, |lease, again| attempt(Some(lease), again))?,
                None => Ok(attempt(None, None)?),
            };
            turn.finish(round, attempts.unwrap_or_else(|shortage| for_all(group, shortage)));
        }
        Ok(())
    }

    fn runner<'r>(&'r self, lease: Option<&'r Lease>) -> Box<dyn Runner + 'r> {
        (self.setting.shared.choose)(self.product, self.setting, lease)
    }
}

/// Only an interrupt stays an error.
fn blame_machine(group: &Group, error: Error) -> Result<Attempts> {
    match error {
        Error::Interrupted => Err(error),
        _ => Ok(for_all(group, (Verdict::InfraError, error.to_string()))),
    }
}

/// The same verdict for each of the group's tests.
fn for_all(group: &Group, (verdict, cause): (Verdict, String)) -> Attempts {
    group.tests().into_iter().map(|test| (test, Attempt::new(verdict, &cause))).collect()
}
