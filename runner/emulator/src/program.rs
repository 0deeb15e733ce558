//! A code object's instructions, each decoded and lowered once, when a wave first comes near it.

use std::ops::Range;

use gfxmatrix_isa::{CodeObject, Format, Instruction, decode, sgpr};
use rustc_hash::FxHashMap;

use crate::execute::control::Control;
use crate::execute::indexing::{self, INDEX_MODE};
use crate::execute::{self, Action, Alu, Op, Setting, Stop};
use crate::registers::RegisterSet;
use crate::wave::{MODE, Wave};

/// In the tables by address: not lowered yet, or never without M0.
const UNKNOWN: u32 = 0;
const LONGEST_STRETCH: u32 = 64;

pub struct Program {
    pub setting: Setting,
    /// Only the checks care about waits.
    keeps_waits: bool,
    ops: Vec<Op>,
    stretches: Vec<Stretch>,
    /// The instructions of every stretch, as indices into `ops`.
    stretched: Vec<u32>,
    /// For each word of the image, one more than an index into `ops`, and into `stretches`.
    op_at: Vec<u32>,
    stretch_at: Vec<u32>,
    /// Keyed by address and M0.
    indexed: FxHashMap<(u64, u32), usize>,
    vector_registers: u16,
}

/// Instructions in a row that change only registers, and cannot fail in the default float mode. They run
/// without being fetched or shown to the checks one by one. It may be empty.
pub struct Stretch {
    ops: Range<usize>,
    /// Those without effect included.
    pub instructions: u32,
    /// The addresses of its last instruction, and of the one after it.
    pub last: u64,
    pub end: u64,
    pub touched: RegisterSet,
}

/// Allocators hand out the zeroed pages only as they are touched.
fn table_by_address(object: &CodeObject) -> Vec<u32> {
    vec![UNKNOWN; object.image_bytes() as usize / 4]
}

/// An address that is not aligned is beyond any table.
#[inline(always)]
fn look_up(table: &[u32], pc: u64) -> Option<usize> {
    Some(table.get(pc.rotate_right(2) as usize)?.checked_sub(1)? as usize)
}

impl Program {
    pub fn new(object: &CodeObject, setting: Setting, keeps_waits: bool) -> Self {
        let (op_at, stretch_at) = (table_by_address(object), table_by_address(object));
        let (ops, stretches, stretched, indexed, vector_registers) = Default::default();
        Self { setting, keeps_waits, ops, stretches, stretched, op_at, stretch_at, indexed, vector_registers }
    }

    /// How many vector registers the instructions lowered so far need.
    pub fn vector_registers(&self) -> u16 {
        self.vector_registers
    }

    /// The instruction at `pc`.
    #[inline(always)]
    pub fn fetch(&mut self, object: &CodeObject, pc: u64, wave: &mut Wave) -> Result<&Op, Stop> {
        let index = match look_up(&self.op_at, pc) {
            Some(index) if wave.scalar(MODE) & INDEX_MODE == 0 => index,
            _ => self.fetch_slowly(object, pc, wave)?,
        };
        Ok(&self.ops[index])
    }

    #[cold]
    fn fetch_slowly(&mut self, object: &CodeObject, pc: u64, wave: &mut Wave) -> Result<usize, Stop> {
        let (instruction, m0) = (self.decode_at(object, pc)?, wave.scalar(sgpr::M0));
        let is_indexed = indexing::is_relative_move(&instruction)
            || wave.scalar(MODE) & INDEX_MODE != 0 && indexing::follows_index_mode(&instruction);
        let index = match (is_indexed, self.indexed.get(&(pc, m0))) {
            (true, Some(index)) => *index,
            (true, None) => {
                let index = self.add(indexing::resolve(instruction, m0)?, pc)?;
                self.indexed.insert((pc, m0), index);
                index
            }
            (false, _) => look_up(&self.op_at, pc).map_or_else(|| self.add_at(instruction, pc), Ok)?,
        };
        wave.provide_registers(self.vector_registers);
        Ok(index)
    }

    /// The stretch that starts at `pc`, and its instructions.
    #[inline(always)]
    pub fn stretch(
        &mut self,
        object: &CodeObject,
        pc: u64,
        wave: &mut Wave,
    ) -> Option<(&Stretch, impl Iterator<Item = &Action> + use<'_>)> {
        let index = match look_up(&self.stretch_at, pc) {
            Some(index) => index,
            None => self.add_stretch(object, pc, wave)?,
        };
        let (stretch, ops) = (&self.stretches[index], &self.ops[..]);
        Some((stretch, self.stretched[stretch.ops.clone()].iter().map(|index| &ops[*index as usize].action)))
    }

    /// It ends before anything that cannot be lowered, which is an error only once a wave gets there.
    #[cold]
    fn add_stretch(&mut self, object: &CodeObject, start: u64, wave: &mut Wave) -> Option<usize> {
        let slot = Some(start.rotate_right(2) as usize).filter(|slot| *slot < self.stretch_at.len())?;
        let (first, touched) = (self.stretched.len(), RegisterSet::default());
        let mut stretch = Stretch { ops: first..first, instructions: 0, last: start, end: start, touched };
        while let Some(index) =
            self.plain_op(object, stretch.end).filter(|_| stretch.instructions < LONGEST_STRETCH)
        {
            let op = &self.ops[index];
            match op.action {
                // Permutes raise a wait counter.
                Action::Alu(Alu::Scalar(_) | Alu::Vector(_) | Alu::CrossLane(_))
                    if op.instruction.format != Format::Lds =>
                {
                    self.stretched.push(index as u32)
                }
                Action::Control(Control::Nothing) => {}
                Action::Control(Control::Wait(_) | Control::Maintain(_)) if !self.keeps_waits => {}
                _ => break,
            }
            stretch.touched = stretch.touched.union(&op.touched);
            stretch.instructions += 1;
            (stretch.last, stretch.end) = (stretch.end, stretch.end + u64::from(op.instruction.bytes));
        }
        stretch.ops.end = self.stretched.len();
        self.stretches.push(stretch);
        self.stretch_at[slot] = self.stretches.len() as u32;
        wave.provide_registers(self.vector_registers);
        Some(self.stretches.len() - 1)
    }

    /// The instruction at `pc`, if it can be lowered without M0.
    fn plain_op(&mut self, object: &CodeObject, pc: u64) -> Option<usize> {
        look_up(&self.op_at, pc).or_else(|| {
            let instruction = self.decode_at(object, pc).ok().filter(|it| !indexing::is_relative_move(it))?;
            self.add_at(instruction, pc).ok()
        })
    }

    pub fn decode_at(&self, object: &CodeObject, pc: u64) -> Result<Instruction, Stop> {
        let code = object.code_from(pc).filter(|code| pc.is_multiple_of(4) && !code.is_empty());
        let code = code.ok_or_else(|| Stop::Fault {
            cause: "a jump to an address that holds no code".to_owned(),
            lane: 0,
        })?;
        decode(self.setting.isa, self.setting.wave_size, code)
            .map_err(|error| Stop::Unsupported(error.to_string()))
    }

    fn add_at(&mut self, instruction: Instruction, pc: u64) -> Result<usize, Stop> {
        let index = self.add(instruction, pc)?;
        self.op_at[pc as usize / 4] = index as u32 + 1;
        Ok(index)
    }

    fn add(&mut self, instruction: Instruction, pc: u64) -> Result<usize, Stop> {
        let op = execute::lower(instruction, pc, &self.setting)?;
        self.vector_registers = self.vector_registers.max(op.touched.vector_count());
        self.ops.push(op);
        Ok(self.ops.len() - 1)
    }
}
