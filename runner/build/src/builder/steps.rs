//! Runs users' build steps, in folders of the cache that last from run to run.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use gfxmatrix_config::{Error, Result};
use gfxmatrix_process::{Command, Lost, Worker, interrupt};

use super::{Failure, Step};

const LOCK_POLL: Duration = Duration::from_millis(50);
const FULL_DISK: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

/// Creates `folder`, and keeps other runs out of it until the file is dropped.
pub(super) fn lock(folder: &Path) -> Result<File> {
    while !interrupt::is_raised() {
        match try_lock(folder)? {
            Some(file) => return Ok(file),
            None => std::thread::sleep(LOCK_POLL),
        }
    }
    Err(Error::Interrupted)
}

pub(super) fn try_lock(folder: &Path) -> Result<Option<File>> {
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    let file = File::create(folder.join("lock")).map_err(Error::io(folder))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(Error::io(folder)(cause)),
    }
}

pub(super) fn execute(worker: &mut Worker, command: Command, timeout: Duration) -> Step<()> {
    let program = command.program.display().to_string();
    let finished = worker.execute(command, timeout).map_err(|lost| match lost {
        Lost::TimedOut(_) => Failure::Rejected(format!("{program} was {lost}")),
        Lost::Interrupted => Error::Interrupted.into(),
        _ => Error::Infrastructure(lost.to_string()).into(),
    })?;
    finished.map_err(|output| match FULL_DISK.iter().any(|complaint| output.contains(complaint)) {
        true => Error::Infrastructure(format!("the disk is full: {}", super::first_error(&output))).into(),
        false => Failure::Rejected(output),
    })
}
