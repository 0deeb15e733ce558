//! Makes a library version ready for use: fetched, built, and with its folders found.

use std::fs;
use std::path::{Path, PathBuf};

use gfxmatrix_config::template::Template;
use gfxmatrix_config::{Error, Source};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{LibrarySource, redact};

use super::state::{self, Job};
use super::{Builder, Failure, Recipe, commands, git, variables};
use crate::digest::digest;
use crate::sources::{ask_git, is_edited};

/// A version's files, before any build.
#[derive(Clone)]
pub(super) struct Fetched {
    folder: PathBuf,
    pub record: Option<LibrarySource>,
}

pub(super) struct Library {
    pub source: PathBuf,
    pub prefix: PathBuf,
    pub include: Vec<PathBuf>,
    pub lib: Vec<PathBuf>,
}

pub(super) fn fetch(builder: &Builder, worker: &mut Worker, recipe: Recipe) -> Result<Fetched, Failure> {
    let version = recipe.version;
    builder.fetched.get(format!("{:?}", version.source), || match &version.source {
        Source::Listed => Ok(Fetched { folder: PathBuf::new(), record: None }),
        Source::Git { url, rev } => {
            let (commit, folder) = git::fetch(&builder.cache, worker, url, rev)?;
            let reference = (!commit.starts_with(rev.as_str())).then(|| rev.clone());
            let record = LibrarySource {
                location: redact(url).into(),
                reference,
                revision: Some(commit),
                edited: false,
            };
            Ok(Fetched { folder, record: Some(record) })
        }
        Source::Prefix(folder) => {
            let record = LibrarySource { location: folder.display().to_string(), ..LibrarySource::default() };
            Ok(Fetched { folder: folder.clone(), record: Some(record) })
        }
        Source::Folder(folder) => {
            Ok(Fetched { folder: folder.clone(), record: Some(describe_folder(builder, folder)) })
        }
    })
}

/// The steps run once for each distinct way in which they expand, so often once for all targets.
pub(super) fn library(
    builder: &Builder,
    worker: &mut Worker,
    recipe: Recipe,
    extra: &[String],
) -> Result<Library, Failure> {
    let (version, Fetched { folder: source, .. }) = (recipe.version, fetch(builder, worker, recipe)?);
    let mut prefix = source.clone();
    let mut values = recipe.values(&builder.matrix.root);
    if !version.build.commands.is_empty() {
        let mut context = commands::context(builder, recipe, &version.build, Vec::new(), extra)?;
        context.values.set("source", source.display());
        let lines: Vec<_> = version.build.commands.iter().map(|line| context.expand(line, &source)).collect();
        let compiler = recipe.toolchain.compiler.as_ref().ok().map(|compiler| compiler.identity());
        let key = digest(format!("{:?}", (lines, compiler, variables::inherited())).as_bytes());
        let home = builder.cache.folder().join("libraries").join(&key[..16]);
        prefix = home.join("prefix");
        for (name, folder) in [("build", &home.join("build")), ("prefix", &prefix)] {
            fs::create_dir_all(folder).map_err(Error::io(folder))?;
            context.values.set(name, folder.display());
        }
        let job = || Job {
            steps: &version.build,
            context: &context,
            folder: &source,
            home: &home,
            installed: builder.watcher.installed_states(recipe, &version.build, &context),
            // A checkout's folder is named after its commit.
            sources: builder
                .watcher
                .sources_under(matches!(version.source, Source::Folder(_)).then_some(&source)),
            may_spare: true,
        };
        builder
            .libraries
            .get(key, || match state::bring_up_to_date(&builder.watcher, worker, job()) {
                Ok(_) => Ok(Ok(())),
                Err(Failure::Rejected(message)) => Ok(Err(message)),
                Err(other) => Err(other),
            })?
            .map_err(Failure::Rejected)?;
        values = context.values;
    }
    values.set("source", source.display());
    values.set("prefix", prefix.display());
    let find = |listed: &[Template], usual: &[PathBuf]| -> Result<Vec<PathBuf>, Failure> {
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
    Ok(Library { source, prefix, include, lib })
}

/// A folder that git does not track has no revision, even if it lies within a repository.
fn describe_folder(builder: &Builder, folder: &Path) -> LibrarySource {
    let is_tracked = ask_git(folder, &["ls-files", "."]).is_some_and(|files| !files.is_empty());
    let revision = ask_git(folder, &["rev-parse", "HEAD"]).filter(|_| is_tracked);
    let edited = revision.is_some() && is_edited(folder, builder.matrix, builder.watcher.survey());
    LibrarySource { location: folder.display().to_string(), revision, reference: None, edited }
}
