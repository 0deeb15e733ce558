//! Divides a plan into jobs for a CI system.

use std::num::NonZero;

use gfxmatrix_config::{DeviceChoice, Plan, Result};
use gfxmatrix_engine::share::place;
use gfxmatrix_results::{Evidence, TargetInfo};
use itertools::Itertools;
use serde::Serialize;

use crate::shard::targets_matching;

const CPU_RUNNER: &str = "cpu";

/// The last three are the values of `--shard`, `--shard-target` and `--device`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CiJob {
    /// Fit for a file or an artifact.
    pub name: String,
    /// The label of the machines that it needs: a processor, or `cpu`.
    pub runner: String,
    pub shard: String,
    pub targets: String,
    pub device: &'static str,
}

/// Up to `shards` jobs for each processor whose targets need a GPU or match `gpus`, and as many for all the rest.
pub fn ci_jobs(plan: &Plan, gpus: &[String], shards: NonZero<usize>) -> Result<Vec<CiJob>> {
    let (gpus, used) = (targets_matching(plan, gpus)?, plan.targets());
    let runner_of = |TargetInfo { name, required_evidence, .. }: &TargetInfo| {
        let wants_gpu =
            plan.is_promised_gpus || *required_evidence == Evidence::Hardware || gpus.contains(name);
        let processor = name.split(':').next().filter(|_| wants_gpu && plan.device != DeviceChoice::Emulator);
        processor.unwrap_or(CPU_RUNNER).to_owned()
    };
    let mut jobs = Vec::new();
    for runner in used.iter().map(runner_of).unique() {
        let targets =
            used.iter().filter(|it| runner_of(it) == runner).map(|it| it.name.clone()).collect_vec();
        let cells = || plan.cells.iter().filter(|planned| targets.contains(&planned.cell.target));
        let places = cells().map(|planned| place(&planned.cell)).unique().count();
        let count =
            if cells().any(|it| it.case.lists_tests()) { shards.get() } else { shards.get().min(places) };
        // A GPU job must fail on a runner that has lost its GPU, and not pass on the emulator.
        let device = match plan.device {
            _ if runner == CPU_RUNNER => "emulator",
            DeviceChoice::Hardware => "hardware",
            DeviceChoice::Both => "gpu-and-emulator",
            _ => "gpu",
        };
        jobs.extend((1..=count).map(|index| CiJob {
            name: format!("{runner}-{index}"),
            runner: runner.clone(),
            shard: format!("{index}/{count}"),
            targets: targets.join(","),
            device,
        }));
    }
    Ok(jobs)
}
