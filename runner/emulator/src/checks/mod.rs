//! The checks, as hooks on a launch. `docs/checks.md` says what each can and cannot see.

mod barriers;
mod caches;
mod clocks;
mod defined_memory;
mod defined_registers;
mod hooks;
mod in_flight;
mod lds_markers;
mod livelock;
mod log;
mod polls;
mod publication;
mod races;
mod rays;
mod replays;
mod sparse;
mod stale;
mod sync;
mod waits;
mod writers;

use rustc_hash::FxHashSet;

pub use hooks::WaveChecks;

use crate::barrier::Barrier;
use crate::dispatch::Dispatch;
use crate::execute::Setting;
use crate::memory::{Memory, Place};
use crate::module::Code;
use crate::position::{Position, WaveId};
use crate::{Checks, Finding, FindingKind};
use barriers::Barriers;
use caches::Caches;
use defined_memory::DefinedMemory;
use defined_registers::DefinedRegisters;
use in_flight::InFlight;
use lds_markers::LdsMarkers;
use livelock::Livelock;
use log::{Findings, Log};
use polls::Polls;
use publication::Publications;
use races::Races;
use stale::StalePolls;
use waits::Waits;
use writers::Writers;

/// What the checks keep from one launch to the next.
pub struct DeviceChecks {
    enabled: Checks,
    findings: Findings,
    defined: DefinedMemory,
    writers: Writers,
    host_visible: FxHashSet<usize>,
}

impl DeviceChecks {
    pub fn new(enabled: Checks) -> Self {
        Self {
            enabled,
            findings: Findings::default(),
            defined: DefinedMemory::default(),
            writers: Writers::default(),
            host_visible: FxHashSet::default(),
        }
    }

    /// Marks a new buffer as never written. Buffers count as written unless this is called.
    pub fn allocated(&mut self, memory: &Memory, buffer: usize) {
        if self.enabled.has(FindingKind::Uninitialized) {
            self.defined.undefine(buffer, memory.buffer(buffer));
        }
    }

    pub fn shared_with_host(&mut self, buffer: usize) {
        self.host_visible.insert(buffer);
    }

    pub fn freed(&mut self, buffer: usize) {
        self.host_visible.remove(&buffer);
        self.defined.forget(buffer);
        self.writers.forget(buffer);
    }

    pub fn host_wrote(&mut self, memory: &Memory, place: Place, bytes: usize) {
        self.defined.define(place, bytes, memory.buffer(place.buffer).bytes);
    }

    pub fn host_read(&mut self, place: Place, bytes: usize) {
        self.defined.take_outputs(place, bytes, &mut self.findings);
    }

    /// For each byte, a bit for each of its bits that has a value.
    pub fn defined_bits(&self, place: Place, bytes: usize) -> Vec<u8> {
        let mut bits = vec![0; bytes];
        self.defined.read(place, &mut bits);
        bits
    }

    pub fn host_copied(&mut self, memory: &Memory, to: Place, from: Place, bytes: usize) {
        if self.host_visible.contains(&to.buffer) {
            self.host_read(from, bytes);
        } else {
            self.defined.copy(to, from, bytes, memory.buffer(to.buffer));
        }
    }

    /// The host may now read any of the memory that it shares, and write it.
    pub fn launch_ended(&mut self) {
        let mut touched = self.defined.take_tainted();
        touched.retain(|buffer| self.host_visible.contains(buffer));
        touched.sort_unstable();
        for buffer in touched {
            self.host_read(Place { buffer, offset: 0 }, usize::MAX);
            self.defined.forget(buffer);
        }
    }

    pub fn take_findings(&mut self) -> Vec<Finding> {
        self.findings.take()
    }

    pub fn start_launch<'l>(
        &'l mut self,
        dispatch: &'l Dispatch,
        code: Code<'l>,
    ) -> Option<LaunchChecks<'l>> {
        let enabled = self.enabled;
        // For reading the code, where neither of the last two matters.
        let (isa, wave_size) = (dispatch.model.isa, dispatch.wave_size());
        let setting = Setting { isa, wave_size, sramecc: false, image_base: 0 };
        self.writers.start_launch(dispatch.waves_per_workgroup());
        (enabled != Checks::NONE).then(|| LaunchChecks {
            shared: Shared {
                enabled,
                dispatch,
                log: Log::new(&mut self.findings, enabled, &dispatch.kernel.name, code),
                defined: &mut self.defined,
                writers: &mut self.writers,
                caches: enabled.has(FindingKind::StaleRead).then(|| Caches::new(dispatch.model)),
                polls: Polls::new(code, setting),
                lds_markers: LdsMarkers::new(&code.own.object, setting, dispatch.kernel.entry),
                livelock: Livelock::default(),
                follows_replays: enabled.has(FindingKind::MissingWait)
                    && dispatch.model.isa.capabilities().replay_counter,
            },
            slots: Vec::new(),
        })
    }
}

pub struct LaunchChecks<'l> {
    shared: Shared<'l>,
    slots: Vec<(GroupState, Vec<WaveState>)>,
}

/// The state that all waves of a launch share.
struct Shared<'l> {
    enabled: Checks,
    dispatch: &'l Dispatch<'l>,
    log: Log<'l>,
    defined: &'l mut DefinedMemory,
    writers: &'l mut Writers,
    caches: Option<Caches>,
    polls: Polls<'l>,
    lds_markers: LdsMarkers<'l>,
    livelock: Livelock,
    follows_replays: bool,
}

#[derive(Default)]
struct GroupState {
    /// Its place in the order of dispatch.
    number: u64,
    id: [u32; 3],
    defined_lds: Vec<u8>,
    races: Races,
    in_flight: Vec<InFlight>,
    barriers: Barriers,
    publications: Publications,
}

#[derive(Default)]
struct WaveState {
    defined: DefinedRegisters,
    defined_scratch: Vec<u8>,
    waits: Waits,
    replays: replays::Replays,
    stale_polls: StalePolls,
}

impl<'l> LaunchChecks<'l> {
    pub fn start_workgroup(&mut self, slot: usize, number: u64) {
        let Shared { enabled, dispatch, writers, livelock, .. } = &mut self.shared;
        let shadow = |bytes| vec![0; if enabled.has(FindingKind::Uninitialized) { bytes } else { 0 }];
        let count = dispatch.waves_per_workgroup();
        self.slots.resize_with(self.slots.len().max(slot + 1), Default::default);
        let (group, waves) = &mut self.slots[slot];
        let mut races = std::mem::take(&mut group.races);
        if enabled.has(FindingKind::Race) {
            races.start_workgroup(count, dispatch.lds_bytes());
        }
        let (id, defined_lds) = (dispatch.workgroup_id(number), shadow(dispatch.lds_bytes()));
        *group = GroupState { number, id, defined_lds, races, ..GroupState::default() };
        waves.clear();
        waves.resize_with(count, || WaveState {
            defined_scratch: shadow(dispatch.scratch_per_wave()),
            ..WaveState::default()
        });
        writers.start_workgroup();
        livelock.disturb();
    }

    pub fn for_wave(&mut self, id: WaveId) -> WaveChecks<'_, 'l> {
        let (group, waves) = &mut self.slots[id.slot];
        WaveChecks::new(&mut self.shared, group, &mut waves[id.index], id)
    }

    pub fn barrier_released(&mut self, slot: usize) {
        let (group, _) = &mut self.slots[slot];
        group.races.synchronise();
        group.barriers.open();
    }

    pub fn wave_ended(&mut self, id: WaveId) {
        self.slots[id.slot].0.land_transfers(id.index, |_, _| true);
        self.slots[id.slot].0.barriers.end_wave(id.index, &mut self.shared.log);
        std::mem::take(&mut self.slots[id.slot].1[id.index]).stale_polls.report(&mut self.shared.log);
        self.shared.livelock.disturb();
    }

    /// Called after each turn. Gives the reason if the launch is proved never to end.
    pub fn hang(
        &mut self,
        slot: usize,
        barrier: &Barrier,
        progress: Progress,
        memory: &Memory,
    ) -> Option<String> {
        let Shared { enabled, livelock, caches, log, .. } = &mut self.shared;
        let evictions = caches.as_ref().map_or(0, Caches::evictions);
        if !enabled.has(FindingKind::Livelock) || !livelock.is_proved(slot, barrier, progress, evictions) {
            return None;
        }
        let position =
            |id: WaveId, pc, lane| Position { pc, workgroup: self.slots[id.slot].0.id, wave: id.index, lane };
        let barrier_pc = |slot: usize| self.slots[slot].0.barriers.first_pc();
        Some(livelock.explain(log, memory, position, barrier_pc))
    }

    pub fn finish(mut self) {
        for (mut group, waves) in self.slots {
            group.barriers.report_if_uneven(&mut self.shared.log);
            waves.into_iter().for_each(|wave| wave.stale_polls.report(&mut self.shared.log));
        }
    }
}

/// Where a launch stands.
#[derive(Clone, Copy)]
pub struct Progress {
    /// Instructions since the launch began.
    pub executed: u64,
    pub resident_workgroups: usize,
    /// Another workgroup will start even if none ends.
    pub is_dispatching: bool,
}
