//! Printing that survives a closed pipe, and keeps users' text from acting on the terminal.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use gfxmatrix_config::{Error, Result};
use gfxmatrix_report::{Page, printable};

pub const STDOUT: &str = "standard output";

pub fn page(page: &Page) -> Result<()> {
    write(&match console::Term::stdout().size_checked() {
        Some((_, columns)) => page.to_terminal_of(columns.into()),
        None => page.to_terminal(),
    })
}

pub fn line(text: impl Display) -> Result<()> {
    write(&printable_lines(text))
}

/// For progress and warnings, which are not worth failing over.
pub fn note(text: impl Display) {
    let _ = std::io::stderr().write_all(inert(&printable_lines(text)).as_bytes());
}

pub fn error(error: &Error) {
    note(format_args!("error: {error}"));
}

fn printable_lines(text: impl Display) -> String {
    text.to_string().split('\n').map(|line| printable(line) + "\n").collect()
}

/// GitHub's runner obeys some printed lines, and a test's name or message must not act as one.
/// Nor may a URL show its credentials.
fn inert(text: &str) -> String {
    let text = &*gfxmatrix_results::redact(text);
    if is_on_github() { gfxmatrix_report::github::without_commands(text) } else { text.to_owned() }
}

fn write(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout();
    unless_closed(stdout.write_all(inert(text).as_bytes()).and_then(|()| stdout.flush()), STDOUT)
}

/// A reader that has seen enough is no error, and must not change the exit code.
pub fn unless_closed(written: io::Result<()>, path: impl AsRef<Path>) -> Result<()> {
    let is_closed = written.as_ref().is_err_and(|error| error.kind() == ErrorKind::BrokenPipe);
    if is_closed { Ok(()) } else { written.map_err(Error::io(path.as_ref())) }
}

pub fn is_on_github() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}
