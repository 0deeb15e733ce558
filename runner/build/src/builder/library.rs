//! Makes a library version ready for use: fetched, built, and with its folders found.

use std::fs;
use std::path::{Path, PathBuf};

use gfxmatrix_config::{Error, Source, Template};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Build, LibrarySource, redact};
use itertools::Itertools;

use super::state::Job;
use super::{Builder, Building, Failure, Recipe, Step, git, variables};
use crate::bundle::Installed;
use crate::digest::short_digest;
use crate::sources::{commit_named, is_edited, tracking_repository};

/// A version's files, before any build.
#[derive(Clone)]
pub(super) struct Fetched {
    folder: PathBuf,
    pub record: Option<LibrarySource>,
}

pub(super) fn fetch(Building { builder, recipe, .. }: Building, worker: &mut Worker) -> Step<Fetched> {
    let (source, mut record) = (&recipe.version.source, LibrarySource::default());
    builder.fetched.try_insert_cloned(format!("{source:?}"), |_| {
        let folder = match source {
            Source::Listed => return Ok(Fetched { folder: PathBuf::new(), record: None }),
            Source::Git(url, rev) => {
                let (commit, folder) = git::fetch(&builder.cache, worker, url, rev)?;
                record.reference = (!commit.starts_with(rev.as_str())).then(|| rev.clone());
                (record.location, record.revision) = (redact(url).into(), Some(commit));
                return Ok(Fetched { folder, record: Some(record) });
            }
            Source::Prefix(folder) => folder,
            Source::Folder(folder) => {
                record.revision = tracking_repository(folder).and_then(|_| commit_named(folder, "HEAD"));
                record.edited =
                    record.revision.is_some() && is_edited(folder, builder.matrix, builder.watcher.survey());
                folder
            }
        };
        record.location = folder.display().to_string();
        Ok(Fetched { folder: folder.clone(), record: Some(record) })
    })
}

/// The steps run once for each distinct way in which they expand, so often once for all targets.
pub(super) fn library(building: Building, worker: &mut Worker, record: &mut Build) -> Step<Installed> {
    let Building { builder: Builder { matrix, cache, watcher, libraries, recipes, .. }, recipe, .. } =
        building;
    let (version, source) = (recipe.version, fetch(building, worker)?.folder);
    let (mut prefix, mut values, steps) = (source.clone(), recipe.values(&matrix.root), &version.build);
    if !steps.commands.is_empty() {
        let context = &mut building.context(steps, Vec::new())?;
        context.values.set("source", source.display());
        let expand = |line: &Vec<_>| context.command(context.values.words(line), &source, None);
        let lines = Vec::from_iter(steps.commands.iter().map(expand));
        let key = short_digest((lines, recipe.toolchain.identity(), variables::inherited()));
        let (home, folder) = (&cache.folder.join("libraries").join(&key), &source);
        prefix = home.join("prefix");
        for (name, folder) in [("build", &home.join("build")), ("prefix", &prefix)] {
            fs::create_dir_all(folder).map_err(Error::io(folder))?;
            context.values.set(name, folder.display());
        }
        let build = |_: &String| {
            let installed = watcher.installed_states(recipe, steps, context);
            // A checkout's folder is named after its commit.
            let sources =
                watcher.sources_under(matches!(version.source, Source::Folder(_)).then_some(folder));
            let rivals = recipes.iter().filter(|it| it.version.source == version.source);
            let is_shared =
                !rivals.filter(|it| !it.version.build.commands.is_empty()).map(variant).all_equal();
            let (may_spare, suite) = (true, None);
            let job = Job { steps, context, folder, home, installed, sources, may_spare, is_shared, suite };
            match job.bring_up_to_date(watcher, &building.builder.runtime()?, worker) {
                Err(Failure::Rejected(message)) => Ok(Err(message)),
                done => done.map(|was_spared| record.note_work(was_spared)).map(Ok),
            }
        };
        libraries.try_insert_cloned(key, build)?.map_err(Failure::Rejected)?;
        values = context.values.clone();
    }
    values.set("source", source.display());
    values.set("prefix", prefix.display());
    let find = |listed: &[Template], usual: &[PathBuf]| -> Step<Vec<PathBuf>> {
        if listed.is_empty() && !matches!(version.source, Source::Listed) {
            return Ok(usual.iter().find(|folder| folder.is_dir()).into_iter().cloned().collect());
        }
        let existing = |template| match source.join(values.text(template)) {
            folder if folder.is_dir() => Ok(folder),
            folder => Err(Failure::Rejected(format!("{} has no folder {}", version.label, folder.display()))),
        };
        listed.iter().map(existing).collect()
    };
    let include = find(&version.include, &[prefix.join("include"), source.join("include"), source.clone()])?;
    let lib = find(&version.lib, &[prefix.join("lib"), prefix.join("lib64")])?;
    Ok(Installed { source, prefix, include, lib, ..Installed::default() })
}

/// Equal for recipes that share one build of their library.
fn variant(recipe: &Recipe) -> (Vec<String>, Option<String>) {
    let (steps, mut values) = (&recipe.version.build, recipe.values(Path::new("")));
    values.set("flags", format!("{} {:?}", recipe.target.name, recipe.flags(&[])));
    (steps.commands.iter().flatten().map(|word| values.text(word)).collect(), recipe.toolchain.identity())
}
