//! Recognises a load that runs ahead of its condition, as compilers make it in `if (thread == 0 && !flag)`.
//! Every thread then reads the variable, and those for which the condition fails throw the value away.

use std::sync::Arc;

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Class, Form, Instruction, Opcode, Operand, Value, sgpr};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{MOST_STEPS, Polls};
use crate::checks::defined_registers::affects_result;
use crate::execute::control::Control;
use crate::execute::{Action, Alu, Op};
use crate::lanes::each;
use crate::registers::{Register, RegisterSet};
use crate::wave::Wave;

/// The most instructions between a load and the one that discards its value.
const LONGEST_WINDOW: usize = 24;
const EXEC: Register = Register::Scalar(sgpr::EXEC);

/// Gates work bit by bit or select, so a few trials show for certain whether one operand matters.
const MASK_GATES: &[Opcode] =
    &[S_AND_B32, S_AND_B64, S_ANDN2_B32, S_ANDN2_B64, S_OR_B32, S_OR_B64, S_ORN2_B32, S_ORN2_B64];
const SELECTING_GATES: &[Opcode] = &[S_CSELECT_B32, S_CSELECT_B64, V_CNDMASK_B16, V_CNDMASK_B32];

#[derive(Default)]
pub struct Speculation {
    /// For each load: itself and the code up to the last gate that its value reaches, if it reaches any.
    windows: FxHashMap<u64, Option<Arc<[Arc<Op>]>>>,
    /// By the load's address and a register's index: whether code after the window may read that register.
    live: FxHashMap<(u64, usize), bool>,
}

impl Polls {
    /// Whether `wave` will throw away what `lanes` are loading at `pc`. A copy of the wave runs ahead to find out.
    pub fn is_discarded(&mut self, pc: u64, wave: &Wave, mut lanes: u64) -> bool {
        let Some(window) = self.window(pc) else { return false };
        let mut wave = wave.clone();
        // `unknown` also holds what other lanes and later loads bring, since the copy loads nothing.
        let (mut dependent, mut unknown) = (window[0].footprint.writes, window[0].footprint.writes);
        let (mut nonzero, mut has_closed) = (RegisterSet::default(), false);
        for op in &window[1..] {
            let (instruction, reads, writes) = (&op.instruction, &op.footprint.reads, &op.footprint.writes);
            let (mut depends, mut is_unknown, mut is_nonzero) = (reads.meets(&dependent), true, false);
            if let Action::Alu(alu) = &op.action {
                wave.provide_registers(op.touched.vector_count());
                let inputs = reads.intersection(&unknown);
                let is_on_masks = MASK_GATES.contains(&instruction.opcode);
                let is_by_lane = matches!(alu, Alu::Vector(_))
                    && instruction.dpp.is_none()
                    && reads.intersection(&dependent).iter().all(|it| matches!(it, Register::Vector(_)));
                if depends && !is_on_masks && !is_by_lane {
                    lanes = u64::MAX;
                }
                let mut ignores = |bits: u64| {
                    let mut words = inputs.iter().zip([bits as u32, (bits >> 32) as u32]);
                    !words.any(|(input, bits)| affects_result(op, alu, &mut wave, input, bits))
                };
                let is_gate = depends && is_gate_for(instruction, &inputs);
                let is_settled = is_gate && ignores(u64::MAX)
                    || tests_for_zero(instruction) && RegisterSet::of(&instruction.src).meets(&nonzero);
                let is_closed = is_settled || is_gate && is_on_masks && ignores(lanes);
                has_closed |= is_closed && depends;
                depends &= !is_closed;
                is_nonzero = sets_a_bit(instruction, &wave, &unknown);
                is_unknown = alu.run(&mut wave).is_err() || !inputs.is_empty() && !is_settled;
            } else if depends {
                return false;
            }
            (dependent, unknown) = (dependent.with(writes, depends), unknown.with(writes, is_unknown));
            nonzero = nonzero.with(writes, is_nonzero);
        }
        let [before @ .., last] = &window[..] else { return false };
        let last_pc = pc + before.iter().map(|op| u64::from(op.instruction.bytes)).sum::<u64>();
        let mut is_live = |register: Register| {
            let key = (pc, register.index());
            let known = self.speculation.live.get(&key).copied();
            let is_live = known.unwrap_or_else(|| self.may_be_read(last_pc, last, register));
            self.speculation.live.insert(key, is_live);
            is_live
        };
        has_closed && !dependent.iter().any(|register| register == EXEC || is_live(register))
    }

    fn window(&mut self, pc: u64) -> Option<Arc<[Arc<Op>]>> {
        if let Some(known) = self.speculation.windows.get(&pc) {
            return known.clone();
        }
        let (mut ops, mut length) = (Vec::new(), 0);
        let (mut next, mut dependent) = (pc, RegisterSet::default());
        while let Some(op) = self.op(next).filter(|op| ops.len() < LONGEST_WINDOW && keeps_course(op)) {
            let (inputs, writes) = (op.footprint.reads.intersection(&dependent), op.footprint.writes);
            let is_test = tests_for_zero(&op.instruction) && !inputs.is_empty();
            if is_test || is_gate_for(&op.instruction, &inputs) && !writes.contains(EXEC) {
                length = ops.len() + 1;
            }
            dependent = dependent.with(&writes, next == pc || !inputs.is_empty());
            next += u64::from(op.instruction.bytes);
            ops.push(op);
            if writes.contains(EXEC) {
                break;
            }
        }
        let window: Option<Arc<[_]>> = (length > 0).then(|| ops[..length].into());
        self.speculation.windows.insert(pc, window.clone());
        window
    }

    /// Follows one lane from `last`, which is at `pc`. Where EXEC changes, the lane may drop out until it next does.
    fn may_be_read(&mut self, pc: u64, last: &Op, register: Register) -> bool {
        let is_vector = matches!(register, Register::Vector(_));
        let mut paths = steps(pc, last, true, is_vector);
        let mut seen = FxHashSet::default();
        while let Some((pc, is_active)) = paths.pop() {
            let Some(op) = self.op(pc).filter(|_| seen.len() < MOST_STEPS) else { return true };
            let jumps = matches!(op.action, Action::Control(Control::Link { target: Some(_), .. }));
            if jumps || is_active && op.footprint.reads.contains(register) {
                return true;
            }
            if !is_active || !op.footprint.writes.contains(register) {
                paths.extend(steps(pc, &op, is_active, is_vector).into_iter().filter(|it| seen.insert(*it)));
            }
        }
        false
    }
}

/// Where a lane may be after `op`, and whether it is active there.
fn steps(pc: u64, op: &Op, is_active: bool, may_drop_out: bool) -> Vec<(u64, bool)> {
    let next = pc + u64::from(op.instruction.bytes);
    match op.action {
        Action::Control(Control::End | Control::Trap) => vec![],
        Action::Control(Control::Branch { target, .. }) => match op.instruction.opcode {
            S_BRANCH => vec![(target, is_active)],
            S_CBRANCH_EXECZ if !is_active => vec![(target, false)],
            S_CBRANCH_EXECNZ if !is_active => vec![(next, false)],
            _ => vec![(target, is_active), (next, is_active)],
        },
        _ if !may_drop_out || !op.footprint.writes.contains(EXEC) => vec![(next, is_active)],
        _ => match (op.instruction.opcode, op.instruction.form) {
            (S_OR_B32 | S_OR_B64, Form::Plain) => vec![(next, true)],
            _ => vec![(next, true), (next, false)],
        },
    }
}

/// It is a gate, or is paired with one, and `inputs` are exactly one operand of that gate.
fn is_gate_for(instruction: &Instruction, inputs: &RegisterSet) -> bool {
    let halves = std::iter::once(instruction).chain(instruction.paired.as_deref());
    let operands = halves.flat_map(|half| {
        let is_gate = MASK_GATES.contains(&half.opcode) || SELECTING_GATES.contains(&half.opcode);
        half.src.iter().map(move |operand| (is_gate, RegisterSet::of([operand])))
    });
    operands.filter(|(_, operand)| operand.meets(inputs)).eq([(true, *inputs)])
}

/// Compilers turn `a == 0 && b == 0` into `(a | b) == 0`. This is such an OR, with a known side that is not zero.
fn sets_a_bit(instruction: &Instruction, wave: &Wave, unknown: &RegisterSet) -> bool {
    let is_nonzero = |operand: &Operand| match operand.value {
        _ if RegisterSet::of([operand]).meets(unknown) => false,
        Value::Vgpr(number) => each(wave.exec()).all(|lane| wave.vector(number.into(), lane) != 0),
        Value::Sgpr(number) => wave.scalar(number) != 0,
        _ => false,
    };
    matches!(instruction.opcode, V_OR_B32 | V_OR3_B32)
        && is_simple(instruction)
        && instruction.src.iter().any(is_nonzero)
}

fn tests_for_zero(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, V_CMP_EQ_U32 | V_CMP_NE_U32)
        && is_simple(instruction)
        && instruction.src[..2].iter().any(|operand| operand.value == Value::InlineInteger(0))
}

/// It works on each lane's own whole words.
fn is_simple(instruction: &Instruction) -> bool {
    instruction.paired.is_none() && instruction.dpp.is_none() && instruction.sdwa.is_none()
}

/// The next instruction follows, and nothing is written to memory.
fn keeps_course(op: &Op) -> bool {
    match op.action {
        Action::Memory(_) => op.instruction.opcode.class() == Class::Load,
        Action::Alu(_) | Action::Control(Control::Nothing | Control::Wait(_)) => true,
        _ => false,
    }
}
