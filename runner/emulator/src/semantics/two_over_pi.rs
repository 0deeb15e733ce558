//! The table look-up that reduces large arguments of f64 sines and cosines.

use super::float::Float;

/// The first 1201 bits of the fraction 2/π.
#[rustfmt::skip]
const BITS: [u64; 19] = [
    0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041, 0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0, 0x0649_2eea_09d1_921c, 0xfe1d_eb1c_b129_a73e, 0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41, 0x3991_d639_8353_39f4, 0x9c84_5f8b_bdf9_283b, 0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f, 0x6d36_7ecf_27cb_09b7, 0x4f46_3f66_9e5f_ea2d, 0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea, 0x6bfb_5fb1_1f8d_5d08, 0x5603_3046_fc7b_0000,
];
const SEGMENT_BITS: usize = 53;
/// From this biased exponent on, leading bits would only add whole turns, and are skipped.
const SKIPS_FROM: i32 = 1077;
/// From this one on, results are scaled up so that they do not underflow.
const SCALES_FROM: i32 = 1968;

/// The 53 bits numbered `index`, among those that matter when 2/π is multiplied by `argument`.
pub fn segment(argument: f64, index: u32) -> f64 {
    let skipped = (index % 32) as usize * SEGMENT_BITS + (argument.exponent() - SKIPS_FROM).max(0) as usize;
    let word = |index: usize| u128::from(BITS.get(index).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    let boost = if argument.exponent() >= SCALES_FROM { 128 } else { 0 };
    ((window >> (128 - SEGMENT_BITS)) as u64 as f64).scaled(boost - (skipped + SEGMENT_BITS) as i32)
}
