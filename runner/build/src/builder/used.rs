//! What a run's steps have used beyond its sources. That is known only once they have run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, mem};

use gfxmatrix_config::Result;
use serde::{Deserialize, Serialize};

use super::watch::Watcher;
use crate::digest::short_digest;
use crate::json;
use crate::sources::{Listing, Outside, Stamp, is_revision, name_of, stamps_of, stamps_under};
use crate::variables::identity;

const FILE_NAME: &str = "used.json";
/// A variable whose name begins like this tells one job from the next, and so differs in the job that resumes.
const OF_ONE_JOB: [&str; 9] = [
    "CI_JOB_",
    "CI_PIPELINE_",
    "CI_RUNNER_",
    "GITHUB_",
    "RUNNER_",
    "SLURM_",
    "BUILD_ID",
    "BUILD_NUMBER",
    "HOSTNAME",
];
/// A digest would let a weak password be guessed.
const SECRET: [&str; 2] = ["PASSW", "SECRET"];

#[derive(Default, Serialize, Deserialize)]
pub struct Used {
    files: Listing,
    /// What the steps looked for in vain.
    absent: BTreeSet<String>,
    folders: BTreeMap<PathBuf, String>,
    tools: BTreeMap<PathBuf, String>,
    globs: BTreeMap<PathBuf, String>,
    variables: BTreeMap<String, String>,
}

/// Without inodes, since a run may be resumed in another container of the same image.
fn folder_state(watcher: &Watcher, folder: &Path) -> String {
    watcher.dates.insert_cloned(folder.to_owned(), |_| {
        let stamps = stamps_under([&folder.to_owned()], std::slice::from_ref(&watcher.cache));
        let dates =
            watcher.without_outputs(stamps).into_iter().map(|(file, it)| (file, it.size, it.modified));
        short_digest((folder.canonicalize().ok(), Vec::from_iter(dates)))
    })
}

impl Used {
    pub(super) fn note<'a>(
        watcher: &Watcher,
        files: &Listing,
        sought: &BTreeSet<String>,
        folders: impl Iterator<Item = &'a PathBuf>,
        Outside { tools, globs, .. }: &Outside,
        variables: impl Iterator<Item = String>,
    ) {
        let is_far = |name: &String| {
            !watcher.survey().sources.0.contains_key(name)
                && !is_revision(name.as_ref())
                && !watcher.matrix.root.join(name).starts_with(&watcher.cache)
        };
        let counts = |name: &String| {
            !OF_ONE_JOB.iter().any(|it| name.starts_with(it)) && !SECRET.iter().any(|it| name.contains(it))
        };
        let new = Self {
            files: Listing(files.0.clone().into_iter().filter(|it| is_far(&it.0)).collect()),
            absent: sought.iter().filter(|it| !Path::new(it).exists() && is_far(it)).cloned().collect(),
            folders: folders.map(|it| (it.clone(), folder_state(watcher, it))).collect(),
            tools: tools.iter().map(|it| (it.clone(), short_digest(identity(it)))).collect(),
            globs: globs.iter().map(|it| (it.clone(), watcher.glob_state(it))).collect(),
            variables: variables
                .filter(counts)
                .map(|it| (it.clone(), short_digest(env::var_os(it))))
                .collect(),
        };
        watcher.used.lock().add(new);
    }

    fn add(&mut self, other: Self) {
        self.files.0.extend(other.files.0);
        self.absent.extend(other.absent);
        self.folders.extend(other.folders);
        self.tools.extend(other.tools);
        self.globs.extend(other.globs);
        self.variables.extend(other.variables);
    }

    fn read(run: &Path) -> Self {
        json::read(&run.join(FILE_NAME)).unwrap_or_default()
    }

    /// Adds what has been noted to the folder of a run. For each thing, the state that was stored first stays.
    pub fn store(watcher: &Watcher, run: &Path) -> Result<()> {
        let mut used = mem::take(&mut *watcher.used.lock());
        if used.files.0.is_empty()
            && used.folders.is_empty()
            && used.tools.is_empty()
            && used.variables.is_empty()
        {
            return Ok(());
        }
        used.add(Self::read(run));
        json::write(&run.join(FILE_NAME), &used)
    }

    /// The first thing that is no longer as the steps of that run found it.
    pub fn change(watcher: &Watcher, run: &Path) -> Option<String> {
        let (Self { mut files, absent, folders, tools, globs, variables }, root) =
            (Self::read(run), &watcher.matrix.root);
        files.0.retain(|name, _| !watcher.survey().outputs.contains_key(name));
        let now = Listing::new(stamps_of(files.0.keys().map(|name| root.join(name))), root, &[&files]);
        let folder = || folders.iter().find(|(it, then)| folder_state(watcher, it) != **then);
        let tool = || tools.iter().find(|(it, then)| short_digest(identity(it)) != **then);
        let glob = || globs.iter().find(|(it, then)| watcher.glob_state(it) != **then);
        let variable = || variables.iter().find(|(it, then)| short_digest(env::var_os(it)) != **then);
        let is_new =
            |name: &&String| Stamp::of(name.as_ref()).is_some_and(|it| !watcher.is_output(name.as_ref(), it));
        let file = now.changes_since(&files).chain(absent.iter().filter(is_new)).next().cloned();
        file.or_else(|| Some(name_of(folder().or_else(tool).or_else(glob)?.0, root)))
            .or_else(|| Some(format!("${}", variable()?.0)))
    }
}
