//! Builds outside the cache: beside the sources, or in a CMake folder that the steps name.
//!
//! Nothing there may be removed, so other means keep it from going stale.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::watch::Watcher;
use super::{Failure, variables};
use crate::digest::digest;
use crate::json;
use crate::sources::{Named, Stamp, kinds, name_of};
use crate::walk::Walk;

const MAKERS: [&str; 3] = ["make", "gmake", "ninja"];
const RULES: [&str; 4] = ["Makefile", "makefile", "GNUmakefile", "build.ninja"];

/// The files outside the cache that steps might take for up to date.
pub(super) struct InTree(BTreeMap<PathBuf, Stamp>);

impl InTree {
    /// For steps with these words that run in `folder`.
    pub fn find(watcher: &Watcher, words: &[String], named: &Named, folder: &Path) -> Self {
        let (survey, root) = (watcher.survey(), &watcher.matrix.root);
        let mut programs = words.iter().flat_map(|word| word.split([' ', ';', '&', '(', '\n']));
        let calls_make = programs.any(|word| MAKERS.iter().any(|maker| Path::new(word).ends_with(maker)));
        let has_rules = |top: &Path| RULES.iter().any(|name| top.join(name).exists());
        let mut tops = named.cmake_folders();
        tops.extend(
            named
                .near_folders()
                .filter(|top| calls_make && has_rules(top))
                .flat_map(|top| top.canonicalize()),
        );
        tops.push(folder.to_owned());
        let mut files = BTreeMap::new();
        for top in tops.iter().filter(|top| !top.starts_with(&watcher.cache)) {
            let (left_out, is_made) = (watcher.not_sources(), calls_make || has_rules(top));
            let keeps = move |path: &Path| !kinds::is_clutter(path) && !left_out.iter().any(|it| it == path);
            for entry in Walk::All.through(top, keeps).flatten() {
                let (file, Ok(status)) = (entry.path(), entry.metadata()) else { continue };
                let stamp = Stamp::new(&status);
                let is_ours = survey.is_output(&name_of(file, root), stamp);
                // A shared library that no run has written is most likely prebuilt, and is linked anew in any case.
                let may_be_program =
                    is_ours || (status.mode() & 0o100 != 0 && !kinds::is_shared_library(file));
                // Rules also go by stamp files and by generated code.
                let is_built = || {
                    (is_ours && is_made && (stamp.size == 0 || kinds::is_compiled(file)))
                        || kinds::is_object(file)
                        || kinds::is_archive(file)
                        || (may_be_program && kinds::begins_with(file, b"\x7fELF"))
                };
                let is_own = status.uid() == rustix::process::geteuid().as_raw() && !survey.is_tracked(file);
                if status.is_file() && is_own && (is_ours || is_made) && is_built() {
                    files.insert(file.to_owned(), stamp);
                }
            }
        }
        Self(files)
    }

    /// Changes when anyone builds here, as the same steps do for another target or with other variables.
    pub fn state(&self) -> String {
        let binaries = self.0.iter().filter(|(file, stamp)| stamp.size > 0 && !kinds::is_compiled(file));
        let dates: Vec<_> = binaries.map(|(file, stamp)| (file, stamp.size, stamp.modified)).collect();
        digest(format!("{dates:?}").as_bytes())
    }

    /// An old date makes a build system replace them, whoever built them. Code stays newer than its objects.
    pub fn outdate(&self) -> io::Result<()> {
        self.0.iter().try_for_each(|(file, stamp)| {
            let date = Duration::from_secs(kinds::is_compiled(file).into());
            match File::open(file) {
                Ok(file) if stamp.modified > date.as_nanos() as i64 => file.set_modified(UNIX_EPOCH + date),
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
                _ => Ok(()),
            }
        })
    }
}

/// CMake reads the compiler variables only when it first configures a folder.
pub(super) fn refuse_old_settings(watcher: &Watcher, cmake_folders: &[PathBuf]) -> Result<(), Failure> {
    let now = digest(format!("{:?}", variables::inherited()).as_bytes());
    for folder in cmake_folders {
        let Ok(status) = folder.join("CMakeFiles").metadata() else { continue };
        let name = digest(format!("{:?}", (folder, status.ino(), status.created().ok())).as_bytes());
        let note = watcher.cache.join(format!("cmake-{name}.json"));
        match json::read::<String>(&note) {
            Ok(then) if then == now => {}
            Ok(_) => {
                return Err(Failure::Rejected(format!(
                    "error: CMake keeps the compiler variables that {} was first configured with, and they have \
                     changed; remove that folder, or build in {{build}}",
                    folder.display()
                )));
            }
            Err(_) => json::write(&note, &now)?,
        }
    }
    Ok(())
}
