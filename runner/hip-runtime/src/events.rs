//! The report's file. Each event is written at once, so it survives a kill and mixes well with other processes'.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use gfxmatrix_exec_protocol::{Event, pipe_writes};

use crate::c::{library, process};

/// The newline comes first to end a line that another process left unfinished.
/// A path that is not UTF-8 is the only thing that JSON cannot hold.
pub fn line(event: &Event) -> Option<String> {
    serde_json::to_string(event).ok().map(|json| format!("\n{json}"))
}

pub fn append(path: &Path, event: &Event) {
    let Some(line) = line(event) else { return };
    let written = open(path).and_then(|mut file| match file.metadata()?.file_type().is_fifo() {
        true => {
            pipe_writes(&line, process::thread_id()).iter().try_for_each(|it| file.write_all(it.as_bytes()))
        }
        false => file.write_all(line.as_bytes()),
    });
    if let Err(error) = written {
        // Going on would lose findings, and so pass what should fail.
        let _ = writeln!(io::stderr(), "gfxmatrix: cannot write {}: {error}", path.display());
        library::abort();
    }
}

/// A file is opened anew for each write, since programs close descriptors that they do not know.
pub fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}
