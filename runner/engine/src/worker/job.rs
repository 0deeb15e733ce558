//! Runs one case once, on a fresh emulator or on a GPU, inside a worker.

use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use gfxmatrix_config::{Drivers, shorten};
use gfxmatrix_device::{
    self as device, Checks, Device, DeviceCache, DeviceError, Emulated, Gpu, Module, Options,
};
use gfxmatrix_exec::{Problem, ProblemKind, Ruling};
use gfxmatrix_findings::{Sources, stored_kind};
use gfxmatrix_isa::Target;
use gfxmatrix_kernel_suite::{Role, Script};
use gfxmatrix_results::{Finding, FindingKind, Level, Picture, Verdict};
use gfxmatrix_suite::{self as suite, Failure, Parameters};
use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;

/// Everything about an attempt but its seed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub task: Workload,
    pub target: String,
    pub code: PathBuf,
    pub checks: Vec<FindingKind>,
    pub threads: NonZero<usize>,
    /// Paths in messages and findings are made relative to this.
    pub root: PathBuf,
}

impl Job {
    /// On one thread, with no checks.
    pub fn new(task: Workload, target: &str, code: &Path, root: &Path) -> Self {
        let (threads, checks) = (NonZero::<usize>::MIN, Vec::new());
        Self { task, target: target.into(), code: code.into(), checks, threads, root: root.into() }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Workload {
    /// The kind of suite, and its folder.
    Driver(String, PathBuf, Parameters),
    Kernel(Script, Role),
}

type Tried = Result<Attempt, DeviceError>;
type Run<'a> = &'a mut dyn FnMut(&Prepared) -> Tried;
type Case = Box<dyn Fn(&mut dyn Device, Module, &mut Vec<suite::Picture>) -> Result<(), Failure>>;

/// A job's case and code.
pub(super) struct Prepared {
    job: Job,
    case: Case,
    code: Vec<u8>,
    target: Target,
    checks: Checks,
}

/// `last` keeps what was prepared, so that repeats only pay for running.
pub(super) fn attempt(last: &mut Option<Prepared>, job: &Job, drivers: Drivers, run: Run) -> Attempt {
    let attempt = panic::catch_unwind(AssertUnwindSafe(|| {
        let kept = last.take().filter(|prepared| prepared.job == *job);
        let prepared = kept.map_or_else(|| Prepared::new(job, drivers), Ok)?;
        let attempt = run(&prepared)?;
        *last = Some(prepared);
        Ok::<_, Box<dyn std::error::Error>>(attempt)
    }));
    let attempt = attempt.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Err(format!("a fault in gfxmatrix itself: {}", text.unwrap_or("a panic")).into())
    });
    attempt.unwrap_or_else(|error| Attempt::new(Verdict::InfraError, error))
}

impl Prepared {
    fn new(job: &Job, drivers: Drivers) -> Result<Self, Box<dyn std::error::Error>> {
        let code = std::fs::read(&job.code).map_err(gfxmatrix_config::Error::io(&job.code))?;
        let target = Target::parse_unlisted(&job.target)?;
        let case: Case = match job.task.clone() {
            Workload::Driver(kind, folder, parameters) => {
                let driver =
                    drivers.iter().find(|driver| driver.kind() == kind).ok_or("unknown kind of suite")?;
                let case = driver.case(&parameters, &folder)?;
                Box::new(move |device, module, pictures| case.run_and_show(device, module, pictures))
            }
            Workload::Kernel(script, role) => {
                let steps = script.steps.iter().map(|step| step.resolve(&script.buffers, &target, &code));
                let calls: Result<Vec<_>, _> = steps.collect();
                Box::new(move |device, module, _| {
                    let calls = calls.as_ref().map_err(|why| DeviceError::Refused(why.clone()))?;
                    script.run(device, module, calls, &role)
                })
            }
        };
        let enabled =
            device::FindingKind::ALL.into_iter().filter(|it| job.checks.contains(&stored_kind(*it)));
        Ok(Self { job: job.clone(), case, code, target, checks: enabled.fold(Checks::NONE, Checks::with) })
    }

    pub fn run(&self, seed: u64, cache: &mut DeviceCache) -> Tried {
        let options = Options { seed, checks: self.checks, ..Options::default() };
        let device = Emulated::with_cache(&self.target, options, Some(std::mem::take(cache)))?;
        let mut device = device.with_threads(self.job.threads);
        let attempt = self.judge(&mut device);
        let (findings, instructions) = (self.convert(device.take_findings()), device.executed_instructions());
        let kernels = device.take_kernels();
        *cache = device.into_cache();
        Ok(Attempt { findings, instructions: Some(instructions), kernels, ..attempt })
    }

    pub fn run_on(&self, gpu: Option<&mut Gpu>) -> Tried {
        let gpu =
            gpu.ok_or(DeviceError::Infrastructure("the device's worker has lost its context".into()))?;
        gpu.begin(&self.target)?;
        let (attempt, kernels) = (self.judge(gpu), gpu.take_kernels());
        Ok(Attempt { launched: !kernels.is_empty() || attempt.verdict == Verdict::Crash, kernels, ..attempt })
    }

    fn judge(&self, device: &mut dyn Device) -> Attempt {
        let (module, mut pictures) = (device.load(&self.code).map_err(Failure::from), Vec::new());
        let failure = module.and_then(|module| (self.case)(device, module, &mut pictures)).err();
        let mut problems = Vec::from_iter(device.take_launch_errors().iter().map(problem));
        let claimed = match &failure {
            None => Verdict::Pass,
            Some(Failure::Skip(_)) => Verdict::Skip,
            Some(Failure::Wrong(_)) => Verdict::Fail,
            Some(Failure::Device(error)) => {
                problems.push(problem(error));
                Verdict::Fail
            }
        };
        let Ruling { verdict, cause, .. } = Ruling::new(claimed, &problems, true);
        let message = cause.map(|cause| cause.message.clone()).or(failure.map(|failure| failure.to_string()));
        let message = self.shorten_paths(&message.unwrap_or_default());
        let encode = |suite::Picture { caption, png }| Picture { caption, png: BASE64_STANDARD.encode(png) };
        let pictures = pictures.into_iter().map(encode).collect();
        Attempt { pictures, launched: true, ..Attempt::new(verdict, message) }
    }

    fn convert(&self, found: Vec<device::Finding>) -> Vec<Finding> {
        let mut sources = Sources::new();
        let convert = |found| {
            let mut found = gfxmatrix_findings::convert(found, &mut sources);
            found.rename_files(|file| shorten(Path::new(file), &self.job.root).display().to_string());
            Finding { level: Level::Error, message: self.shorten_paths(&found.message), ..found }
        };
        found.into_iter().map(convert).collect()
    }

    fn shorten_paths(&self, message: &str) -> String {
        message.replace(&format!("{}/", self.job.root.display()), "")
    }
}

fn problem(error: &DeviceError) -> Problem {
    let kind = match error {
        DeviceError::Refused(_) => ProblemKind::Refused,
        DeviceError::Unsupported(_) => ProblemKind::Unsupported,
        DeviceError::Fault(_) => ProblemKind::Fault,
        DeviceError::Trap(_) => ProblemKind::Trap,
        DeviceError::Hang(_) => ProblemKind::Hang,
        DeviceError::Timeout(_) => ProblemKind::Timeout,
        DeviceError::Infrastructure(_) => ProblemKind::Internal,
    };
    Problem::new(kind, error.to_string(), 0)
}
