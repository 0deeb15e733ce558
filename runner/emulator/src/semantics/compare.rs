//! Comparisons and float classes.

use gfxmatrix_isa::Opcode::{self, *};
use half::f16;

use super::float::Float;
use super::{Lane, Table, twins};

/// A predicate's position is its truth table: 1 less, 2 equal, 4 greater, 8 unordered.
const FLOAT_PREDICATES: [&str; 16] =
    ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"];
const INTEGER_PREDICATES: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];

#[derive(Clone, Copy)]
pub struct Comparison {
    pub truth: u8,
    pub is_signed: bool,
}

/// Of two numbers.
pub fn comparison(opcode: Opcode) -> Option<Comparison> {
    let (predicate, kind) = opcode.name().split_once("_cmp_")?.1.split_once('_')?;
    let names: &[_] = if kind.starts_with('f') { &FLOAT_PREDICATES } else { &INTEGER_PREDICATES };
    let truth = names.iter().position(|name| *name == predicate)? as u8;
    Some(Comparison { truth, is_signed: kind.starts_with('i') })
}

pub fn define(table: &mut Table) {
    integers::<u16>(table, "u16");
    integers::<i16>(table, "i16");
    integers::<u32>(table, "u32");
    integers::<i32>(table, "i32");
    integers::<u64>(table, "u64");
    integers::<i64>(table, "i64");
    floats::<f16>(table);
    floats::<f32>(table);
    floats::<f64>(table);
    table.vector(V_CMP_CLASS_F16, |a: f16, classes: u16| classes >> class(a) & 1 != 0);
    table.vector(V_CMP_CLASS_F32, |a: f32, classes: u32| classes >> class(a) & 1 != 0);
    table.vector(V_CMP_CLASS_F64, |a: f64, classes: u32| classes >> class(a) & 1 != 0);
}

/// Each truth table gets its own code.
macro_rules! predicates {
    ($table:ident, $kind:expr, $names:ident: $($truth:literal)*) => {
        $(predicate_for::<T, $truth>($table, $names[$truth], $kind);)*
    };
}

fn integers<T: Lane + PartialOrd>(table: &mut Table, kind: &str) {
    predicates!(table, kind, INTEGER_PREDICATES: 0 1 2 3 4 5 6 7);
}

fn floats<T: Float>(table: &mut Table) {
    predicates!(table, T::NAME, FLOAT_PREDICATES: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

fn predicate_for<T: Lane + PartialOrd, const TRUTH: u32>(table: &mut Table, predicate: &str, kind: &str) {
    table.both(twins(&format!("cmp_{predicate}_{kind}")), |a: T, b: T| {
        let (is_less, is_equal, is_greater) = (a < b, a == b, a > b);
        is_less & (TRUTH & 1 != 0)
            | is_equal & (TRUTH & 2 != 0)
            | is_greater & (TRUTH & 4 != 0)
            | !(is_less | is_equal | is_greater) & (TRUTH & 8 != 0)
    });
}

/// Two kinds of NaN, then from negative infinity up to positive infinity.
#[inline(always)]
fn class<T: Float>(a: T) -> u32 {
    let from_zero = u32::from(a.magnitude_bits() != 0)
        + u32::from(a.exponent() != 0)
        + u32::from(a.magnitude_bits() == T::INFINITY_BITS);
    match (a.nan(), a.is_negative()) {
        (true, _) => u32::from(!a.signals()),
        (false, true) => 5 - from_zero,
        (false, false) => 6 + from_zero,
    }
}
