//! Builds without running anything, as `build` and Slurm's submitting side do.

use std::path::Path;
use std::sync::OnceLock;

use gfxmatrix_build::{Builder, Built, Wanted, write_bundle};
use gfxmatrix_config::{Plan, Result};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Build, Policy};

use crate::observer::Observer;
use crate::queue::{self, Executor, Update, Work};

struct Builds<'a>(&'a Builder<'a>, Vec<(Wanted<'a>, OnceLock<Built>)>);

impl Executor for Builds<'_> {
    fn build(&self, worker: &mut Worker, number: usize) -> Result<Option<Build>> {
        let ((recipe, is_diagnosis), slot) = &self.1[number];
        let built = self.0.build(worker, *recipe, *is_diagnosis)?;
        Ok(Some(slot.get_or_init(|| built).record.clone()))
    }
}

/// The builds come back in the plan's order. With `bundle`, that folder gets one.
pub fn build(plan: &Plan, bundle: Option<&Path>, jobs: usize, to: &mut dyn Observer) -> Result<Vec<Build>> {
    let builder = &Builder::new(plan.matrix, &plan.recipes)?;
    to.restart(plan.recipes.len(), 0);
    let mut build_all = |wanted: &[Wanted]| {
        let builds = Builds(builder, wanted.iter().map(|it| (*it, OnceLock::new())).collect());
        let (policy, pools) = (&Policy::default(), vec![jobs.min(wanted.len())]);
        let work = Work { policy, pools, builds: vec![Vec::new(); wanted.len()], hunted: Default::default() };
        queue::serve(&builds, &work, |update| {
            match update {
                Update::Built(number, build) if number < plan.recipes.len() => to.built(&build),
                _ => {}
            }
            Ok(())
        })?;
        queue::unless_interrupted(builds.1.into_iter().filter_map(|(_, slot)| slot.into_inner()).collect())
    };
    let Some(folder) = bundle else {
        let built: Vec<Built> = build_all(&Vec::from_iter(plan.recipes.iter().map(|it| (*it, false))))?;
        return Ok(built.into_iter().map(|it| it.record).collect());
    };
    write_bundle(builder, plan, folder, build_all)
}
