//! The surroundings of one process of a command.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gfxmatrix_build::Context;
use gfxmatrix_config::{Error, Result, Style, read_file, scene};
use gfxmatrix_exec::{MARKER_VARIABLE, Report, Settings};
use gfxmatrix_process::{Invocation, Watch, Worker};
use gfxmatrix_results::Verdict;
use tempfile::TempDir;

use super::judge::{claim, with_output};
use super::unstarted;
use super::{EVENTS, LEAST_LISTING_TIME, Listed, MOST_LISTING_BYTES, Session, Setting, Unlisted, failure};
use crate::hardware::Lease;

/// The exit code of a call of pytest that selects no test.
const NO_PYTESTS: i32 = 5;

/// Its work folder is removed afterwards.
pub(super) struct Stage<'a> {
    pub session: &'a Session<'a>,
    pub work: Arc<TempDir>,
    pub context: Context,
    /// The files in the library's folders. They are listed once, since one process may run thousands of tests.
    pub offered: OnceCell<Vec<PathBuf>>,
}

impl<'a> Stage<'a> {
    pub fn new(session: &'a Session<'a>) -> Result<Self> {
        let Setting { builder, parameters, .. } = session.setting;
        let (work, mut context) = (builder.cache.scratch()?, session.installation.context.clone());
        let mut own =
            vec![("work", work.path().display().to_string()), ("seed", session.tests.round.seed.to_string())];
        if let Some(scene) = scene::of(parameters, session.folder()).map_err(Error::infrastructure)? {
            let path = work.path().join("scene.obj");
            std::fs::File::create(&path).and_then(|file| scene.write_obj(file)).map_err(Error::io(&path))?;
            own.push(("scene", path.display().to_string()));
        }
        for (name, value) in &own {
            context.values.set(name, value);
            context.set(&format!("GFXMATRIX_{}", name.to_uppercase()), value);
        }
        parameters.0.iter().filter(|it| it.0 != "scene").for_each(|(name, it)| context.values.set(name, it));
        context.set_all(&session.case.env);
        let mut stage = Self { session, work: work.into(), context, offered: OnceCell::new() };
        match session.lease {
            Some(lease) => stage.put_on_gpu(lease),
            None => stage.put_on_emulator(),
        }?;
        Ok(stage)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    pub fn words(&self) -> Vec<String> {
        self.context.values.words(&self.session.case.words)
    }

    /// Gives back `argument`. Each process that gets it from a wrapper counts as a test program, and must not fail.
    pub fn mark(&mut self, argument: &str) -> String {
        self.context.set(MARKER_VARIABLE, argument);
        argument.to_owned()
    }

    fn put_on_gpu(&mut self, lease: &Lease) -> Result<()> {
        let (runtime, report, context) =
            (self.session.setting.builder.runtime()?, self.file(EVENTS), &mut self.context);
        context.replace_libraries(runtime.folder(), lease.first().identity.folder.as_deref());
        lease.environment().into_iter().for_each(|(name, value)| context.replace(&name, value));
        runtime.observing(&report).into_iter().for_each(|(name, value)| context.set(name, value.display()));
        Ok(())
    }

    fn put_on_emulator(&mut self) -> Result<()> {
        let Session { setting: setting @ Setting { builder, recipe, .. }, installation, tests, .. } =
            self.session;
        let found = recipe.toolchain.compiler.as_ref().ok().map(|compiler| compiler.path.clone());
        let settings = Settings {
            target: recipe.target.name.clone(),
            checks: setting.checks(),
            seed: tests.round.seed,
            devices: self.session.case.devices,
            jobs: setting.threads.get(),
            report: self.file(EVENTS),
            trace: None,
            compiler: recipe.toolchain.stack.inner_compiler.clone().or(found),
            compiler_flags: installation.compiler_flags.clone(),
            cache: builder.cache.folder.clone(),
        };
        let variables = builder.runtime()?.environment(&settings, |name| self.context.get(name).is_some());
        // The context has the runtime's folder on that path already, behind the library's.
        let new =
            variables.map_err(Error::infrastructure)?.into_iter().filter(|it| it.0 != "LD_LIBRARY_PATH");
        new.for_each(|(name, value)| self.context.set(name, value.display()));
        Ok(())
    }

    pub fn invocation(&self, words: Vec<String>, folder: &Path, by_test: bool) -> Invocation {
        let (events, session) = (self.file(EVENTS), self.session);
        let command = self.context.command(words, folder, by_test.then_some(&events));
        let watch = if by_test { Watch::EventsByTest(events) } else { Watch::Events(events) };
        Invocation::new(command, session.own_timeout().unwrap_or(session.setting.case.timeout), watch)
    }

    /// What a command that lists tests prints.
    pub fn listing(&self, worker: &mut Worker, words: Vec<String>, folder: &Path) -> Listed<String> {
        let (listing, mut job) = (self.file(".listing"), self.invocation(words, folder, false));
        job.watch = Watch::Listing(listing.clone());
        self.succeed(worker, job)?;
        Ok(String::from_utf8_lossy(&read_file(&listing, MOST_LISTING_BYTES).map_err(failure)?).into_owned())
    }

    /// Runs a command that lists tests, and must pass.
    pub fn succeed(&self, worker: &mut Worker, mut job: Invocation) -> Listed<()> {
        job.timeout = job.timeout.max(LEAST_LISTING_TIME);
        let ran = self.session.invoke(worker, job, &[], false)?;
        let attempt = self.judge(claim(&ran.exit, &ran.output), &ran);
        if attempt.verdict != Verdict::Pass {
            return Err(Unlisted::Failed(attempt.into()));
        }
        // The tests of a program that its wrapper has passed over would vanish.
        let is_pytest = matches!(self.session.case.style, Style::Pytest { .. });
        let failed = Report::read(&self.file(EVENTS)).map_err(failure)?.failed_programs;
        let headline = match failed.into_iter().find(|code| !is_pytest || *code != NO_PYTESTS) {
            Some(code) => format!("a test program ended with exit code {code}, but its wrapper went on"),
            None if self.context.get(MARKER_VARIABLE).is_some() && unstarted::lacks_command(&ran.output) => {
                "a wrapper went on without something that it could not find".to_owned()
            }
            None => return Ok(()),
        };
        Err(failure(with_output(&headline, &ran.output)))
    }
}
