//! Conversions and packing. Rust's `as` saturates and maps NaN to zero, as the hardware does.

use half::{bf16, f16};

use super::Table;
use super::bits::pack;
use super::float::Float;
use super::integer::narrow_i16;

pub fn define(table: &mut Table) {
    table.both("cvt_f32_i32", |a: i32| a as f32);
    table.both("cvt_f32_u32", |a: u32| a as f32);
    table.both("cvt_i32_f32", |a: f32| a as i32);
    table.both("cvt_u32_f32", |a: f32| a as u32);
    table.vector("cvt_floor_i32_f32", |a: f32| a.floor() as i32);
    table.vector("cvt_nearest_i32_f32", |a: f32| (a.wide() + 0.5).floor() as i32);
    for byte in 0..4 {
        table.vector(format!("cvt_f32_ubyte{byte}"), move |a: u32| f32::from((a >> (8 * byte)) as u8));
    }

    table.vector("cvt_f64_i32", |a: i32| f64::from(a));
    table.vector("cvt_f64_u32", |a: u32| f64::from(a));
    table.vector("cvt_i32_f64", |a: f64| a as i32);
    table.vector("cvt_u32_f64", |a: f64| a as u32);
    table.vector("cvt_f64_f32", |a: f32| f64::from(a));
    table.vector("cvt_f32_f64", |a: f64| a as f32);

    table.both("cvt_f16_f32", f16::from_f32);
    table.both("cvt_f32_f16", f16::to_f32);
    table.scalar("cvt_hi_f32_f16", |a: u32| f16::from_bits((a >> 16) as u16).to_f32());
    table.vector("cvt_f16_i16", |a: i16| f16::from_f32(a.into()));
    table.vector("cvt_f16_u16", |a: u16| f16::from_f32(a.into()));
    table.vector("cvt_i16_f16", |a: f16| a.to_f32() as i16);
    table.vector("cvt_u16_f16", |a: f16| a.to_f32() as u16);
    table.vector("cvt_i32_i16", |a: i16| i32::from(a));
    table.vector("cvt_u32_u16", |a: u16| u32::from(a));
    table.vector("cvt_f32_bf16", |a: u16| f32::from_bits(u32::from(a) << 16));

    table.vector("pack_b32_f16", |a: f16, b: f16| pack(a.to_bits(), b.to_bits()));
    table.both("cvt_pk_rtz_f16_f32", |a: f32, b: f32| pack(half_toward_zero(a), half_toward_zero(b)));
    table.vector("cvt_pk_f16_f32", |a: f32, b: f32| {
        pack(f16::from_f32(a).to_bits(), f16::from_f32(b).to_bits())
    });
    table.vector("cvt_pk_bf16_f32", |a: f32, b: f32| {
        pack(bf16::from_f32(a).to_bits(), bf16::from_f32(b).to_bits())
    });
    saturating_pairs(table);
    normalized(table);
}

fn saturating_pairs(table: &mut Table) {
    table.vector("cvt_pk_u16_u32", |a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16));
    table.vector("cvt_pk_i16_i32", |a, b| pack(narrow_i16(a) as u16, narrow_i16(b) as u16));
    table.vector("cvt_pk_u16_f32", |a: f32, b: f32| pack(a as u16, b as u16));
    table.vector("cvt_pk_i16_f32", |a: f32, b: f32| pack(a as i16 as u16, b as i16 as u16));
    let bytes =
        |pair: [i32; 2], least: i32| u16::from_le_bytes(pair.map(|a| a.clamp(least, least + 255) as u8));
    table.vector("sat_pk_u8_i16", move |a: i32| bytes([a << 16 >> 16, a >> 16], 0));
    for (kind, least) in [("u8", 0), ("i8", -128)] {
        table.vector(format!("ashr_pk_{kind}_i32"), move |a: i32, b: i32, count: u32| {
            bytes([a.wrapping_shr(count), b.wrapping_shr(count)], least)
        });
    }
}

/// From 0 to 1, or from -1 to 1, onto the whole range of 16 bits.
fn normalized(table: &mut Table) {
    for (kind, least, steps) in [("u16", 0.0, u16::MAX.into()), ("i16", -1.0, f64::from(i16::MAX))] {
        let step = move |a: f64| (a.clamp(least, 1.0) * steps).round_ties_even() as i32 as u16;
        let name = |form: &str, source: &str| format!("cvt_{form}_{kind}_{source}");
        table.vector(name("norm", "f16"), move |a: f16| step(a.wide()));
        table.vector(name("pk_norm", "f16"), move |a: f16, b: f16| pack(step(a.wide()), step(b.wide())));
        table.vector(name("pk_norm", "f32"), move |a: f32, b: f32| pack(step(a.wide()), step(b.wide())));
    }
}

fn half_toward_zero(value: f32) -> u16 {
    let nearest = f16::from_f32(value);
    nearest.to_bits() - u16::from(nearest.to_f32().abs() > value.abs())
}
