//! What the three float formats have in common.

use std::ops::{Add, Mul, Neg, Sub};

use half::f16;

use super::float_format::{FloatFormat, Rounding, power_of_two};
use super::{Lane, Type, float16};
use crate::lanes::low_bits;

pub trait Float: Lane + PartialOrd + Neg<Output = Self> {
    /// What the host computes in. A sum or a product that is rounded to it and then to `Self` is rounded rightly.
    type Host: Add<Output = Self::Host> + Sub<Output = Self::Host> + Mul<Output = Self::Host>;
    const NAME: &str;
    const MANTISSA_BITS: u32;
    const SIGN: u64 = 1 << (Self::WIDTH - 1);
    const WIDTH: u32;
    const FORMAT: FloatFormat = match Self::WIDTH {
        16 => FloatFormat::F16,
        32 => FloatFormat::F32,
        _ => FloatFormat::F64,
    };
    const INFINITY_BITS: u64 = (Self::SIGN - 1) & !low_bits(Self::MANTISSA_BITS);
    const QUIET: u64 = 1 << (Self::MANTISSA_BITS - 1);
    const BIAS: i32 = (Self::INFINITY_BITS >> (Self::MANTISSA_BITS + 1)) as i32;

    fn host(self) -> Self::Host;
    fn from_host(value: Self::Host) -> Self;
    fn wide(self) -> f64;
    /// Rounds once, to nearest even.
    fn narrow(value: f64) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::from_host(self.host() + other.host())
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self::from_host(self.host() - other.host())
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self::from_host(self.host() * other.host())
    }

    #[inline(always)]
    fn magnitude_bits(self) -> u64 {
        self.raw() & !Self::SIGN
    }

    #[inline(always)]
    fn is_negative(self) -> bool {
        self.raw() & Self::SIGN != 0
    }

    #[inline(always)]
    fn nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    #[inline(always)]
    fn signals(self) -> bool {
        self.nan() && self.raw() & Self::QUIET == 0
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::from_raw(self.raw() | Self::QUIET)
    }

    /// What an invalid operation gives.
    #[inline(always)]
    fn default_nan() -> Self {
        Self::from_raw(Self::SIGN | Self::INFINITY_BITS).quieted()
    }

    /// Biased: 0 for zero and denormals.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.magnitude_bits() >> Self::MANTISSA_BITS) as i32
    }

    #[inline(always)]
    fn flushed(self) -> Self {
        if self.exponent() == 0 { Self::from_raw(self.raw() & Self::SIGN) } else { self }
    }

    #[inline(always)]
    fn flushed_if_f32(self) -> Self {
        if Self::WIDTH == 32 { self.flushed() } else { self }
    }

    /// Times 2^`power`, rounded once.
    #[inline(always)]
    fn scaled(self, mut power: i32) -> Self {
        let mut value = self.wide();
        if Self::WIDTH < 64 {
            return Self::narrow(value * power_of_two(power.clamp(-400, 400)));
        }
        // A step down leaves so much for the last that, if it is inexact itself, the result is zero.
        for _ in 0..2 {
            let step = if power > 1023 { 1023 } else { 0 } + if power < -1022 { -1022 + 53 } else { 0 };
            (value, power) = (value * power_of_two(step), power - step);
        }
        Self::narrow(value * power_of_two(power.clamp(-1022, 1023)))
    }
}

impl Float for f16 {
    type Host = f32;
    const NAME: &str = "f16";
    const MANTISSA_BITS: u32 = 10;
    const WIDTH: u32 = 16;

    #[inline(always)]
    fn host(self) -> f32 {
        float16::to_f32(self)
    }

    #[inline(always)]
    fn from_host(value: f32) -> Self {
        float16::from_f32(value)
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self.host().into()
    }

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        float16::from_f64(value)
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::narrow(self.wide() * factor.wide() + addend.wide())
    }
}

macro_rules! native {
    ($($float:ident),*) => {$(
        impl Float for $float {
            type Host = Self;
            const NAME: &str = stringify!($float);
            const MANTISSA_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const WIDTH: u32 = 8 * size_of::<$float>() as u32;

            #[inline(always)]
            fn host(self) -> Self {
                self
            }

            #[inline(always)]
            fn from_host(value: Self) -> Self {
                value
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

native!(f32, f64);

/// A NaN loses to a number, and -0 is less than +0.
#[inline(always)]
pub fn min_number<T: Float>(a: T, b: T) -> T {
    let least = if b.nan() || a < b { a } else { b };
    if a == b { T::from_raw(a.raw() | b.raw()) } else { least }
}

#[inline(always)]
pub fn max_number<T: Float>(a: T, b: T) -> T {
    let most = if b.nan() || a > b { a } else { b };
    if a == b { T::from_raw(a.raw() & b.raw()) } else { most }
}

/// Applies `change` to the raw bits of a float of type `kind`.
#[inline(always)]
fn change_raw(kind: Type, raw: u64, change: impl Fn(f64) -> f64) -> u64 {
    match kind {
        Type::F16 => f16::narrow(change(f16::from_raw(raw).wide())).raw(),
        Type::F32 => f32::narrow(change(f32::from_raw(raw).wide())).raw(),
        _ => change(f64::from_raw(raw)).raw(),
    }
}

/// The `omod` output modifier, which takes denormals and -0 for +0, and makes no denormal.
pub fn scale_output(kind: Type, raw: u64, omod: u8) -> u64 {
    let format = kind.format();
    change_raw(kind, raw, |value| {
        format.flush((format.flush(value) + 0.0) * [1.0, 2.0, 4.0, 0.5][usize::from(omod & 3)])
    })
}

/// The `clamp` output modifier.
#[inline(always)]
pub fn clamp_output(kind: Type, raw: u64, keeps_nan: bool) -> u64 {
    change_raw(
        kind,
        raw,
        |it| if keeps_nan && it.is_nan() { it } else { min_number(max_number(it, 0.0), 1.0) },
    )
}

impl Type {
    /// Of a float type.
    pub fn format(self) -> FloatFormat {
        match self {
            Self::F16 => FloatFormat::F16,
            Self::F32 => FloatFormat::F32,
            _ => FloatFormat::F64,
        }
    }
}

/// The MODE register: rounding in bits 3:0, denormals in bits 7:4, and the bits named here.
#[derive(Clone, Copy)]
pub struct Mode(pub u32);

impl Mode {
    const DX10_CLAMP: u32 = 1 << 8;
    const IEEE: u32 = 1 << 9;
    const FP16_OVFL: u32 = 1 << 23;

    /// Round to nearest even, keep all denormals, and overflow to infinity.
    #[inline(always)]
    pub fn is_ieee(self) -> bool {
        self.0 & (Self::FP16_OVFL | 0xff) == 0xf0
    }

    /// A 16- or 8-bit float that overflows becomes the largest finite one.
    pub fn keeps_finite(self) -> bool {
        self.0 & Self::FP16_OVFL != 0
    }

    /// Before gfx12, which has no such bits.
    pub fn allows_omod(self, kind: Type) -> bool {
        self.0 & Self::IEEE == 0 && self.field(kind, 4) & 2 == 0
    }

    /// Likewise.
    pub fn clamps_nan(self) -> bool {
        self.0 & Self::DX10_CLAMP != 0
    }

    pub fn flushes_inputs(self, kind: Type) -> bool {
        self.field(kind, 4) & 1 == 0
    }

    fn field(self, kind: Type, low: u32) -> u32 {
        self.0 >> (if kind == Type::F32 { low } else { low + 2 }) & 3
    }

    pub fn rounding(self, kind: Type) -> Rounding {
        let field = if kind.is_float() { self.field(kind, 0) } else { 0 };
        [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::TowardZero][field as usize]
    }

    pub fn input(self, kind: Type, raw: u64) -> u64 {
        if self.flushes_inputs(kind) { flush(kind, raw) } else { raw }
    }

    pub fn output(self, kind: Type, raw: u64) -> u64 {
        if self.field(kind, 4) & 2 == 0 { flush(kind, raw) } else { raw }
    }
}

fn flush(kind: Type, raw: u64) -> u64 {
    match kind {
        Type::F16 => f16::from_raw(raw).flushed().raw(),
        Type::F32 => f32::from_raw(raw).flushed().raw(),
        Type::F64 => f64::from_raw(raw).flushed().raw(),
        _ => raw,
    }
}
