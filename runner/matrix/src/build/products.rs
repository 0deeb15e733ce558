//! Keeps track of the programs and libraries in a build folder. Build systems go by dates, so they would
//! trust a file that was cut short or damaged.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "products.json";
const FOLDERS: [&str; 2] = ["build", "prefix"];
const EXTENSIONS: [&str; 5] = ["so", "a", "o", "hsaco", "co"];

type Stamp = (u64, i64, i64);

fn stamp(status: &fs::Metadata) -> Stamp {
    (status.len(), status.mtime(), status.mtime_nsec())
}

/// Whether the steps last ran to an end of their own, and nothing has touched their products since.
pub(super) fn are_intact(home: &Path) -> bool {
    let listed = fs::read(home.join(FILE_NAME)).ok().and_then(|text| serde_json::from_slice(&text).ok());
    listed.is_some_and(|listed: BTreeMap<PathBuf, Stamp>| {
        listed.iter().all(|(file, then)| home.join(file).metadata().is_ok_and(|now| stamp(&now) == *then))
    })
}

/// The folders themselves stay, since other job slots may be making sure of them.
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

/// Before the steps run.
pub(super) fn forget(home: &Path) -> io::Result<()> {
    fs::write(home.join(FILE_NAME), "")
}

pub(super) fn remember(home: &Path) -> io::Result<()> {
    let (mut listed, mut folders) = (BTreeMap::new(), FOLDERS.map(PathBuf::from).to_vec());
    while let Some(folder) = folders.pop() {
        for entry in home.join(&folder).read_dir().into_iter().flatten().flatten() {
            let (file, status) = (folder.join(entry.file_name()), entry.metadata()?);
            let is_code = file.extension().is_some_and(|found| EXTENSIONS.iter().any(|it| found == *it));
            if status.is_dir() {
                folders.push(file);
            } else if status.is_file() && (is_code || status.mode() & 0o100 != 0) && file.to_str().is_some() {
                listed.insert(file, stamp(&status));
            }
        }
    }
    fs::write(home.join(FILE_NAME), serde_json::to_vec(&listed)?)
}
