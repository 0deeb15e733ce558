//! Comparisons and float classes.

use half::f16;

use super::float::Float;
use super::{Lane, Table};

/// A predicate's position is its truth table: 1 less, 2 equal, 4 greater, 8 unordered.
const FLOAT_PREDICATES: [&str; 16] =
    ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];
const INTEGER_PREDICATES: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];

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
    table.vector("cmp_class_f16", |a: f16, classes: u16| classes >> class(a) & 1 != 0);
    table.vector("cmp_class_f32", |a: f32, classes: u32| classes >> class(a) & 1 != 0);
    table.vector("cmp_class_f64", |a: f64, classes: u32| classes >> class(a) & 1 != 0);
}

fn integers<T: Lane + PartialOrd>(table: &mut Table, kind: &str) {
    for (truth, predicate) in (0..).zip(INTEGER_PREDICATES).chain([(5, "lg")]) {
        predicate_for::<T>(table, predicate, kind, truth);
    }
}

fn floats<T: Float>(table: &mut Table) {
    for (truth, predicate) in (0..).zip(FLOAT_PREDICATES).chain([(15, "t")]) {
        predicate_for::<T>(table, predicate, T::NAME, truth);
    }
}

fn predicate_for<T: Lane + PartialOrd>(table: &mut Table, predicate: &str, kind: &str, truth: u32) {
    let [less, equal, greater, unordered] = [1, 2, 4, 8].map(|bit| truth & bit != 0);
    table.both(format!("cmp_{predicate}_{kind}"), move |a: T, b: T| {
        let (is_less, is_equal, is_greater) = (a < b, a == b, a > b);
        is_less & less
            | is_equal & equal
            | is_greater & greater
            | !(is_less | is_equal | is_greater) & unordered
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
