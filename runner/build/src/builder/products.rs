//! What steps have left in their folders of the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gfxmatrix_exec::{parse_dependencies, paths_in_ninja_log};
use itertools::{Itertools, iproduct};
use serde::{Deserialize, Serialize};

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
pub(super) fn entries(home: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let all = FOLDERS.iter().flat_map(|name| Walk::All.through(&home.join(name), |_| true)).flatten();
    all.filter(|it| it.depth() > 0).filter_map(|it| Some((it.path().to_owned(), it.metadata().ok()?)))
}

/// The dependency files, each with the files that it lists.
fn rules(home: &Path) -> impl Iterator<Item = (Stamp, Vec<String>)> {
    let rules = entries(home).filter(|(file, _)| file.extension().is_some_and(|it| it == "d"));
    rules.filter_map(|(file, _)| {
        Some((Stamp::of(&file)?, parse_dependencies(&fs::read_to_string(file).ok()?)))
    })
}

/// Ninja takes dependency files in, and removes them.
fn is_ninjas(home: &Path) -> bool {
    entries(home).any(|(file, _)| file.ends_with(".ninja_deps"))
}

impl Products {
    pub fn of(home: &Path) -> Self {
        let (mut products, mut lacks_rules) = (Self::default(), false);
        for (file, status) in entries(home).filter(|(_, status)| status.is_file()) {
            let stamp = Stamp::new(&status);
            products.newest = products.newest.max(Some(stamp.modified));
            let has_rule = || file.with_extension("d").exists() || file.with_added_extension("d").exists();
            lacks_rules |= kinds::is_object(&file) && !file.starts_with(home.join("prefix")) && !has_rule();
            let is_code = kinds::is_linked(&file) || kinds::is_shared_library(&file);
            let name = file.strip_prefix(home).ok().and_then(Path::to_str);
            if let Some(name) = name.filter(|_| is_code || status.mode() & 0o100 != 0) {
                products.code.insert(name.to_owned(), (stamp.size, stamp.modified));
            }
        }
        Self { tracks_headers: is_ninjas(home) || (!lacks_rules && rules(home).next().is_some()), ..products }
    }

    /// Whether no program or library is left from `before`. Hand-written rules may build one straight from
    /// sources, or link it with a library that they do not list, and no dependency file shows that.
    pub fn are_relinked(&self, before: &Self, home: &Path) -> bool {
        let is_left =
            |(it, now): (&String, _)| !kinds::is_object(it.as_ref()) && before.code.get(it) == Some(now);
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
    let names = rules(home).filter(|(stamp, _)| stamp.changed >= time).flat_map(|(_, names)| names);
    let logs = entries(home).filter(|(file, _)| file.ends_with(".ninja_deps"));
    let files =
        names.unique().map(|name| folder.join(name)).chain(logs.flat_map(|it| paths_in_ninja_log(&it.0)));
    let files = files.filter(|it| !it.starts_with(home));
    files.filter(|file| file.is_file()).map(|file| file.display().to_string()).collect()
}

/// Whether the dependency files prove that all was compiled again that needs the `edited` files.
/// A compiler may well write such files that the rules never read.
pub(super) fn have_followed(home: &Path, folder: &Path, edited: &[Stamp]) -> bool {
    if is_ninjas(home) {
        return true;
    }
    let (mut unlisted, mut stamps) = (edited.to_vec(), BTreeMap::new());
    for (rule, name) in rules(home).flat_map(|(rule, names)| iproduct!([rule], names)) {
        let read = *stamps.entry(folder.join(name)).or_insert_with_key(|file| Stamp::of(file));
        if read.is_some_and(|read| read.modified > rule.modified) {
            return false;
        }
        unlisted.retain(|stamp| Some(*stamp) != read);
    }
    unlisted.is_empty()
}

/// Removes what was written since `time`, since any of it may be half done. Without a time, all goes.
pub(super) fn discard(home: &Path, time: Option<i64>) -> io::Result<()> {
    // Ninja's own records name only what it has finished.
    let is_ninjas = |path: &Path| path.ends_with(".ninja_deps") || path.ends_with(".ninja_log");
    let goes = |path, stamp: Stamp| time.is_none_or(|time| stamp.changed >= time && !is_ninjas(path));
    let all = entries(home).collect_vec();
    let written = all.iter().filter(|(path, status)| goes(path, Stamp::new(status)));
    written.rev().try_for_each(|(path, status)| match status.is_dir() {
        // One that holds older files stays.
        true => fs::remove_dir(path).or(Ok(())),
        false => fs::remove_file(path),
    })
}
