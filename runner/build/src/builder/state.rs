//! Decides whether steps can be spared, can go on from what they made last time, or must start anew.
//!
//! Build systems go by dates, and know only what their rules list. So their folder is kept only across changes
//! that they are sure to notice.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use gfxmatrix_config::{Error, Steps};
use gfxmatrix_process::Worker;
use serde::{Deserialize, Serialize};

use super::in_tree::{self, InTree};
use super::products::{self, Products};
use super::watch::Watcher;
use super::{Failure, steps, variables};
use crate::context::Context;
use crate::json;
use crate::sources::{Listing, Named, Stamp, Stamps, kinds, mentioned_by, name_of};

/// It is empty while the steps run, so steps that were cut short leave no state.
const FILE_NAME: &str = "state.json";

/// Steps, and all that they depend on.
pub(super) struct Job<'a> {
    pub steps: &'a Steps,
    pub context: &'a Context,
    /// Where they run.
    pub folder: &'a Path,
    /// Holds `{build}` and `{prefix}`.
    pub home: &'a Path,
    /// Stands for what is installed. Any change to that calls for a new start.
    pub installed: String,
    pub sources: Stamps,
    /// They need not run while nothing changes.
    pub may_spare: bool,
}

/// How things stood when the steps last ran.
#[derive(Default, Serialize, Deserialize)]
struct State {
    tools: String,
    sources: Listing,
    /// What the compilers said that they read, and what the sources mention, wherever it lies.
    dependencies: BTreeSet<String>,
    products: Products,
    in_tree: String,
    has_failed: bool,
}

impl State {
    /// Whether a build system can be expected to notice this change.
    fn is_ordinary(&self, name: &str, now: &Listing) -> bool {
        let is_newer = now.0.get(name).is_some_and(|file| Some(file.stamp.modified) > self.products.newest);
        let is_edit = is_newer && self.sources.0.contains_key(name);
        is_edit && kinds::is_compiled(name.as_ref()) && self.products.tracks_headers
    }
}

/// Returns whether the steps were spared.
pub(super) fn bring_up_to_date(watcher: &Watcher, worker: &mut Worker, job: Job) -> Result<bool, Failure> {
    let (home, root) = (job.home, &watcher.matrix.root);
    let (_lock, path) = (steps::lock(home)?, home.join(FILE_NAME));
    let lines: Vec<_> = job.steps.commands.iter().map(|line| job.context.values.words(line)).collect();
    let folders = variables::FOLDERS.iter().filter_map(|name| std::env::var(name).ok());
    let flags = job.context.names().chain(variables::inherited().into_keys());
    let flags = flags.filter(|name| {
        name.ends_with("FLAGS") || name.ends_with("_FILE") || variables::FOLDERS.contains(&&**name)
    });
    let words =
        lines.iter().flatten().cloned().chain(folders).chain(flags.filter_map(|name| job.context.get(&name)));
    let words: Vec<_> = words.collect();
    let find_named = || Named::by(words.iter().cloned(), job.folder, root, &watcher.cache);
    let named = find_named();

    let not_sources = watcher.not_sources();
    let is_watched = |folder: &PathBuf| {
        not_sources.iter().any(|it| folder.starts_with(it))
            || job.sources.keys().any(|it| it.starts_with(folder))
    };
    let far = named.installed.iter().filter(|it| !is_watched(it)).map(|it| watcher.installed_state(it));
    let tools: String =
        far.chain([job.installed, variables::of_steps(&lines, job.context, job.folder)]).collect();
    let then =
        json::read::<State>(&path).ok().filter(|then| then.tools == tools && then.products.are_intact(home));
    let (is_known, then) = (then.is_some(), then.unwrap_or_default());

    let mut stamps = (*watcher.code_around(job.folder)).clone();
    stamps.extend(watcher.without_outputs(named.stamps(&not_sources)).into_iter().chain(job.sources));
    stamps.retain(|file, stamp| {
        // The survey has the reports that git tracks, or that the configuration names.
        let is_report = || {
            !watcher.survey().sources.0.contains_key(&name_of(file, root))
                && kinds::is_report(file, stamp.size)
        };
        named.files.contains(file) || !(watcher.is_configuration(file) || is_report())
    });
    stamps.extend(stamps_of(&then.dependencies));
    let mut sources = Listing::new(stamps, root, &[&then.sources, &watcher.survey().sources]);

    let changes: Vec<_> = sources.changes_since(&then.sources).collect();
    let find_in_tree = || InTree::find(watcher, &words, &find_named(), job.folder);
    let is_undisturbed = is_known && find_in_tree().state() == then.in_tree;
    if is_undisturbed && job.may_spare && changes.is_empty() && !then.has_failed {
        return Ok(true);
    }
    // If only another try has been asked for, what is left of the last one may be why it failed.
    let goes_on = is_known
        && !(then.has_failed && changes.is_empty())
        && changes.iter().all(|name| then.is_ordinary(name, &sources));
    let edited: Vec<_> = changes.iter().filter_map(|name| Some(sources.0.get(*name)?.stamp)).collect();
    let files = changes.iter().map(|name| root.join(name)).collect();
    let mentioned = mentioned_by(files, job.folder, root, &not_sources, &watcher.cache);

    fs::write(&path, "").map_err(Error::io(&path))?;
    let started = Stamp::of(&path).map_or(0, |stamp| stamp.changed);
    let mut run = |is_anew: bool| {
        if is_anew {
            products::discard(home).map_err(Error::io(home))?;
        }
        if is_anew || !is_undisturbed {
            find_in_tree().outdate().map_err(Error::io(job.folder))?;
        }
        steps::run(worker, job.steps, job.context, job.folder)?;
        in_tree::refuse_old_settings(watcher, &find_named().cmake_folders()).map(|()| Products::of(home))
    };
    let made = run(!goes_on).and_then(|made| {
        let is_proven = || {
            made.tracks_headers
                && made.are_relinked(&then.products, home)
                && products::have_followed(home, job.folder, &edited)
        };
        if goes_on && !edited.is_empty() && !is_proven() { run(true) } else { Ok(made) }
    });
    let mut dependencies = then.dependencies;
    dependencies.extend(products::dependencies(home, job.folder, started));
    let mentioned = mentioned.iter().filter(|file| !file.starts_with(&watcher.cache));
    dependencies.extend(mentioned.map(|file| file.display().to_string()));
    let (products, outcome) = match made {
        Ok(products) => (products, Ok(false)),
        Err(failure @ Failure::Other(_)) => return Err(failure),
        Err(failure) => {
            products::discard_since(home, started).map_err(Error::io(home))?;
            (Products::of(home), Err(failure))
        }
    };
    // One that was saved meanwhile may not be what the compiler read, so it is a change next time.
    let unlisted = |file: &Path| !sources.0.contains_key(&name_of(file, root));
    let read =
        stamps_of(&dependencies).filter(|(file, stamp)| stamp.changed < started && unlisted(file)).collect();
    sources.0.extend(Listing::new(read, root, &[]).0);
    let (in_tree, has_failed) = (find_in_tree().state(), outcome.is_err());
    json::write(&path, &State { tools, sources, dependencies, products, in_tree, has_failed })?;
    outcome
}

fn stamps_of(files: &BTreeSet<String>) -> impl Iterator<Item = (PathBuf, Stamp)> {
    files.iter().filter_map(|file| Some((file.into(), Stamp::of(file.as_ref())?)))
}
