//! The checks, as hooks on a launch.

use crate::execute::Op;
use crate::execute::memory::{Access, MemoryOp, Observer, Spaces, Transfer};
use crate::launch::WaveId;
use crate::memory::Memory;
use crate::wave::Wave;

pub struct LaunchChecks<'a>(&'a ());
pub struct WaveChecks<'a>(&'a ());

impl LaunchChecks<'_> {
    pub fn finish(self, _: &Memory) {}
    pub fn start_workgroup(&mut self, _: usize, _: u64) {}
    pub fn for_wave(&mut self, _: WaveId) -> WaveChecks<'_> {
        WaveChecks(self.0)
    }
}

impl WaveChecks<'_> {
    pub fn before(&mut self, _: &Op, _: &mut Wave) {}
    pub fn issued(&mut self, _: &Op, _: &MemoryOp, _: [u64; 3]) {}
}

impl Observer for WaveChecks<'_> {
    fn dropped(&mut self, _: &Access, _: Option<(usize, i64)>, _: &Spaces) {}
    fn loaded(&mut self, _: &Access, _: &mut Transfer, _: &Spaces, _: &Wave) {}
    fn storing(&mut self, _: &Access, _: &Transfer, _: &Spaces) {}
}
