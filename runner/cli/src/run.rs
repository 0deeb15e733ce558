//! `run`: here, through Slurm, or as one of Slurm's jobs.

use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{Drivers, Error};
use gfxmatrix_engine::RunOptions;
use gfxmatrix_fleet::{BATCH_FLAG, Batch, run_on_slurm};
use gfxmatrix_process::interrupt::catch_interrupts;
use gfxmatrix_results::Status;

use crate::arguments::{Checks, Jobs, Scope};
use crate::devices::HuntArguments;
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
    /// Fixes the wave schedules
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Schedules to try on each cell
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZero<u32>,
    /// The emulator's checks
    #[arg(long, default_value = "all", ignore_case = true)]
    checks: Checks,
    #[command(flatten)]
    hunt: HuntArguments,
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

pub fn run(arguments: RunArguments, drivers: Drivers) -> Result<Status, Error> {
    // The plan is gone before the reports begin, since they need as much memory again.
    carry_out(arguments, drivers)?.map_or(Ok(Status::Passed), |folder| report(&folder))
}

/// Gives the run's folder. A Slurm job has no run of its own.
fn carry_out(arguments: RunArguments, drivers: Drivers) -> Result<Option<PathBuf>, Error> {
    let RunArguments { scope, out, jobs, seed, repeat, checks, hunt, sharding, resume, executor, batch } =
        arguments;
    catch_interrupts().map_err(Error::infrastructure)?;
    let batch = batch.map(|folder| Batch::read(&folder).map(|batch| (batch, folder))).transpose()?;
    let matrix = match &batch {
        Some((batch, _)) => batch.matrix(drivers)?,
        None => load_matrix(&scope.matrix, drivers)?,
    };
    let mut plan = scope.plan(&matrix)?;
    let (share, hunt, checks) = (sharding.apply(&mut plan)?, hunt.into(), checks == Checks::All);
    let options = RunOptions {
        out,
        jobs: jobs.count(),
        seed,
        repeat,
        checks,
        hunt,
        resume,
        share,
        ..RunOptions::default()
    };
    let mut progress = Progress::new(plan.recipes.len(), plan.cells().count());
    if let Some((batch, folder)) = batch {
        // Where Slurm does not confine a job to its cores, it sees all those of the node.
        let granted = std::env::var("SLURM_CPUS_ON_NODE").ok().and_then(|count| count.parse().ok());
        let options = RunOptions { jobs: jobs.given().or(granted).unwrap_or(options.jobs), ..options };
        return batch.run(&plan, &folder, options, &mut progress).map(|()| None);
    }
    let folder = match executor {
        Executor::Local => gfxmatrix_engine::run(plan, &options, &mut progress),
        Executor::Slurm => {
            run_on_slurm(&plan, &options, &Vec::from_iter(std::env::args_os().skip(1)), &mut progress)
        }
    }?;
    drop(progress);
    crate::release::remember(&matrix, &folder);
    Ok(Some(folder))
}
