//! What steps have left in their folders of the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::inputs::parse_dependencies;
use crate::sources::{Stamp, kinds};
use crate::walk::Walk;

const FOLDERS: [&str; 2] = ["build", "prefix"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Products {
    /// The size and date of each program and library. Build systems would trust one that is damaged.
    code: BTreeMap<String, (u64, i64)>,
    /// The latest date of any file.
    pub newest: Option<i64>,
    /// Ninja has built here, or each object has a dependency file.
    pub tracks_headers: bool,
}

/// Without the folders themselves, which must stay: other job slots may be making sure of them.
fn entries(home: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let all = FOLDERS.iter().flat_map(|name| Walk::All.through(&home.join(name), |_| true)).flatten();
    all.filter(|entry| entry.depth() > 0)
        .filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?)))
}

fn is_rule(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "d")
}

/// Ninja takes dependency files in, and removes them.
fn is_ninjas(home: &Path) -> bool {
    entries(home).any(|(file, _)| file.ends_with(".ninja_deps"))
}

impl Products {
    pub fn of(home: &Path) -> Self {
        let (mut products, mut has_rules, mut lacks_rules) = (Self::default(), false, false);
        for (file, status) in entries(home).filter(|(_, status)| status.is_file()) {
            let stamp = Stamp::new(&status);
            products.newest = products.newest.max(Some(stamp.modified));
            has_rules |= is_rule(&file);
            lacks_rules |= kinds::is_object(&file)
                && !file.starts_with(home.join("prefix"))
                && ![file.with_extension("d"), format!("{}.d", file.display()).into()]
                    .iter()
                    .any(|it| it.exists());
            let is_code =
                kinds::is_object(&file) || kinds::is_archive(&file) || kinds::is_shared_library(&file);
            let name = file.strip_prefix(home).ok().and_then(Path::to_str);
            if let Some(name) = name.filter(|_| is_code || status.mode() & 0o100 != 0) {
                products.code.insert(name.to_owned(), (stamp.size, stamp.modified));
            }
        }
        Self { tracks_headers: is_ninjas(home) || (has_rules && !lacks_rules), ..products }
    }

    /// Whether no program or library is left from `before`. Hand-written rules may build one straight from
    /// sources, or link it with a library that they do not list, and no dependency file shows that.
    pub fn are_relinked(&self, before: &Self, home: &Path) -> bool {
        let is_left = |(file, now): (&String, _)| {
            !kinds::is_object(file.as_ref()) && before.code.get(file) == Some(now)
        };
        let is_cmakes = || entries(home).any(|(file, _)| file.ends_with("CMakeCache.txt"));
        !self.code.iter().any(is_left) || is_ninjas(home) || is_cmakes()
    }

    pub fn are_intact(&self, home: &Path) -> bool {
        let now = |file| Stamp::of(&home.join(file)).map(|stamp| (stamp.size, stamp.modified));
        self.code.iter().all(|(file, then)| now(file) == Some(*then))
    }
}

/// The files outside `home` that compilers have listed in dependency files since `time`. They ran in `folder`.
pub(super) fn dependencies(home: &Path, folder: &Path, time: i64) -> BTreeSet<String> {
    let rules = entries(home)
        .filter(|(file, status)| is_rule(file) && status.is_file() && Stamp::new(status).changed >= time);
    let rules = rules.filter_map(|(file, _)| fs::read_to_string(file).ok());
    let names: BTreeSet<_> = rules.flat_map(|rule| parse_dependencies(&rule)).collect();
    let files = names
        .into_iter()
        .map(|name| folder.join(name))
        .filter(|file| !file.starts_with(home) && file.is_file());
    files.map(|file| file.display().to_string()).collect()
}

/// Whether the dependency files prove that all was compiled again that needs the `edited` files.
/// A compiler may well write such files that the rules never read.
pub(super) fn have_followed(home: &Path, folder: &Path, edited: &[Stamp]) -> bool {
    if is_ninjas(home) {
        return true;
    }
    let (mut unlisted, mut stamps) = (edited.to_vec(), BTreeMap::new());
    for (rule, status) in entries(home).filter(|(file, status)| is_rule(file) && status.is_file()) {
        for name in parse_dependencies(&fs::read_to_string(rule).unwrap_or_default()) {
            let read = stamps.entry(folder.join(name)).or_insert_with_key(|file| Stamp::of(file));
            if read.is_some_and(|read| read.modified > Stamp::new(&status).modified) {
                return false;
            }
            unlisted.retain(|stamp| Some(*stamp) != *read);
        }
    }
    unlisted.is_empty()
}

pub(super) fn discard(home: &Path) -> io::Result<()> {
    let mut entries = FOLDERS.iter().filter_map(|name| home.join(name).read_dir().ok()).flatten();
    entries.try_for_each(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())
        } else {
            fs::remove_file(entry.path())
        }
    })
}

/// Removes what was written since `time`, since any of it may be half done.
pub(super) fn discard_since(home: &Path, time: i64) -> io::Result<()> {
    // Ninja's own records name only what it has finished.
    let is_ninjas = |path: &Path| path.ends_with(".ninja_deps") || path.ends_with(".ninja_log");
    let written: Vec<_> = entries(home)
        .filter(|(path, status)| Stamp::new(status).changed >= time && !is_ninjas(path))
        .collect();
    written.iter().rev().try_for_each(|(path, status)| match status.is_dir() {
        // One that holds older files stays.
        true => fs::remove_dir(path).or(Ok(())),
        false => fs::remove_file(path),
    })
}
