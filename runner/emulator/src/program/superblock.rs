//! Superblocks: instructions in a row that change only registers, and cannot fail in the default float mode.
//! They run without being fetched, counted or shown to the checks one by one.

use std::ops::Range;

use gfxmatrix_isa::Format;

use super::{Program, look_up};
use crate::checks::WaveChecks;
use crate::execute::control::Control;
use crate::execute::direct::{self, Exit, Step};
use crate::execute::indexing;
use crate::execute::{Action, Alu, Op, Unsupported};
use crate::module::Code;
use crate::registers::RegisterSet;
use crate::semantics::float::Mode;
use crate::wave::{MODE, Wave};

const MOST_INSTRUCTIONS: u64 = 64;

/// It may be empty.
pub struct Superblock {
    steps: Range<usize>,
    /// If no branch is taken.
    end: Exit,
    touched: RegisterSet,
}

impl Program {
    /// Runs the superblock at `pc`, unless it is empty, longer than `most`, or touches a register that the checks follow.
    #[inline(always)]
    pub fn run_superblock(
        &mut self,
        code: &Code,
        pc: u64,
        wave: &mut Wave,
        most: u64,
        checks: Option<&WaveChecks>,
    ) -> Result<Option<Exit>, Unsupported> {
        let mode = wave.scalar(MODE);
        if !Mode(mode).is_ieee() || mode & self.modes != 0 {
            return Ok(None);
        }
        let index = match look_up(&self.superblock_at, pc) {
            Some(index) => index,
            None if let Some(index) = self.add_superblock(code, pc, wave) => index,
            None => return Ok(None),
        };
        let superblock = &self.superblocks[index];
        if !(1..=most).contains(&superblock.end.instructions) {
            return Ok(None);
        }
        if let Some(checks) = checks
            && checks.follows_any(&superblock.touched)
        {
            return Ok(None);
        }
        for step in &self.steps[superblock.steps.clone()] {
            match step {
                Step::Bitwise(bitwise) => bitwise.run(wave),
                Step::Scalar(scalar) => scalar.run(wave),
                Step::Vector(vector) => vector.run(wave),
                Step::Fill(fill) => fill.run(wave),
                Step::Move(step) => step.run(wave),
                Step::Extract(extract) => extract.run(wave),
                Step::Branch { condition, if_zero, exit } if (condition.read(wave) == 0) == *if_zero => {
                    return Ok(Some(*exit));
                }
                Step::Branch { .. } => {}
                Step::General(index) => {
                    if let Action::Alu(alu) = &self.ops[*index as usize].action {
                        alu.run(wave)?;
                    }
                }
            }
        }
        Ok(Some(superblock.end))
    }

    /// It ends before anything that cannot be lowered, which is an error only once a wave gets there.
    #[cold]
    fn add_superblock(&mut self, code: &Code, start: u64, wave: &mut Wave) -> Option<usize> {
        let slot = Some(start.rotate_right(2) as usize).filter(|slot| *slot < self.superblock_at.len())?;
        let (first, mut touched) = (self.steps.len(), RegisterSet::default());
        let mut end = Exit { instructions: 0, last: start, next: start };
        while end.instructions < MOST_INSTRUCTIONS
            && let Some(index) = self.plain_op(code, end.next)
        {
            let op = &self.ops[index];
            let after = Exit {
                instructions: end.instructions + 1,
                last: end.next,
                next: end.next + u64::from(op.instruction.bytes),
            };
            let Some(steps) = self.steps_of(op, index, after) else { break };
            self.steps.extend(steps);
            (touched, end) = (touched.union(&op.touched), after);
        }
        self.superblocks.push(Superblock { steps: first..self.steps.len(), end, touched });
        self.superblock_at[slot] = self.superblocks.len() as u32;
        wave.provide_registers(self.vector_registers);
        Some(self.superblocks.len() - 1)
    }

    /// The instruction at `pc`, if it can be lowered without M0.
    fn plain_op(&mut self, code: &Code, pc: u64) -> Option<usize> {
        look_up(&self.op_at, pc).or_else(|| {
            let instruction = self.decode_at(code, pc).ok().filter(|it| !indexing::is_relative_move(it))?;
            self.add_at(instruction, code, pc).ok()
        })
    }

    /// `None` if the instruction cannot be in a superblock.
    fn steps_of(&self, op: &Op, index: usize, after: Exit) -> Option<Vec<Step>> {
        let general = || vec![Step::General(index as u32)];
        Some(match &op.action {
            _ if op.is_watched => return None,
            Action::Alu(Alu::Scalar(scalar)) => {
                vec![scalar.direct.narrowed().map_or(Step::Scalar(scalar.direct), Step::Bitwise)]
            }
            Action::Alu(Alu::Vector(vector)) => {
                direct::vector_steps(vector, self.setting.halves()).unwrap_or_else(general)
            }
            // The checks follow waits, loops, and the permutes that raise a wait counter.
            Action::Alu(Alu::CrossLane(_)) if op.instruction.format != Format::Lds => general(),
            Action::Control(Control::Wait(_) | Control::Maintain(_)) if !self.is_checked => Vec::new(),
            &Action::Control(Control::Branch { condition, if_zero, target })
                if !self.is_checked || target > after.last =>
            {
                vec![Step::Branch {
                    condition: condition.words(),
                    if_zero,
                    exit: Exit { next: target, ..after },
                }]
            }
            Action::Control(Control::Nothing) => Vec::new(),
            _ => return None,
        })
    }
}
