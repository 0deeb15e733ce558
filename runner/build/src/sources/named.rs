//! Finds the files and folders that command lines name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::listing::{Stamps, stamps_under};
use super::{is_under, kinds};
use crate::walk::read_text;

/// `/usr` and `/opt/rocm` are the machine's. `/home/me/library` may well be a source.
const LEAST_DEPTH: usize = 3;
const MAKERS: [&str; 3] = ["make", "gmake", "ninja"];

pub type Paths = BTreeSet<PathBuf>;

#[derive(Default)]
pub struct Named {
    pub files: Paths,
    folders: Paths,
    /// Given by absolute paths, away from the project. They may be huge, as an SDK is.
    pub installed: Paths,
    /// These hold the suite or the matrix, and so much else that only their code counts.
    projects: Paths,
    pub calls_make: bool,
}

impl Named {
    pub fn by(words: impl IntoIterator<Item = String>, folder: &Path, root: &Path, cache: &Path) -> Self {
        let mut named = Self::default();
        named.add(words, folder, root, cache);
        named
    }

    /// Words are opaque, so any part of one may be a path: `-Iinclude`, `FILE=a.cmake`, `@flags`, or a script's.
    pub fn add(&mut self, words: impl IntoIterator<Item = String>, folder: &Path, root: &Path, cache: &Path) {
        let with_parts = |word: String| shlex::split(&word).into_iter().flatten().chain([word]);
        let no_sources = [Path::new("/proc"), Path::new("/sys"), Path::new("/dev"), cache];
        for word in words.into_iter().unique().flat_map(with_parts).unique() {
            let parts = word.split(['=', ',', ':', ';', '@', '&', '(']).chain([&*word]);
            let parts = parts.map(|part| match part.strip_prefix('-') {
                Some(flag) if flag.starts_with(|it: char| it.is_ascii_uppercase()) => &flag[1..],
                Some(flag) => flag.trim_start_matches(|it: char| it.is_alphabetic() || it == '-'),
                None => part,
            });
            for part in parts.filter(|part| !part.is_empty()) {
                self.calls_make |= MAKERS.iter().any(|maker| Path::new(part).ends_with(maker));
                let path = folder.join(part);
                let Some(real) = path.canonicalize().ok().filter(|_| !is_under(&path, &no_sources)) else {
                    continue;
                };
                let is_project = real.starts_with(root) || kinds::is_project(&real);
                if real.is_file() {
                    self.files.insert(path);
                } else if root.starts_with(&real) || folder.starts_with(&real) {
                    self.projects.extend(is_project.then_some(real));
                } else if is_project || !part.starts_with('/') || real.starts_with(folder) {
                    self.folders.insert(path);
                } else if real.iter().count() > LEAST_DEPTH {
                    self.installed.insert(path);
                }
            }
        }
    }

    /// Those that are not installed elsewhere.
    pub fn near_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().chain(&self.projects)
    }

    pub fn stamps(&self, left_out: &[PathBuf]) -> Stamps {
        let folders = self.folders.iter().filter(|folder| !is_under(folder, left_out));
        let mut stamps = stamps_under(&self.projects, left_out);
        stamps.retain(|file, _| kinds::is_compiled(file) || kinds::is_build_file(file));
        stamps.extend(stamps_under(self.files.iter().chain(folders), left_out));
        stamps
    }
}

/// The code and archives that the code among `files` reaches by paths with `../`, as an `#include`, a script or a
/// Makefile may. Such a path starts at the file's own folder, or at the `folder` in which the steps run.
/// The last of the folders that are `left_out` is the cache.
pub fn mentioned_by(mut files: Vec<PathBuf>, folder: &Path, root: &Path, left_out: &[PathBuf]) -> Paths {
    let cache = left_out.last().map_or(root, PathBuf::as_path);
    let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
    while let Some(file) = files.pop() {
        let Some(text) = kinds::is_code(&file).then(|| read_text(&file)).flatten() else { continue };
        let text = String::from_utf8_lossy(&text);
        let words = text.split(|it: char| it.is_whitespace() || "\"'<>(){}".contains(it));
        // What precedes a leading slash is a variable, most likely for one of those two folders.
        for word in words.filter(|word| word.contains("../")).map(|word| word.trim_start_matches('/')) {
            for start in file.parent().into_iter().chain([folder]) {
                if !seen.insert((start.to_owned(), word.to_owned())) {
                    continue;
                }
                let mut named = Named::by([word.to_owned()], start, root, cache);
                // A path that only leads upwards would take in all that lies beside the project.
                named.projects.clear();
                let reached = named.stamps(left_out).into_keys();
                let reached = reached.filter(|it| kinds::is_code(it) || kinds::is_archive(it));
                // Only their real names are finite in number.
                let real = |it: PathBuf| Some(it.parent()?.canonicalize().ok()?.join(it.file_name()?));
                files.extend(reached.filter_map(real).filter(|it| found.insert(it.clone())));
            }
        }
    }
    found
}
