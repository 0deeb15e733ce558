//! The emulated device, as its host sees it.

mod cache;
mod cooperative;
mod host_memory;
mod launching;
mod trials;

use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;

use gfxmatrix_isa::{CodeObject, Kernel, Model, Target};

pub use cache::DeviceCache;
pub use launching::{Running, Step};

use crate::checks::DeviceChecks;
use crate::dispatch::{Dispatch, Request};
use crate::independent::Attempts;
use crate::launch::{Hostcall, Printer};
use crate::memory::{BufferId, Garbage, Memory};
use crate::module::{Module, Modules};
use crate::program::Programs;
use crate::{Checks, Error, Finding, Launch, LaunchCall, Options};
use trials::Precedents;

/// HIP's default for `hipLimitStackSize`.
const DEFAULT_STACK_BYTES: u32 = 1024;
/// HIP keeps this much of the largest scratch size for the compiler.
const RESERVED_STACK_BYTES: u32 = 64;
const STACK_ALIGNMENT: u32 = 16;

pub struct Emulator {
    target: Target,
    model: Model,
    options: Options,
    memory: Memory,
    garbage: Garbage,
    stack_bytes: u32,
    checks: DeviceChecks,
    precedents: Precedents,
    attempts: Attempts,
    modules: Modules,
    /// For each module.
    programs: Vec<Programs>,
    cache: Option<DeviceCache>,
    /// That of the first module, if there is a cache.
    cache_key: Option<cache::Key>,
    /// Set up by the first kernel that can use it.
    hostcall: Option<Hostcall>,
    printer: Printer,
    /// Buffers for a dispatch packet and arguments, which no launch is using.
    launch_blocks: Vec<BufferId>,
    /// Set up by the first cooperative launch.
    grid_sync: Option<u64>,
    threads: usize,
    launches: u64,
    executed: u64,
}

impl Emulator {
    pub fn new(target: &Target, options: Options) -> Result<Self, Error> {
        Self::with_cache(target, options, None)
    }

    /// `into_cache` gives the cache back. Only kernels and this type's calls may write the device's memory.
    pub fn with_cache(
        target: &Target,
        options: Options,
        mut cache: Option<DeviceCache>,
    ) -> Result<Self, Error> {
        let arena = cache.as_mut().and_then(DeviceCache::take_arena);
        // Targets must not agree with each other on garbage.
        let garbage = Garbage::default().with((options.seed, target.to_string()));
        Ok(Self {
            target: target.clone(),
            model: target.model().ok_or_else(|| Error::UnsupportedTarget(target.to_string()))?,
            options: Options { back_end: options.back_end.or_chosen()?, ..options },
            memory: Memory::new((options.checks != Checks::NONE).then_some(garbage), arena)?,
            garbage,
            stack_bytes: DEFAULT_STACK_BYTES,
            checks: DeviceChecks::new(options.checks),
            precedents: Precedents::default(),
            attempts: Attempts::new(options.checks),
            modules: Modules::default(),
            programs: Vec::new(),
            cache,
            cache_key: None,
            hostcall: None,
            printer: |_| 0,
            launch_blocks: Vec::new(),
            grid_sync: None,
            threads: 1,
            launches: 0,
            executed: 0,
        })
    }

    pub fn model(&self) -> Model {
        self.model
    }

    /// `print` gets each message of device `printf` and `assert`, and gives what `printf` returns. A message is
    /// 64-bit words: 1 for standard error or else 0, the format, then the arguments, with strings in place.
    pub fn set_printer(&mut self, print: fn(&[u8]) -> u64) {
        self.printer = print;
    }

    /// Lets a large launch use this many threads, if its workgroups are independent. Others may too if no check is on
    /// and there is no instruction limit. The seed then does not fix their schedule.
    pub fn set_threads(&mut self, threads: NonZero<usize>) {
        self.threads = threads.get();
    }

    /// How many launches have run as independent workgroups.
    pub fn independent_launches(&self) -> u64 {
        self.attempts.successes
    }

    /// Those in which an attempt has chosen the order of the waves, whether or not it has succeeded.
    pub fn reordered_launches(&self) -> u64 {
        self.attempts.reordered
    }

    /// The least scratch that each lane gets, in a kernel whose call depth the compiler could not bound.
    pub fn stack_bytes(&self) -> u32 {
        self.stack_bytes
    }

    /// Says whether the device allows that much.
    #[must_use]
    pub fn set_stack_bytes(&mut self, bytes: usize) -> bool {
        let fits = bytes <= (self.model.most_scratch_bytes() - RESERVED_STACK_BYTES) as usize;
        if fits {
            self.stack_bytes = (bytes as u32).next_multiple_of(STACK_ALIGNMENT);
        }
        fits
    }

    /// Loads a code object, and gives the number by which `launch` knows it.
    pub fn load(&mut self, code: &[u8]) -> Result<usize, Error> {
        if self.recall(code)? {
            return Ok(0);
        }
        let key = self.cache_key.take();
        let object = CodeObject::parse(code)?;
        let built_for = object.processor().map_or("an unknown processor", |processor| processor.name);
        if self.target.distance_to(built_for).is_none() {
            return Err(Error::WrongTarget {
                built_for: built_for.to_owned(),
                device: self.target.to_string(),
            });
        }
        let base = self.place_image(&object)?;
        Arc::make_mut(&mut self.modules).push(Some(Arc::new(Module { object, base })));
        self.programs.push(Programs::default());
        self.cache_key = key;
        Ok(self.modules.len() - 1)
    }

    /// Gives its address.
    fn place_image(&mut self, object: &CodeObject) -> Result<u64, Error> {
        let image = self.memory.allocate("code object", object.image_bytes() as usize)?;
        let base = self.memory.address_of(image);
        object.load_into(self.memory.contents_mut(image), base);
        Ok(base)
    }

    pub fn unload(&mut self, module: usize) {
        if let Some(unloaded) = Arc::make_mut(&mut self.modules).get_mut(module).and_then(Option::take) {
            self.checks.forget_code();
            self.attempts.forget(unloaded.base);
            self.programs[module] = Programs::default();
            self.programs.iter_mut().for_each(Programs::forget_other_modules);
            // It fails only if the caller has already freed the image.
            let _ = self.free(unloaded.base);
        }
    }

    pub fn kernel(&self, module: usize, name: &str) -> Option<&Kernel> {
        self.modules.get(module)?.as_ref()?.object.kernel(name)
    }

    pub fn kernels(&self, module: usize) -> &[Kernel] {
        self.modules.get(module).and_then(Option::as_ref).map_or(&[], |module| module.object.kernels())
    }

    /// The addresses of a `__device__` or `__constant__` variable.
    pub fn variable(&self, module: usize, name: &str) -> Option<Range<u64>> {
        let Module { object, base } = self.modules.get(module)?.as_deref()?;
        object.variable(name).map(|within| base + within.start..base + within.end)
    }

    /// Whether `launch_through` would refuse this.
    pub fn check_launch(
        &self,
        kernel: &Kernel,
        launch: Launch,
        call: LaunchCall,
        arguments: &[u8],
    ) -> Result<(), Error> {
        Dispatch::check(
            Request { kernel, launch, call, arguments, stack_bytes: self.stack_bytes },
            self.model,
        )
        .map_err(|(cause, reason)| Error::Refused { kernel: kernel.name.clone(), cause, reason })
    }

    /// What the checks have found since the last call.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        self.checks.take_findings()
    }

    /// Wave instructions, over all launches.
    pub fn executed_instructions(&self) -> u64 {
        self.executed
    }
}
