//! The worker's side of a GPU: it loads the vendor's runtime, and keeps a context on one device.

use std::path::Path;

use gfxmatrix_device::{Gpu, Identity, Runtime, RuntimeError, Vendor};
use serde::{Deserialize, Serialize};

/// The devices that a process sees.
type Listing = Result<Vec<Identity>, Refusal>;

/// Why a device cannot be used.
#[derive(Serialize, Deserialize)]
pub enum Refusal {
    /// It answers, and wrongly.
    Sick(String),
    /// It does not answer, which a reset of any GPU of the host may explain.
    Silent(String),
    /// The fault does not lie with the device, as when no runtime loads, or another process has its memory.
    Elsewhere(String),
}

impl Refusal {
    pub fn into_cause(self) -> String {
        let (Self::Sick(cause) | Self::Silent(cause) | Self::Elsewhere(cause)) = self;
        cause
    }
}

impl From<RuntimeError> for Refusal {
    fn from(error: RuntimeError) -> Self {
        if error.is_busy() { Self::Elsewhere(error.to_string()) } else { Self::Silent(error.to_string()) }
    }
}

/// The first of the vendor's libraries that loads is taken.
fn load(vendor: Vendor, folder: &Path) -> Result<Runtime, Refusal> {
    let libraries = Vec::from_iter(vendor.library_files().iter().map(|name| folder.join(name)));
    Runtime::open(vendor, &libraries).map_err(Refusal::Elsewhere)
}

pub(super) fn list(vendor: Vendor, folder: &Path) -> Listing {
    devices(vendor, &load(vendor, folder)?, |it| Refusal::Silent(format!("{}: {it}", vendor.library())))
}

/// There is at least one.
fn devices(vendor: Vendor, runtime: &Runtime, refuse: impl Fn(RuntimeError) -> Refusal) -> Listing {
    let none = || Refusal::Silent(format!("{} ({}) finds no device", vendor.library(), runtime.version()));
    Some(runtime.devices().map_err(refuse)?).filter(|all| !all.is_empty()).ok_or_else(none)
}

/// Opens the one device that this process sees, unless it is open already, and probes it.
pub(super) fn open(slot: &mut Option<Gpu>, vendor: Vendor, folder: &Path) -> Result<Identity, Refusal> {
    let gpu = match slot {
        Some(gpu) => gpu,
        None => {
            let runtime = load(vendor, folder)?;
            let identity = devices(vendor, &runtime, Refusal::from)?.swap_remove(0);
            slot.insert(Gpu::open(runtime, identity)?)
        }
    };
    let wrong = || Refusal::Sick("memory that it filled reads back wrong".to_owned());
    gpu.probe()?.then(|| gpu.identity().clone()).ok_or_else(wrong)
}
