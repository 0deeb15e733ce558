//! Walks through folders, and copies them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use gfxmatrix_results::redact_bytes;
use ignore::WalkBuilder;

use crate::bundle::Manifest;

/// Which entries a walk leaves out, beyond those that its caller refuses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Walk {
    All,
    /// As `All`, and a link stands for what it leads to.
    ThroughLinks,
    Visible,
    /// Neither hidden nor ignored by git.
    Public,
}

impl Walk {
    /// `top` and what lies under it. A folder that `keeps` refuses is not entered.
    pub fn through(self, top: &Path, keeps: impl Fn(&Path) -> bool + Send + Sync + 'static) -> ignore::Walk {
        let is_public = self == Self::Public;
        // Rules from above a repository, or from above a folder that is in none, are not this project's.
        let is_in_repository = is_public && top.ancestors().any(|folder| folder.join(".git").exists());
        WalkBuilder::new(top)
            .standard_filters(false)
            .follow_links(self == Self::ThroughLinks)
            .hidden(is_public || self == Self::Visible)
            .git_ignore(is_public)
            .git_exclude(is_public)
            .git_global(is_in_repository)
            .parents(is_in_repository)
            .require_git(is_in_repository)
            .filter_entry(move |entry| keeps(entry.path()))
            .build()
    }
}

/// Whether `folder` is a run, a bundle or some tool's cache.
pub fn is_generated(folder: &Path) -> bool {
    folder.ends_with(".gfxmatrix-cache")
        || ["journal.jsonl", "CACHEDIR.TAG"].iter().any(|marker| folder.join(marker).exists())
        || Manifest::is_in(folder)
}

/// Copies a file or a folder. Links, pipes and files that cannot be read are left out, and text loses the
/// credentials of its URLs.
pub fn copy(from: &Path, to: &Path, keeps: fn(&Path) -> bool) -> io::Result<()> {
    for entry in Walk::All.through(from, keeps).flatten().filter(|_| !from.is_symlink()) {
        let (file, Ok(status)) = (entry.path(), entry.metadata()) else { continue };
        let copy: PathBuf = to.iter().chain(file.strip_prefix(from).map_err(io::Error::other)?).collect();
        fs::create_dir_all(if status.is_dir() { &copy } else { copy.parent().unwrap_or(to) })?;
        if let Some(text) = read_text(file).filter(|text| status.is_file() && redact_bytes(text) != *text) {
            fs::write(copy, redact_bytes(&text))?;
        } else if status.is_file() && fs::File::open(file).is_ok() {
            fs::copy(file, copy)?;
        }
    }
    Ok(())
}

/// `None` for a binary file, and for a huge one.
pub fn read_text(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|status| status.is_file() && status.len() <= 32 << 20)?;
    fs::read(path).ok().filter(|text| !text.contains(&0))
}
