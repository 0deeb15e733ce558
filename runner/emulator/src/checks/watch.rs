//! The checks that follow a wave only after a rare instruction: `hazard`, `inactive-lane` and the diagnosis.
//! Until then they cost it nothing.

use gfxmatrix_isa::Instruction;

use super::WaveChecks;
use super::defined_registers::{InactiveReads, InactiveValues};
use super::diagnosis::{Ballots, Halves};
use super::log::{Description, Log};
use crate::FindingKind;
use crate::execute::Op;
use crate::hazards::Timer;
use crate::lanes;
use crate::registers::RegisterSet;
use crate::wave::Wave;

/// What is being followed in one wave.
#[derive(Default)]
pub struct Watch {
    /// Instructions that a later one may follow too soon, with their addresses.
    recent: Vec<(u64, Instruction, Timer)>,
    pub(super) inactive: InactiveValues,
    pub(super) halves: Halves,
}

/// What the waves of a launch have shown.
#[derive(Default)]
pub struct Watched {
    pub(super) inactive_reads: InactiveReads,
    pub(super) ballots: Ballots,
}

impl Watched {
    pub fn report(&mut self, log: &mut Log) {
        std::mem::take(&mut self.ballots).report(log);
    }
}

impl Watch {
    pub fn follows_any(&self, registers: &RegisterSet) -> bool {
        !self.recent.is_empty()
            || self.inactive.may_be_undefined(registers)
            || self.halves.are_among(registers)
    }

    fn is_idle(&self) -> bool {
        self.recent.is_empty() && self.inactive.is_empty() && self.halves.is_empty()
    }
}

impl WaveChecks<'_, '_> {
    #[cold]
    pub(super) fn watch(&mut self, op: &Op, wave: &mut Wave) {
        if let Some(mut watch) = self.state.watch.take() {
            if watch.follows_any(&op.touched) {
                self.check_recent(&mut watch, &op.instruction, wave);
                self.follow_inactive(&mut watch.inactive, op, wave);
                self.follow_halves(&mut watch.halves, op, wave);
            }
            self.state.watch = Some(watch).filter(|watch| !watch.is_idle());
        }
        if op.may_start_hazard
            && let Some(timer) = Timer::start(&op.instruction, self.shared.dispatch.model.isa)
        {
            self.state.watch.get_or_insert_default().recent.push((self.pc, op.instruction.clone(), timer));
        }
        if op.is_watched {
            self.check_mark(&op.instruction, wave);
            self.note_inactive_reads(op, wave);
        }
    }

    fn check_recent(&mut self, watch: &mut Watch, next: &Instruction, wave: &Wave) {
        let (isa, position) = (self.shared.dispatch.model.isa, self.position(lanes::first(wave.exec())));
        watch.recent.retain_mut(|(pc, first, timer)| match timer.advance(first, next, isa) {
            Ok(later) => later.map(|later| *timer = later).is_some(),
            Err(violation) => {
                self.shared.log.report(FindingKind::Hazard, position, |log| Description {
                    place: None,
                    message: violation.describe(first, &log.cite("the earlier instruction", *pc), next, isa),
                });
                false
            }
        });
    }
}
