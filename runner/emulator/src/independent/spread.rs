//! How the addresses of one row of lanes lie to each other.

use super::compare::follows_steps;
use crate::execute::memory::Pattern;
use crate::lanes::{ROW_LANES, Row};
use crate::simd::Simd;

/// Lanes further apart than this count as scattered, so that no span overflows.
const LONGEST_STRIDE: u32 = 1 << 20;

pub const WORD_OFFSETS: Row = Row::word_offsets(ROW_LANES);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// The active lanes are neighbours, and each is this far past the one before.
    Stride(u32),
    /// All lanes are active, and each eight have one address, or consecutive words.
    SharedByOctets,
    ConsecutiveInOctets,
    Scattered,
}

pub struct Spread {
    /// The lowest address, and how far the highest is past it.
    pub least: u64,
    pub span: u32,
    pub shape: Shape,
}

/// Whether the active lanes lie that far apart, and have one high word.
#[inline(always)]
fn has_stride(low: &Row, high: &Row, first: usize, stride: u32, active: &Row) -> bool {
    let (origin, mut errors) = (low.0[first].wrapping_sub(stride.wrapping_mul(first as u32)), 0);
    for lane in 0..ROW_LANES {
        let error = low.0[lane].wrapping_sub(stride.wrapping_mul(lane as u32)) ^ origin
            | high.0[lane] ^ high.0[first];
        errors |= error & active.0[lane];
    }
    errors == 0
}

impl Spread {
    /// The commonest by far: a whole row of consecutive words, or of one address. Gives the first.
    #[inline(always)]
    pub fn of_words(low: &Row, high: Option<&Row>, is_shared: bool, simd: Simd) -> Option<u64> {
        let is_even = match is_shared {
            true => follows_steps(low, &Row::ZERO, simd),
            false => {
                low.0[0] <= u32::MAX - WORD_OFFSETS.0[ROW_LANES - 1]
                    && follows_steps(low, &WORD_OFFSETS, simd)
            }
        };
        let upper = match high {
            Some(high) => follows_steps(high, &Row::ZERO, simd).then_some(high.0[0])?,
            None => 0,
        };
        is_even.then_some(u64::from(upper) << 32 | u64::from(low.0[0]))
    }

    /// For some `lanes` that take `bytes` each. `None` if their high words differ.
    #[inline(always)]
    pub fn of(low: &Row, high: &Row, lanes: u32, bytes: usize) -> Option<Self> {
        let (first, count, active) =
            (lanes.trailing_zeros() as usize % ROW_LANES, lanes.count_ones(), Row::spread(lanes));
        let (start, upper) = (low.0[first], u64::from(high.0[first]) << 32);
        let stride = if count == 1 { 0 } else { low.0[(first + 1) % ROW_LANES].wrapping_sub(start) };
        let (span, are_neighbours) =
            (stride.wrapping_mul(count - 1), lanes >> first & (lanes >> first).wrapping_add(1) == 0);
        if are_neighbours
            && stride <= LONGEST_STRIDE
            && start.checked_add(span).is_some()
            && low.0[(first + count as usize - 1) % ROW_LANES] == start + span
            && (count == 1 || has_stride(low, high, first, stride, &active))
        {
            return Some(Self { least: upper | u64::from(start), span, shape: Shape::Stride(stride) });
        }
        let (mut least, mut most, mut errors) = (u32::MAX, 0, 0);
        for lane in 0..ROW_LANES {
            least = least.min(low.0[lane] | !active.0[lane]);
            most = most.max(low.0[lane] & active.0[lane]);
            errors |= (high.0[lane] ^ high.0[first]) & active.0[lane];
        }
        let shape = match Pattern::of(low, bytes) {
            Pattern::Broadcast if lanes == u32::MAX => Shape::SharedByOctets,
            Pattern::Consecutive if lanes == u32::MAX => Shape::ConsecutiveInOctets,
            _ => Shape::Scattered,
        };
        (errors == 0).then_some(Self { least: upper | u64::from(least), span: most - least, shape })
    }
}
