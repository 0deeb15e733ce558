//! How many of a kernel's workgroups the device holds at once, as HIP counts them.

use gfxmatrix_isa::{Kernel, Model};

/// HIP counts on no more in a compute unit, though some have more slots.
const MOST_WAVES: u32 = 32;

#[derive(Clone, Copy)]
pub struct Occupancy<'a> {
    pub kernel: &'a Kernel,
    pub model: Model,
}

impl Occupancy<'_> {
    /// The compute units over which one workgroup may spread.
    fn units(self) -> u32 {
        self.model.units_per_workgroup(self.kernel)
    }

    /// On those units. HIP counts the LDS of only one of them.
    pub fn workgroups(self, size: u32, dynamic_lds_bytes: usize) -> u32 {
        let descriptor = &self.kernel.descriptor;
        let lds = dynamic_lds_bytes.saturating_add(descriptor.lds_bytes() as usize);
        let by_lds = self.model.lds_bytes as usize / lds.max(1);
        let by_waves = self.model.resident_waves(self.kernel).min(MOST_WAVES) * self.units()
            / size.div_ceil(descriptor.wave_size()).max(1);
        if size <= self.kernel.max_workgroup_size { by_waves.min(by_lds as u32) } else { 0 }
    }

    pub fn on_device(self, size: u32, dynamic_lds_bytes: usize) -> u32 {
        self.workgroups(size, dynamic_lds_bytes) * (self.model.compute_units / self.units())
    }
}
