//! What each ALU instruction computes in one lane, written once for every family and encoding.
//!
//! A closure's parameters are the sources in assembly order. A `bool` is SCC or the lane's bit of a mask,
//! and a parameter that the instruction has no source for is its destination's old value.

pub mod atomic;
mod bfloat;
mod bits;
mod compare;
mod convert;
mod directed;
mod divide;
mod dot;
mod elements;
pub mod float;
pub mod float16;
pub mod float_format;
mod floating;
mod function;
mod integer;
mod nan;
mod nibbles;
mod pixels;
mod scalar;
pub mod summation;
#[cfg(target_arch = "x86_64")]
pub mod summation_avx2;
mod transcendental;
mod two_over_pi;

use std::sync::LazyLock;

use gfxmatrix_isa::Opcode;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::simd::Simd;
pub use compare::comparison;
pub use convert::next_random;
pub use dot::DotControl;
use float_format::Rounding;
use function::Function;
pub use function::{Lane, MOST_INPUTS, Operands, Scalar, ScalarRun, Type, Vector, VectorRun};

/// Which of an operation's definitions is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variant {
    Plain,
    /// What the `clamp` bit of an integer instruction selects.
    Saturating,
    /// What MODE's `FP16_OVFL` bit selects, for operations on packed 16-bit floats.
    Finite,
    Directed(Rounding),
}

struct Table {
    simd: Simd,
    scalar: FxHashMap<(Opcode, Variant), Scalar>,
    vector: FxHashMap<(Opcode, Variant), Vector>,
    ignore_clamp: FxHashSet<Opcode>,
}

/// An opcode, or `None` where a definition for many types meets one that no family has.
trait Key: Into<Option<Opcode>> {}

impl<T: Into<Option<Opcode>>> Key for T {}

/// The vector operation of this name. Definitions for a single type name their opcode instead.
fn v(name: &str) -> Option<Opcode> {
    Opcode::named(&format!("v_{name}"))
}

fn s(name: &str) -> Option<Opcode> {
    Opcode::named(&format!("s_{name}"))
}

fn twins(name: &str) -> [Option<Opcode>; 2] {
    [s(name), v(name)]
}

impl Table {
    fn new(simd: Simd) -> Self {
        let (scalar, vector, ignore_clamp) = Default::default();
        let mut table = Self { simd, scalar, vector, ignore_clamp };
        bits::define(&mut table);
        let low_products = [Opcode::V_MUL_LO_U16, Opcode::V_MUL_LO_U32];
        table.ignore_clamp = table.vector.keys().map(|key| key.0).chain(low_products).collect();
        for define in [
            bfloat::define,
            compare::define,
            convert::define,
            directed::define,
            divide::define,
            dot::define,
            elements::define,
            floating::define,
            integer::define,
            nibbles::define,
            pixels::define,
            scalar::define,
        ] {
            define(&mut table);
        }
        table
    }

    fn insert_scalar(&mut self, opcode: Option<Opcode>, variant: Variant, definition: Scalar) {
        self.scalar.extend(opcode.map(|opcode| ((opcode, variant), definition)));
    }

    fn insert_vector(&mut self, opcode: Option<Opcode>, variant: Variant, definition: Vector) {
        self.vector.extend(opcode.map(|opcode| ((opcode, variant), definition)));
    }

    fn scalar<Shape>(&mut self, opcode: impl Key, function: impl Function<Shape>) {
        self.insert_scalar(opcode.into(), Variant::Plain, function::scalar(function));
    }

    fn bitwise<Shape>(&mut self, opcode: impl Key, function: impl Function<Shape>) {
        let definition = Scalar { is_bitwise: true, ..function::scalar(function) };
        self.insert_scalar(opcode.into(), Variant::Plain, definition);
    }

    fn variant<Shape>(&mut self, opcode: impl Key, variant: Variant, function: impl Function<Shape>) {
        self.insert_vector(opcode.into(), variant, function::vector(function, None, self.simd));
    }

    fn vector<Shape>(&mut self, opcode: impl Key, function: impl Function<Shape>) {
        self.variant(opcode, Variant::Plain, function);
    }

    fn saturating<Shape>(&mut self, opcode: impl Key, function: impl Function<Shape>) {
        self.variant(opcode, Variant::Saturating, function);
    }

    fn both<Shape>(&mut self, [scalar, vector]: [impl Key; 2], function: impl Function<Shape>) {
        self.scalar(scalar, function);
        self.vector(vector, function);
    }

    /// Speeds up a defined operation. `quick` gives the same value, or NaN where it cannot tell.
    /// The portable table takes none, and so stays their reference.
    fn shortcut<Shape>(&mut self, opcode: impl Key, quick: impl Function<Shape>) {
        let key = opcode.into().map(|opcode| (opcode, Variant::Plain)).filter(|_| self.simd.is_wide());
        if let Some((key, definition)) = key.and_then(|key| self.vector.remove_entry(&key)) {
            self.vector.insert(key, function::with_shortcut(definition, quick, self.simd));
        }
    }

    /// The hardware negates source `subtrahend` and adds, which shows in the sign of a NaN.
    fn subtraction<Shape>(
        &mut self,
        opcode: impl Key,
        variant: Variant,
        subtrahend: u8,
        function: impl Function<Shape>,
    ) {
        self.insert_vector(opcode.into(), variant, function::vector(function, Some(subtrahend), self.simd));
    }
}

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(Simd::detect()));

pub fn scalar(opcode: Opcode, variant: Variant) -> Option<&'static Scalar> {
    TABLE.scalar.get(&(opcode, variant))
}

pub fn vector(opcode: Opcode, variant: Variant) -> Option<&'static Vector> {
    TABLE.vector.get(&(opcode, variant))
}

/// Operations on bits have nothing to saturate.
pub fn ignores_clamp(opcode: Opcode) -> bool {
    TABLE.ignore_clamp.contains(&opcode)
}

#[cfg(test)]
mod tests {
    use gfxmatrix_isa::Arithmetic;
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
        let mut differing = std::collections::BTreeSet::<&(Opcode, Variant)>::new();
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

    /// All lanes are alike, so that an odd value in one cannot send the others to the definition.
    #[test]
    fn shortcuts_give_the_bits_of_their_definitions() {
        let (portable, mut random) = (Table::new(Simd::PORTABLE), Random(0));
        let mut check =
            |name: &str, count: u32, words: &dyn Fn(u32, &mut Random) -> [u32; 2 * MOST_INPUTS]| {
                let definitions =
                    [&*TABLE, &portable].map(|table| &table.vector[&(v(name).unwrap(), Variant::Plain)]);
                let operands = Operands { inputs: [[0, 1], [2, 3], [4, 5], [6, 7]], output: [0, 1] };
                for words in (0..count).map(|at| words(at, &mut random)) {
                    let [quick, exact] = definitions.map(|definition| {
                        let mut rows = words.map(Row::splat);
                        ((definition.run)(&mut rows, &operands, u32::MAX), rows)
                    });
                    assert!(quick == exact, "{name} of {words:x?}");
                }
            };
        let sparse = |random: &mut Random| {
            let [any, more, edge] = [random.bits() as u32, random.bits() as u32, random.pick(&EDGES)];
            random.pick(&[any, any & more, any & more & 0xff00_ff00, edge, edge ^ any & 0x8000_8000])
        };
        for operation in ["exp", "log", "sin", "cos"] {
            check(&format!("{operation}_f16"), 1 << 14, &|at, random| [4 * at + random.below(4) as u32; 8]);
            check(&format!("{operation}_f32"), 1 << 13, &|at, random| {
                [at << 19 | random.bits() as u32 >> 13; 8]
            });
            // The zeros, and the ends of the series' ranges.
            let near_eighths =
                |at: u32| ((at / 64) as f32 / 8.0 - 8.0).to_bits().wrapping_add(at % 64).wrapping_sub(32);
            check(&format!("{operation}_f32"), 1 << 13, &|at, _| [near_eighths(at); 8]);
        }
        let arithmetic =
            ["add_f16", "sub_f16", "subrev_f16", "mul_f16", "fma_f16", "cvt_f16_f32", "cvt_f32_f16"];
        for name in
            arithmetic.into_iter().chain(["div_scale_f64", "div_fmas_f32", "div_fmas_f64", "div_fixup_f64"])
        {
            check(name, 1 << 13, &|_, random| [(); 8].map(|()| sparse(random)));
        }
        for name in ["dot2_f32_f16", "dot2_f32_bf16", "dot4_f32_fp8_bf8"] {
            check(name, 1 << 13, &|at, random| {
                let near_one = |random: &mut Random| {
                    sparse(random) & 0x8fff_8fff | random.pick(&[0, 0x3000_3000, 0x4000_4000])
                };
                let mut words = [(); 8].map(|()| near_one(random));
                words[6] = DotControl::plain(
                    [Arithmetic::Cdna3, Arithmetic::Gfx11, Arithmetic::Gfx12][at as usize % 3],
                )
                .bits();
                words
            });
        }
    }
}
