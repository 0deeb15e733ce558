//! `run`: here, through Slurm, or as one of Slurm's jobs.

use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{Drivers, Error, Result};
use gfxmatrix_engine::RunOptions;
use gfxmatrix_engine::runners::by_kind;
use gfxmatrix_fleet::{BATCH_FLAG, Batch, run_on_slurm};
use gfxmatrix_process::interrupt::catch_interrupts;
use gfxmatrix_results::{Hunt, Status};

use crate::arguments::{Emulation, Jobs, Scope};
use crate::fleet::Sharding;
use crate::progress::Progress;
use crate::reports::report;

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    scope: Scope,
    /// Where the run goes [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    emulation: Emulation,
    /// Schedules to try on each cell
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZero<u32>,
    /// Repeat the cases, on all their devices, until one fails unexpectedly
    #[arg(long)]
    until_failure: bool,
    /// Repeat the cases, on all their devices, for this long, such as 2h
    #[arg(long = "for", value_name = "TIME", value_parser = parse_milliseconds)]
    milliseconds: Option<u64>,
    #[command(flatten)]
    sharding: Sharding,
    /// Run only what the run in --out has left undone; its plan must not have changed
    #[arg(long, requires = "out")]
    resume: bool,
    /// What runs the cells
    #[arg(long, default_value = "local", ignore_case = true)]
    executor: Executor,
    #[arg(long = BATCH_FLAG, hide = true)]
    batch: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Executor {
    /// This machine
    Local,
    /// Batch jobs, as [slurm] in the matrix describes them
    Slurm,
}

fn parse_milliseconds(text: &str) -> Result<u64, &'static str> {
    let time = gfxmatrix_config::parse_time(text).ok_or("write a time above zero, such as 90s, 20m or 2h")?;
    Ok(time.as_millis().try_into().unwrap_or(u64::MAX))
}

pub fn run(arguments: RunArguments, drivers: Drivers) -> Result<Status> {
    // The plan is gone before the reports begin, since they need as much memory again.
    carry_out(arguments, drivers)?.map_or(Ok(Status::Passed), |folder| report(&folder))
}

/// Gives the run's folder. A Slurm job has no run of its own.
fn carry_out(arguments: RunArguments, drivers: Drivers) -> Result<Option<PathBuf>> {
    let RunArguments { scope, out, jobs, repeat, sharding, resume, executor, batch, .. } = arguments;
    catch_interrupts().map_err(Error::infrastructure)?;
    let batch = batch.map(|folder| Batch::read(&folder).map(|batch| (batch, folder))).transpose()?;
    let matrix = match &batch {
        Some((batch, _)) => batch.matrix(drivers)?,
        None => load_matrix(&scope.matrix, drivers)?,
    };
    let mut plan = scope.plan(&matrix)?;
    let (share, Emulation { seed, checks }) = (sharding.apply(&mut plan)?, arguments.emulation);
    let hunt = Hunt { until_failure: arguments.until_failure, milliseconds: arguments.milliseconds };
    let options =
        RunOptions { out, jobs: jobs.count(), seed, repeat, checks, hunt, resume, share, runners: by_kind };
    let mut progress = Progress::new(plan.recipes.len(), plan.cells().count());
    if let Some((batch, folder)) = batch {
        // Where Slurm does not confine a job to its cores, it sees all those of the node.
        let granted = std::env::var("SLURM_CPUS_ON_NODE").ok().and_then(|count| count.parse().ok());
        let options = RunOptions { jobs: jobs.jobs.or(granted).unwrap_or(options.jobs), ..options };
        return batch.run(&plan, &folder, options, &mut progress).map(|()| None);
    }
    let words = Vec::from_iter(std::env::args_os().skip(1));
    let folder = match executor {
        Executor::Local => gfxmatrix_engine::run(plan, &options, &mut progress)?,
        Executor::Slurm => run_on_slurm(&plan, &options, &words, &mut progress)?,
    };
    drop(progress);
    crate::release::history::remember(&matrix, &folder);
    Ok(Some(folder))
}
