//! Maps code addresses to source lines.

use std::fmt;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection};

/// How far back to look for a line when the compiler gave an instruction none.
const LOOK_BACK_BYTES: u64 = 256;
const TOOLCHAIN_FOLDERS: [&str; 2] = ["/include/hip/", "/lib/clang/"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    /// The path as the compiler saw it.
    pub file: String,
    pub line: u32,
}

impl SourceLocation {
    pub fn is_in_toolchain(&self) -> bool {
        is_in_toolchain(&self.file)
    }
}

fn is_in_toolchain(file: &str) -> bool {
    TOOLCHAIN_FOLDERS.iter().any(|folder| file.contains(folder))
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Knows nothing if the code object was built without `-g` or `-gline-tables-only`.
pub struct SourceMap<'data>(Option<addr2line::Context<EndianSlice<'data, LittleEndian>>>);

impl<'data> SourceMap<'data> {
    pub fn new(file: &'data [u8]) -> Self {
        Self(ElfFile64::<object::LittleEndian>::parse(file).ok().and_then(|elf| {
            let section = |id: SectionId| {
                let bytes = elf.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
                bytes.map(|bytes| EndianSlice::new(bytes, LittleEndian))
            };
            addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok()
        }))
    }

    /// The innermost source line of the instruction at `address` that is not in HIP's or clang's headers.
    pub fn locate(&self, address: u64) -> Option<SourceLocation> {
        let context = self.0.as_ref()?;
        (address.saturating_sub(LOOK_BACK_BYTES)..=address).rev().step_by(4).find_map(|address| {
            let mut frames = context.find_frames(address).skip_all_loads().ok()?;
            let lines: Vec<_> =
                std::iter::from_fn(|| frames.next().ok()?).filter_map(|frame| frame.location).collect();
            let is_own = |file: &str| !is_in_toolchain(file);
            let found = lines.iter().find(|found| found.file.is_some_and(is_own)).or(lines.first())?;
            Some(SourceLocation { file: found.file?.to_owned(), line: found.line.filter(|line| *line != 0)? })
        })
    }
}
