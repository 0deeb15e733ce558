//! Library sources in git. Users' own checkouts are only read.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gfxmatrix_config::{Error, Matrix, Result};
use gfxmatrix_process::{Command, Worker};
use gfxmatrix_results::redact;

use super::{Failure, Step, steps};
use crate::cache::Cache;
use crate::digest::digest;
use crate::sources::ask_git;
use crate::walk::Walk;

const TIMEOUT: Duration = Duration::from_secs(3600);
const BRANCHES_AND_TAGS: [&str; 4] = [
    "+HEAD:refs/fetched-head",
    "+refs/heads/*:refs/heads/*",
    "+refs/tags/*:refs/tags/*",
    "+refs/remotes/*:refs/remotes/*",
];

fn git(worker: &mut Worker, folder: &Path, arguments: &[&str]) -> Result<(), Failure> {
    let mut command = Command::new("git", arguments.iter().map(|it| (*it).to_owned()).collect(), folder);
    // A git hook that runs us has these, and they would lead to the user's own repository.
    command.environment =
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].map(|it| (it.to_owned(), None)).into();
    command.environment.push(("GIT_TERMINAL_PROMPT".to_owned(), Some("0".to_owned())));
    steps::execute(worker, command, TIMEOUT).map_err(|failure| match failure {
        Failure::Rejected(message) => Error::Infrastructure(message).into(),
        other => other,
    })
}

/// Git notes the URLs that it has used, and a cache may be shared or uploaded.
fn forget_credentials(repository: &Path) -> Result<()> {
    let entries = Walk::All.through(repository, |path| !path.ends_with("objects")).flatten();
    for path in entries.map(|entry| entry.into_path()) {
        let Ok(text) = fs::read_to_string(&path) else { continue };
        if redact(&text) != text {
            fs::write(&path, &*redact(&text)).map_err(Error::io(&path))?;
        }
    }
    Ok(())
}

/// As `fetch`, for a revision that the command line names.
pub fn check_out(matrix: &Matrix, url: &str, rev: &str) -> Result<(String, PathBuf)> {
    fetch(&Cache::of(matrix)?, &mut Worker::default(), url, rev).map_err(|failure| match failure {
        Failure::Rejected(message) | Failure::Absent(message) => Error::Usage(message),
        Failure::Other(error) => error,
    })
}

/// Returns the commit, and the folder that holds its files.
pub(super) fn fetch(cache: &Cache, worker: &mut Worker, url: &str, rev: &str) -> Step<(String, PathBuf)> {
    let home = cache.folder.join("git").join(&digest(redact(url).as_bytes())[..12]);
    let (_lock, mirror) = (steps::lock(&home)?, home.join("mirror"));
    let name = rev.strip_prefix("HEAD").map_or(rev.to_owned(), |rest| format!("refs/fetched-head{rest}"));
    let name = format!("{name}^{{commit}}");
    let resolve =
        || ask_git(&home, &["--git-dir=mirror", "rev-parse", "--verify", "--end-of-options", &name]);
    // A branch or a tag may have moved; a commit's own name needs no network.
    if resolve().is_none_or(|commit| commit != rev) {
        git(worker, &home, &["init", "--quiet", "--bare", "mirror"])?;
        let fetch = ["fetch", "--quiet", "--prune", "--update-head-ok", "--update-shallow", "--", url];
        let fetched = git(worker, &mirror, &[&["--git-dir=."], &fetch[..], &BRANCHES_AND_TAGS].concat());
        forget_credentials(&mirror)?;
        fetched?;
    }
    let commit = resolve().ok_or_else(|| Failure::Rejected(format!("{url} has no revision `{rev}`")))?;
    let tree = home.join(&commit[..12]);
    if !tree.exists() {
        let scratch = cache.scratch()?;
        let partial = scratch.path().join("tree");
        let clone = ["clone", "--quiet", "--no-checkout", &mirror.to_string_lossy(), "tree"];
        git(worker, scratch.path(), &clone)?;
        git(worker, &partial, &["remote", "set-url", "--", "origin", url])?;
        git(worker, &partial, &["checkout", "--quiet", "--detach", &commit])?;
        if partial.join(".gitmodules").exists() {
            git(worker, &partial, &["submodule", "--quiet", "update", "--init", "--recursive"])?;
        }
        forget_credentials(&partial.join(".git"))?;
        fs::rename(&partial, &tree).map_err(Error::io(&tree))?;
    }
    Ok((commit, tree))
}
