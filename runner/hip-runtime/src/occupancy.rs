//! How many of a kernel's workgroups the device holds at once, as HIP counts them.

use gfxmatrix_isa::{Kernel, Model, Target};

/// HIP counts on no more in a compute unit, though some have more slots.
const MOST_WAVES: u32 = 32;
/// In each SIMD of gfx9, where waves get them in blocks. Later families have enough for every wave.
const SCALAR_REGISTERS: u32 = 800;
const SCALAR_BLOCK: u32 = 16;

#[derive(Clone, Copy)]
pub struct Occupancy<'a> {
    pub kernel: &'a Kernel,
    pub target: &'a Target,
    pub model: Model,
}

impl Occupancy<'_> {
    /// The compute units over which one workgroup may spread.
    fn units(self) -> u32 {
        if self.kernel.descriptor.uses_wgp_mode() { self.model.units_per_multiprocessor() } else { 1 }
    }

    fn waves_per_unit(self) -> u32 {
        let (used, is_paired) = (&self.kernel.resources, self.model.units_per_multiprocessor() > 1);
        let simds = if is_paired { 2 } else { 4 };
        let widening = (self.kernel.descriptor.wave_size() / self.model.native_wave_size()).max(1);
        let file = self.target.processor().and_then(|processor| processor.vector_registers());
        let by_vectors = file
            .map_or(u32::MAX, |(count, block)| count / block / used.vgprs.div_ceil(block / widening).max(1));
        let by_scalars = SCALAR_REGISTERS / SCALAR_BLOCK / used.sgprs.div_ceil(SCALAR_BLOCK).max(1);
        simds * (MOST_WAVES / simds).min(by_vectors).min(if is_paired { u32::MAX } else { by_scalars })
    }

    /// On those units. HIP counts the LDS of only one of them.
    pub fn workgroups(self, size: u32, dynamic_lds_bytes: usize) -> u32 {
        let descriptor = &self.kernel.descriptor;
        let lds = dynamic_lds_bytes.saturating_add(descriptor.lds_bytes() as usize);
        let by_lds = self.model.lds_bytes as usize / lds.max(1);
        let by_waves = self.waves_per_unit() * self.units() / size.div_ceil(descriptor.wave_size()).max(1);
        if size <= self.kernel.max_workgroup_size { by_waves.min(by_lds as u32) } else { 0 }
    }

    pub fn on_device(self, size: u32, dynamic_lds_bytes: usize) -> u32 {
        self.workgroups(size, dynamic_lds_bytes) * (self.model.compute_units / self.units())
    }
}
