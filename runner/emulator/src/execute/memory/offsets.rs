//! Where each lane's bytes lie, and the patterns that let eight lanes be served at once.

use super::Readable;
use crate::lanes::{self, ROW_LANES, Row};

/// Eight lanes in a row, from a multiple of eight.
pub const OCTET: usize = 8;
pub const OCTET_BYTES: usize = 4 * OCTET;
const FIRST_OF_EACH_OCTET: u64 = u64::from_le_bytes([1; 8]);

/// What holds within every octet of an access. GPU code is written to have these two patterns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Broadcast,
    /// Each lane has one word, which follows the word of the lane before.
    Consecutive,
    Scattered,
}

const WORD_STEPS: Row = Row::word_offsets(OCTET);

/// Whether each lane is that far past the first of its octet, without wrapping round.
#[inline(always)]
fn follows_steps(row: &Row, steps: &Row) -> bool {
    let mut wrong = 0;
    for lane in 0..ROW_LANES {
        let first = row.0[lane / OCTET * OCTET];
        wrong |= row.0[lane].wrapping_sub(first) ^ steps.0[lane] | (row.0[lane] ^ first) & 1 << 31;
    }
    wrong == 0
}

impl Pattern {
    /// For a whole row, by the low words of its addresses.
    #[inline(always)]
    pub fn of(low: &Row, bytes: usize) -> Self {
        match (low.0[1].wrapping_sub(low.0[0]), bytes) {
            (0, _) if follows_steps(low, &Row::ZERO) => Self::Broadcast,
            (4, 4) if follows_steps(low, &WORD_STEPS) => Self::Consecutive,
            _ => Self::Scattered,
        }
    }
}

/// Within one buffer, the LDS or the wave's scratch.
pub struct Offsets {
    pub relative: [Row; 2],
    pub origin: usize,
    pattern: Pattern,
    /// The lanes that `pattern` was found for.
    patterned: u64,
}

impl Offsets {
    pub const ZERO: Self =
        Self { relative: [Row::ZERO; 2], origin: 0, pattern: Pattern::Scattered, patterned: 0 };

    #[inline(always)]
    pub fn of(&self, lane: usize) -> usize {
        self.origin + self.past_origin(lane)
    }

    /// It fits 32 bits, which halves the cost of a bounds check.
    #[inline(always)]
    pub fn past_origin(&self, lane: usize) -> usize {
        lanes::word(&self.relative, lane) as usize
    }

    /// `low` is the low word of each address. The pattern holds for offsets that differ from them by one
    /// constant, so for every access in which these lanes lie in one buffer. Only whole rows have one.
    #[inline(always)]
    pub fn find_pattern(&mut self, low: &[Row; 2], lanes: u64, bytes: usize) {
        self.patterned = 0;
        if !matches!(lanes, 0xffff_ffff | 0xffff_ffff_0000_0000 | u64::MAX) {
            return;
        }
        let pattern = Pattern::of(&low[lanes::first(lanes) / ROW_LANES], bytes);
        if pattern != Pattern::Scattered && (lanes != u64::MAX || pattern == Pattern::of(&low[1], bytes)) {
            (self.pattern, self.patterned) = (pattern, lanes);
        }
    }

    #[inline(always)]
    pub fn pattern(&self, lanes: u64) -> Pattern {
        if lanes == self.patterned { self.pattern } else { Pattern::Scattered }
    }

    /// The fewest lanes, and the bytes for each, that touch the same memory.
    #[inline(always)]
    pub fn coalesced(&self, lanes: u64, bytes: usize) -> (u64, usize) {
        match self.pattern(lanes) {
            Pattern::Broadcast => (lanes & FIRST_OF_EACH_OCTET, bytes),
            Pattern::Consecutive => (lanes & FIRST_OF_EACH_OCTET, OCTET_BYTES),
            Pattern::Scattered => (lanes, bytes),
        }
    }

    /// Reads one row of lanes, each word of theirs into its own row. `from` starts at the origin.
    /// A word that `BYTES` do not fill gets zeros.
    #[inline(always)]
    pub fn read_row<const BYTES: usize, const WORDS: usize>(
        &self,
        from: &(impl Readable + ?Sized),
        lanes: u64,
        half: usize,
        mut rows: [&mut Row; WORDS],
    ) {
        let offsets = &self.relative[half].0;
        let words_of = |lane: usize| {
            let mut words = [[0; 4]; WORDS];
            words.as_flattened_mut()[..BYTES].copy_from_slice(&from.get::<BYTES>(offsets[lane] as usize));
            words.map(u32::from_le_bytes)
        };
        match self.pattern(lanes) {
            Pattern::Broadcast => {
                for first in (0..ROW_LANES).step_by(OCTET) {
                    for (row, word) in rows.iter_mut().zip(words_of(first)) {
                        row.0[first..first + OCTET].fill(word);
                    }
                }
            }
            Pattern::Consecutive if BYTES == 4 => {
                for first in (0..ROW_LANES).step_by(OCTET) {
                    let words: [[u8; 4]; OCTET] =
                        bytemuck::cast(from.get::<OCTET_BYTES>(offsets[first] as usize));
                    rows[0].0[first..first + OCTET].copy_from_slice(&words.map(u32::from_le_bytes));
                }
            }
            _ => lanes::for_each(
                u64::from((lanes >> (ROW_LANES * half)) as u32),
                #[inline(always)]
                |lane| rows.iter_mut().zip(words_of(lane)).for_each(|(row, word)| row.0[lane] = word),
            ),
        }
    }
}
