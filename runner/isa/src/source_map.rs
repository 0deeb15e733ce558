//! Maps code addresses to source lines, and to the inlined calls that lead there.

use std::fmt;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId, UnitRef};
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

/// One function of an inlined call stack, and the place that it has reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// It may be mangled. Empty if it is not known.
    pub function: String,
    pub source: SourceLocation,
    /// Counts bytes from 1.
    pub column: Option<u32>,
    /// Of the file as it was compiled.
    pub md5: Option<[u8; 16]>,
}

type Reader<'data> = EndianSlice<'data, LittleEndian>;

/// Knows nothing if the code object was built without `-g` or `-gline-tables-only`.
pub struct SourceMap<'data>(Option<addr2line::Context<Reader<'data>>>);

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

    /// The first line of `stack`.
    pub fn locate(&self, address: u64) -> Option<SourceLocation> {
        self.stack(address).into_iter().next().map(|frame| frame.source)
    }

    /// The inlined calls that lead to the instruction at `address`, innermost first. Those within HIP's or clang's
    /// headers are left out, unless there are no others.
    pub fn stack(&self, address: u64) -> Vec<Frame> {
        let earlier = (address.saturating_sub(LOOK_BACK_BYTES)..=address).rev().step_by(4);
        earlier.map_while(|address| self.stack_at(address)).find(|it| !it.is_empty()).unwrap_or_default()
    }

    /// `None` beyond the line tables, and empty where they give the instruction no line.
    fn stack_at(&self, address: u64) -> Option<Vec<Frame>> {
        let context = self.0.as_ref()?;
        let unit = context.find_dwarf_and_unit(address).skip_all_loads()?;
        let mut frames = context.find_frames(address).skip_all_loads().ok()?;
        let mut frames: Vec<_> = std::iter::from_fn(|| frames.next().ok()?).collect();
        let is_own = |frame: &addr2line::Frame<_>| {
            frame.location.as_ref().and_then(|it| it.file).is_some_and(|file| !is_in_toolchain(file))
        };
        if frames.iter().any(is_own) {
            frames.retain(is_own);
        }
        let mut frames = frames.iter().map(|addr2line::Frame { function, location, .. }| {
            let location = location.as_ref()?;
            let (file, line) = (location.file?, location.line.filter(|line| *line != 0)?);
            Some(Frame {
                function: function.as_ref().and_then(|it| it.raw_name().ok()).unwrap_or_default().into(),
                source: SourceLocation { file: file.to_owned(), line },
                column: location.column.filter(|column| *column != 0),
                md5: md5_of(unit, file),
            })
        });
        let innermost = frames.next().flatten();
        Some(innermost.map_or_else(Vec::new, |first| [first].into_iter().chain(frames.flatten()).collect()))
    }
}

/// `None` unless the unit's table has one checksum for the files that `path` may mean.
fn md5_of(unit: UnitRef<Reader>, path: &str) -> Option<[u8; 16]> {
    let header = unit.line_program.as_ref()?.header();
    let text = |value| unit.attr_string(value).ok()?.to_string().ok();
    let files = header.file_names().iter().filter(|_| header.file_has_md5()).filter(|file| {
        let folder = text(file.path_name()).and_then(|name| path.strip_suffix(name));
        let own_folder = || file.directory(header).and_then(text).unwrap_or_default().trim_end_matches('/');
        folder.is_some_and(|it| it.is_empty() || it.trim_end_matches('/').ends_with(own_folder()))
    });
    let mut sums = files.map(|file| *file.md5());
    sums.next().filter(|first| sums.all(|other| other == *first))
}
