//! Holds waves of a replay before chosen accesses, and watches for others.

use std::ops::Range;

use super::order::Moment;
use crate::execute::memory::{Access, Kind, Space, Transfer};
use crate::lanes;
use crate::memory::Place;

#[derive(Default)]
pub struct Steering {
    /// Each stops its wave once.
    pub holds: Vec<Moment>,
    pub watch: Option<Watch>,
    /// The first access that the watch has seen, and how many there were.
    pub first_seen: Option<Moment>,
    pub seen: u64,
    /// The launch has used atomics, polls or the clock, so its result may vary with the schedule and be right.
    pub may_vary: bool,
}

pub struct Watch {
    pub space: Space,
    pub place: Place,
    pub waves: Range<u32>,
    pub pc: Option<u32>,
}

impl Steering {
    pub fn holds(&mut self, moment: Moment) -> bool {
        self.holds.extract_if(.., |held| *held == moment).count() > 0
    }

    pub fn observe(&mut self, moment: Moment, pc: u64, access: &Access, transfer: &Transfer) {
        self.may_vary |= access.policy.is_coherent && !matches!(access.kind, Kind::Store { .. });
        let Some(Watch { space, place, waves, pc: wanted }) = &self.watch else { return };
        let touches = |lane| place.offset.wrapping_sub(transfer.offsets.of(lane)) < access.bytes;
        if (*space, place.buffer) == (access.space, transfer.buffer)
            && waves.contains(&moment.wave)
            && wanted.is_none_or(|wanted| wanted == pc as u32)
            && lanes::each(access.lanes).any(touches)
        {
            self.first_seen.get_or_insert(moment);
            self.seen += 1;
        }
    }
}
