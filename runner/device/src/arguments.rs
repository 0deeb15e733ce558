//! Packs a kernel's arguments.

use bytemuck::Pod;

use crate::Buffer;

/// Explicit kernel arguments, each at its natural alignment, as HIP and CUDA both lay them out.
#[derive(Clone, Debug, Default)]
pub struct Arguments(Vec<u8>);

impl Arguments {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn value<T: Pod>(mut self, value: T) -> Self {
        self.0.resize(self.0.len().next_multiple_of(align_of::<T>()), 0);
        self.0.extend_from_slice(bytemuck::bytes_of(&value));
        self
    }

    pub fn buffer(self, buffer: Buffer) -> Self {
        self.value(buffer.address)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}
