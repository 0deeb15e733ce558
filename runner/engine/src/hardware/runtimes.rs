//! Where a vendor's runtime may lie, and what each copy says of the devices.

use std::env;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gfxmatrix_config::{Error, Result};
use gfxmatrix_device::{Identity, Vendor};
use gfxmatrix_process::{Environment, Lost, Worker, interrupt};
use itertools::Itertools;

use super::topology;
use crate::worker::{Call, Fault};

/// Between two tries of a runtime that did not answer.
const PAUSE: Duration = Duration::from_millis(500);
/// Within `site-packages`: ROCm's own wheel, and the copy that comes with PyTorch.
const IN_WHEELS: [&str; 2] = ["_rocm_sdk_core/lib", "torch/lib"];

pub(super) fn is_in(vendor: Vendor, folder: &Path) -> bool {
    vendor.library_files().iter().any(|name| folder.join(name).exists())
}

/// The folders to try, the preferred one first. `stacks` holds ROCm folders.
pub(super) fn installed(vendor: Vendor, stacks: &[PathBuf]) -> Vec<PathBuf> {
    let has_runtime = |lib: &PathBuf| vendor == Vendor::Amd && is_in(vendor, lib);
    let lib = |rocm: PathBuf| std::path::absolute(rocm.join("lib")).ok().filter(has_runtime);
    let chosen = env::var_os("ROCM_PATH").and_then(|rocm| lib(rocm.into()));
    let others = [topology::root().join("opt/rocm")].into_iter().chain(stacks.iter().cloned());
    chosen.into_iter().chain([PathBuf::new()]).chain(others.filter_map(lib)).unique().collect()
}

/// The folders with a HIP runtime that pip has installed for the `python3` on `PATH`.
pub(super) fn of_python(timeout: Duration) -> Vec<PathBuf> {
    let command = duct::cmd!("python3", "-c", r"import sys; print(*sys.path, sep='\n')").stderr_null();
    let output = gfxmatrix_process::query(command, timeout).ok().flatten();
    let paths = output.and_then(|output| String::from_utf8(output.stdout).ok()).unwrap_or_default();
    let folders = paths.lines().cartesian_product(IN_WHEELS).map(|(path, lib)| Path::new(path).join(lib));
    folders.filter(|folder| folder.is_absolute() && is_in(Vendor::Amd, folder)).collect()
}

/// Why no device was listed. Of several, the last here tells the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Miss {
    NoRuntime,
    NoDevice,
    Crashed,
    TimedOut,
}

pub(super) type Listed<T> = Result<T, (Miss, String)>;

type Found = Listed<(PathBuf, Vec<Identity>)>;

/// Asks runtimes for their devices, each in a new process, since a runtime may crash or never answer.
#[derive(Clone, Copy)]
pub(super) struct Lister<'a> {
    pub vendor: Vendor,
    pub timeout: Duration,
    pub log: Option<&'a Path>,
}

impl Lister<'_> {
    pub fn list(self, folder: &Path, environment: &Environment) -> Result<Listed<Vec<Identity>>> {
        let mut worker = Worker::new(self.log, environment.clone(), Some(self.timeout));
        let unanswered = |lost| format!("{} did not list it: {lost}", self.vendor.library());
        let (miss, cause) = match worker.call(&Call::ListGpus(self.vendor, folder.into()), self.timeout) {
            Ok(Ok(devices)) => return Ok(Ok(devices)),
            Ok(Err((Fault::Elsewhere, cause))) => (Miss::NoRuntime, cause),
            Ok(Err((_, cause))) => (Miss::NoDevice, cause),
            Err(Lost::Interrupted) => return Err(Error::Interrupted),
            Err(lost @ Lost::Broken(_)) => (Miss::NoRuntime, lost.to_string()),
            Err(lost @ Lost::Died(_)) => (Miss::Crashed, unanswered(lost)),
            Err(lost @ Lost::TimedOut(_)) => (Miss::TimedOut, unanswered(lost)),
        };
        let place = if folder.is_absolute() { format!("in {}, ", folder.display()) } else { String::new() };
        Ok(Err((miss, place + &cause)))
    }

    /// The first runtime that lists a device. One that is too old for a GPU leaves it out, and a later one may not.
    pub fn find(self, folders: impl Iterator<Item = PathBuf>, environment: &Environment) -> Result<Found> {
        let mut misses = Vec::new();
        for folder in folders {
            match self.list(&folder, environment)? {
                Ok(devices) => return Ok(Ok((folder, devices))),
                Err(miss) => misses.push(miss),
            }
        }
        let worst = misses.iter().map(|it| it.0).max().unwrap_or(Miss::NoRuntime);
        Ok(Err((worst, misses.iter().map(|it| &it.1).join("; "))))
    }
}

/// Repeats `ask` for up to `patience`. While any AMD GPU resets, the driver turns away every new process.
pub(super) fn outlast_reset<T>(
    patience: Duration,
    mut ask: impl FnMut() -> Result<T>,
    may_be_reset: impl Fn(&T) -> bool,
) -> Result<T> {
    let started = Instant::now();
    loop {
        let answer = ask()?;
        if !may_be_reset(&answer) || started.elapsed() >= patience {
            return Ok(answer);
        }
        if interrupt::is_raised_within(PAUSE) {
            return Err(Error::Interrupted);
        }
    }
}
