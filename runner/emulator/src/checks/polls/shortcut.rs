//! Recognises a load that only saves a write, as in `if (!*flag) *flag = true` or `if (x > *most) atomicMax(most, x)`.
//! An old value then costs a write that changes nothing.

use std::sync::Arc;

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Class, Instruction, Opcode, Operand, Value, sgpr};

use super::has_effect;
use crate::execute::control::Control;
use crate::execute::{Action, Op};
use crate::registers::{Register, RegisterSet};

const IDEMPOTENT: &[Opcode] = &[
    ATOMIC_AND_B32,
    ATOMIC_AND_B64,
    ATOMIC_OR_B32,
    ATOMIC_OR_B64,
    ATOMIC_MAX_F32,
    ATOMIC_MAX_F64,
    ATOMIC_MAX_I32,
    ATOMIC_MAX_I64,
    ATOMIC_MAX_U32,
    ATOMIC_MAX_U64,
    ATOMIC_MIN_F32,
    ATOMIC_MIN_F64,
    ATOMIC_MIN_I32,
    ATOMIC_MIN_I64,
    ATOMIC_MIN_U32,
    ATOMIC_MIN_U64,
];

/// `code` starts with the load. Its value must decide about that one write, and reach no other access.
pub fn is_shortcut(code: &[(u64, Arc<Op>)]) -> bool {
    let [(_, load), rest @ ..] = code else { return false };
    let (mut dependent, mut changed) = (load.footprint.writes, load.footprint.writes);
    let mut constant = RegisterSet::default();
    // `end` is where the code that the value decides about ends, if a branch skips it.
    let (mut has_decided, mut end, mut has_written) = (false, None, false);
    for (pc, op) in rest.iter().take_while(|(_, op)| op.instruction.opcode != S_ENDPGM) {
        let (instruction, writes) = (&op.instruction, &op.footprint.writes);
        let depends = op.footprint.reads.meets(&dependent);
        let is_inside = has_decided && end.map_or(!has_written, |end| *pc < end);
        if instruction.is_memory() && depends {
            return false;
        }
        if has_effect(instruction) && (is_inside || !has_written) {
            let fits = may_repeat(instruction, &constant)
                && has_same_address(&load.instruction, instruction, &changed, &constant);
            if has_written || !is_inside || !fits {
                return false;
            }
            has_written = true;
        }
        match op.action {
            Action::Control(Control::Branch { target, .. }) if depends && !has_written => {
                (has_decided, end) = (true, end.or(Some(target).filter(|target| target > pc)));
            }
            _ => has_decided |= depends && writes.contains(Register::Scalar(sgpr::EXEC)),
        }
        let is_constant = matches!(instruction.opcode, V_MOV_B16 | V_MOV_B32 | V_MOV_B64)
            && matches!(instruction.src[0].value, Value::InlineInteger(_) | Value::Literal(_));
        (dependent, constant) = (dependent.with(writes, depends), constant.with(writes, is_constant));
        changed = changed.union(writes);
    }
    has_written && load.instruction.opcode.class() == Class::Load
}

/// A byte counts as a constant, since a loop's `true` is put into its register before the loop.
fn may_repeat(write: &Instruction, constant: &RegisterSet) -> bool {
    match write.opcode.class() {
        Class::Atomic => !write.dst.is_some() && IDEMPOTENT.contains(&write.opcode),
        Class::Store => {
            matches!(write.opcode, STORE_B8 | STORE_D16_HI_B8)
                || RegisterSet::of([&write.src[1]]).meets(constant)
        }
        _ => false,
    }
}

fn has_same_address(
    load: &Instruction,
    write: &Instruction,
    changed: &RegisterSet,
    constant: &RegisterSet,
) -> bool {
    let is_same = |(one, other): (&Operand, &Operand)| {
        let registers = RegisterSet::of([other]);
        // The zero that is added to a base is set anew for each access.
        one == other && !registers.meets(changed) || other.words == 1 && registers.meets(constant)
    };
    (load.format, load.immediate) == (write.format, write.immediate)
        && load.address_operands().zip(write.address_operands()).all(is_same)
}
