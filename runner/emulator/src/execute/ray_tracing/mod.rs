//! The instructions that intersect a ray with one node of a BVH.

use gfxmatrix_isa::Instruction;

use super::{Footprint, Lowered, Setting, Stop, Unsupported};
use crate::wave::Wave;

/// What the ray unit sees of the device.
pub trait Nodes {
    /// A read in a guard gap is reported and gives zeros. A wild one is a fault.
    fn read(&mut self, lane: usize, address: u64, words: &mut [u32]) -> Result<(), Stop>;

    /// Reports a `descriptor` finding.
    fn bad_descriptor(&mut self, lane: usize, message: &dyn Fn() -> String);
}

pub struct RayOp;

pub fn lower(instruction: &Instruction, _setting: &Setting, _footprint: &mut Footprint) -> Lowered<RayOp> {
    Err(Unsupported::instruction(instruction))
}

impl RayOp {
    pub fn run(&self, _wave: &mut Wave, _nodes: &mut dyn Nodes) -> Result<(), Stop> {
        Ok(())
    }
}
