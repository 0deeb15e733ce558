//! Float operations at their edges, the approximate ones, and flushed denormals.

use std::f64::consts::{FRAC_PI_2, TAU};

use half::{bf16, f16};

use crate::model::{Case, Lane, check};
use gfxmatrix_instruction_tests::inputs::Kind;

fn singles(lane: &Lane) -> [f32; 3] {
    lane.words().map(f32::from_bits)
}

/// Accepts results up to `steps` floats away. A model that gives `None` accepts anything.
fn single(expression: &str, steps: u32, model: impl Fn([f32; 3]) -> Option<f32> + 'static) -> Case {
    let accepts = move |lane: &Lane, actual: u64| {
        let actual = f32::from_bits(actual as u32);
        model(singles(lane)).is_none_or(|wanted| {
            wanted.is_nan() && actual.is_nan() || wanted.to_bits().abs_diff(actual.to_bits()) <= steps
        })
    };
    Case::new("", expression, accepts).of(Kind::Single)
}

fn double(expression: &str, model: impl Fn([f64; 3]) -> f64 + 'static) -> Case {
    let accepts = move |lane: &Lane, actual: u64| {
        let wanted = model(lane.wide().map(f64::from_bits));
        wanted.to_bits() == actual || wanted.is_nan() && f64::from_bits(actual).is_nan()
    };
    Case::new("", expression, accepts).of(Kind::Double)
}

fn flushed(value: f32) -> f32 {
    if value.is_subnormal() { 0f32.copysign(value) } else { value }
}

/// These take many steps, each with special cases. Integer inputs give exponents of every size.
#[test]
fn division_and_square_roots_are_correctly_rounded() {
    let half = |bits: u32| f16::from_bits(bits as u16).to_f32();
    let cases = [
        single("x / y", 0, |[x, y, _]| Some(x / y)),
        single("x / y", 0, |[x, y, _]| Some(x / y)).of(Kind::Integer),
        single("x * 0x1p-126f / y", 0, |[x, y, _]| Some(x * f32::MIN_POSITIVE / y)),
        single("__builtin_sqrtf(x)", 0, |[x, ..]| Some(x.sqrt())),
        double("X / Y", |[x, y, _]| x / y),
        double("X / Y", |[x, y, _]| x / y).of(Kind::Integer),
        double("X * 0x1p-1022 / Y", |[x, y, _]| x * f64::MIN_POSITIVE / y),
        double("__builtin_sqrt(X)", |[x, ..]| x.sqrt()),
        single("f32(f16(from_bits<f16>(a) / from_bits<f16>(b)))", 0, move |[x, y, _]| {
            Some(f16::from_f32(half(x.to_bits()) / half(y.to_bits())).to_f32())
        })
        .of(Kind::Half),
    ];
    check(&cases, &["-Xclang=-ffloat16-excess-precision=none"], 200);
}

#[test]
fn approximate_functions_are_within_tolerance() {
    let near = |expression: &str, steps: u32, exact: fn(f64) -> f64| {
        single(expression, steps, move |[x, ..]| {
            Some(exact(x.into()) as f32).filter(|result| !x.is_subnormal() && !result.is_subnormal())
        })
    };
    let turning = |expression: &str, exact: fn(f64) -> f64| {
        let accepts = move |lane: &Lane, actual: u64| {
            let turns = f64::from(singles(lane)[0]);
            !(-256.0..256.0).contains(&turns)
                || (exact(turns * TAU) - f64::from(f32::from_bits(actual as u32))).abs() < 1e-6
        };
        Case::new("", expression, accepts).of(Kind::Single)
    };
    let cases = [
        near("AMD(rcpf)(x)", 1, f64::recip),
        near("AMD(rsqf)(x)", 1, |x| 1.0 / x.sqrt()),
        near("AMD(sqrtf)(x)", 1, f64::sqrt),
        near("AMD(exp2f)(x)", 1, f64::exp2),
        near("AMD(logf)(x)", 1, f64::log2),
        near("__builtin_expf(x)", 2, f64::exp),
        near("__builtin_exp10f(x)", 2, |x| 10f64.powf(x)),
        near("__builtin_logf(x)", 2, f64::ln),
        near("__builtin_log10f(x)", 2, f64::log10),
        near("AMD(fractf)(x)", 1, |x| x - x.floor()),
        turning("AMD(sinf)(x)", f64::sin),
        turning("AMD(cosf)(x)", f64::cos),
        single("AMD(fmed3f)(x, y, z)", 0, |mut values| {
            values.sort_by(f32::total_cmp);
            Some(values[1]).filter(|middle| *middle != 0.0 && !values.iter().any(|value| value.is_nan()))
        }),
        quarter_turns(),
    ];
    check(&Vec::from_iter(cases.into_iter().chain(float_dot_products())), &[], 16);
}

/// Payne and Hanek's reduction, as the device libraries do it for `sin`.
fn quarter_turns() -> Case {
    let expression = "({ f64 sum = 0, size = ABS(X), factor = size >= 0x1p945 ? size * 0x1p-128 : size; \
        for (int index = 0; index < 3; index++) { \
            f64 part = AMD(trig_preop)(size, index), high = factor * part, low = FMA(factor, part, -high); \
            sum += (high - 4 * __builtin_floor(high / 4)) + (low - 4 * __builtin_floor(low / 4)); } \
        sum; })";
    let accepts = |lane: &Lane, actual: u64| {
        let size = f64::from_bits(lane.wide()[0]).abs();
        !size.is_finite() || (size.sin() - (f64::from_bits(actual) * FRAC_PI_2).sin()).abs() < 1e-13
    };
    Case::new("v_trig_preop_f64", expression, accepts).of(Kind::Double)
}

fn float_dot_products() -> [Case; 6] {
    let forms = [
        ("v_dot2_f32_f16", r#"VECTOR("v_dot2_f32_f16 %0, %1, %2, %3")"#, 1.0),
        ("v_dot2_f32_f16", r#"VECTOR("v_dot2_f32_f16 %0, %1, %2, %3 neg_hi:[1,0,0]")"#, -1.0),
        ("v_dot2c_f32_f16", r#"VECTOR("v_dot2c_f32_f16 %0, %1, %2")"#, 1.0),
        ("v_dot2_f32_bf16", r#"VECTOR("v_dot2_f32_bf16 %0, %1, %2, %3")"#, 1.0),
        (
            "v_dot2_f16_f16",
            "f32(AMD(fdot2_f16_f16)(from_bits<f16x2>(a), from_bits<f16x2>(b), from_bits<f16>(c)))",
            1.0,
        ),
        (
            "v_dot2_bf16_bf16",
            "u32(AMD(fdot2_bf16_bf16)(from_bits<i16x2>(a), from_bits<i16x2>(b), c)) << 16",
            1.0,
        ),
    ];
    forms.map(|(name, expression, sign)| {
        let accepts = move |lane: &Lane, actual: u64| {
            let widen = |bits: u32| {
                if name.ends_with("bf16") {
                    bf16::from_bits(bits as u16).to_f64()
                } else {
                    f16::from_bits(bits as u16).to_f64()
                }
            };
            let [a, b, c] = lane.words();
            let (addend, tolerance) =
                if name.contains("f32") { (f32::from_bits(c).into(), 1e-6) } else { (widen(c), 1e-2) };
            let terms = [widen(a) * widen(b), sign * widen(a >> 16) * widen(b >> 16), addend];
            let size: f64 = terms.iter().map(|term| term.abs()).sum();
            let error = terms.iter().sum::<f64>() - f64::from(f32::from_bits(actual as u32));
            !(1e-3..6e4).contains(&size) || error.abs() <= tolerance * size
        };
        Case::new(name, expression, accepts).of(Kind::Half)
    })
}

#[test]
fn the_flush_option_flushes_f32_denormals_only() {
    let flushing = |expression: &str, exact: fn([f32; 3]) -> f32| {
        single(expression, 0, move |values| Some(flushed(exact(values.map(flushed)))))
    };
    let cases = [
        flushing("x + y", |[x, y, _]| x + y),
        flushing("x * y", |[x, y, _]| x * y),
        flushing("x * y + z", |[x, y, z]| flushed(x * y) + z),
        flushing("FMA(x, y, z)", |[x, y, z]| x.mul_add(y, z)),
        flushing("f32(x < y)", |[x, y, _]| f32::from(x < y)),
        single("x / y", 0, |[x, y, _]| {
            Some(flushed(x / y)).filter(|_| !x.is_subnormal() && !y.is_subnormal())
        }),
        single("-x", 0, |[x, ..]| Some(-x)),
        double("X * Y", |[x, y, _]| x * y),
    ];
    check(&cases, &["-fgpu-flush-denormals-to-zero"], 32);
}
