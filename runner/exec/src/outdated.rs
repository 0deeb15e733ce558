//! Programs that may be older than their sources. `shims/outdated.h` reports a command that uses one.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::read::ReadCache;
use object::{Object, ObjectSymbol, SymbolKind};

/// The source files that the symbols of a program or a library name. A stripped one names none.
pub fn units_of(program: &Path) -> Vec<PathBuf> {
    let Ok(data) = File::open(program).map(ReadCache::new) else { return Vec::new() };
    let Ok(file) = object::File::parse(&data) else { return Vec::new() };
    let units = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
    units.filter_map(|unit| Some(unit.name().ok()?.into())).collect()
}

/// The variable that makes it a problem to use one of these files, until it is written again.
pub fn outdated_variable(files: &[PathBuf]) -> Option<(&'static str, String)> {
    let mark = |file: &PathBuf| {
        let (status, name) = (file.metadata().ok()?, file.file_name()?.to_string_lossy());
        // The name goes into JSON as it is.
        let name = name.replace(|it: char| it.is_control() || it == '"' || it == '\\', "?");
        Some(format!("/{}.{}.{}={name}/", status.ino(), status.mtime(), status.mtime_nsec()))
    };
    (!files.is_empty()).then(|| ("GFXMATRIX_OUTDATED", files.iter().filter_map(mark).collect()))
}
