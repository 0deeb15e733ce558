//! Leases and quarantine, as files that all runners on a host share.
//!
//! A lease is a lock on `DEVICE.lease`, so it ends with its process, however that dies. Whoever waits for it
//! holds `DEVICE.turn`, which keeps the present holder from taking it again at once.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::ErrorKind::NotFound;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, process};

use itertools::Itertools;
use rustix::fs::OFlags;

/// Not under `TMPDIR`, which CI systems set for each job.
const DEFAULT_FOLDER: &str = "/tmp/gfxmatrix-devices";
const MOST_NOTE_BYTES: u64 = 4096;

pub(super) const LEASE: &str = "lease";
pub(super) const TURN: &str = "turn";
const QUARANTINE: &str = "quarantine";

fn folder() -> PathBuf {
    let chosen = env::var_os("GFXMATRIX_DEVICE_STATE").filter(|folder| !folder.is_empty());
    chosen.map_or(DEFAULT_FOLDER.into(), PathBuf::from)
}

fn path(device: &str, kind: &str) -> PathBuf {
    folder().join(format!("{}.{kind}", device.replace('/', "_")))
}

pub(super) fn explain(cause: &io::Error) -> String {
    let help = "set GFXMATRIX_DEVICE_STATE to a folder that all runners can write to";
    format!("cannot use {}: {cause}; {help}", folder().display())
}

/// Other users write to the folder too, so no link in it is followed, and no pipe is waited for.
fn options() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32);
    options
}

fn create(device: &str, kind: &str) -> io::Result<File> {
    let path = path(device, kind);
    match options().write(true).open(&path) {
        Err(error) if error.kind() == NotFound => {}
        opened => return opened,
    }
    if !folder().is_dir() {
        fs::create_dir_all(folder())?;
        // This fails only if another user was quicker, who then does it.
        let _ = fs::set_permissions(folder(), Permissions::from_mode(0o777));
    }
    let file = options().write(true).create(true).open(&path)?;
    let _ = file.set_permissions(Permissions::from_mode(0o666));
    Ok(file)
}

fn read(device: &str, kind: &str) -> Option<(File, String)> {
    let (file, mut bytes) = (options().open(path(device, kind)).ok()?, Vec::new());
    (&file).take(MOST_NOTE_BYTES).read_to_end(&mut bytes).ok()?;
    Some((file, String::from_utf8_lossy(&bytes).trim().to_owned()))
}

/// `None` if someone else holds it.
pub(super) fn try_lock(device: &str, kind: &str) -> io::Result<Option<File>> {
    let file = create(device, kind)?;
    match file.try_lock() {
        Ok(()) => file.write_all_at(format!("{:10}\n", process::id()).as_bytes(), 0).map(|()| Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Such as `process 4711`.
pub(super) fn holder(device: &str) -> Option<String> {
    let (file, id) = read(device, LEASE)?;
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then(|| format!("process {id}"))
}

/// When and why.
pub(super) fn quarantine_of(device: &str) -> Option<String> {
    read(device, QUARANTINE).map(|(_, note)| format!("quarantined {note}"))
}

/// The first cause stays.
pub(super) fn quarantine(device: &str, cause: &str) -> io::Result<()> {
    if quarantine_of(device).is_some() {
        return Ok(());
    }
    let note = format!("since {}: {cause}\n", humantime::format_rfc3339_seconds(SystemTime::now()));
    create(device, QUARANTINE)?.write_all_at(note.as_bytes(), 0)
}

/// The devices that have a quarantine or a lease, whether or not they can still be found.
pub(super) fn marked() -> Vec<String> {
    let names = fs::read_dir(folder()).into_iter().flatten().flatten();
    let names = names.filter_map(|entry| Some(entry.file_name().to_str()?.rsplit_once('.')?.0.to_owned()));
    let is_marked = |device: &String| quarantine_of(device).or(holder(device)).is_some();
    names.sorted().dedup().filter(is_marked).collect()
}

/// A holder keeps its lock, but on a file that no longer has a name.
pub(super) fn clear(device: &str) -> io::Result<()> {
    let held = holder(device).map(|_| [LEASE, TURN]);
    let files = held.into_iter().flatten().chain([QUARANTINE]).map(|kind| path(device, kind));
    files.filter_map(|it| fs::remove_file(it).err()).find(|it| it.kind() != NotFound).map_or(Ok(()), Err)
}
