//! A code object's instructions, each decoded and lowered once, when a wave first reaches it.

use gfxmatrix_isa::{CodeObject, Instruction, decode, sgpr};
use rustc_hash::FxHashMap;

use crate::execute::indexing::{self, INDEX_MODE};
use crate::execute::{self, Op, Setting, Stop};
use crate::wave::{MODE, Wave};

/// In `Program::by_address`: not lowered yet, or never without M0.
const UNKNOWN: u32 = 0;

pub struct Program {
    pub setting: Setting,
    ops: Vec<Op>,
    /// For each word of the image, one more than its index in `ops`.
    by_address: Vec<u32>,
    /// Keyed by address and M0.
    indexed: FxHashMap<(u64, u32), usize>,
    vector_registers: u16,
}

impl Program {
    pub fn new(object: &CodeObject, setting: Setting) -> Self {
        let by_address = vec![UNKNOWN; object.image_bytes() as usize / 4];
        Self { setting, ops: Vec::new(), by_address, indexed: FxHashMap::default(), vector_registers: 0 }
    }

    /// How many vector registers the instructions lowered so far need.
    pub fn vector_registers(&self) -> u16 {
        self.vector_registers
    }

    /// The instruction at the wave's `pc`.
    #[inline(always)]
    pub fn fetch(&mut self, object: &CodeObject, wave: &mut Wave) -> Result<&Op, Stop> {
        let known = self.by_address.get(wave.pc.rotate_right(2) as usize).copied().unwrap_or(UNKNOWN);
        let index = if known != UNKNOWN && wave.scalar(MODE) & INDEX_MODE == 0 {
            known as usize - 1
        } else {
            self.fetch_slowly(object, wave)?
        };
        Ok(&self.ops[index])
    }

    #[cold]
    fn fetch_slowly(&mut self, object: &CodeObject, wave: &mut Wave) -> Result<usize, Stop> {
        let (pc, m0) = (wave.pc, wave.scalar(sgpr::M0));
        let instruction = self.decode_at(object, pc)?;
        let is_indexed = indexing::is_relative_move(&instruction)
            || wave.scalar(MODE) & INDEX_MODE != 0 && indexing::follows_index_mode(&instruction);
        let index = match (is_indexed, self.indexed.get(&(pc, m0)), self.by_address[pc as usize / 4]) {
            (true, Some(index), _) => *index,
            (true, None, _) => {
                let index = self.add(indexing::resolve(instruction, m0)?, pc)?;
                self.indexed.insert((pc, m0), index);
                index
            }
            (false, _, UNKNOWN) => {
                let index = self.add(instruction, pc)?;
                self.by_address[pc as usize / 4] = index as u32 + 1;
                index
            }
            (false, _, known) => known as usize - 1,
        };
        wave.provide_registers(self.vector_registers);
        Ok(index)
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

    fn add(&mut self, instruction: Instruction, pc: u64) -> Result<usize, Stop> {
        let op = execute::lower(instruction, pc, &self.setting)?;
        self.vector_registers = self.vector_registers.max(op.touched.vector_count());
        self.ops.push(op);
        Ok(self.ops.len() - 1)
    }
}
