//! Spreads a plan over machines: shards, merging, CI jobs and Slurm.

mod jobs;
mod merge;
mod shard;
mod slurm;

pub use jobs::{CiJob, ci_jobs};
pub use merge::merge;
pub use shard::{parse_shard, take_shard, times_in};
pub use slurm::{BATCH_FLAG, Batch, run_on_slurm};
