//! Says what a code object needs that the emulator lacks, without running it.

use std::collections::BTreeMap;

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{CodeObject, Instruction, Isa, functions};

use super::{Lowered, Setting, Unsupported, admit, indexing, lower};
use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingInstruction {
    /// Worded as `Error::Unsupported` would word it.
    pub what: String,
    /// The first function that holds it, and its address there.
    pub function: String,
    pub address: u64,
    pub count: usize,
}

/// Sweeps every function. A kernel still runs if it never reaches what is listed, and may still stop at
/// something that shows only at run time, such as a strided buffer descriptor.
pub fn missing_instructions(code: &[u8]) -> Result<Vec<MissingInstruction>, Error> {
    let object = CodeObject::parse(code)?;
    let setting @ Setting { isa, wave_size, .. } = Setting::for_reading(&object)?;
    let mut missing = BTreeMap::new();
    for function in functions(code)? {
        for (address, decoded) in function.instructions(isa, wave_size) {
            if decoded.as_ref().is_ok_and(is_never_reached) {
                continue;
            }
            let decoded = admit(decoded, &object);
            if let Err(Unsupported(what)) =
                decoded.and_then(|instruction| try_lowering(instruction, &setting))
            {
                let function = function.name.to_owned();
                let first = MissingInstruction { what: what.clone(), function, address, count: 0 };
                missing.entry(what).or_insert(first).count += 1;
            }
        }
    }
    Ok(missing.into_values().collect())
}

/// Whether the emulator can execute an instruction that was decoded for this instruction set and wave size.
pub fn supports(isa: Isa, wave_size: u32, instruction: Instruction) -> bool {
    try_lowering(instruction, &Setting { isa, wave_size, sramecc: false, image_base: 0 }).is_ok()
}

fn try_lowering(mut instruction: Instruction, setting: &Setting) -> Lowered<()> {
    if indexing::is_relative_move(&instruction) {
        instruction = indexing::resolve(instruction, 0, setting.has())?;
    }
    lower(instruction, 0, setting).map(drop)
}

/// Compilers put these after a trap, which ends the launch.
fn is_never_reached(instruction: &Instruction) -> bool {
    const INTERRUPT: i32 = 1;
    const GET_DOORBELL: i32 = 0x80;
    matches!(
        (instruction.opcode, instruction.immediate),
        (S_SETHALT, _) | (S_SENDMSG, INTERRUPT) | (S_SENDMSG_RTN_B32, GET_DOORBELL)
    )
}
