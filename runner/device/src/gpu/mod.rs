//! A real GPU as a `Device`, through HIP or CUDA's driver API.

mod api;
mod runtime;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use gfxmatrix_isa::{Bundle, Target};
use object::read::elf::ElfSymbol64;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use serde::{Deserialize, Serialize};

use runtime::{Event, Function, Loaded};
pub use runtime::{Runtime, RuntimeError};

use crate::{Arguments, Buffer, Device, DeviceError, KernelUses, Launch, Module, Properties, Ptx};

const SMALLEST_BLOCK: usize = 256;
/// Allocating costs far more than a small case, so blocks up to this size are kept for the next attempt.
const LARGEST_KEPT_BLOCK: usize = 4 << 20;
const MOST_KEPT_MODULES: usize = 16;
const PROBE_WORDS: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Vendor {
    Amd,
    Nvidia,
}

impl Vendor {
    pub fn of(target: &Target) -> Self {
        if target.is_nvidia() { Self::Nvidia } else { Self::Amd }
    }

    pub fn library(self) -> &'static str {
        match self {
            Self::Amd => "libamdhip64",
            Self::Nvidia => "libcuda",
        }
    }

    /// The newest first.
    pub fn library_files(self) -> &'static [&'static str] {
        match self {
            Self::Amd => &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"],
            Self::Nvidia => &["libcuda.so.1"],
        }
    }
}

/// What a runtime says of one device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub model: String,
    /// A target id with its features, such as `gfx90a:sramecc+:xnack-` or `sm_90`.
    pub arch: String,
    /// On the PCI bus.
    pub address: String,
    pub uuid: Option<String>,
    pub compute_units: u32,
    pub lds_bytes: u32,
    pub runtime: String,
    /// Where the runtime lies, if the loader would not find it by itself.
    pub folder: Option<PathBuf>,
    /// It is our own drop-in runtime, and no GPU at all.
    pub is_emulated: bool,
}

struct Kept {
    loaded: Loaded,
    functions: HashMap<String, Function>,
    /// A later attempt must not see what an earlier one left in its variables.
    has_variables: bool,
}

/// The first device that the process sees. It serves many attempts, all on the thread that opened it.
pub struct Gpu {
    runtime: Runtime,
    identity: Identity,
    wave_size: u32,
    events: [Event; 2],
    modules: Vec<Kept>,
    /// The size of each buffer, by its address.
    buffers: BTreeMap<u64, usize>,
    /// Free blocks, by their size.
    spare: HashMap<usize, Vec<u64>>,
    kernels: KernelUses,
    launch_errors: Vec<DeviceError>,
}

fn block_bytes(bytes: usize) -> usize {
    if bytes > LARGEST_KEPT_BLOCK {
        bytes.next_multiple_of(4)
    } else {
        bytes.max(SMALLEST_BLOCK).next_power_of_two()
    }
}

impl Gpu {
    pub fn open(runtime: Runtime, identity: Identity) -> Result<Self, RuntimeError> {
        runtime.enter()?;
        let events = [runtime.event()?, runtime.event()?];
        let (modules, buffers, spare, kernels, launch_errors) = Default::default();
        Ok(Self { runtime, identity, wave_size: 0, events, modules, buffers, spare, kernels, launch_errors })
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Whether memory that the GPU fills reads back right. A fill is a kernel of the runtime's own,
    /// so this needs no compiler.
    pub fn probe(&mut self) -> Result<bool, RuntimeError> {
        let (runtime, mut words) = (&self.runtime, vec![0_u32; PROBE_WORDS]);
        let (address, mut is_right) = (runtime.allocate(4 * PROBE_WORDS)?, true);
        for pattern in [0x1234_5678, !0x1234_5678] {
            runtime.fill(address, pattern, PROBE_WORDS)?;
            runtime.read(address, bytemuck::cast_slice_mut(&mut words))?;
            is_right &= words.iter().all(|word| *word == pattern);
        }
        runtime.free(address).map(|()| is_right)
    }

    /// Gives up all that earlier attempts left, and sets up for one of `target`.
    pub fn begin(&mut self, target: &Target) -> Result<(), DeviceError> {
        let is_full = self.modules.len() >= MOST_KEPT_MODULES;
        for kept in self.modules.extract_if(.., |kept| is_full || kept.has_variables) {
            self.runtime.unload(kept.loaded);
        }
        while let Some((&address, &bytes)) = self.buffers.first_key_value() {
            self.free(Buffer { address, bytes })?;
        }
        self.wave_size = target.wave_size();
        Ok(())
    }

    pub fn take_kernels(&mut self) -> KernelUses {
        std::mem::take(&mut self.kernels)
    }

    fn check_range(&self, address: u64, bytes: usize) -> Result<(), DeviceError> {
        match self.buffers.range(..=address).next_back() {
            Some((start, size)) if (address - start) as usize + bytes <= *size => Ok(()),
            _ => Err(DeviceError::Refused(format!("no buffer holds {bytes} bytes at {address:#x}"))),
        }
    }
}

fn has_variables(code: &[u8]) -> Result<bool, DeviceError> {
    if let Some(ptx) = Ptx::parse(code) {
        return Ok(ptx.has_variables());
    }
    let Ok(elf) = object::read::elf::ElfFile64::<object::LittleEndian>::parse(code) else {
        return Bundle::parse(code).map(|_| true).map_err(|error| DeviceError::Refused(error.to_string()));
    };
    let is_writable = |symbol: &ElfSymbol64<_>| {
        let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
        section.is_some_and(|it| matches!(it.kind(), SectionKind::Data | SectionKind::UninitializedData))
    };
    // clang marks every translation unit with a variable that nothing uses.
    let mut symbols = elf.symbols().chain(elf.dynamic_symbols());
    Ok(symbols.any(|it| is_writable(&it) && !it.name().is_ok_and(|name| name.starts_with("__hip_cuid"))))
}

impl Device for Gpu {
    fn properties(&self) -> Properties {
        let Identity { compute_units, lds_bytes, .. } = self.identity;
        Properties { wave_size: self.wave_size, compute_units, lds_bytes }
    }

    fn load(&mut self, code: &[u8]) -> Result<Module, DeviceError> {
        if let Some(at) = self.modules.iter().position(|kept| kept.loaded.code() == code) {
            return Ok(Module(at));
        }
        let has_variables = has_variables(code)?;
        self.modules.push(Kept {
            loaded: self.runtime.load(code)?,
            functions: HashMap::new(),
            has_variables,
        });
        Ok(Module(self.modules.len() - 1))
    }

    /// All bits are set, so that what an earlier attempt left cannot pass for a result.
    fn allocate(&mut self, _name: &str, bytes: usize) -> Result<Buffer, DeviceError> {
        let block = block_bytes(bytes);
        let spare = self.spare.get_mut(&block).and_then(Vec::pop);
        let address = spare.map_or_else(|| self.runtime.allocate(block), Ok)?;
        self.buffers.insert(address, bytes);
        self.runtime.fill(address, u32::MAX, bytes.max(1).div_ceil(4))?;
        Ok(Buffer { address, bytes })
    }

    fn free(&mut self, Buffer { address, .. }: Buffer) -> Result<(), DeviceError> {
        match self.buffers.remove(&address).map(block_bytes) {
            None => return Err(DeviceError::Refused(format!("no buffer starts at {address:#x}"))),
            Some(block @ ..=LARGEST_KEPT_BLOCK) => self.spare.entry(block).or_default().push(address),
            Some(_) => self.runtime.free(address)?,
        }
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        self.check_range(address, bytes.len())?;
        if bytes.is_empty() { Ok(()) } else { Ok(self.runtime.write(address, bytes)?) }
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), DeviceError> {
        self.check_range(address, bytes.len())?;
        if bytes.is_empty() { Ok(()) } else { Ok(self.runtime.read(address, bytes)?) }
    }

    fn launch(
        &mut self,
        module: Module,
        kernel: &str,
        launch: Launch,
        arguments: &Arguments,
    ) -> Result<(), DeviceError> {
        let mut run = || {
            let kept = self
                .modules
                .get_mut(module.0)
                .ok_or(DeviceError::Refused("the module is not loaded".into()))?;
            let known = kept.functions.get(kernel).copied();
            let function = known.map_or_else(|| self.runtime.function(&kept.loaded, kernel), Ok)?;
            kept.functions.insert(kernel.to_owned(), function);
            Ok(self.runtime.launch((kernel, function), launch, arguments.bytes(), &self.events)?)
        };
        let seconds = run().inspect_err(|error: &DeviceError| self.launch_errors.push(error.clone()))?;
        let used = self.kernels.entry(kernel.to_owned()).or_default();
        (used.launches, used.seconds) = (used.launches + 1, used.seconds + seconds);
        Ok(())
    }

    fn take_launch_errors(&mut self) -> Vec<DeviceError> {
        std::mem::take(&mut self.launch_errors)
    }
}
