//! The commands for releases.

mod bisect;
mod compare;
mod gate;
mod history;

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, LineWriter, Write};
use std::path::Path;
use std::time::Duration;

use clap::Subcommand;
use gfxmatrix_config::{Drivers, Error};
use gfxmatrix_results::Status;

pub use history::remember;

const LONGEST_LINE: usize = 1 << 20;

#[derive(Subcommand)]
pub enum Command {
    /// Decide whether a run may ship
    #[command(after_help = "The exit code is 0 if it may, and 1 if not.")]
    Gate(gate::Arguments),
    /// Show what changed between two runs, or two library versions or toolchains
    #[command(after_help = "The exit code is 1 on a regression, and 3 if not all could be compared.")]
    Compare(compare::Arguments),
    /// Find the commit or version of a library with which one cell began to fail
    #[command(after_help = "The exit code is 0 if it was found, 1 if an end is not as claimed, \
                            and 3 if revisions that cannot be tested hide it.")]
    Bisect(bisect::Arguments),
    /// Show when each cell first failed, its flake rate and its trend
    History(history::Arguments),
}

pub fn dispatch(command: Command, drivers: Drivers) -> Result<Status, Error> {
    match command {
        Command::Gate(arguments) => gate::run(arguments, drivers),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Bisect(arguments) => bisect::run(arguments, drivers),
        Command::History(arguments) => history::run(arguments, drivers),
    }
}

/// Where a `--json` or `--markdown` goes: a file, or standard output in place of the usual text.
#[derive(Clone, Copy)]
struct Destination<'a>(Option<&'a Path>);

struct Redacting<W>(W);

impl<W: Write> Write for Redacting<W> {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.0.write_all(&gfxmatrix_results::redact_bytes(lines)).map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Destination<'_> {
    fn is_stdout(self) -> bool {
        self.0.is_some_and(|path| path == "-")
    }

    fn write(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let Some(path) = self.0 else { return Ok(()) };
        let fill = |sink: &mut dyn Write| {
            // A URL never spans lines, and a history's JSON is too large to hold.
            let mut lines = LineWriter::with_capacity(LONGEST_LINE, Redacting(BufWriter::new(sink)));
            write(&mut lines).and_then(|()| lines.flush())
        };
        let written = match self.is_stdout() {
            true => fill(&mut io::stdout()),
            false => File::create(path).and_then(|mut file| fill(&mut file)),
        };
        match written {
            Err(source) if source.kind() != ErrorKind::BrokenPipe => {
                Err(Error::Io { path: path.to_owned(), source })
            }
            _ => Ok(()),
        }
    }

    fn write_json(self, value: &impl serde::Serialize) -> Result<(), Error> {
        self.write(|sink| {
            serde_json::to_writer_pretty(&mut *sink, value)?;
            sink.write_all(b"\n")
        })
    }
}

/// A file that cannot be written must not hide a refusal or a regression, since 1 wins over 3.
fn despite(written: Result<(), Error>, status: Status) -> Status {
    written.map_or_else(
        |error| {
            crate::output::error(&error);
            status.max(Status::Incomplete)
        },
        |()| status,
    )
}

/// A bare number could be days or seconds, and `M` months or minutes. A wrong guess would prune too much.
fn parse_age(text: &str) -> Result<Duration, String> {
    let is_clear = !text.split(|it: char| !it.is_alphabetic()).any(|unit| unit == "M");
    let age = humantime::parse_duration(&text.to_lowercase()).ok().filter(|_| is_clear);
    age.ok_or_else(|| "expected a time with its unit, such as 30min, 36h, 90d or 3months".to_owned())
}
