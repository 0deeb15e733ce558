//! One case's use of a device.

use bytemuck::Pod;
use gfxmatrix_device::{Arguments, Buffer, Device, DeviceError, Launch, Module};

/// Frees its buffers when dropped, so that a case can repeat on one device.
pub struct Kernels<'a> {
    device: &'a mut dyn Device,
    module: Module,
    buffers: Vec<Buffer>,
}

impl<'a> Kernels<'a> {
    pub fn new(device: &'a mut dyn Device, module: Module) -> Self {
        Self { device, module, buffers: Vec::new() }
    }

    /// Room for `count` values, left undefined. Runtimes refuse empty buffers, so it has at least a byte.
    pub fn allocate<T>(&mut self, name: &str, count: u32) -> Result<Buffer, DeviceError> {
        let buffer = self.device.allocate(name, (count as usize * size_of::<T>()).max(1))?;
        self.buffers.push(buffer);
        Ok(buffer)
    }

    pub fn upload<T: Pod>(&mut self, name: &str, values: &[T]) -> Result<Buffer, DeviceError> {
        let buffer = self.allocate::<T>(name, values.len() as u32)?;
        self.device.write(buffer.address, bytemuck::cast_slice(values))?;
        Ok(buffer)
    }

    /// All bits set, which is NaN or `NONE`: what an earlier run left there cannot pass for a result.
    pub fn output<T>(&mut self, name: &str, count: u32) -> Result<Buffer, DeviceError> {
        self.upload(name, &vec![u8::MAX; count as usize * size_of::<T>()])
    }

    /// The buffer's first `count` values.
    pub fn download<T: Pod>(&mut self, buffer: Buffer, count: u32) -> Result<Vec<T>, DeviceError> {
        let mut values = vec![T::zeroed(); count as usize];
        self.device.read(buffer.address, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    pub fn read<T: Pod>(&mut self, buffer: Buffer) -> Result<T, DeviceError> {
        Ok(self.download(buffer, 1)?[0])
    }

    pub fn launch(&mut self, kernel: &str, launch: Launch, arguments: Arguments) -> Result<(), DeviceError> {
        self.device.launch(self.module, kernel, launch, &arguments)
    }
}

impl Drop for Kernels<'_> {
    fn drop(&mut self) {
        for buffer in self.buffers.drain(..) {
            // A device that has faulted may refuse; the case has already reported that fault.
            _ = self.device.free(buffer);
        }
    }
}
