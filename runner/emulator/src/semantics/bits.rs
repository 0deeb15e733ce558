//! Vector moves, logic, shifts and bit fields.

use super::Table;
use crate::lanes::low_bits;

pub fn define(table: &mut Table) {
    table.vector("mov_b16", |a: u16| a);
    table.vector("mov_b32", |a: u32| a);
    table.vector("mov_b64", |a: u64| a);
    table.bitwise("mov_b32", |a: u32| a);
    table.bitwise("mov_b64", |a: u64| a);
    table.vector("cndmask_b16", |a: u16, b: u16, take_b: bool| if take_b { b } else { a });
    table.vector("cndmask_b32", |a: u32, b: u32, take_b: bool| if take_b { b } else { a });
    logic(table);
    shifts(table);
    fields(table);
}

fn logic(table: &mut Table) {
    table.vector("not_b16", |a: u16| !a);
    table.vector("and_b16", |a: u16, b: u16| a & b);
    table.vector("or_b16", |a: u16, b: u16| a | b);
    table.vector("xor_b16", |a: u16, b: u16| a ^ b);
    table.vector("not_b32", |a: u32| !a);
    table.vector("and_b32", |a: u32, b: u32| a & b);
    table.vector("or_b32", |a: u32, b: u32| a | b);
    table.vector("xor_b32", |a: u32, b: u32| a ^ b);
    table.vector("xnor_b32", |a: u32, b: u32| !(a ^ b));
    table.vector("or3_b32", |a: u32, b: u32, c: u32| a | b | c);
    table.vector("xor3_b32", |a: u32, b: u32, c: u32| a ^ b ^ c);
    table.vector("and_or_b32", |a: u32, b: u32, c: u32| a & b | c);
    table.vector("bfi_b32", |mask: u32, a: u32, b: u32| mask & a | !mask & b);
    table.vector("bitop3_b32", by_truth_table);
    table.vector("bitop3_b16", |a: u16, b: u16, c: u16, truth: u32| {
        by_truth_table(a.into(), b.into(), c.into(), truth) as u16
    });
}

fn shifts(table: &mut Table) {
    table.vector("lshlrev_b16", |count: u16, a: u16| a.wrapping_shl(count.into()));
    table.vector("lshrrev_b16", |count: u16, a: u16| a.wrapping_shr(count.into()));
    table.vector("ashrrev_i16", |count: u16, a: i16| a.wrapping_shr(count.into()));
    table.vector("lshlrev_b32", |count: u32, a: u32| a.wrapping_shl(count));
    table.vector("lshrrev_b32", |count: u32, a: u32| a.wrapping_shr(count));
    table.vector("ashrrev_i32", |count: u32, a: i32| a.wrapping_shr(count));
    table.vector("lshlrev_b64", |count: u32, a: u64| a.wrapping_shl(count));
    table.vector("lshrrev_b64", |count: u32, a: u64| a.wrapping_shr(count));
    table.vector("ashrrev_i64", |count: u32, a: i64| a.wrapping_shr(count));
    table.vector("lshl_or_b32", |a: u32, count: u32, c: u32| a.wrapping_shl(count) | c);
    table.vector("alignbit_b32", |high: u32, low: u32, count: u32| (join(high, low) >> (count & 31)) as u32);
    table.vector("alignbyte_b32", |high: u32, low: u32, count: u32| {
        (join(high, low) >> (8 * (count & 3))) as u32
    });
}

fn fields(table: &mut Table) {
    table.vector("bfe_u32", |a: u32, low: u32, count: u32| a.wrapping_shr(low) & low_bits(count & 31) as u32);
    table.vector("bfe_i32", |a: i32, low: u32, count: u32| {
        sign_extend(a.wrapping_shr(low).into(), count & 31) as i32
    });
    table.both("bfm_b32", |count: u32, low: u32| (low_bits(count & 31) as u32).wrapping_shl(low));
    table.vector("bfrev_b32", u32::reverse_bits);
    table.vector("bcnt_u32_b32", |a: u32, b: u32| a.count_ones().wrapping_add(b));
    table.vector("ffbh_u32", |a: u32| position(a != 0, a.leading_zeros()));
    table.vector("ffbl_b32", |a: u32| position(a != 0, a.trailing_zeros()));
    table.vector("ffbh_i32", |a: i32| position(a != a >> 31, (a ^ a >> 31).leading_zeros()));
    table.vector("prng_b32", |a: i32| a << 1 ^ a >> 31 & 197);
    table.vector("perm_b32", permute_bytes);
    table.vector("mbcnt_lo_u32_b32", |mask: u32, b: u32, lane: u32| {
        (mask & low_bits(lane) as u32).count_ones().wrapping_add(b)
    });
    table.vector("mbcnt_hi_u32_b32", |mask: u32, b: u32, lane: u32| {
        (mask & (low_bits(lane) >> 32) as u32).count_ones().wrapping_add(b)
    });
}

pub fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Bit searches give -1 when they find nothing.
pub fn position(found: bool, position: u32) -> u32 {
    if found { position } else { u32::MAX }
}

/// A field of no bits is zero.
pub fn sign_extend(value: i64, bits: u32) -> i64 {
    let unused = 64 - bits.min(64);
    if bits == 0 { 0 } else { value << unused >> unused }
}

#[inline(always)]
fn by_truth_table(a: u32, b: u32, c: u32, truth: u32) -> u32 {
    let row = |index: u32| 0u32.wrapping_sub(truth >> index & 1);
    let choose = |by: u32, clear: u32, set: u32| by & set | !by & clear;
    let with_c = |first| choose(c, row(first), row(first + 1));
    choose(a, choose(b, with_c(0), with_c(2)), choose(b, with_c(4), with_c(6)))
}

fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = join(high, low).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        index @ 0..8 => bytes[index],
        half @ 8..12 => (bytes[2 * (half - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}
