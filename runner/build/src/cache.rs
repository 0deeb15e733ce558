//! The build cache. Files appear by atomic rename and are checked when read, so runs can share it,
//! and damage only costs a rebuild.

use std::path::{Path, PathBuf};
use std::{env, fs};

use gfxmatrix_config::{Error, Matrix, Result, bail};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::digest::digest;
use crate::inputs::Inputs;
use crate::json;

/// A failed write has often given its blocks back by the time that we look.
const LEAST_FREE_BYTES: u64 = 1 << 20;

pub struct Cache {
    pub folder: PathBuf,
}

/// What one command line gave when it last ran.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub key: String,
    pub inputs: Inputs,
    /// The code object's digest, which is also its name.
    pub code: String,
}

impl Cache {
    /// A bundle's is the one that it was unpacked into.
    pub fn of(matrix: &Matrix) -> Result<Self> {
        let unpacked = matrix.bundle.as_ref().map(|bundle| Self { folder: bundle.cache.clone() });
        unpacked.map_or_else(|| Self::open(&matrix.root), Ok)
    }

    fn chosen() -> Option<PathBuf> {
        env::var_os("GFXMATRIX_CACHE").and_then(|folder| std::path::absolute(folder).ok())
    }

    /// Where it is, if it exists.
    pub fn place(root: &Path) -> PathBuf {
        Self::chosen().unwrap_or_else(|| root.join(".gfxmatrix-cache"))
    }

    pub fn open(root: &Path) -> Result<Self> {
        let folder = std::path::absolute(Self::place(root)).map_err(Error::io(root))?;
        if let Err(cause) = fs::create_dir_all(&folder) {
            let help = "set GFXMATRIX_CACHE to a folder that you can write to";
            bail!(Infrastructure, "cannot create the cache {}: {cause}\nhelp: {help}", folder.display());
        }
        // With it, backups and runs that use another cache know this folder for one. Nothing else depends on it.
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            _ = write(&folder.join("CACHEDIR.TAG"), b"Signature: 8a477f597d28d172789f06886806bc55\n");
        }
        if Self::chosen().is_none() && !folder.join(".gitignore").exists() {
            write(&folder.join(".gitignore"), b"*\n")?;
        }
        Ok(Self { folder })
    }

    pub(crate) fn code_path(&self, code: &str) -> PathBuf {
        self.folder.join(format!("{code}.hsaco"))
    }

    pub(crate) fn entry_path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}.json"))
    }

    /// The entry and its code object, if both are intact.
    pub(crate) fn get(&self, key: &str) -> Option<(Entry, Vec<u8>)> {
        let entry: Entry = json::read(&self.entry_path(key)).ok()?;
        let code = fs::read(self.code_path(&entry.code)).ok()?;
        (entry.key == key && digest(&code) == entry.code).then_some((entry, code))
    }

    pub(crate) fn put_code(&self, code: &[u8]) -> Result<String> {
        let name = digest(code);
        write(&self.code_path(&name), code)?;
        Ok(name)
    }

    /// Leaves a file alone that is right already, so that build systems see no change.
    pub(crate) fn put_text(&self, path: &Path, text: &str) -> Result<()> {
        let is_right = fs::read_to_string(path).is_ok_and(|present| present == text);
        if is_right { Ok(()) } else { write(path, text.as_bytes()) }
    }

    pub fn scratch(&self) -> Result<TempDir> {
        TempDir::new_in(&self.folder).map_err(Error::io(&self.folder))
    }
}

fn write(path: &Path, contents: &[u8]) -> Result<()> {
    gfxmatrix_results::publish(path, contents).map_err(Error::io(path))
}

/// A full disk must not pass for a fault of what was being built or tested.
pub fn is_disk_full(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|disk| {
        let free = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
        // Some file systems state no size at all.
        (disk.f_blocks > 0 && free.saturating_mul(disk.f_frsize) < LEAST_FREE_BYTES)
            || (disk.f_files > 0 && disk.f_ffree == 0)
    })
}
