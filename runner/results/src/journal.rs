//! The append-only record of a run: one JSON event a line. Every report derives from it.

mod events;

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use events::{Bookmark, Events};

use crate::{Event, Run};

const FILE_NAME: &str = "journal.jsonl";
/// A killed run's lock outlives it for a moment, in a child that it had just forked.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("{} already holds a run; choose another folder, or finish that run with `run --resume`", .0.display())]
    Occupied(PathBuf),
    #[error("{} holds no run: it has no {FILE_NAME} with a complete first line", .0.display())]
    NoRun(PathBuf),
    #[error("{}:{line}: the journal is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, line: usize, cause: String },
    #[error("{} is in format {format}, which needs a newer gfxmatrix", path.display())]
    Newer { path: PathBuf, format: u64 },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

fn io_error(path: &Path) -> impl Fn(io::Error) -> JournalError {
    move |source| JournalError::Io { path: path.to_owned(), source }
}

pub struct Journal {
    file: File,
    path: PathBuf,
    length: u64,
}

impl Journal {
    /// Claims `folder` for a new run. Of two runs that race for it, one gets `Occupied`.
    pub fn create(folder: &Path) -> Result<Self, JournalError> {
        fs::create_dir_all(folder).map_err(io_error(folder))?;
        let path = folder.join(FILE_NAME);
        if folder.join("results.json").exists() {
            return Err(JournalError::Occupied(folder.to_owned()));
        }
        match File::options().append(true).create_new(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(JournalError::Occupied(folder.to_owned()))
            }
            opened => Self::lock(opened.map_err(io_error(&path))?, path),
        }
    }

    /// Opens a run to go on with it, and drops a last line that was cut short. If there is no run, the journal
    /// is empty. While another process writes to it, the error is of the kind `WouldBlock`.
    pub fn reopen(folder: &Path) -> Result<Self, JournalError> {
        let path = folder.join(FILE_NAME);
        let mut journal = match File::options().append(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Self::create(folder),
            opened => Self::lock(opened.map_err(io_error(&path))?, path)?,
        };
        journal.length = replay(folder)?.1.bytes;
        journal.file.set_len(journal.length).map_err(io_error(&journal.path))?;
        Ok(journal)
    }

    fn lock(file: File, path: PathBuf) -> Result<Self, JournalError> {
        let started = Instant::now();
        // Some cluster file systems have no locks, and a run must work there too.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if started.elapsed() > LOCK_PATIENCE {
                return Err(io_error(&path)(ErrorKind::WouldBlock.into()));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(Self { file, path, length: 0 })
    }

    pub fn append(&mut self, event: &Event) -> Result<(), JournalError> {
        let line = serde_json::to_string(event).map_err(io::Error::from).map_err(io_error(&self.path))?;
        // Every report derives from the journal, so none of them sees a URL's credentials.
        let line = [crate::redact(&line).as_bytes(), b"\n"].concat();
        if let Err(error) = self.file.write_all(&line) {
            // A later line must not be glued to a part of this one. If this fails too, readers skip that part.
            let _ = self.file.set_len(self.length);
            return Err(io_error(&self.path)(error));
        }
        self.length += line.len() as u64;
        match event {
            // Network file systems tell of a full disk only now.
            Event::Ended { .. } => self.file.sync_data().or_else(|error| match error.kind() {
                ErrorKind::InvalidInput | ErrorKind::Unsupported => Ok(()),
                _ => Err(io_error(&self.path)(error)),
            }),
            _ => Ok(()),
        }
    }

    /// Reads a finished, killed or still running run. A last line that was cut short is left out.
    pub fn read(folder: &Path) -> Result<Run, JournalError> {
        replay(folder)?.0.ok_or_else(|| JournalError::NoRun(folder.to_owned()))
    }
}

/// Also tells where the last whole line ends.
fn replay(folder: &Path) -> Result<(Option<Run>, Bookmark), JournalError> {
    let mut events = Events::open(folder, Bookmark::default())?;
    let (mut run, mut splits) = (None::<Run>, BTreeMap::new());
    while let Some(event) = events.read()? {
        match (event, &mut run) {
            (Event::Started { header, cells, .. }, None) => run = Some(Run::new(*header, cells)),
            (event, Some(run)) => {
                // A run that goes on after its end was resumed.
                (run.seconds, run.interrupted) = (None, false);
                run.apply(event, &mut splits).map_err(|cause| events.damaged(cause))?;
            }
            (_, None) => return Err(events.damaged("it does not begin with the run's plan")),
        }
    }
    Ok((run.map(|run| run.with_tests_in_place(&splits)), events.bookmark()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Status, Verdict};

    const CELL: &str =
        r#"{"suite":"s","case":"c","target":"t","library":"","toolchain":"k","device":"emulator"}"#;
    const PASS: &str = r#"{"result":{"cell":0,"outcome":{"verdict":"pass","evidence":"emulated","runs":1,"failures":0,"seconds":0.1,"message":"","findings":[],"attempts":[]}}}"#;

    fn read(format: u32, rest: &str) -> Result<Run, JournalError> {
        let folder = tempfile::tempdir().unwrap();
        let start = format!(r#"{{"started":{{"format":{format},"header":{{}},"cells":[{CELL},{CELL}]}}}}"#);
        fs::write(folder.path().join(FILE_NAME), format!("{start}\n{rest}")).unwrap();
        Journal::read(folder.path())
    }

    #[test]
    fn a_torn_last_line_costs_only_its_result() {
        let run = read(1, &format!("{PASS}\n{}", &PASS[..40])).unwrap();
        let verdicts: Vec<_> = run.results.iter().map(|result| result.outcome.verdict).collect();
        assert_eq!(verdicts, [Verdict::Pass, Verdict::NotRun]);
        assert_eq!(run.status(), Status::Incomplete);
    }

    #[test]
    fn damage_elsewhere_is_an_error() {
        for bad in [&PASS[..40], &PASS.replace(r#""cell":0"#, r#""cell":2"#)] {
            let error = read(1, &format!("{bad}\n{PASS}\n")).unwrap_err();
            assert!(matches!(error, JournalError::Damaged { line: 2, .. }), "{error}");
        }
    }

    #[test]
    fn a_newer_format_is_named() {
        assert!(matches!(read(2, ""), Err(JournalError::Newer { format: 2, .. })));
    }
}
