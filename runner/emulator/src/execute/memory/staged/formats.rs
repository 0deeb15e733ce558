//! The formats of buffer elements and texels, and their conversion to and from registers.

use gfxmatrix_isa::BufferLayout;
use half::f16;

use crate::lanes::low_bits;
use Number::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
}

const NUMBERS: [Number; 7] = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];

/// The widths of the channels from the lowest bit up, in the order of gfx9's `dfmt`.
#[rustfmt::skip]
const SHAPES: [&[u32]; 14] = [
    &[8], &[16], &[8, 8], &[32], &[16, 16], &[11, 11, 10], &[10, 11, 11], &[2, 10, 10, 10], &[10, 10, 10, 2],
    &[8, 8, 8, 8], &[32, 32], &[16, 16, 16, 16], &[32, 32, 32], &[32, 32, 32, 32],
];

/// Of every float narrower than 32 bits.
const EXPONENT_BITS: u32 = 5;
const BIAS: i32 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    widths: &'static [u32],
    number: Number,
}

impl Format {
    /// With channels of equal width.
    pub fn new(number: Number, channels: usize, bits: u32) -> Option<Self> {
        let is_wanted =
            |widths: &&[u32]| widths.len() == channels && widths.iter().all(|width| *width == bits);
        let format = Self { widths: SHAPES.into_iter().find(is_wanted)?, number };
        Some(format).filter(|format| format.exists(BufferLayout::Gfx11))
    }

    pub(super) fn encode(self, layout: BufferLayout) -> Option<u32> {
        (1..128).find(|code| Self::decode(*code, layout) == Some(self))
    }

    pub fn number(self) -> Number {
        self.number
    }

    /// gfx9 has a field for each half of a format. Later families count the pairs that exist.
    pub fn decode(code: u32, layout: BufferLayout) -> Option<Self> {
        let code = code as usize;
        if layout == BufferLayout::Gfx9 {
            let number = if code >> 4 == 7 { Float } else { *NUMBERS[..6].get(code >> 4)? };
            let format = Self { widths: SHAPES.get((code & 15).checked_sub(1)?)?, number };
            return Some(format).filter(|format| format.exists(layout));
        }
        let all = SHAPES.into_iter().flat_map(|widths| NUMBERS.map(|number| Self { widths, number }));
        all.filter(|format| format.exists(layout)).nth(code.checked_sub(1)?)
    }

    fn exists(self, layout: BufferLayout) -> bool {
        let is_pruned = layout == BufferLayout::Gfx11;
        match self.widths {
            [32, ..] => matches!(self.number, Uint | Sint | Float),
            [16, ..] => true,
            [_, _, _] => self.number == Float || !is_pruned,
            [2, ..] if is_pruned => matches!(self.number, Unorm | Snorm | Uint | Sint),
            _ => self.number != Float,
        }
    }

    pub fn bytes(self) -> usize {
        self.widths.iter().sum::<u32>() as usize / 8
    }

    /// The lowest bit and the width of each channel.
    pub fn channels(self) -> impl Iterator<Item = (u32, u32)> {
        self.widths.iter().scan(0, |low, width| Some((std::mem::replace(low, *low + width), *width)))
    }

    pub fn is_integer(self) -> bool {
        matches!(self.number, Uint | Sint)
    }

    pub fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// From a channel to a register's 32 bits.
    pub fn unpack(self, bits: u32, width: u32) -> u32 {
        let signed = (bits << (32 - width)) as i32 >> (32 - width);
        f32::to_bits(match (self.number, width) {
            (Uint, _) | (Float, 32) => return bits,
            (Sint, _) => return signed as u32,
            (Unorm, _) => bits as f32 / low_bits(width) as f32,
            (Snorm, _) => (signed as f32 / low_bits(width - 1) as f32).max(-1.0),
            (Uscaled, _) => bits as f32,
            (Sscaled, _) => signed as f32,
            (Float, 16) => f16::from_bits(bits as u16).to_f32(),
            // The narrower floats are halves with no sign and a shorter fraction.
            (Float, _) => f16::from_bits((bits << (15 - width)) as u16).to_f32(),
        })
    }

    pub fn pack(self, word: u32, width: u32) -> u32 {
        let value = f64::from(f32::from_bits(word));
        let [unsigned_most, signed_most] = [width, width - 1].map(|bits| low_bits(bits) as f64);
        // A cast makes NaN zero.
        let bits = match (self.number, width) {
            (Uint | Sint, _) | (Float, 32) => word,
            (Unorm, _) => (value.clamp(0.0, 1.0) * unsigned_most).round_ties_even() as u32,
            (Snorm, _) => (value.clamp(-1.0, 1.0) * signed_most).round_ties_even() as i32 as u32,
            (Uscaled, _) => value.min(unsigned_most) as u32,
            (Sscaled, _) => value.clamp(-signed_most - 1.0, signed_most) as i32 as u32,
            (Float, 16) => f16::from_f32(f32::from_bits(word)).to_bits().into(),
            (Float, _) => unsigned_float(value, width - EXPONENT_BITS),
        };
        bits & low_bits(width) as u32
    }

    /// For the `d16` loads. Only 32-bit floats are truncated.
    pub fn narrow(self, word: u32) -> u32 {
        if self.is_integer() {
            return word & 0xffff;
        }
        let (value, nearest) = (f32::from_bits(word), f16::from_f32(f32::from_bits(word)));
        u32::from(nearest.to_bits()) - u32::from(self.widths[0] == 32 && nearest.to_f32().abs() > value.abs())
    }

    /// For the `d16` stores.
    pub fn widen(self, half: u32) -> u32 {
        match self.number {
            Uint => half,
            Sint => half as i16 as u32,
            _ => f16::from_bits(half as u16).to_f32().to_bits(),
        }
    }
}

/// Finite values saturate.
fn unsigned_float(value: f64, fraction_bits: u32) -> u32 {
    let infinity = (low_bits(EXPONENT_BITS) as u32) << fraction_bits;
    match value {
        _ if value.is_nan() => infinity | 1 << (fraction_bits - 1),
        ..=0.0 => 0,
        f64::INFINITY => infinity,
        _ => {
            let exponent = libm::ilogb(value).max(1 - BIAS);
            let significand = libm::ldexp(value, fraction_bits as i32 - exponent).round_ties_even() as u32;
            ((((exponent + BIAS - 1) as u32) << fraction_bits) + significand).min(infinity - 1)
        }
    }
}
