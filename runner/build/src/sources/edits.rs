//! Asks git how a working tree differs from its commit.

use std::path::{Path, PathBuf};

use gfxmatrix_config::{Matrix, Source};
use itertools::Itertools;

use super::listing::{Stamps, name_of, stamps_of};
use super::{Survey, ask_git, kinds};
use crate::digest::short_digest;

#[derive(Default)]
struct Status {
    top: PathBuf,
    changed: Vec<PathBuf>,
    untracked: Vec<PathBuf>,
}

pub(super) fn top_of(folder: &Path) -> Option<PathBuf> {
    ask_git(folder, &["rev-parse", "--show-toplevel"]).map(PathBuf::from)
}

/// The top of the working tree that tracks files in `folder`. Lying within one is not enough.
pub fn tracking_repository(folder: &Path) -> Option<PathBuf> {
    top_of(folder).filter(|_| !listed(folder, &[]).is_empty())
}

fn status(folder: &Path) -> Option<Status> {
    let flags =
        ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=untracked"];
    let lines = ask_git(folder, &[&["--no-optional-locks", "status"], &flags[..], &["."]].concat())?;
    let mut status = Status { top: top_of(folder)?, changed: Vec::new(), untracked: Vec::new() };
    for (state, name) in lines.split_terminator('\0').filter_map(|line| line.split_at_checked(3)) {
        if state == "?? " { &mut status.untracked } else { &mut status.changed }.push(status.top.join(name));
    }
    Some(status)
}

/// The edited files and the new code of the whole repository, since a build may read any of them. Then its other
/// new files.
pub(super) fn possible_sources(folder: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let Status { top, changed, untracked } = top_of(folder).and_then(|top| status(&top)).unwrap_or_default();
    let is_clutter = |file: &Path| file.ancestors().take_while(|it| *it != top).any(kinds::is_clutter);
    let (code, others) =
        untracked.into_iter().filter(|it| !is_clutter(it)).partition(|it| kinds::is_code(it));
    ([changed, code].concat(), others)
}

fn listed(folder: &Path, which: &[&str]) -> Vec<PathBuf> {
    let names = ask_git(folder, &[&["ls-files", "-z"], which].concat()).unwrap_or_default();
    names.split_terminator('\0').map(|name| folder.join(name)).collect()
}

/// The code of the repository around `folder`, without what git ignores.
pub fn repository_code(folder: &Path) -> Stamps {
    let tracked = top_of(folder).into_iter().flat_map(|top| listed(&top, &["--recurse-submodules"]));
    stamps_of(tracked.chain(possible_sources(folder).0).filter(|file| kinds::is_code(file)))
}

/// What git tracks in the repositories of a matrix and of its suites, and in its libraries' folders.
#[derive(Default)]
pub struct Tracked {
    pub folders: Vec<PathBuf>,
    pub files: Stamps,
}

impl Tracked {
    pub fn of(matrix: &Matrix) -> Self {
        let own = matrix.suites.iter().map(|suite| &suite.folder).chain([&matrix.root]).unique();
        let tops = own.filter_map(|folder| top_of(folder));
        Self::under(tops.chain(library_folders(matrix).cloned()).unique().collect())
    }

    fn under(folders: Vec<PathBuf>) -> Self {
        Self {
            files: stamps_of(folders.iter().flat_map(|it| listed(it, &["--recurse-submodules"]))),
            folders,
        }
    }

    /// Changes with an edit, even one that has been undone. A new hard link or a `chmod` does not count.
    pub fn dates(&self) -> String {
        short_digest(Vec::from_iter(
            self.files.iter().map(|(file, it)| (file, it.size, it.modified, it.inode)),
        ))
    }

    /// An edit counts even if it has been committed or undone, since a case may have seen it.
    pub fn was_edited(&self) -> bool {
        let now = Self::under(self.folders.clone());
        // An edit that keeps the date moves only `changed`.
        let has_changes = |folder: &PathBuf| status(folder).is_some_and(|it| !it.changed.is_empty());
        now.files != self.files && (now.dates() != self.dates() || self.folders.iter().any(has_changes))
    }

    /// Whether a case that lists a folder of tracked data, as with `data/*.txt`, would find this file too.
    pub fn has_data_like(&self, file: &Path) -> bool {
        let Some(folder) = file.parent().filter(|it| !self.folders.iter().any(|top| top == it)) else {
            return false;
        };
        let mut inner =
            self.files.range(folder.to_owned()..).map(|it| it.0).take_while(|it| it.starts_with(folder));
        inner.any(|it| {
            it.parent() == Some(folder) && it.extension() == file.extension() && !kinds::is_code(it)
        })
    }

    /// Whether git neither tracks nor ignores one of these files.
    pub fn lacks_any(&self, files: &[PathBuf]) -> bool {
        let mut others = self.folders.iter().flat_map(|it| listed(it, &["--others", "--exclude-standard"]));
        !files.is_empty() && others.any(|file| files.contains(&file))
    }
}

/// Whether `folder` has changes that are not committed, or sources that git neither tracks nor ignores.
pub fn is_edited(folder: &Path, matrix: &Matrix, survey: &Survey) -> bool {
    let holds_source = |path: &PathBuf| {
        // It may be a link to a folder, or another repository.
        let name = name_of(path, &matrix.root);
        let (sources, inner) = (&survey.sources.0, format!("{name}/"));
        sources.contains_key(&name)
            || sources.range(inner.clone()..).next().is_some_and(|(it, _)| it.starts_with(&inner))
    };
    // A library with a repository of its own answers for itself.
    let is_library =
        |it: &Path| it.join(".git").exists() && library_folders(matrix).any(|own| own.starts_with(it));
    let is_source = |path: &PathBuf| holds_source(path) && !is_library(path);
    status(folder).is_none_or(|status| !status.changed.is_empty() || status.untracked.iter().any(is_source))
}

fn library_folders(matrix: &Matrix) -> impl Iterator<Item = &PathBuf> {
    let sources = matrix.versions().map(|version| &version.source);
    sources.filter_map(|source| if let Source::Folder(folder) = source { Some(folder) } else { None })
}
