//! Dot products over the elements of a word.
//!
//! The float ones take and give raw bits, because neither MODE's rounding nor its denormal fields reach them.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Arithmetic, Opcode};

use super::float_format::{FloatFormat, Rounding};
use super::float16::widen_row;
use super::function::{Definition, Signature};
use super::summation::{Adder, Lanes, Summation, Term, WIDTH};
use super::{Operands, Table, Type, Variant, v};
use crate::lanes::{ROW_LANES, Row};
use crate::simd::Simd;

/// The modifiers of a dot product, which arrive as its fourth source. Bit `n` of a mask is source `n`'s.
#[derive(Clone, Copy)]
pub struct DotControl {
    /// For the low and the high half. In the `iu` forms, the first says which sources are signed.
    pub negates: [u8; 2],
    /// Which half stands as the low one, and as the high one.
    pub selects: [u8; 2],
    /// As gfx11 does it, and otherwise as gfx12.
    is_gfx11: bool,
    /// A subnormal f32 addend or result counts as zero.
    flushes: bool,
}

impl DotControl {
    pub fn plain(arithmetic: Arithmetic) -> Self {
        let flushes = !matches!(arithmetic, Arithmetic::Gfx12 | Arithmetic::Gfx1250);
        Self { negates: [0; 2], selects: [0, 7], is_gfx11: arithmetic == Arithmetic::Gfx11, flushes }
    }

    pub fn bits(self) -> u32 {
        let masks: u32 = bytemuck::cast([self.negates, self.selects]);
        masks | u32::from(self.is_gfx11) << 6 | u32::from(self.flushes) << 7
    }

    #[inline(always)]
    fn from_bits(bits: u32) -> Self {
        let [negates, selects] = bytemuck::cast(bits & 0x0707_0707);
        Self { negates, selects, is_gfx11: bits >> 6 & 1 != 0, flushes: bits >> 7 & 1 != 0 }
    }

    /// Where an element starts. Those narrower than a half move with their half.
    #[inline(always)]
    fn place(self, source: usize, index: u32, bits: u32) -> u32 {
        16 * u32::from(self.selects[(index * bits / 16) as usize] >> source & 1) + index * bits % 16
    }
}

pub fn define(table: &mut Table) {
    for (kinds, signed) in [("u32_u", Some(0)), ("i32_i", Some(3)), ("i32_iu", None)] {
        integer::<16>(table, v(&format!("dot2_{kinds}16")), signed);
        integer::<8>(table, v(&format!("dot4_{kinds}8")), signed);
        integer::<4>(table, v(&format!("dot8_{kinds}4")), signed);
    }
    use FloatFormat as F;
    let float = |a, b, format| FloatDot { factors: [a, b], format, saturates: false };
    float(F::F16, F::F16, F::F32).define::<2>(table, V_DOT2_F32_F16, Variant::Plain);
    float(F::BF16, F::BF16, F::F32).define::<2>(table, V_DOT2_F32_BF16, Variant::Plain);
    float(F::F16, F::F16, F::F16).define::<2>(table, V_DOT2_F16_F16, Variant::Plain);
    FloatDot { saturates: true, ..float(F::F16, F::F16, F::F16) }.define::<2>(
        table,
        V_DOT2_F16_F16,
        Variant::Finite,
    );
    float(F::BF16, F::BF16, F::BF16).define::<2>(table, V_DOT2_BF16_BF16, Variant::Plain);
    float(F::FP8, F::FP8, F::F32).define::<4>(table, V_DOT4_F32_FP8_FP8, Variant::Plain);
    float(F::FP8, F::BF8, F::F32).define::<4>(table, V_DOT4_F32_FP8_BF8, Variant::Plain);
    float(F::BF8, F::FP8, F::F32).define::<4>(table, V_DOT4_F32_BF8_FP8, Variant::Plain);
    float(F::BF8, F::BF8, F::F32).define::<4>(table, V_DOT4_F32_BF8_BF8, Variant::Plain);
}

/// Defines an operation on whole rows, which reads its modifiers once.
fn over_rows(
    table: &mut Table,
    (opcode, variant): (Option<Opcode>, Variant),
    sum_bits: u32,
    apply: impl Fn([&Row; 3], DotControl) -> Row + Send + Sync + 'static,
) {
    let inputs: &[Type] =
        if sum_bits == 16 { &[Type::B32, Type::B32, Type::B16, Type::B32] } else { &[Type::B32; 4] };
    let simd = table.simd;
    let run = Box::new(move |rows: &mut [Row], operands: &Operands, lanes| {
        simd.call(
            #[inline(always)]
            || {
                let row = |source: usize| &rows[usize::from(operands.inputs[source][0])];
                let sums = apply([row(0), row(1), row(2)], DotControl::from_bits(row(3).0[0]));
                rows[usize::from(operands.output[0])].merge(&sums, lanes, u32::MAX);
                0
            },
        )
    });
    let signature = Signature { inputs, value: Some(inputs[2]), has_flag: false };
    table.insert_vector(opcode, variant, Definition { signature, run, is_bitwise: false });
}

/// `signed` is a mask of sources, unless the instruction's modifiers give that.
fn integer<const BITS: u32>(table: &mut Table, opcode: Option<Opcode>, signed: Option<u8>) {
    let signed_sum = signed != Some(0);
    let range = if signed_sum { [i32::MIN, i32::MAX].map(i64::from) } else { [0, u32::MAX.into()] };
    for (variant, [least, most]) in [(Variant::Plain, [i64::MIN, i64::MAX]), (Variant::Saturating, range)] {
        over_rows(
            table,
            (opcode, variant),
            32,
            #[inline(always)]
            move |[a, b, c], control| {
                let signed = signed.unwrap_or(control.negates[0]);
                let widen = |word: u32, sign: u32| i64::from(word ^ sign).wrapping_sub(sign.into());
                let mut sums = [0; ROW_LANES];
                for (sum, c) in sums.iter_mut().zip(&c.0) {
                    *sum = widen(*c, u32::from(signed_sum) << 31);
                }
                for index in 0..32 / BITS {
                    let factor = |word: u32, source: usize| {
                        let sign = i32::from(signed >> source & 1) << (BITS - 1);
                        let raw = (word >> control.place(source, index, BITS) & ((1 << BITS) - 1)) as i32;
                        i64::from((raw ^ sign).wrapping_sub(sign))
                    };
                    for ((sum, a), b) in sums.iter_mut().zip(&a.0).zip(&b.0) {
                        *sum = sum.wrapping_add(factor(*a, 0).wrapping_mul(factor(*b, 1)));
                    }
                }
                let mut row = Row::ZERO;
                row.0.iter_mut().zip(sums).for_each(|(word, sum)| *word = sum.max(least).min(most) as u32);
                row
            },
        );
    }
}

#[derive(Clone, Copy)]
struct FloatDot {
    factors: [FloatFormat; 2],
    format: FloatFormat,
    saturates: bool,
}

/// Of the elements that start at bit `place`, with their signs cleared and then flipped if the flags say so.
#[inline(always)]
fn values(
    row: &Row,
    format: FloatFormat,
    place: u32,
    [clears, flips]: [bool; 2],
    simd: Simd,
) -> [f32; ROW_LANES] {
    let (clear, flip) = (u32::from(clears) << (format.bits - 1), u32::from(flips) << (format.bits - 1));
    let mut row = *row;
    row.update(|word| word >> place & !clear ^ flip);
    match format {
        FloatFormat::F32 => {}
        FloatFormat::BF16 => row.update(|word| word << 16),
        FloatFormat::F16 => row = widen_row(&row, simd),
        _ => row.update(|word| format.decode_narrow(word).to_bits()),
    }
    bytemuck::cast(row)
}

impl FloatDot {
    fn define<const COUNT: usize>(self, table: &mut Table, opcode: Opcode, variant: Variant) {
        let simd = table.simd;
        over_rows(
            table,
            (Some(opcode), variant),
            self.format.bits,
            #[inline(always)]
            move |rows, control| self.apply::<COUNT>(rows, control, simd),
        );
    }

    #[inline(always)]
    #[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
    fn apply<const COUNT: usize>(self, rows: [&Row; 3], control: DotControl, simd: Simd) -> Row {
        let Self { factors: formats, format, saturates } = self;
        let negates = |index: usize, source: usize| control.negates[index] >> source & 1 != 0;
        let mut factors = [[[0.0; ROW_LANES]; 2]; COUNT];
        for (index, pair) in factors.iter_mut().enumerate() {
            for (source, factor) in pair.iter_mut().enumerate() {
                let place = control.place(source, index as u32, 32 / COUNT as u32);
                *factor = values(
                    rows[source],
                    formats[source],
                    place,
                    [false, COUNT == 2 && negates(index, source)],
                    simd,
                );
            }
        }
        // The high half's `neg` bit takes the addend's magnitude.
        let addends = values(rows[2], format, 0, [negates(1, 2), negates(0, 2)], simd);
        if simd.is_wide() && format == FloatFormat::F32 {
            #[cfg(target_arch = "x86_64")]
            {
                let least_normals = formats.map(|format| format.least_normal() as f32);
                // SAFETY: a wide `Simd` has seen AVX2 and FMA.
                let sums = unsafe {
                    super::summation_avx2::dot(&factors, least_normals, &addends, control.is_gfx11)
                };
                if let Some(sums) = sums {
                    return sums;
                }
            }
        }
        // Of the factors, only bf16 has values that small.
        let least = |flushes: bool| if flushes { FloatFormat::F32.least_normal() } else { 0.0 };
        let (least_factor, least_sum) = (least(control.is_gfx11), least(control.flushes));
        let mut row = Row::ZERO;
        for (part, words) in row.0.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            let own = |all: &[f32; ROW_LANES]| Lanes::widened(all.as_chunks().0[part]);
            let (mut terms, mut size) = ([Term::ZERO; COUNT], Lanes::splat(0.0));
            for (term, [a, b]) in terms.iter_mut().zip(&factors) {
                *term = Term::factor(own(a), formats[0].least_normal(), least_factor)
                    * Term::factor(own(b), formats[1].least_normal(), least_factor);
                size = size + term.value;
            }
            let (addend, may_be_huge) = (own(&addends).flushed(least_sum), !size.is_finite());
            let sums = if COUNT == 4 {
                Summation { adder: Adder::Gfx12Float8, format, saturates }.step(&terms, addend, may_be_huge)
            } else if control.is_gfx11 {
                Summation { adder: Adder::Gfx11, format, saturates }.step(&terms, addend, may_be_huge)
            } else {
                Summation { adder: Adder::Gfx12, format, saturates }.step(&terms, addend, may_be_huge)
            };
            let Lanes([a, b, c, d]) = sums.flushed(least_sum);
            *words = match format.bits {
                32 => {
                    [(a as f32).to_bits(), (b as f32).to_bits(), (c as f32).to_bits(), (d as f32).to_bits()]
                }
                _ => [a, b, c, d].map(|sum| format.encode(sum, Rounding::Nearest, false) as u32),
            };
        }
        row
    }
}
