//! Float arithmetic.

use std::convert::identity;
use std::f64::consts::TAU;

use gfxmatrix_isa::Opcode::*;
use half::f16;

use super::float::{Float, max_number, min_number};
use super::float_format::power_of_two;
use super::{Table, Variant, s, transcendental, twins, v};

pub fn define(table: &mut Table) {
    any_width::<f16>(table);
    any_width::<f32>(table);
    any_width::<f64>(table);
    table.shortcut(V_ADD_F16, |a: f32, b: f32| a + b);
    table.shortcut(V_SUB_F16, |a: f32, b: f32| a - b);
    table.shortcut(V_SUBREV_F16, |a: f32, b: f32| b - a);
    table.shortcut(V_MUL_F16, |a: f32, b: f32| a * b);
    table.shortcut(V_FMA_F16, |a: f32, b: f32, c: f32| sum_to_odd(a * b, c));
    transcendental::define_shortcuts::<f16>(table);
    transcendental::define_shortcuts::<f32>(table);

    table.vector(V_LDEXP_F16, |a: f16, power: i16| a.scaled(power.into()));
    table.vector(V_LDEXP_F32, |a: f32, power: i32| a.scaled(power));
    table.vector(V_LDEXP_F64, |a: f64, power: i32| a.scaled(power));
    table.vector(V_TRIG_PREOP_F64, super::two_over_pi::segment);
    table.vector(V_FREXP_EXP_I16_F16, |a: f16| split(a).1 as i16);
    table.vector(V_FREXP_EXP_I32_F32, |a: f32| split(a).1);
    table.vector(V_FREXP_EXP_I32_F64, |a: f64| split(a).1);

    // The unfused forms never see or give a denormal, whatever the mode.
    table.vector(
        V_MAD_F16,
        #[inline(always)]
        |a: f16, b, c| unfused(a, b, c),
    );
    table.vector(V_MAD_F32, unfused::<f32>);
    table.vector(V_MUL_LEGACY_F32, |a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b });
    table.vector(
        V_FMA_LEGACY_F32,
        |a: f32, b: f32, c: f32| if a == 0.0 || b == 0.0 { c } else { a.fma(b, c) },
    );
}

fn any_width<T: Float>(table: &mut Table) {
    let name = |operation: &str| format!("{operation}_{}", T::NAME);
    table.both(twins(&name("add")), T::plus);
    table.scalar(s(&name("sub")), T::minus);
    table.subtraction(v(&name("sub")), Variant::Plain, 1, T::minus);
    table.subtraction(v(&name("subrev")), Variant::Plain, 0, |a: T, b: T| b.minus(a));
    table.both(twins(&name("mul")), T::times);
    table.both(
        twins(&name("fma")),
        #[inline(always)]
        |a: T, b, c| a.fma(b, c),
    );

    table.both(twins(&name("floor")), |a: T| T::narrow(a.wide().floor()));
    table.both(twins(&name("ceil")), |a: T| T::narrow(a.wide().ceil()));
    table.both(twins(&name("trunc")), |a: T| T::narrow(a.wide().trunc()));
    table.both(twins(&name("rndne")), |a: T| T::narrow(a.wide().round_ties_even()));
    table.vector(v(&name("fract")), fraction::<T>);
    table.vector(v(&name("frexp_mant")), |a: T| split(a).0);

    table.vector(v(&name("rcp")), |a: T| approximated(a, f64::recip));
    table.vector(v(&name("sqrt")), |a: T| approximated(a, f64::sqrt));
    table.vector(v(&name("rsq")), |a: T| approximated(a, |a| a.sqrt().recip()));
    table.vector(v(&name("exp")), |a: T| approximated(a, libm::exp2));
    table.vector(v(&name("log")), |a: T| approximated(a, libm::log2));
    table.vector(v(&name("tanh")), |a: T| T::narrow(libm::tanh(a.wide())));
    table.vector(v(&name("sin")), |turns: T| T::narrow(sine_of_turns(turns.wide())));
    table.vector(v(&name("cos")), |turns: T| T::narrow(sine_of_turns(0.25 - (turns.wide() % 1.0).abs())));

    // The three families of minimum and maximum differ in which NaNs win over a number.
    extremes::<T>(table, ["min", "max", ""], T::signals);
    extremes::<T>(table, ["min", "max", "_num"], |_| false);
    extremes::<T>(table, ["minimum", "maximum", ""], T::nan);
}

fn extremes<T: Float>(
    table: &mut Table,
    [least, most, suffix]: [&str; 3],
    wins: impl Fn(T) -> bool + Copy + Send + Sync + 'static,
) {
    let name = |operation: &str| format!("{operation}{suffix}_{}", T::NAME);
    let unless_nan = move |a: T, b: T, number: T| match (wins(a), wins(b)) {
        (true, _) => a.quieted(),
        (_, true) => b.quieted(),
        _ if number.nan() => number.quieted(),
        _ => number,
    };
    let min = identity(
        #[inline(always)]
        move |a: T, b: T| unless_nan(a, b, min_number(a, b)),
    );
    let max = identity(
        #[inline(always)]
        move |a: T, b: T| unless_nan(a, b, max_number(a, b)),
    );
    table.both(twins(&name(least)), min);
    table.both(twins(&name(most)), max);
    if T::WIDTH == 64 {
        return;
    }
    table.vector(
        v(&name(&format!("{least}3"))),
        #[inline(always)]
        move |a: T, b: T, c: T| min(min(a, b), c),
    );
    table.vector(
        v(&name(&format!("{most}3"))),
        #[inline(always)]
        move |a: T, b: T, c: T| max(max(a, b), c),
    );
    table.vector(
        v(&name(&format!("{least}{most}"))),
        #[inline(always)]
        move |a: T, b: T, c: T| max(min(a, b), c),
    );
    table.vector(
        v(&name(&format!("{most}{least}"))),
        #[inline(always)]
        move |a: T, b: T, c: T| min(max(a, b), c),
    );
    if least == "min" {
        table.vector(
            v(&name("med3")),
            #[inline(always)]
            move |a: T, b: T, c: T| {
                if a.nan() || b.nan() || c.nan() {
                    min(min(a, b), c)
                } else {
                    max(min(a, b), min(max(a, b), c))
                }
            },
        );
    }
}

/// Hardware is within one unit in the last place of this, and its f32 forms ignore denormals.
#[inline(always)]
fn approximated<T: Float>(a: T, exact: impl Fn(f64) -> f64) -> T {
    T::narrow(exact(a.flushed_if_f32().wide())).flushed_if_f32()
}

/// Rounding to odd keeps a second rounding from seeing a false tie. Infinities give NaN.
#[inline(always)]
fn sum_to_odd(a: f32, b: f32) -> f32 {
    let sum = a + b;
    let error = (a - (sum - (sum - a))) + (b - (sum - a));
    let is_too_large = (sum.to_bits() ^ error.to_bits()) >> 31;
    if error == 0.0 {
        sum
    } else {
        f32::from_bits(sum.to_bits().wrapping_sub(is_too_large) | 1) + error * 0.0
    }
}

#[inline(always)]
fn unfused<T: Float>(a: T, b: T, c: T) -> T {
    a.flushed().times(b.flushed()).flushed().plus(c.flushed()).flushed()
}

#[inline(always)]
fn fraction<T: Float>(a: T) -> T {
    let (fraction, one) = (T::narrow(a.wide() - a.wide().floor()), T::narrow(1.0));
    if fraction == one { T::from_raw(one.raw() - 1) } else { fraction }
}

#[inline(always)]
fn split<T: Float>(a: T) -> (T, i32) {
    // A narrower float is normal as an f64.
    let lift = if T::WIDTH == 64 && a.exponent() == 0 { 64 } else { 0 };
    let normal = a.wide() * power_of_two(lift);
    let mantissa = f64::from_bits(normal.to_bits() & !f64::INFINITY_BITS | 0.5f64.to_bits());
    let is_ordinary = normal.is_finite() & (normal != 0.0);
    if is_ordinary { (T::narrow(mantissa), normal.exponent() - 1022 - lift) } else { (a, 0) }
}

/// Exact at the zeros, which multiplying by 2π first would miss. Only the sine of -0 is -0.
pub fn sine_of_turns(turns: f64) -> f64 {
    if turns != 0.0 && turns % 0.5 == 0.0 { 0.0 } else { libm::sin(turns % 1.0 * TAU) }
}
