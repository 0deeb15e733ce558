//! Lets compiled code leave an instruction's rare cases, such as NaNs, to the interpreter.

use std::sync::LazyLock;

use gfxmatrix_isa::Opcode::{self, *};

use super::x86::integer::{LEA, LOAD as MOVE, STORE as SAVE};
use super::x86::*;
use crate::lanes::Row;
use crate::semantics::{self, MOST_INPUTS, Operands, Variant};

/// All have sources and a result of one word.
pub const OPCODES: [Opcode; 17] = [
    V_MIN_F32,
    V_MIN_NUM_F32,
    V_MINIMUM_F32,
    V_MAX_F32,
    V_MAX_NUM_F32,
    V_MAXIMUM_F32,
    V_MIN3_F32,
    V_MIN3_NUM_F32,
    V_MAX3_F32,
    V_MAX3_NUM_F32,
    V_MED3_F32,
    V_MED3_NUM_F32,
    V_LDEXP_F32,
    V_RSQ_F32,
    V_DIV_SCALE_F32,
    V_DIV_FMAS_F32,
    V_DIV_FIXUP_F32,
];

type Registers = [[u32; 8]; 16];

/// A place in `OPCODES`, and the host registers of the result and the sources.
pub fn request(opcode: u8, result: u8, sources: [u8; MOST_INPUTS]) -> u64 {
    let [a, b, c, d] = sources;
    u64::from_le_bytes([opcode, result, a, b, c, d, 0, 0])
}

extern "C" fn interpret(registers: &mut Registers, request: u64) {
    let [opcode, result, sources @ .., _, _] = request.to_le_bytes().map(usize::from);
    let mut rows = [Row::ZERO; MOST_INPUTS];
    for (row, source) in rows.iter_mut().zip(sources) {
        row.0[..8].copy_from_slice(&registers[source]);
    }
    static DEFINITIONS: LazyLock<[&semantics::Vector; OPCODES.len()]> =
        LazyLock::new(|| OPCODES.map(|it| semantics::vector(it, Variant::Plain).expect("each is defined")));
    (DEFINITIONS[opcode].run)(
        &mut rows,
        &Operands { inputs: [0, 1, 2, 3].map(|row| [row; 2]), output: [0; 2] },
        u32::MAX,
    );
    registers[result].copy_from_slice(&rows[0].0[..8]);
}

/// A subroutine that serves the request in RAX, and changes no other register than the result's.
pub fn emit_subroutine(code: &mut Assembler) {
    const GENERAL: [u8; 6] = [RCX, RDX, R8, R8 + 1, R8 + 2, R8 + 3];
    // With the return address, this leaves the stack aligned for a call.
    const FRAME: i32 = (size_of::<Registers>() + 8 * GENERAL.len() + 8) as i32;
    let transfer = |code: &mut Assembler, vector, general| {
        (0..16).for_each(|number| code.vex(vector, number, 0, Operand::at(RSP, 32 * usize::from(number))));
        for (place, register) in GENERAL.into_iter().enumerate() {
            code.integer(general, true, register, Operand::at(RSP, size_of::<Registers>() + 8 * place));
        }
    };
    let move_stack = |code: &mut Assembler, offset| {
        code.integer(LEA, true, RSP, Operand::Memory { base: RSP, index: None, offset })
    };
    move_stack(code, -FRAME);
    transfer(code, STORE, SAVE);
    code.integer(MOVE, true, RDI, Operand::Register(RSP));
    code.integer(MOVE, true, RSI, Operand::Register(RAX));
    code.set(RAX, interpret as *const () as u64);
    code.clear_upper_halves();
    code.call_register(RAX);
    transfer(code, LOAD, MOVE);
    move_stack(code, FRAME);
    code.ret();
}
