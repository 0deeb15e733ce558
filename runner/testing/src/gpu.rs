//! An emulator with one code object loaded.

use bytemuck::Pod;
use gfxmatrix_emulator::{Checks, DeviceCache, Emulator, Error, FindingKind, Launch, Options};
use gfxmatrix_isa::Target;

const INSTRUCTION_LIMIT: u64 = 200_000_000;

pub struct Gpu {
    pub emulator: Emulator,
    pub target: Target,
    module: usize,
}

impl Gpu {
    /// With all checks, and a limit that ends a runaway kernel.
    pub fn new(target: &Target, code: &[u8]) -> Self {
        Self::with_checks(target, code, Checks::ALL)
    }

    /// For tests of what single instructions compute. They leave out wait states, and read inactive lanes on purpose.
    pub fn for_values(target: &Target, code: &[u8]) -> Self {
        Self::with_checks(
            target,
            code,
            Checks::ALL.without(FindingKind::Hazard).without(FindingKind::InactiveLane),
        )
    }

    pub fn with_checks(target: &Target, code: &[u8], checks: Checks) -> Self {
        let options = Options { checks, instruction_limit: Some(INSTRUCTION_LIMIT), ..Options::default() };
        Self::with_options(target, code, options)
    }

    pub fn with_options(target: &Target, code: &[u8], options: Options) -> Self {
        Self::with_cache(target, code, options, None)
    }

    pub fn with_cache(target: &Target, code: &[u8], options: Options, cache: Option<DeviceCache>) -> Self {
        let mut emulator = Emulator::with_cache(target, options, cache).unwrap();
        let module = emulator.load(code).unwrap();
        Self { emulator, target: target.clone(), module }
    }

    /// Room for `count` values, left undefined.
    pub fn allocate<T>(&mut self, name: &str, count: usize) -> u64 {
        self.emulator.allocate(name, count * size_of::<T>()).unwrap()
    }

    pub fn upload<T: Pod>(&mut self, name: &str, values: &[T]) -> u64 {
        let address = self.allocate::<T>(name, values.len());
        self.emulator.write(address, bytemuck::cast_slice(values)).unwrap();
        address
    }

    pub fn download<T: Pod>(&mut self, address: u64, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        self.emulator.read(address, bytemuck::cast_slice_mut(&mut values)).unwrap();
        values
    }

    /// Each argument takes eight bytes: a pointer, a 64-bit number, or a narrower one if it comes last.
    pub fn launch(&mut self, kernel: &str, launch: Launch, arguments: &[u64]) -> Result<(), Error> {
        self.emulator.launch(self.module, kernel, launch, bytemuck::cast_slice(arguments))
    }

    /// A launch that must end well and without findings.
    pub fn run(&mut self, kernel: &str, launch: Launch, arguments: &[u64]) {
        self.launch(kernel, launch, arguments).unwrap_or_else(|error| panic!("{}: {error}", self.target));
        let findings = self.emulator.take_findings();
        assert!(findings.is_empty(), "{}: {findings:#?}", self.target);
    }
}
