//! Shortcuts for exponentials, logarithms and sines in f16 and f32: series that become vector instructions.
//! Each knows its error, and gives a result only where that cannot change how the definition's value rounds.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, TAU};

use super::float::Float;
use super::float_format::power_of_two;
use super::{Table, v};

/// More than the relative errors of any series here and of `libm` together.
const ERROR: f64 = power_of_two(-42);
/// Adding this rounds a small value to a whole number, which the sum's low bits then hold.
const WHOLE: f64 = 1.5 * power_of_two(52);

/// Taylor's coefficients of e^(`scale` x).
const fn exponential<const N: usize>(scale: f64) -> [f64; N] {
    let (mut terms, mut power) = ([1.0; N], 1);
    while power < N {
        terms[power] = terms[power - 1] * scale / power as f64;
        power += 1;
    }
    terms
}

const EXP2: [f64; 12] = exponential(LN_2);

/// Of sin(2πx) / x, in x².
const SINE: [f64; 10] = {
    let (all, mut terms, mut at) = (exponential::<20>(TAU), [0.0; 10], 0);
    while at < terms.len() {
        terms[at] = all[2 * at + 1] * [1.0, -1.0][at % 2];
        at += 1;
    }
    terms
};

/// Of log2((1 + x) / (1 - x)) / x, in x².
const LOG2: [f64; 9] = {
    let (mut terms, mut at) = ([0.0; 9], 0);
    while at < terms.len() {
        terms[at] = 2.0 / LN_2 / (2 * at + 1) as f64;
        at += 1;
    }
    terms
};

pub fn define_shortcuts<T: Float>(table: &mut Table) {
    let name = |operation: &str| v(&format!("{operation}_{}", T::NAME));
    table.shortcut(
        name("exp"),
        #[inline(always)]
        |a: T| exp2(a),
    );
    table.shortcut(
        name("log"),
        #[inline(always)]
        |a: T| log2(a),
    );
    table.shortcut(
        name("sin"),
        #[inline(always)]
        |a: T| sine(a),
    );
    table.shortcut(
        name("cos"),
        #[inline(always)]
        |a: T| cosine(a),
    );
}

/// Even and odd terms apart, which halves the wait for each multiplication.
#[inline(always)]
fn series<const N: usize>(terms: &[f64; N], x: f64) -> f64 {
    let (mut sums, square) = ([terms[N - 1], terms[N - 2]], x * x);
    for at in 2..N {
        sums[at % 2] = sums[at % 2].mul_add(square, terms[N - 1 - at]);
    }
    sums[N % 2].mul_add(x, sums[(N - 1) % 2])
}

/// NaN, unless all values within `error` round alike.
#[inline(always)]
fn rounded<T: Float>(value: f64, error: f64) -> T {
    let (one, other) = (T::narrow(value - error), T::narrow(value + error));
    if one.raw() == other.raw() { one } else { T::default_nan() }
}

#[inline(always)]
fn exp2<T: Float>(a: T) -> T {
    let x = a.wide().clamp(-200.0, 200.0);
    let whole = x + WHOLE;
    let value = series(&EXP2, x - (whole - WHOLE)) * f64::from_bits(whole.to_bits().wrapping_add(1023) << 52);
    rounded::<T>(value, value * ERROR).flushed_if_f32()
}

#[inline(always)]
fn log2<T: Float>(a: T) -> T {
    let x = a.flushed_if_f32().wide();
    // The mantissa is between √½ and √2.
    let field = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub(field.wrapping_sub(1023) << 52));
    let (exponent, ratio) =
        (f64::from_bits(WHOLE.to_bits() | field) - (WHOLE + 1023.0), (mantissa - 1.0) / (mantissa + 1.0));
    let value = exponent + ratio * series(&LOG2, ratio * ratio);
    let value = if (x > 0.0) & (x < f64::INFINITY) { value } else { f64::NAN };
    if x == 0.0 { T::narrow(f64::NEG_INFINITY) } else { rounded(value, value * ERROR) }
}

/// Of less than a turn. The definition rounds its angle, which makes an error that does not shrink near the zeros.
#[inline(always)]
fn sine_within_turn<T: Float>(turns: f64) -> T {
    let halves = 2.0 * turns + WHOLE;
    let rest = turns - (halves - WHOLE) * 0.5;
    let value = f64::from_bits((rest * series(&SINE, rest * rest)).to_bits() ^ halves.to_bits() << 63);
    let error = value.abs() * ERROR + turns.abs() * power_of_two(-48);
    if rest == 0.0 { T::from_raw(0) } else { rounded(value, error) }
}

#[inline(always)]
fn sine<T: Float>(turns: T) -> T {
    if turns.magnitude_bits() == 0 { turns } else { sine_within_turn(turns.wide().fract()) }
}

#[inline(always)]
fn cosine<T: Float>(turns: T) -> T {
    sine_within_turn(0.25 - turns.wide().fract().abs())
}
