//! What the other targets make of a case. They run whether or not they are selected, so that a result
//! does not depend on the selection.

use std::sync::Arc;

use gfxmatrix_build::Product;
use gfxmatrix_build::memo::Memo;
use gfxmatrix_config::{Error, Recipe, Result};
use gfxmatrix_kernel_suite::{Role, Script};
use gfxmatrix_process::{Lost, Worker};
use gfxmatrix_results::{FindingKind, Verdict};
use tempfile::TempDir;

use super::Setting;
use crate::attempt::Attempt;
use crate::worker::{Call, Job, Task};

#[derive(Default)]
pub struct Peers(Memo<Option<Arc<TempDir>>>);

impl Peers {
    /// Each other target that ran the case to its end, with the folder that holds its output.
    pub fn of(&self, worker: &mut Worker, setting: Setting, script: &Script) -> Result<Role> {
        let (Setting { builder, recipe: own, case, .. }, mut peers) = (setting, Vec::new());
        for target in builder.matrix.targets.iter().filter(|_| script.needs_peers()) {
            let recipe = Recipe { target, ..own };
            let place = recipe.place(&case.name);
            let is_peer = target.name != own.target.name && target.target.model().is_some();
            if is_peer && builder.matrix.holds(place, false) {
                let record = || record(worker, Setting { recipe, ..setting }, script);
                let folder = self.0.get(format!("{place:?}"), record)?;
                peers.extend(folder.map(|folder| (target.name.clone(), folder.path().to_owned())));
            }
        }
        Ok(Role::Compare(peers))
    }
}

fn record(worker: &mut Worker, setting: Setting, script: &Script) -> Result<Option<Arc<TempDir>>> {
    let Setting { builder, recipe, case, .. } = setting;
    let Ok(Product::Code(code)) = builder.build(worker, recipe)?.product else { return Ok(None) };
    let folder = builder.cache.scratch()?;
    let task = Task::Kernel(script.clone(), Role::Record(folder.path().to_owned()));
    let job = Job::new(task, &recipe.target.name, &code, builder.matrix.source_root());
    match worker
        .call::<Attempt>(&Call::Attempt(Job { checks: vec![FindingKind::Livelock], ..job }, 0), case.timeout)
    {
        Err(Lost::Interrupted) => Err(Error::Interrupted),
        answer => Ok(answer.is_ok_and(|attempt| attempt.verdict == Verdict::Pass).then(|| folder.into())),
    }
}
