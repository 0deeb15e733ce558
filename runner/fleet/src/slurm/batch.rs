//! What one job is to run, and the job's own side of it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use gfxmatrix_build::{json, load_bundle};
use gfxmatrix_config::{Drivers, Error, Matrix, Plan};
use gfxmatrix_engine::share::{Key, key};
use gfxmatrix_engine::{Observer, RunOptions, Share, run};
use gfxmatrix_process::interrupt;
use gfxmatrix_results::Outcome;
use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "batch.json";
/// Tells a job that its cells have gone elsewhere. Slurm cannot, once it has lost the node.
pub(super) const STOP: &str = "stop";
const STOP_POLL: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub(super) bundle: PathBuf,
    pub(super) cache: PathBuf,
    /// The targets whose GPUs the cluster has.
    pub(super) gpus: Vec<String>,
    /// Each with those of its tests that are done.
    pub(super) cells: Vec<(Key, HashSet<String>)>,
    /// What earlier jobs had come to, of each cell's tests.
    #[serde(default)]
    pub(super) unfinished: Vec<(Key, BTreeMap<String, Option<Outcome>>)>,
    /// How many jobs have tried these cells in vain.
    pub(super) tries: u32,
    pub(super) avoided_nodes: Vec<String>,
}

pub(super) fn dismiss(folder: &Path) -> Result<(), Error> {
    fs::write(folder.join(STOP), "").map_err(Error::io(folder))
}

pub(super) fn is_dismissed(folder: &Path) -> bool {
    folder.join(STOP).exists()
}

impl Batch {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        json::read(&folder.join(FILE_NAME))
    }

    pub(super) fn write(&self, folder: &Path) -> Result<(), Error> {
        json::write(&folder.join(FILE_NAME), self)
    }

    pub fn matrix(&self, drivers: Drivers) -> Result<Matrix, Error> {
        load_bundle(&self.bundle, &self.cache, drivers)
    }

    /// Runs its cells of `plan` into `folder`, which is also where it was read from.
    pub fn run(
        self,
        plan: &Plan,
        folder: &Path,
        options: RunOptions,
        observer: &mut dyn Observer,
    ) -> Result<(), Error> {
        let mut plan = plan.assuming(&self.gpus);
        let (done, unfinished) = (self.cells.into_iter().collect(), self.unfinished.into_iter().collect());
        let share = Share { whole: None, done, unfinished, ..options.share };
        let wanted: HashSet<_> = share.done.keys().cloned().collect();
        plan.retain(|_, planned| wanted.contains(&key(&planned.cell)));
        if plan.cells.len() != wanted.len() {
            return Err(Error::Infrastructure("the bundle lacks some of this job's cells".to_owned()));
        }
        if is_dismissed(folder) {
            return Ok(());
        }
        let watched = folder.to_owned();
        thread::spawn(move || {
            while !is_dismissed(&watched) && watched.exists() {
                thread::sleep(STOP_POLL);
            }
            interrupt::raise();
        });
        observer.restart(plan.recipes.len(), plan.cells.len());
        run(plan, &RunOptions { out: Some(folder.to_owned()), resume: false, share, ..options }, observer)
            .map(drop)
    }
}
