//! Shows each of one wave's instructions and accesses to the checks that need it.

use gfxmatrix_isa::{Format, Opcode};

use super::caches::CachePath;
use super::defined_registers::Taint;
use super::log::{Description, global_extent, memory_place};
use super::order::Moment;
use super::races::LdsAccess;
use super::{GroupState, Shared, WaveState};
use crate::FindingKind::{GlobalRace, MissingWait, OutOfBounds, Race, Uninitialized};
use crate::execute::control::{Control, Maintenance, Wait};
use crate::execute::memory::{
    Access, Counter, Data, Global, Kind, MemoryOp, Observer, Space, Spaces, StagedOp, Transfer,
};
use crate::execute::{Action, Op};
use crate::lanes;
use crate::memory::Memory;
use crate::position::{Position, WaveId};
use crate::registers::RegisterSet;
use crate::wave::Wave;

pub struct WaveChecks<'a, 'l> {
    pub(super) shared: &'a mut Shared<'l>,
    pub(super) group: &'a mut GroupState,
    pub(super) state: &'a mut WaveState,
    pub(super) id: WaveId,
    pub(super) pc: u64,
    pub(super) opcode: Option<Opcode>,
    pub(super) exec: u64,
    /// The current load has got out-of-date bytes.
    pub(super) was_stale: bool,
    /// The current memory instruction touches a register with undefined bits.
    pub(super) taint: Option<Taint>,
    /// The lanes of the current buffer store that hold a value from an inactive lane, and its origin.
    pub(super) inactive_store: Option<(u64, Option<u64>)>,
}

impl<'a, 'l> WaveChecks<'a, 'l> {
    pub(super) fn new(
        shared: &'a mut Shared<'l>,
        group: &'a mut GroupState,
        state: &'a mut WaveState,
        id: WaveId,
    ) -> Self {
        Self {
            shared,
            group,
            state,
            id,
            pc: 0,
            opcode: None,
            exec: 0,
            was_stale: false,
            taint: None,
            inactive_store: None,
        }
    }

    pub(super) fn position(&self, lane: usize) -> Position {
        Position { pc: self.pc, workgroup: self.group.id, wave: self.id.index, lane }
    }

    /// In a scalar access the "lanes" are words, so the first active lane stands for them.
    pub(super) fn position_in(&self, access: &Access, lane: usize) -> Position {
        self.position(if access.policy.is_scalar { lanes::first(self.exec) } else { lane })
    }

    pub(super) fn cache_path(&self) -> CachePath {
        self.group.cache_path
    }

    /// Says whether the wave may go on. A replay may hold it instead.
    #[inline(always)]
    pub fn starts_access(&mut self) -> bool {
        if let Some(steering) = self.shared.steering.as_mut() {
            let now = self.group.order.now(self.id.index);
            if steering.holds(Moment { clock: now.clock.saturating_add(1), ..now }) {
                return false;
            }
        }
        self.group.order.tick(self.id.index);
        true
    }

    fn follows_waits(&self) -> bool {
        self.shared.enabled.has(MissingWait) || self.shared.enabled.has(GlobalRace)
    }

    fn clock(&self) -> u32 {
        self.group.order.clock(self.id.index)
    }

    /// Whether an instruction that touches these registers must be shown to `before`, even if it is only ALU.
    #[inline(always)]
    pub fn follows_any(&self, registers: &RegisterSet) -> bool {
        self.state.waits.awaits_any(registers)
            || self.state.defined.may_be_undefined(registers)
            || self.state.replays.are_possible()
            || self.state.watch.as_ref().is_some_and(|watch| watch.follows_any(registers))
    }

    /// Names the instruction that is executing.
    #[inline(always)]
    pub fn enter(&mut self, pc: u64, opcode: Opcode, exec: u64) {
        (self.pc, self.opcode, self.exec, self.taint, self.inactive_store) =
            (pc, Some(opcode), exec, None, None);
    }

    /// Leaves the wave's registers as it found them.
    #[inline(always)]
    pub fn before(&mut self, op: &Op, wave: &mut Wave, global: &Global) {
        self.enter(wave.pc, op.instruction.opcode, wave.exec());
        if self.state.waits.awaits_any(&op.touched) {
            self.check_wait(op, wave);
        }
        if op.is_watched || self.state.watch.is_some() {
            self.watch(op, wave);
        }
        if self.shared.follows_replays {
            self.follow_replays(op, wave);
        }
        if self.state.defined.may_be_undefined(&op.touched) {
            self.follow_undefined(op, wave, global.exclusive());
        }
        match &op.action {
            Action::Control(Control::Wait(wait)) => self.wait(*wait),
            Action::Control(control) => {
                if is_scalar_query(op) && self.shared.enabled.has(MissingWait) {
                    self.state.waits.issue_sync(op, self.pc);
                }
                self.before_control(control, wave)
            }
            Action::Alu(_)
                if op.instruction.format == Format::Lds && self.shared.enabled.has(MissingWait) =>
            {
                self.state.waits.issue_permute(op, self.pc);
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn wait(&mut self, wait: Wait) {
        self.state.waits.retire(wait);
        self.group.order.tick(self.id.index);
        self.group.order.waited(self.id.index, self.state.waits.waited_stores(), wait.stores == Some(0));
        if !self.group.in_flight.is_empty() {
            self.land_waited_transfers();
        }
    }

    /// It is a fence, unless the wave has unfinished stores.
    pub fn maintain(&mut self, maintenance: Maintenance, is_fence: bool) {
        self.state.waits.issue_maintenance();
        self.group.order.waited(self.id.index, 0, is_fence);
        if maintenance.writes_back {
            self.group.order.wrote_back(self.id.index);
        }
        self.note_invalidation(maintenance);
        let cache_path = self.cache_path();
        self.shared.caches.iter_mut().for_each(|caches| caches.maintain(cache_path, maintenance));
    }

    #[inline(never)]
    fn before_control(&mut self, control: &Control, wave: &Wave) {
        match *control {
            Control::Maintain(maintenance) => {
                self.maintain(maintenance, !self.state.waits.has_unfinished_stores())
            }
            Control::Barrier { signal: true, .. } => self.arriving(),
            Control::Branch { target, .. } if target <= wave.pc => {
                self.shared.livelock.at_loop_edge(self.id, wave)
            }
            // A branch too far for its encoding is a computed jump.
            Control::Link { target: Some(_), .. } => self.shared.livelock.at_loop_edge(self.id, wave),
            Control::Clock { .. } => {
                self.shared.steering.iter_mut().for_each(|steering| steering.may_vary = true);
                self.shared.livelock.disturb()
            }
            _ => {}
        }
    }

    /// At the workgroup's barrier.
    pub fn arriving(&mut self) {
        let position = self.position(lanes::first(self.exec));
        self.group.barriers.arrive(position);
        self.group.races.arrive(self.id.index, self.state.waits.lds_stores());
        self.shared.livelock.passed_barrier(self.id);
    }

    pub fn issued_staged(&mut self, op: &Op, staged: &StagedOp) {
        if self.follows_waits() {
            self.state.waits.issue_staged(op, staged, (self.pc, self.clock()));
            self.land_waited_transfers();
        }
    }

    #[inline(always)]
    pub fn issued(&mut self, op: &Op, access: &MemoryOp, routes: [u64; 3]) {
        if self.follows_waits() {
            let counts_stores_apart = self.shared.dispatch.model.isa.capabilities().store_counter;
            self.state.waits.issue(op, access, routes, counts_stores_apart, (self.pc, self.clock()));
        }
    }

    #[inline(always)]
    fn follows_buffer(&self, transfer: &Transfer) -> bool {
        self.shared.follows_order && !self.shared.own_buffers.contains(&transfer.buffer)
    }

    #[inline(always)]
    fn steer(&mut self, access: &Access, transfer: &Transfer) {
        if let Some(steering) = self.shared.steering.as_mut() {
            steering.observe(self.group.order.now(self.id.index), self.pc, access, transfer);
        }
    }

    #[inline(always)]
    pub fn loaded_global(&mut self, access: &Access, transfer: &mut Transfer, memory: &Memory, wave: &Wave) {
        self.was_stale = false;
        self.leave_footprint(access, transfer, memory, false);
        self.read_through_caches(access, transfer, memory, wave);
        if self.follows_buffer(transfer) {
            self.follow_load(access, transfer, memory, wave);
        }
    }

    #[inline(always)]
    pub fn storing_global(&mut self, access: &Access, transfer: &Transfer, memory: &Memory) {
        let cache_path = self.cache_path();
        self.leave_footprint(access, transfer, memory, true);
        if access.is_atomic() {
            self.check_grain(access, transfer, memory);
        }
        self.shared.caches.iter_mut().for_each(|caches| caches.store(cache_path, access, transfer, memory));
        if self.follows_buffer(transfer) {
            self.follow_store(access, transfer, memory);
        }
    }

    /// Compilers hoist only the loads of variables, which all lanes read at one address.
    #[inline(always)]
    fn is_discarded(&mut self, access: &Access, transfer: &Transfer, wave: &Wave) -> bool {
        let Some(last) = access.lanes.checked_ilog2() else { return false };
        transfer.offsets.of(lanes::first(access.lanes)) == transfer.offsets.of(last as usize)
            && self.shared.enabled.has(Race)
            && self.shared.dispatch.waves_per_workgroup() > 1
            && self.shared.polls.is_discarded(self.pc, wave, u64::MAX)
    }

    fn check_race(&mut self, access: &Access, transfer: &Transfer, spaces: &Spaces, writes: bool) {
        let access = LdsAccess {
            access,
            transfer,
            lds: spaces.lds,
            memory: spaces.global.exclusive(),
            writes,
            position: self.position(0),
        };
        let is_background = access.access.policy.background.is_some() && self.shared.enabled.has(MissingWait);
        if is_background || !self.group.in_flight.is_empty() {
            self.check_in_flight(&access);
        }
        self.group.races.check(&access, &mut self.group.order, self.shared);
    }
}

/// A clock or an id that arrives as a scalar load does.
#[inline(always)]
pub fn is_scalar_query(op: &Op) -> bool {
    use Opcode::*;
    matches!(
        op.instruction.opcode,
        S_MEMTIME | S_MEMREALTIME | S_GET_WAVEID_IN_WORKGROUP | S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64
    )
}

impl Observer for WaveChecks<'_, '_> {
    fn is_lds_marker(&mut self, address: u32) -> bool {
        self.shared.lds_markers.explain(self.pc, address)
    }

    fn dropped(&mut self, access: &Access, place: Option<(usize, i64)>, spaces: &Spaces) {
        if !access.is_staged() {
            self.define_dropped(access);
        }
        let Some((buffer, offset)) = place else { return };
        let position = self.position_in(access, lanes::first(access.lanes));
        self.shared.log.report(OutOfBounds, position, |_| {
            let place = memory_place(spaces.global.exclusive(), access.space, buffer, offset);
            let verb = match access.kind {
                Kind::Load { .. } => "read",
                Kind::Store { .. } => "write",
                Kind::Atomic { .. } => "atomic write",
            };
            let extent = match access.space {
                Space::Global => global_extent(spaces.global.exclusive(), buffer),
                Space::Lds => format!("has {} bytes", spaces.lds.len()),
                Space::Scratch => format!("has {} bytes for each lane", spaces.scratch_per_lane),
            };
            Description { message: format!("{verb} at {place}, which {extent}"), place: Some(place) }
        });
    }

    #[inline(never)]
    fn loaded(&mut self, access: &Access, transfer: &mut Transfer, spaces: &Spaces, wave: &Wave) {
        self.steer(access, transfer);
        match access.space {
            Space::Global => self.loaded_global(access, transfer, spaces.global.exclusive(), wave),
            Space::Lds if !access.is_atomic() && !self.is_discarded(access, transfer, wave) => {
                self.check_race(access, transfer, spaces, false)
            }
            _ => {}
        }
        if self.shared.enabled.has(Uninitialized) {
            self.load_definedness(access, transfer, spaces, wave);
        }
        self.shared.livelock.loaded(self.id, self.pc, access, transfer);
    }

    #[inline(never)]
    fn storing(&mut self, access: &Access, transfer: &Transfer, spaces: &Spaces) {
        self.steer(access, transfer);
        self.check_inactive_store(access.lanes);
        match access.space {
            Space::Global => {
                let memory = spaces.global.exclusive();
                if self.shared.follows_order || self.shared.steering.is_some() {
                    let (lanes, bytes) = transfer.offsets.coalesced(access.lanes, access.bytes);
                    for offset in lanes::each(lanes).map(|lane| transfer.offsets.of(lane)) {
                        self.shared.undo.save(memory, transfer.buffer, offset);
                        self.shared.undo.save(memory, transfer.buffer, offset + bytes - 1);
                    }
                }
                self.storing_global(access, transfer, memory);
            }
            Space::Lds => self.check_race(access, transfer, spaces, true),
            _ => {}
        }
        if self.shared.enabled.has(Uninitialized) && (!access.is_atomic() || access.is_staged()) {
            self.store_definedness(access, transfer, spaces);
        }
        self.shared.livelock.storing(self.id, access, transfer, spaces);
    }

    fn collecting(&mut self, access: &Access, undefined: &mut Data, wave: &Wave) {
        if self.taint.is_some() {
            self.state.defined.collect_from(access, undefined, wave);
        }
    }

    fn delivering(&mut self, access: &Access, undefined: &Data, wave: &Wave) {
        if let Some(Taint { origin }) = self.taint {
            self.state.defined.change(access, origin, wave, |shadow| access.deliver(undefined, shadow));
        }
    }

    fn following(&mut self, counter: Counter) {
        self.group.land_transfers(self.id.index, |own, _| own == counter);
    }
}
