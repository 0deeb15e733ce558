//! The worker's side of a GPU: it loads the vendor's runtime, and keeps a context on one device.

use std::path::Path;

use gfxmatrix_device::{Gpu, Identity, Runtime, RuntimeError, Vendor};
use serde::{Deserialize, Serialize};

/// The devices that a process sees.
type Listing = Result<Vec<Identity>, Refusal>;

/// Why a device cannot be used.
pub type Refusal = (Fault, String);

/// Where the fault lies.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// It answers, and wrongly. It is quarantined, for every run until someone clears it.
    Card,
    /// It does not answer, which a reset of any GPU of the host may explain.
    Unclear,
    /// Not with the device, as when no runtime loads, or another process has its memory.
    Elsewhere,
}

fn refusal(error: RuntimeError) -> Refusal {
    (if error.is_busy() { Fault::Elsewhere } else { Fault::Unclear }, error.to_string())
}

/// The first of the vendor's libraries that loads is taken.
fn load(vendor: Vendor, folder: &Path) -> Result<Runtime, Refusal> {
    let libraries = Vec::from_iter(vendor.library_files().iter().map(|name| folder.join(name)));
    Runtime::open(vendor, &libraries).map_err(|cause| (Fault::Elsewhere, cause))
}

pub(super) fn list(vendor: Vendor, folder: &Path) -> Listing {
    devices(vendor, &load(vendor, folder)?, |it| (Fault::Unclear, format!("{}: {it}", vendor.library())))
}

/// There is at least one.
fn devices(vendor: Vendor, runtime: &Runtime, refuse: impl Fn(RuntimeError) -> Refusal) -> Listing {
    let none = || (Fault::Unclear, format!("{} ({}) finds no device", vendor.library(), runtime.version()));
    Some(runtime.devices().map_err(refuse)?).filter(|all| !all.is_empty()).ok_or_else(none)
}

/// Opens the one device that this process sees, unless it is open already, and probes it.
pub(super) fn open(slot: &mut Option<Gpu>, vendor: Vendor, folder: &Path) -> Result<Identity, Refusal> {
    let gpu = match slot {
        Some(gpu) => gpu,
        None => {
            let runtime = load(vendor, folder)?;
            let identity = devices(vendor, &runtime, refusal)?.swap_remove(0);
            slot.insert(Gpu::open(runtime, identity).map_err(refusal)?)
        }
    };
    let wrong = || (Fault::Card, "memory that it filled reads back wrong".to_owned());
    gpu.probe().map_err(refusal)?.then(|| gpu.identity().clone()).ok_or_else(wrong)
}
