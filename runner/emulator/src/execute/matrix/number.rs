//! The formats of matrix elements, and how they lie in a lane's registers. Every value is an exact `f64`.

use crate::lanes::{ROW_LANES, Row};
use crate::semantics::float_format::{FloatFormat, Rounding};
use crate::semantics::summation::{Lanes, WIDTH};
use crate::wave::{Wave, row_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Float(FloatFormat),
    /// An f32 whose low 13 bits are ignored.
    Xf32,
    Integer {
        bits: u32,
        signed: bool,
    },
}

impl Number {
    pub const F32: Self = Self::Float(FloatFormat::F32);
    pub const F64: Self = Self::Float(FloatFormat::F64);

    /// As a mnemonic spells it. `signed` decides for `iu8` and `iu4`.
    pub fn named(name: &str, signed: bool, fnuz: bool) -> Option<Self> {
        Some(match name {
            "xf32" => Self::Xf32,
            "i32" => Self::Integer { bits: 32, signed: true },
            "i8" => Self::Integer { bits: 8, signed: true },
            "iu8" => Self::Integer { bits: 8, signed },
            "iu4" => Self::Integer { bits: 4, signed },
            _ => Self::Float(FloatFormat::named(name, fnuz)?),
        })
    }

    #[inline(always)]
    pub fn bits(self) -> usize {
        match self {
            Self::Float(FloatFormat { bits, .. }) | Self::Integer { bits, .. } => bits as usize,
            Self::Xf32 => 32,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integer { .. })
    }

    #[inline(always)]
    pub fn least_normal(self) -> f64 {
        if let Self::Float(format) = self { format.least_normal() } else { FloatFormat::F32.least_normal() }
    }

    /// The values of elements that `read` gave. Every format but f64 and i32 fits an f32.
    #[inline(always)]
    pub fn decode_narrow<const N: usize>(self, raw: [u32; N]) -> [f32; N] {
        #[inline(always)]
        fn each<const N: usize>(raw: [u32; N], decode: impl Fn(u32) -> f32) -> [f32; N] {
            let mut values = [0.0; N];
            for lane in 0..N {
                values[lane] = decode(raw[lane]);
            }
            values
        }
        match self {
            Self::Float(FloatFormat { bits: 32, .. }) => each(raw, f32::from_bits),
            Self::Float(format) => each(
                raw,
                #[inline(always)]
                |raw| format.decode_narrow(raw),
            ),
            Self::Xf32 => each(raw, |raw| f32::from_bits(raw & !0x1fff)),
            Self::Integer { bits, signed: true } => {
                each(raw, |raw| ((raw as i32) << (32 - bits) >> (32 - bits)) as f32)
            }
            Self::Integer { bits, signed: false } => each(raw, |raw| (raw as i32 & ((1 << bits) - 1)) as f32),
        }
    }

    /// Of a type that sums have. `high` is the second word of an f64.
    #[inline(always)]
    pub fn decode(self, low: [u32; WIDTH], high: [u32; WIDTH]) -> Lanes {
        let double = |lane: usize| f64::from_bits(u64::from(high[lane]) << 32 | u64::from(low[lane]));
        let integer = |lane: usize| f64::from(low[lane] as i32);
        match self {
            Self::Float(FloatFormat { bits: 64, .. }) => Lanes([double(0), double(1), double(2), double(3)]),
            Self::Integer { .. } => Lanes([integer(0), integer(1), integer(2), integer(3)]),
            _ => Lanes::widened(self.decode_narrow(low)),
        }
    }

    /// Element `slot` of a sum's type, in `WIDTH` lanes from `lane` on.
    #[inline(always)]
    pub fn read(self, wave: &Wave, first: i32, lane: usize, slot: usize) -> Lanes {
        let (bits, is_double) = (self.bits().min(32), usize::from(self.bits() == 64));
        let low = read(wave, first, lane, slot << is_double, bits);
        self.decode(low, if is_double == 1 { read(wave, first, lane, 2 * slot + 1, bits) } else { low })
    }

    /// Writes element `slot` of `WIDTH` lanes from `lane` on. Floats are cut, which changes only a sum that is wider
    /// than its result. Integers wrap.
    #[inline(always)]
    pub fn write(self, wave: &mut Wave, first: i32, lane: usize, slot: usize, values: Lanes) {
        #[inline(always)]
        fn put(row: &mut Row, lane: usize, Lanes([a, b, c, d]): Lanes, word: impl Fn(f64, u32) -> u32) {
            let words = row.0[lane % ROW_LANES..].first_chunk_mut().expect("tiles lie within a row");
            let [w, x, y, z] = *words;
            *words = [word(a, w), word(b, x), word(c, y), word(d, z)];
        }
        let (row, shift) = locate(wave, first, lane, slot * self.bits());
        let low = &mut wave.rows[row];
        match self {
            Self::Float(FloatFormat { bits: 64, .. }) => {
                put(low, lane, values, |value, _| value.to_bits() as u32);
                put(&mut wave.rows[row + wave.halves], lane, values, |value, _| {
                    (value.to_bits() >> 32) as u32
                });
            }
            Self::Float(FloatFormat { bits: 32, .. }) | Self::Xf32 => {
                put(low, lane, values, |value, _| (value as f32).to_bits());
            }
            Self::Float(format) => put(low, lane, values, |value, old| {
                old & !(0xffff << shift) | (format.encode(value, Rounding::TowardZero, false) as u32) << shift
            }),
            Self::Integer { .. } => put(low, lane, values, |value, _| value as i64 as u32),
        }
    }
}

/// The row that holds this bit of a lane's operand, and the bit's place in its word.
#[inline(always)]
fn locate(wave: &Wave, first: i32, lane: usize, bit: usize) -> (usize, usize) {
    (row_of(first + (bit / 32) as i32, wave.halves) + lane / ROW_LANES, bit % 32)
}

/// Element `slot` of at most 32 bits, and any bits above it, in `N` lanes from `lane` on.
#[inline(always)]
pub fn read<const N: usize>(wave: &Wave, first: i32, lane: usize, slot: usize, bits: usize) -> [u32; N] {
    let (row, shift) = locate(wave, first, lane, slot * bits);
    let words = |row: usize| -> [u32; N] {
        *wave.rows[row].0[lane % ROW_LANES..].first_chunk().expect("within a row")
    };
    let mut raw = words(row);
    for word in &mut raw {
        *word >>= shift;
    }
    if shift + bits > 32 {
        raw.iter_mut().zip(words(row + wave.halves)).for_each(|(word, next)| *word |= next << (32 - shift));
    }
    raw
}

/// Writes the 32-bit element `slot` of `N` lanes from `lane` on.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn write<const N: usize>(wave: &mut Wave, first: i32, lane: usize, slot: usize, words: [u32; N]) {
    let (row, _) = locate(wave, first, lane, slot * 32);
    wave.rows[row].0[lane % ROW_LANES..][..N].copy_from_slice(&words);
}
