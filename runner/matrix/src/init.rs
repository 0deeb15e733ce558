//! Starts a project.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use crate::Error;

/// Writes `files`, pairs of a path and its contents, under `folder`. If any would replace other contents,
/// it writes none.
pub fn init(folder: &Path, files: &[(&str, &str)]) -> Result<(), Error> {
    let missing: Vec<_> = (files.iter().map(|(name, contents)| (folder.join(name), contents.as_bytes())))
        .filter(|(path, contents)| !fs::read(path).is_ok_and(|present| present == *contents))
        .collect();
    let taken = missing.iter().filter(|(path, _)| path.symlink_metadata().is_ok());
    let taken = taken.map(|(path, _)| format!("\n  {}", path.display())).join("");
    if !taken.is_empty() {
        return Err(Error::Usage(format!(
            "nothing was written, since these exist with other contents:{taken}"
        )));
    }
    missing.iter().try_for_each(|(path, contents)| {
        let parent = path.parent().unwrap_or(folder);
        fs::create_dir_all(parent).map_err(Error::io(parent))?;
        fs::write(path, contents).map_err(Error::io(path))
    })
}
