//! The types of a buffer's elements.

use std::fmt;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Element {
    Signed(u8),
    Unsigned(u8),
    F16,
    Bf16,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    /// `tolerance` is absolute up to 1, and relative above. Any NaN equals any other.
    pub fn is_close(self, wanted: Self, tolerance: f64) -> bool {
        let (ours, theirs) = (self.real(), wanted.real());
        let is_near = tolerance > 0.0 && (ours - theirs).abs() <= tolerance * theirs.abs().max(1.0);
        self == wanted || (ours.is_nan() && theirs.is_nan()) || (is_near && theirs.is_finite())
    }
}

impl Element {
    pub const ALL: [Self; 12] = [
        Self::Signed(8),
        Self::Signed(16),
        Self::Signed(32),
        Self::Signed(64),
        Self::Unsigned(8),
        Self::Unsigned(16),
        Self::Unsigned(32),
        Self::Unsigned(64),
        Self::F16,
        Self::Bf16,
        Self::F32,
        Self::F64,
    ];

    pub fn bytes(self) -> usize {
        match self {
            Self::Signed(bits) | Self::Unsigned(bits) => usize::from(bits / 8),
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Signed(_) | Self::Unsigned(_))
    }

    /// Integers wrap, and the others round.
    pub fn wrap(self, number: Number) -> impl Iterator<Item = u8> {
        let bits: u64 = match (self, number) {
            (Self::F16, _) => f16::from_f64(number.real()).to_bits().into(),
            (Self::Bf16, _) => bf16::from_f64(number.real()).to_bits().into(),
            (Self::F32, _) => (number.real() as f32).to_bits().into(),
            (Self::F64, _) => number.real().to_bits(),
            (_, Number::Whole(whole)) => whole as u64,
            (_, Number::Real(real)) => real as u64,
        };
        bits.to_le_bytes().into_iter().take(self.bytes())
    }

    /// `None` if an integer type cannot hold the number.
    pub fn encode(self, number: Number) -> Option<Vec<u8>> {
        Some(Vec::from_iter(self.wrap(number))).filter(|it| !self.is_integer() || self.decode(it) == number)
    }

    pub fn decode(self, bytes: &[u8]) -> Number {
        let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        match self {
            Self::Signed(width) => Number::Whole(((bits << (64 - width)) as i64 >> (64 - width)).into()),
            Self::Unsigned(_) => Number::Whole(bits.into()),
            Self::F16 => Number::Real(f16::from_bits(bits as u16).into()),
            Self::Bf16 => Number::Real(bf16::from_bits(bits as u16).into()),
            Self::F32 => Number::Real(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Real(f64::from_bits(bits)),
        }
    }

    pub fn show(self, bytes: &[u8]) -> String {
        match self.decode(bytes) {
            Number::Whole(whole) => whole.to_string(),
            Number::Real(real) if self == Self::F64 => format!("{real:?}"),
            Number::Real(real) => format!("{:?}", real as f32),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = match self {
            Self::Signed(_) => "i",
            Self::Unsigned(_) => "u",
            Self::Bf16 => "bf",
            _ => "f",
        };
        write!(f, "{letters}{}", self.bytes() * 8)
    }
}
