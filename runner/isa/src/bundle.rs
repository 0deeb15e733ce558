//! Offload bundles, which hold one code object for each target, and the host files that carry them.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, elf};
use ruzstd::decoding::StreamingDecoder;

use crate::code_object::Elf;
use crate::{Processor, Target};

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const ELF: &[u8] = b"\x7fELF";
const HOST_SECTION: &str = ".hip_fatbin";
const MOST_UNPACKED_BYTES: u64 = 4 << 30;
/// Up to here any ratio is believed, since a large array of equal values packs into almost nothing.
const ALWAYS_UNPACKED_BYTES: u64 = 256 << 20;
const HIGHEST_RATIO: u64 = 1000;
/// The window that zstd asks every decoder to allow.
const ORDINARY_WINDOW_BYTES: u64 = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("neither an offload bundle nor an AMD GPU code object")]
    OtherFormat,
    #[error("not a valid 64-bit ELF file: {0}")]
    Elf(#[from] object::Error),
    #[error("damaged offload bundle: {0}")]
    Damaged(String),
}

fn damaged(cause: impl ToString) -> BundleError {
    BundleError::Damaged(cause.to_string())
}

#[derive(Debug)]
pub struct Bundle<'a> {
    contents: Cow<'a, [u8]>,
    /// Each target id, and where its code lies in `contents`.
    entries: Vec<(String, Range<usize>)>,
    /// How much of the input it took.
    stored_bytes: usize,
}

impl<'a> Bundle<'a> {
    /// Reads the bundle that `bytes` start with. A bare code object counts as a bundle of one.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, BundleError> {
        if bytes.starts_with(COMPRESSED) {
            let (contents, stored_bytes) = unpack(bytes)?;
            let entries = Bundle::plain(&contents)?.entries;
            Ok(Self { contents: contents.into(), entries, stored_bytes })
        } else if bytes.starts_with(ELF) {
            Self::bare(bytes)
        } else {
            Self::plain(bytes)
        }
    }

    /// The bundles in a host program, library or object file, or the one that any other file is.
    pub fn all_in(file: &'a [u8]) -> Result<impl Iterator<Item = Result<Self, BundleError>>, BundleError> {
        let is_host = file.starts_with(ELF) && header(file)?.e_machine(LittleEndian) != elf::EM_AMDGPU;
        let (mut rest, mut data) = (Some(file), Vec::new());
        if is_host {
            let elf = Elf::parse(file)?;
            rest = elf.section_by_name(HOST_SECTION).map(|section| section.data()).transpose()?;
            let others = elf.sections().filter(|section| section.name() != Ok(HOST_SECTION));
            let loaded =
                others.filter(|it| it.elf_section_header().sh_flags(LittleEndian).contains(elf::SHF_ALLOC));
            data.extend(loaded.filter_map(|section| section.data().ok()));
        }
        let registered = std::iter::from_fn(move || {
            let bytes = rest.take()?;
            let bundle = Self::parse(bytes);
            if let (Ok(bundle), true) = (&bundle, is_host) {
                let after = &bytes[bundle.stored_bytes..];
                rest = after.iter().position(|byte| *byte != 0).map(|start| &after[start..]);
            }
            Some(bundle)
        });
        Ok(registered.chain(data.into_iter().flat_map(Self::embedded_in).map(Ok)))
    }

    /// What a program carries for `hipModuleLoadData`. Only its first bytes mark it, so what cannot be read is
    /// taken for other data.
    fn embedded_in(data: &'a [u8]) -> impl Iterator<Item = Self> {
        let marks = [ELF, PLAIN, COMPRESSED].into_iter();
        let mut starts: Vec<_> = marks.flat_map(|mark| memchr::memmem::find_iter(data, mark)).collect();
        starts.sort_unstable();
        let mut end = 0;
        starts.into_iter().filter_map(move |start| {
            let bundle = (start >= end).then(|| Self::parse(&data[start..]).ok())??;
            end = start + bundle.stored_bytes;
            Some(bundle)
        })
    }

    /// How much of its file it takes.
    pub fn stored_bytes(&self) -> usize {
        self.stored_bytes
    }

    fn plain(bytes: &'a [u8]) -> Result<Self, BundleError> {
        let mut fields = Fields(bytes.strip_prefix(PLAIN).ok_or(BundleError::OtherFormat)?);
        let (mut entries, mut end) = (Vec::new(), 0);
        for _ in 0..fields.number(8)? {
            let (offset, size, id_bytes) = (fields.number(8)?, fields.number(8)?, fields.number(8)?);
            let id = String::from_utf8_lossy(fields.take(id_bytes)?);
            let range = offset as usize..offset.saturating_add(size) as usize;
            bytes.get(range.clone()).ok_or_else(|| damaged("an entry lies past its end"))?;
            end = end.max(range.end);
            // Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. Old compilers left out one dash.
            if let Some((_, target_id)) = id.split_once("-amdgcn-amd-amdhsa-") {
                entries.push((target_id.trim_start_matches('-').to_owned(), range));
            }
        }
        Ok(Self { contents: bytes.into(), entries, stored_bytes: end.max(bytes.len() - fields.0.len()) })
    }

    fn bare(bytes: &'a [u8]) -> Result<Self, BundleError> {
        let header = header(bytes)?;
        if header.e_machine(LittleEndian) != elf::EM_AMDGPU {
            return Err(BundleError::OtherFormat);
        }
        let sections = header.section_headers(LittleEndian, bytes)?;
        let table = (header.e_shoff(LittleEndian), size_of_val(sections) as u64);
        let segments = header.program_headers(LittleEndian, bytes)?;
        let parts = sections.iter().filter_map(|section| section.file_range(LittleEndian));
        let loaded = segments.iter().map(|segment| segment.file_range(LittleEndian));
        let ends = parts.chain(loaded).chain([table]).map(|(start, size)| start.saturating_add(size));
        let stored_bytes = ends.max().map_or(0, |end| end as usize).min(bytes.len());
        let entries = vec![(target_id_of(header.e_flags(LittleEndian).0), 0..stored_bytes)];
        Ok(Self { contents: bytes.into(), entries, stored_bytes })
    }

    /// Each target id, such as `gfx90a:xnack-`, with its code.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.entries.iter().map(|(id, range)| (id.as_str(), &self.contents[range.clone()]))
    }

    /// The entry that a runtime would load on `target`.
    pub fn select(&self, target: &Target) -> Option<(&str, &[u8])> {
        let ranked = self.entries().filter_map(|entry| Some((target.distance_to(entry.0)?, entry)));
        ranked.min_by_key(|(distance, _)| *distance).map(|(_, entry)| entry)
    }
}

fn header(bytes: &[u8]) -> Result<&elf::FileHeader64<LittleEndian>, BundleError> {
    Ok(elf::FileHeader64::parse(bytes)?)
}

fn target_id_of(flags: u32) -> String {
    let mach = flags as u8;
    let mut id = Processor::by_mach(mach).map_or_else(|| format!("mach-{mach:#x}"), |it| it.name.to_owned());
    for (feature, low) in [("sramecc", 10), ("xnack", 8)] {
        match flags >> low & 3 {
            2 => id += &format!(":{feature}-"),
            3 => id += &format!(":{feature}+"),
            _ => {}
        }
    }
    id
}

/// Gives the plain bundle, and the length of the compressed one.
fn unpack(bytes: &[u8]) -> Result<(Vec<u8>, usize), BundleError> {
    let mut fields = Fields(&bytes[COMPRESSED.len()..]);
    let (version, method) = (fields.number(2)?, fields.number(2)?);
    let (total_width, size_width) = match version {
        1 => (0, 4),
        2 => (4, 4),
        3 => (8, 8),
        _ => return Err(damaged(format!("compressed format {version} is unknown"))),
    };
    let (_total, size, _hash) = (fields.number(total_width)?, fields.number(size_width)?, fields.number(8)?);
    if size > MOST_UNPACKED_BYTES {
        return Err(damaged("it unpacks to more than 4 GiB"));
    }
    let mut stream = fields.0;
    if size > ALWAYS_UNPACKED_BYTES && size / HIGHEST_RATIO > stream.len() as u64 {
        return Err(damaged(format!("it unpacks to more than {HIGHEST_RATIO} times its size")));
    }
    // The decoder fills its window before it hands out a byte.
    let window = size.next_power_of_two().max(ORDINARY_WINDOW_BYTES);
    let decoder: Box<dyn Read> = match method {
        0 => Box::new(flate2::bufread::ZlibDecoder::new(&mut stream)),
        1 => Box::new(StreamingDecoder::new_with_max_window_size(&mut stream, window).map_err(damaged)?),
        _ => return Err(damaged(format!("compression method {method} is unknown"))),
    };
    let mut contents = Vec::new();
    if decoder.take(size + 1).read_to_end(&mut contents).map_err(damaged)? as u64 != size {
        return Err(damaged("it does not unpack to the size that it states"));
    }
    Ok((contents, bytes.len() - stream.len()))
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, bytes: u64) -> Result<&'a [u8], BundleError> {
        self.0.split_off(..bytes as usize).ok_or_else(|| damaged("its header is cut short"))
    }

    fn number(&mut self, bytes: u64) -> Result<u64, BundleError> {
        Ok(self.take(bytes)?.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
    }
}
