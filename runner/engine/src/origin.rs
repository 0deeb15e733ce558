//! What a run started from, beyond its header: enough to tell later whether its results still hold.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gfxmatrix_build::sources::{self, Listing, Stamp, name_of};
use gfxmatrix_build::{Builder, check_out, compiler_variables, digest, file_digest, json};
use gfxmatrix_config::{Error, Matrix, Plan, Source};
use gfxmatrix_process::interrupt;
use gfxmatrix_results::Build;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "origin.json";

#[derive(Serialize, Deserialize)]
struct Origin {
    files: Listing,
    /// A digest for each installed folder and for each of the compilers' variables.
    surroundings: BTreeMap<String, String>,
    /// Code that earlier runs seem to have written. This run proves that by writing it again.
    #[serde(default)]
    leftovers: BTreeMap<String, Stamp>,
}

impl Origin {
    fn read(folder: &Path) -> Option<Self> {
        json::read(&folder.join(FILE_NAME)).ok()
    }

    fn of(plan: &Plan, builder: &Builder) -> Self {
        let root = &plan.matrix.root;
        let folders = plan
            .recipes
            .iter()
            .flat_map(|recipe| sources::installed_for(recipe.version, recipe.toolchain, root));
        let folders = folders
            .unique()
            .map(|folder: PathBuf| (name_of(&folder, root), builder.watcher.installed_state(&folder)));
        let variables = compiler_variables()
            .into_iter()
            .map(|(name, value)| (format!("${name}"), digest(value.as_bytes())));
        Self {
            files: builder.watcher.survey().sources.clone(),
            leftovers: builder.watcher.survey().leftovers(root),
            surroundings: folders.chain(variables).collect(),
        }
    }
}

/// A bundle cannot change, so its runs need none.
pub(crate) fn store(plan: &Plan, builder: &Builder, folder: &Path) -> Result<(), Error> {
    if plan.matrix.bundle.is_some() {
        Ok(())
    } else {
        json::write(&folder.join(FILE_NAME), &Origin::of(plan, builder))
    }
}

/// Whether the run in `folder`, which is ending, may have used sources that its commit lacks.
pub(crate) fn was_edited(builder: &Builder, folder: &Path) -> bool {
    // The rest of an interrupted run may yet write them.
    let origin = Origin::read(folder).filter(|_| !interrupt::is_raised());
    let leftovers = origin.map(|origin| origin.leftovers).unwrap_or_default();
    builder.matrix.bundle.is_none() && builder.watcher.survey().was_edited(&builder.matrix.root, &leftovers)
}

/// The first source that differs from what the run in `folder`, with these builds, had.
pub(crate) fn changed_source(
    plan: &Plan,
    builder: &Builder,
    folder: &Path,
    builds: &[Build],
) -> Result<Option<String>, Error> {
    if plan.matrix.bundle.is_some() {
        return Ok(None);
    }
    let mut read = builds.iter().flat_map(|build| &build.sources).unique();
    let edited = read.find(|(file, then)| file_digest(&plan.matrix.root.join(file)).as_ref() != Some(then));
    let in_origin = || {
        let (then, now) = (Origin::read(folder)?, Origin::of(plan, builder));
        let mut names = then.surroundings.keys().chain(now.surroundings.keys());
        let other = names.find(|name| then.surroundings.get(*name) != now.surroundings.get(*name));
        let survey = builder.watcher.survey();
        let is_output = |name: &str| survey.outputs().contains_key(name) || survey.is_log(name);
        now.files.changes_since(&then.files).find(|name| !is_output(name)).or(other).cloned()
    };
    match edited.map(|(file, _)| file.clone()).or_else(in_origin) {
        Some(name) => Ok(Some(format!("{name} differs"))),
        None => Ok(moved_libraries(plan.matrix, builds)?
            .first()
            .map(|(library, now)| format!("{library} has moved to {now}"))),
    }
}

/// The library versions that these builds took from git at another commit than today's, each with today's.
pub fn moved_libraries(matrix: &Matrix, builds: &[Build]) -> Result<Vec<(String, String)>, Error> {
    let mut moved = Vec::new();
    for build in builds.iter().unique_by(|build| (&build.suite, &build.library)) {
        let versions =
            matrix.suites.iter().filter(|suite| suite.name == build.suite).flat_map(|suite| &suite.versions);
        let source = versions.into_iter().find(|version| version.label == build.library).map(|it| &it.source);
        let then = build.library_source.as_ref().and_then(|source| source.revision.as_ref());
        if let (Some(Source::Git { url, rev }), Some(then)) = (source, then)
            && rev != then
        {
            let (now, _) = check_out(matrix, url, rev)?;
            moved.extend((now != *then).then(|| (build.library.clone(), now)));
        }
    }
    Ok(moved.into_iter().unique().collect())
}
