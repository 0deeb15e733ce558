//! Maps code addresses to source lines.

use std::fmt;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection};

use crate::code_object::Elf;

/// How far back to look for a line when the compiler gave an instruction none.
const LOOK_BACK_BYTES: u64 = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    /// The path as the compiler saw it.
    pub file: String,
    pub line: u32,
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Knows nothing if the code object was built without `-g` or `-gline-tables-only`.
pub struct SourceMap<'data>(Option<addr2line::Context<EndianSlice<'data, LittleEndian>>>);

impl<'data> SourceMap<'data> {
    pub(crate) fn new(file: &'data [u8]) -> Self {
        Self(Elf::parse(file).ok().and_then(|elf| {
            let section = |id: SectionId| {
                let bytes = elf.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
                bytes.map(|bytes| EndianSlice::new(bytes, LittleEndian))
            };
            addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok()
        }))
    }

    /// The innermost source line of the instruction at `address`.
    pub fn locate(&self, address: u64) -> Option<SourceLocation> {
        let context = self.0.as_ref()?;
        (address.saturating_sub(LOOK_BACK_BYTES)..=address).rev().step_by(4).find_map(|address| {
            let found = context.find_location(address).ok()??;
            let line = found.line.filter(|line| *line != 0)?;
            Some(SourceLocation { file: found.file?.to_owned(), line })
        })
    }
}
