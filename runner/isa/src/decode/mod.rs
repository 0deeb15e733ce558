//! Decodes machine code. Opcodes and operand widths come from tables; this module knows the bit fields.

mod calls;
mod image;
mod matrix;
mod memory;
mod opcodes;
mod reader;
mod scalar;
mod sweep;
mod vector;

use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::{Form, Format, Instruction, Isa, Opcode};
pub use calls::Mnemonics;
use reader::Reader;
pub use sweep::{Function, functions};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("an instruction that runs past the end of the code")]
    Truncated,
    #[error("the instruction word {0:#010x}")]
    UnknownEncoding(u32),
    #[error("{encoding} opcode {opcode}")]
    UnknownOpcode { encoding: &'static str, opcode: u32 },
}

type Decoded = Result<Instruction, DecodeError>;

/// Decodes the instruction at the start of `code`.
pub fn decode(isa: Isa, wave_size: u32, code: &[u8]) -> Decoded {
    let mut reader = Reader::new(isa, wave_size, code);
    let mut instruction = match (reader.bits(26, 6), reader.generation) {
        (0, Gfx10 | Gfx11 | Gfx12) if reader.bits(0, 32) == 0 => {
            Ok(Instruction::new(Opcode::V_ILLEGAL, Form::Plain, Opcode::V_ILLEGAL.name(), Format::Vector))
        }
        (0x00..=0x1f, _) => vector::short(&mut reader),
        (0x20..=0x2f, _) => scalar::alu(&mut reader),
        (0x30, Gfx9) | (0x3d, Gfx10 | Gfx11 | Gfx12) => memory::scalar(&mut reader),
        (0x34, Gfx9) if reader.bits(23, 3) == 7 => vector::packed(&mut reader),
        (0x33, Gfx10 | Gfx11 | Gfx12) if reader.bits(23, 3) == 0 => vector::packed(&mut reader),
        (0x33, Gfx12) if reader.has.three_source_dual_issue => match reader.bits(24, 2) {
            0 => vector::packed(&mut reader),
            3 => vector::dual_of_three(&mut reader),
            _ => Err(reader.unknown()),
        },
        (0x34, Gfx9) | (0x35, Gfx10 | Gfx11 | Gfx12) => vector::long(&mut reader),
        (0x32, Gfx11 | Gfx12) => vector::dual(&mut reader),
        (0x36, _) => memory::lds(&mut reader),
        (0x37, Gfx9 | Gfx10 | Gfx11) | (0x3b, Gfx12) => memory::flat(&mut reader),
        (0x38, Gfx9 | Gfx10 | Gfx11) | (0x31, Gfx12) => memory::buffer(&mut reader),
        (0x3a, Gfx9 | Gfx10 | Gfx11) => memory::typed_buffer(&mut reader),
        (0x3c, Gfx9 | Gfx10 | Gfx11) | (0x34 | 0x39, Gfx12) => image::image(&mut reader),
        _ => Err(reader.unknown()),
    }?;
    instruction.bytes = reader.length();
    if usize::from(instruction.bytes) > code.len() {
        return Err(DecodeError::Truncated);
    }
    Ok(instruction)
}

/// Every mnemonic that `decode` can give for `isa`, in no order and with repeats.
pub fn mnemonics(isa: Isa) -> impl Iterator<Item = &'static str> {
    opcodes::table(isa)
        .values()
        .map(|entry| entry.mnemonic)
        .chain((isa.generation() > Gfx9).then_some(Opcode::V_ILLEGAL.name()))
}
