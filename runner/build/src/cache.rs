//! The build cache. Files appear by atomic rename and are checked when read, so runs can share it,
//! and damage only costs a rebuild. Its owner writes at its top, and each other user in a folder of their own.

use std::os::unix::fs::MetadataExt;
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
const GUEST_PREFIX: &str = "user-";

pub struct Cache {
    /// All that this user writes.
    pub folder: PathBuf,
    /// The folders of other users, whose code objects serve us too.
    others: Vec<PathBuf>,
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
        let unpacked =
            matrix.bundle.as_ref().map(|bundle| Self { folder: bundle.cache.clone(), others: Vec::new() });
        unpacked.map_or_else(|| Self::open(&matrix.root), Ok)
    }

    fn chosen() -> Option<PathBuf> {
        env::var_os("GFXMATRIX_CACHE").and_then(|folder| std::path::absolute(folder).ok())
    }

    fn top(root: &Path) -> PathBuf {
        Self::chosen().unwrap_or_else(|| root.join(".gfxmatrix-cache"))
    }

    /// Where this user's files are, if they exist.
    pub fn place(root: &Path) -> PathBuf {
        Self::own_part(Self::top(root))
    }

    /// Build steps, locks and git all need files that belong to whoever runs them.
    pub fn own_part(top: PathBuf) -> PathBuf {
        let user = rustix::process::geteuid().as_raw();
        let is_guest = top.metadata().is_ok_and(|it| it.uid() != user);
        if is_guest { top.join(format!("{GUEST_PREFIX}{user}")) } else { top }
    }

    pub fn open(root: &Path) -> Result<Self> {
        let top = std::path::absolute(Self::top(root)).map_err(Error::io(root))?;
        let create = |folder: PathBuf| {
            let help = "set GFXMATRIX_CACHE to a folder that you can write to";
            let Err(cause) = fs::create_dir_all(&folder) else { return Ok(folder) };
            bail!(Infrastructure, "cannot create the cache {}: {cause}\nhelp: {help}", folder.display())
        };
        let folder = create(Self::own_part(create(top.clone())?))?;
        // With it, backups and runs that use another cache know this folder for one. Nothing else depends on it.
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            _ = write(&folder.join("CACHEDIR.TAG"), b"Signature: 8a477f597d28d172789f06886806bc55\n");
        }
        if Self::chosen().is_none() && !folder.join(".gitignore").exists() {
            write(&folder.join(".gitignore"), b"*\n")?;
        }
        let entries = top.read_dir().into_iter().flatten().flatten();
        let guests = entries.filter(|it| it.file_name().to_string_lossy().starts_with(GUEST_PREFIX));
        let others = guests.map(|it| it.path()).chain([top]).filter(|it| *it != folder).collect();
        Ok(Self { folder, others })
    }

    pub(crate) fn code_path(&self, code: &str) -> PathBuf {
        self.folder.join(format!("{code}.hsaco"))
    }

    pub(crate) fn entry_path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}.json"))
    }

    /// An entry and its code object, if both are intact and `is_current` holds. Another user's code is copied.
    pub(crate) fn get(&self, key: &str, is_current: impl Fn(&Inputs) -> bool) -> Option<(Entry, Vec<u8>)> {
        [&self.folder].into_iter().chain(&self.others).find_map(|folder| {
            let part = Self { folder: folder.clone(), others: Vec::new() };
            let entry: Entry = json::read(&part.entry_path(key)).ok()?;
            let code = fs::read(part.code_path(&entry.code)).ok()?;
            let is_good = entry.key == key && digest(&code) == entry.code && is_current(&entry.inputs);
            (is_good && (*folder == self.folder || self.put_code(&code).is_ok())).then_some((entry, code))
        })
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
