//! Picks, as they are lowered, the instructions at which `checks/watch.rs` may start to follow a wave.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{CodeObject, Instruction, Value, decode};

use super::Program;
use crate::checks::Mark;
use crate::execute::control::Control;
use crate::execute::{Action, Op};
use crate::hazards;
use crate::module::Code;

/// Compilers read the last lane of each row, whether or not it is active, to end a scan over the whole wave.
const ROW_ENDS: u64 = 0x8000_8000_8000_8000;

impl Program {
    pub(super) fn choose_to_watch(&mut self, op: &mut Op, code: &Code, pc: u64, banks: u8) {
        let (instruction, isa, wave_size) = (&mut op.instruction, self.setting.isa, self.setting.wave_size);
        if instruction.opcode == S_TRAP
            && *self.has_shift_traps.get_or_init(|| has_shift_traps(&code.own.object))
        {
            (instruction.opcode, instruction.immediate) = (S_NOP, Mark::Shift.immediate());
            op.action = Action::Control(Control::Nothing);
        }
        let fetch = |pc| {
            let (object, within) = code.locate(pc)?;
            decode(isa, wave_size, object.code_from(within)?).ok()
        };
        let after = pc.wrapping_add(instruction.bytes.into());
        op.may_start_hazard = hazards::search(instruction, after, banks, isa, fetch).is_some();
        let may_read_inactive = match instruction.opcode {
            V_READLANE_B32 => constant_lane(instruction)
                .is_none_or(|lane| lane & ROW_ENDS == 0 && lane & self.spill_lanes_at(code, pc) == 0),
            _ => matches!(&op.action, Action::Alu(alu) if alu.depends_on_active_lanes()),
        };
        op.is_watched = op.may_start_hazard || may_read_inactive || Mark::of(instruction).is_some();
    }

    /// The lanes that `v_writelane` names in the same function. Compilers spill scalars there.
    fn spill_lanes_at(&mut self, code: &Code, pc: u64) -> u64 {
        if let Some((_, lanes)) = self.spill_lanes.iter().find(|(function, _)| function.contains(&pc)) {
            return *lanes;
        }
        let Some((object, within)) = code.locate(pc) else { return 0 };
        let function = object.function_around(within);
        let (mut next, mut lanes) = (function.start, 0);
        while let Some(bytes) =
            object.code_from(next).filter(|bytes| next < function.end && !bytes.is_empty())
        {
            let instruction = decode(self.setting.isa, self.setting.wave_size, bytes).ok();
            next += instruction.as_ref().map_or(4, |it| it.bytes.into());
            lanes |= instruction
                .filter(|it| it.opcode == V_WRITELANE_B32)
                .and_then(|it| constant_lane(&it))
                .unwrap_or(0);
        }
        let [start, end] = [function.start, next].map(|at| pc.wrapping_sub(within).wrapping_add(at));
        self.spill_lanes.push((start..end, lanes));
        lanes
    }
}

/// As a mask.
fn constant_lane(instruction: &Instruction) -> Option<u64> {
    match instruction.src[1].value {
        Value::InlineInteger(lane) => Some(1 << (lane & 63)),
        _ => None,
    }
}

/// The diagnosis in a stored bundle may be of the first design: it checks only shifts, and every trap marks one.
fn has_shift_traps(object: &CodeObject) -> bool {
    let has = |check| object.has_symbol(&format!("__ubsan_handle_{check}_minimal"));
    has("shift_out_of_bounds") && !has("add_overflow")
}
