//! A bundle's files, unpacked into the cache.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use gfxmatrix_config::{Error, Result};
use gfxmatrix_results::publish_with;
use itertools::Itertools;
use normalize_path::NormalizePath;

use super::manifest::{Entry, Manifest, OBJECTS, damaged};
use crate::digest::{digest, file_digest};

const PREFIX: &str = "unpacked-bundle-";

pub struct Tree(PathBuf);

/// What `written` stands for in a configuration file of a bundle. `None` for any other file.
/// What only the build needed was left out, and an empty folder takes its place.
pub fn resolve(document: &Path, written: &str) -> Option<PathBuf> {
    let is_top = |it: &&Path| it.file_name().is_some_and(|it| it.to_string_lossy().starts_with(PREFIX));
    let tree = Tree(document.ancestors().find(is_top)?.to_owned());
    let home = Path::new("/").join(document.parent()?.strip_prefix(&tree.0).ok()?);
    let original = home.join(written).normalize();
    let inner = tree.place(&original);
    if !inner.exists() {
        // Such as a stack's ROCm folder, which each machine has for itself.
        if Path::new(written).is_absolute() && original.exists() {
            return original.canonicalize().ok();
        }
        fs::create_dir_all(&inner).ok()?;
    }
    inner.canonicalize().ok()
}

impl Tree {
    pub(super) fn at(cache: &Path, id: &str) -> Self {
        Self(cache.join(format!("{PREFIX}{}", &id[..16])))
    }

    /// Writes only what is missing or damaged, and each file by a rename, so that runs can share the tree.
    pub fn unpack(manifest: &Manifest, bundle: &Path, cache: &Path, id: &str) -> Result<Self> {
        let tree = Self::at(cache, id);
        for (original, entry) in &manifest.entries {
            let path = tree.place(original);
            let folder = if matches!(entry, Entry::Folder) { &path } else { path.parent().unwrap_or(&path) };
            fs::create_dir_all(folder).map_err(Error::io(folder))?;
            let Entry::File { object, executable, names_paths } = entry else { continue };
            let source = bundle.join(OBJECTS).join(object);
            let lost =
                || damaged(bundle, format_args!("its copy of {} is lost or altered", original.display()));
            let write = |from: &mut dyn Read| {
                publish_with(&path, *executable, |to| io::copy(from, to).map(drop)).map_err(Error::io(&path))
            };
            if *names_paths {
                let text = fs::read_to_string(&source).ok().filter(|text| digest(text.as_bytes()) == *object);
                let text = tree.relocated(&text.ok_or_else(lost)?, &manifest.moved);
                if !fs::read(&path).is_ok_and(|present| present == text.as_bytes()) {
                    write(&mut text.as_bytes())?;
                }
            } else if file_digest(&path).as_ref() != Some(object) {
                file_digest(&source).filter(|found| found == object).ok_or_else(lost)?;
                write(&mut File::open(&source).map_err(Error::io(&source))?)?;
            }
        }
        for (path, entry) in manifest.entries.iter().map(|(original, entry)| (tree.place(original), entry)) {
            let Entry::Link(target) = entry else { continue };
            tree.link(&path, target).map_err(Error::io(&path))?;
        }
        Ok(tree)
    }

    fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        // A relative link still holds when the cache is moved.
        let depth = path.ancestors().skip(1).take_while(|folder| *folder != self.0).count();
        let target = PathBuf::from("../".repeat(depth)).join(below_top(target));
        match symlink(&target, path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
    }

    /// Where the file with this path on the building machine goes.
    pub fn place(&self, original: &Path) -> PathBuf {
        self.0.join(below_top(original))
    }

    /// The same if the bundle has it; otherwise the path stays, since this machine may have it.
    pub fn find(&self, original: &Path) -> PathBuf {
        let inner = self.place(original);
        if original.is_absolute() && inner.exists() { inner } else { original.into() }
    }

    /// Puts the tree in front of each whole path that starts with one of `folders`.
    fn relocated(&self, text: &str, folders: &[PathBuf]) -> String {
        let is_in_name = |c: char| c.is_alphanumeric() || "._-+".contains(c);
        let starts = folders.iter().filter_map(|folder| folder.to_str()).flat_map(|folder| {
            let is_whole = move |at: &usize| {
                !text[..*at].ends_with(is_in_name) && !text[at + folder.len()..].starts_with(is_in_name)
            };
            text.match_indices(folder).map(|(at, _)| at).filter(is_whole)
        });
        let cuts = [0].into_iter().chain(starts.sorted().dedup()).chain([text.len()]);
        cuts.tuple_windows().map(|(from, to)| &text[from..to]).join(&self.0.to_string_lossy())
    }
}

fn below_top(path: &Path) -> PathBuf {
    Path::new("/").join(path).normalize().components().skip(1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_relocated_and_each_once() {
        let folders = ["/src", "/src/build"].map(PathBuf::from);
        let text = Tree("/new".into()).relocated("/src/build/a \"/src\" /src2 /usr/src/b X=/src/c", &folders);
        assert_eq!(text, "/new/src/build/a \"/new/src\" /src2 /usr/src/b X=/new/src/c");
    }
}
