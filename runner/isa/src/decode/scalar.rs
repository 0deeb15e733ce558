//! SOP1, SOP2, SOPC, SOPK and SOPP.

use super::Decoded;
use super::opcodes::Field;
use super::reader::Reader;
use crate::{Format, Instruction};

pub fn alu(reader: &mut Reader) -> Decoded {
    let (encoding, number) = match reader.bits(23, 7) {
        0x7f => ("sopp", reader.bits(16, 7)),
        0x7e => ("sopc", reader.bits(16, 7)),
        0x7d => ("sop1", reader.bits(8, 8)),
        0x60.. => ("sopk", reader.bits(23, 5)),
        number => ("sop2", number),
    };
    let opcode = reader.opcode(encoding, number)?;
    let mnemonic = opcode.mnemonic;
    let mut instruction = Instruction::new(mnemonic, Format::Scalar);
    if matches!(encoding, "sopp" | "sopk") {
        instruction.immediate = reader.signed_bits(0, 16);
    }
    // These keep a source in the destination's field.
    let writes_nothing = ["s_cmpk", "s_setreg", "s_wait"].iter().any(|prefix| mnemonic.starts_with(prefix));
    for slot in opcode.slots() {
        match slot.field {
            Field::Dst if writes_nothing => {
                instruction.push_source(reader.sgpr(reader.bits(16, 7), slot.words))
            }
            Field::Dst => instruction.dst = reader.sgpr(reader.bits(16, 7), slot.words),
            Field::Src(index) => {
                instruction.push_source(reader.source(reader.bits(8 * index as u32, 8), slot.words))
            }
            Field::Literal => instruction.push_source(reader.literal(1)),
            Field::Mask | Field::Vcc => {}
        }
    }
    // These keep an immediate in a source's field.
    if mnemonic.starts_with("s_sendmsg_rtn") {
        instruction.immediate = reader.bits(0, 8) as i32;
    } else if mnemonic == "s_set_gpr_idx_on" {
        instruction.immediate = reader.bits(8, 8) as i32;
    }
    Ok(instruction)
}
