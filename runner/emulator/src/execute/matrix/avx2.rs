//! Dense products with 32-bit sums of ordinary values, eight lanes at a time.
//! Whatever else it meets, it leaves to the general code, whose bits it must give.

use std::arch::x86_64::*;
use std::cell::RefCell;
use std::ops::Range;

use bytemuck::{Zeroable, cast};

use super::factor::Factor;
use super::layout::{self, GROUP, Tile};
use super::number::{Number, read, write};
use super::{AddendSource, Method, Product};
use crate::semantics::float::Mode;
use crate::semantics::float_format::FloatFormat;
use crate::semantics::float16::f16c;
use crate::semantics::summation::{Adder, WIDTH};
use crate::semantics::summation_avx2::{FACTOR_RANGE, Factors, SUM_RANGE, Sizes, Step};
use crate::simd::Simd;
use crate::wave::{MODE, Wave};

const FINITE: Range<u32> = 1..f32::INFINITY.to_bits();

/// The tiles of `GROUP` neighbouring lanes.
type Strip = [Tile; GROUP / WIDTH];

#[derive(Default)]
struct Scratch {
    /// The first eight lines, element by element, and then the next.
    a: Vec<Factors>,
    b: Vec<Factors>,
    /// For each strip.
    sums: Vec<[__m256; 2]>,
    tables: Tables,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// Whether it did the work. If not, the wave is as it was.
#[expect(unsafe_code)]
pub fn try_run(product: &Product, wave: &mut Wave) -> bool {
    // SAFETY: a wide `Simd` has seen every feature that `run` is compiled for.
    Simd::detect().is_wide()
        && suits(product)
        && SCRATCH.with_borrow_mut(|it| unsafe { it.run(product, wave) })
}

fn suits(Product { a, b, indices, addend, result, tiles, .. }: &Product) -> bool {
    let has_strips = tiles[0].lane + WIDTH == tiles[1].lane;
    let is_plain = indices.is_none() && a.scale.is_none() && b.scale.is_none();
    has_strips && is_plain && result.bits() == 32 && addend.number.bits() == 32
}

fn strips(product: &Product) -> &[Strip] {
    product.tiles.as_chunks().0
}

/// Every value of each narrow format that has come up.
#[derive(Default)]
struct Tables(Vec<(Number, [f32; 256])>);

impl Tables {
    fn of(&mut self, number: Number) -> &[f32; 256] {
        let at = self.0.iter().position(|(known, _)| *known == number).unwrap_or_else(|| {
            self.0.push((number, number.decode_narrow(std::array::from_fn(|raw| raw as u32))));
            self.0.len() - 1
        });
        &self.0[at].1
    }
}

/// Values below `least` count as zero.
#[target_feature(enable = "avx2,fma,f16c")]
fn read_factor(
    factor: &Factor,
    wave: &Wave,
    least: f32,
    tables: &mut Tables,
    elements: &mut Vec<Factors>,
) -> Sizes {
    match factor.number {
        Number::Float(FloatFormat::F16) => {
            read_with(factor, wave, least, elements, |raw| f16c::widen(cast(raw)))
        }
        Number::Float(FloatFormat::BF16) => read_with(factor, wave, least, elements, |raw| {
            let [first, second] = cast(raw);
            cast([_mm256_slli_epi32::<16>(first), _mm256_slli_epi32::<16>(second)])
        }),
        number @ Number::Float(FloatFormat { bits: ..=8, .. }) => {
            let table = tables.of(number);
            read_with(factor, wave, least, elements, |raw| cast(raw.map(|raw| table[raw as usize % 256])))
        }
        number => read_with(factor, wave, least, elements, |raw| cast(number.decode_narrow(raw))),
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn read_with(
    factor: &Factor,
    wave: &Wave,
    least: f32,
    elements: &mut Vec<Factors>,
    decode: impl Fn([u32; GROUP]) -> [__m256; 2],
) -> Sizes {
    let Factor { register, number, spread, negates, blgp, .. } = *factor;
    let (mut sizes, depth, least_normal) = (Sizes::new(), spread.depth, number.least_normal() as f32);
    elements.resize(spread.lines / 8 * depth, Factors::zeroed());
    for (group, lines) in elements.chunks_exact_mut(2 * depth).enumerate() {
        let (first, second) = lines.split_at_mut(depth);
        for (k, (first, second)) in first.iter_mut().zip(second).enumerate() {
            let (lane, slot) = spread.locate(group * GROUP, k);
            let raw = read(wave, register, layout::b_lane(lane, blgp), slot, number.bits());
            let mut factors = |values: __m256| {
                let size = _mm256_andnot_ps(_mm256_set1_ps(-0.0), values);
                let flushed = _mm256_and_ps(size, _mm256_cmp_ps::<_CMP_LT_OQ>(size, _mm256_set1_ps(least)));
                let flip = _mm256_set1_ps(if negates[k % 2] { -0.0 } else { 0.0 });
                let values = _mm256_xor_ps(values, _mm256_or_ps(flushed, flip));
                sizes.add(values);
                Factors::new(values, least_normal)
            };
            let [low, high] = decode(raw);
            (*first, *second) = (factors(low), factors(high));
        }
    }
    sizes
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn read_addend(Product { addend, .. }: &Product, wave: &Wave, [tile, ..]: &Strip) -> [u32; GROUP] {
    let mut words = match addend.source {
        AddendSource::Registers(first) => read(wave, first, tile.lane, tile.slot, 32),
        AddendSource::Constant(bits) => [bits as u32; GROUP],
    };
    let (clear, flip) = (u32::from(addend.takes_magnitude) << 31, u32::from(addend.negates) << 31);
    for word in &mut words {
        *word = *word & !clear ^ flip;
    }
    words
}

impl Scratch {
    #[target_feature(enable = "avx2,fma,f16c")]
    fn run(&mut self, product: &Product, wave: &mut Wave) -> bool {
        let (mode, strips) = (Mode(wave.scalar(MODE)), strips(product));
        let least = product.least_factor(mode) as f32;
        let a = read_factor(&product.a, wave, least, &mut self.tables, &mut self.a);
        let b = read_factor(&product.b, wave, least, &mut self.tables, &mut self.b);
        self.sums.resize(strips.len(), Zeroable::zeroed());
        let is_done = match product.method {
            Method::Integer { clamp, .. } => self.add_integers(product, wave, clamp || mode.keeps_finite()),
            Method::Fused => {
                self.read_sums(product, wave);
                self.fuse(product);
                self.sums_are_within(FINITE)
            }
            Method::Aligned { adder, step, .. } => {
                self.read_sums(product, wave);
                let is_ordinary = a.are_within(FACTOR_RANGE)
                    && b.are_within(FACTOR_RANGE)
                    && self.sums_are_within(SUM_RANGE);
                if is_ordinary {
                    self.add_aligned(product, adder, step);
                }
                is_ordinary
            }
        };
        if is_done {
            for (sums, [tile, ..]) in self.sums.iter().zip(strips) {
                write::<GROUP>(wave, product.dst, tile.lane, tile.slot, cast(*sums));
            }
        }
        is_done
    }

    #[target_feature(enable = "avx2,fma")]
    fn read_sums(&mut self, product: &Product, wave: &Wave) {
        for (sums, strip) in self.sums.iter_mut().zip(strips(product)) {
            *sums = cast(read_addend(product, wave, strip));
        }
    }

    #[target_feature(enable = "avx2,fma")]
    fn sums_are_within(&self, range: Range<u32>) -> bool {
        let mut sizes = Sizes::new();
        for sums in self.sums.as_flattened() {
            sizes.add(*sums);
        }
        sizes.are_within(range)
    }

    /// Neighbouring steps belong to different sums, so the host can overlap them.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn in_steps<const COUNT: usize>(
        &mut self,
        product: &Product,
        add: impl Fn(Step<COUNT>, __m256) -> __m256,
    ) {
        let steps = product.a.spread.depth / COUNT;
        let (a, b, strips) = (self.a.as_chunks().0, self.b.as_chunks().0, strips(product));
        for step in 0..steps {
            for (sums, [tile, ..]) in self.sums.iter_mut().zip(strips) {
                let (a, lane) = (&a[tile.a_line / 8 * steps + step], Some(tile.a_line % 8));
                for (half, sum) in sums.iter_mut().enumerate() {
                    *sum = add(Step { a, lane, b: &b[(tile.b_line / 8 + half) * steps + step] }, *sum);
                }
            }
        }
    }

    #[target_feature(enable = "avx2,fma")]
    fn fuse(&mut self, product: &Product) {
        match product.a.spread.depth % 4 {
            0 => self.in_steps::<4>(product, |step, sum| step.fused(sum)),
            _ => self.in_steps::<1>(product, |step, sum| step.fused(sum)),
        }
    }

    /// The products of an element add up to less than 2^24, so f32 holds them. False if a sum might saturate.
    #[target_feature(enable = "avx2,fma")]
    fn add_integers(&mut self, product: &Product, wave: &Wave, saturates: bool) -> bool {
        self.sums.fill(Zeroable::zeroed());
        self.fuse(product);
        let mut is_large = 0;
        for (sums, strip) in self.sums.iter_mut().zip(strips(product)) {
            let mut totals: [u32; GROUP] = cast([_mm256_cvttps_epi32(sums[0]), _mm256_cvttps_epi32(sums[1])]);
            for (total, addend) in totals.iter_mut().zip(read_addend(product, wave, strip)) {
                *total = total.wrapping_add(addend);
                is_large |= addend ^ addend << 1;
            }
            *sums = cast(totals);
        }
        !saturates || is_large >> 31 == 0
    }

    #[target_feature(enable = "avx2,fma")]
    fn add_aligned(&mut self, product: &Product, adder: Adder, step: usize) {
        match (adder, step) {
            (Adder::Pairwise { .. }, 2) => self.in_steps::<2>(product, |step, sum| step.pairwise(sum)),
            (Adder::Pairwise { .. }, _) => self.in_steps::<4>(product, |step, sum| step.pairwise(sum)),
            (Adder::Cdna3, 4) => self.in_steps::<4>(product, |step, sum| step.cdna3(sum)),
            (Adder::Cdna3, _) => self.in_steps::<8>(product, |step, sum| step.cdna3(sum)),
            (Adder::Cdna3Float8, _) => self.in_steps::<16>(product, |step, sum| step.cdna3_float8(sum)),
            (Adder::Gfx11, _) => self.in_steps::<2>(product, |step, sum| step.gfx11(sum)),
            (Adder::Gfx12, _) => self.in_steps::<4>(product, |step, sum| step.gfx12::<2>(sum)),
            (Adder::Gfx12Float8, _) => self.in_steps::<8>(product, |step, sum| step.gfx12::<4>(sum)),
        }
    }
}

#[cfg(test)]
mod tests {
    use gfxmatrix_isa::Broadcast;
    use gfxmatrix_testing::Random;

    use super::super::Addend;
    use super::super::layout::Spread;
    use super::*;
    use crate::semantics::float_format::{Rounding, power_of_two};

    const REGISTERS: [i32; 3] = [0, 8, 16];
    const ROUNDS: usize = 400;

    fn product(random: &mut Random, number: Number, depth: usize, method: Method) -> Product {
        let is_float = !number.is_integer();
        let mut flag = || is_float && random.one_in(4);
        let factor = |register, negates| Factor {
            register,
            number,
            spread: Spread::whole(16, depth, 4),
            negates,
            blgp: 0,
            scale: None,
        };
        let result = if is_float { Number::F32 } else { Number::Integer { bits: 32, signed: true } };
        let source = AddendSource::Registers(REGISTERS[2]);
        Product {
            a: factor(REGISTERS[0], [flag(), flag()]),
            b: factor(REGISTERS[1], [false; 2]),
            indices: None,
            addend: Addend { source, number: result, takes_magnitude: flag(), negates: flag() },
            dst: REGISTERS[2],
            result,
            tiles: layout::mfma(16, 1, 4, Broadcast::default()),
            method,
            is_mfma: !flag(),
        }
    }

    /// Fills eight registers. Values in a narrow band and with few bits cancel and tie; those in a wide one lose bits.
    fn fill(random: &mut Random, wave: &mut Wave, first: i32, number: Number, reach: usize) {
        let (centre, band) = (random.below(2 * reach) as i32 - reach as i32, random.pick(&[1, 2, 4, 12, 30]));
        let (zeros, kept, signs) =
            (random.pick(&[1, 2, 9, 99, 99, 99]), random.pick(&[0, 2, 23, 23]), random.below(3));
        let format = if let Number::Float(format) = number { format } else { FloatFormat::F32 };
        for (register, lane) in
            (first..first + 8).flat_map(|register| (0..64).map(move |lane| (register, lane)))
        {
            let mut element = || {
                let fraction = if random.one_in(8) { (1 << kept) - 1 } else { random.below(1 << kept) };
                let size =
                    power_of_two(centre - random.below(band) as i32 - kept) * ((1 << kept) + fraction) as f64;
                let sign = [1.0, -1.0, random.pick(&[1.0, -1.0])][signs];
                format.encode(
                    if random.one_in(zeros) { 0.0 } else { size } * sign,
                    Rounding::TowardZero,
                    true,
                )
            };
            let word = (0..32 / format.bits).fold(0, |word, _| word << format.bits | element()) as u32;
            let any = random.bits() as i32 >> (centre & 3);
            let is_any = number.is_integer() || random.one_in(2000);
            wave.set_vector(register, lane, if is_any { any as u32 } else { word });
        }
    }

    #[test]
    fn it_gives_the_bits_of_the_general_code_or_changes_nothing() {
        let aligned = |adder, step| Method::Aligned { adder, step, format: FloatFormat::F32 };
        let [half, brain, fp8, bf8] =
            [FloatFormat::F16, FloatFormat::BF16, FloatFormat::FP8, FloatFormat::BF8].map(Number::Float);
        let mut forms = vec![(Number::F32, 4, Method::Fused), (Number::Xf32, 8, aligned(Adder::Cdna3, 4))];
        for number in [half, brain] {
            let pairwise = |flushes| Adder::Pairwise { flushes };
            let steps = [
                (pairwise(false), 2),
                (pairwise(true), 4),
                (Adder::Cdna3, 8),
                (Adder::Gfx11, 2),
                (Adder::Gfx12, 4),
            ];
            forms.extend(steps.map(|(adder, step)| (number, 16, aligned(adder, step))));
        }
        for number in [fp8, bf8] {
            forms.extend(
                [(Adder::Cdna3Float8, 16), (Adder::Gfx12Float8, 8)]
                    .map(|(adder, step)| (number, 32, aligned(adder, step))),
            );
        }
        for (bits, signed, clamp) in [(8, false, false), (8, true, true), (4, true, false)] {
            forms.push((Number::Integer { bits, signed }, 64, Method::Integer { step: 8, clamp }));
        }
        let (mut random, mut wave) = (Random(1), Wave::new(0, 64));
        wave.provide_registers(24);
        for (form, (number, depth, method)) in forms.into_iter().enumerate() {
            let mut taken = 0;
            for round in 0..ROUNDS {
                let (product, reach) =
                    (product(&mut random, number, depth, method), random.pick(&[4, 16, 36]));
                fill(&mut random, &mut wave, REGISTERS[0], number, reach);
                fill(&mut random, &mut wave, REGISTERS[1], number, reach);
                fill(&mut random, &mut wave, REGISTERS[2], product.result, 2 * reach);
                wave.set_scalar(MODE, random.pick(&[0xf0, 0xf0, 0, 0x80_00f0]));
                let mut expected = wave.clone();
                if try_run(&product, &mut wave) {
                    product.run(&mut expected);
                    taken += 1;
                }
                assert!(wave.rows == expected.rows, "form {form}, round {round}");
            }
            assert!(taken > ROUNDS / 3 || !Simd::detect().is_wide(), "form {form} was taken {taken} times");
        }
    }
}
