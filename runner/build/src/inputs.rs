//! Works out which files a compilation depended on, and which new files would change it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use itertools::iproduct;
use serde::{Deserialize, Serialize};

use crate::digest::digest;

pub(crate) const FOLDER_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];
/// Variables that add folders to clang's search path.
const PATH_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];

/// Paths are as the compiler spelt them: absolute, or relative to the folder that it ran in.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// The digest of each file that was read.
    pub files: BTreeMap<String, String>,
    /// Every file that any `#include` could have found. A new header that shadows an old one changes this set.
    reachable: BTreeSet<String>,
}

impl Inputs {
    /// The present state of `files`. `None` if one cannot be read.
    pub fn observe(files: Vec<&String>, flags: &[String], root: &Path) -> Option<Self> {
        let (mut digests, mut names, mut folders) = (BTreeMap::new(), BTreeSet::new(), search_path(flags));
        for file in files {
            let contents = fs::read(root.join(file)).ok()?;
            names.extend(tested_headers(&String::from_utf8_lossy(&contents)));
            folders.extend(Path::new(file).parent().map(Path::to_owned));
            digests.insert(file.clone(), digest(&contents));
        }
        let below =
            |(file, folder): (&String, _)| Some(Path::new(file).strip_prefix(folder).ok()?.to_owned());
        names.extend(iproduct!(digests.keys(), &folders).filter_map(below));
        let candidates = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let reachable = candidates.filter(|it| root.join(it).is_file()).map(|it| it.display().to_string());
        Some(Self { reachable: reachable.collect(), files: digests })
    }
}

fn search_path(arguments: &[String]) -> BTreeSet<PathBuf> {
    let mut folders: BTreeSet<PathBuf> = BTreeSet::new();
    for (index, argument) in arguments.iter().enumerate() {
        match FOLDER_FLAGS.iter().find_map(|flag| argument.strip_prefix(flag)) {
            Some("") => folders.extend(arguments.get(index + 1).map(PathBuf::from)),
            joined => folders.extend(joined.map(PathBuf::from)),
        }
    }
    let lists = Vec::from_iter(PATH_VARIABLES.into_iter().filter_map(env::var_os));
    folders.extend(lists.iter().flat_map(env::split_paths));
    // The compiler drops a leading `./` from the files that it lists.
    folders.iter().map(|folder| folder.strip_prefix(".").unwrap_or(folder).to_owned()).collect()
}

/// The headers that `__has_include` asks about. The compiler does not list those that it failed to find.
fn tested_headers(source: &str) -> Vec<PathBuf> {
    let name = |after: &str| {
        let quoted = after.split_once('(')?.1.trim_start().strip_prefix(['<', '"'])?;
        Some(quoted.split_once(['>', '"'])?.0.into())
    };
    source.split("__has_include").skip(1).filter_map(name).collect()
}
