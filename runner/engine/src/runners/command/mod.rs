//! Runs the cases of `command` suites, on the drop-in HIP runtime or on a GPU.

mod ctest;
mod gtest;
mod judge;
mod junit;
mod locks;
mod reported;

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gfxmatrix_build::Installation;
use gfxmatrix_build::context::Context;
use gfxmatrix_config::{CommandCase, Error, Style, WHOLE, scene};
use gfxmatrix_exec::Settings;
use gfxmatrix_process::{Exit, Invocation, Progress, Ran, Watch, Worker};
use gfxmatrix_results::{Cause, Verdict};
use itertools::Itertools;
use tempfile::TempDir;

use super::{Runner, Setting, Tests};
use crate::attempt::{Attempt, Attempts, Round};
use crate::hardware::Lease;
use judge::Judge;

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
    /// Empty if they are not known before the case has run.
    pub fn tests(&self) -> Vec<&str> {
        match self {
            Self::Whole => Vec::new(),
            Self::Gtest(tests) => tests.iter().map(|test| test.name.as_str()).collect(),
            Self::Ctest(tests) => tests.iter().map(|test| test.name.as_str()).collect(),
        }
    }

    /// Cuts a gtest program's tests into batches, by default one for each of the `slots` that can run them.
    pub fn into_batches(self, case: Option<&CommandCase>, slots: usize) -> Vec<Self> {
        let (tests, batch) = match (self, case.map(|case| &case.style)) {
            (Self::Gtest(tests), Some(Style::Gtest { batch })) => (tests, batch),
            (group, _) => return vec![group],
        };
        let size = batch.unwrap_or(tests.len().div_ceil(slots.max(1)).max(gtest::SMALLEST_DEFAULT_BATCH));
        tests.into_iter().chunks(size).into_iter().map(|batch| Self::Gtest(batch.collect())).collect()
    }
}

/// One case of one build.
#[derive(Clone, Copy)]
pub(super) struct Session<'a> {
    pub setting: Setting<'a>,
    pub lease: Option<&'a Lease<'a>>,
    pub installation: &'a Installation,
    pub case: &'a CommandCase,
    /// Hears of tests that have ended while their group goes on. What `attempt` returns replaces these.
    pub early: &'a dyn Fn(&str, Attempt),
}

/// The surroundings of one process. Its work folder is removed afterwards.
struct Stage {
    work: Arc<TempDir>,
    context: Context,
}

impl Stage {
    fn events(&self) -> PathBuf {
        self.work.path().join(EVENTS)
    }
}

/// What a listing gave, or else the attempt that stands for the whole case.
pub type Listed<T> = Result<Result<T, Box<Attempt>>, Error>;

impl Runner for Session<'_> {
    fn list(&self, worker: &mut Worker, is_wanted: &dyn Fn(&str) -> bool) -> Listed<Vec<Group>> {
        let groups = match &self.case.style {
            Style::Plain | Style::Junit { .. } => Ok(vec![Group::Whole]),
            Style::Gtest { .. } => gtest::discover(self, worker, is_wanted)?,
            Style::Ctest { .. } => ctest::discover(self, worker, is_wanted)?,
        };
        Ok(groups.map_err(|mut attempt| {
            attempt.message.insert_str(0, "cannot list the tests: ");
            attempt.cause = Some(Cause::NotStarted);
            attempt
        }))
    }

    fn attempt(
        &self,
        worker: &mut Worker,
        group: &Group,
        Round { seed, count, .. }: Round,
        Tests { is_due: is_wanted, early }: Tests,
    ) -> Result<Attempts, Error> {
        let session = &Session { early, ..*self };
        match (group, &session.case.style) {
            (Group::Gtest(tests), _) => gtest::run(
                session,
                worker,
                tests.iter().filter(|it| is_wanted(&it.name)).collect(),
                seed,
                count,
            ),
            (Group::Ctest(tests), _) => ctest::run(session, worker, tests, seed, is_wanted),
            (Group::Whole, Style::Junit { file }) => reported::run(session, worker, file, seed),
            (Group::Whole, _) => {
                let stage = session.stage(seed)?;
                let words = stage.context.values.words(&session.case.words);
                let ran = session.invoke(
                    worker,
                    session.invocation(&stage, words, session.folder(), false),
                    &[],
                    false,
                )?;
                let attempt = Attempt { cause: unstarted(&ran), ..session.judge(&stage).process(&ran) };
                Ok(vec![(WHOLE.to_owned(), attempt)])
            }
        }
    }
}

impl Session<'_> {
    /// What a command that lists tests prints.
    fn listing(
        &self,
        worker: &mut Worker,
        stage: &Stage,
        words: Vec<String>,
        folder: &Path,
    ) -> Listed<String> {
        let listing = stage.work.path().join(".listing");
        let invocation = Invocation {
            timeout: self.timeout().max(LEAST_LISTING_TIME),
            watch: Watch::Listing(listing.clone()),
            ..self.invocation(stage, words, folder, false)
        };
        let ran = self.invoke(worker, invocation, &[], false)?;
        let mut attempt = self.judge(stage).process(&ran);
        if attempt.verdict == Verdict::Pass {
            match read_file(&listing, MOST_LISTING_BYTES) {
                Ok(bytes) => return Ok(Ok(String::from_utf8_lossy(&bytes).into_owned())),
                Err(cause) => (attempt.verdict, attempt.message) = (Verdict::Fail, cause),
            }
        }
        Ok(Err(attempt.into()))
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

    fn timeout(&self) -> Duration {
        self.own_timeout().unwrap_or(self.setting.case.timeout)
    }

    fn own_timeout(&self) -> Option<Duration> {
        self.case.limits_on(self.lease.is_some()).timeout.map(|time| time.0)
    }

    fn judge<'s>(&'s self, stage: &'s Stage) -> Judge<'s> {
        Judge { session: self, work: &stage.work, offered: Default::default() }
    }

    fn stage(&self, seed: u64) -> Result<Stage, Error> {
        let mut stage = Stage {
            work: self.setting.builder.cache.scratch()?.into(),
            context: self.installation.context.clone(),
        };
        let (report, Stage { work, context }) = (stage.events(), &mut stage);
        let mut own = vec![("work", work.path().display().to_string()), ("seed", seed.to_string())];
        let scene = scene::of(self.setting.parameters, self.folder());
        if let Some(scene) = scene.map_err(Error::infrastructure)? {
            let path = work.path().join("scene.obj");
            crate::scene::write(&scene, &path)?;
            own.push(("scene", path.display().to_string()));
        }
        for (name, value) in &own {
            context.values.set(name, value);
            context.set(&format!("GFXMATRIX_{}", name.to_uppercase()), value);
        }
        for (name, value) in self.setting.parameters.0.iter().filter(|(name, _)| *name != "scene") {
            context.values.set(name, value);
        }
        context.set_all(&self.case.env);
        match self.lease {
            Some(lease) => self.put_on_gpu(context, lease, &report)?,
            None => self.put_on_emulator(context, seed, report)?,
        }
        Ok(stage)
    }

    fn put_on_gpu(&self, context: &mut Context, lease: &Lease, report: &Path) -> Result<(), Error> {
        let runtime = self.setting.builder.runtime()?;
        context.replace_libraries(runtime.folder(), lease.first().identity.folder.as_deref());
        for (name, value) in lease.environment() {
            context.unset(&name);
            value.into_iter().for_each(|value| context.set(&name, value));
        }
        runtime.observing(report).into_iter().for_each(|(name, value)| context.set(name, value.display()));
        Ok(())
    }

    fn put_on_emulator(&self, context: &mut Context, seed: u64, report: PathBuf) -> Result<(), Error> {
        let toolchain = self.setting.recipe.toolchain;
        let found = toolchain.compiler.as_ref().ok().map(|compiler| compiler.path.clone());
        let settings = Settings {
            target: self.setting.recipe.target.name.clone(),
            checks: self.setting.checks(),
            seed,
            jobs: self.setting.threads.get(),
            report,
            compiler: toolchain.stack.inner_compiler.clone().or(found),
            compiler_flags: self.installation.compiler_flags.clone(),
            cache: self.setting.builder.cache.folder().to_owned(),
        };
        let variables =
            self.setting.builder.runtime()?.environment(&settings, |name| context.get(name).is_some());
        for (name, value) in variables.map_err(Error::infrastructure)? {
            // The context has the runtime's folder on this path already, behind the library's.
            if name != "LD_LIBRARY_PATH" {
                context.set(name, value.display());
            }
        }
        Ok(())
    }

    fn invocation(&self, stage: &Stage, words: Vec<String>, folder: &Path, by_test: bool) -> Invocation {
        let events = stage.events();
        let command = stage.context.command(words, folder, by_test.then_some(&events));
        Invocation::new(
            command,
            self.timeout(),
            if by_test { Watch::EventsByTest(events) } else { Watch::Events(events) },
        )
    }

    fn invoke(
        &self,
        worker: &mut Worker,
        invocation: Invocation,
        locks: &[String],
        alone: bool,
    ) -> Result<Ran, Error> {
        let locks = [&self.case.locks, locks].concat();
        self.setting.shared.locks.hold(&locks, alone, || self.run_process(worker, invocation, &|_| ()))
    }

    /// On a GPU, a violent end leads to a probe at once, so that no more tests are sent to a sick device.
    fn run_process(
        &self,
        worker: &mut Worker,
        invocation: Invocation,
        on_progress: &dyn Fn(Progress),
    ) -> Result<Ran, Error> {
        if let Some(sickness) = self.lease.and_then(Lease::sickness) {
            return Ok(Ran::ended(Exit::Broken(sickness)));
        }
        self.lease.iter().for_each(|lease| lease.make_way());
        let ran =
            worker.run(invocation, on_progress).or_else(|lost| lost.into_ran().ok_or(Error::Interrupted))?;
        let Some(lease) = self.lease else { return Ok(ran) };
        if ran.is_stuck {
            lease.abandon();
        } else if matches!(ran.exit, Exit::Signal(_) | Exit::TimedOut(_)) {
            lease.probe()?;
        }
        Ok(ran)
    }
}

fn failure(message: impl ToString) -> Box<Attempt> {
    Attempt::new(Verdict::Fail, message).into()
}

/// Shells and launchers say with 126 and 127 that they could not start the program.
fn unstarted(ran: &Ran) -> Option<Cause> {
    (ran.lacks_script || matches!(ran.exit, Exit::NotStarted(_) | Exit::Code(126 | 127)))
        .then_some(Cause::NotStarted)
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

fn read_file(path: &Path, most_bytes: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    // Opening a pipe could wait for ever.
    if !path.metadata().map_err(|cause| cause.to_string())?.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    let read = std::fs::File::open(path).and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes));
    match read.map_err(|cause| cause.to_string())? as u64 {
        length if length <= most_bytes => Ok(bytes),
        _ => Err(format!("it is larger than {} MiB", most_bytes >> 20)),
    }
}
