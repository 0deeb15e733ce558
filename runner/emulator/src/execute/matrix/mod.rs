//! The matrix instructions: MFMA and WMMA.

use gfxmatrix_isa::Instruction;

use super::{Footprint, Lowered, Setting, Unsupported};
use crate::wave::Wave;

pub struct MatrixOp;

/// `None` if this is no matrix instruction.
pub fn lower(
    _instruction: &Instruction,
    _setting: &Setting,
    _footprint: &mut Footprint,
) -> Lowered<Option<MatrixOp>> {
    Ok(None)
}

impl MatrixOp {
    pub fn run(&self, _wave: &mut Wave) -> Result<(), Unsupported> {
        Ok(())
    }
}
