//! Starts a run, or takes up one that was cut short, and ends it.

mod resume;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gfxmatrix_build::{Builder, short_digest, sources};
use gfxmatrix_config::{Error, Plan, Result, Toolchain, for_display};
use gfxmatrix_results::{Event, FORMAT, Header, Hunt, Journal, JournalError, Level, Policy};
use itertools::Itertools;

use crate::host::{Host, Recorder};
use crate::ledger::{Ledger, Part};
use crate::observer::{Observer, Silent};
use crate::origin;
use crate::runners::{self, Choose, Shared};
use crate::share::Share;

#[derive(Clone)]
pub struct RunOptions {
    /// `None` takes a new folder under `reports/`, beside the matrix.
    pub out: Option<PathBuf>,
    pub jobs: NonZero<usize>,
    pub seed: u64,
    pub repeat: NonZero<u32>,
    /// `false` turns every check off, whatever the matrix says.
    pub checks: bool,
    pub hunt: Hunt,
    /// `out` may hold an earlier try at this very plan. Then only the rest is run.
    pub resume: bool,
    pub share: Share,
    pub runners: Choose,
}

/// One checked attempt at each cell, in one job slot.
impl Default for RunOptions {
    fn default() -> Self {
        let (out, seed, hunt, resume, share) = Default::default();
        let (jobs, repeat) = (NonZero::<usize>::MIN, NonZero::<u32>::MIN);
        Self { out, jobs, seed, repeat, checks: true, hunt, resume, share, runners: runners::by_kind }
    }
}

/// Returns the run's folder, whose journal holds the results. An interrupt only ends the run early.
pub fn run(mut plan: Plan, options: &RunOptions, observer: &mut dyn Observer) -> Result<PathBuf> {
    let builder = Builder::new(plan.matrix, &plan.recipes)?;
    let (mut ledger, mut share) = (open_ledger(&plan, &builder, options)?, options.share.clone());
    let mut part = Part::default();
    // Tests that are asked for by name get their rows at once, so one that has vanished stays `not-run`.
    for (number, planned) in plan.cells.iter().enumerate().filter(|(_, it)| !it.tests.is_empty()) {
        let tests = planned.tests.iter().map(|test| plan.test_cell(planned, test));
        ledger.split(number, tests.collect(), &mut Silent)?;
    }
    let cells = (0..plan.cells.len()).map(|number| ledger.due(number).len()).sum();
    if options.resume {
        resume::keep_the_rest(&mut plan, &mut share, &ledger);
        if plan.cells.is_empty() {
            return ledger.end(&builder);
        }
        part = ledger.new_part(0)?;
    }
    if plan.matrix.bundle.is_none() {
        builder.watcher.survey().watch_reads(&plan.matrix.root);
    }
    observer.restart(plan.recipes.len(), cells);
    let recorder = Recorder { plan: &plan, ledger: &mut ledger, part, observer };
    match Host::run(&Shared::new(&builder, options.runners), &share, options.jobs.get(), recorder) {
        Ok(()) | Err(Error::Interrupted) => ledger.end(&builder),
        Err(error) => Err(error),
    }
}

/// Of a new run, or of the one that `options` resume. It numbers the cells as the plan does.
pub fn open_ledger(plan: &Plan, builder: &Builder, options: &RunOptions) -> Result<Ledger> {
    // An interrupt cuts the questions to compilers short, and no later run would match such a header.
    let header = crate::queue::unless_interrupted(header(plan, builder, options))??;
    let (folder, mut journal) = match options.out.as_deref().filter(|_| options.resume) {
        None => claim_folder(plan, options, &header.started)?,
        Some(folder) => match Ledger::reopen(folder)? {
            Err(journal) => (folder.to_owned(), journal),
            Ok(ledger) => return resume::require_same_plan(plan, builder, &ledger, &header).map(|()| ledger),
        },
    };
    options.share.whole.iter().try_for_each(|whole| whole.write(&folder))?;
    origin::store(plan, builder, &folder)?;
    let cells = || plan.cells().cloned().collect();
    journal.append(&Event::Started { format: FORMAT, header: header.clone().into(), cells: cells() })?;
    Ok(Ledger::new(folder, journal, header, cells()))
}

fn header(plan: &Plan, builder: &Builder, options: &RunOptions) -> Result<Header> {
    builder.require_compilers()?;
    let bundle = plan.matrix.bundle.as_ref();
    if bundle.is_none() {
        // No edit may fall between the header's look at the sources and this one.
        builder.watcher.survey();
    }
    let describe = |toolchain: &Toolchain| {
        let bundled =
            bundle.and_then(|it| it.toolchains.iter().find(|it| it.name == toolchain.name)).cloned();
        bundled.unwrap_or_else(|| sources::describe_toolchain(toolchain))
    };
    let toolchains = plan.recipes.iter().map(|recipe| recipe.toolchain).unique_by(|it| &it.name);
    let level = |(kind, level): (&_, &_)| (*kind, if options.checks { *level } else { Level::Off });
    let (share, now) = (&options.share, SystemTime::now());
    Ok(Header {
        id: Some(short_digest((now, std::process::id(), sources::host_name()))),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        program: std::env::args_os().next().unwrap_or_default().display().to_string(),
        started: humantime::format_rfc3339_seconds(now).to_string(),
        host: sources::host_name(),
        sources: share.whole.as_ref().map_or_else(|| sources::describe(plan), |it| it.sources.clone()),
        gate: plan.matrix.gate.clone(),
        shard: share.shard.clone(),
        rerun_of: plan.rerun_of.clone(),
        selection: plan.selection.record(),
        policy: Policy {
            seed: options.seed,
            repeat: options.repeat.get(),
            hunt: options.hunt,
            checks: plan.matrix.checks.iter().map(level).collect(),
            suppressions: plan.matrix.suppressions.clone(),
        },
        targets: plan.targets(),
        toolchains: toolchains.map(describe).collect(),
        bundle: bundle.map(|bundle| bundle.id.clone()),
        warnings: plan.warnings.clone(),
        ..Header::default()
    })
}

fn claim_folder(plan: &Plan, options: &RunOptions, time: &str) -> Result<(PathBuf, Journal), JournalError> {
    if let Some(folder) = &options.out {
        return Ok((folder.clone(), Journal::create(folder)?));
    }
    let home = if plan.matrix.bundle.is_some() { Path::new("") } else { &plan.matrix.root };
    let (reports, time) = (for_display(&home.join("reports")), time.replace(':', ""));
    let (mut folder, mut taken) = (reports.join(&time), 1);
    loop {
        match Journal::create(&folder) {
            Err(JournalError::Occupied(_)) => taken += 1,
            journal => return Ok((folder, journal?)),
        }
        folder = reports.join(format!("{time}-{taken}"));
    }
}
