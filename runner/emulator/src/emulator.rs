//! The emulated device, as its host sees it.

mod cooperative;
mod host_memory;

use std::num::NonZero;
use std::ops::Range;

use gfxmatrix_isa::{CodeObject, Kernel, Model, Target};

use crate::checks::DeviceChecks;
use crate::dispatch::{Dispatch, HOST_SERVICES, Request};
use crate::execute::Stop;
use crate::execute::memory::Global;
use crate::launch::{Abort, Context, Grid, Hostcall, Printer, Work, run_on_threads, useful_threads};
use crate::memory::{BufferId, Garbage, Memory};
use crate::module::{Code, Module};
use crate::position::{Position, Sources};
use crate::program::Programs;
use crate::{Checks, Error, Finding, Launch, LaunchCall, Options};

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
    /// `None` once unloaded.
    modules: Vec<Option<Module>>,
    /// For each module.
    programs: Vec<Programs>,
    /// Set up by the first kernel that can use it.
    hostcall: Option<Hostcall>,
    printer: Printer,
    /// Holds the current launch's dispatch packet and arguments.
    launch_block: Option<BufferId>,
    /// Set up by the first cooperative launch.
    grid_sync: Option<u64>,
    threads: usize,
    launches: u64,
    executed: u64,
}

impl Emulator {
    pub fn new(target: &Target, options: Options) -> Result<Self, Error> {
        // Targets must not agree with each other on garbage.
        let garbage = Garbage::default().with((options.seed, target.to_string()));
        Ok(Self {
            target: target.clone(),
            model: target.model().ok_or_else(|| Error::UnsupportedTarget(target.to_string()))?,
            options,
            memory: Memory::new((options.checks != Checks::NONE).then_some(garbage))?,
            garbage,
            stack_bytes: DEFAULT_STACK_BYTES,
            checks: DeviceChecks::new(options.checks),
            modules: Vec::new(),
            programs: Vec::new(),
            hostcall: None,
            printer: |_| 0,
            launch_block: None,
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

    /// Lets a large launch use this many threads, if no check is on and there is no instruction limit.
    /// The seed then does not fix its schedule.
    pub fn set_threads(&mut self, threads: NonZero<usize>) {
        let is_free = self.options.checks == Checks::NONE && self.options.instruction_limit.is_none();
        self.threads = if is_free { threads.get() } else { 1 };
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
        let object = CodeObject::parse(code)?;
        let built_for = object.processor().map_or("an unknown processor", |processor| processor.name);
        if self.target.distance_to(built_for).is_none() {
            return Err(Error::WrongTarget {
                built_for: built_for.to_owned(),
                device: self.target.to_string(),
            });
        }
        let image = self.memory.allocate("code object", object.image_bytes() as usize)?;
        let base = self.memory.address_of(image);
        object.load_into(self.memory.contents_mut(image), base);
        self.modules.push(Some(Module { object, base }));
        self.programs.push(Programs::default());
        Ok(self.modules.len() - 1)
    }

    pub fn unload(&mut self, module: usize) {
        if let Some(Module { base, .. }) = self.modules.get_mut(module).and_then(Option::take) {
            self.programs[module] = Programs::default();
            self.programs.iter_mut().for_each(Programs::forget_other_modules);
            // It fails only if the caller has already freed the image.
            let _ = self.free(base);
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
        let Module { object, base } = self.modules.get(module)?.as_ref()?;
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

    /// Runs a kernel to its end, as `hipModuleLaunchKernel` would. `arguments` are the explicit ones, laid out as
    /// the kernel expects.
    pub fn launch(
        &mut self,
        module: usize,
        name: &str,
        launch: Launch,
        arguments: &[u8],
    ) -> Result<(), Error> {
        self.launch_through(module, name, launch, LaunchCall::Module, arguments)
    }

    /// As `launch`, for any of HIP's calls.
    pub fn launch_through(
        &mut self,
        module: usize,
        name: &str,
        launch: Launch,
        call: LaunchCall,
        arguments: &[u8],
    ) -> Result<(), Error> {
        let no_such_kernel = || Error::NoSuchKernel(name.to_owned());
        let kernel = self.kernel(module, name).ok_or_else(no_such_kernel)?.clone();
        self.check_launch(&kernel, launch, call, arguments)?;
        let uses_host =
            kernel.arguments.iter().any(|argument| HOST_SERVICES.contains(&argument.kind.as_str()));
        if uses_host && self.hostcall.is_none() {
            self.hostcall = Some(Hostcall::new(&mut self.memory)?);
        }
        let services = self.hostcall.as_ref().map_or([0; 2], |hostcall| hostcall.addresses(&self.memory));
        let request = Request { kernel: &kernel, launch, call, arguments, stack_bytes: self.stack_bytes };
        let grid_sync =
            (call == LaunchCall::Cooperative).then(|| self.prepare_grid_sync(launch)).transpose()?;
        let dispatch = Dispatch::new(request, self.model, services, grid_sync);
        let block_address = self.place_launch_block(dispatch.block())?;
        let own = self.modules[module].as_ref().ok_or_else(no_such_kernel)?;
        let code = Code { own, all: &self.modules };
        let limit = self.options.instruction_limit.unwrap_or(u64::MAX);
        self.launches += 1;
        let threads = if uses_host { 1 } else { self.threads.min(useful_threads(&dispatch)) };
        let (dispatch, is_checked) = (&dispatch, self.options.checks != Checks::NONE);
        let programs =
            self.programs[module].of(own, self.model.isa, dispatch.wave_size(), threads, is_checked);
        let (seed, number, deadline) =
            (self.options.seed, self.launches, self.executed.saturating_add(limit));
        let garbage = self.garbage.with(("launch", number));
        let work = Work { dispatch, block_address, code, seed, garbage, number, deadline };
        let outcome = if kernel.is_clustered {
            let start = Position { pc: kernel.entry, workgroup: [0; 3], wave: 0, lane: 0 };
            Err(Abort::Stopped(Stop::Unsupported("clusters of workgroups".to_owned()), start))
        } else if let [program] = programs {
            Grid::new(Context {
                hostcall: self
                    .hostcall
                    .as_mut()
                    .filter(|_| uses_host)
                    .map(|hostcall| (hostcall, self.printer)),
                checks: self.checks.start_launch(dispatch, code),
                ..work.context(program, Global::Exclusive(&mut self.memory), &mut self.executed)
            })
            .run()
        } else {
            run_on_threads(work, programs, &mut self.memory, &mut self.executed)
        };
        self.checks.launch_ended();
        outcome.map_err(|abort| match abort {
            Abort::Hang(reason) => Error::Hang { kernel: name.to_owned(), reason },
            Abort::InstructionLimit => Error::InstructionLimit { kernel: name.to_owned(), limit },
            Abort::Stopped(stop, position) => {
                let site = Box::new(Sources::new(code).site(name, position));
                match stop {
                    Stop::Unsupported(what) => Error::Unsupported { what, site },
                    Stop::Fault { cause, .. } => Error::Fault { cause, site },
                    Stop::Trap => Error::Trap { site },
                }
            }
        })
    }

    fn place_launch_block(&mut self, block: &[u8]) -> Result<u64, Error> {
        let fits = |buffer: &BufferId| self.memory.buffer(*buffer).bytes >= block.len();
        let buffer = match self.launch_block.filter(fits) {
            Some(buffer) => buffer,
            None => self.memory.allocate("kernel arguments", block.len().next_multiple_of(4096))?,
        };
        self.launch_block = Some(buffer);
        let address = self.memory.address_of(buffer);
        self.write(address, block).map(|()| address)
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
