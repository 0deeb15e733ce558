//! The lowered forms of one module.

use super::Program;
use crate::Options;
use crate::dispatch::Dispatch;
use crate::module::Module;

/// One for each thread, for 32 and for 64 lanes, since kernels of one code object may differ.
#[derive(Default)]
pub struct Programs([Vec<Program>; 2]);

impl Programs {
    pub fn of(
        &mut self,
        module: &Module,
        dispatch: &Dispatch,
        threads: usize,
        options: Options,
    ) -> &mut [Program] {
        let programs = &mut self.0[usize::from(dispatch.wave_size() == 64)];
        programs.resize_with(programs.len().max(threads), || Program::new(module, dispatch, options));
        &mut programs[..threads]
    }

    /// Another module has gone, and with it any function that this one has called there.
    pub fn forget_other_modules(&mut self) {
        for Program { indexed, op_at, spill_lanes, .. } in self.0.iter_mut().flatten() {
            spill_lanes.clear();
            indexed.retain(|(pc, ..), _| pc / 4 < op_at.len() as u64);
        }
    }
}
