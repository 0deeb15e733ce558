//! Conversions of f16 without a branch or a call, so that a loop over them becomes vector instructions.
//! They give the bits of the `half` crate's, which asks the processor for its features at every value.

use half::f16;

use crate::lanes::Row;
use crate::simd::Simd;

const INFINITY: i32 = 0x7f80_0000;
/// How far the exponent fields of the two formats are apart.
const REBIAS: i32 = (127 - 15) << 23;
const LEAST_NORMAL: i32 = REBIAS + (1 << 23);
/// From here to 1, the steps of f32 are those of f16's subnormal values.
const HALF: f32 = 0.5;

#[inline(always)]
pub fn to_f32(value: f16) -> f32 {
    let magnitude = i32::from(value.to_bits()) & 0x7fff;
    let subnormal = (magnitude as f32 * (1.0 / 16_777_216.0)).to_bits() as i32;
    let number = if magnitude < 0x400 { subnormal } else { (magnitude << 13) + REBIAS };
    let special = if magnitude >= 0x7c00 { INFINITY } else { 0 };
    let quiet = if magnitude > 0x7c00 { 1 << 22 } else { 0 };
    f32::from_bits((number | special | quiet) as u32 | (u32::from(value.to_bits()) & 0x8000) << 16)
}

#[inline(always)]
pub fn from_f32(value: f32) -> f16 {
    let magnitude = value.abs().to_bits() as i32;
    let subnormal = (value.abs() + HALF).to_bits().wrapping_sub(HALF.to_bits()) as i32;
    let normal = (magnitude - REBIAS + 0xfff + (magnitude >> 13 & 1)) >> 13;
    let number = if magnitude < LEAST_NORMAL { subnormal } else { normal.min(0x7c00) };
    let nan = if magnitude > INFINITY { 0x200 | magnitude >> 13 & 0x3ff } else { 0 };
    f16::from_bits(((number | nan) as u32 | value.to_bits() >> 16 & 0x8000) as u16)
}

#[inline(always)]
pub fn from_f64(value: f64) -> f16 {
    // Rounding to odd on the way through f32 keeps the second rounding from seeing a false tie.
    const BEYOND: u64 = (1 << 29) - 1;
    let bits = value.to_bits();
    from_f32(f64::from_bits((bits | ((bits & BEYOND) + BEYOND)) & !BEYOND) as f32)
}

/// The low half of each word, as an f32.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub fn widen_row(row: &Row, simd: Simd) -> Row {
    if simd.is_wide() {
        #[cfg(target_arch = "x86_64")]
        {
            let [first, second] = bytemuck::cast(*row);
            // SAFETY: a wide `Simd` has seen AVX2 and F16C.
            return bytemuck::cast(unsafe { [f16c::widen(first), f16c::widen(second)] });
        }
    }
    Row(row.0.map(|word| to_f32(f16::from_bits(word as u16)).to_bits()))
}

#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub fn narrow_row(row: &Row, simd: Simd) -> Row {
    if simd.is_wide() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a wide `Simd` has seen AVX2 and F16C.
        return bytemuck::cast(unsafe { f16c::narrow(bytemuck::cast(*row)) });
    }
    Row(row.0.map(|word| from_f32(f32::from_bits(word)).to_bits().into()))
}

#[cfg(target_arch = "x86_64")]
pub mod f16c {
    use std::arch::x86_64::*;

    /// The low half of each word.
    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    pub fn widen([first, second]: [__m256i; 2]) -> [__m256; 2] {
        let low = _mm256_set1_epi32(0xffff);
        let packed = _mm256_packus_epi32(_mm256_and_si256(first, low), _mm256_and_si256(second, low));
        let [first, second] = bytemuck::cast(_mm256_permute4x64_epi64::<0b11_01_10_00>(packed));
        [_mm256_cvtph_ps(first), _mm256_cvtph_ps(second)]
    }

    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    pub fn narrow([a, b, c, d]: [__m256; 4]) -> [__m256i; 4] {
        let words = |values| _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(values));
        [words(a), words(b), words(c), words(d)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_and_every_tie_converts_as_in_the_half_crate() {
        for half in (0..=u16::MAX).map(f16::from_bits) {
            assert_eq!(to_f32(half).to_bits(), half.to_f32().to_bits());
        }
        for top in 0..1 << 20 {
            for single in [0, 1, 0xfff].map(|rest| f32::from_bits(top << 12 | rest)) {
                assert_eq!(from_f32(single).to_bits(), f16::from_f32(single).to_bits());
            }
        }
    }

    #[test]
    fn an_f64_is_rounded_once() {
        for below in 0..0x7bff {
            let [low, high] = [below, below + 1].map(|bits| f16::from_bits(bits).to_f64());
            let tie = (low + high) / 2.0;
            let rounded = [tie.next_down(), tie, tie.next_up()].map(|value| from_f64(value).to_bits());
            assert_eq!(rounded, [below, below + below % 2, below + 1]);
        }
    }
}
