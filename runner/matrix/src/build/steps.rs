//! Runs users' build steps, in folders of the cache that last from run to run.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Builder, Failure, products, space};
use crate::config::Steps;
use crate::context::Context;
use crate::sources::digest;
use crate::worker::{Command, Lost, Worker};
use crate::{Error, interrupt};

const LOCK_POLL: Duration = Duration::from_millis(50);

/// Creates `folder`, and keeps other runs out of it until the file is dropped.
pub(super) fn lock(folder: &Path) -> Result<File, Error> {
    while !interrupt::is_raised() {
        match try_lock(folder)? {
            Some(file) => return Ok(file),
            None => std::thread::sleep(LOCK_POLL),
        }
    }
    Err(Error::Interrupted)
}

pub(super) fn try_lock(folder: &Path) -> Result<Option<File>, Error> {
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    let file = File::create(folder.join("lock")).map_err(Error::io(folder))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(Error::io(folder)(cause)),
    }
}

/// Calls `make`, unless it has succeeded in `folder` for the same `state`. Returns whether it was spared.
pub(super) fn once(
    folder: &Path,
    state: Option<&str>,
    make: impl FnOnce() -> Result<(), Failure>,
) -> Result<bool, Failure> {
    let (_lock, marker) = (lock(folder)?, folder.join("done"));
    let is_intact = products::are_intact(folder);
    match fs::read(&marker) {
        Ok(done) if is_intact && Some(&*done) == state.map(str::as_bytes) => return Ok(true),
        Ok(_) => fs::remove_file(&marker).map_err(Error::io(&marker))?,
        Err(_) => {}
    }
    if !is_intact {
        products::discard(folder).map_err(Error::io(folder))?;
    }
    products::forget(folder).map_err(Error::io(folder))?;
    let made = make();
    if !matches!(made, Err(Failure::Other(_))) {
        products::remember(folder).map_err(Error::io(folder))?;
    }
    made?;
    state.iter().try_for_each(|state| fs::write(&marker, state)).map_err(Error::io(&marker))?;
    Ok(false)
}

pub(super) fn execute(worker: &mut Worker, command: Command, timeout: Duration) -> Result<(), Failure> {
    let program = command.program.display().to_string();
    let finished = worker.execute(command, timeout).map_err(|lost| match lost {
        Lost::TimedOut(_) => Failure::Rejected(format!("{program} was {lost}")),
        Lost::Interrupted => Error::Interrupted.into(),
        _ => Error::Infrastructure(lost.to_string()).into(),
    })?;
    finished.map_err(|output| match space::is_blamed_in(&output) {
        true => Error::Infrastructure(format!("the disk is full: {}", super::first_error(&output))).into(),
        false => Failure::Rejected(output),
    })
}

pub(super) fn run(
    worker: &mut Worker,
    steps: &Steps,
    context: &Context,
    folder: &Path,
) -> Result<(), Failure> {
    let mut commands = steps.commands.iter().map(|line| context.expand(line, folder));
    commands.try_for_each(|command| execute(worker, command, steps.timeout))
}

impl Builder<'_> {
    /// The files at or under `path`, but for hidden ones, caches and runs. Links to folders are not followed.
    pub(super) fn files_under(&self, path: &Path) -> Vec<PathBuf> {
        let Ok(entries) = path.read_dir() else { return vec![path.to_owned()] };
        let mut files = Vec::new();
        for entry in entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            let inner = entry.path();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.push(inner);
            } else if inner != self.cache.folder() && !inner.join("journal.jsonl").exists() {
                files.extend(self.files_under(&inner));
            }
        }
        files.sort();
        files
    }

    /// Changes whenever a file under `paths` is written, added or removed.
    pub(super) fn stamp<'p>(&self, paths: impl IntoIterator<Item = &'p PathBuf>) -> String {
        let stamp = |file: PathBuf| {
            let status = file.metadata().ok().map(|it| (it.len(), it.ctime(), it.ctime_nsec()));
            format!("{file:?}{status:?}")
        };
        digest(
            paths
                .into_iter()
                .flat_map(|path| self.files_under(path))
                .map(stamp)
                .collect::<String>()
                .as_bytes(),
        )
    }
}
