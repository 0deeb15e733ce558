//! `barrier`: waves of one workgroup that meet at different barrier instructions, and never get back in step.
//!
//! Hardware only counts arrivals. Kernels use that to give waves different roles, or to run some a phase behind
//! the others, and then every wave passes equally many barriers, or ends once its role is done. A wave is out of
//! step if it comes late to the barrier that another passed last, so that the other has ended by then.

use super::log::{Description, Log};
use crate::position::Position;
use crate::{FindingKind, lanes};

/// The masks are sets of waves.
#[derive(Default)]
pub struct Barriers {
    /// The first wave to arrive since the barrier last opened, and all that have.
    first: Option<Position>,
    arrived: u64,
    /// The first two waves that met at different instructions, and all that have been in such a round.
    apart: Option<[Position; 2]>,
    is_round_mixed: bool,
    mixed: u64,
    ended: u64,
    arrivals: [u32; 32],
    /// The instruction at which each wave last arrived.
    last: [u64; 32],
    is_uneven: bool,
}

impl Barriers {
    pub fn arrive(&mut self, position: Position) {
        self.arrived |= 1 << position.wave;
        self.arrivals[position.wave] = self.arrivals[position.wave].saturating_add(1);
        self.last[position.wave] = position.pc;
        let first = *self.first.get_or_insert(position);
        if first.pc != position.pc {
            self.is_round_mixed = true;
            // The earlier instruction is reported whichever wave came first, so that schedules agree.
            self.apart.get_or_insert(if first.pc < position.pc {
                [first, position]
            } else {
                [position, first]
            });
        }
        self.mixed |= if self.is_round_mixed { self.arrived } else { 0 };
        self.look_for_late_waves();
    }

    fn look_for_late_waves(&mut self) {
        self.is_uneven |= lanes::each(self.mixed & self.ended).any(|ended| {
            lanes::each(self.mixed)
                .any(|wave| self.last[wave] == self.last[ended] && self.arrivals[wave] > self.arrivals[ended])
        });
    }

    pub fn open(&mut self) {
        (self.first, self.arrived, self.is_round_mixed) = (None, 0, false);
    }

    pub fn end_wave(&mut self, wave: usize, log: &mut Log) {
        self.ended |= 1 << wave;
        self.look_for_late_waves();
        self.report_if_uneven(log);
    }

    pub fn report_if_uneven(&mut self, log: &mut Log) {
        let Some([here, there]) = self.apart.take_if(|_| self.is_uneven) else { return };
        (self.mixed, self.is_uneven) = (0, false);
        log.report(FindingKind::Barrier, here, |log| Description {
            place: None,
            message: format!(
                "waves pass different numbers of barriers: wave {} waits at this one while wave {} waits at \
                 another, at {}",
                here.wave,
                there.wave,
                log.cite("the other barrier", there.pc)
            ),
        });
    }

    pub fn first_pc(&self) -> u64 {
        self.first.map_or(0, |position| position.pc)
    }
}
