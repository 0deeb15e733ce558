//! What a program, a library or an object says of its own sources.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use object::read::ReadCache;
use object::{Object, ObjectSymbol, SymbolKind};

const EXTENSIONS: [&str; 10] = ["c", "cc", "cpp", "cxx", "hip", "cu", "cl", "s", "f", "f90"];
/// `shims/uses.h` has the same.
const CODE_OBJECTS: [&str; 3] = ["hsaco", "co", "code"];

/// The compiled files that have one name. Symbols give no folder.
pub(super) struct Unit {
    pub name: OsString,
    pub count: usize,
    /// If it is in C, its `static` functions.
    pub functions: Vec<String>,
}

pub(super) struct Binary {
    pub path: PathBuf,
    /// A stripped file has none.
    pub units: Vec<Unit>,
    /// The symbols that it defines, and that hardly another file would.
    pub globals: HashSet<String>,
    bytes: OnceCell<Vec<u8>>,
}

pub(super) fn is_unit(file: &Path) -> bool {
    file.extension().is_some_and(|found| EXTENSIONS.iter().any(|it| found.eq_ignore_ascii_case(it)))
}

impl Binary {
    pub fn read(path: &Path) -> Option<Self> {
        let data = ReadCache::new(File::open(path).ok()?);
        let (mut units, mut globals) = (Vec::<(&Path, Vec<_>)>::new(), HashSet::new());
        // A code object may come in an offload bundle, which is no ELF file.
        let is_code_object = CODE_OBJECTS.iter().any(|it| path.extension() == Some(it.as_ref()));
        let file = object::File::parse(&data).ok();
        if file.is_none() && !is_code_object {
            return None;
        }
        for symbol in file.iter().flat_map(|it| it.symbols()) {
            let name = symbol.name().unwrap_or_default();
            if symbol.kind() == SymbolKind::File {
                units.push((name.as_ref(), Vec::new()));
            } else if symbol.is_global() {
                let is_telling = symbol.is_definition() && !symbol.is_weak() && name != "main";
                globals.extend(is_telling.then(|| name.to_owned()));
            } else if let Some((unit, functions)) = units.last_mut() {
                let is_written = symbol.kind() == SymbolKind::Text && name.starts_with(char::is_alphabetic);
                functions.extend((is_written && unit.extension() == Some("c".as_ref())).then(|| name.into()));
            }
        }
        let units = units.into_iter().filter(|(unit, _)| is_unit(unit) && !unit.ends_with("crtstuff.c"));
        let by_name =
            units.filter_map(|(unit, functions)| Some((unit.file_name()?, functions))).into_group_map();
        let units = by_name.into_iter().map(|(name, all)| Unit {
            name: name.to_owned(),
            count: all.len(),
            functions: all.concat(),
        });
        Some(Self { path: path.to_owned(), units: units.collect(), globals, bytes: OnceCell::new() })
    }

    /// clang's line tables hold the MD5 of each file that they name. It is too long to occur by chance.
    pub fn has_checksum(&self, source: &Path) -> bool {
        let bytes = self.bytes.get_or_init(|| fs::read(&self.path).unwrap_or_default());
        fs::read(source).is_ok_and(|text| memchr::memmem::find(bytes, &md5::compute(text).0).is_some())
    }
}
