//! What one job is to run, and the job's own side of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use gfxmatrix_build::{json, load_bundle};
use gfxmatrix_config::{Drivers, Error, Matrix, Plan, Result, TestId, bail};
use gfxmatrix_engine::share::{Key, key};
use gfxmatrix_engine::{Observer, RunOptions, Share, Unfinished, run};
use gfxmatrix_process::interrupt;
use serde::{Deserialize, Serialize};

pub(super) const FILE_NAME: &str = "batch.json";
/// Tells a job that its cells have gone elsewhere. Slurm cannot, once it has lost the node.
const STOP: &str = "stop";
const STOP_POLL: Duration = Duration::from_secs(1);

/// What all jobs of a run have in common.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Staging {
    pub bundle: PathBuf,
    pub cache: PathBuf,
    /// The targets whose GPUs the cluster has.
    pub gpus: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Batch {
    #[serde(flatten)]
    pub(super) stage: Staging,
    /// Each with those of its tests that are done.
    pub(super) cells: Vec<(Key, HashSet<TestId>)>,
    /// What earlier jobs had come to, of each cell's tests.
    #[serde(default)]
    pub(super) unfinished: Vec<(Key, Unfinished)>,
    /// How many jobs have tried these cells in vain.
    pub(super) tries: u32,
    pub(super) avoided_nodes: Vec<String>,
}

pub(super) fn dismiss(folder: &Path) -> Result<()> {
    fs::write(folder.join(STOP), "").map_err(Error::io(folder))
}

pub(super) fn is_dismissed(folder: &Path) -> bool {
    folder.join(STOP).exists()
}

impl Batch {
    pub fn read(folder: &Path) -> Result<Self> {
        json::read(&folder.join(FILE_NAME))
    }

    pub fn matrix(&self, drivers: Drivers) -> Result<Matrix> {
        load_bundle(&self.stage.bundle, &self.stage.cache, drivers)
    }

    /// Runs its cells of `plan` into `folder`, which is also where it was read from.
    pub fn run(self, plan: &Plan, folder: &Path, options: RunOptions, to: &mut dyn Observer) -> Result<()> {
        let mut plan = plan.assuming(&self.stage.gpus);
        let (done, unfinished) = (self.cells.into_iter().collect(), self.unfinished.into_iter().collect());
        let share = Share { whole: None, done, unfinished, ..options.share };
        let wanted: HashSet<_> = share.done.keys().cloned().collect();
        plan.retain(|_, planned| wanted.contains(&key(&planned.cell)));
        if plan.cells.len() != wanted.len() {
            bail!(Infrastructure, "the bundle lacks some of this job's cells");
        } else if is_dismissed(folder) {
            return Ok(());
        }
        let watched = folder.to_owned();
        thread::spawn(move || {
            while !is_dismissed(&watched) && watched.exists() {
                thread::sleep(STOP_POLL);
            }
            interrupt::raise();
        });

        run(plan, &RunOptions { out: Some(folder.to_owned()), resume: false, share, ..options }, to).map(drop)
    }
}
