//! A code object's instructions, each decoded and lowered once, when a wave first comes near it.

mod programs;
mod superblock;
mod watched;

use std::ops::Range;
use std::sync::OnceLock;

use gfxmatrix_isa::{CodeObject, Instruction, decode, sgpr};
use rustc_hash::FxHashMap;

use crate::dispatch::Dispatch;
use crate::execute::indexing::{self, INDEX_MODE, SKIP_MODE};
use crate::execute::{self, Op, Setting, Stop};
use crate::module::{Code, Module};
use crate::wave::{MODE, Wave};
use crate::{BackEnd, Checks, Options};
pub use programs::Programs;
use superblock::Superblock;

/// In the tables by address: not lowered yet, or never without M0.
const UNKNOWN: u32 = 0;

pub struct Program {
    pub setting: Setting,
    is_checked: bool,
    back_end: BackEnd,
    ops: Vec<Op>,
    superblocks: Vec<Superblock>,
    /// For each word of the image, one more than an index into `ops`, and into `superblocks`.
    op_at: Vec<u32>,
    superblock_at: Vec<u32>,
    /// The bits of MODE under which the tables by address do not hold.
    modes: u32,
    /// Keyed by address, those bits, and M0 if the instruction uses it. Other modules' instructions are here too.
    indexed: FxHashMap<(u64, u32, Option<u32>), usize>,
    vector_registers: u16,
    /// What `spill_lanes_at` has given, by function.
    spill_lanes: Vec<(Range<u64>, u64)>,
    has_shift_traps: OnceLock<bool>,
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
    /// For the kernels of the module that have this launch's wave size.
    pub fn new(Module { object, base }: &Module, dispatch: &Dispatch, options: Options) -> Self {
        let (isa, wave_size) = (dispatch.model.isa, dispatch.wave_size());
        let setting = Setting { isa, wave_size, sramecc: object.allows_sramecc(), image_base: *base };
        let (op_at, superblock_at) = (table_by_address(object), table_by_address(object));
        let (ops, superblocks, indexed, vector_registers) = Default::default();
        let modes = indexing::modes(setting.has());
        Self {
            setting,
            is_checked: options.checks != Checks::NONE,
            back_end: options.back_end,
            modes,
            ops,
            superblocks,
            op_at,
            superblock_at,
            indexed,
            vector_registers,
            spill_lanes: Vec::new(),
            has_shift_traps: OnceLock::new(),
        }
    }

    /// How many vector registers the instructions lowered so far need.
    pub fn vector_registers(&self) -> u16 {
        self.vector_registers
    }

    /// Whether waves with this MODE execute what `plain_op` gives.
    #[inline(always)]
    pub fn is_plain_mode(&self, mode: u32) -> bool {
        mode & self.modes == 0
    }

    #[inline(always)]
    pub fn op(&self, index: usize) -> &Op {
        &self.ops[index]
    }

    /// The index of the instruction at `pc`, if it is in this module and can be lowered without M0.
    pub fn plain_op(&mut self, code: &Code, pc: u64) -> Option<usize> {
        look_up(&self.op_at, pc).or_else(|| {
            let instruction = self.decode_at(code, pc).ok().filter(|_| pc / 4 < self.op_at.len() as u64)?;
            (!indexing::is_relative_move(&instruction)).then(|| self.add_at(instruction, code, pc).ok())?
        })
    }

    /// As `plain_op`, for waves with this MODE. Indexing changes only vector instructions.
    pub fn op_under(&mut self, mode: u32, code: &Code, pc: u64) -> Option<usize> {
        let index = self.plain_op(code, pc)?;
        let is_exempt =
            mode & self.modes == INDEX_MODE && !indexing::follows_index_mode(&self.ops[index].instruction);
        (self.is_plain_mode(mode) || is_exempt).then_some(index)
    }

    /// The instruction at `pc`.
    #[inline(always)]
    pub fn fetch(&mut self, code: &Code, pc: u64, wave: &mut Wave) -> Result<&Op, Stop> {
        let index = match look_up(&self.op_at, pc) {
            Some(index) if self.is_plain_mode(wave.scalar(MODE)) => index,
            _ => self.fetch_slowly(code, pc, wave)?,
        };
        Ok(&self.ops[index])
    }

    #[cold]
    fn fetch_slowly(&mut self, code: &Code, pc: u64, wave: &mut Wave) -> Result<usize, Stop> {
        let (mode, m0) = (wave.scalar(MODE) & self.modes, wave.scalar(sgpr::M0));
        if let Some(index) = [None, Some(m0)].into_iter().find_map(|m0| self.indexed.get(&(pc, mode, m0))) {
            return Ok(*index);
        }
        let mut instruction = self.decode_at(code, pc)?;
        instruction.select_banks(indexing::banks_in(mode));
        if mode & SKIP_MODE != 0 {
            indexing::skip(&mut instruction);
        }
        let uses_m0 = indexing::is_relative_move(&instruction)
            || mode & INDEX_MODE != 0 && indexing::follows_index_mode(&instruction);
        if uses_m0 {
            instruction = indexing::resolve(instruction, m0, self.setting.has())?;
        }
        let index = if mode == 0 && !uses_m0 && pc / 4 < self.op_at.len() as u64 {
            self.add_at(instruction, code, pc)?
        } else {
            let index = self.add(instruction, code, pc, indexing::banks_in(mode))?;
            self.indexed.insert((pc, mode, uses_m0.then_some(m0)), index);
            index
        };
        wave.provide_registers(self.vector_registers);
        Ok(index)
    }

    pub fn decode_at(&self, code: &Code, pc: u64) -> Result<Instruction, Stop> {
        let found = code.locate(pc).and_then(|(object, within)| Some((object, object.code_from(within)?)));
        let (object, code) =
            found.filter(|(_, code)| pc.is_multiple_of(4) && !code.is_empty()).ok_or_else(|| {
                Stop::Fault { cause: "a jump to an address that holds no code".to_owned(), lane: 0 }
            })?;
        Ok(execute::admit(decode(self.setting.isa, self.setting.wave_size, code), object)?)
    }

    fn add_at(&mut self, instruction: Instruction, code: &Code, pc: u64) -> Result<usize, Stop> {
        let index = self.add(instruction, code, pc, 0)?;
        self.op_at[pc as usize / 4] = index as u32 + 1;
        Ok(index)
    }

    fn add(&mut self, instruction: Instruction, code: &Code, pc: u64, banks: u8) -> Result<usize, Stop> {
        let mut op = execute::lower(instruction, pc, &self.setting)?;
        if self.is_checked {
            self.choose_to_watch(&mut op, code, pc, banks);
        }
        self.vector_registers = self.vector_registers.max(op.touched.vector_count());
        self.ops.push(op);
        Ok(self.ops.len() - 1)
    }
}
