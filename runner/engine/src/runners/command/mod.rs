//! Runs the cases of `command` suites, on the drop-in HIP runtime or on a GPU.

mod ctest;
mod gtest;
mod judge;
mod junit;
mod locks;
mod reported;
mod stage;
mod unstarted;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use gfxmatrix_build::Installation;
use gfxmatrix_config::{CommandCase, Error, Result, Style, TestId, read_file};
use gfxmatrix_process::{Exit, Invocation, Lost, Progress, Ran, Worker};
use gfxmatrix_results::{Cause, Verdict};
use itertools::Itertools;

use super::{Filter, Runner, Setting, Tests};
use crate::attempt::{Attempt, Attempts};
use crate::hardware::Lease;
use judge::claim;
use stage::Stage;

pub use gtest::Test as Gtest;
pub use locks::Locks;

/// Our own file in a work folder.
pub const EVENTS: &str = ".hip-events";
const MOST_FILE_BYTES: u64 = 32 << 20;
/// A math library may have a million tests.
const MOST_LISTING_BYTES: u64 = 1 << 30;
/// Starting a large program can take longer than any of its tests.
const LEAST_LISTING_TIME: Duration = Duration::from_secs(30);

/// What one job slot runs in one go.
pub enum Group {
    Whole,
    Gtest(Vec<gtest::Test>),
    Ctest(Vec<ctest::Test>),
}

impl Group {
    pub fn tests(&self) -> Vec<TestId> {
        match self {
            Self::Whole => vec![TestId::Whole],
            Self::Gtest(tests) => tests.iter().map(|test| TestId::named(&test.name)).collect(),
            Self::Ctest(tests) => tests.iter().map(|test| TestId::named(&test.name)).collect(),
        }
    }

    /// Cuts a gtest program's tests into batches, by default one for each of the `slots` that can run them.
    pub fn into_batches(self, case: Option<&CommandCase>, slots: usize) -> Vec<Self> {
        let (tests, batch) = match (self, case.map(|case| &case.style)) {
            (Self::Gtest(tests), Some(Style::Gtest { batch } | Style::Pytest { batch })) => (tests, batch),
            (group, _) => return vec![group],
        };
        let size = batch.unwrap_or(tests.len().div_ceil(slots.max(1)).max(gtest::SMALLEST_DEFAULT_BATCH));
        tests.into_iter().chunks(size).into_iter().map(|batch| Self::Gtest(batch.collect())).collect()
    }
}

/// One case of one build.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub setting: Setting<'a>,
    pub lease: Option<&'a Lease<'a>>,
    pub installation: &'a Installation,
    pub case: &'a CommandCase,
    pub tests: Tests<'a>,
}

/// Why a case's tests are not known.
pub enum Unlisted {
    /// It stands for the whole case.
    Failed(Box<Attempt>),
    Error(Error),
}

impl From<Error> for Unlisted {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub type Listed<T> = Result<T, Unlisted>;

impl Runner for Session<'_> {
    fn list(&self, worker: &mut Worker, is_wanted: Filter) -> Listed<Vec<Group>> {
        let session = &Session { tests: Tests::once(0, is_wanted), ..*self };
        let mut groups = match &self.case.style {
            Style::Plain | Style::Junit { .. } => Ok(vec![Group::Whole]),
            Style::Gtest { .. } | Style::Pytest { .. } => gtest::discover(session, worker),
            Style::Ctest { .. } => ctest::discover(session, worker),
        };
        if let Err(Unlisted::Failed(attempt)) = &mut groups {
            attempt.message.insert_str(0, "cannot list the tests: ");
            attempt.cause = Some(Cause::NotStarted);
        }
        groups
    }

    fn attempt(&self, worker: &mut Worker, group: &Group, tests: Tests) -> Result<Attempts> {
        let session = &Session { tests, ..*self };
        match (group, &session.case.style) {
            (Group::Gtest(tests), _) => gtest::run(session, worker, tests),
            (Group::Ctest(tests), _) => ctest::run(session, worker, tests),
            (Group::Whole, Style::Junit { file }) => reported::run(session, worker, file),
            (Group::Whole, _) => {
                let stage = Stage::new(session)?;
                let job = stage.invocation(stage.words(), self.folder(), false);
                let ran = session.invoke(worker, job, &[], false)?;
                Ok(vec![(TestId::Whole, stage.judge(claim(&ran.exit, &ran.output), &ran))])
            }
        }
    }
}

impl Session<'_> {
    fn wants(&self, test: &str) -> bool {
        (self.tests.is_due)(&TestId::named(test))
    }

    /// For a test that has ended while its group goes on. What `attempt` returns replaces this.
    fn tell_early(&self, test: &str, attempt: Attempt) {
        (self.tests.early)(&TestId::named(test), attempt);
    }

    fn selects(&self, test: &str, labels: &[String]) -> bool {
        self.case.limits_on(self.lease.is_some()).select(test, labels)
    }

    fn warn_of_unmatched(&self, tests: &[&str], labels: &[&str]) {
        for (key, pattern) in self.case.limits_on(self.lease.is_some()).unmatched(tests, labels) {
            (self.setting.warn)(format!("`{pattern}` in `{key}` matches nothing"));
        }
    }

    fn folder(&self) -> &Path {
        &self.setting.recipe.suite.folder
    }

    fn own_timeout(&self) -> Option<Duration> {
        self.case.limits_on(self.lease.is_some()).timeout.map(|time| time.0)
    }

    fn invoke(&self, worker: &mut Worker, job: Invocation, locks: &[String], alone: bool) -> Result<Ran> {
        self.hold(locks, alone, || self.run_process(worker, job, &|_| ()))
    }

    /// Under the case's own locks and these.
    fn hold<T>(&self, locks: &[String], alone: bool, work: impl FnOnce() -> T) -> T {
        self.setting.shared.locks.hold(&[&self.case.locks, locks].concat(), alone, work)
    }

    /// On a GPU, an abrupt end leads to a probe at once, so that no more tests are sent to a sick device.
    fn run_process(&self, worker: &mut Worker, job: Invocation, tell: &dyn Fn(Progress)) -> Result<Ran> {
        if let Some(sickness) = self.lease.and_then(Lease::sickness) {
            return Ok(Ran::ended(Exit::Broken(sickness)));
        }
        self.lease.iter().for_each(|lease| lease.make_way());
        let ran = worker.run(job, tell).or_else(|lost| match lost {
            Lost::Interrupted => Err(Error::Interrupted),
            Lost::TimedOut(limit) => Ok(Ran { is_stuck: true, ..Ran::ended(Exit::TimedOut(limit)) }),
            Lost::Died(_) | Lost::Broken(_) => Ok(Ran::ended(Exit::Broken(lost.to_string()))),
        })?;
        let Some(lease) = self.lease else { return Ok(ran) };
        if ran.is_stuck {
            lease.abandon();
        } else if matches!(ran.exit, Exit::Signal(_) | Exit::TimedOut(_)) {
            lease.probe()?;
        }
        Ok(ran)
    }
}

fn failure(message: impl ToString) -> Unlisted {
    Unlisted::Failed(Attempt::new(Verdict::Fail, message).into())
}

/// The second test of a name becomes `NAME #2`, and so on.
fn number_repeats<'a>(names: impl IntoIterator<Item = &'a mut String>) {
    let names: Vec<_> = names.into_iter().collect();
    let mut taken: HashSet<_> = names.iter().map(|name| name.to_string()).collect();
    let mut counts = HashMap::new();
    for name in names {
        let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        while *count > 1 && !taken.insert(format!("{name} #{count}")) {
            *count += 1;
        }
        name.extend((*count > 1).then(|| format!(" #{count}")));
    }
}
