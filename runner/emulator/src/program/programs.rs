//! The lowered forms of one module.

use gfxmatrix_isa::Isa;

use super::Program;
use crate::execute::Setting;
use crate::module::Module;

/// One for each thread, for 32 and for 64 lanes, since kernels of one code object may differ.
#[derive(Default)]
pub struct Programs([Vec<Program>; 2]);

impl Programs {
    pub fn of(
        &mut self,
        module: &Module,
        isa: Isa,
        wave_size: u32,
        threads: usize,
        is_checked: bool,
    ) -> &mut [Program] {
        let Module { object, base } = module;
        let setting = Setting { isa, wave_size, sramecc: object.allows_sramecc(), image_base: *base };
        let programs = &mut self.0[usize::from(wave_size == 64)];
        programs.resize_with(programs.len().max(threads), || Program::new(object, setting, is_checked));
        &mut programs[..threads]
    }

    /// Another module has gone, and with it any function that this one has called there.
    pub fn forget_other_modules(&mut self) {
        for Program { indexed, op_at, .. } in self.0.iter_mut().flatten() {
            indexed.retain(|(pc, ..), _| pc / 4 < op_at.len() as u64);
        }
    }
}
