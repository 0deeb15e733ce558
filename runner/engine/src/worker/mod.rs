//! What a worker does beyond running commands: attempts at code objects, on the emulator or on a GPU.

mod gpu;
mod job;
mod launches;

use std::io;

use gfxmatrix_config::Drivers;
use gfxmatrix_device::Identity;
use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;
use job::Jobs;

pub use gpu::{Listing, Refusal, Source};
pub use job::{Job, Task};

/// Each is answered by the `Reply` of its kind.
#[derive(Serialize, Deserialize)]
pub enum Call {
    /// With its seed.
    Attempt(Job, u64),
    AttemptOnGpu(Job),
    ListGpus(Source),
    OpenGpu(Source),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Reply {
    Attempt(Box<Attempt>),
    Gpus(Listing),
    Gpu(Result<Identity, Refusal>),
}

/// Runs a worker. The caller must exit when this returns, since work may still be going on.
pub fn serve(drivers: Drivers) -> io::Result<()> {
    let new_handler = move || {
        let (mut jobs, mut gpu) = (Jobs::new(drivers), None);
        move |call| match call {
            Call::Attempt(job, seed) => Reply::Attempt(jobs.attempt(&job, |it| it.run(seed)).into()),
            Call::AttemptOnGpu(job) => {
                Reply::Attempt(jobs.attempt(&job, |it| it.run_on(gpu.as_mut())).into())
            }
            Call::ListGpus(source) => Reply::Gpus(gpu::list(&source)),
            Call::OpenGpu(source) => Reply::Gpu(gpu::open(&mut gpu, &source)),
        }
    };
    gfxmatrix_process::serve(new_handler, |call| matches!(call, Call::ListGpus(_) | Call::OpenGpu(_)))
}
