//! `missing-wait` in LDS: a barrier orders only the stores that their waves had waited for.

use super::{LdsAccess, Touch, Word};
use crate::checks::Shared;
use crate::checks::log::Description;
use crate::position::Position;
use crate::{FindingKind, MemoryPlace, lanes};

/// The waves and clocks of the stores that were in flight at the last barrier, and at the coming one.
#[derive(Default)]
pub(super) struct UnwaitedStores {
    pub in_flight: Vec<(u8, u32)>,
    pub arriving: Vec<(u8, u32)>,
}

impl UnwaitedStores {
    pub fn pass_barrier(&mut self) {
        self.in_flight.clear();
        self.in_flight.append(&mut self.arriving);
        self.in_flight.sort_unstable();
    }

    #[inline(never)]
    pub fn check(&self, words: &[Word], lds: &LdsAccess, touch: Touch, shared: &mut Shared) {
        let is_unfinished = |(index, touch): (usize, Touch)| {
            let write = words[index].write;
            let may_meet = write.wave == touch.wave || write.arrives || write.is_atomic && touch.is_atomic;
            let is_in_flight = || self.in_flight.binary_search(&(write.wave, write.clock)).is_ok();
            (!may_meet && write.bytes & touch.bytes != 0 && is_in_flight()).then_some(write)
        };
        let found = lanes::each(lds.access.lanes).find_map(|lane| {
            let offset = lds.transfer.offsets.of(lane);
            let write = touch.by_word(offset, lds.access.bytes).find_map(is_unfinished)?;
            (!lds.writes || !lds.is_silent(lane)).then_some((write, lane, offset))
        });
        let Some((write, lane, offset)) = found else { return };
        if shared.polls.surely_waits(lds.position.pc) || shared.polls.is_atomic(lds.position.pc) {
            return;
        }
        shared.log.report(FindingKind::MissingWait, Position { lane, ..lds.position }, |log| {
            let place = MemoryPlace { buffer: "LDS".to_owned(), offset: offset as i64 };
            let message = format!(
                "{place} is {} after a barrier that wave {} reached with no wait for the store that writes it, at {}",
                if lds.writes { "overwritten" } else { "read" },
                write.wave,
                log.cite("the store", write.pc.into())
            );
            Description { place: Some(place), message }
        });
    }
}
