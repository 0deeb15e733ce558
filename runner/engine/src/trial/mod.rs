//! Takes a case from its build to its outcomes: attempts, repeats and diagnosis.

mod alone;
pub(crate) mod diagnosis;

use std::collections::HashSet;
use std::sync::OnceLock;

use gfxmatrix_build::{Built, Product};
use gfxmatrix_config::{Error, WHOLE};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Evidence, Outcome, Verdict};

use crate::attempt::{Attempt, Attempts, OnGpu, Round};
use crate::hardware::{Gpus, Lease};
use crate::runners::{Group, Setting, Tests};
use crate::series::{Tally, Turn};

pub use alone::run_alone;

/// A built recipe.
pub struct Program {
    pub(crate) product: Product,
    /// Built when the first case fails.
    with_shift_traps: OnceLock<Option<Product>>,
}

/// A recipe's program, or the outcome that all its cells get for want of one.
pub type Runnable = Result<Program, Box<Outcome>>;

impl Program {
    pub fn new(built: Result<Built, Error>) -> Runnable {
        let built = built.map_err(|error| (Verdict::InfraError, error.to_string()));
        match built.and_then(|built| built.product) {
            Ok(product) => Ok(Self { product, with_shift_traps: OnceLock::new() }),
            Err((verdict, message)) => Err(Outcome::new(verdict, Evidence::None, message).into()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub setting: Setting<'a>,
    pub program: &'a Program,
    /// Without any, it runs on the emulator.
    pub gpus: Option<Gpus<'a>>,
}

impl Trial<'_> {
    /// Lists the wanted tests. The inner error is the outcome of a case whose tests cannot be listed.
    pub fn discover(
        &self,
        worker: &mut Worker,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Result<Vec<Group>, Box<Tally>>, Error> {
        let (product, mut groups) = (&self.program.product, vec![Group::Whole]);
        let mut list = |lease: Option<&Lease>| match self.groups(worker, lease, product, is_wanted)? {
            Ok(listed) => {
                groups = listed;
                Ok(Attempts::new())
            }
            Err(attempt) => Ok(vec![(WHOLE.to_owned(), *attempt)]),
        };
        // Programs look at their device before they list their tests.
        let failures =
            match self.gpus.filter(|_| self.setting.case.command().is_some_and(|case| case.lists_tests())) {
                Some(gpus) => gpus
                    .attempt(&mut None, |lease, _| list(Some(lease)))?
                    .unwrap_or_else(|(verdict, cause)| for_all(&Group::Whole, verdict, &cause)),
                None => list(None)?,
            };
        if failures.is_empty() || !matches!(groups[..], [Group::Whole]) {
            return Ok(Ok(groups));
        }
        let (mut tally, Setting { policy, recipe, .. }) = (Tally::new(None), self.setting);
        for (_, attempt) in failures {
            tally.fold(attempt, policy.seed, policy, &recipe.target.name);
        }
        Ok(Err(tally.into()))
    }

    /// Runs the rounds that the turn gives. On a GPU they share a lease, for as long as it is sound.
    pub fn take_turn(&self, worker: &mut Worker, group: &Group, turn: &dyn Turn) -> Result<(), Error> {
        let (product, mut lease) = (&self.program.product, None);
        while let Some(round) = turn.claim() {
            let is_due = &|test: &str| turn.is_due(test, round);
            let Some(gpus) = self.gpus else {
                let early = &|test: &str, attempt| turn.hear(round, test, attempt);
                let once = Round { count: 1, ..round };
                turn.finish(
                    round,
                    self.attempt(worker, None, product, group, once, Tests { is_due, early })?,
                );
                continue;
            };
            let attempt = |lease: &Lease, again: Option<&HashSet<String>>| {
                let is_due = &|test: &str| again.map_or_else(|| is_due(test), |tests| tests.contains(test));
                let once = Round { count: again.map_or(round.count, |_| 1), ..round };
                let early = &|test: &str, mut attempt: Attempt| {
                    if again.is_none() && (round.count == 1 || attempt.went_wrong()) {
                        let (record, is_emulated) = (lease.record(), lease.first().identity.is_emulated);
                        attempt.gpu = Some(OnGpu { record, is_emulated, is_retry: false }.into());
                        turn.hear(round, test, attempt);
                    }
                };
                self.attempt(worker, Some(lease), product, group, once, Tests { is_due, early })
            };
            let attempts = gpus.attempt(&mut lease, attempt)?;
            turn.finish(round, attempts.unwrap_or_else(|(verdict, cause)| for_all(group, verdict, &cause)));
        }
        Ok(())
    }

    fn groups(
        &self,
        worker: &mut Worker,
        lease: Option<&Lease>,
        product: &Product,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Result<Vec<Group>, Box<Attempt>>, Error> {
        (self.setting.shared.choose)(product, self.setting, lease)
            .list(worker, is_wanted)
            .or_else(|error| Ok(Err(Attempt::new(Verdict::InfraError, blame_machine(error)?).into())))
    }

    fn attempt(
        &self,
        worker: &mut Worker,
        lease: Option<&Lease>,
        product: &Product,
        group: &Group,
        round: Round,
        tests: Tests,
    ) -> Result<Attempts, Error> {
        let attempts =
            (self.setting.shared.choose)(product, self.setting, lease).attempt(worker, group, round, tests);
        attempts.or_else(|error| Ok(for_all(group, Verdict::InfraError, &blame_machine(error)?)))
    }
}

/// The cause of an `infra-error`. Only an interrupt stays an error.
fn blame_machine(error: Error) -> Result<String, Error> {
    if matches!(error, Error::Interrupted) { Err(error) } else { Ok(error.to_string()) }
}

/// The same verdict for each of the group's tests.
fn for_all(group: &Group, verdict: Verdict, cause: &str) -> Attempts {
    let tests = Some(group.tests()).filter(|tests| !tests.is_empty()).unwrap_or(vec![WHOLE]);
    tests.into_iter().map(|test| (test.to_owned(), Attempt::new(verdict, cause))).collect()
}
