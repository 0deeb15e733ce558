//! Short names for files, and the reading of those that users name.

use std::path::{Path, PathBuf};

use normalize_path::NormalizePath;

/// `path` relative to `root` if it lies within, with `.` and `..` resolved by name.
pub fn shorten(path: &Path, root: &Path) -> PathBuf {
    let whole = root.join(path).normalize();
    match whole.strip_prefix(root) {
        Ok(inner) if inner.as_os_str().is_empty() => PathBuf::from("."),
        Ok(inner) => inner.to_owned(),
        Err(_) => whole,
    }
}

/// `path` as the user would type it from the working folder.
pub fn for_display(path: &Path) -> PathBuf {
    std::env::current_dir().map_or_else(|_| path.to_owned(), |here| shorten(path, &here))
}

pub fn read_file(path: &Path, most_bytes: u64) -> Result<Vec<u8>, String> {
    match path.metadata().map_err(|cause| cause.to_string())? {
        // A pipe or a device might never end.
        status if !status.is_file() => Err("it is not a regular file".to_owned()),
        status if status.len() > most_bytes => Err(format!("it is larger than {} MiB", most_bytes >> 20)),
        _ => std::fs::read(path).map_err(|cause| cause.to_string()),
    }
}
