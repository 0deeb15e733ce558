//! Lists files with their state, so that two moments can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use gfxmatrix_config::shorten;
use serde::{Deserialize, Serialize};

use super::{file_digest, kinds};
use crate::walk::Walk;

/// A larger file is known by its stamp alone.
pub(super) const LARGEST_DIGESTED: u64 = 64 << 20;

/// Times are in nanoseconds, by the file system's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    /// The date that build systems go by. Installers and archives set it back.
    pub modified: i64,
    /// No program can set this one.
    pub changed: i64,
    /// Tells apart the files that a link has led to. The device's number would not outlast a reboot.
    pub inode: u64,
}

impl Stamp {
    pub fn new(status: &Metadata) -> Self {
        let time = |seconds: i64, rest| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        let modified = time(status.mtime(), status.mtime_nsec());
        let changed = time(status.ctime(), status.ctime_nsec());
        Self { size: status.len(), modified, changed, inode: status.ino() }
    }

    pub fn of(file: &Path) -> Option<Self> {
        file.metadata().ok().filter(Metadata::is_file).map(|status| Self::new(&status))
    }
}

/// In the unit of stamps.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64
}

pub type Stamps = BTreeMap<PathBuf, Stamp>;

/// Of those that are files.
pub fn stamps_of(paths: impl IntoIterator<Item: Into<PathBuf>>) -> Stamps {
    paths.into_iter().map(Into::into).filter_map(|file| Stamp::of(&file).map(|stamp| (file, stamp))).collect()
}

/// The files at or under `tops`, also those behind links. The folders in `left_out` are not entered.
pub fn stamps_under<'a>(tops: impl IntoIterator<Item = &'a PathBuf>, left_out: &[PathBuf]) -> Stamps {
    let walk = |top: &PathBuf| {
        let left_out = left_out.to_vec();
        Walk::ThroughLinks
            .through(top, move |it| !left_out.iter().any(|out| out == it) && !kinds::is_clutter(it))
    };
    let entries = BTreeSet::from_iter(tops).into_iter().flat_map(walk).flatten();
    stamps_of(entries.map(|entry| entry.into_path()))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub stamp: Stamp,
    pub digest: String,
}

/// Names are relative to the matrix's folder where they lie within it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Listing(pub BTreeMap<String, Listed>);

pub fn is_under(path: &Path, folders: &[impl AsRef<Path>]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

pub fn name_of(file: &Path, root: &Path) -> String {
    shorten(file, root).display().to_string()
}

impl Listing {
    /// Reads only those files that none of the `known` listings has with the same stamp.
    pub fn new(stamps: Stamps, root: &Path, known: &[&Self]) -> Self {
        let list = |(file, stamp): (PathBuf, Stamp)| {
            let name = name_of(&file, root);
            let known = known.iter().filter_map(|listing| listing.0.get(&name)).find(|it| it.stamp == stamp);
            let read = || (stamp.size <= LARGEST_DIGESTED).then(|| file_digest(&file)).flatten();
            let digest =
                known.map(|it| it.digest.clone()).or_else(read).unwrap_or_else(|| format!("{stamp:?}"));
            (name, Listed { stamp, digest })
        };
        Self(stamps.into_iter().map(list).collect())
    }

    /// The files that were edited, added or removed.
    pub fn changes_since<'a>(&'a self, then: &'a Self) -> impl Iterator<Item = &'a String> {
        let written =
            self.0.iter().filter(|(name, now)| then.0.get(*name).is_none_or(|it| it.digest != now.digest));
        written.map(|(name, _)| name).chain(then.0.keys().filter(|name| !self.0.contains_key(*name)))
    }
}
