//! Data-parallel primitives: an instruction's first source comes from other lanes.

use gfxmatrix_isa::{Dpp, DppControl, Instruction};

use super::operand::vector_register;
use super::permutation::Permutation;
use super::{Lowered, Setting, Unsupported};
use crate::lanes::MOST_LANES;
use crate::simd::Simd;
use crate::wave::{DPP_REGISTER, Wave};

pub struct DppOp {
    register: i32,
    words: i32,
    from: Box<Permutation>,
    /// The lanes whose source is beyond their row or the wave.
    stray: u64,
    /// The lanes that the row and bank masks leave.
    writable: u64,
    bound_control: bool,
    fetch_inactive: bool,
}

impl DppOp {
    pub fn lower(instruction: &Instruction, dpp: Dpp, setting: &Setting) -> Lowered<Self> {
        let (mut from, mut stray, mut writable) = ([0; MOST_LANES], 0, 0);
        for lane in 0..setting.wave_size {
            let source = source_lane(dpp.control, lane, setting.has().dpp_across_rows)
                .ok_or_else(|| Unsupported::form(instruction, &format!("DPP control {:x?}", dpp.control)))?;
            from[lane as usize] = source.unwrap_or(lane);
            stray |= u64::from(source.is_none()) << lane;
            writable |= u64::from(dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1) << lane;
        }
        let source = instruction.src[0];
        let Dpp { bound_control, fetch_inactive, .. } = dpp;
        let (register, words) = (vector_register(instruction, source)?, source.words.min(2).into());
        let from = Box::new(Permutation::of(setting.halves(), |lane| from[lane as usize]));
        Ok(Self { register, words, from, stray, writable, bound_control, fetch_inactive })
    }

    #[inline(always)]
    pub fn readers_of_inactive_lanes(&self, wave: &Wave) -> u64 {
        if self.fetch_inactive { 0 } else { self.from.readers_of_inactive(wave, wave.exec() & self.writable) }
    }

    /// Fills `DPP_REGISTER`, and gives the lanes that the instruction writes.
    #[inline(never)]
    pub fn gather(&self, wave: &mut Wave) -> u64 {
        Simd::detect().call(
            #[inline(always)]
            || {
                let (enabled, without) =
                    (wave.exec() & self.writable, self.stray | self.readers_of_inactive_lanes(wave));
                for word in 0..self.words {
                    self.from.apply(wave, [DPP_REGISTER + word, self.register + word], enabled, without);
                }
                if self.bound_control { enabled } else { enabled & !without }
            },
        )
    }
}

/// The outer `None` is an unknown control; the inner one is a source beyond the row or the wave.
fn source_lane(control: DppControl, lane: u32, across_rows: bool) -> Option<Option<u32>> {
    let control = match control {
        DppControl::Eight(selects) => return Some(Some(lane & !7 | selects >> (3 * (lane % 8)) & 7)),
        DppControl::Row(control) => u32::from(control),
    };
    let (row, place, amount) = (lane & !15, lane % 16, control % 16);
    Some(match control {
        0x000..=0x0ff => Some(lane & !3 | control >> (2 * (lane % 4)) & 3),
        0x101..=0x10f => (place + amount < 16).then_some(lane + amount),
        0x111..=0x11f => place.checked_sub(amount).map(|place| row + place),
        0x121..=0x12f => Some(row + (place + 16 - amount) % 16),
        0x130 if across_rows => (lane < 63).then_some(lane + 1),
        0x134 if across_rows => Some((lane + 1) % 64),
        0x138 if across_rows => lane.checked_sub(1),
        0x13c if across_rows => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 if across_rows => row.checked_sub(1),
        0x143 if across_rows => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + amount),
        0x160..=0x16f if !across_rows => Some(lane ^ amount),
        _ => return None,
    })
}
