//! The emulator as a `Device`.

use std::num::NonZero;

use gfxmatrix_emulator::{DeviceCache, Emulator, Finding, Options};
use gfxmatrix_isa::Target;

use crate::{Arguments, Buffer, Device, DeviceError, KernelUses, Launch, Module, Properties};

/// A smaller launch is soon over, and is worth more as one that replays.
const LEAST_WAVES_FOR_THREADS: u64 = 256;

/// Cheap to make: use a new one for each attempt, so that a seed alone fixes what happens.
pub struct Emulated {
    emulator: Emulator,
    wave_size: u32,
    kernels: KernelUses,
    launch_errors: Vec<DeviceError>,
    threads: NonZero<usize>,
}

impl Emulated {
    pub fn new(target: &Target, options: Options) -> Result<Self, DeviceError> {
        Self::with_cache(target, options, None)
    }

    /// The cache spares it the decoding, compiling and page faults that earlier devices have had.
    pub fn with_cache(
        target: &Target,
        options: Options,
        cache: Option<DeviceCache>,
    ) -> Result<Self, DeviceError> {
        Ok(Self {
            emulator: Emulator::with_cache(target, options, cache)?,
            wave_size: target.wave_size(),
            kernels: KernelUses::new(),
            launch_errors: Vec::new(),
            threads: NonZero::<usize>::MIN,
        })
    }

    /// Lets a large launch use this many threads, if no check is on. The seed then does not fix its schedule.
    pub fn with_threads(self, threads: NonZero<usize>) -> Self {
        Self { threads, ..self }
    }

    pub fn into_cache(self) -> DeviceCache {
        self.emulator.into_cache()
    }

    /// What the checks have found so far, also after a launch that failed.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        self.emulator.take_findings()
    }

    pub fn take_kernels(&mut self) -> KernelUses {
        std::mem::take(&mut self.kernels)
    }

    pub fn executed_instructions(&self) -> u64 {
        self.emulator.executed_instructions()
    }
}

impl Device for Emulated {
    fn properties(&self) -> Properties {
        let model = self.emulator.model();
        Properties {
            wave_size: self.wave_size,
            compute_units: model.multiprocessors(),
            lds_bytes: model.lds_bytes,
        }
    }

    fn load(&mut self, code: &[u8]) -> Result<Module, DeviceError> {
        Ok(Module(self.emulator.load(code)?))
    }

    fn allocate(&mut self, name: &str, bytes: usize) -> Result<Buffer, DeviceError> {
        Ok(Buffer { address: self.emulator.allocate(name, bytes)?, bytes })
    }

    fn free(&mut self, buffer: Buffer) -> Result<(), DeviceError> {
        Ok(self.emulator.free(buffer.address)?)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        Ok(self.emulator.write(address, bytes)?)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), DeviceError> {
        Ok(self.emulator.read(address, bytes)?)
    }

    fn tracks_writes(&self) -> bool {
        self.emulator.tracks_writes()
    }

    fn unwritten(&self, buffer: Buffer) -> Result<Vec<bool>, DeviceError> {
        Ok(self.emulator.unwritten(buffer.address, buffer.bytes)?)
    }

    fn launch(
        &mut self,
        module: Module,
        kernel: &str,
        launch: Launch,
        arguments: &Arguments,
    ) -> Result<(), DeviceError> {
        let count = |extents: [u32; 3]| extents.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        let waves = count(launch.grid).saturating_mul(count(launch.block).div_ceil(self.wave_size.into()));
        self.emulator.set_threads(if waves < LEAST_WAVES_FOR_THREADS {
            NonZero::<usize>::MIN
        } else {
            self.threads
        });
        let before = self.executed_instructions();
        let launched = self.emulator.launch(module.0, kernel, launch, arguments.bytes());
        let instructions = self.executed_instructions() - before;
        if instructions > 0 {
            let used = self.kernels.entry(kernel.to_owned()).or_default();
            (used.launches, used.instructions) = (used.launches + 1, used.instructions + instructions);
        }
        launched.map_err(DeviceError::from).inspect_err(|error| self.launch_errors.push(error.clone()))
    }

    fn take_launch_errors(&mut self) -> Vec<DeviceError> {
        std::mem::take(&mut self.launch_errors)
    }
}
