//! Shows the lines that workgroups share to the schedule's own checks on order, with the waits, fences and barriers
//! that bear on them. Whatever those object to is a doubt.
//!
//! They see less than under the schedule. That can only hide order from them, and so make them object more.

use gfxmatrix_isa::Opcode;

use super::doubt::{Doubt, require};
use crate::checks::{DeviceChecks, Footprint, LaunchChecks, LaunchState, WaveChecks};
use crate::dispatch::Dispatch;
use crate::execute::Op;
use crate::execute::control::{Maintenance, Wait};
use crate::execute::memory::MemoryOp;
use crate::module::Code;
use crate::position::WaveId;
use crate::{Checks, FindingKind};

/// What is followed on a device with these checks. Only a run with `stale-read` has caches.
pub fn followed(checks: Checks) -> Checks {
    use FindingKind::{FineGrainedAtomic, GlobalRace, MissingWait, StaleRead};
    let chosen = [StaleRead, MissingWait, FineGrainedAtomic].into_iter().filter(|kind| checks.has(*kind));
    chosen.fold(Checks::NONE.with(GlobalRace), Checks::with)
}

/// Ends the checks of an attempt, and gives the footprint of the shared lines.
pub fn conclude(
    checks: &mut DeviceChecks,
    mut state: LaunchState,
    (dispatch, code): (&Dispatch, &Code),
) -> Result<Option<Footprint>, Doubt> {
    let (footprint, suspects) = (state.footprint.take(), state.take_suspects(dispatch));
    checks.end_launch(state, dispatch, code);
    require(checks.take_findings().is_empty() && suspects.is_empty()).map(|()| footprint)
}

/// What the checks know of a resident workgroup.
#[derive(Clone, Copy)]
struct Slot {
    /// They hear of a workgroup only once it touches a shared line.
    started: Option<u64>,
    /// Nor of a barrier with nothing before it.
    has_news: bool,
}

pub struct HandOvers<'a> {
    checks: LaunchChecks<'a>,
    slots: Vec<Slot>,
    workgroup: u64,
    pub wave: WaveId,
    /// The executing instruction's address, opcode and lanes, once it has touched a shared line.
    instruction: Option<(u64, Opcode, u64)>,
}

impl<'a> HandOvers<'a> {
    pub fn new(checks: LaunchChecks<'a>) -> Self {
        let wave = WaveId { slot: 0, index: 0 };
        Self { checks, slots: Vec::new(), workgroup: 0, wave, instruction: None }
    }

    pub fn turn_to(&mut self, slot: usize, workgroup: u64) {
        self.slots.resize(self.slots.len().max(slot + 1), Slot { started: None, has_news: false });
        (self.wave.slot, self.workgroup) = (slot, workgroup);
    }

    #[inline(always)]
    fn has_started(&self) -> bool {
        self.slots[self.wave.slot].started == Some(self.workgroup)
    }

    pub fn of_wave(&mut self) -> WaveChecks<'_, 'a> {
        if !self.has_started() {
            self.checks.start_workgroup(self.wave.slot, self.workgroup);
        }
        self.slots[self.wave.slot] = Slot { started: Some(self.workgroup), has_news: true };
        let mut checks = self.checks.for_wave(self.wave);
        self.instruction.into_iter().for_each(|(pc, opcode, exec)| checks.enter(pc, opcode, exec));
        checks
    }

    /// Call for each part of an instruction that goes to shared lines.
    pub fn start_access(&mut self, instruction: (u64, Opcode, u64)) {
        if self.instruction.replace(instruction).is_none() {
            self.of_wave().starts_access();
        }
    }

    #[inline(always)]
    pub fn wait(&mut self, wait: Wait) {
        if self.has_started() {
            self.of_wave().wait(wait);
        }
    }

    /// Other workgroups cannot count on it to refresh the caches that they share with this one.
    #[inline(always)]
    pub fn maintain(&mut self, maintenance: Maintenance, is_fence: bool) {
        if self.has_started() {
            self.of_wave().maintain(maintenance, is_fence);
        }
    }

    #[inline(always)]
    pub fn pass_barrier(&mut self) {
        if self.has_started() && std::mem::take(&mut self.slots[self.wave.slot].has_news) {
            self.checks.barrier_released(self.wave.slot);
        }
    }

    #[inline(always)]
    pub fn end_wave(&mut self) {
        if self.has_started() {
            self.checks.wave_ended(self.wave);
        }
    }

    /// `routes` are the lanes that went to each space.
    #[inline(never)]
    pub fn end_access(&mut self, op: &Op, access: &MemoryOp, routes: [u64; 3]) -> Result<(), Doubt> {
        if self.instruction.is_none() {
            return Ok(());
        }
        self.of_wave().issued(op, access, routes);
        self.instruction = None;
        require(!self.checks.has_objection())
    }
}
