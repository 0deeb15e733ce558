//! Comparisons of whole rows. Left to itself, LLVM peels their first lane off and makes them several times as slow.
#![cfg_attr(target_arch = "x86_64", expect(unsafe_code))]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use crate::lanes::{ROW_LANES, Row};
use crate::simd::Simd;

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn vectors(row: &Row) -> &[__m256i; 4] {
    bytemuck::cast_ref(row)
}

/// Whether each lane is its step past the first.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn follows_steps(row: &Row, steps: &Row, simd: Simd) -> bool {
    #[cfg(target_arch = "x86_64")]
    if simd.is_wide() {
        // SAFETY: a wide `Simd` has seen AVX2, and these instructions touch no memory.
        return unsafe {
            let (first, mut errors) = (_mm256_set1_epi32(row.0[0] as i32), _mm256_setzero_si256());
            for (values, steps) in vectors(row).iter().zip(vectors(steps)) {
                errors = _mm256_or_si256(errors, _mm256_xor_si256(_mm256_sub_epi32(*values, *steps), first));
            }
            _mm256_testz_si256(errors, errors) != 0
        };
    }
    (0..ROW_LANES).all(|lane| row.0[lane].wrapping_sub(steps.0[lane]) == row.0[0])
}

/// A bit for each lane.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn differing(one: &Row, other: &Row, simd: Simd) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if simd.is_wide() {
        let mut equal = 0;
        for (octet, (one, other)) in vectors(one).iter().zip(vectors(other)).enumerate() {
            // SAFETY: as above.
            equal |= unsafe { _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(*one, *other))) }
                << (8 * octet);
        }
        return !equal as u32;
    }
    (0..ROW_LANES).fold(0, |lanes, lane| lanes | u32::from(one.0[lane] != other.0[lane]) << lane)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_odd_lane_is_noticed() {
        let steps = Row::word_offsets(ROW_LANES);
        for (simd, lane) in [Simd::PORTABLE, Simd::detect()]
            .into_iter()
            .flat_map(|it| (0..ROW_LANES).map(move |lane| (it, lane)))
        {
            let even = Row(steps.0.map(|step| step + 100));
            let mut odd = even;
            odd.0[lane] ^= 1 << lane;
            assert!(follows_steps(&even, &steps, simd) && !follows_steps(&odd, &steps, simd));
            assert_eq!(differing(&even, &odd, simd), 1 << lane);
        }
    }
}
