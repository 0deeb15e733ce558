//! The three steps that turn a reciprocal into an IEEE division.

use gfxmatrix_isa::Opcode::*;
use half::f16;

use super::Table;
use super::float::Float;
use super::float_format::power_of_two;

pub fn define(table: &mut Table) {
    table.vector(V_DIV_SCALE_F32, |a: f32, denominator, numerator| scale(a, denominator, numerator, 96, 64));
    table
        .vector(V_DIV_SCALE_F64, |a: f64, denominator, numerator| scale(a, denominator, numerator, 768, 128));
    table.vector(
        V_DIV_FMAS_F32,
        |a: f32, b, c, scaled| if scaled { unscale(a, b, c, 64) } else { a.fma(b, c) },
    );
    table.vector(
        V_DIV_FMAS_F64,
        |a: f64, b, c, scaled| if scaled { unscale(a, b, c, 128) } else { a.fma(b, c) },
    );
    table.shortcut(V_DIV_SCALE_F64, |a: f64, denominator: f64, numerator: f64| {
        let is_moderate = |it: f64| (it.abs() > power_of_two(-383)) & (it.abs() < power_of_two(383));
        (if is_moderate(denominator) & is_moderate(numerator) { a } else { f64::NAN }, false)
    });
    table.shortcut(V_DIV_FMAS_F32, unless_scaled::<f32>);
    table.shortcut(V_DIV_FMAS_F64, unless_scaled::<f64>);
    table.vector(V_DIV_FIXUP_F16, fix_up::<f16>);
    table.vector(V_DIV_FIXUP_F32, fix_up::<f32>);
    table.vector(V_DIV_FIXUP_F64, fix_up::<f64>);
    table.shortcut(V_DIV_FIXUP_F64, unless_special);
}

/// Scales `a`, which is one of the two operands, so that the iteration meets no denormal or overflow.
/// The flag says that the two were scaled differently, which `unscale` must undo.
/// The hardware goes by exponent fields alone, those of zeros, infinities and NaNs too.
#[inline(always)]
fn scale<T: Float>(a: T, denominator: T, numerator: T, far_apart: i32, power: i32) -> (T, bool) {
    let (below, above) = (denominator.exponent(), numerator.exponent());
    let (is_huge, is_tiny) = (above - below >= far_apart, below - above >= far_apart);
    let (up, down, same) = (T::narrow(power_of_two(power)), T::narrow(power_of_two(-power)), T::narrow(1.0));
    let (of_denominator, of_numerator) = match below >= 2 * T::BIAS - 1 {
        _ if is_huge => (up, same),
        _ if below == 0 => (up, up),
        true if is_tiny => (down, same),
        true => (down, down),
        false if is_tiny => (same, up),
        false if above <= T::MANTISSA_BITS as i32 + 1 => (up, up),
        false => (same, same),
    };
    let scaled = a.times(if a.raw() == denominator.raw() { of_denominator } else { of_numerator });
    let has_zero = (numerator.magnitude_bits() == 0) | (denominator.magnitude_bits() == 0);
    (if has_zero { T::default_nan() } else { scaled }, is_huge | is_tiny)
}

#[inline(always)]
fn unless_scaled<T: Float>(a: T, b: T, c: T, is_scaled: bool) -> T {
    if is_scaled { T::default_nan() } else { a.fma(b, c) }
}

/// `a * b + c`, scaled back with one rounding in all.
fn unscale<T: Float>(a: T, b: T, c: T, power: i32) -> T {
    let sum = a.fma(b, c);
    if c.exponent() > T::BIAS {
        return sum.scaled(power);
    }
    // Scaling down rounds again. If the first rounding made a tie, its error decides.
    let half_step = T::from_raw(1).scaled(power - 1).wide();
    let is_tie = sum.minus(sum.scaled(-power).scaled(power)).wide().abs() == half_step;
    let error = a.scaled(power).fma(b, c.minus(sum).scaled(power)).wide();
    let nudge = if is_tie && error != 0.0 { half_step.copysign(error) } else { -0.0 };
    T::narrow(sum.wide() + nudge).scaled(-power)
}

/// Gives the special cases their IEEE results, and the quotient its sign.
#[inline(always)]
pub fn fix_up<T: Float>(quotient: T, denominator: T, numerator: T) -> T {
    let (below, above) = (denominator.magnitude_bits(), numerator.magnitude_bits());
    let underflow = -(T::BIAS + T::MANTISSA_BITS as i32 + 1);
    let magnitude = if numerator.nan() {
        return numerator.quieted();
    } else if denominator.nan() {
        return denominator.quieted();
    } else if below == above && (below == 0 || below == T::INFINITY_BITS) {
        return T::default_nan();
    } else if below == 0 || above == T::INFINITY_BITS {
        T::INFINITY_BITS
    } else if below == T::INFINITY_BITS
        || above == 0
        || numerator.exponent() - denominator.exponent() < underflow
    {
        0
    } else {
        // An iteration that overflowed leaves a NaN.
        quotient.magnitude_bits().min(T::INFINITY_BITS)
    };
    T::from_raw(magnitude | (numerator.raw() ^ denominator.raw()) & T::SIGN)
}

/// `fix_up` of a finite quotient, for a numerator that is zero or not far below a finite denominator.
#[inline(always)]
fn unless_special(quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let (below, above) = (denominator.abs(), numerator.abs());
    let is_finite = (quotient.abs() + below + above < f64::INFINITY) & (below != 0.0);
    let is_ordinary = is_finite & ((above == 0.0) | (above > below * power_of_two(-1000)));
    let magnitude = if above == 0.0 { 0 } else { quotient.magnitude_bits() };
    let sign = (numerator.to_bits() ^ denominator.to_bits()) & f64::SIGN;
    if is_ordinary { f64::from_bits(magnitude | sign) } else { f64::NAN }
}
