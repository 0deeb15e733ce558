//! What atomic instructions leave in memory.

use half::{bf16, f16};

use super::Lane;
use super::bits::pack;
use super::float::{max_number, min_number};

/// From the old value, the operand and the second operand, gives the new value.
pub type Update = fn(u64, u64, u64) -> u64;

macro_rules! typed {
    ($kind:ty, $function:expr) => {
        |old, operand, _| Lane::raw($function(<$kind>::from_raw(old), <$kind>::from_raw(operand)))
    };
}

/// `operation` and `kind` are the parts of a mnemonic: `max` and `i32`, say. Values arrive zero-extended.
pub fn update(operation: &str, kind: &str) -> Option<Update> {
    Some(match (operation, kind) {
        ("add", "f32") => typed!(f32, |a, b| a + b),
        ("add", "f64") => typed!(f64, |a, b| a + b),
        ("min" | "fmin", "f32") | ("fmin", "b32") => typed!(f32, min_number),
        ("max" | "fmax", "f32") | ("fmax", "b32") => typed!(f32, max_number),
        ("min" | "fmin", "f64") | ("fmin", "b64") => typed!(f64, min_number),
        ("max" | "fmax", "f64") | ("fmax", "b64") => typed!(f64, max_number),
        ("pk_add", "f16") => {
            |old, operand, _| halves(old, operand, |a, b| (f16::from_bits(a) + f16::from_bits(b)).to_bits())
        }
        ("pk_add", "bf16") => {
            |old, operand, _| halves(old, operand, |a, b| (bf16::from_bits(a) + bf16::from_bits(b)).to_bits())
        }
        (_, "f32" | "f64") => return None,
        ("min", "i32") | ("smin", "b32") => typed!(i32, i32::min),
        ("max", "i32") | ("smax", "b32") => typed!(i32, i32::max),
        ("min", "i64") | ("smin", "b64") => typed!(i64, i64::min),
        ("max", "i64") | ("smax", "b64") => typed!(i64, i64::max),
        ("min" | "umin", _) => typed!(u64, u64::min),
        ("max" | "umax", _) => typed!(u64, u64::max),
        ("add", _) => typed!(u64, u64::wrapping_add),
        ("sub", _) => typed!(u64, u64::wrapping_sub),
        ("rsub", _) => |old, operand, _| operand.wrapping_sub(old),
        ("csub" | "sub_clamp", _) => typed!(u64, u64::saturating_sub),
        ("cond_sub", _) => |old, operand, _| old.checked_sub(operand).unwrap_or(old),
        ("and", _) => |old, operand, _| old & operand,
        ("or", _) => |old, operand, _| old | operand,
        ("xor", _) => |old, operand, _| old ^ operand,
        ("mskor", _) => |old, clear, set| old & !clear | set,
        ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", _) => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        ("swap" | "wrxchg" | "storexchg", _) => |_, new, _| new,
        ("cmpswap" | "cmpstore", _) => |old, new, expected| if old == expected { new } else { old },
        ("cmpst", _) => |old, expected, new| if old == expected { new } else { old },
        _ => return None,
    })
}

fn halves(a: u64, b: u64, add: fn(u16, u16) -> u16) -> u64 {
    pack(add(a as u16, b as u16), add((a >> 16) as u16, (b >> 16) as u16)).into()
}
