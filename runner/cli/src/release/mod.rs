//! The commands for releases.

pub mod bisect;
pub mod compare;
pub mod gate;
pub mod history;

use std::fs::File;
use std::io::{self, BufWriter, LineWriter, Write};
use std::path::Path;
use std::time::Duration;

use gfxmatrix_config::Result;
use gfxmatrix_results::Status;

use crate::output;

const LONGEST_LINE: usize = 1 << 20;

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

    fn write(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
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
        output::unless_closed(written, path)
    }

    /// Writes `value` as JSON, and prints the usual answer unless that takes its place.
    fn answer(self, value: &impl serde::Serialize, print: impl FnOnce() -> Result<()>) -> Result<()> {
        let printed = if self.is_stdout() { Ok(()) } else { print() };
        self.write(|sink| serde_json::to_writer_pretty(&mut *sink, value).map(|()| writeln!(sink))?)
            .and(printed)
    }
}

/// A file that cannot be written must not hide a refusal or a regression, since 1 wins over 3.
fn despite(written: Result<()>, status: Status) -> Status {
    written.inspect_err(output::error).map_or(status.max(Status::Incomplete), |()| status)
}

/// A bare number could be days or seconds, and `M` months or minutes. A wrong guess would prune too much.
fn parse_age(text: &str) -> Result<Duration, String> {
    let is_clear = !text.split(|it: char| !it.is_alphabetic()).any(|unit| unit == "M");
    let age = humantime::parse_duration(&text.to_lowercase()).ok().filter(|_| is_clear);
    age.ok_or_else(|| "expected a time with its unit, such as 30min, 36h, 90d or 3months".to_owned())
}
