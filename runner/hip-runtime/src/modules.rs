//! Code: fat binaries that the compiler registers, and modules that the program loads.

use std::collections::{HashMap, HashSet};
use std::ffi::CString;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use gfxmatrix_emulator::Emulator;
use gfxmatrix_exec_protocol::{Event, LoadedCode, ProblemKind};
use gfxmatrix_isa::{Bundle, Kernel, SplitCode, Target};

use crate::c::Pointer;
use crate::handles::{Handle, Handles};
use crate::status::{Result, Status};
use crate::{devices, mappings, report};

pub struct Function {
    /// The emulator's number for it.
    pub module: usize,
    pub kernel: Kernel,
    pub name: CString,
    /// Whether the report names it yet.
    pub is_reported: AtomicBool,
}

/// Where a fat binary's device code is.
#[derive(Clone, Copy)]
pub enum Source {
    Embedded(Pointer),
    /// A reference to `.kpack` archives, and the number of this bundle among those of its binary.
    SplitOff(Pointer, u64),
    /// The wrapper's pointer, and its magic.
    Unknown(Pointer, u32),
}

/// It is loaded when first used, as most of a large library's never are.
pub struct FatBinary {
    source: Source,
    /// By device, since each has its own variables.
    loaded: HashMap<usize, Result<usize>>,
    /// Why it has no code for the target.
    lack: Option<String>,
    /// Each managed variable's name, and the address that the device's pointer to it must get.
    pub managed: Vec<(String, Range<u64>)>,
}

pub struct Modules {
    target: Target,
    reported_libraries: HashSet<PathBuf>,
    pub fat_binaries: Handles<FatBinary>,
    /// From the host's stand-in for a kernel or variable to its fat binary and device name.
    pub registered: HashMap<u64, (Handle, String)>,
    pub loaded: Handles<usize>,
    /// HIP loads a library when it is first used, so that is when an error shows.
    pub libraries: Handles<Result<usize>>,
    pub functions: Handles<Arc<Function>>,
    by_name: HashMap<(usize, String), Handle>,
    /// Why the last module that lacked the target's code was refused.
    pub last_lack: Option<String>,
}

fn name_of(origin: &Option<PathBuf>) -> String {
    origin.as_ref().map_or("an image in memory".into(), |path| path.display().to_string())
}

impl Modules {
    pub fn new(target: Target) -> Self {
        let mut modules = Self {
            target,
            reported_libraries: HashSet::new(),
            libraries: Handles::new(Status::InvalidValue),
            fat_binaries: Handles::new(Status::InvalidDeviceFunction),
            registered: HashMap::new(),
            loaded: Handles::new(Status::InvalidHandle),
            functions: Handles::new(Status::InvalidHandle),
            by_name: HashMap::new(),
            last_lack: None,
        };
        modules.report_libraries();
        modules
    }

    fn report_libraries(&mut self) {
        let code = mappings::all().into_iter().filter(|mapping| mapping.is_executable);
        for file in code.filter_map(|mapping| mapping.file) {
            if self.reported_libraries.insert(file.clone()) {
                report::event(&Event::Library(file));
            }
        }
    }

    pub fn register_fat_binary(&mut self, source: Source) -> Handle {
        self.fat_binaries.add(FatBinary { source, loaded: HashMap::new(), lack: None, managed: Vec::new() })
    }

    pub fn unregister_fat_binary(&mut self, emulator: &mut Emulator, handle: Handle) -> Result {
        self.registered.retain(|_, (owner, _)| *owner != handle);
        self.of_fat_binary(handle).into_iter().for_each(|module| self.unload(emulator, module));
        self.fat_binaries.remove(handle).map(drop)
    }

    pub fn of_fat_binary(&self, handle: Handle) -> Vec<usize> {
        let loaded = self.fat_binaries.all.get(&handle).into_iter().flat_map(|binary| binary.loaded.values());
        loaded.flatten().copied().collect()
    }

    /// The addresses of a module's managed variables.
    pub fn managed_variables(&self, module: usize) -> impl Iterator<Item = u64> {
        let binaries = self.fat_binaries.all.values().filter(|binary| !binary.managed.is_empty());
        let own = binaries.filter(move |binary| binary.loaded.values().any(|it| *it == Ok(module)));
        own.flat_map(|binary| &binary.managed).map(|(_, storage)| storage.start)
    }

    fn load_fat_binary(&mut self, emulator: &mut Emulator, handle: Handle) -> Result<usize> {
        let FatBinary { source, loaded, lack, managed } = self.fat_binaries.get(handle)?;
        if let Some(&outcome) = loaded.get(&devices::current()) {
            // Each test that needs it must hear, and not only the first.
            lack.iter().for_each(|message| report::problem(ProblemKind::NoCode, message.clone()));
            return outcome;
        }
        let (source, managed) = (*source, managed.clone());
        let earlier = self.last_lack.take();
        let outcome = match source {
            Source::Embedded(image) => self.load_from_memory(emulator, image),
            Source::SplitOff(reference, index) => self.load_split_off(emulator, reference, index),
            Source::Unknown(image, magic) => {
                let name = name_of(&mappings::readable_from(image.address()).1);
                Err(self.lack(format!("{name} keeps its device code in a form with the magic {magic:#010x}, which the runtime cannot load")))
            }
        };
        let lack = std::mem::replace(&mut self.last_lack, earlier);
        let binary = self.fat_binaries.get(handle)?;
        binary.loaded.insert(devices::current(), outcome);
        binary.lack = lack;
        for (name, storage) in managed {
            if let Some(pointer) = emulator.variable(outcome?, &name) {
                emulator.write(pointer.start, &storage.start.to_le_bytes())?;
            }
        }
        outcome
    }

    fn lack(&mut self, message: String) -> Status {
        report::problem(ProblemKind::NoCode, self.last_lack.insert(message).clone());
        Status::NoBinaryForGpu
    }

    fn load_split_off(&mut self, emulator: &mut Emulator, reference: Pointer, index: u64) -> Result<usize> {
        let (bytes, binary) = mappings::readable_from(reference.address());
        let (name, target) = (name_of(&binary), self.target.clone());
        let found = SplitCode::parse(reference.bytes(bytes)?).and_then(|split| {
            let all = split.list(binary.as_deref().unwrap_or("".as_ref()), Some(&target))?;
            let ranked = all.iter().filter_map(|code| Some((target.distance_to(&code.target_id)?, code)));
            let best = ranked.filter(|(_, code)| code.index == index).min_by_key(|(distance, _)| *distance);
            Ok(best.map(|(_, code)| code.read()).transpose()?.ok_or(split.paths))
        });
        match found {
            Ok(Ok(code)) => self.load(emulator, &code, binary),
            Ok(Err(paths)) => Err(self.lack(format!(
                "{name} has no code for {target} in a .kpack archive; it looks in: {}",
                paths.join(", ")
            ))),
            Err(error) => Err(self.lack(format!("cannot load {name}: {error}"))),
        }
    }

    /// HIP is not told an image's length, so a damaged one is kept within readable memory.
    pub fn load_from_memory(&mut self, emulator: &mut Emulator, image: Pointer) -> Result<usize> {
        let (bytes, file) = mappings::readable_from(image.address());
        self.load(emulator, image.bytes(bytes)?, file)
    }

    pub fn load(&mut self, emulator: &mut Emulator, image: &[u8], origin: Option<PathBuf>) -> Result<usize> {
        self.report_libraries();
        let name = name_of(&origin);
        let refuse = |cause: &dyn std::error::Error| {
            report::problem(ProblemKind::Refused, format!("cannot load {name}: {cause}"));
        };
        let bundle = Bundle::parse(image).inspect_err(|error| refuse(error)).or(Err(Status::InvalidImage))?;
        let Some((target_id, code)) = bundle.select(&self.target) else {
            let held = bundle.entries().map(|(id, _)| id).collect::<Vec<_>>().join(", ");
            return Err(self.lack(format!("{name} has no code for {}; it has: {held}", self.target)));
        };
        let module = emulator.load(code).inspect_err(|error| refuse(error))?;
        let (target_id, digest) = (target_id.to_owned(), blake3::hash(code).to_string());
        report::event(&Event::CodeObject(LoadedCode { origin, target_id, digest }));
        Ok(module)
    }

    pub fn unload(&mut self, emulator: &mut Emulator, module: usize) {
        self.functions.all.retain(|_, function| function.module != module);
        self.by_name.retain(|(owner, _), _| *owner != module);
        emulator.unload(module);
    }

    pub fn function_named(&mut self, emulator: &Emulator, module: usize, name: &str) -> Result<Handle> {
        let key = (module, name.to_owned());
        if let Some(handle) = self.by_name.get(&key) {
            return Ok(*handle);
        }
        let kernel = emulator.kernel(module, name).ok_or(Status::NotFound)?.clone();
        let name = CString::new(name).unwrap_or_default();
        let handle =
            self.functions.add(Arc::new(Function { module, kernel, name, is_reported: false.into() }));
        self.by_name.insert(key, handle);
        Ok(handle)
    }

    /// Takes the host's stand-in for a kernel, or a function's handle.
    pub fn function_handle(&mut self, emulator: &mut Emulator, key: u64) -> Result<Handle> {
        match self.registered.get(&key).cloned() {
            Some((binary, name)) => {
                self.load_fat_binary(emulator, binary).and_then(|it| self.function_named(emulator, it, &name))
            }
            None => self.functions.get(key).map(|_| key),
        }
        .or(Err(Status::InvalidDeviceFunction))
    }

    /// The addresses of the variable that the host knows as `symbol`.
    pub fn symbol(&mut self, emulator: &mut Emulator, symbol: Pointer) -> Result<Range<u64>> {
        let registered = self.registered.get(&symbol.address());
        let (binary, name) = registered.cloned().ok_or(Status::InvalidSymbol)?;
        let managed = &self.fat_binaries.get(binary)?.managed;
        if let Some((_, storage)) = managed.iter().find(|(managed, _)| *managed == name) {
            return Ok(storage.clone());
        }
        let module = self.load_fat_binary(emulator, binary)?;
        emulator.variable(module, &name).ok_or(Status::InvalidSymbol)
    }
}
