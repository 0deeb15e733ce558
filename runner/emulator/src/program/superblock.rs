//! Superblocks: instructions in a row that change only registers, and cannot fail in the default float mode.
//! They run without being fetched, counted or shown to the checks one by one.

use gfxmatrix_isa::Format;

use super::{Program, look_up};
use crate::checks::WaveChecks;
use crate::compile::{Compiler, Executable, runs_before_compiling};
use crate::execute::control::Control;
use crate::execute::direct::{self, Exit, Step};
use crate::execute::{Action, Alu, Op, Unsupported};
use crate::module::Code;
use crate::registers::RegisterSet;
use crate::semantics::float::Mode;
use crate::wave::{MODE, Wave};

const MOST_INSTRUCTIONS: u64 = 64;
/// They are short, so each gains little from being compiled.
const WORTHWHILE_RUNS: u32 = 2048;

/// It may be empty.
pub struct Superblock {
    parts: Vec<Part>,
    /// If no branch is taken.
    end: Exit,
    touched: RegisterSet,
    /// Counts down to its compilation, and then stays 0.
    runs_left: u32,
}

enum Part {
    Interpreted(Vec<Step>),
    /// With an exit for each of its branches.
    Compiled(Executable<()>, Vec<Exit>),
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
        if !Mode(wave.scalar(MODE)).is_ieee() || !self.is_plain_mode(wave.scalar(MODE)) {
            return Ok(None);
        }
        let index = match look_up(&self.superblock_at, pc) {
            Some(index) => index,
            None if let Some(index) = self.add_superblock(code, pc, wave) => index,
            None => return Ok(None),
        };
        let superblock = &mut self.superblocks[index];
        if !(1..=most).contains(&superblock.end.instructions) {
            return Ok(None);
        }
        if let Some(checks) = checks
            && checks.follows_any(&superblock.touched)
        {
            return Ok(None);
        }
        if superblock.runs_left != 0 {
            superblock.runs_left -= 1;
            if superblock.runs_left == 0 {
                self.compile(index, pc);
            }
        }
        let superblock = &self.superblocks[index];
        for part in &superblock.parts {
            let exit = match part {
                Part::Compiled(code, exits) => exits.get(code.run(wave, &mut ()).exit as usize).copied(),
                Part::Interpreted(steps) => self.interpret(steps, wave)?,
            };
            if exit.is_some() {
                return Ok(exit);
            }
        }
        Ok(Some(superblock.end))
    }

    #[inline(always)]
    fn interpret(&self, steps: &[Step], wave: &mut Wave) -> Result<Option<Exit>, Unsupported> {
        for step in steps {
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
        Ok(None)
    }

    /// It ends before anything that cannot be lowered, which is an error only once a wave gets there.
    #[cold]
    fn add_superblock(&mut self, code: &Code, start: u64, wave: &mut Wave) -> Option<usize> {
        let slot = Some(start.rotate_right(2) as usize).filter(|slot| *slot < self.superblock_at.len())?;
        let (mut steps, mut touched, mut end) = (Vec::new(), RegisterSet::default(), Exit::before(start));
        while end.instructions < MOST_INSTRUCTIONS
            && let Some(index) = self.plain_op(code, end.next)
        {
            let (op, after) = (&self.ops[index], end.after(&self.ops[index]));
            let Some(more) = self.steps_of(op, index, after) else { break };
            steps.extend(more);
            (touched, end) = (touched.union(&op.touched), after);
        }
        let runs_left = runs_before_compiling(self.back_end, WORTHWHILE_RUNS);
        self.superblocks.push(Superblock { parts: vec![Part::Interpreted(steps)], end, touched, runs_left });
        self.superblock_at[slot] = self.superblocks.len() as u32;
        wave.provide_registers(self.vector_registers);
        Some(self.superblocks.len() - 1)
    }

    /// What cannot be compiled stays interpreted, between the compiled parts.
    #[cold]
    fn compile(&mut self, superblock: usize, start: u64) -> Option<()> {
        let (mut parts, mut end) = (Vec::new(), Exit::before(start));
        let (mut compiler, mut exits, mut is_empty) =
            (Compiler::new(self.setting.halves())?, Vec::new(), true);
        while end.instructions < self.superblocks[superblock].end.instructions {
            let index = look_up(&self.op_at, end.next)?;
            end = end.after(&self.ops[index]);
            let steps = self.steps_of(&self.ops[index], index, end)?;
            if steps.is_empty() {
                continue;
            } else if compiler.add(&self.ops[index]) {
                exits.extend(if let [Step::Branch { exit, .. }] = steps[..] { Some(exit) } else { None });
                is_empty = false;
                continue;
            } else if !std::mem::replace(&mut is_empty, true) {
                let finished = std::mem::replace(&mut compiler, Compiler::new(self.setting.halves())?);
                parts.push(Part::Compiled(finished.finish()?, std::mem::take(&mut exits)));
            }
            match parts.last_mut() {
                Some(Part::Interpreted(earlier)) => earlier.extend(steps),
                _ => parts.push(Part::Interpreted(steps)),
            }
        }
        if !is_empty {
            parts.push(Part::Compiled(compiler.finish()?, exits));
        }
        self.superblocks[superblock].parts = parts;
        Some(())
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
            Action::Alu(Alu::CrossLane(_)) if !self.is_checked || op.instruction.format != Format::Lds => {
                general()
            }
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
