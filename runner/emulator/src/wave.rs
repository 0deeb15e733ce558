//! The registers of one wave.

use gfxmatrix_isa::sgpr;

use crate::lanes::{ROW_LANES, Row, low_bits};
use crate::simd::prefetch;

/// State that is no SGPR in hardware lives after the SGPRs, so that one index reaches everything scalar.
pub const SCC: u8 = 128;
/// Takes writes to `null`. Two words.
pub const DISCARD: u8 = 130;
pub const MODE: u8 = 132;
/// Never written.
pub const ZERO: u8 = 133;
/// The flat address of the wave's private memory, where a family has one. Two words.
pub const SCRATCH_BASE: u8 = 140;
/// Hardware registers: where the wave runs, its number in its workgroup, and how it asks to be scheduled.
pub const HARDWARE_ID: u8 = 150;
pub const ENGINE_ID: u8 = 151;
pub const DIE_ID: u8 = 152;
pub const WAVE_NUMBER: u8 = 153;
pub const SCHEDULING_MODE: u8 = 154;
const USED_SCALARS: usize = 160;
/// Takes what an instruction does not write, which is quicker than asking whether it does.
pub const SINK: u8 = 255;

/// Rows that hold an instruction's prepared sources: two for each of four.
const SOURCE_ROWS: usize = 8;
/// Rows that hold results until they are written: two for each of an instruction's two parts.
pub const RESULT_ROWS: [[usize; 2]; 2] = [[SOURCE_ROWS, SOURCE_ROWS + 1], [SOURCE_ROWS + 2, SOURCE_ROWS + 3]];
/// The register that holds a DPP source after its lanes have moved. Two words.
pub const DPP_REGISTER: i32 = -2;
/// Those that may hold a work-item's ids at its start.
pub const ID_REGISTERS: u16 = 3;
const MOST_VECTOR_REGISTERS: u32 = 1024;
const PREFETCHED_ROWS: usize = 16;

#[derive(Clone)]
pub struct Wave {
    /// An address within the code object.
    pub pc: u64,
    pub scalars: [u32; 256],
    pub rows: Vec<Row>,
    /// Rows to a register: 1 or 2.
    pub halves: usize,
}

/// The first row of a vector register.
#[inline(always)]
pub const fn row_of(register: i32, halves: usize) -> usize {
    RESULT_ROWS[1][1] + 1 + (register - DPP_REGISTER) as usize * halves
}

impl Wave {
    pub fn new(pc: u64, wave_size: u32) -> Self {
        Self { pc, scalars: [0; 256], rows: Vec::new(), halves: wave_size as usize / ROW_LANES }
    }

    /// Becomes as `start` is, and keeps its room.
    #[inline(always)]
    pub fn restart(&mut self, start: &Self) {
        self.scalars[..USED_SCALARS].copy_from_slice(&start.scalars[..USED_SCALARS]);
        let (first, end) = (row_of(0, self.halves), row_of(ID_REGISTERS.into(), self.halves));
        self.rows[first..end].copy_from_slice(&start.rows[first..end]);
        self.rows[end..].fill(Row::ZERO);
    }

    /// Makes room for this many, so that adding them copies nothing.
    pub fn reserve_registers(&mut self, count: u32) {
        self.rows.reserve_exact(row_of(count.min(MOST_VECTOR_REGISTERS) as i32, self.halves));
    }

    /// Registers are added as decoded code first names them.
    #[inline(always)]
    pub fn provide_registers(&mut self, count: u16) {
        self.provide_rows(row_of(count.into(), self.halves));
    }

    #[inline(always)]
    pub fn provide_rows(&mut self, rows: usize) {
        if self.rows.len() < rows {
            self.rows.extend(std::iter::repeat_n(Row::ZERO, rows - self.rows.len()));
        }
    }

    /// Compilers use the lowest registers first.
    #[inline(always)]
    pub fn prefetch(&self) {
        let registers = self.rows.get(row_of(0, self.halves)..).unwrap_or_default();
        prefetch(&registers[..registers.len().min(PREFETCHED_ROWS)]);
        prefetch(&self.scalars[..32]);
        prefetch(&self.scalars[sgpr::VCC.into()..=ZERO.into()]);
    }

    /// Whether their registers are equal, but for the sink and the working rows.
    pub fn has_state_of(&self, other: &Self) -> bool {
        let (scalars, shared) = (..usize::from(SINK), self.rows.len().min(other.rows.len()));
        let rows = row_of(0, self.halves)..shared;
        // How many registers have been provided depends on what other waves have run.
        self.scalars[scalars] == other.scalars[scalars]
            && self.rows[rows.clone()] == other.rows[rows]
            && self.rows[shared..].iter().chain(&other.rows[shared..]).all(|row| *row == Row::ZERO)
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.halves * ROW_LANES
    }

    #[inline(always)]
    pub fn all_lanes(&self) -> u64 {
        low_bits(self.size() as u32)
    }

    #[inline(always)]
    pub fn scalar(&self, register: u8) -> u32 {
        self.scalars[usize::from(register)]
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, register: u8, value: u32) {
        self.scalars[usize::from(register)] = value;
    }

    #[inline(always)]
    pub fn pair(&self, register: u8) -> u64 {
        u64::from(self.scalar(register)) | u64::from(self.scalar(register.wrapping_add(1))) << 32
    }

    #[inline(always)]
    pub fn set_pair(&mut self, register: u8, value: u64) {
        self.set_scalar(register, value as u32);
        self.set_scalar(register.wrapping_add(1), (value >> 32) as u32);
    }

    /// A register that holds one bit for each lane.
    #[inline(always)]
    pub fn mask(&self, register: u8) -> u64 {
        // Two loads, since one wide load would wait for the two narrow stores before it.
        let high = if self.halves == 2 { register.wrapping_add(1) } else { ZERO };
        u64::from(self.scalar(register)) | u64::from(self.scalar(high)) << 32
    }

    #[inline(always)]
    pub fn set_mask(&mut self, register: u8, value: u64) {
        if self.halves == 2 {
            self.set_pair(register, value)
        } else {
            self.set_scalar(register, value as u32)
        }
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(sgpr::EXEC)
    }

    #[inline(always)]
    pub fn vector(&self, register: i32, lane: usize) -> u32 {
        self.rows[row_of(register, self.halves) + lane / ROW_LANES].0[lane % ROW_LANES]
    }

    #[inline(always)]
    pub fn set_vector(&mut self, register: i32, lane: usize, value: u32) {
        self.rows[row_of(register, self.halves) + lane / ROW_LANES].0[lane % ROW_LANES] = value;
    }
}
