//! Builds outside the cache: beside the sources, or in a CMake folder that the steps name.
//!
//! Nothing there may be removed, so other means keep it from going stale.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::watch::Watcher;
use super::{Failure, variables};
use crate::digest::digest;
use crate::json;
use crate::sources::{kinds, name_of};
use crate::walk::{Walk, is_generated};

/// An old date makes a build system replace the objects and programs under `tops`, whoever built them.
pub(super) fn outdate_products<'a>(
    watcher: &Watcher,
    tops: impl Iterator<Item = &'a Path>,
) -> io::Result<()> {
    let (survey, root) = (watcher.survey(), &watcher.matrix.root);
    let walk = |top: &Path| {
        let left_out = watcher.not_sources();
        Walk::Visible.through(top, move |path| {
            !(path.is_dir() && (is_generated(path) || left_out.iter().any(|it| it == path)))
        })
    };
    for entry in tops.filter(|top| !top.starts_with(&watcher.cache)).flat_map(walk).flatten() {
        let (file, Ok(status)) = (entry.path(), entry.metadata()) else { continue };
        // A shared library that no run has written is most likely prebuilt, and is linked anew in any case.
        let is_ours = survey.outputs().contains_key(&name_of(file, root));
        let may_be_program = is_ours || (status.mode() & 0o100 != 0 && !kinds::is_shared_library(file));
        let is_built = || kinds::is_object(file) || (may_be_program && kinds::begins_with(file, b"\x7fELF"));
        let is_own = status.uid() == rustix::process::geteuid().as_raw();
        if status.is_file() && status.mtime() > 0 && is_own && !survey.is_tracked(file) && is_built() {
            File::open(file)?.set_modified(UNIX_EPOCH)?;
        }
    }
    Ok(())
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
