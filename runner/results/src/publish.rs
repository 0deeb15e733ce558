//! Files that appear whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub fn publish(path: &Path, contents: &[u8]) -> io::Result<()> {
    publish_with(path, false, |sink| sink.write_all(contents))
}

/// Unlike a temporary file's own, the usual permissions let other users share a cache.
pub fn publish_with(
    path: &Path,
    is_program: bool,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let (folder, mode) = (path.parent().unwrap_or(path), if is_program { 0o777 } else { 0o666 });
    fs::create_dir_all(folder)?;
    let mut sink = BufWriter::new(
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?,
    );
    fill(&mut sink)?;
    // A program cannot be started while it is open for writing, so it is closed before it gets its name.
    Ok(sink.into_inner()?.into_temp_path().persist(path)?)
}
