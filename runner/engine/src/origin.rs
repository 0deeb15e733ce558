//! What a run started from, beyond its header: enough to tell later whether its results still hold.

use std::collections::BTreeMap;
use std::path::Path;

use gfxmatrix_build::sources::{self, Listing, Stamp, kinds, name_of};
use gfxmatrix_build::{Builder, Used, check_out, compiler_variables, digest, file_digest, json};
use gfxmatrix_config::{Matrix, Plan, Result, Source};
use gfxmatrix_process::interrupt;
use gfxmatrix_results::Build;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "origin.json";

#[derive(Default, Serialize, Deserialize)]
struct Origin {
    files: Listing,
    /// A digest for each installed folder and for each of the compilers' variables.
    surroundings: BTreeMap<String, String>,
    /// What earlier runs seem to have written. This run proves that by writing it again.
    leftovers: BTreeMap<String, Stamp>,
    /// Untracked files that count only if the run reads them.
    unread: BTreeMap<String, Stamp>,
    /// A digest of the dates of all that git tracks.
    tracked: Option<String>,
}

impl Origin {
    fn read(folder: &Path) -> Option<Self> {
        json::read(&folder.join(FILE_NAME)).ok()
    }

    fn of(plan: &Plan, builder: &Builder) -> Self {
        let (root, survey) = (&plan.matrix.root, builder.watcher.survey());
        let folders =
            plan.recipes.iter().flat_map(|it| sources::installed_for(it.version, it.toolchain, root));
        let folders = folders.unique().map(|it| (name_of(&it, root), builder.watcher.installed_state(&it)));
        let variables =
            compiler_variables().into_iter().map(|it| (format!("${}", it.0), digest(it.1.as_bytes())));
        let (surroundings, tracked) = (folders.chain(variables).collect(), Some(survey.tracked.dates()));
        let (leftovers, unread) = (survey.outputs.clone(), survey.unread.clone());
        Self { files: survey.sources.clone(), leftovers, unread, surroundings, tracked }
    }
}

/// A bundle cannot change, so its runs need none.
pub(crate) fn store(plan: &Plan, builder: &Builder, folder: &Path) -> Result<()> {
    let origin = plan.matrix.bundle.is_none().then(|| Origin::of(plan, builder));
    origin.map_or(Ok(()), |origin| json::write(&folder.join(FILE_NAME), &origin))
}

/// Whether the run in `folder`, which is ending, may have used sources that its commit lacks.
pub(crate) fn was_edited(builder: &Builder, folder: &Path, was_killed: bool) -> bool {
    if builder.matrix.bundle.is_some() {
        return false;
    }
    let (Origin { leftovers, tracked, .. }, survey) =
        (Origin::read(folder).unwrap_or_default(), builder.watcher.survey());
    // The rest of an interrupted run may yet write them.
    let leftovers = if interrupt::is_raised() { BTreeMap::new() } else { leftovers };
    tracked.is_some_and(|then| was_killed && then != survey.tracked.dates())
        || survey.was_edited(&builder.matrix.root, &leftovers)
}

/// The first source that differs from what the run in `folder`, with these builds, had.
pub fn change(plan: &Plan, builder: &Builder, folder: &Path, builds: &[Build]) -> Result<Option<String>> {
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
        let is_output = |name: &str| survey.outputs.contains_key(name) || survey.logs.contains(name);
        let has_moved = |name: &&String| match then.unread.get(*name) {
            Some(stamp) => Stamp::of(&plan.matrix.root.join(name)) != Some(*stamp),
            None => true,
        };
        let read = then.unread.keys().filter(|name| survey.discovered.contains(*name));
        let added = now.unread.iter().filter(|(name, stamp)| {
            let file = plan.matrix.root.join(name);
            !then.unread.contains_key(*name)
                && survey.tracked.has_data_like(&file)
                && !kinds::is_report(&file, stamp.size)
        });
        let mut changes =
            now.files.changes_since(&then.files).chain(read).chain(added.map(|it| it.0)).filter(has_moved);
        changes.find(|name| !is_output(name)).or(other).cloned()
    };
    let in_steps = || Used::change(&builder.watcher, folder);
    if let Some(name) = edited.map(|(file, _)| file.clone()).or_else(in_origin).or_else(in_steps) {
        return Ok(Some(format!("{name} differs")));
    }
    Ok(moved_libraries(plan.matrix, builds)?.first().map(|(it, now)| format!("{it} has moved to {now}")))
}

/// The library versions that these builds took from git at another commit than today's, each with today's.
pub fn moved_libraries(matrix: &Matrix, builds: &[Build]) -> Result<Vec<(String, String)>> {
    let mut moved = Vec::new();
    for build in builds.iter().unique_by(|build| (&build.suite, &build.library)) {
        let suite = matrix.suites.iter().find(|suite| suite.name == build.suite);
        let version = suite.and_then(|suite| suite.versions.iter().find(|it| it.label == build.library));
        let then = build.library_source.as_ref().and_then(|source| source.revision.as_ref());
        let Some((Source::Git(url, rev), then)) = version.map(|it| &it.source).zip(then) else { continue };
        let now = if rev == then { rev.clone() } else { check_out(matrix, url, rev)?.0 };
        moved.extend((now != *then).then(|| (build.library.clone(), now)));
    }
    Ok(moved.into_iter().unique().collect())
}
