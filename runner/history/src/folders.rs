//! Finds the runs to add.

use std::path::{Path, PathBuf};

use gfxmatrix_results::JournalError;
use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

/// Each folder is a run's, or holds runs at any depth. Links within it are not followed.
pub fn find_runs(folders: &[PathBuf]) -> Result<Vec<PathBuf>, JournalError> {
    let is_run = |folder: &Path| folder.join("journal.jsonl").is_file();
    let is_seen =
        |it: &DirEntry| it.depth() == 0 || !(it.path_is_symlink() || it.path().parent().is_some_and(is_run));
    let under = |top: &PathBuf| {
        let entries = WalkDir::new(top).into_iter().filter_entry(is_seen).flatten();
        // Of runs that started in one second, the one that was added later counts as newer.
        let runs = entries.map(DirEntry::into_path).filter(|it| is_run(it)).sorted().collect_vec();
        if runs.is_empty() { Err(JournalError::NoRun(top.clone())) } else { Ok(runs) }
    };
    folders.iter().map(under).flatten_ok().collect()
}
