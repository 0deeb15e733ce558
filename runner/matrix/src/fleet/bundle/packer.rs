//! Copies files and folders into a bundle's objects, and lists them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::manifest::{self, Entry, OBJECTS};
use crate::sources::file_digest;
use crate::{Error, interrupt};

const LARGEST_SCRIPT: u64 = 32 << 20;
/// A folder that holds one of these is a run, a bundle or some tool's cache.
const MARKERS: [&str; 3] = ["journal.jsonl", manifest::FILE_NAME, "CACHEDIR.TAG"];

pub(super) struct Packer {
    objects: PathBuf,
    left_out: Vec<PathBuf>,
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The folders that were asked for whole.
    pub moved: BTreeSet<PathBuf>,
    walked: BTreeSet<PathBuf>,
}

impl Packer {
    /// The bundle and the cache may lie within a suite's folder, and must not be taken along with it.
    pub fn new(bundle: &Path, cache: &Path) -> Result<Self, Error> {
        let objects = bundle.join(OBJECTS);
        fs::create_dir_all(&objects).map_err(Error::io(&objects))?;
        let left_out = [bundle, cache].iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        let (entries, moved, walked) = Default::default();
        Ok(Self { objects, left_out, entries, moved, walked })
    }

    /// Takes a file, or a folder with all that it holds. What does not exist is no error.
    pub fn take(&mut self, path: &Path) -> Result<(), Error> {
        let Some(real) = self.reach(path) else { return Ok(()) };
        if real.is_dir() {
            self.moved.extend([path.components().collect(), real.clone()]);
        }
        self.add(real)
    }

    /// Lists the links on the way to `path`, and returns where they lead.
    pub fn reach(&mut self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() || !path.exists() {
            return None;
        }
        let mut real = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                self.entries.insert(real.clone(), Entry::Folder);
                real.pop();
                continue;
            }
            real.push(part);
            if real.is_symlink() {
                let target = real.canonicalize().ok()?;
                self.entries.insert(std::mem::replace(&mut real, target.clone()), Entry::Link(target));
            }
        }
        Some(real)
    }

    fn add(&mut self, path: PathBuf) -> Result<(), Error> {
        if interrupt::is_raised() {
            return Err(Error::Interrupted);
        }
        if !self.walked.insert(path.clone()) {
            return Ok(());
        }
        if path.is_file() {
            let entry = self.store(&path)?;
            self.entries.insert(path, entry);
        } else if path.is_dir() {
            for inner in path.read_dir().map_err(Error::io(&path))? {
                let inner = inner.map_err(Error::io(&path))?.path();
                if let Some(real) = self.is_wanted(&inner).then(|| self.reach(&inner)).flatten() {
                    self.add(real)?;
                }
            }
            self.entries.insert(path, Entry::Folder);
        }
        Ok(())
    }

    fn is_wanted(&self, path: &Path) -> bool {
        let is_cmake_object = path.extension().is_some_and(|extension| extension == "o")
            && path.components().any(|part| part.as_os_str() == "CMakeFiles");
        !(is_cmake_object
            || [".git", ".gfxmatrix-cache"].iter().any(|name| path.ends_with(name))
            || self.left_out.iter().any(|folder| folder == path)
            || MARKERS.iter().any(|marker| path.join(marker).exists()))
    }

    fn store(&self, path: &Path) -> Result<Entry, Error> {
        let mut file = File::open(path).map_err(Error::io(path))?;
        let status = file.metadata().map_err(Error::io(path))?;
        // The copy is what gets its digest, since the file may change meanwhile.
        let mut copy = || {
            let mut copy = tempfile::Builder::new().make_in(&self.objects, |path| File::create_new(path))?;
            io::copy(&mut file, copy.as_file_mut())?;
            let object = file_digest(copy.path()).ok_or(io::ErrorKind::NotFound)?;
            copy.persist(self.objects.join(&object))?;
            Ok(object)
        };
        let object = copy().map_err(Error::io(&self.objects))?;
        let names_paths = status.len() <= LARGEST_SCRIPT && is_script(path, &self.objects.join(&object));
        Ok(Entry::File { object, executable: status.permissions().mode() & 0o100 != 0, names_paths })
    }
}

/// CMake writes absolute paths into its lists of tests, and other tools into wrapper scripts.
fn is_script(path: &Path, copy: &Path) -> bool {
    let mut start = [0; 2];
    let has_shebang =
        File::open(copy).and_then(|mut file| file.read_exact(&mut start)).is_ok() && &start == b"#!";
    (has_shebang || path.extension().is_some_and(|extension| extension == "cmake"))
        && fs::read_to_string(copy).is_ok()
}
