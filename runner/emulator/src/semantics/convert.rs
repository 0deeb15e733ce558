//! Conversions and packing. Rust's `as` saturates and maps NaN to zero, as the hardware does.

use half::{bf16, f16};

use super::Table;
use super::bits::pack;
use super::float::Float;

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
    table.vector("cvt_pk_u16_u32", |a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16));
    table.vector("cvt_pk_i16_i32", |a: i32, b: i32| {
        let narrow = |value: i32| value.clamp(i16::MIN.into(), i16::MAX.into()) as u16;
        pack(narrow(a), narrow(b))
    });
}

fn half_toward_zero(value: f32) -> u16 {
    let nearest = f16::from_f32(value);
    nearest.to_bits() - u16::from(nearest.to_f32().abs() > value.abs())
}
