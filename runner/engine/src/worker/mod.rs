//! What a worker does beyond running commands: attempts at code objects, on the emulator or on a GPU.

mod gpu;
mod job;

use std::io;
use std::path::PathBuf;

use gfxmatrix_config::Drivers;
use gfxmatrix_device::{DeviceCache, Vendor};
use serde::{Deserialize, Serialize};
use serde_json::json;

use job::attempt;

pub use gpu::{Fault, Refusal};
pub use job::{Job, Workload};

/// A folder is that of the vendor's runtime. An empty one leaves the search to the loader.
#[derive(Serialize, Deserialize)]
pub enum Call {
    /// With its seed.
    Attempt(Job, u64),
    AttemptOnGpu(Job),
    ListGpus(Vendor, PathBuf),
    OpenGpu(Vendor, PathBuf),
}

/// Runs a worker. The caller must exit when this returns, since work may still be going on.
pub fn serve(drivers: Drivers) -> io::Result<()> {
    let new_handler = move || {
        let (mut last, mut gpu, mut cache) = (None, None, DeviceCache::default());
        move |call| match call {
            Call::Attempt(job, seed) => {
                json!(attempt(&mut last, &job, drivers, &mut |it| it.run(seed, &mut cache)))
            }
            Call::AttemptOnGpu(job) => {
                json!(attempt(&mut last, &job, drivers, &mut |it| it.run_on(gpu.as_mut())))
            }
            Call::ListGpus(vendor, folder) => json!(gpu::list(vendor, &folder)),
            Call::OpenGpu(vendor, folder) => json!(gpu::open(&mut gpu, vendor, &folder)),
        }
    };
    gfxmatrix_process::serve(new_handler, |call| matches!(call, Call::ListGpus(..) | Call::OpenGpu(..)))
}
