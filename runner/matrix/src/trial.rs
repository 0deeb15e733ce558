//! Takes a case from its build to its outcomes: attempts, repeats and the shift diagnosis.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Instant;

use gfxmatrix_results::{Evidence, Expectation, Finding, FindingKind, Level, Outcome, Policy, Verdict};
use gfxmatrix_suite::Parameters;

use crate::build::{Builder, Built, Product, Recipe};
use crate::command::{Attempts, Group, Session, WHOLE};
use crate::config::{Body, CaseSpec, Kind};
use crate::kernel::Role;
use crate::tally::Tally;
use crate::worker::{Attempt, Job, Lost, Task, Worker};
use crate::{Error, findings, interrupt};

/// A built recipe.
pub(crate) struct Program<'a> {
    builder: &'a Builder<'a>,
    recipe: Recipe<'a>,
    product: Product,
    /// Built when the first case fails.
    with_shift_traps: OnceLock<Option<Product>>,
}

/// A recipe's program, or the outcome that all its cells get for want of one.
pub(crate) type Runnable<'a> = Result<Program<'a>, Box<Outcome>>;

impl<'a> Program<'a> {
    pub fn new(builder: &'a Builder, recipe: Recipe<'a>, built: Result<Built, Error>) -> Runnable<'a> {
        let built = built.map_err(|error| (Verdict::InfraError, error.to_string()));
        match built.and_then(|built| built.product) {
            Ok(product) => Ok(Self { builder, recipe, product, with_shift_traps: OnceLock::new() }),
            Err((verdict, message)) => Err(Outcome::new(verdict, Evidence::None, message).into()),
        }
    }

    /// The outcome of a case that only reads the built code.
    pub fn inspect(&self, case: &CaseSpec) -> Option<Outcome> {
        crate::instructions::judge(case, self.recipe, &self.product)
    }

    fn with_shift_traps(&self, worker: &mut Worker) -> Option<&Product> {
        let build = || self.builder.build_with_shift_traps(worker, self.recipe).ok()?.product.ok();
        self.with_shift_traps.get_or_init(build).as_ref()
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
    pub case: &'a CaseSpec,
    pub parameters: &'a Parameters,
    pub policy: &'a Policy,
    /// What is expected of each test.
    pub expect: &'a dyn Fn(&str) -> Option<Expectation>,
}

/// Each test's outcome, in the order of their first attempts.
pub(crate) type Tallies = Vec<(String, Tally)>;

impl Trial<'_> {
    /// Lists the wanted tests. The inner error is the outcome of a case whose tests cannot be listed.
    pub fn discover(
        &self,
        worker: &mut Worker,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Result<Vec<Group>, Box<Tally>>, Error> {
        Ok(self.groups(worker, &self.program.product, is_wanted)?.map_err(|attempt| {
            let mut tally = Tally::new(None);
            tally.fold(*attempt, self.policy.seed, self.policy, &self.program.recipe.target.name);
            tally.into()
        }))
    }

    /// Runs one test, with no others but those that it needs. If it does not get to run, the case answers.
    pub fn run_alone(&self, worker: &mut Worker, test: &str) -> Result<Outcome, Error> {
        let mut tallies = match self.discover(worker, &|name| name == test)? {
            Ok(groups) => groups.first().map_or(Ok(Vec::new()), |group| self.run(worker, group))?,
            Err(tally) => return Ok(tally.outcome),
        };
        let place =
            [test, WHOLE].iter().find_map(|wanted| tallies.iter().position(|(name, _)| name == wanted));
        Ok(match place.map(|place| tallies.swap_remove(place)) {
            Some((name, Tally { outcome, .. })) if name == test || outcome.verdict != Verdict::Pass => {
                outcome
            }
            _ => Outcome::new(Verdict::NotRun, Evidence::None, "the command has no such test"),
        })
    }

    /// The only error is an interrupt.
    pub fn run(&self, worker: &mut Worker, group: &Group) -> Result<Tallies, Error> {
        let (mut tallies, mut places) = (Tallies::new(), HashMap::<String, usize>::new());
        for index in 0.. {
            let seed = attempt_seed(self.policy.seed, index);
            let is_due =
                |test: &str| places.get(test).is_none_or(|at| tallies[*at].1.wants(index, self.policy));
            for (test, attempt) in self.attempt(worker, &self.program.product, group, seed, &is_due)? {
                let place = *places.entry(test).or_insert_with_key(|test| {
                    tallies.push((test.clone(), Tally::new((self.expect)(test))));
                    tallies.len() - 1
                });
                let tally = &mut tallies[place].1;
                if tally.outcome.seed.is_none() || tally.wants(index, self.policy) {
                    tally.fold(attempt, seed, self.policy, &self.program.recipe.target.name);
                }
            }
            let is_stopped = places.get(WHOLE).is_some_and(|at| tallies[*at].1.is_stopped());
            if is_stopped || !tallies.iter().any(|(_, tally)| tally.wants(index + 1, self.policy)) {
                break;
            }
        }
        if self.policy.level(FindingKind::Shift) != Level::Off {
            self.diagnose_shifts(worker, &mut tallies);
        }
        if interrupt::is_raised() { Err(Error::Interrupted) } else { Ok(tallies) }
    }

    fn checks(&self) -> Vec<FindingKind> {
        FindingKind::ALL.iter().copied().filter(|kind| self.policy.level(*kind) != Level::Off).collect()
    }

    fn session<'s>(&'s self, product: &'s Product) -> Option<Session<'s>> {
        let (Product::Commands(installation), Some(case)) = (product, self.case.command()) else {
            return None;
        };
        let (&Program { builder, recipe, .. }, parameters) = (self.program, self.parameters);
        Some(Session {
            builder,
            recipe,
            installation,
            case,
            parameters,
            timeout: self.case.timeout,
            checks: self.checks(),
        })
    }

    fn groups(
        &self,
        worker: &mut Worker,
        product: &Product,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Result<Vec<Group>, Box<Attempt>>, Error> {
        let Some(session) = self.session(product).filter(|session| session.case.lists_tests()) else {
            return Ok(Ok(vec![Group::Whole]));
        };
        session.discover(worker, is_wanted).or_else(|error| Ok(Err(blame_machine(error)?.into())))
    }

    fn attempt(
        &self,
        worker: &mut Worker,
        product: &Product,
        group: &Group,
        seed: u64,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Attempts, Error> {
        let attempts = match (self.session(product), product) {
            (Some(session), _) => session.attempt(worker, group, seed, is_wanted),
            (None, Product::Code(code)) => {
                self.launch(worker, code, seed).map(|it| vec![(WHOLE.to_owned(), it)])
            }
            (None, Product::Commands(_)) => unreachable!("a command suite has only commands"),
        };
        attempts.or_else(|error| {
            let attempt = blame_machine(error)?;
            let tests = Some(group.tests()).filter(|tests| !tests.is_empty()).unwrap_or(vec![WHOLE]);
            Ok(tests
                .into_iter()
                .map(|test| (test.to_owned(), Attempt::new(attempt.verdict, &attempt.message)))
                .collect())
        })
    }

    /// One attempt in the worker's own emulator.
    fn launch(&self, worker: &mut Worker, code: &std::path::Path, seed: u64) -> Result<Attempt, Error> {
        let &Program { builder, recipe, .. } = self.program;
        let task = match (&self.case.body, &recipe.suite.kind) {
            (Body::Kernel(script), _) => {
                let peers = builder.peers.of(worker, builder, recipe, self.case, script)?;
                Task::Kernel { script: (**script).clone(), role: Role::Compare(peers) }
            }
            (_, Kind::Driver { driver, .. }) => Task::Driver {
                kind: driver.kind().to_owned(),
                folder: recipe.suite.folder.clone(),
                parameters: self.parameters.clone(),
            },
            _ => unreachable!("only drivers and kernel suites have code objects"),
        };
        let (target, root) = (recipe.target.name.clone(), builder.matrix.source_root().to_owned());
        let job = Job { task, target, code: code.to_owned(), checks: self.checks(), root };
        let started = Instant::now();
        let attempt = worker.attempt(&job, seed, self.case.timeout).or_else(explain_loss)?;
        Ok(Attempt { seconds: started.elapsed().as_secs_f64(), ..attempt })
    }

    /// Reruns each failure with a trap on every oversized shift, and names the first that fires.
    fn diagnose_shifts(&self, worker: &mut Worker, tallies: &mut Tallies) {
        let is_sole = tallies.iter().filter(|(_, tally)| tally.needs_diagnosis()).count() == 1;
        let lists_tests = self.case.command().is_some_and(|case| case.lists_tests());
        let mut reruns = HashMap::new();
        for (test, tally) in tallies.iter_mut().filter(|(_, tally)| tally.needs_diagnosis()) {
            // An attempt that killed its worker counted no instructions, and says nothing about the kernel.
            let is_telling = self.case.command().is_some() || tally.outcome.instructions.is_some();
            let Some(seed) = tally.outcome.seed.filter(|_| is_telling) else { continue };
            let rerun = reruns.entry((seed, lists_tests.then(|| test.clone())));
            let attempts =
                rerun.or_insert_with(|| self.with_shift_traps(worker, test, seed).unwrap_or_default());
            // A trap ends the program before it writes its result file.
            let is_ours = |(name, attempt): &&(String, Attempt)| {
                name == test
                    || (name == WHOLE && attempt.during.as_ref().map_or(is_sole, |during| during == test))
            };
            let trap = attempts.iter().filter(is_ours).find_map(|(_, attempt)| attempt.trap.clone());
            let message =
                "a shift count is negative, or not less than the width of the shifted type".to_owned();
            // A trap that the ordinary build hits too is not a shift's.
            if let Some(trap) =
                trap.filter(|trap| tally.own_trap.as_ref().is_none_or(|own| !own.is_repeat_of(trap)))
            {
                findings::admit(self.policy, Finding { message, ..trap }, &mut tally.outcome);
            }
        }
    }

    fn with_shift_traps(&self, worker: &mut Worker, test: &str, seed: u64) -> Option<Attempts> {
        let (product, is_wanted) = (self.program.with_shift_traps(worker)?, &|name: &str| name == test);
        let groups = self.groups(worker, product, is_wanted).ok()?.ok()?;
        self.attempt(worker, product, groups.first()?, seed, is_wanted).ok()
    }
}

fn blame_machine(error: Error) -> Result<Attempt, Error> {
    if matches!(error, Error::Interrupted) {
        Err(error)
    } else {
        Ok(Attempt::new(Verdict::InfraError, error))
    }
}

fn explain_loss(lost: Lost) -> Result<Attempt, Error> {
    let verdict = match lost {
        Lost::TimedOut(_) => Verdict::Timeout,
        Lost::Died(_) => Verdict::Crash,
        Lost::Broken(_) => Verdict::InfraError,
        Lost::Interrupted => return Err(Error::Interrupted),
    };
    Ok(Attempt { launched: true, is_last: true, ..Attempt::new(verdict, lost) })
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
