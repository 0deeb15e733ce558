//! Runs the cases that need only a code object: those of drivers, and of `kernel` suites.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use gfxmatrix_build::Product;
use gfxmatrix_config::{Body, Error, Kind, Recipe, Result, TestId};
use gfxmatrix_kernel_suite::{Role, Script};
use gfxmatrix_process::{Lost, Worker};
use gfxmatrix_results::{FindingKind, Verdict};
use tempfile::TempDir;

use super::{Group, Runner, Setting, Tests};
use crate::attempt::{Attempt, Attempts};
use crate::hardware::Lease;
use crate::worker::{Call, Job, Workload};

/// Its attempts run in the worker's own emulator, or in the context of a leased GPU.
pub(super) struct Code<'a> {
    pub path: &'a Path,
    pub setting: Setting<'a>,
    pub lease: Option<&'a Lease<'a>>,
}

impl Runner for Code<'_> {
    fn attempt(&self, worker: &mut Worker, _: &Group, Tests { round, .. }: Tests) -> Result<Attempts> {
        let Setting { builder, recipe, case, parameters, threads, .. } = self.setting;
        let task = match (&case.body, &recipe.suite.kind) {
            (Body::Kernel(it), _) => Workload::Kernel((**it).clone(), peers(worker, self.setting, it)?),
            (_, Kind::Driver(driver, _)) => {
                Workload::Driver(driver.kind().into(), recipe.suite.folder.clone(), parameters.clone())
            }
            _ => unreachable!("only drivers and kernel suites have code objects"),
        };
        let job = Job::new(task, &recipe.target.name, self.path, builder.matrix.source_root());
        let job = Job { checks: self.setting.checks(), threads, ..job };
        let started = Instant::now();
        let attempt = match self.lease {
            Some(lease) => lease.attempt(&job, case.timeout),
            None => worker.call(&Call::Attempt(job, round.seed), case.timeout),
        };
        let attempt = attempt.or_else(|lost| explain_loss(lost, self.lease.is_some()))?;
        Ok(vec![(TestId::Whole, Attempt { seconds: started.elapsed().as_secs_f64(), ..attempt })])
    }
}

fn explain_loss(lost: Lost, is_on_gpu: bool) -> Result<Attempt> {
    let verdict = match lost {
        Lost::TimedOut(_) => Verdict::Timeout,
        // A vendor's runtime aborts when a kernel faults. The emulator returns an error.
        Lost::Died(status) if !is_on_gpu && status.signal().is_some_and(gfxmatrix_exec::is_fault) => {
            let message =
                format!("{lost}. This is our fault: a fault in gfxmatrix itself, not in the kernel");
            return Ok(Attempt { is_last: true, ..Attempt::new(Verdict::InfraError, message) });
        }
        Lost::Died(_) => Verdict::Crash,
        Lost::Broken(_) => Verdict::InfraError,
        Lost::Interrupted => return Err(Error::Interrupted),
    };
    Ok(Attempt { launched: true, is_last: true, ..Attempt::new(verdict, lost) })
}

/// Each other target that ran the case to its end, with the folder that holds its output.
/// They run whether or not they are selected, so that a result does not depend on the selection.
fn peers(worker: &mut Worker, setting: Setting, script: &Script) -> Result<Role> {
    let (Setting { builder, recipe: own, case, .. }, mut peers) = (setting, Vec::new());
    for target in builder.matrix.targets.iter().filter(|_| script.needs_peers()) {
        let recipe = Recipe { target, ..own };
        let place = recipe.place(&case.name);
        let is_peer = target.name != own.target.name && target.target.model().is_some();
        if is_peer && builder.matrix.holds(place, false) {
            let record = |_: &String| record(worker, Setting { recipe, ..setting }, script);
            let folder = setting.shared.peer_outputs.try_insert_cloned(format!("{place:?}"), record)?;
            peers.extend(folder.map(|folder| (target.name.clone(), folder.path().to_owned())));
        }
    }
    Ok(Role::Compare(peers))
}

fn record(worker: &mut Worker, setting: Setting, script: &Script) -> Result<Option<Arc<TempDir>>> {
    let Setting { builder, recipe, case, .. } = setting;
    let Ok(Product::Code(code)) = builder.build(worker, recipe, false)?.product else { return Ok(None) };
    let folder = builder.cache.scratch()?;
    let task = Workload::Kernel(script.clone(), Role::Record(folder.path().to_owned()));
    let job = Job::new(task, &recipe.target.name, &code, builder.matrix.source_root());
    let call = Call::Attempt(Job { checks: vec![FindingKind::Livelock], ..job }, 0);
    match worker.call::<Attempt>(&call, case.timeout) {
        Err(Lost::Interrupted) => Err(Error::Interrupted),
        answer => Ok(answer.is_ok_and(|attempt| attempt.verdict == Verdict::Pass).then(|| folder.into())),
    }
}
