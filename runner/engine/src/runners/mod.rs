//! The kinds of case, behind one trait.

mod code;
pub(crate) mod command;
pub(crate) mod instructions;

use std::num::NonZero;
use std::sync::Arc;

use gfxmatrix_build::{Builder, Product};
use gfxmatrix_config::{CaseSpec, Recipe, Result, TestId};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Expectation, FindingKind, Level, Policy};
use gfxmatrix_suite::Parameters;
use once_map::OnceMap;

use crate::attempt::{Attempt, Attempts, Round};
use crate::hardware::Lease;
use code::Code;
use command::{Locks, Session};

pub use command::{Group, Gtest, Listed, Unlisted};

/// One case of one build, on one device.
pub trait Runner {
    /// The tests for which `is_wanted` holds, in the groups that they run in.
    fn list(&self, _worker: &mut Worker, _is_wanted: Filter) -> Listed<Vec<Group>> {
        Ok(vec![Group::Whole])
    }

    /// Tests that are not due may be left out.
    fn attempt(&self, worker: &mut Worker, group: &Group, tests: Tests) -> Result<Attempts>;
}

pub type Filter<'a> = &'a dyn Fn(&TestId) -> bool;

/// Which tests a round takes, and who hears of those that end before it does.
#[derive(Clone, Copy)]
pub struct Tests<'a> {
    pub round: Round,
    pub is_due: Filter<'a>,
    pub early: &'a dyn Fn(&TestId, Attempt),
}

impl<'a> Tests<'a> {
    /// One attempt at each test that is due, of which nobody hears early.
    pub fn once(seed: u64, is_due: Filter<'a>) -> Self {
        Self { round: Round { number: 0, seed, count: 1 }, is_due, early: &|_, _| () }
    }
}

/// Chooses the runner for a case. Without a lease, it runs on the emulator.
pub type Choose = for<'a> fn(&'a Product, Setting<'a>, Option<&'a Lease<'a>>) -> Box<dyn Runner + 'a>;

/// What the cases of one run have in common.
pub struct Shared<'a> {
    pub(crate) builder: &'a Builder<'a>,
    pub(crate) choose: Choose,
    /// Each is made when the first case of its recipe fails.
    pub(crate) diagnosis_builds: OnceMap<String, Option<Arc<Product>>>,
    locks: Locks,
    /// What each target has made of a case whose targets must agree.
    peer_outputs: OnceMap<String, Option<Arc<tempfile::TempDir>>>,
}

impl<'a> Shared<'a> {
    pub fn new(builder: &'a Builder<'a>, choose: Choose) -> Self {
        let (diagnosis_builds, locks, peer_outputs) = Default::default();
        Self { builder, choose, diagnosis_builds, locks, peer_outputs }
    }
}

/// One case of one recipe, and how its attempts are made.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub builder: &'a Builder<'a>,
    pub shared: &'a Shared<'a>,
    pub recipe: Recipe<'a>,
    pub case: &'a CaseSpec,
    pub parameters: &'a Parameters,
    pub policy: &'a Policy,
    /// What is expected of each test.
    pub expect: &'a (dyn Fn(&TestId) -> Option<Expectation> + Sync),
    /// Hears of mistakes in the case that only its listing shows.
    pub warn: &'a (dyn Fn(String) + Sync),
    /// A failure holds on to its work folder.
    pub keeps_files: bool,
    /// For one large launch on the emulator, if no check is on.
    pub threads: NonZero<usize>,
}

impl<'a> Setting<'a> {
    /// The case as it is written, of which nothing is expected.
    pub fn new(shared: &'a Shared, recipe: Recipe<'a>, case: &'a CaseSpec, policy: &'a Policy) -> Self {
        let (builder, parameters, threads) = (shared.builder, &case.parameters, NonZero::<usize>::MIN);
        let (expect, warn, keeps_files) = (&|_: &TestId| None, &|_| (), false);
        Self { builder, shared, recipe, case, parameters, policy, expect, warn, keeps_files, threads }
    }
    fn checks(&self) -> Vec<FindingKind> {
        FindingKind::ALL.iter().copied().filter(|kind| self.policy.level(*kind) != Level::Off).collect()
    }
}

/// The runner that the case's suite calls for.
pub fn by_kind<'a>(
    built: &'a Product,
    setting: Setting<'a>,
    lease: Option<&'a Lease>,
) -> Box<dyn Runner + 'a> {
    match (built, setting.case.command()) {
        (Product::Code(path), _) => Box::new(Code { path, setting, lease }),
        (Product::Commands(installation), Some(case)) => {
            Box::new(Session { setting, lease, installation, case, tests: Tests::once(0, &|_| true) })
        }
        (Product::Commands(_), None) => unreachable!("a command suite has only commands"),
    }
}
