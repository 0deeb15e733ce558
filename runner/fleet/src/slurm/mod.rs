//! Runs a plan as Slurm jobs. They share only a file system with us: each takes the bundle and a list of cells,
//! and writes a journal of its own, which we follow and take into the run's.

mod batch;
mod client;
mod job;
mod queue;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use gfxmatrix_build::bundle::{Manifest, PROGRAM, Tree};
use gfxmatrix_build::{Builder, digest};
use gfxmatrix_config::{DeviceChoice, Error, Plan, Result};
use gfxmatrix_engine::{Observer, RunOptions, open_ledger, write_build_log};
use gfxmatrix_exec::Runtime;
use gfxmatrix_process::interrupt;
use gfxmatrix_results::redact;

use batch::Staging;
use client::Client;
use queue::Queue;

pub use batch::Batch;

/// A job's command line is that of `run` with this flag, whose value is the job's folder.
pub const BATCH_FLAG: &str = "slurm-batch";
/// Within the run's folder, for as long as jobs may need it.
const STAGE: &str = "slurm";

/// As `run`. Resuming also takes up the jobs that are still in the queue.
/// Each job gets the arguments of this process, which asked for the plan.
pub fn run_on_slurm(plan: &Plan, options: &RunOptions, observer: &mut dyn Observer) -> Result<PathBuf> {
    client::require_commands()?;
    let mut gpus = plan.matrix.slurm.targets();
    if gpus.is_empty() && (plan.device == DeviceChoice::Hardware || plan.is_promised_gpus) {
        gpus = plan.matrix.targets.iter().map(|it| it.name.clone()).collect();
    }
    let plan = plan.assuming(&gpus);
    // For as long as it lives, files that appear beside the sources count as the run's own.
    let builder = Builder::new(plan.matrix, &plan.recipes)?;
    let mut ledger = open_ledger(&plan, &builder, options)?;
    let run = ledger.folder.canonicalize().map_err(Error::io(&ledger.folder))?;
    let name = digest(format!("{} {run:?}", ledger.header.started).as_bytes());
    let client = Client { name: format!("gfxmatrix-{}", &name[..12]) };

    if !(0..plan.cells.len()).all(|number| ledger.is_done(number)) {
        let given = plan.matrix.bundle.as_ref().map(|bundle| bundle.folder.clone());
        let bundle = given.unwrap_or_else(|| run.join(STAGE).join("bundle"));
        let (stage, ledger) = (Staging { bundle, cache: run.join(STAGE).join("cache"), gpus }, &mut ledger);
        let (plan, run, command) = (&plan, &*run, Vec::new());
        let mut queue = Queue { plan, run, stage, command, client, ledger, observer, last_part: 0 };
        match queue.stage_bundle(options) {
            Err(Error::Interrupted) => {}
            staged => staged.and_then(|()| queue.run())?,
        }
    }
    let folder = ledger.end(&builder)?;
    if !interrupt::is_raised() {
        // The bundle goes first and at once, so that half of one is never resumed. A rest costs only space.
        let _ = fs::rename(run.join(STAGE).join("bundle"), run.join(STAGE).join("spent"));
        let _ = fs::remove_dir_all(run.join(STAGE));
    }
    Ok(folder)
}

impl Queue<'_> {
    /// Builds here, once, so that nodes need no compiler and later edits cannot reach a waiting job.
    fn stage_bundle(&mut self, options: &RunOptions) -> Result<()> {
        let (plan, Staging { bundle, cache, .. }, logs) = (self.plan, &self.stage, self.run.join("logs"));
        [cache, &logs].iter().try_for_each(|folder| fs::create_dir_all(folder).map_err(Error::io(folder)))?;
        if !Manifest::is_in(bundle) {
            gfxmatrix_engine::build(plan, Some(bundle), options.jobs.get(), self.observer)?;
        }
        let (manifest, id) = Manifest::read(bundle)?;
        for (index, bundled) in plan.recipes.iter().filter_map(|it| manifest.find(*it, false)).enumerate() {
            self.ledger.take_build(bundled.record.clone())?;
            write_build_log(&bundled.record, &logs, index)?;
        }
        // On a network file system, one node must not replace a file that another is running.
        Tree::unpack(&manifest, bundle, cache, &id)?;
        if plan.cells.iter().any(|planned| planned.case.command().is_some()) {
            Runtime::unpack(cache).map_err(Error::infrastructure)?;
        }
        let is_runnable = |it: &PathBuf| it.metadata().is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
        let program = Some(bundle.join(PROGRAM)).filter(is_runnable).map_or_else(std::env::current_exe, Ok);
        let program = program.map_err(Error::io(bundle))?;
        // A glob may spell out a URL, and the masked one matches the same cases.
        let masked = |it: OsString| it.to_str().map_or(it.clone(), |it| redact(it).into_owned().into());
        self.command = [program.into()].into_iter().chain(std::env::args_os().skip(1).map(masked)).collect();
        self.command.push(format!("--{BATCH_FLAG}").into());
        Ok(())
    }
}
