//! The vector instructions on floats, as graphs. `semantics` defines what they must give.
//!
//! x86 treats NaNs as the hardware does: the first NaN source comes out quieted, and an invalid operation gives the
//! negative quiet NaN. So sources keep their order here.

use gfxmatrix_isa::Opcode::{self, *};

use super::graph::{Graph, Node, SIGN, Value};
use super::integers::{Outcome, Pair};
use super::rare;
use super::x86::*;

const INFINITY: u32 = f32::INFINITY.to_bits();
const DEFAULT_NAN: u32 = 0xffc0_0000;

/// The host's predicate for each truth table: 1 less, 2 equal, 4 greater, 8 unordered.
const PREDICATES: [u8; 16] = [11, 17, 0, 18, 30, 12, 29, 7, 3, 25, 8, 26, 22, 4, 21, 15];
const AT_LEAST: u8 = 6;
const UNORDERED: u8 = 8;

const EVEN_WORDS: Vex = SHUFPS.with(0x88);
const ODD_WORDS: Vex = SHUFPS.with(0xdd);

/// `active` flags the lanes whose results count.
pub fn build(g: &Graph, opcode: Opcode, sources: [Pair; 4], active: Value) -> Option<Outcome> {
    let ([a, b, c, d], zero) = (sources.map(|source| source[0]), g.constant(0));
    let unless = |is_rare: Value, value: Value| {
        let number = rare::OPCODES.iter().position(|it| *it == opcode)?;
        Some(g.node(Node::Guarded(number as u8, [value, g.and(is_rare, active), a, b, c, d])))
    };
    let any_nan = |a, b| test(g, UNORDERED, a, b);
    // The host gives its second operand if both are zeros.
    let min = |a, b| g.or(g.binary(MINPS, a, b), g.binary(MINPS, b, a));
    let max = |a, b| g.and(g.binary(MAXPS, a, b), g.binary(MAXPS, b, a));
    let of_three = |value| unless(g.or(any_nan(a, b), any_nan(c, c)), value);
    // An f32 has enough bits that rounding twice does no harm.
    let in_halves = |vex, a, b| narrow(g, g.binary(vex, widen(g, a), widen(g, b)));
    let value = match opcode {
        V_ADD_F32 => g.binary(ADDPS, a, b),
        V_SUB_F32 => g.binary(ADDPS, a, g.flip(b, SIGN)),
        V_SUBREV_F32 => g.binary(ADDPS, g.flip(a, SIGN), b),
        V_MUL_F32 => g.binary(MULPS, a, b),
        V_FMA_F32 => fma(g, a, b, c),
        V_ADD_F16 => in_halves(ADDPS, a, b),
        V_SUB_F16 => in_halves(ADDPS, a, g.flip(b, 1 << 15)),
        V_MUL_F16 => in_halves(MULPS, a, b),
        _ if let Some(pair) = in_doubles(g, opcode, sources) => return Some((pair, None)),
        V_RNDNE_F32 => g.unary(ROUNDPS.with(8), a),
        V_FLOOR_F32 => g.unary(ROUNDPS.with(9), a),
        V_CEIL_F32 => g.unary(ROUNDPS.with(10), a),
        V_TRUNC_F32 => g.unary(ROUNDPS.with(11), a),
        V_RCP_F32 => flushed(g, g.binary(DIVPS, float(g, 1.0), flushed(g, a))),
        V_SQRT_F32 => g.unary(SQRTPS, flushed(g, a)),
        V_RSQ_F32 => {
            let (value, is_doubtful) = reciprocal_root(g, a);
            unless(is_doubtful, value)?
        }
        V_MIN_F32 | V_MIN_NUM_F32 | V_MINIMUM_F32 => unless(any_nan(a, b), min(a, b))?,
        V_MAX_F32 | V_MAX_NUM_F32 | V_MAXIMUM_F32 => unless(any_nan(a, b), max(a, b))?,
        V_MIN3_F32 | V_MIN3_NUM_F32 => of_three(min(min(a, b), c))?,
        V_MAX3_F32 | V_MAX3_NUM_F32 => of_three(max(max(a, b), c))?,
        V_MED3_F32 | V_MED3_NUM_F32 => of_three(max(min(a, b), min(max(a, b), c)))?,
        V_LDEXP_F32 => {
            let exponent = g.add(b, g.constant(127));
            let is_far = g.above(g.add(b, g.constant(126)), g.constant(253));
            unless(is_far, g.binary(MULPS, a, g.left(exponent, 23)))?
        }
        V_DIV_SCALE_F32 => {
            let (below, above) = (exponent(g, b), exponent(g, c));
            let are_far_apart = g.above(g.add(g.sub(above, below), g.constant(95)), g.constant(190));
            let is_extreme = g.above(g.sub(below, g.constant(1)), g.constant(251));
            let scales = g.or(g.or(are_far_apart, is_extreme), g.greater(g.constant(25), above));
            let has_zero = g.or(g.is(g.keep(b, !SIGN), 0), g.is(g.keep(c, !SIGN), 0));
            let is_rare = g.or(g.without(scales, has_zero), g.or(any_nan(b, c), any_nan(a, a)));
            let value = unless(is_rare, g.select(has_zero, g.constant(DEFAULT_NAN), a))?;
            return Some(([value, zero], Some(are_far_apart)));
        }
        V_DIV_FMAS_F32 => {
            let sum = fma(g, a, b, c);
            unless(g.without(d, any_nan(sum, sum)), sum)?
        }
        V_DIV_FIXUP_F32 => {
            let (below, above) = (g.keep(b, !SIGN), g.keep(c, !SIGN));
            let is_infinite = g.or(g.is(below, 0), g.is(above, INFINITY));
            let is_zero = g.or(g.is(below, INFINITY), g.is(above, 0));
            let underflows = g.exceeds(g.sub(exponent(g, b), exponent(g, c)), 151);
            let magnitude = g.or(g.without(g.keep(a, !SIGN), g.or(is_zero, underflows)), is_infinite);
            let magnitude = g.binary(PMINUD, magnitude, g.constant(INFINITY));
            let is_nan = g.or(any_nan(b, c), g.and(is_infinite, is_zero));
            unless(is_nan, g.or(magnitude, g.keep(g.xor(b, c), SIGN)))?
        }
        V_CMP_CLASS_F32 => return Some(([zero; 2], Some(is_of_class(g, a, b)))),
        _ => convert(g, opcode, sources[0], b)?,
    };
    Some(([value, zero], None))
}

/// Those whose result is an f64.
fn in_doubles(g: &Graph, opcode: Opcode, sources: [Pair; 4]) -> Option<Pair> {
    let ([a, b, c, _], word) = (sources.map(|source| doubles(g, source)), sources[0][0]);
    let binary = |vex: Vex, a, b| g.binary(vex.doubled(), a, b);
    let four = |at: usize| {
        // The lanes that `doubles` puts there, in the low half.
        let from = |vex, word| g.unary(vex, g.unary(PERMQ.with([0x08, 0x0d][at]), word));
        let root = || g.unary(SQRTPS.doubled(), a[at]);
        Some(match opcode {
            V_FMA_F64 => g.node(Node::Fma(FMADD231PS.doubled(), [a[at], b[at], c[at]])),
            V_ADD_F64 => binary(ADDPS, a[at], b[at]),
            V_MUL_F64 => binary(MULPS, a[at], b[at]),
            V_RCP_F64 => binary(DIVPS, double(g, 1.0), a[at]),
            V_RSQ_F64 => binary(DIVPS, double(g, 1.0), root()),
            V_SQRT_F64 => root(),
            V_RNDNE_F64 => g.unary(ROUNDPD.with(8), a[at]),
            V_FLOOR_F64 => g.unary(ROUNDPD.with(9), a[at]),
            V_CEIL_F64 => g.unary(ROUNDPD.with(10), a[at]),
            V_TRUNC_F64 => g.unary(ROUNDPD.with(11), a[at]),
            V_CVT_F64_F32 => from(CVTPS2PD, word),
            V_CVT_F64_I32 => from(CVTDQ2PD, word),
            V_CVT_F64_U32 => binary(ADDPS, from(CVTDQ2PD, g.flip(word, SIGN)), double(g, SIGN.into())),
            _ => return None,
        })
    };
    let (first, second) = (four(0)?, four(1)?);
    Some([EVEN_WORDS, ODD_WORDS].map(|words| g.binary(words, first, second)))
}

/// One step of Newton's method, from both ends of its error. Also flags the lanes in which the two round apart.
fn reciprocal_root(g: &Graph, a: Value) -> (Value, Value) {
    let estimate = g.binary(DIVPS, float(g, 1.0), g.unary(SQRTPS, a));
    let (root, negative) = (g.binary(MULPS, a, estimate), g.flip(estimate, SIGN));
    let rest = fma(g, a, estimate, g.flip(root, SIGN));
    // This is 1 - a * estimate², to within 2^-44.
    let residue = fma(g, rest, negative, fma(g, root, negative, float(g, 1.0)));
    let half = g.binary(MULPS, estimate, float(g, 0.5));
    let [low, high] = [-1.0, 1.0]
        .map(|sign| fma(g, half, g.binary(ADDPS, residue, float(g, sign * 2f32.powi(-42))), estimate));
    let is_normal = g.above(g.constant(INFINITY - (1 << 23)), g.sub(a, g.constant(1 << 23)));
    (low, g.not(g.and(g.equal(low, high), is_normal)))
}

fn convert(g: &Graph, opcode: Opcode, whole @ [a, _]: Pair, b: Value) -> Option<Value> {
    let from_doubles = |convert: &dyn Fn(Value) -> Value| {
        let [first, second] = doubles(g, whole).map(convert);
        g.unary(PERMQ.with(0xd8), g.binary(PERM2F128.with(0x20), first, second))
    };
    let part = |low, bits| g.unary(CVTDQ2PS, g.field(a, low, bits, false));
    let two_to_31 = float(g, SIGN as f32);
    Some(match opcode {
        V_CVT_F32_I32 => g.unary(CVTDQ2PS, a),
        V_CVT_F32_U32 => fma(g, part(16, 16), float(g, 65536.0), part(0, 16)),
        V_CVT_F32_UBYTE0 => part(0, 8),
        V_CVT_F32_UBYTE1 => part(8, 8),
        V_CVT_F32_UBYTE2 => part(16, 8),
        V_CVT_F32_UBYTE3 => part(24, 8),
        // The host gives the least integer for whatever is out of range.
        V_CVT_I32_F32 => {
            let saturated = g.xor(g.unary(CVTTPS2DQ, a), test(g, AT_LEAST, a, two_to_31));
            g.without(saturated, test(g, UNORDERED, a, a))
        }
        V_CVT_U32_F32 => {
            let a = g.binary(MAXPS, a, g.constant(0));
            let is_large = test(g, AT_LEAST, a, two_to_31);
            let low = g.unary(CVTTPS2DQ, g.binary(SUBPS, a, g.and(is_large, two_to_31)));
            g.or(g.or(low, g.keep(is_large, SIGN)), g.sign(low))
        }
        V_CVT_F32_F64 => from_doubles(&|four| g.unary(CVTPD2PS, four)),
        V_CVT_I32_F64 => from_doubles(&|four| {
            let is_nan = g.binary(CMPPS.doubled().with(PREDICATES[usize::from(UNORDERED)]), four, four);
            g.unary(CVTTPD2DQ, g.binary(MINPS.doubled(), g.without(four, is_nan), double(g, i32::MAX.into())))
        }),
        V_CVT_F32_F16 => widen(g, a),
        V_CVT_F16_F32 => narrow(g, a),
        V_CVT_F32_BF16 => g.left(a, 16),
        V_PACK_B32_F16 => g.or(a, g.left(b, 16)),
        V_CVT_PK_F16_F32 => g.or(narrow(g, a), g.left(narrow(g, b), 16)),
        _ => return None,
    })
}

fn float(g: &Graph, value: f32) -> Value {
    g.constant(value.to_bits())
}

fn double(g: &Graph, value: f64) -> Value {
    g.node(Node::Constant(bytemuck::cast([value; 4])))
}

fn fma(g: &Graph, a: Value, b: Value, c: Value) -> Value {
    g.node(Node::Fma(FMADD231PS, [a, b, c]))
}

fn test(g: &Graph, truth: u8, a: Value, b: Value) -> Value {
    g.binary(CMPPS.with(PREDICATES[usize::from(truth)]), a, b)
}

fn exponent(g: &Graph, a: Value) -> Value {
    g.right(g.keep(a, !SIGN), 23)
}

fn flushed(g: &Graph, a: Value) -> Value {
    g.without(a, g.right(g.is(g.keep(a, INFINITY), 0), 1))
}

/// From an f16 that has been extended with zeros.
pub fn widen(g: &Graph, a: Value) -> Value {
    g.unary(CVTPH2PS, g.unary(PERMQ.with(8), g.binary(PACKUSDW, a, a)))
}

pub fn narrow(g: &Graph, a: Value) -> Value {
    g.unary(PMOVZXWD, g.node(Node::Narrow(a)))
}

/// Four lanes in each.
fn doubles(g: &Graph, [low, high]: Pair) -> [Value; 2] {
    match (g.get(low), g.get(high)) {
        (Node::Binary(EVEN_WORDS, doubles), Node::Binary(ODD_WORDS, same)) if doubles == same => doubles,
        _ => [UNPCKLPS, UNPCKHPS].map(|unpack| g.binary(unpack, low, high)),
    }
}

fn is_of_class(g: &Graph, a: Value, classes: Value) -> Value {
    let magnitude = g.keep(a, !SIGN);
    let steps = [0, (1 << 23) - 1, INFINITY as i32 - 1].map(|bound| g.exceeds(magnitude, bound));
    let from_zero = steps.into_iter().fold(g.constant(0), |count, step| g.sub(count, step));
    let of_number = g.add(g.xor(from_zero, g.sign(a)), g.constant(6));
    let class = g.select(g.exceeds(magnitude, INFINITY as i32), g.field(a, 22, 1, false), of_number);
    g.sign(g.left(g.shift(Shift::Right, classes, class), 31))
}

pub fn compare(g: &Graph, truth: u8, bits: u32, [a, b]: [Pair; 2]) -> Value {
    match bits {
        16 => test(g, truth, widen(g, a[0]), widen(g, b[0])),
        32 => test(g, truth, a[0], b[0]),
        _ => {
            let (a, b, vex) =
                (doubles(g, a), doubles(g, b), CMPPS.doubled().with(PREDICATES[usize::from(truth)]));
            g.binary(EVEN_WORDS, g.binary(vex, a[0], b[0]), g.binary(vex, a[1], b[1]))
        }
    }
}
