//! What each ALU instruction computes in one lane, written once for every family and encoding.
//!
//! A closure's parameters are the sources in assembly order. A `bool` is SCC or the lane's bit of a mask,
//! and a parameter that the instruction has no source for is its destination's old value.

pub mod atomic;
mod bits;
mod compare;
mod convert;
mod directed;
mod divide;
mod elements;
pub mod float;
mod floating;
mod function;
mod integer;
mod names;
mod nan;
mod scalar;
mod two_over_pi;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::simd::Simd;
pub use elements::DotControl;
use function::Function;
pub use function::{Lane, MOST_INPUTS, Operands, Scalar, ScalarRun, Type, Vector, VectorRun};

/// Keyed by canonical name, without the `s_` or `v_`.
struct Table {
    simd: Simd,
    scalar: FxHashMap<String, Scalar>,
    vector: FxHashMap<String, Vector>,
}

impl Table {
    fn new(simd: Simd) -> Self {
        let mut table = Self { simd, scalar: FxHashMap::default(), vector: FxHashMap::default() };
        for define in [
            bits::define,
            compare::define,
            convert::define,
            directed::define,
            divide::define,
            elements::define,
            floating::define,
            integer::define,
            scalar::define,
        ] {
            define(&mut table);
        }
        table
    }

    fn scalar<Shape>(&mut self, name: impl Into<String>, function: impl Function<Shape>) {
        self.scalar.insert(name.into(), function::scalar(function));
    }

    fn bitwise<Shape>(&mut self, name: impl Into<String>, function: impl Function<Shape>) {
        self.scalar.insert(name.into(), Scalar { is_bitwise: true, ..function::scalar(function) });
    }

    fn vector<Shape>(&mut self, name: impl Into<String>, function: impl Function<Shape>) {
        self.vector.insert(name.into(), function::vector(function, self.simd));
    }

    fn both<Shape>(&mut self, name: impl Into<String> + Clone, function: impl Function<Shape>) {
        self.scalar(name.clone(), function);
        self.vector(name, function);
    }
}

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(Simd::detect()));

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

/// The form that takes a rounding mode as one more input.
pub fn directed_scalar(name: &str) -> Option<&'static Scalar> {
    TABLE.scalar.get(&(names::canonical_scalar(name) + " directed"))
}

pub fn directed_vector(name: &str) -> Option<&'static Vector> {
    TABLE.vector.get(&(names::canonical_vector(name) + " directed"))
}

#[cfg(test)]
mod tests {
    use gfxmatrix_testing::Random;

    use super::*;
    use crate::lanes::Row;

    /// Zeros, denormals, ones, infinities and NaNs of every width, and the integer extremes.
    const EDGES: [u32; 12] = [
        0,
        1,
        0x3c00,
        0x7c00,
        0x7d01,
        0x3f80_0000,
        0x7f80_0000,
        0x7fa0_0001,
        0x7fc0_7e02,
        0x7ff0_0000,
        0x7ff8_0003,
        0x7fff_ffff,
    ];

    #[test]
    fn portable_and_wide_loops_give_the_same_bits() {
        let (portable, mut random) = (Table::new(Simd::PORTABLE), Random(0));
        let mut differing = std::collections::BTreeSet::new();
        for _ in 0..300 {
            let mut word = || {
                if random.one_in(2) {
                    random.pick(&EDGES) ^ random.bits() as u32 & 0x8000_8000 & random.bits() as u32
                } else {
                    random.bits() as u32
                }
            };
            let rows = [(); 2 * MOST_INPUTS].map(|()| Row(std::array::from_fn(|_| word())));
            let outcome = |definition: &Vector| {
                let inputs = std::array::from_fn(|index| [2 * index as u16, 2 * index as u16 + 1]);
                let mut rows = rows;
                let flags = (definition.run)(&mut rows, &Operands { inputs, output: [0, 1] }, 0xfff7_fffe);
                (rows, flags)
            };
            differing.extend(
                TABLE
                    .vector
                    .keys()
                    .filter(|name| outcome(&TABLE.vector[*name]) != outcome(&portable.vector[*name])),
            );
        }
        assert!(differing.is_empty(), "{differing:?}");
    }
}
