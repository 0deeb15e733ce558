//! The worker's side of a GPU: it loads the vendor's runtime, and keeps a context on one device.

use std::path::PathBuf;

use gfxmatrix_device::{Gpu, Identity, Runtime, RuntimeError, Vendor};
use serde::{Deserialize, Serialize};

/// Where to look for a runtime. The first library that loads is taken.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    pub vendor: Vendor,
    pub libraries: Vec<PathBuf>,
}

/// The devices that a process sees. The error says why there are none.
pub(crate) type Listing = Result<Vec<Identity>, String>;

/// Why a device cannot be used.
#[derive(Serialize, Deserialize)]
pub(crate) enum Refusal {
    Sick(String),
    /// Another process has it, or its memory.
    Busy(String),
    /// The fault does not lie with the device.
    Elsewhere(String),
}

impl From<RuntimeError> for Refusal {
    fn from(error: RuntimeError) -> Self {
        if error.is_busy() { Self::Busy(error.to_string()) } else { Self::Sick(error.to_string()) }
    }
}

pub(super) fn list(Source { vendor, libraries }: &Source) -> Listing {
    let runtime = Runtime::open(*vendor, libraries)?;
    match runtime.devices().map_err(|error| format!("{}: {error}", vendor.library()))? {
        none if none.is_empty() => {
            Err(format!("{} ({}) finds no device", vendor.library(), runtime.version()))
        }
        devices => Ok(devices),
    }
}

/// Opens the one device that this process sees, unless it is open already, and probes it.
pub(super) fn open(
    slot: &mut Option<Gpu>,
    Source { vendor, libraries }: &Source,
) -> Result<Identity, Refusal> {
    let gpu = match slot {
        Some(gpu) => gpu,
        None => {
            let runtime = Runtime::open(*vendor, libraries).map_err(Refusal::Elsewhere)?;
            let identity = runtime.devices()?.into_iter().next();
            let identity =
                identity.ok_or_else(|| Refusal::Sick("the runtime no longer finds it".to_owned()))?;
            slot.insert(Gpu::open(runtime, identity)?)
        }
    };
    match gpu.probe()? {
        true => Ok(gpu.identity().clone()),
        false => Err(Refusal::Sick("memory that it filled reads back wrong".to_owned())),
    }
}
