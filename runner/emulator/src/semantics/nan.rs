//! Gives NaN results the same bits on every host. Rust leaves their signs and payloads open.

use half::f16;

use super::float::Float;
use super::{Operands, Type};
use crate::lanes::{ROW_LANES, Row};

/// Quick enough for every result. An infinite f64 counts too.
#[inline(always)]
pub fn may_be_among(kind: Type, [low, high]: &[Row; 2]) -> bool {
    let any = |row: &Row, sign: u32, least: u32| {
        // Adding carries the magnitudes from `least` up into the sign bit.
        row.0.iter().fold(0, |any, word| any | ((word & (sign - 1)) + (sign - least))) & sign != 0
    };
    match kind {
        Type::F16 => any(low, 1 << 15, 0x7c01),
        Type::F32 => any(low, 1 << 31, 0x7f80_0001),
        Type::F64 => any(high, 1 << 31, 0x7ff0_0000),
        _ => false,
    }
}

#[cold]
#[inline(never)]
pub fn may_be_in_lanes(kind: Type, mut results: [Row; 2], lanes: u32) -> bool {
    results.iter_mut().for_each(|row| row.merge(&Row::ZERO, !lanes, u32::MAX));
    may_be_among(kind, &results)
}

/// A NaN result becomes the first NaN source, quieted, or else the default NaN. A subtrahend's sign flips.
#[cold]
#[inline(never)]
pub fn settle(
    kind: Type,
    kinds: &[Type],
    subtrahend: Option<u8>,
    rows: &[Row],
    operands: &Operands,
    mut results: [Row; 2],
) -> [Row; 2] {
    match kind {
        // A conversion has one source, and every host keeps its payload.
        _ if !kinds.contains(&kind) => {}
        Type::F16 => settle_as::<f16>(kinds, subtrahend, rows, operands, &mut results),
        Type::F32 => settle_as::<f32>(kinds, subtrahend, rows, operands, &mut results),
        _ => settle_as::<f64>(kinds, subtrahend, rows, operands, &mut results),
    }
    results
}

fn settle_as<T: Float>(
    kinds: &[Type],
    subtrahend: Option<u8>,
    rows: &[Row],
    operands: &Operands,
    [low, high]: &mut [Row; 2],
) {
    for lane in 0..ROW_LANES {
        let value =
            |low: &Row, high: &Row| T::from_raw(u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32);
        if value(low, high).nan() {
            let sources = (0..).zip(kinds).zip(operands.inputs.map(|at| at.map(usize::from)));
            let mut sources = sources.filter(|((_, kind), _)| **kind == T::TYPE).map(|((index, _), at)| {
                let source = value(&rows[at[0]], &rows[at[usize::from(T::WIDTH == 64)]]);
                T::from_raw(source.raw() ^ if subtrahend == Some(index) { T::SIGN } else { 0 })
            });
            let bits = sources.find(|source| source.nan()).map_or(T::default_nan(), T::quieted).raw();
            (low.0[lane], high.0[lane]) = (bits as u32, (bits >> 32) as u32);
        }
    }
}
