//! The `Device` trait, which is all that a suite sees of a GPU, and the back ends behind it.

mod arguments;
mod emulated;
mod error;
mod gpu;
mod ptx;

use bytemuck::Pod;

pub use arguments::Arguments;
pub use emulated::Emulated;
pub use error::DeviceError;
pub use gfxmatrix_emulator::{Checks, DeviceCache, Finding, FindingKind, Launch, MemoryPlace, Options, Site};
pub use gpu::{Gpu, Identity, Runtime, RuntimeError, Vendor};
pub use ptx::Ptx;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Properties {
    pub wave_size: u32,
    /// As the runtime counts them: on RDNA, pairs of compute units.
    pub compute_units: u32,
    /// The most that one workgroup may use.
    pub lds_bytes: u32,
}

/// Loaded code. It lives as long as its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Module(pub usize);

/// Device memory, 256-byte aligned. It lives until it is freed or its device is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub address: u64,
    pub bytes: usize,
}

/// What one kernel's launches came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct KernelUse {
    pub launches: u64,
    /// Only the emulator counts them.
    pub instructions: u64,
    /// By a GPU's own clock.
    pub seconds: f64,
}

/// By the kernels' names.
pub type KernelUses = std::collections::BTreeMap<String, KernelUse>;

pub trait Device {
    fn properties(&self) -> Properties;

    fn load(&mut self, code: &[u8]) -> Result<Module, DeviceError>;

    /// The contents start out undefined. Findings call the buffer `name`.
    fn allocate(&mut self, name: &str, bytes: usize) -> Result<Buffer, DeviceError>;

    fn free(&mut self, buffer: Buffer) -> Result<(), DeviceError>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), DeviceError>;

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), DeviceError>;

    /// Whether `unwritten` can tell.
    fn tracks_writes(&self) -> bool {
        false
    }

    /// For each byte, whether it is known that nothing has written it.
    fn unwritten(&self, buffer: Buffer) -> Result<Vec<bool>, DeviceError> {
        Ok(vec![false; buffer.bytes])
    }

    /// Returns once the kernel has ended.
    fn launch(
        &mut self,
        module: Module,
        kernel: &str,
        launch: Launch,
        arguments: &Arguments,
    ) -> Result<(), DeviceError>;

    /// The errors that `launch` has returned. They count even if a driver ignores them.
    fn take_launch_errors(&mut self) -> Vec<DeviceError>;
}

impl dyn Device + '_ {
    pub fn upload<T: Pod>(&mut self, name: &str, values: &[T]) -> Result<Buffer, DeviceError> {
        let buffer = self.allocate(name, size_of_val(values))?;
        self.write(buffer.address, bytemuck::cast_slice(values))?;
        Ok(buffer)
    }

    pub fn download<T: Pod>(&mut self, buffer: Buffer) -> Result<Vec<T>, DeviceError> {
        let mut values = vec![T::zeroed(); buffer.bytes / size_of::<T>()];
        self.read(buffer.address, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}
