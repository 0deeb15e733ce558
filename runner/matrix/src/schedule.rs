//! Spreads a plan's builds and cells over the job slots, and journals what comes of them.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Instant, SystemTime};

use gfxmatrix_results::{
    Build, Cell, DeviceKind, Event, Evidence, Expectation, FORMAT, Header, Journal, JournalError, Level,
    Outcome, Policy, ToolchainInfo, Verdict,
};
use itertools::Itertools;

use crate::build::{Builder, Built, Recipe};
use crate::paths::for_display;
use crate::plan::Planned;
use crate::trial::{Program, Trial};
use crate::worker::Worker;
use crate::{DeviceChoice, Error, Plan, interrupt, sources};

pub struct RunOptions {
    /// `None` takes a new folder under `reports/`, beside the matrix.
    pub out: Option<PathBuf>,
    pub jobs: NonZero<usize>,
    pub seed: u64,
    pub repeat: NonZero<u32>,
    /// `false` turns every check off, whatever the matrix says.
    pub checks: bool,
}

/// Hears of progress, on the calling thread.
pub trait Observer {
    fn built(&mut self, build: &Build);
    fn finished(&mut self, cell: &Cell, outcome: &Outcome);
}

/// A recipe's program, or the outcome that all its cells get for want of one.
type Runnable<'a> = Result<Program<'a>, Box<Outcome>>;

impl Plan<'_> {
    /// Only compiles. The builds come back in the plan's order.
    pub fn build(&self, jobs: NonZero<usize>, observer: &mut dyn Observer) -> Result<Vec<Build>, Error> {
        let builder = Builder::new(&self.matrix.root)?;
        let mut workers: Vec<_> =
            (0..jobs.get().min(self.recipes.len())).map(|_| Worker::default()).collect();
        let mut builds = vec![Build::default(); self.recipes.len()];
        let build = |worker: &mut _, recipe: &_| builder.build(worker, *recipe);
        in_parallel(&mut workers, &self.recipes, build, |index, built| {
            builds[index] = built?.record;
            observer.built(&builds[index]);
            Ok(())
        })?;
        if interrupt::is_raised() { Err(Error::Interrupted) } else { Ok(builds) }
    }

    /// Returns the run's folder, whose journal holds the results. An interrupt only ends the run early.
    pub fn run(&self, options: &RunOptions, observer: &mut dyn Observer) -> Result<PathBuf, Error> {
        let started = Instant::now();
        let header = self.header(options)?;
        let policy = header.policy.clone();
        let builder = Builder::new(&self.matrix.root)?;
        let (folder, mut journal) = self.claim_folder(options, &header.started)?;
        journal.append(&Event::Started {
            format: FORMAT,
            header: header.into(),
            cells: self.cells().cloned().collect(),
        })?;
        let logs = folder.join("logs");
        fs::create_dir_all(&logs).map_err(Error::io(&logs))?;
        let slots = 0..options.jobs.get().min(self.cells.len());
        let mut workers: Vec<_> = slots.map(|_| Worker::logging_to(logs.join("workers.log"))).collect();

        let mut programs: Vec<Option<Runnable>> = self.recipes.iter().map(|_| None).collect();
        let build = |worker: &mut _, recipe: &_| builder.build(worker, *recipe);
        in_parallel(&mut workers, &self.recipes, build, |index, built| {
            if let Ok(Built { record, .. }) = &built {
                journal.append(&Event::Built(record.clone()))?;
                write_log(record, &logs.join(format!("build-{index}.log")))?;
                observer.built(record);
            }
            programs[index] = Some(runnable(&builder, self.recipes[index], built));
            Ok(())
        })?;

        let run = |worker: &mut _, planned: &Planned| match &programs[planned.recipe] {
            Some(Ok(program)) => self.run_cell(worker, planned, program, &policy),
            Some(Err(outcome)) => Ok((**outcome).clone()),
            None => Err(Error::Interrupted),
        };
        in_parallel(&mut workers, &self.cells, run, |cell, outcome| {
            let outcome = outcome?;
            observer.finished(&self.cells[cell].cell, &outcome);
            Ok(journal.append(&Event::Result { cell, outcome })?)
        })?;
        journal.append(&Event::Ended {
            seconds: started.elapsed().as_secs_f64(),
            interrupted: interrupt::is_raised(),
        })?;
        Ok(folder)
    }

    fn run_cell(
        &self,
        worker: &mut Worker,
        planned: &Planned,
        program: &Program,
        policy: &Policy,
    ) -> Result<Outcome, Error> {
        let Planned { cell, case, .. } = planned;
        if cell.device == DeviceKind::None {
            let cause = match self.device {
                DeviceChoice::Hardware => "--device hardware: this version cannot use GPUs".to_owned(),
                _ => format!("the emulator has no model of {}", cell.target),
            };
            return Ok(Outcome::new(Verdict::Built, Evidence::Compiled, cause));
        }
        let expect = cell.expect.as_ref();
        let unasked_canary =
            expect.filter(|_| cell.canary && !self.selection.library.contains(&cell.library));
        let mut needed = unasked_canary.into_iter().flat_map(Expectation::needed_checks);
        if let Some(kind) = needed.find(|kind| policy.level(*kind) == Level::Off) {
            let cause = format!("this canary needs the {kind} check, which is off");
            return Ok(Outcome::new(Verdict::Skip, Evidence::Compiled, cause));
        }
        Trial { program, parameters: &case.parameters, timeout: case.timeout, policy, expect }.run(worker)
    }

    fn header(&self, options: &RunOptions) -> Result<Header, Error> {
        let mut toolchains = Vec::new();
        for toolchain in
            self.recipes.iter().map(|recipe| recipe.toolchain).unique_by(|toolchain| &toolchain.name)
        {
            let compiler = toolchain.require_compiler()?;
            toolchains.push(ToolchainInfo {
                name: toolchain.name.clone(),
                compiler: compiler.path.display().to_string(),
                version: compiler.version.clone(),
                flags: toolchain.flags.clone(),
            });
        }
        let level = |(kind, level): (&_, &_)| (*kind, if options.checks { *level } else { Level::Off });
        Ok(Header {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            program: std::env::args_os().next().unwrap_or_default().display().to_string(),
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            host: sources::host_name(),
            sources: sources::describe(self),
            selection: self.selection.record(),
            policy: Policy {
                seed: options.seed,
                repeat: options.repeat.get(),
                checks: self.matrix.checks.iter().map(level).collect(),
                suppressions: self.matrix.suppressions.clone(),
            },
            targets: self.targets(),
            toolchains,
            warnings: self.warnings().to_vec(),
        })
    }

    fn claim_folder(&self, options: &RunOptions, time: &str) -> Result<(PathBuf, Journal), JournalError> {
        if let Some(folder) = &options.out {
            return Ok((folder.clone(), Journal::create(folder)?));
        }
        let (reports, time) = (for_display(&self.matrix.root.join("reports")), time.replace(':', ""));
        let (mut folder, mut taken) = (reports.join(&time), 1);
        loop {
            match Journal::create(&folder) {
                Err(JournalError::Occupied(_)) => taken += 1,
                journal => return Ok((folder, journal?)),
            }
            folder = reports.join(format!("{time}-{taken}"));
        }
    }
}

pub(crate) fn runnable<'a>(
    builder: &'a Builder,
    recipe: Recipe<'a>,
    built: Result<Built, Error>,
) -> Runnable<'a> {
    let (verdict, message) = match built {
        Ok(Built { code: Some(code), .. }) => return Ok(Program::new(builder, recipe, code)),
        Ok(Built { record, .. }) => (Verdict::BuildError, first_error(&record.error.unwrap_or_default())),
        Err(error) => (Verdict::InfraError, error.to_string()),
    };
    Err(Outcome::new(verdict, Evidence::None, message).into())
}

/// The compiler's first error with the source that it quotes. Every cell of the build repeats this.
fn first_error(output: &str) -> String {
    let start = output.lines().position(|line| line.contains("error: ")).unwrap_or(0);
    let mut lines = output.lines().skip(start);
    lines.next().into_iter().chain(lines.take_while(|line| line.starts_with(' '))).take(8).join("\n")
}

fn write_log(build: &Build, path: &Path) -> Result<(), Error> {
    let Build { suite, library, target, toolchain, error: Some(error), .. } = build else { return Ok(()) };
    fs::write(path, format!("{suite} {library} {target} {toolchain}\n{error}\n")).map_err(Error::io(path))
}

/// Gives each worker the next free item, and hands the results to `take` as they come.
/// Work that an interrupt cut short is dropped. An error from `take` stops all of it.
fn in_parallel<Item: Sync, Done: Send>(
    workers: &mut [Worker],
    items: &[Item],
    work: impl Fn(&mut Worker, &Item) -> Result<Done, Error> + Sync,
    mut take: impl FnMut(usize, Result<Done, Error>) -> Result<(), Error>,
) -> Result<(), Error> {
    let (next, work) = (&AtomicUsize::new(0), &work);
    let (sender, results) = mpsc::channel();
    std::thread::scope(|scope| {
        for worker in workers {
            let sender = sender.clone();
            scope.spawn(move || {
                let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let mut claimed = claimed.take_while(|index| *index < items.len() && !interrupt::is_raised());
                claimed.all(|index| sender.send((index, work(worker, &items[index]))).is_ok())
            });
        }
        drop(sender);
        let mut results = results.into_iter().filter(|(_, done)| !matches!(done, Err(Error::Interrupted)));
        results.try_for_each(|(index, done)| take(index, done)).inspect_err(|_| interrupt::raise())
    })
}
