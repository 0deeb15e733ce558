//! Reads a linked AMDGPU ELF into a loadable image and a list of kernels.

use std::ops::Range;

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{
    LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget, SymbolKind, elf,
};
use serde::Deserialize;

use crate::kernel::{KernelMetadata, Metadata};
use crate::{Descriptor, Kernel, Processor, SourceMap};

pub(crate) type Elf<'data> = ElfFile64<'data, LittleEndian>;

const NT_AMDGPU_METADATA: u32 = 32;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;
const MOST_IMAGE_BYTES: u64 = 4 << 30;
/// Real metadata has six levels. Each level costs stack, and memory for the length that it claims.
const DEEPEST_METADATA: usize = 16;
const SMALLEST_RELOCATION_BYTES: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum CodeObjectError {
    #[error("not a valid 64-bit ELF file: {0}")]
    Elf(#[from] object::Error),
    #[error("not an AMD GPU code object")]
    OtherMachine,
    #[error("unreadable kernel metadata: {0}")]
    Metadata(#[from] rmp_serde::decode::Error),
    #[error("damaged code object: {0}")]
    Damaged(String),
    #[error("the code object needs `{0}`, which it does not define")]
    UndefinedSymbol(String),
}

fn damaged(cause: impl Into<String>) -> CodeObjectError {
    CodeObjectError::Damaged(cause.into())
}

#[derive(Debug)]
pub struct CodeObject {
    flags: u32,
    kernels: Vec<Kernel>,
    segments: Vec<Segment>,
    /// Pairs of (where, what): each place holds a pointer to an address in the image.
    pointers: Vec<(u64, u64)>,
    file: Vec<u8>,
}

#[derive(Debug)]
struct Segment {
    addresses: Range<u64>,
    in_file: Range<usize>,
    executable: bool,
}

impl CodeObject {
    pub fn parse(file: &[u8]) -> Result<Self, CodeObjectError> {
        let elf = Elf::parse(file)?;
        if elf.elf_header().e_machine(LittleEndian) != elf::EM_AMDGPU {
            return Err(CodeObjectError::OtherMachine);
        }
        let mut object = Self {
            flags: elf.elf_header().e_flags(LittleEndian).0,
            kernels: Vec::new(),
            segments: read_segments(&elf)?,
            pointers: read_pointers(&elf)?,
            file: file.to_vec(),
        };
        if object.pointers.iter().any(|(place, _)| place.saturating_add(8) > object.image_bytes()) {
            return Err(damaged("a relocation lies outside the image"));
        }
        let symbols: std::collections::HashMap<_, _> = elf
            .dynamic_symbols()
            .filter_map(|symbol| Some((symbol.name().ok()?, symbol.address())))
            .collect();
        for metadata in read_metadata(&elf)? {
            let address = symbols.get(metadata.descriptor_symbol.as_str()).copied();
            object.kernels.push(object.read_kernel(metadata, address)?);
        }
        Ok(object)
    }

    fn read_kernel(&self, metadata: KernelMetadata, address: Option<u64>) -> Result<Kernel, CodeObjectError> {
        let KernelMetadata { name, arguments, argument_bytes, max_workgroup_size, resources, .. } = metadata;
        let (address, bytes) = address
            .and_then(|address| Some((address, self.bytes_from(address, false)?.first_chunk()?)))
            .ok_or_else(|| damaged(format!("kernel `{name}` has no descriptor")))?;
        if arguments.iter().any(|argument| argument.offset.saturating_add(argument.size) > argument_bytes) {
            return Err(damaged(format!("an argument of `{name}` lies outside its argument block")));
        }
        let descriptor = Descriptor::new(bytes);
        let entry = address.wrapping_add(descriptor.entry_offset());
        let has_uniform_workgroups = metadata.uniform_workgroups != 0;
        let is_clustered = metadata.cluster_extents.iter().any(|extent| *extent > 1);
        Ok(Kernel {
            name,
            entry,
            arguments,
            argument_bytes,
            max_workgroup_size,
            has_uniform_workgroups,
            is_clustered,
            resources,
            descriptor,
        })
    }

    /// Taken from `e_flags`, since some compilers write a metadata string of their own.
    pub fn processor(&self) -> Option<&'static Processor> {
        Processor::by_mach(self.flags as u8)
    }

    /// Whether the code may run with ECC on, which makes 16-bit loads clear the register's other half.
    pub fn allows_sramecc(&self) -> bool {
        self.flags >> 10 & 1 != 0
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// From the last function that starts by this address, up to the next. It may reach past the code.
    pub fn function_around(&self, address: u64) -> Range<u64> {
        let elf = Elf::parse(&self.file[..]).ok();
        let symbols = elf.iter().flat_map(|elf| elf.symbols().chain(elf.dynamic_symbols()));
        let functions = symbols.filter(|it| it.kind() == object::SymbolKind::Text).map(|it| it.address());
        functions.chain(self.kernels.iter().map(|kernel| kernel.entry)).fold(0..u64::MAX, |range, start| {
            if start <= address {
                range.start.max(start)..range.end
            } else {
                range.start..range.end.min(start)
            }
        })
    }

    pub fn has_symbol(&self, name: &str) -> bool {
        Elf::parse(&*self.file).is_ok_and(|elf| elf.symbol_by_name(name).is_some())
    }

    /// Where a variable lies in the image.
    pub fn variable(&self, name: &str) -> Option<Range<u64>> {
        let elf = Elf::parse(&*self.file).ok()?;
        let mut symbols = elf.dynamic_symbols().chain(elf.symbols());
        let symbol = symbols.find(|symbol| symbol.kind() == SymbolKind::Data && symbol.name() == Ok(name))?;
        let end = symbol.address().checked_add(symbol.size()).filter(|end| *end <= self.image_bytes())?;
        Some(symbol.address()..end)
    }

    pub fn image_bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.addresses.end).max().unwrap_or(0)
    }

    /// Lays the object out in `image`, which is zeroed, `image_bytes` long and visible at address `base`.
    pub fn load_into(&self, image: &mut [u8], base: u64) {
        for segment in &self.segments {
            let bytes = &self.file[segment.in_file.clone()];
            image[segment.addresses.start as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        for &(place, target) in &self.pointers {
            image[place as usize..][..8].copy_from_slice(&base.wrapping_add(target).to_le_bytes());
        }
    }

    /// The machine code from `address` to the end of its segment.
    pub fn code_from(&self, address: u64) -> Option<&[u8]> {
        self.bytes_from(address, true)
    }

    fn bytes_from(&self, address: u64, executable: bool) -> Option<&[u8]> {
        let segment = self.segments.iter().find(|segment| segment.addresses.contains(&address))?;
        let bytes = self.file[segment.in_file.clone()].get((address - segment.addresses.start) as usize..)?;
        (segment.executable || !executable).then_some(bytes)
    }

    /// Reads the line tables, which takes time: call it when there is something to report.
    pub fn source_map(&self) -> SourceMap<'_> {
        SourceMap::new(&self.file)
    }
}

fn read_segments(elf: &Elf) -> Result<Vec<Segment>, CodeObjectError> {
    let loaded =
        elf.elf_program_headers().iter().filter(|header| header.p_type(LittleEndian) == elf::PT_LOAD);
    let segments = loaded.map(|header| {
        let (start, size) = (header.p_vaddr(LittleEndian), header.p_memsz(LittleEndian));
        let (offset, stored) = header.file_range(LittleEndian);
        if stored > size || offset.saturating_add(stored) > elf.data().len() as u64 {
            return Err(damaged("a segment lies outside the file"));
        }
        if start.saturating_add(size) > MOST_IMAGE_BYTES {
            return Err(damaged("its image is larger than 4 GiB"));
        }
        Ok(Segment {
            addresses: start..start + size,
            in_file: offset as usize..(offset + stored) as usize,
            executable: header.p_flags(LittleEndian).contains(elf::PF_X),
        })
    });
    let segments = segments.collect::<Result<Vec<_>, _>>()?;
    if segments.is_empty() {
        return Err(damaged("it has no loadable segment; was it linked?"));
    }
    Ok(segments)
}

fn read_pointers(elf: &Elf) -> Result<Vec<(u64, u64)>, CodeObjectError> {
    let mut pointers = Vec::new();
    for (place, relocation) in elf.dynamic_relocations().into_iter().flatten() {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
        let base = match (r_type.0, relocation.target(), elf.dynamic_symbol_table()) {
            (R_AMDGPU_RELATIVE64, ..) => 0,
            (R_AMDGPU_ABS64, RelocationTarget::Symbol(index), Some(table)) => {
                let symbol = table.symbol_by_index(index)?;
                if symbol.is_undefined() {
                    return Err(CodeObjectError::UndefinedSymbol(symbol.name()?.to_owned()));
                }
                symbol.address()
            }
            (other, ..) => return Err(damaged(format!("relocation type {other} cannot be loaded"))),
        };
        if pointers.len() > elf.data().len() / SMALLEST_RELOCATION_BYTES {
            return Err(damaged("its relocation tables overlap"));
        }
        pointers.push((place, base.wrapping_add_signed(relocation.addend())));
    }
    Ok(pointers)
}

fn read_metadata(elf: &Elf) -> Result<Vec<KernelMetadata>, CodeObjectError> {
    let (mut kernels, mut unread) = (Vec::new(), elf.data().len() as u64);
    for header in elf.elf_program_headers() {
        let Some(mut notes) = header.notes(LittleEndian, elf.data())? else { continue };
        unread =
            unread.checked_sub(header.p_filesz(LittleEndian)).ok_or_else(|| damaged("its notes overlap"))?;
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == NT_AMDGPU_METADATA {
                let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
                reader.set_max_depth(DEEPEST_METADATA);
                kernels.extend(Metadata::deserialize(&mut reader)?.kernels);
            }
        }
    }
    Ok(kernels)
}
