//! The rules of `summation` for f32 sums of ordinary size, in eight lanes of 32 bits.
//!
//! Factors must be zero or within `FACTOR_RANGE`, and the first sum zero or within `SUM_RANGE`. Then every
//! product is an exact f32, nothing overflows or underflows, and each aligned sum fits an i32.

use std::arch::x86_64::{
    __m256 as Floats, __m256i as Ints, _mm256_add_epi32 as add, _mm256_add_ps as add_floats,
    _mm256_and_si256 as and, _mm256_andnot_si256 as and_not, _mm256_castps_si256 as bits,
    _mm256_castsi256_ps as from_bits, _mm256_cmpeq_epi32 as equal, _mm256_cmpgt_epi32 as greater,
    _mm256_cvtepi32_ps as to_float, _mm256_cvttps_epi32 as truncate, _mm256_floor_ps, _mm256_fmadd_ps as fma,
    _mm256_max_epi32 as max, _mm256_min_epi32 as min, _mm256_min_epu32, _mm256_mul_ps as mul,
    _mm256_or_si256 as or, _mm256_set1_epi32 as splat, _mm256_set1_ps as splat_float, _mm256_slli_epi32,
    _mm256_sllv_epi32 as shift_left, _mm256_srai_epi32, _mm256_srav_epi32 as shift_right,
    _mm256_sub_epi32 as sub, _mm256_xor_si256 as xor,
};
use std::ops::Range;

use crate::lanes::{ROW_LANES, Row};

/// The bits of the magnitudes.
pub const FACTOR_RANGE: Range<u32> = ONE - (32 << 23)..ONE + (32 << 23);
pub const SUM_RANGE: Range<u32> = ONE - (64 << 23)..ONE + (64 << 23);
const ONE: u32 = 127 << 23;

/// Exponents have no bias, and stand where an f32 has its own.
const fn power(exponent: i32) -> i32 {
    exponent << 23
}

/// Whatever this is added to, it stays below the exponent of any product that is not zero.
const OF_ZERO: i32 = power(-128);
/// Aligning to this drops no bit of any sum.
const LEAST_TOP: i32 = power(-100);

/// The extremes among the magnitudes of floats, zeros apart.
pub struct Sizes {
    least_less_one: Ints,
    most: Ints,
}

impl Sizes {
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn new() -> Self {
        Self { least_less_one: splat(-1), most: splat(0) }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn add(&mut self, values: Floats) {
        let sizes = and(bits(values), splat(i32::MAX));
        self.least_less_one = _mm256_min_epu32(self.least_less_one, sub(sizes, splat(1)));
        self.most = max(self.most, sizes);
    }

    #[inline]
    pub fn are_within(&self, range: Range<u32>) -> bool {
        let [least, most]: [[u32; 8]; 2] = bytemuck::cast([self.least_less_one, self.most]);
        let is_within = |lane: usize| (least[lane] >= range.start - 1) & (most[lane] < range.end);
        (0..8).fold(true, |all, lane| all & is_within(lane))
    }
}

/// A factor in each lane.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Factors {
    values: Floats,
    exponents: Ints,
}

impl Factors {
    /// Of a format with this least normal value.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn new(values: Floats, least_normal: f32) -> Self {
        let own = exponent(values);
        let least = max(own, exponent(splat_float(least_normal)));
        let is_zero = equal(own, splat(power(-127)));
        Self { values, exponents: or(and_not(is_zero, least), and(is_zero, splat(OF_ZERO))) }
    }

    /// One lane's, in all lanes.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn broadcast(&self, lane: usize) -> Self {
        let [values, exponents]: &[[i32; 8]; 2] = bytemuck::cast_ref(self);
        Self { values: from_bits(splat(values[lane % 8])), exponents: splat(exponents[lane % 8]) }
    }
}

/// What a step multiplies: each lane of `b` by this lane of `a`, or else by its own.
#[derive(Clone, Copy)]
pub struct Step<'a, const COUNT: usize> {
    pub a: &'a [Factors; COUNT],
    pub lane: Option<usize>,
    pub b: &'a [Factors; COUNT],
}

/// A whole number of steps of 2^(`top` - 24).
#[derive(Clone, Copy)]
struct Aligned {
    count: Ints,
    top: Ints,
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn exponent(values: Floats) -> Ints {
    sub(and(bits(values), splat(power(255))), splat(power(127)))
}

/// `values` × 2^(`more` - `less`)
#[inline]
#[target_feature(enable = "avx2,fma")]
fn scaled(values: Floats, more: i32, less: Ints) -> Floats {
    mul(values, from_bits(sub(splat(power(127 + more)), less)))
}

/// `count` × 2^(`top` - 24)
#[inline]
#[target_feature(enable = "avx2,fma")]
fn unaligned(count: Floats, top: Ints) -> Floats {
    mul(count, from_bits(add(top, splat(power(127 - 24)))))
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn floor(values: Floats) -> Ints {
    truncate(_mm256_floor_ps(values))
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn signs(values: Ints) -> Ints {
    _mm256_srai_epi32::<31>(values)
}

impl Aligned {
    /// How many bits coarser the steps of a higher `top` are.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn distance(self, top: Ints) -> Ints {
        _mm256_srai_epi32::<23>(sub(top, self.top))
    }

    /// In those steps, rounded down.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn below(self, top: Ints) -> Ints {
        shift_right(self.count, self.distance(top))
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn cdna3(self, sum: Floats) -> Floats {
        let top = max(self.top, exponent(sum));
        let whole = add(self.below(top), floor(scaled(sum, 24, top)));
        // The products keep eight more bits. Only one of the two shifts has a count that is not zero.
        let (distance, eight) = (self.distance(top), splat(8));
        let nearer = min(distance, eight);
        let fraction = shift_right(shift_left(self.count, sub(eight, nearer)), sub(distance, nearer));
        // The total keeps 32 bits. Where it has over 34, the others are zeros.
        let excess = min(_mm256_srai_epi32::<24>(xor(whole, signs(whole))), splat(2));
        let byte = splat(255);
        let fraction = and(fraction, and(shift_left(byte, excess), byte));
        // Both parts are exact as floats, so the total is rounded once.
        let (high, low) = (and_not(byte, whole), or(_mm256_slli_epi32::<8>(and(whole, byte)), fraction));
        unaligned(fma(to_float(low), splat_float(1.0 / 256.0), to_float(high)), top)
    }
}

impl<const COUNT: usize> Step<'_, COUNT> {
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn a(self, k: usize) -> Factors {
        if let Some(lane) = self.lane { self.a[k].broadcast(lane) } else { self.a[k] }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn product(self, k: usize) -> Floats {
        mul(self.a(k).values, self.b[k].values)
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn exponents(self, k: usize) -> Ints {
        add(self.a(k).exponents, self.b[k].exponents)
    }

    /// Of `N` products, every `stride`th from `first` on.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn aligned_sum<const N: usize, const FLOORS: bool>(self, first: usize, stride: usize) -> Aligned {
        let (mut count, mut top) = (splat(0), splat(LEAST_TOP));
        for at in 0..N {
            top = max(top, self.exponents(first + at * stride));
        }
        for at in 0..N {
            let term = scaled(self.product(first + at * stride), 24, top);
            count = add(count, if FLOORS { floor(term) } else { truncate(term) });
        }
        Aligned { count, top }
    }

    /// This one holds for all values.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn fused(self, mut sum: Floats) -> Floats {
        for k in 0..COUNT {
            sum = fma(self.a(k).values, self.b[k].values, sum);
        }
        sum
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn pairwise(self, sum: Floats) -> Floats {
        let mut products = splat_float(0.0);
        for pair in 0..COUNT / 2 {
            products = add_floats(products, add_floats(self.product(2 * pair), self.product(2 * pair + 1)));
        }
        add_floats(sum, products)
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn cdna3(self, sum: Floats) -> Floats {
        self.aligned_sum::<COUNT, false>(0, 1).cdna3(sum)
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn cdna3_float8(self, sum: Floats) -> Floats {
        let (even, odd) = (self.aligned_sum::<8, false>(0, 2), self.aligned_sum::<8, false>(1, 2));
        let top = max(even.top, odd.top);
        let is_small = greater(sub(top, splat(power(25))), exponent(sum));
        Aligned { count: add(even.below(top), odd.below(top)), top }
            .cdna3(from_bits(and_not(is_small, bits(sum))))
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn gfx11(self, sum: Floats) -> Floats {
        let products = max(max(self.exponents(0), self.exponents(1)), splat(LEAST_TOP));
        let top = max(products, sub(exponent(sum), splat(power(2))));
        let mut count = truncate(scaled(sum, 24, top));
        for term in [self.product(0), self.product(1)] {
            let excess = sub(signs(bits(term)), signs(bits(sum)));
            count = add(count, add(truncate(scaled(term, 24, top)), excess));
        }
        let is_anything = greater(top, splat(OF_ZERO + power(32)));
        unaligned(to_float(and(count, is_anything)), top)
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn gfx12<const GROUP: usize>(self, sum: Floats) -> Floats {
        let first = self.aligned_sum::<GROUP, true>(0, 1);
        let second = if COUNT > GROUP {
            self.aligned_sum::<GROUP, true>(GROUP, 1)
        } else {
            Aligned { count: splat(0), ..first }
        };
        let own = exponent(sum);
        let top = max(max(first.top, second.top), sub(own, splat(power(2))));
        let kept = and_not(greater(sub(top, splat(power(24))), own), floor(scaled(sum, 24, top)));
        unaligned(to_float(add(kept, add(first.below(top), second.below(top)))), top)
    }
}

/// A row of dot products with one step each, unless some value is out of range.
#[target_feature(enable = "avx2,fma")]
pub fn dot<const COUNT: usize>(
    factors: &[[[f32; ROW_LANES]; 2]; COUNT],
    least_normals: [f32; 2],
    addends: &[f32; ROW_LANES],
    is_gfx11: bool,
) -> Option<Row> {
    let (mut factor_sizes, mut sum_sizes) = (Sizes::new(), Sizes::new());
    let mut sums: [Floats; ROW_LANES / 8] = bytemuck::cast(*addends);
    for (part, sum) in sums.iter_mut().enumerate() {
        let mut both = [[bytemuck::Zeroable::zeroed(); COUNT]; 2];
        for (source, own) in both.iter_mut().enumerate() {
            for (own, pair) in own.iter_mut().zip(factors) {
                let values = bytemuck::cast::<[f32; 8], _>(pair[source].as_chunks().0[part]);
                factor_sizes.add(values);
                *own = Factors::new(values, least_normals[source]);
            }
        }
        sum_sizes.add(*sum);
        let step = Step { a: &both[0], lane: None, b: &both[1] };
        *sum = if is_gfx11 && COUNT == 2 { step.gfx11(*sum) } else { step.gfx12::<COUNT>(*sum) };
    }
    (factor_sizes.are_within(FACTOR_RANGE) && sum_sizes.are_within(SUM_RANGE)).then(|| bytemuck::cast(sums))
}
