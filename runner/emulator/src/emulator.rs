//! The emulated device, as its host sees it.

use gfxmatrix_isa::{CodeObject, Model, Target};

use crate::checks::DeviceChecks;
use crate::execute::Stop;
use crate::launch::{Abort, Context, Dispatch, Grid, Schedule};
use crate::memory::{BufferId, Memory, Place};
use crate::module::{Module, site};
use crate::{Error, Finding, Launch, Options};

pub struct Emulator {
    target: Target,
    model: Model,
    options: Options,
    memory: Memory,
    checks: DeviceChecks,
    modules: Vec<Module>,
    /// Holds the current launch's dispatch packet and arguments.
    launch_block: Option<BufferId>,
    launches: u64,
    executed: u64,
}

impl Emulator {
    pub fn new(target: &Target, options: Options) -> Result<Self, Error> {
        Ok(Self {
            target: target.clone(),
            model: target.model().ok_or_else(|| Error::UnsupportedTarget(target.to_string()))?,
            options,
            memory: Memory::new()?,
            checks: DeviceChecks::new(options.checks),
            modules: Vec::new(),
            launch_block: None,
            launches: 0,
            executed: 0,
        })
    }

    pub fn model(&self) -> Model {
        self.model
    }

    /// Loads a code object, and gives the number by which `launch` knows it.
    pub fn load(&mut self, code: &[u8]) -> Result<usize, Error> {
        let object = CodeObject::parse(code)?;
        let built_for = object.processor().map_or("an unknown processor", |processor| processor.name);
        if built_for != self.target.processor_name() {
            return Err(Error::WrongTarget {
                built_for: built_for.to_owned(),
                device: self.target.to_string(),
            });
        }
        let image = self.memory.allocate("code object", object.image_bytes() as usize)?;
        let base = self.memory.address_of(image);
        object.load_into(self.memory.contents_mut(image), base);
        self.modules.push(Module::new(object, self.model.isa, base));
        Ok(self.modules.len() - 1)
    }

    /// Gives the new buffer's address. Findings call the buffer `name`.
    pub fn allocate(&mut self, name: &str, bytes: usize) -> Result<u64, Error> {
        let buffer = self.memory.allocate(name, bytes)?;
        self.checks.allocated(&self.memory, buffer);
        Ok(self.memory.address_of(buffer))
    }

    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        let Place { buffer, offset: 0 } = self.locate(address, 0)? else {
            return Err(Error::NotABuffer(address));
        };
        self.memory.free(buffer);
        self.checks.freed(buffer);
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let place = self.locate(address, bytes.len())?;
        self.memory.contents_mut(place.buffer)[place.offset..][..bytes.len()].copy_from_slice(bytes);
        self.checks.host_wrote(&self.memory, place, bytes.len());
        Ok(())
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let place = self.locate(address, bytes.len())?;
        bytes.copy_from_slice(&self.memory.contents(place.buffer)[place.offset..][..bytes.len()]);
        self.checks.host_read(place, bytes.len());
        Ok(())
    }

    /// Runs a kernel to its end. `arguments` are the explicit ones, laid out as the kernel expects.
    pub fn launch(
        &mut self,
        module: usize,
        name: &str,
        launch: Launch,
        arguments: &[u8],
    ) -> Result<(), Error> {
        let no_such_kernel = || Error::NoSuchKernel(name.to_owned());
        let kernel = self
            .modules
            .get(module)
            .and_then(|module| module.object.kernel(name))
            .ok_or_else(no_such_kernel)?
            .clone();
        let dispatch = Dispatch::new(&kernel, launch, self.model, arguments)
            .map_err(|reason| Error::Refused { kernel: name.to_owned(), reason })?;
        let block_address = self.place_launch_block(dispatch.block())?;
        let Module { object, programs } = &mut self.modules[module];
        let limit = self.options.instruction_limit.unwrap_or(u64::MAX);
        self.launches += 1;
        let context = Context {
            dispatch: &dispatch,
            block_address,
            object,
            program: &mut programs[usize::from(dispatch.wave_size() == 64)],
            memory: &mut self.memory,
            checks: self.checks.start_launch(&dispatch, object),
            schedule: Schedule::new(self.options.seed, self.launches),
            deadline: self.executed.saturating_add(limit),
            clock: &mut self.executed,
        };
        Grid::new(context).run().map_err(|abort| match abort {
            Abort::Hang(reason) => Error::Hang { kernel: name.to_owned(), reason },
            Abort::InstructionLimit => Error::InstructionLimit { kernel: name.to_owned(), limit },
            Abort::Stopped(stop, position) => {
                let site = Box::new(site(&object.source_map(), name, position));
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

    fn locate(&self, address: u64, bytes: usize) -> Result<Place, Error> {
        self.memory.locate(address, bytes).map_err(|_| Error::InvalidAddress { address, bytes })
    }
}
