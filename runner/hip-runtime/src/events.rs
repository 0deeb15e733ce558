//! The report's file. Each event is one write, so it survives a kill and mixes well with other processes'.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use gfxmatrix_exec_protocol::Event;

use crate::c::library;

/// The newline comes first to end a line that another process left unfinished.
/// A path that is not UTF-8 is the only thing that JSON cannot hold.
pub fn line(event: &Event) -> Option<String> {
    serde_json::to_string(event).ok().map(|json| format!("\n{json}"))
}

pub fn append(path: &Path, event: &Event) {
    line(event).into_iter().for_each(|line| append_text(path, &line));
}

/// The file is opened anew each time, since programs close descriptors that they do not know.
pub fn append_text(path: &Path, line: &str) {
    let file = File::options().append(true).create(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        // Going on would lose findings, and so pass what should fail.
        let _ = writeln!(io::stderr(), "gfxmatrix: cannot write {}: {error}", path.display());
        library::abort();
    }
}
