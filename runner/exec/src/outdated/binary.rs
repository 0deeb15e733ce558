//! What a program, a library or an object says of its own sources.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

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

/// The text that stripping leaves in a file.
pub(super) struct Names<'a> {
    bytes: &'a [u8],
    pub has_kernels: bool,
}

impl Names<'_> {
    fn has_any(&self, texts: &[String]) -> bool {
        texts.iter().any(|text| find(self.bytes, text.as_bytes()).is_some())
    }

    /// HIP looks a kernel up by its name, which C++ writes after its length.
    pub fn has_kernel(&self, name: &str) -> bool {
        self.has_any(&[format!("{}{name}", name.len()), format!("\0{name}\0")])
    }

    pub fn has_file(&self, name: &OsStr) -> bool {
        self.has_any(&['/', '\0'].map(|start| format!("{start}{}\0", name.display())))
    }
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

    /// `None` for a file so large that it would share some name with any project.
    pub fn names(&self) -> Option<Names<'_>> {
        self.path.metadata().ok().filter(|it| it.len() <= MOST_SEARCHED_BYTES)?;
        let bytes = self.bytes();
        // HIP's sections are `.hip_fatbin` and `.hipFatBinSegment`, and a code object names its target.
        let has_kernels =
            [".hip_fatbin", "amdgcn-amd-amdhsa"].iter().any(|it| find(bytes, it.as_bytes()).is_some());
        let is_library = self.path.file_name()?.to_string_lossy().contains(".so");
        (has_kernels || !is_library).then_some(Names { bytes, has_kernels })
    }

    fn bytes(&self) -> &[u8] {
        self.bytes.get_or_init(|| fs::read(&self.path).unwrap_or_default())
    }

    /// clang's line tables hold the MD5 of each file that they name. It is too long to occur by chance.
    pub fn has_checksum(&self, source: &Path) -> bool {
        fs::read(source).is_ok_and(|text| find(self.bytes(), &md5::compute(text).0).is_some())
    }
}
