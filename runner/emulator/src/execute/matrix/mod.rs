//! The matrix instructions, dense and sparse: D = A × B + C, in every lane whatever EXEC holds.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod factor;
mod layout;
mod lowering;
mod number;
mod shape;

use factor::{Elements, Factor, Indices};
use layout::Tile;
pub use lowering::lower;
pub use number::Number;
pub use shape::Shape;

use crate::semantics::Type;
use crate::semantics::float::Mode;
use crate::semantics::float_format::{DEFAULT_NAN, FloatFormat};
use crate::semantics::summation::{Adder, HUGE, Lanes, Summation, Term, WIDTH};
use crate::simd::Simd;
use crate::wave::{MODE, Wave};

pub struct MatrixOp(Box<Product>);

struct Product {
    a: Factor,
    b: Factor,
    indices: Option<Indices>,
    addend: Addend,
    dst: i32,
    result: Number,
    tiles: Vec<Tile>,
    method: Method,
    /// MFMA has one NaN only, and saturates every kind of sum if MODE says so.
    is_mfma: bool,
}

struct Addend {
    source: AddendSource,
    number: Number,
    takes_magnitude: bool,
    negates: bool,
}

enum AddendSource {
    Registers(i32),
    Constant(u64),
}

/// How products are added.
#[derive(Clone, Copy)]
enum Method {
    /// One fused multiply-add for each k in turn.
    Fused,
    /// Exactly, but the `clamp` bit saturates the sum after each `step` products.
    Integer {
        step: usize,
        clamp: bool,
    },
    Aligned {
        adder: Adder,
        step: usize,
        format: FloatFormat,
    },
}

struct Operands {
    a: Elements,
    b: Elements,
    /// What `Indices::read` gives, or nothing for a dense A.
    picks: Vec<u8>,
}

impl Operands {
    /// The factors of `STEP` of a tile's products, from number `first` on.
    #[inline(always)]
    fn factors<const STEP: usize>(&self, tile: &Tile, first: usize) -> [[Term; STEP]; 2] {
        let (rows, columns) = (self.a.around(tile.a_line), self.b.around(tile.b_line));
        let (mut a, mut b) = ([Term::ZERO; STEP], [Term::ZERO; STEP]);
        for (a, rows) in a.iter_mut().zip(&rows[first..][..STEP]) {
            let [value, unit] = [rows.value.0[tile.a_line % WIDTH], rows.unit.0[tile.a_line % WIDTH]];
            *a = Term { value: Lanes::splat(value), unit: Lanes::splat(unit) };
        }
        if self.picks.is_empty() {
            b.copy_from_slice(&columns[first..][..STEP]);
        } else {
            for (b, k) in b.iter_mut().zip(&self.picks[tile.a_line * rows.len() + first..][..STEP]) {
                *b = columns[usize::from(*k)];
            }
        }
        [a, b]
    }

    /// The values of a tile's product number k.
    #[inline(always)]
    fn values(&self, tile: &Tile, k: usize) -> (f64, Lanes) {
        let [[a], [b]] = self.factors(tile, k);
        (a.value.0[0], b.value)
    }
}

impl MatrixOp {
    #[inline(never)]
    pub fn run(&self, wave: &mut Wave) {
        #[cfg(target_arch = "x86_64")]
        if avx2::try_run(&self.0, wave) {
            return;
        }
        Simd::detect().call(
            #[inline(always)]
            || self.0.run(wave),
        );
    }
}

impl Product {
    #[inline(always)]
    fn run(&self, wave: &mut Wave) {
        let mode = Mode(wave.scalar(MODE));
        let least = self.least_factor(mode);
        let operands = Operands {
            a: self.a.read(wave, least),
            b: self.b.read(wave, least),
            picks: self.indices.as_ref().map_or_else(Vec::new, |indices| indices.read(wave)),
        };
        // D may overlap any input.
        let mut sums = Vec::with_capacity(self.tiles.len());
        let Addend { ref source, number, takes_magnitude, negates } = self.addend;
        let (clear, flip) = (u64::from(takes_magnitude) << 63, u64::from(negates) << 63);
        for tile in &self.tiles {
            let sum = match *source {
                AddendSource::Registers(first) => number.read(wave, first, tile.lane, tile.slot),
                AddendSource::Constant(bits) => {
                    number.decode([bits as u32; WIDTH], [(bits >> 32) as u32; WIDTH])
                }
            };
            sums.push(sum.map(|value| f64::from_bits(value.to_bits() & !clear ^ flip)));
        }
        let saturates = mode.keeps_finite() && (self.is_mfma || self.result.bits() == 16);
        match self.method {
            Method::Fused => self.fuse(&operands, &mut sums, saturates),
            Method::Integer { step, clamp } => {
                self.add_integers(&operands, &mut sums, step, clamp || saturates)
            }
            Method::Aligned { adder, step, format } => {
                // Each kind of step gets a loop of its own, which then holds its terms in registers.
                let (summation, sums) = (|adder| Summation { adder, format, saturates }, &mut sums[..]);
                match (adder, step) {
                    (Adder::Pairwise { .. }, 2) => self.add_aligned::<2>(&operands, sums, summation(adder)),
                    (Adder::Pairwise { .. }, _) => self.add_aligned::<4>(&operands, sums, summation(adder)),
                    (Adder::Cdna3, 4) => self.add_aligned::<4>(&operands, sums, summation(adder)),
                    (Adder::Cdna3, _) => self.add_aligned::<8>(&operands, sums, summation(adder)),
                    (Adder::Cdna3Float8, _) => self.add_aligned::<16>(&operands, sums, summation(adder)),
                    (Adder::Gfx11, _) => self.add_aligned::<2>(&operands, sums, summation(adder)),
                    (Adder::Gfx12, _) => self.add_aligned::<4>(&operands, sums, summation(adder)),
                    (Adder::Gfx12Float8, _) => self.add_aligned::<8>(&operands, sums, summation(adder)),
                }
            }
        }
        for (tile, sum) in self.tiles.iter().zip(sums) {
            let sum = sum.map(|value| if self.is_mfma & value.is_nan() { DEFAULT_NAN } else { value });
            self.result.write(wave, self.dst, tile.lane, tile.slot, sum);
        }
    }

    /// Smaller factors count as zero.
    #[inline(always)]
    fn least_factor(&self, mode: Mode) -> f64 {
        match self.method {
            Method::Fused if self.a.number == Number::F32 && mode.flushes_inputs(Type::F32) => {
                self.a.number.least_normal()
            }
            Method::Aligned { adder: Adder::Pairwise { flushes: true }, .. } => self.a.number.least_normal(),
            // Only bf16 has values that small.
            Method::Aligned { adder: Adder::Gfx11, .. } => FloatFormat::F32.least_normal(),
            _ => 0.0,
        }
    }

    #[inline(always)]
    fn fuse(&self, operands: &Operands, sums: &mut [Lanes], saturates: bool) {
        let is_double = self.result.bits() == 64;
        for k in 0..self.a.spread.depth {
            for (tile, sum) in self.tiles.iter().zip(&mut *sums) {
                let ((a, b), before) = (operands.values(tile, k), *sum);
                if is_double {
                    *sum = b.zip(before, |b, sum| a.mul_add(b, sum));
                    continue;
                }
                *sum = b.zip(before, |b, sum| (a as f32).mul_add(b as f32, sum as f32).into());
                if saturates {
                    let exact = b.zip(before, |b, sum| a * b + sum);
                    let finite = |sum: f64| sum.clamp(f32::MIN.into(), f32::MAX.into());
                    *sum = sum.zip(exact, |sum, exact| if exact.is_finite() { finite(sum) } else { sum });
                }
            }
        }
    }

    #[inline(always)]
    fn add_integers(&self, operands: &Operands, sums: &mut [Lanes], step: usize, saturates: bool) {
        let depth = self.a.spread.depth;
        let step = if saturates { step } else { depth };
        for first in (0..depth).step_by(step) {
            for (tile, sum) in self.tiles.iter().zip(&mut *sums) {
                let mut total = *sum;
                for k in first..first + step {
                    let (a, b) = operands.values(tile, k);
                    total = total + Lanes::splat(a) * b;
                }
                *sum = if saturates {
                    total.map(|sum| sum.clamp(i32::MIN.into(), i32::MAX.into()))
                } else {
                    total
                };
            }
        }
    }

    #[inline(always)]
    fn add_aligned<const STEP: usize>(&self, operands: &Operands, sums: &mut [Lanes], summation: Summation) {
        let size = operands.a.size * operands.b.size;
        let may_be_huge = size >= HUGE || size.is_nan();
        for step in 0..self.a.spread.depth / STEP {
            for (tile, sum) in self.tiles.iter().zip(&mut *sums) {
                let [a, b] = operands.factors::<STEP>(tile, step * STEP);
                let mut terms = [Term::ZERO; STEP];
                for (at, term) in terms.iter_mut().enumerate() {
                    // CDNA3 adds the even and the odd products of 8-bit floats apart.
                    let k = if summation.adder == Adder::Cdna3Float8 {
                        at * 2 % STEP + at * 2 / STEP
                    } else {
                        at
                    };
                    *term = a[k] * b[k];
                }
                *sum = summation.step(&terms, *sum, may_be_huge);
            }
        }
    }
}
