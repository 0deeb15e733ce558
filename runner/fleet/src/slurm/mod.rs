//! Runs a plan as Slurm jobs. They share only a file system with us: each takes the bundle and a list of cells,
//! and writes a journal of its own, which we follow and take into the run's.

mod batch;
mod client;
mod job;
mod pool;
mod queue;

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gfxmatrix_build::bundle::{Manifest, PROGRAM, Tree};
use gfxmatrix_build::{Builder, digest, write_bundle};
use gfxmatrix_config::{DeviceChoice, Error, Plan};
use gfxmatrix_engine::ledger::Ledger;
use gfxmatrix_engine::{Observer, RunOptions, open_ledger, write_build_log};
use gfxmatrix_exec::Runtime;
use gfxmatrix_process::interrupt;
use gfxmatrix_results::redact;

use client::Client;
use queue::Queue;

pub use batch::Batch;

/// A job's command line is that of `run` with this flag, whose value is the job's folder.
pub const BATCH_FLAG: &str = "slurm-batch";
/// Within the run's folder, for as long as jobs may need it.
const STAGE: &str = "slurm";

/// What all jobs of a run have in common.
struct Stage {
    /// The run's folder, as an absolute path.
    run: PathBuf,
    bundle: PathBuf,
    cache: PathBuf,
    gpus: Vec<String>,
    command: Vec<OsString>,
}

impl Stage {
    fn script(&self, folder: &Path) -> Result<Vec<u8>, Error> {
        let flag = format!("--{BATCH_FLAG}");
        let words = self
            .command
            .iter()
            .map(|word| word.as_bytes())
            .chain([flag.as_bytes(), folder.as_os_str().as_bytes()]);
        Ok([b"#!/bin/sh\nexec ", &*shlex::bytes::try_join(words).map_err(Error::usage)?, b"\n"].concat())
    }
}

/// As `run`. Resuming also takes up the jobs that are still in the queue.
/// `arguments` are those of the command line that asked for this plan, and each job gets them too.
pub fn run_on_slurm(
    plan: &Plan,
    options: &RunOptions,
    arguments: &[OsString],
    observer: &mut dyn Observer,
) -> Result<PathBuf, Error> {
    client::require_commands()?;
    let mut gpus = plan.matrix.slurm.targets();
    if gpus.is_empty() && (plan.device == DeviceChoice::Hardware || plan.is_promised_gpus) {
        gpus = plan.matrix.targets.iter().map(|it| it.name.clone()).collect();
    }
    let plan = plan.assuming(&gpus);
    // For as long as it lives, files that appear beside the sources count as the run's own.
    let builder = Builder::new(plan.matrix)?;
    let mut ledger = open_ledger(&plan, &builder, options)?;
    let run = ledger.folder.canonicalize().map_err(Error::io(&ledger.folder))?;
    let name = digest(format!("{} {run:?}", ledger.header.started).as_bytes());
    let client = Client { name: format!("gfxmatrix-{}", &name[..12]) };

    let is_done = |ledger: &Ledger| (0..plan.cells.len()).all(|number| ledger.is_done(number));
    if !is_done(&ledger) {
        match stage(&plan, run.clone(), gpus, arguments, options, &mut ledger, observer) {
            Err(Error::Interrupted) => {}
            stage => Queue {
                plan: &plan,
                stage: &stage?,
                client: &client,
                ledger: &mut ledger,
                observer,
                last_part: 0,
            }
            .run()?,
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

/// Builds here, once, so that nodes need no compiler and later edits cannot reach a waiting job.
fn stage(
    plan: &Plan,
    run: PathBuf,
    gpus: Vec<String>,
    arguments: &[OsString],
    options: &RunOptions,
    ledger: &mut Ledger,
    observer: &mut dyn Observer,
) -> Result<Stage, Error> {
    let (cache, logs) = (run.join(STAGE).join("cache"), run.join("logs"));
    [&cache, &logs].iter().try_for_each(|folder| fs::create_dir_all(folder).map_err(Error::io(folder)))?;
    let bundle =
        plan.matrix.bundle.as_ref().map_or_else(|| run.join(STAGE).join("bundle"), |it| it.folder.clone());
    if !Manifest::is_in(&bundle) {
        write_bundle(plan, &bundle, options.jobs, |build| observer.built(build))?;
    }
    let (manifest, id) = Manifest::read(&bundle)?;
    for (index, bundled) in plan.recipes.iter().filter_map(|recipe| manifest.find(*recipe, false)).enumerate()
    {
        ledger.take_build(bundled.record.clone())?;
        write_build_log(&bundled.record, &logs, index)?;
    }
    // On a network file system, one node must not replace a file that another is running.
    Tree::unpack(&manifest, &bundle, &cache, &id)?;
    if plan.cells.iter().any(|planned| planned.case.command().is_some()) {
        Runtime::unpack(&cache).map_err(Error::infrastructure)?;
    }
    let is_runnable =
        |program: &PathBuf| program.metadata().is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
    let program = Some(bundle.join(PROGRAM)).filter(is_runnable).map_or_else(std::env::current_exe, Ok);
    let program = program.map_err(Error::io(&bundle))?;
    // A glob may spell out a URL, and the masked one matches the same cases.
    let masked =
        |word: &OsString| word.to_str().map_or(word.clone(), |text| redact(text).into_owned().into());
    let command = [program.into_os_string()].into_iter().chain(arguments.iter().map(masked)).collect();
    Ok(Stage { run, bundle, cache, gpus, command })
}
