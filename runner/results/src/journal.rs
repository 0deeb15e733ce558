//! The append-only record of a run: one JSON event a line. Every report derives from it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Build, Cell, FORMAT, Header, Outcome, Run};

const FILE_NAME: &str = "journal.jsonl";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Started {
        format: u32,
        header: Box<Header>,
        cells: Vec<Cell>,
    },
    Built(Build),
    /// These tests take the place of a command's cell. They are numbered after all earlier cells.
    Split {
        cell: usize,
        tests: Vec<Cell>,
    },
    /// `cell` indexes the cells of `Started`, followed by those of each `Split`.
    Result {
        cell: usize,
        outcome: Outcome,
    },
    Ended {
        seconds: f64,
        interrupted: bool,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("{} already holds a run; choose another folder", .0.display())]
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

/// Takes the events of a run.
pub trait EventSink {
    fn append(&mut self, event: &Event) -> Result<(), JournalError>;
}

impl EventSink for Journal {
    fn append(&mut self, event: &Event) -> Result<(), JournalError> {
        Self::append(self, event)
    }
}

pub struct Journal {
    file: File,
    path: PathBuf,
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
            opened => Ok(Self { file: opened.map_err(io_error(&path))?, path }),
        }
    }

    pub fn append(&mut self, event: &Event) -> Result<(), JournalError> {
        let mut line = serde_json::to_vec(event).map_err(io::Error::from).map_err(io_error(&self.path))?;
        line.push(b'\n');
        self.file.write_all(&line).map_err(io_error(&self.path))
    }

    /// Reads a finished, killed or still running run. A last line that was cut short is left out.
    pub fn read(folder: &Path) -> Result<Run, JournalError> {
        let path = folder.join(FILE_NAME);
        let no_run = || JournalError::NoRun(folder.to_owned());
        let mut reader = match File::open(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Err(no_run());
            }
            opened => BufReader::new(opened.map_err(io_error(&path))?),
        };
        let (mut run, mut text) = (None::<Run>, Vec::new());
        let mut splits = BTreeMap::new();
        for line in 1.. {
            text.clear();
            reader.read_until(b'\n', &mut text).map_err(io_error(&path))?;
            if !text.ends_with(b"\n") {
                break;
            }
            if let Some(format) = stated_format(&text).filter(|format| *format > FORMAT.into()) {
                return Err(JournalError::Newer { path, format });
            }
            let damaged =
                |cause: &str| JournalError::Damaged { path: path.clone(), line, cause: cause.into() };
            match (serde_json::from_slice(&text).map_err(|error| damaged(&error.to_string()))?, &mut run) {
                (Event::Started { header, cells, .. }, None) => run = Some(Run::new(*header, cells)),
                (event, Some(run)) => run.apply(event, &mut splits).map_err(damaged)?,
                (_, None) => return Err(damaged("it does not begin with the run's plan")),
            }
        }
        run.map(|run| run.with_tests_in_place(&splits)).ok_or_else(no_run)
    }
}

/// Looks at the line's first bytes only, since a newer format may not parse as an `Event`.
fn stated_format(line: &[u8]) -> Option<u64> {
    let rest = line.strip_prefix(br#"{"started":{"format":"#)?;
    str::from_utf8(rest.split(|byte| !byte.is_ascii_digit()).next()?).ok()?.parse().ok()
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
