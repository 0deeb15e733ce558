//! Input words that favour the edges of each type.

use crate::Random;

/// As in `kernels/twin.h`.
pub const ROW: usize = 512;
pub const ROWS_PER_KIND: usize = 8;
pub const TABLE_WORDS: usize = 4 * ROWS_PER_KIND * ROW;

/// The table has `ROWS_PER_KIND` rows of each, in this order.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integer,
    Half,
    Single,
    Double,
}

pub fn table(random: &mut Random) -> Vec<u64> {
    let kinds = [Kind::Integer, Kind::Half, Kind::Single, Kind::Double];
    let each_word = kinds.into_iter().flat_map(|kind| std::iter::repeat_n(kind, ROWS_PER_KIND * ROW));
    each_word.map(|kind| word(kind, random)).collect()
}

/// Holds as many values as fit.
pub fn word(kind: Kind, random: &mut Random) -> u64 {
    match kind {
        Kind::Integer => integer(random),
        Kind::Half => (0..4).fold(0, |word, _| word << 16 | float(5, 10, random)),
        Kind::Single => float(8, 23, random) << 32 | float(8, 23, random),
        Kind::Double => float(11, 52, random),
    }
}

fn integer(random: &mut Random) -> u64 {
    let magnitude = match random.below(6) {
        0 => random.below(66) as u64,
        1 => (1u64 << random.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 63])) + random.below(3) as u64 - 1,
        2 => random.bits() >> random.below(64),
        _ => random.bits(),
    };
    if random.one_in(4) { magnitude.wrapping_neg() } else { magnitude }
}

/// Never a signalling NaN, whose handling C++ leaves open.
fn float(exponent_bits: u32, mantissa_bits: u32, random: &mut Random) -> u64 {
    let (top, full) = ((1 << exponent_bits) - 1, (1u64 << mantissa_bits) - 1);
    let exponent = match random.below(12) {
        0 => random.pick(&[0, 0, 1, 2]),
        1 => top - random.below(3),
        2 | 3 => random.below(top),
        _ => top / 2 - 4 + random.below(14),
    };
    let mantissa = match random.below(6) {
        0 => random.pick(&[0, 0, 1, full]),
        1 => random.bits() << random.below(mantissa_bits as usize) & full,
        _ => random.bits() & full,
    };
    let quiet = u64::from(exponent == top && mantissa != 0) << (mantissa_bits - 1);
    ((random.bits() & 1) << exponent_bits | exponent as u64) << mantissa_bits | mantissa | quiet
}
