//! The common instructions as short steps with every choice already made. They hold in the default float mode.

use gfxmatrix_isa::{Opcode, sgpr};

use super::Op;
use super::operand::{Uniform, Words};
use super::scalar::{DirectScalar, NarrowBitwise};
use super::vector::{Field, Input, Origin, Output, Part, VectorOp};
use crate::lanes::Row;
use crate::semantics::{self, Operands, Variant, VectorRun};
use crate::wave::{SINK, Wave, ZERO};

// The discriminants are scattered so that LLVM compares them, and makes no jump table. Virtual machines that
// guard against Spectre mispredict an indirect jump whenever its target changes.
#[repr(u16)]
pub enum Step {
    Bitwise(NarrowBitwise) = 1,
    Scalar(DirectScalar) = 101,
    Vector(DirectVector) = 404,
    Fill(Fill) = 909,
    /// Leaves the superblock if the condition is zero, or unless it is.
    Branch {
        condition: Words,
        if_zero: bool,
        exit: Exit,
    } = 1616,
    /// Any other ALU instruction, by its index in the program.
    General(u32) = 2525,
    Extract(Extract) = 3636,
    Move(Move) = 707,
}

/// Where a wave leaves a superblock.
#[derive(Clone, Copy)]
pub struct Exit {
    /// Executed by then, those without effect included.
    pub instructions: u64,
    /// The addresses of the last instruction, and of the next.
    pub last: u64,
    pub next: u64,
}

impl Exit {
    pub fn before(pc: u64) -> Self {
        Self { instructions: 0, last: pc, next: pc }
    }

    /// With the next instruction.
    pub fn after(self, op: &Op) -> Self {
        let next = self.next + u64::from(op.instruction.bytes);
        Self { instructions: self.instructions + 1, last: self.next, next }
    }
}

/// One row of one part of a vector instruction.
pub struct DirectVector {
    run: &'static VectorRun,
    operands: Operands,
    /// Done first. It saves a step for the many instructions with a constant.
    fill: Option<Fill>,
    /// This row's half of EXEC.
    lanes: u8,
    flag_dsts: [u8; 2],
}

impl DirectVector {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        if let Some(fill) = &self.fill {
            fill.run(wave);
        }
        let (lanes, mut flags) = (wave.scalar(self.lanes), 0);
        if lanes != 0 {
            flags = (self.run)(&mut wave.rows, &self.operands, lanes);
        }
        self.flag_dsts.iter().for_each(|dst| wave.set_scalar(*dst, flags & lanes));
    }
}

/// Puts a source in a spare row: one word in every lane, or a mask's bit in each.
pub struct Fill {
    row: u8,
    register: u8,
    constant: u32,
    spreads: bool,
}

impl Fill {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        let word = wave.scalar(self.register) | self.constant;
        wave.rows[usize::from(self.row)] = if self.spreads { Row::spread(word) } else { Row::splat(word) };
    }
}

/// One row of `v_mov_b32`, which is common enough to save its call.
pub struct Move {
    row: u16,
    /// A row, or else the scalar register and the constant.
    from: Option<u16>,
    register: u8,
    constant: u32,
    lanes: u8,
}

impl Move {
    fn of(part: &Part, half: usize, halves: usize) -> Option<Self> {
        let is_move = std::ptr::eq(part.definition, semantics::vector(Opcode::V_MOV_B32, Variant::Plain)?);
        let source = part.sources.first().filter(|source| is_move && source.input == Input::default())?;
        let (from, (register, constant)) = match source.origin {
            Origin::Rows(first) => (Some((first + half) as u16), (ZERO, 0)),
            Origin::Uniform(uniform) => (None, uniform.words().word(0)),
            Origin::Mask(_) | Origin::LaneNumber => return None,
        };
        let (row, lanes) = ((part.dst.rows(halves)?[0] + half) as u16, sgpr::EXEC + half as u8);
        Some(Self { row, from, register, constant, lanes })
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        let values = match self.from {
            Some(from) => wave.rows[usize::from(from)],
            None => Row::splat(wave.scalar(self.register) | self.constant),
        };
        let lanes = wave.scalar(self.lanes);
        wave.rows[usize::from(self.row)].merge(&values, lanes, u32::MAX);
    }
}

/// Puts part of each word of a row in a spare row.
pub struct Extract {
    row: u16,
    from: u16,
    field: Field,
}

impl Extract {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        let mut values = wave.rows[usize::from(self.from)];
        values.update(|word| self.field.extract(word));
        wave.rows[usize::from(self.row)] = values;
    }
}

/// `None` if the instruction has other modifiers, or cannot write as it goes.
pub fn vector_steps(op: &VectorOp, halves: usize) -> Option<Vec<Step>> {
    let reads_result = |first: &Part, second: &Part| {
        let (written, read) = (first.dst.rows(halves).unwrap_or_default(), second.sources.iter());
        read.filter_map(|source| source.rows(halves)).flatten().any(|row| written.contains(&row))
    };
    if op.dpp.is_some()
        || op.parts.windows(2).any(|pair| reads_result(&pair[0], &pair[1]) || op.mask_dst.is_some())
    {
        return None;
    }
    let mut steps = Vec::new();
    for part in &op.parts {
        let output = part.dst.rows(halves).filter(|_| part.output == Output::default())?;
        for half in 0..halves {
            if let Some(step) = Move::of(part, half, halves) {
                steps.push(Step::Move(step));
                continue;
            }
            let mut fills = Vec::new();
            let in_half = |rows: [usize; 2]| rows.map(|row| (row + half) as u16);
            let mut operands = Operands { output: in_half(output), ..Operands::default() };
            for ((source, input), spare) in
                part.sources.iter().zip(&mut operands.inputs).zip((0..).step_by(2))
            {
                *input = source.rows(halves).map_or([spare, spare + 1].map(u16::from), in_half);
                let fill = |uniform: Uniform, word: usize, row, spreads| {
                    let (register, constant) = uniform.words().word(word);
                    Fill { row, register, constant, spreads }
                };
                match source.origin {
                    Origin::Rows(_) if let Some(field) = source.only_field() => {
                        let from = std::mem::replace(&mut input[0], spare.into());
                        steps.push(Step::Extract(Extract { row: spare.into(), from, field }));
                    }
                    _ if source.input != Input::default() => return None,
                    Origin::LaneNumber => return None,
                    // The first half would overwrite what the second reads.
                    Origin::Mask(mask) if half == 1 && op.mask_dst == Some(mask.words().word(1).0) => {
                        return None;
                    }
                    Origin::Mask(mask) => fills.push(fill(mask, half, spare, true)),
                    Origin::Uniform(uniform) if half == 0 => {
                        let words = 0..source.kind.bits().div_ceil(32) as u8;
                        fills.extend(words.map(|word| fill(uniform, word.into(), spare + word, false)));
                    }
                    Origin::Uniform(_) | Origin::Rows(_) => {}
                }
            }
            let own = |mask: Option<u8>| mask.map_or(SINK, |low| low.wrapping_add(half as u8));
            let fill = fills.pop();
            steps.extend(fills.into_iter().map(Step::Fill));
            steps.push(Step::Vector(DirectVector {
                run: &*part.definition.run,
                operands,
                fill,
                lanes: own(Some(sgpr::EXEC)),
                flag_dsts: [own(op.mask_dst), own(op.writes_exec.then_some(sgpr::EXEC))],
            }));
        }
    }
    Some(steps)
}
