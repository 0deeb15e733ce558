//! `run`: here, through Slurm, or as one of Slurm's jobs.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{Checks, Drivers, Error, Jobs, Result, plan_rerun};
use gfxmatrix_engine::RunOptions;
use gfxmatrix_engine::runners::by_kind;
use gfxmatrix_fleet::{BATCH_FLAG, Batch, run_on_slurm};
use gfxmatrix_process::interrupt::catch_interrupts;
use gfxmatrix_results::{Hunt, Journal, Run, Status};

use crate::arguments::Scope;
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
    /// Fixes the wave schedules [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The emulator's checks [default: all]
    #[arg(long, ignore_case = true)]
    checks: Option<Checks>,
    /// Schedules to try on each cell [default: 1]
    #[arg(long, value_name = "N")]
    repeat: Option<NonZero<u32>>,
    /// Run only what was not as expected in this run, with its seed and repeats, and on its kinds of device
    #[arg(long, value_name = "RUN", conflicts_with_all = ["shard", "executor"])]
    failed: Option<PathBuf>,
    /// Stop at the first result that is not as expected
    #[arg(long)]
    fail_fast: bool,
    /// Show what cases print while they run, and run one at a time unless --jobs is given
    #[arg(long, conflicts_with = "executor")]
    no_capture: bool,
    /// Repeat the cases, on all their devices, until one fails unexpectedly
    #[arg(long)]
    until_failure: bool,
    /// Repeat the cases, on all their devices, for this long, such as 2h
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    time: Option<Duration>,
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

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    gfxmatrix_config::parse_time(text).ok_or("write a time above zero, such as 90s, 20m or 2h")
}

/// So many attempts meet every schedule again that failed. A hunt has tried more than its `--repeat`.
fn repeats_of(Run { header, results, .. }: &Run) -> u32 {
    let hunted = results.iter().filter(|it| !header.policy.hunt.is_off() && it.status() == Status::Failed);
    hunted.map(|result| result.outcome.runs).fold(header.policy.repeat, u32::max)
}

pub fn run(arguments: RunArguments, drivers: Drivers) -> Result<Status> {
    // The plan is gone before the reports begin, since they need as much memory again.
    carry_out(arguments, drivers)?.map_or(Ok(Status::Passed), |folder| report(&folder, None, None))
}

/// Gives the run's folder. A Slurm job has no run of its own.
fn carry_out(arguments: RunArguments, drivers: Drivers) -> Result<Option<PathBuf>> {
    let RunArguments { scope, out, jobs, failed, no_capture, sharding, resume, executor, batch, .. } =
        arguments;
    catch_interrupts().map_err(Error::infrastructure)?;
    let batch = batch.map(|folder| Batch::read(&folder).map(|batch| (batch, folder))).transpose()?;
    let matrix = match &batch {
        Some((batch, _)) => batch.matrix(drivers)?,
        None => load_matrix(&scope.matrix, drivers)?,
    };
    let (profile, earlier) = (scope.profile(&matrix)?, failed.as_deref().map(Journal::read).transpose()?);
    let mut plan = match earlier.as_ref().zip(failed) {
        Some((run, folder)) => plan_rerun(&matrix, run, folder.display().to_string(), &profile)?,
        None => scope.plan(&matrix)?,
    };
    let repeat =
        profile.repeat.map(|count| count.0).or(earlier.as_ref().map(repeats_of)).and_then(NonZero::new);
    let time = arguments.time.or(profile.time.map(|time| time.0));
    let milliseconds = time.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX));
    let options = RunOptions {
        out,
        jobs: if no_capture && jobs.jobs.is_none() { NonZero::<usize>::MIN } else { jobs.count() },
        seed: arguments.seed.or(earlier.map(|run| run.header.policy.seed)).unwrap_or(0),
        repeat: arguments.repeat.or(repeat).unwrap_or(NonZero::<u32>::MIN),
        checks: arguments.checks.or(profile.checks) != Some(Checks::None),
        hunt: Hunt { until_failure: arguments.until_failure, milliseconds },
        resume,
        share: sharding.apply(&mut plan)?,
        runners: by_kind,
    };
    // A Slurm job leaves failing fast to the run, which cancels it.
    let mut progress =
        Progress::new((arguments.fail_fast || profile.fail_fast) && batch.is_none(), !no_capture);
    if no_capture {
        gfxmatrix_process::echo_to(|lines| crate::output::note(lines));
    }
    if let Some((batch, folder)) = batch {
        // Where Slurm does not confine a job to its cores, it sees all those of the node.
        let granted = std::env::var("SLURM_CPUS_ON_NODE").ok().and_then(|count| count.parse().ok());
        let options = RunOptions { jobs: jobs.jobs.or(granted).unwrap_or(options.jobs), ..options };
        return batch.run(&plan, &folder, options, &mut progress).map(|()| None);
    }

    let folder = match executor {
        Executor::Local => gfxmatrix_engine::run(plan, &options, &mut progress)?,
        Executor::Slurm => run_on_slurm(&plan, &options, &mut progress)?,
    };
    drop(progress);
    crate::release::history::remember(&matrix, &folder);
    Ok(Some(folder))
}
