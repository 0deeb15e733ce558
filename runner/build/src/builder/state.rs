//! Decides whether steps can be spared, can go on from what they made last time, or must start anew.
//!
//! Build systems go by dates, and know only what their rules list. So their folder is kept only across changes
//! that they are sure to notice.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use gfxmatrix_config::{Error, Steps, Suite};
use gfxmatrix_exec::Runtime;
use gfxmatrix_process::Worker;
use itertools::Itertools;
use normalize_path::NormalizePath;
use serde::{Deserialize, Serialize};

use super::in_tree::InTree;
use super::products::{self, Products};
use super::used::Used;
use super::watch::Watcher;
use super::{Failure, Step, steps, variables};
use crate::context::Context;
use crate::digest::short_digest;
use crate::json;
use crate::sources::{
    Listing, Named, Outside, Stamp, Stamps, Trace, is_under, kinds, mentioned_by, name_of, possible_files,
    stamps_of, variables_after,
};

/// It is empty while the steps run, so steps that were cut short leave no state.
const FILE_NAME: &str = "state.json";
const TRACE: &str = "trace";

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
    /// Another build of the run has the same `folder`.
    pub is_shared: bool,
    /// The one whose steps these are, unless they are a library's.
    pub suite: Option<&'a Suite>,
}

/// How things stood when the steps last ran.
#[derive(Default, Serialize, Deserialize)]
struct State {
    tools: String,
    sources: Listing,
    /// What the steps opened, what the compilers said that they read, and what the sources mention.
    dependencies: BTreeSet<String>,
    outside: Outside,
    /// A digest of what `outside` names.
    surroundings: String,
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

impl Job<'_> {
    /// Whether one of the suite's cases names this file.
    pub fn is_run(&self, file: &Path) -> bool {
        let names = |suite: &Suite, case| possible_files(suite, case).iter().any(|it| it.normalize() == file);
        self.suite.is_some_and(|suite| suite.cases.iter().any(|case| names(suite, case)))
    }

    /// Those of the steps, and the values of the variables that may name files.
    fn words(&self, lines: &[Vec<String>]) -> Vec<String> {
        let folders = variables::FOLDERS.iter().filter_map(|name| std::env::var(name).ok());
        let names_files =
            |it: &str| it.ends_with("FLAGS") || it.ends_with("_FILE") || variables::FOLDERS.contains(&it);
        let names =
            self.context.names().chain(variables::inherited().into_keys()).filter(|it| names_files(it));
        itertools::chain!(lines.concat(), folders, names.filter_map(|it| self.context.get(&it))).collect()
    }

    /// All that the steps may read, beyond what is installed.
    fn stamps(&self, watcher: &Watcher, named: &Named) -> Stamps {
        let mut stamps = (*watcher.code_around(self.folder)).clone();
        stamps.extend(watcher.without_outputs(named.stamps(&watcher.not_sources())));
        stamps.extend(self.sources.clone());
        // The survey has the reports that git tracks, or that the configuration names.
        let is_source =
            |file: &Path| watcher.survey().sources.0.contains_key(&name_of(file, &watcher.matrix.root));
        let is_report = |file: &Path, size| !is_source(file) && kinds::is_report(file, size);
        stamps.retain(|it, stamp| {
            named.files.contains(it) || !(watcher.matrix.is_configuration(it) || is_report(it, stamp.size))
        });
        stamps
    }

    /// Returns whether the steps were spared.
    pub fn bring_up_to_date(&self, watcher: &Watcher, runtime: &Runtime, worker: &mut Worker) -> Step<bool> {
        let (&Self { steps, context, folder, home, .. }, root) = (self, &watcher.matrix.root);
        let (_lock, path, not_sources) = (steps::lock(home)?, home.join(FILE_NAME), watcher.not_sources());
        let lines: Vec<_> = steps.commands.iter().map(|line| context.values.words(line)).collect();
        let find_named = || Named::by(self.words(&lines), folder, root, &watcher.cache);
        let named = find_named();
        let is_watched =
            |top: &Path| is_under(top, &not_sources) || self.sources.keys().any(|it| it.starts_with(top));
        let installed = Vec::from_iter(named.installed.iter().filter(|it| !is_watched(it)));
        let note_use = |sources: &Listing, sought: &BTreeSet<String>, outside: &Outside| {
            let spelt = lines.iter().flatten().flat_map(|word| variables_after("$", word));
            let inherited = spelt.chain(outside.variables.clone()).filter(|it| !context.names().contains(it));
            let folders = outside.header_folders.iter().chain(installed.clone());
            Used::note(watcher, sources, sought, folders, outside, inherited);
        };
        let far = installed.iter().map(|it| watcher.installed_state(it));
        let tools: String =
            far.chain([self.installed.clone(), variables::of_steps(&lines, context, folder)]).collect();
        let surroundings = |outside: &Outside| {
            let values = outside.variables.iter().map(|name| context.get(name)).collect_vec();
            let folders = outside.header_folders.iter().map(|it| watcher.installed_state(it));
            let globs = outside.globs.iter().map(|it| watcher.glob_state(it));
            let tools = outside.tools.iter().map(|it| variables::identity(it));
            short_digest((values, folders.chain(globs).chain(tools).collect_vec()))
        };
        let then = json::read::<State>(&path).ok().filter(|it| {
            it.tools == tools && it.surroundings == surroundings(&it.outside) && it.products.are_intact(home)
        });
        let (is_known, then) = (then.is_some(), then.unwrap_or_default());

        let own = self.stamps(watcher, &named);
        let stamps =
            own.clone().into_iter().chain(watcher.without_outputs(stamps_of(&then.dependencies))).collect();
        let mut sources = Listing::new(stamps, root, &[&then.sources, &watcher.survey().sources]);
        let changes: Vec<_> = sources.changes_since(&then.sources).collect();
        let mut in_tree = InTree::find(watcher, self, &named);
        let is_undisturbed = is_known && in_tree.state() == then.in_tree;
        if is_undisturbed && self.may_spare && changes.is_empty() && !then.has_failed {
            note_use(&sources, &then.dependencies, &then.outside);
            return Ok(true);
        }
        // If only another try has been asked for, what is left of the last one may be why it failed.
        let is_retry = then.has_failed && changes.is_empty();
        let goes_on = is_known && !is_retry && changes.iter().all(|name| then.is_ordinary(name, &sources));
        let edited: Vec<_> = changes.iter().filter_map(|name| Some(sources.0.get(*name)?.stamp)).collect();
        let mentioned =
            mentioned_by(changes.iter().map(|it| root.join(it)).collect(), folder, root, &not_sources);

        fs::write(&path, "").map_err(Error::io(&path))?;
        let started = Stamp::of(&path).map_or(0, |stamp| stamp.changed);
        let (list, mut traced) = (home.join(TRACE), context.clone());
        fs::write(&list, "").map_err(Error::io(&list))?;
        runtime.tracing(&list).into_iter().for_each(|(name, value)| traced.set(name, value.display()));
        let mut run = |is_anew: bool| {
            if is_anew {
                products::discard(home, None).map_err(Error::io(home))?;
            }
            if is_anew || !is_undisturbed {
                in_tree.outdate(folder, &watcher.cache).map_err(Error::io(folder))?;
            }
            let mut commands = lines.iter().map(|line| traced.command(line.clone(), folder, None));
            let ran = commands.try_for_each(|command| steps::execute(worker, command, steps.timeout));
            // The steps may name folders that only they have made.
            in_tree = InTree::find(watcher, self, &find_named());
            ran?;
            in_tree.objection(started).map_or_else(|| Ok(Products::of(home)), |it| Err(Failure::Rejected(it)))
        };
        let made = run(!goes_on).and_then(|made| {
            let is_sound = || made.tracks_headers && made.are_relinked(&then.products, home);
            let is_proven = || is_sound() && products::have_followed(home, folder, &edited);
            if goes_on && !edited.is_empty() && !is_proven() { run(true) } else { Ok(made) }
        });

        let opened =
            fs::read(&list).and_then(|it| fs::remove_file(&list).map(|()| it)).map_err(Error::io(&list))?;
        let Trace { mut files, tools: ran, globs } = Trace::read(&opened, started, root, &not_sources);
        files.retain(|file| !Stamp::of(file).is_some_and(|stamp| watcher.is_output(file, stamp)));
        let mut dependencies = then.dependencies;
        dependencies.extend(files.iter().map(|file| file.display().to_string()));
        dependencies.extend(products::dependencies(home, folder, started));
        let mut outside = Outside::of(&own, &named.files, products::entries(home).map(|it| it.0), context);
        outside.tools = ran.into_iter().map(variables::name_of_tool).chain(then.outside.tools).collect();
        outside.globs = &globs | &then.outside.globs;
        let has_sources = |top: &Path| own.keys().any(|file| file.starts_with(top));
        outside.header_folders.retain(|top| !is_under(top, &not_sources) && !has_sources(top));
        let far = outside.files.iter().filter(|file| !is_under(file, &not_sources));
        let mentioned = mentioned.iter().filter(|file| !file.starts_with(&watcher.cache)).chain(far);
        dependencies.extend(mentioned.map(|file| file.display().to_string()));
        let (products, outcome) = match made {
            Ok(products) => (products, Ok(false)),
            Err(failure @ Failure::Other(_)) => return Err(failure),
            Err(failure) => {
                products::discard(home, Some(started)).map_err(Error::io(home))?;
                (Products::of(home), Err(failure))
            }
        };
        // One that was saved meanwhile may not be what the compiler read, so it is a change next time.
        let unlisted = |file: &Path| !sources.0.contains_key(&name_of(file, root));
        let mut read = watcher.without_outputs(stamps_of(&dependencies));
        read.retain(|file, it| it.changed < started && unlisted(file));
        sources.0.extend(Listing::new(read, root, &[]).0);
        let (in_tree, has_failed) = (in_tree.state(), outcome.is_err());
        note_use(&sources, &dependencies, &outside);
        let surroundings = surroundings(&outside);
        let state =
            State { tools, sources, dependencies, outside, surroundings, products, in_tree, has_failed };
        json::write(&path, &state)?;
        outcome
    }
}
