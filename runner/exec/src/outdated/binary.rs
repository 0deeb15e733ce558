//! What a program, a library or an object says of its own sources.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gfxmatrix_isa::{Bundle, CodeObject};
use itertools::Itertools;
use memchr::memmem::find;
use object::read::ReadCache;
use object::{Object, ObjectSymbol, SymbolKind};

const EXTENSIONS: [&str; 10] = ["c", "cc", "cpp", "cxx", "hip", "cu", "cl", "s", "f", "f90"];
/// `shims/uses.h` has the same.
const CODE_OBJECTS: [&str; 3] = ["hsaco", "co", "code"];
const MOST_SEARCHED_BYTES: u64 = 64 << 20;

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

/// What stripping leaves in a file.
#[derive(Default)]
pub(super) struct Names {
    /// The compiled files that its assertions name, without their folders.
    pub units: HashSet<OsString>,
    /// As symbols, for the first target.
    pub kernels: Vec<String>,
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

    /// A large file is not searched, since every run would pay for that.
    pub fn names(&self) -> Names {
        if !self.path.metadata().is_ok_and(|it| it.len() <= MOST_SEARCHED_BYTES) {
            return Names::default();
        }
        let texts = self.bytes().split(|byte| *byte == 0).map(|it| Path::new(OsStr::from_bytes(it)));
        let is_name =
            |text: &&Path| is_unit(text) && text.to_str().is_some_and(|it| it.chars().all(|it| it >= ' '));
        // gtest's own files would outnumber those of a small test program.
        let is_own = |name: &&OsStr| ![b"gtest", b"gmock"].iter().any(|it| name.as_bytes().starts_with(*it));
        let units =
            texts.filter(is_name).filter_map(Path::file_name).filter(is_own).map(OsStr::to_owned).collect();
        let bundles = Bundle::all_in(self.bytes()).into_iter().flatten().flatten();
        let kernels = |bundle: Bundle| {
            let object = bundle.entries().find_map(|(_, code)| CodeObject::parse(code).ok())?;
            Some(object.kernels().iter().map(|it| it.name.clone()).collect_vec())
        };
        Names { units, kernels: bundles.filter_map(kernels).flatten().collect() }
    }

    fn bytes(&self) -> &[u8] {
        self.bytes.get_or_init(|| fs::read(&self.path).unwrap_or_default())
    }

    /// clang's line tables hold the MD5 of each file that they name. It is too long to occur by chance.
    pub fn has_checksum(&self, source: &Path) -> bool {
        fs::read(source).is_ok_and(|text| find(self.bytes(), &md5::compute(text).0).is_some())
    }
}
