//! Copies files and folders into a bundle's objects, and lists them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use gfxmatrix_config::{Error, Matrix, Result};
use gfxmatrix_process::interrupt;
use gfxmatrix_results::redact_bytes;
use itertools::Itertools;

use crate::bundle::{Entry, OBJECTS};
use crate::digest::{digest, file_digest};
use crate::sources::{ask_git, kinds};
use crate::walk::{Walk, is_generated, read_text};

pub(super) struct Packer<'m> {
    pub matrix: &'m Matrix,
    objects: PathBuf,
    cache: PathBuf,
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The folders that were asked for whole.
    pub moved: BTreeSet<PathBuf>,
    /// The files that have lost the credentials of a URL, other than in a script's comments.
    pub masked: Vec<PathBuf>,
    /// What cases name in `{build}`. It stays, even if it is a copy of a file that is left out.
    pub named: HashSet<PathBuf>,
    walked: HashSet<(PathBuf, Walk)>,
}

impl<'m> Packer<'m> {
    /// The bundle and the cache may lie within a suite's folder, and must not be taken along with it.
    pub fn new(matrix: &'m Matrix, bundle: &Path, cache: &Path) -> Result<Self> {
        let objects = bundle.join(OBJECTS);
        fs::create_dir_all(&objects).map_err(Error::io(&objects))?;
        let real = |folder: &Path| folder.canonicalize().map_err(Error::io(folder));
        let (entries, moved, masked, named, walked) = Default::default();
        Ok(Self {
            matrix,
            objects: real(&objects)?,
            cache: real(cache)?,
            entries,
            moved,
            masked,
            named,
            walked,
        })
    }

    /// Takes a file, or a folder without what is hidden or ignored by git. What does not exist is no error.
    pub fn take(&mut self, path: &Path) -> Result<()> {
        self.take_as(path, Walk::Public)
    }

    /// `Walk::Public` is for sources. It gives way to `Walk::Visible` in a folder that git ignores as a whole.
    pub fn take_as(&mut self, path: &Path, walk: Walk) -> Result<()> {
        let Some(real) = self.reach(path) else { return Ok(()) };
        if real.is_dir() {
            self.moved.extend([path.components().collect(), real.clone()]);
        }
        self.add(real, walk)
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

    fn add(&mut self, top: PathBuf, walk: Walk) -> Result<()> {
        if !self.walked.insert((top.clone(), walk)) {
            return Ok(());
        }
        let is_ignored = || top.starts_with(&self.cache) || ask_git(&top, &["check-ignore", "."]).is_some();
        let walk = if walk == Walk::Public && top.is_dir() && is_ignored() { Walk::Visible } else { walk };
        let left_out = [self.objects.with_file_name(""), self.cache.clone()];
        let wanted = move |path: &Path| is_wanted(path) && !left_out.iter().any(|folder| folder == path);
        // Git passes over a malformed rule too.
        let entries =
            walk.through(&top, wanted).filter(|it| !matches!(it, Err(it) if it.io_error().is_none()));
        let paths: Result<Vec<_>, _> = entries.map_ok(|entry| entry.into_path()).collect();
        let mut paths = paths.map_err(io::Error::other).map_err(Error::io(&top))?;
        if walk == Walk::Public && top.is_dir() {
            // Git does not ignore a file that it tracks, whatever its rules say.
            let names = ask_git(&top, &["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
            let names = names.iter().flat_map(|names| names.split_terminator('\0'));
            paths.extend(names.filter(|name| !is_hidden(name.as_ref())).map(|name| top.join(name)));
        }
        for path in paths {
            if interrupt::is_raised() {
                return Err(Error::Interrupted);
            } else if path.is_symlink() {
                // A link may lead from a build folder back to the sources.
                if let Some(real) = self.reach(&path).filter(|real| !self.is_private(real, &path, walk)) {
                    let is_ours = real.starts_with(&self.cache) || real.starts_with(&top);
                    self.add(real, if is_ours || walk == Walk::Visible { walk } else { Walk::Public })?;
                }
            } else if path.is_dir() {
                self.entries.insert(path, Entry::Folder);
            } else if path.is_file() && !self.entries.contains_key(&path) {
                let entry = self.store(&path)?;
                self.entries.insert(path, entry);
            }
        }
        Ok(())
    }

    /// Whether a link leads to something hidden or ignored. Nobody has named that by naming the link's folder.
    fn is_private(&self, real: &Path, link: &Path, walk: Walk) -> bool {
        let is_built = real.starts_with(&self.cache);
        let home =
            if is_built { Some(&*self.cache) } else { link.ancestors().find(|it| real.starts_with(it)) };
        let below = home.and_then(|home| real.strip_prefix(home).ok()).unwrap_or(real);
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let is_ignored =
            || real.parent().and_then(|it| ask_git(it, &["check-ignore", "--", &name])).is_some();
        match walk {
            Walk::All if is_built || link.parent().is_some_and(|it| real.starts_with(it)) => false,
            _ => is_hidden(below) || (walk == Walk::Public && !is_built && is_ignored()),
        }
    }

    /// Takes out what the steps have copied from those of these files that the bundle leaves out.
    pub fn drop_copies(&mut self, files: impl Iterator<Item = PathBuf>) {
        let files =
            files.filter(|it| !self.entries.contains_key(it) && it.metadata().is_ok_and(|it| it.len() > 0));
        let object = |it: PathBuf| {
            read_text(&it).map(|text| digest(&redact_bytes(&text))).or_else(|| file_digest(&it))
        };
        let mut private: HashSet<_> = files.filter_map(object).collect();
        let sources = self.entries.iter().filter(|(path, _)| !path.starts_with(&self.cache));
        sources.filter_map(|(_, entry)| entry.object()).for_each(|public| _ = private.remove(public));
        let is_copy = |entry: &Entry| entry.object().is_some_and(|object| private.contains(object));
        self.entries.retain(|path, entry| !is_copy(entry) || self.named.contains(path));
    }

    /// Text loses the credentials of its URLs.
    fn store(&mut self, path: &Path) -> Result<Entry> {
        let mut file = File::open(path).map_err(Error::io(path))?;
        let status = file.metadata().map_err(Error::io(path))?;
        let text = read_text(path);
        let masked = text.as_deref().map(redact_bytes);
        let is_comment = |line: &[u8]| kinds::is_script(path) && line.trim_ascii_start().starts_with(b"#");
        let mut lines = text.iter().filter(|_| masked != text).flat_map(|it| it.split(|byte| *byte == b'\n'));
        self.masked
            .extend(lines.any(|it| !is_comment(it) && redact_bytes(it) != it).then(|| path.to_owned()));
        // The copy is what gets its digest, since the file may change meanwhile.
        let mut copy = || {
            let mut copy = tempfile::Builder::new().make_in(&self.objects, |path| File::create_new(path))?;
            match &masked {
                Some(text) => copy.write_all(text)?,
                None => _ = io::copy(&mut file, copy.as_file_mut())?,
            }
            let object = file_digest(copy.path()).ok_or(io::ErrorKind::NotFound)?;
            copy.persist(self.objects.join(&object))?;
            Ok(object)
        };
        let object = copy().map_err(Error::io(&self.objects))?;
        // CMake writes absolute paths into its lists of tests, and other tools into wrapper scripts.
        let is_cmake = path.extension().is_some_and(|extension| extension == "cmake");
        let names_paths =
            text.is_some_and(|it| (is_cmake || it.starts_with(b"#!")) && str::from_utf8(&it).is_ok());
        Ok(Entry::File { object, executable: status.permissions().mode() & 0o100 != 0, names_paths })
    }
}

pub(super) fn is_hidden(relative: &Path) -> bool {
    relative.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
}

fn is_wanted(path: &Path) -> bool {
    let is_cmake_object = path.extension().is_some_and(|extension| extension == "o")
        && path.components().any(|part| part.as_os_str() == "CMakeFiles");
    !(is_cmake_object || path.ends_with(".git") || is_generated(path))
}
