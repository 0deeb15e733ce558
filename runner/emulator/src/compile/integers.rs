//! The vector instructions on integers and bits, as graphs. `semantics` defines what they must give.

use gfxmatrix_isa::Opcode::{self, *};

use super::graph::{Graph, Node, Value};
use super::x86::Shift::{Arithmetic, Left, Right};
use super::x86::*;

/// The low and the high word.
pub type Pair = [Value; 2];

/// A result, and its flag.
pub type Outcome = (Pair, Option<Value>);

/// A source of 16 bits has been extended with zeros, and a result of 16 bits is cut afterwards.
pub fn build(g: &Graph, opcode: Opcode, sources: [Pair; 4]) -> Option<Outcome> {
    let [a, b, c, _] = sources.map(|source| source[0]);
    let zero = g.constant(0);
    let with_flag = |(value, flag): (Value, Value)| ([value, zero], Some(flag));
    Some(match opcode {
        V_ADD_CO_U32 => with_flag(add_with_carry(g, a, b, zero)),
        V_ADDC_CO_U32 => with_flag(add_with_carry(g, a, b, c)),
        V_SUB_CO_U32 => with_flag(subtract_with_borrow(g, a, b, zero)),
        V_SUBB_CO_U32 => with_flag(subtract_with_borrow(g, a, b, c)),
        V_SUBREV_CO_U32 => with_flag(subtract_with_borrow(g, b, a, zero)),
        V_SUBBREV_CO_U32 => with_flag(subtract_with_borrow(g, b, a, c)),
        V_MOV_B64 => (sources[0], None),
        V_ADD_U64 => (add_pairs(g, sources[0], sources[1]).0, None),
        V_LSHL_ADD_U64 => (add_pairs(g, shift_pair(g, Left, sources[0], g.keep(b, 7)), sources[2]).0, None),
        V_LSHLREV_B64 => (shift_pair(g, Left, sources[1], g.keep(a, 63)), None),
        V_LSHRREV_B64 => (shift_pair(g, Right, sources[1], g.keep(a, 63)), None),
        V_ASHRREV_I64 => (shift_pair(g, Arithmetic, sources[1], g.keep(a, 63)), None),
        V_MAD_U64_U32 => {
            let (sum, carry) = add_pairs(g, product(g, PMULUDQ, a, b), sources[2]);
            (sum, Some(carry))
        }
        V_MAD_I64_I32 => {
            let product = product(g, PMULDQ, a, b);
            let (sum, carry) = add_pairs(g, product, sources[2]);
            (sum, Some(g.xor(g.sign(g.xor(product[1], sources[2][1])), carry)))
        }
        _ => ([word(g, opcode, sources.map(|source| source[0]))?, zero], None),
    })
}

fn word(g: &Graph, opcode: Opcode, [a, b, c, d]: [Value; 4]) -> Option<Value> {
    let shift = |shift, value, count| g.shift(shift, value, g.keep(count, 31));
    let narrow_product = |signed| g.mul(g.field(a, 0, 24, signed), g.field(b, 0, 24, signed));
    let of_three = |vex| g.binary(vex, g.binary(vex, a, b), c);
    let median = |min, max| g.binary(max, g.binary(min, a, b), g.binary(min, g.binary(max, a, b), c));
    Some(match opcode {
        V_MOV_B32 | V_MOV_B16 | V_CVT_U32_U16 => a,
        V_CVT_I32_I16 => g.field(a, 0, 16, true),
        V_CNDMASK_B32 | V_CNDMASK_B16 => g.select(c, b, a),
        V_NOT_B32 => g.not(a),
        V_AND_B32 | V_AND_B16 => g.and(a, b),
        V_OR_B32 | V_OR_B16 => g.or(a, b),
        V_XOR_B32 | V_XOR_B16 => g.xor(a, b),
        V_XNOR_B32 => g.not(g.xor(a, b)),
        V_OR3_B32 => of_three(POR),
        V_XOR3_B32 => of_three(PXOR),
        V_AND_OR_B32 => g.or(g.and(a, b), c),
        V_BFI_B32 => choose(g, a, c, b),
        V_BITOP3_B32 => {
            let truth = g.known(d)?;
            let row = |index: u32| g.constant((truth >> index & 1).wrapping_neg());
            let with_c = |first| choose(g, c, row(first), row(first + 1));
            choose(g, a, choose(g, b, with_c(0), with_c(2)), choose(g, b, with_c(4), with_c(6)))
        }
        V_LSHLREV_B32 => shift(Left, b, a),
        V_LSHRREV_B32 => shift(Right, b, a),
        V_ASHRREV_I32 => shift(Arithmetic, b, a),
        V_LSHLREV_B16 => g.shift(Left, b, g.keep(a, 15)),
        V_LSHRREV_B16 => g.shift(Right, b, g.keep(a, 15)),
        V_ASHRREV_I16 => g.shift(Arithmetic, g.field(b, 0, 16, true), g.keep(a, 15)),
        V_LSHL_OR_B32 => g.or(shift(Left, a, b), c),
        V_LSHL_ADD_U32 => g.add(shift(Left, a, b), c),
        V_ADD_LSHL_U32 => shift(Left, g.add(a, b), c),
        V_ALIGNBIT_B32 => shift_pair(g, Right, [b, a], g.keep(c, 31))[0],
        V_BFE_U32 => g.without(shift(Right, a, b), shift(Left, g.constant(u32::MAX), c)),
        V_BFE_I32 => {
            let unused = g.sub(g.constant(32), g.keep(c, 31));
            g.shift(Arithmetic, g.shift(Left, shift(Arithmetic, a, b), unused), unused)
        }
        V_PERM_B32 => permute_bytes(g, [b, a], g.known(c)?)?,
        V_MBCNT_LO_U32_B32 if g.known(a) == Some(u32::MAX) => g.add(g.binary(PMINUD, c, g.constant(32)), b),
        V_MBCNT_HI_U32_B32 if g.known(a) == Some(u32::MAX) => {
            g.add(g.sub(g.binary(PMAXUD, c, g.constant(32)), g.constant(32)), b)
        }
        V_MBCNT_LO_U32_B32 => g.add(count_ones(g, g.without(a, g.shift(Left, g.constant(u32::MAX), c))), b),
        V_MBCNT_HI_U32_B32 => {
            let lane = g.sub(g.binary(PMAXUD, c, g.constant(32)), g.constant(32));
            g.add(count_ones(g, g.without(a, g.shift(Left, g.constant(u32::MAX), lane))), b)
        }
        V_BCNT_U32_B32 => g.add(count_ones(g, a), b),
        V_FFBL_B32 => g.or(count_ones(g, g.without(g.sub(a, g.constant(1)), a)), g.is(a, 0)),
        V_FFBH_U32 => {
            let filled = [1, 2, 4, 8, 16].into_iter().fold(a, |bits, count| g.or(bits, g.right(bits, count)));
            g.or(count_ones(g, g.not(filled)), g.is(a, 0))
        }
        V_ADD_U32 | V_ADD_I32 | V_ADD_U16 | V_ADD_I16 => g.add(a, b),
        V_SUB_U32 | V_SUB_I32 | V_SUB_U16 | V_SUB_I16 => g.sub(a, b),
        V_SUBREV_U32 | V_SUBREV_U16 => g.sub(b, a),
        V_ADD3_U32 => of_three(PADDD),
        V_XAD_U32 => g.add(g.xor(a, b), c),
        V_MUL_LO_U32 | V_MUL_LO_U16 => g.mul(a, b),
        V_MUL_HI_U32 => product(g, PMULUDQ, a, b)[1],
        V_MUL_HI_I32 => product(g, PMULDQ, a, b)[1],
        V_MUL_U32_U24 => narrow_product(false),
        V_MUL_I32_I24 => narrow_product(true),
        V_MAD_U32_U24 => g.add(narrow_product(false), c),
        V_MAD_I32_I24 => g.add(narrow_product(true), c),
        V_MAD_U32 | V_MAD_U16 | V_MAD_U32_U16 => g.add(g.mul(a, b), c),
        V_MIN_I32 => g.binary(PMINSD, a, b),
        V_MAX_I32 => g.binary(PMAXSD, a, b),
        V_MIN_U32 | V_MIN_U16 => g.binary(PMINUD, a, b),
        V_MAX_U32 | V_MAX_U16 => g.binary(PMAXUD, a, b),
        V_MIN3_I32 => of_three(PMINSD),
        V_MAX3_I32 => of_three(PMAXSD),
        V_MIN3_U32 => of_three(PMINUD),
        V_MAX3_U32 => of_three(PMAXUD),
        V_MED3_I32 => median(PMINSD, PMAXSD),
        V_MED3_U32 => median(PMINUD, PMAXUD),
        _ => return None,
    })
}

fn count_ones(g: &Graph, a: Value) -> Value {
    let pairs = g.sub(a, g.keep(g.right(a, 1), 0x5555_5555));
    let nibbles = g.add(g.keep(pairs, 0x3333_3333), g.keep(g.right(pairs, 2), 0x3333_3333));
    let bytes = g.keep(g.add(nibbles, g.right(nibbles, 4)), 0x0f0f_0f0f);
    g.right(g.mul(bytes, g.constant(0x0101_0101)), 24)
}

/// Bit by bit.
fn choose(g: &Graph, by: Value, clear: Value, set: Value) -> Value {
    if clear == set { clear } else { g.xor(clear, g.and(by, g.xor(clear, set))) }
}

fn permute_bytes(g: &Graph, source: Pair, selectors: u32) -> Option<Value> {
    (0..).zip(selectors.to_le_bytes()).try_fold(g.constant(0), |result, (place, selector)| match selector {
        0..8 => {
            let byte = g.field(source[usize::from(selector / 4)], 8 * u32::from(selector % 4), 8, false);
            Some(g.or(result, g.left(byte, 8 * place)))
        }
        12 => Some(result),
        _ => None,
    })
}

fn add_with_carry(g: &Graph, a: Value, b: Value, carry: Value) -> (Value, Value) {
    let sum = g.sub(g.add(a, b), carry);
    (sum, g.sign(g.or(g.and(a, b), g.without(g.or(a, b), sum))))
}

fn subtract_with_borrow(g: &Graph, a: Value, b: Value, borrow: Value) -> (Value, Value) {
    let difference = g.add(g.sub(a, b), borrow);
    (difference, g.sign(g.or(g.without(b, a), g.without(difference, g.xor(a, b)))))
}

fn add_pairs(g: &Graph, a: Pair, b: Pair) -> (Pair, Value) {
    let (low, carry) = add_with_carry(g, a[0], b[0], g.constant(0));
    let (high, carry) = add_with_carry(g, a[1], b[1], carry);
    ([low, high], carry)
}

/// The host multiplies only the even lanes to 64 bits.
fn product(g: &Graph, multiply: Vex, a: Value, b: Value) -> Pair {
    let odd = |value| match g.get(value) {
        Node::Scalar(_) => value,
        _ if g.known(value).is_some() => value,
        _ => g.unary(PSHUFD.with(0xf5), value),
    };
    let (even, odd_products) = (g.binary(multiply, a, b), g.binary(multiply, odd(a), odd(b)));
    [g.mul(a, b), g.binary(PBLENDD.with(0xaa), odd(even), odd_products)]
}

/// The count is less than 64. A negative count shifts every bit out, so at most one term crosses between the words.
fn shift_pair(g: &Graph, shift: Shift, [low, high]: Pair, count: Value) -> Pair {
    let (short_of_32, past_32) = (g.sub(g.constant(32), count), g.sub(count, g.constant(32)));
    let towards = |near: Value, far: Value, along, against| {
        let crossing = g.or(g.shift(against, far, short_of_32), g.shift(along, far, past_32));
        [g.or(g.shift(along, near, count), crossing), g.shift(along, far, count)]
    };
    match shift {
        Left => {
            let [high, low] = towards(high, low, Left, Right);
            [low, high]
        }
        Right => towards(low, high, Right, Left),
        Arithmetic => {
            let sign = g.sign(high);
            towards(g.xor(low, sign), g.xor(high, sign), Right, Left).map(|word| g.xor(word, sign))
        }
    }
}

/// `truth` has a bit each for less, equal and greater.
pub fn compare(g: &Graph, truth: u8, is_signed: bool, bits: u32, sources: [Pair; 2]) -> Value {
    let extended = |[low, high]: Pair| [if bits == 16 { g.field(low, 0, 16, is_signed) } else { low }, high];
    let [a, b] = sources.map(extended);
    let top = |a, b| if is_signed || bits == 16 { g.greater(a, b) } else { g.above(a, b) };
    let greater = |a: Pair, b: Pair| match bits {
        64 => g.or(top(a[1], b[1]), g.and(g.equal(a[1], b[1]), g.above(a[0], b[0]))),
        _ => top(a[0], b[0]),
    };
    match truth {
        0 => g.constant(0),
        1 => greater(b, a),
        2 if bits == 64 => g.and(g.equal(a[0], b[0]), g.equal(a[1], b[1])),
        2 => g.equal(a[0], b[0]),
        4 => greater(a, b),
        _ => g.not(compare(g, !truth & 7, is_signed, bits, sources)),
    }
}
