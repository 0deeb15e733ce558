//! Conversions and packing. Rust's `as` saturates and maps NaN to zero, as the hardware does.

use gfxmatrix_isa::Opcode::*;
use half::{bf16, f16};

use super::bits::pack;
use super::float::Float;
use super::float_format::{FloatFormat, Rounding};
use super::integer::narrow_i16;
use super::{Table, v};

pub fn define(table: &mut Table) {
    table.both([S_CVT_F32_I32, V_CVT_F32_I32], |a: i32| a as f32);
    table.both([S_CVT_F32_U32, V_CVT_F32_U32], |a: u32| a as f32);
    table.both([S_CVT_I32_F32, V_CVT_I32_F32], |a: f32| a as i32);
    table.both([S_CVT_U32_F32, V_CVT_U32_F32], |a: f32| a as u32);
    table.vector(V_CVT_FLOOR_I32_F32, |a: f32| a.floor() as i32);
    table.vector(V_CVT_NEAREST_I32_F32, |a: f32| (a.wide() + 0.5).floor() as i32);
    for byte in 0..4 {
        table.vector(v(&format!("cvt_f32_ubyte{byte}")), move |a: u32| f32::from((a >> (8 * byte)) as u8));
    }

    table.vector(V_CVT_F64_I32, |a: i32| f64::from(a));
    table.vector(V_CVT_F64_U32, |a: u32| f64::from(a));
    table.vector(V_CVT_I32_F64, |a: f64| a as i32);
    table.vector(V_CVT_U32_F64, |a: f64| a as u32);
    table.vector(V_CVT_F64_F32, |a: f32| f64::from(a));
    table.vector(V_CVT_F32_F64, |a: f64| a as f32);

    table.both([S_CVT_F16_F32, V_CVT_F16_F32], f16::from_host);
    table.both([S_CVT_F32_F16, V_CVT_F32_F16], f16::host);
    table.shortcut(V_CVT_F16_F32, |a: f32| a);
    table.shortcut(V_CVT_F32_F16, |a: f32| a);
    table.scalar(S_CVT_HI_F32_F16, |a: u32| f16::from_bits((a >> 16) as u16).host());
    table.vector(V_CVT_F16_I16, |a: i16| f16::from_host(a.into()));
    table.vector(V_CVT_F16_U16, |a: u16| f16::from_host(a.into()));
    table.vector(V_CVT_I16_F16, |a: f16| a.host() as i16);
    table.vector(V_CVT_U16_F16, |a: f16| a.host() as u16);
    table.vector(V_CVT_I32_I16, |a: i16| i32::from(a));
    table.vector(V_CVT_U32_U16, |a: u16| u32::from(a));
    table.vector(V_CVT_F32_BF16, |a: u16| f32::from_bits(u32::from(a) << 16));

    table.vector(V_PACK_B32_F16, |a: f16, b: f16| pack(a.to_bits(), b.to_bits()));
    table.both(
        [S_CVT_PK_RTZ_F16_F32, V_CVT_PK_RTZ_F16_F32],
        #[inline(always)]
        |a: f32, b: f32| pack(half_toward_zero(a), half_toward_zero(b)),
    );
    table.vector(V_CVT_PK_F16_F32, |a: f32, b: f32| {
        pack(f16::from_host(a).to_bits(), f16::from_host(b).to_bits())
    });
    table.vector(V_CVT_PK_BF16_F32, |a: f32, b: f32| {
        pack(bf16::from_f32(a).to_bits(), bf16::from_f32(b).to_bits())
    });
    for (opcode, format) in [(V_CVT_PK_F16_F32, FloatFormat::F16), (V_CVT_PK_BF16_F32, FloatFormat::BF16)] {
        let finite = move |a: f32| format.encode(a.into(), Rounding::Nearest, true) as u16;
        table.variant(opcode, super::Variant::Finite, move |a: f32, b: f32| pack(finite(a), finite(b)));
    }
    table.vector(V_PRNG_B32, next_random);
    saturating_pairs(table);
    normalized(table);
}

/// The shift register that feeds stochastic rounding.
pub fn next_random(state: u32) -> u32 {
    state << 1 ^ if state >> 31 == 0 { 0 } else { 197 }
}

fn saturating_pairs(table: &mut Table) {
    table.vector(V_CVT_PK_U16_U32, |a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16));
    table.vector(V_CVT_PK_I16_I32, |a, b| pack(narrow_i16(a) as u16, narrow_i16(b) as u16));
    table.vector(V_CVT_PK_U16_F32, |a: f32, b: f32| pack(a as u16, b as u16));
    table.vector(V_CVT_PK_I16_F32, |a: f32, b: f32| pack(a as i16 as u16, b as i16 as u16));
    let bytes =
        |pair: [i32; 2], least: i32| u16::from_le_bytes(pair.map(|a| a.clamp(least, least + 255) as u8));
    table.vector(V_SAT_PK_U8_I16, move |a: i32| bytes([a << 16 >> 16, a >> 16], 0));
    for (kind, least) in [("u8", 0), ("i8", -128)] {
        table.vector(v(&format!("ashr_pk_{kind}_i32")), move |a: i32, b: i32, count: u32| {
            bytes([a.wrapping_shr(count), b.wrapping_shr(count)], least)
        });
    }
}

/// From 0 to 1, or from -1 to 1, onto the whole range of 16 bits.
fn normalized(table: &mut Table) {
    for (kind, least, steps) in [("u16", 0.0, u16::MAX.into()), ("i16", -1.0, f64::from(i16::MAX))] {
        let step = move |a: f64| (a.clamp(least, 1.0) * steps).round_ties_even() as i32 as u16;
        let name = |form: &str, source: &str| v(&format!("cvt_{form}_{kind}_{source}"));
        table.vector(name("norm", "f16"), move |a: f16| step(a.wide()));
        table.vector(name("pk_norm", "f16"), move |a: f16, b: f16| pack(step(a.wide()), step(b.wide())));
        table.vector(name("pk_norm", "f32"), move |a: f32, b: f32| pack(step(a.wide()), step(b.wide())));
    }
}

#[inline(always)]
fn half_toward_zero(value: f32) -> u16 {
    let nearest = f16::from_host(value);
    nearest.to_bits() - u16::from(nearest.host().abs() > value.abs())
}
