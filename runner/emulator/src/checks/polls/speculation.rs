//! Recognises a load that runs ahead of its condition, as compilers make it in `if (thread == 0 && !flag)`.
//! Every thread then reads the variable, and those for which the condition fails throw the value away.

use std::rc::Rc;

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
const DEEPEST_BRANCH: u8 = 8;
const EXEC: Register = Register::Scalar(sgpr::EXEC);

/// Gates work bit by bit or select, so a few trials show for certain whether one operand matters.
const MASK_GATES: &[Opcode] =
    &[S_AND_B32, S_AND_B64, S_ANDN2_B32, S_ANDN2_B64, S_OR_B32, S_OR_B64, S_ORN2_B32, S_ORN2_B64];
const SELECTING_GATES: &[Opcode] = &[S_CSELECT_B32, S_CSELECT_B64, V_CNDMASK_B16, V_CNDMASK_B32];

#[derive(Default)]
pub struct Speculation {
    /// For each load: itself and the code up to the last gate that its value reaches, if it reaches any.
    windows: FxHashMap<u64, Option<Rc<[Rc<Op>]>>>,
    /// By the load's address and a register's index: whether code after the window may read that register.
    live: FxHashMap<(u64, usize), bool>,
}

impl Polls<'_> {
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
        let end = pc + window.iter().map(|op| u64::from(op.instruction.bytes)).sum::<u64>();
        let depth = window.iter().any(|op| op.footprint.writes.contains(EXEC)).into();
        let mut is_live = |register: Register| {
            let key = (pc, register.index());
            let known = self.speculation.live.get(&key).copied();
            let is_live = known.unwrap_or_else(|| self.may_be_read(end, depth, register));
            self.speculation.live.insert(key, is_live);
            is_live
        };
        has_closed && !dependent.iter().any(|register| register == EXEC || is_live(register))
    }

    fn window(&mut self, pc: u64) -> Option<Rc<[Rc<Op>]>> {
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
        let window: Option<Rc<[_]>> = (length > 0).then(|| ops[..length].into());
        self.speculation.windows.insert(pc, window.clone());
        window
    }

    /// A write inside a branch leaves the other lanes alone, so it hides the value only until that branch ends.
    fn may_be_read(&mut self, pc: u64, depth: u8, register: Register) -> bool {
        let (mut paths, mut seen) = (vec![(pc, depth, None::<u8>)], FxHashSet::default());
        while let Some((pc, mut depth, mut hidden_at)) = paths.pop() {
            let Some(op) = self.op(pc).filter(|_| seen.len() < MOST_STEPS) else { return true };
            if hidden_at.is_none() && op.footprint.reads.contains(register) {
                return true;
            }
            if op.footprint.writes.contains(register) {
                if depth == 0 || matches!(register, Register::Scalar(_)) {
                    continue;
                }
                hidden_at.get_or_insert(depth);
            }
            if op.footprint.writes.contains(EXEC) {
                let outside = hidden_at.filter(|at| *at < depth);
                (depth, hidden_at) = match (op.instruction.opcode, op.instruction.form) {
                    (S_OR_B32 | S_OR_B64, Form::Plain) => (depth.saturating_sub(1), outside),
                    (S_ANDN2_B32 | S_ANDN2_B64, Form::Plain) => (depth, hidden_at),
                    _ if opens_branch(&op.instruction) => (DEEPEST_BRANCH.min(depth + 1), hidden_at),
                    _ => (depth.max(1), outside),
                };
            }
            let next = pc + u64::from(op.instruction.bytes);
            let targets = match op.action {
                Action::Control(Control::End | Control::Trap) => [None, None],
                Action::Control(Control::Link { target: Some(_), .. }) => return true,
                Action::Control(Control::Branch { target, .. }) => {
                    [Some(target), Some(next).filter(|_| !op.footprint.reads.is_empty())]
                }
                _ => [Some(next), None],
            };
            let successors = targets.into_iter().flatten().map(|pc| (pc, depth, hidden_at));
            paths.extend(successors.filter(|path| seen.insert(*path)));
        }
        false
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

/// Of the instructions that write EXEC.
fn opens_branch(instruction: &Instruction) -> bool {
    instruction.opcode.class() == Class::Compare
        || matches!(instruction.opcode, S_AND_B32 | S_AND_B64 | S_MOV_B32 | S_MOV_B64)
}
