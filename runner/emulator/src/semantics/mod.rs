//! What each ALU instruction computes in one lane, written once for every family and encoding.
//!
//! A closure's parameters are the sources in assembly order. A `bool` is SCC or the lane's bit of a mask,
//! and a parameter that the instruction has no source for is its destination's old value.

pub mod atomic;
mod bits;
mod compare;
mod convert;
mod divide;
pub mod float;
mod floating;
mod function;
mod integer;
mod names;
mod scalar;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use function::Function;
pub use function::{InputRows, Lane, MOST_INPUTS, Results, Scalar, Type, Vector};

/// Keyed by canonical name, without the `s_` or `v_`.
#[derive(Default)]
struct Table {
    scalar: FxHashMap<String, Scalar>,
    vector: FxHashMap<String, Vector>,
}

impl Table {
    fn scalar<Shape>(&mut self, name: impl Into<String>, function: impl Function<Shape>) {
        self.scalar.insert(name.into(), function::scalar(function));
    }

    fn vector<Shape>(&mut self, name: impl Into<String>, function: impl Function<Shape>) {
        self.vector.insert(name.into(), function::vector(function));
    }

    fn both<Shape>(&mut self, name: impl Into<String> + Clone, function: impl Function<Shape>) {
        self.scalar(name.clone(), function);
        self.vector(name, function);
    }
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for define in [
        bits::define,
        compare::define,
        convert::define,
        divide::define,
        floating::define,
        integer::define,
        scalar::define,
    ] {
        define(&mut table);
    }
    table
});

/// `name` is a mnemonic of any family, without its `s_`.
pub fn scalar(name: &str) -> Option<&'static Scalar> {
    TABLE.scalar.get(&names::canonical_scalar(name))
}

/// `name` is a mnemonic of any family, without its `v_`.
pub fn vector(name: &str) -> Option<&'static Vector> {
    TABLE.vector.get(&names::canonical_vector(name))
}

/// The form of an integer instruction that its `clamp` bit selects.
pub fn saturating_vector(name: &str) -> Option<&'static Vector> {
    TABLE.vector.get(&(names::canonical_vector(name) + " clamp"))
}
