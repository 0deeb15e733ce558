//! The checks, as hooks on a launch. `docs/checks.md` says what each can and cannot see.

mod accesses;
mod barriers;
mod caches;
mod defined_memory;
mod defined_registers;
mod diagnosis;
mod exposure;
mod fine_grained;
mod footprint;
mod global_races;
mod hooks;
mod in_flight;
mod lds_markers;
mod livelock;
mod log;
mod order;
mod polls;
mod publication;
mod races;
mod rays;
mod replays;
mod sparse;
mod stale;
mod steering;
mod suspects;
mod sync;
mod waits;
mod watch;

use rustc_hash::{FxHashMap, FxHashSet};

pub use defined_memory::Definedness;
pub use diagnosis::Mark;
pub use footprint::{Footprint, Usage};
pub use hooks::{WaveChecks, is_scalar_query};
pub use order::Moment;
pub use replays::Replays;
pub use steering::{Steering, Watch};
pub use suspects::{Doubt, Evidence, Pair, Suspect};
pub use waits::Waits;

use crate::barrier::Barrier;
use crate::dispatch::Dispatch;
use crate::execute::Setting;
use crate::memory::wave_sync::RESOURCES;
use crate::memory::{BufferId, Memory, Place, Undo};
use crate::module::Code;
use crate::position::{Position, WaveId};
use crate::{Checks, Finding, FindingKind};
use accesses::{Accesses, Segment};
use barriers::Barriers;
use caches::{CachePath, Caches};
use defined_memory::DefinedMemory;
use defined_registers::DefinedRegisters;
use exposure::Exposure;
use in_flight::InFlight;
use lds_markers::LdsMarkers;
use livelock::Livelock;
use log::{Findings, Log, Record};
use order::{NodeId, Order, Releases};
use polls::Polls;
use races::Races;
use stale::StalePolls;
use suspects::Suspects;

/// What is known about the loads of each module, by its address and the wave size.
#[derive(Default)]
pub struct KnownLoads(FxHashMap<(u64, u32), Polls>);

/// What the checks keep from one launch to the next.
pub struct DeviceChecks {
    enabled: Checks,
    findings: Findings,
    defined: DefinedMemory,
    polls: KnownLoads,
    host_visible: FxHashSet<usize>,
}

impl DeviceChecks {
    pub fn new(enabled: Checks) -> Self {
        Self {
            enabled,
            findings: Findings::default(),
            defined: DefinedMemory::default(),
            polls: KnownLoads::default(),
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
    }

    pub fn forget_code(&mut self) {
        self.polls.0.clear();
    }

    pub fn take_known_loads(&mut self) -> KnownLoads {
        std::mem::take(&mut self.polls)
    }

    pub fn set_known_loads(&mut self, loads: KnownLoads) {
        self.polls = loads;
    }

    pub fn host_visible_among(&self, buffers: impl Iterator<Item = BufferId>) -> Vec<BufferId> {
        let found: std::collections::BTreeSet<_> =
            buffers.filter(|it| self.host_visible.contains(it)).collect();
        found.into_iter().collect()
    }

    pub fn is_host_visible(&self, buffer: BufferId) -> bool {
        self.host_visible.contains(&buffer)
    }

    /// `None` if all of the buffer has a value.
    pub fn definedness(&self, buffer: BufferId) -> Option<Definedness<'_>> {
        self.defined.of(buffer)
    }

    /// The bytes have been given values, by the host or by independent workgroups.
    pub fn wrote(&mut self, memory: &Memory, place: Place, bytes: usize) {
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
    fn launch_ended(&mut self) {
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

    /// The checks on order leave `own_buffers` alone.
    pub fn start_launch(
        &mut self,
        dispatch: &Dispatch,
        code: &Code,
        own_buffers: [BufferId; 3],
    ) -> Option<Box<LaunchState>> {
        (self.enabled != Checks::NONE).then(|| {
            let known = self.polls.0.remove(&(code.own.base, dispatch.wave_size()));
            let mut state =
                Box::new(LaunchState { own_buffers, ..LaunchState::new(self.enabled, dispatch, code) });
            state.polls = known.unwrap_or(state.polls);
            state.polls.code = code.clone();
            state
        })
    }

    /// A replay finds nothing. It has caches only so that it reads what the launch read.
    pub fn start_replay(&self, dispatch: &Dispatch, code: &Code, holds: Vec<Moment>) -> LaunchState {
        LaunchState {
            caches: self.enabled.has(FindingKind::StaleRead).then(|| Caches::new(dispatch.model)),
            steering: Some(Steering { holds, ..Steering::default() }),
            ..LaunchState::new(Checks::NONE, dispatch, code)
        }
    }

    pub fn resume<'l>(
        &'l mut self,
        state: &'l mut LaunchState,
        dispatch: &'l Dispatch,
        code: &'l Code,
    ) -> LaunchChecks<'l> {
        use FindingKind::{GlobalRace, MissingWait, Race, StaleRead};
        let enabled = state.enabled;
        let shared = Shared {
            enabled,
            follows_order: [Race, GlobalRace, StaleRead, MissingWait].iter().any(|it| enabled.has(*it)),
            follows_replays: enabled.has(MissingWait) && dispatch.model.isa.capabilities().replay_counter,
            own_buffers: state.own_buffers,
            dispatch,
            log: Log::new(&mut state.record, enabled, &dispatch.kernel.name, code),
            defined: &mut self.defined,
            caches: &mut state.caches,
            polls: &mut state.polls,
            lds_markers: &mut state.lds_markers,
            livelock: &mut state.livelock,
            accesses: &mut state.accesses,
            segments: &mut state.segments,
            releases: &mut state.releases,
            wave_sync: &mut state.wave_sync,
            exposure: &mut state.exposure,
            suspects: &mut state.suspects,
            watched: &mut state.watched,
            undo: &mut state.undo,
            footprint: &mut state.footprint,
            steering: &mut state.steering,
        };
        LaunchChecks { shared, slots: &mut state.slots }
    }

    /// Takes over what a launch has found so far.
    pub fn collect(&mut self, state: &mut LaunchState) {
        self.findings.collect(&mut state.record);
    }

    pub fn end_launch(&mut self, mut state: LaunchState, dispatch: &Dispatch, code: &Code) {
        self.resume(&mut state, dispatch, code).finish();
        self.collect(&mut state);
        self.launch_ended();
        self.polls.0.insert((code.own.base, dispatch.wave_size()), state.polls);
    }
}

/// What the checks keep while a launch is under way.
pub struct LaunchState {
    enabled: Checks,
    own_buffers: [BufferId; 3],
    record: Record,
    caches: Option<Caches>,
    polls: Polls,
    lds_markers: LdsMarkers,
    livelock: Livelock,
    accesses: Accesses,
    /// Working storage for one access.
    segments: Vec<Segment>,
    releases: Releases,
    wave_sync: [NodeId; RESOURCES],
    exposure: Exposure,
    suspects: Suspects,
    watched: watch::Watched,
    pub undo: Undo,
    pub footprint: Option<Footprint>,
    steering: Option<Steering>,
    slots: Vec<(GroupState, Vec<WaveState>)>,
}

impl LaunchState {
    fn new(enabled: Checks, dispatch: &Dispatch, code: &Code) -> Self {
        // For reading the code, where neither of the last two matters.
        let (isa, wave_size) = (dispatch.model.isa, dispatch.wave_size());
        let setting = Setting { isa, wave_size, sramecc: false, image_base: 0 };
        Self {
            enabled,
            own_buffers: [BufferId::MAX; 3],
            record: Record::default(),
            caches: enabled.has(FindingKind::StaleRead).then(|| Caches::new(dispatch.model)),
            polls: Polls::new(code.clone(), setting),
            lds_markers: LdsMarkers::new(code.own.clone(), setting, dispatch.kernel.entry),
            livelock: Livelock::default(),
            accesses: Accesses::default(),
            segments: Vec::new(),
            releases: Releases::new(dispatch.waves_per_workgroup()),
            wave_sync: [order::NO_NODE; RESOURCES],
            exposure: Exposure::default(),
            suspects: Suspects::default(),
            watched: watch::Watched::default(),
            undo: Undo::default(),
            footprint: None,
            steering: None,
            slots: Vec::new(),
        }
    }

    pub fn disturb(&mut self) {
        self.livelock.disturb();
    }

    pub fn take_suspects(&mut self, dispatch: &Dispatch) -> Vec<Suspect> {
        self.suspects.take(dispatch.waves_per_workgroup() as u32)
    }
}

/// The hooks of a launch, for as long as it runs without a pause.
pub struct LaunchChecks<'l> {
    shared: Shared<'l>,
    slots: &'l mut Vec<(GroupState, Vec<WaveState>)>,
}

/// The state that all waves of a launch share.
struct Shared<'l> {
    enabled: Checks,
    follows_order: bool,
    follows_replays: bool,
    watched: &'l mut watch::Watched,
    own_buffers: [BufferId; 3],
    dispatch: &'l Dispatch,
    log: Log<'l>,
    defined: &'l mut DefinedMemory,
    caches: &'l mut Option<Caches>,
    polls: &'l mut Polls,
    lds_markers: &'l mut LdsMarkers,
    livelock: &'l mut Livelock,
    accesses: &'l mut Accesses,
    segments: &'l mut Vec<Segment>,
    releases: &'l mut Releases,
    wave_sync: &'l mut [NodeId; RESOURCES],
    exposure: &'l mut Exposure,
    suspects: &'l mut Suspects,
    undo: &'l mut Undo,
    footprint: &'l mut Option<Footprint>,
    steering: &'l mut Option<Steering>,
}

#[derive(Default)]
struct GroupState {
    /// Its place in the order of dispatch.
    number: u64,
    id: [u32; 3],
    cache_path: CachePath,
    defined_lds: Vec<u8>,
    order: Order,
    races: Races,
    in_flight: Vec<InFlight>,
    barriers: Barriers,
}

#[derive(Default)]
struct WaveState {
    defined: DefinedRegisters,
    defined_scratch: Vec<u8>,
    waits: Waits,
    replays: Replays,
    watch: Option<Box<watch::Watch>>,
    stale_polls: StalePolls,
}

impl<'l> LaunchChecks<'l> {
    pub fn start_workgroup(&mut self, slot: usize, number: u64) {
        let Shared { enabled, dispatch, releases, exposure, livelock, .. } = &mut self.shared;
        let shadow = |bytes| vec![0; if enabled.has(FindingKind::Uninitialized) { bytes } else { 0 }];
        let count = dispatch.waves_per_workgroup();
        self.slots.resize_with(self.slots.len().max(slot + 1), Default::default);
        let (group, waves) = &mut self.slots[slot];
        let (mut order, mut races) = (std::mem::take(&mut group.order), std::mem::take(&mut group.races));
        order.start_workgroup((number as usize * count) as u32, count, releases);
        if enabled.has(FindingKind::Race) || enabled.has(FindingKind::MissingWait) {
            races.start_workgroup(count, dispatch.lds_bytes(), &order);
        }
        let (id, defined_lds) = (dispatch.workgroup_id(number), shadow(dispatch.lds_bytes()));
        let cache_path = CachePath::of_workgroup(number, &dispatch.model);
        *group = GroupState { number, id, cache_path, defined_lds, order, races, ..GroupState::default() };
        waves.resize_with(count, WaveState::default);
        for wave in waves {
            wave.waits.clear();
            (wave.defined, wave.replays, wave.watch, wave.stale_polls) = Default::default();
            wave.defined_scratch = shadow(dispatch.scratch_per_wave());
        }
        exposure.start_workgroup(number as usize);
        livelock.disturb();
    }

    pub fn for_wave(&mut self, id: WaveId) -> WaveChecks<'_, 'l> {
        let (group, waves) = &mut self.slots[id.slot];
        WaveChecks::new(&mut self.shared, group, &mut waves[id.index], id)
    }

    pub fn barrier_released(&mut self, slot: usize) {
        let (group, _) = &mut self.slots[slot];
        group.order.synchronise(self.shared.releases);
        group.races.synchronise(&group.order);
        group.barriers.open();
    }

    pub fn wave_ended(&mut self, id: WaveId) {
        self.slots[id.slot].0.order.tick(id.index);
        self.slots[id.slot].0.land_transfers(id.index, |_, _| true);
        self.slots[id.slot].0.barriers.end_wave(id.index, &mut self.shared.log);
        std::mem::take(&mut self.slots[id.slot].1[id.index].stale_polls).report(&mut self.shared.log);
        self.shared.livelock.disturb();
    }

    /// Whether the launch is sure to end with a finding, or with a pair to replay.
    pub fn has_objection(&self) -> bool {
        !self.shared.log.is_empty() || self.shared.suspects.has_lasting()
    }

    /// Called after each turn. Says whether the launch is proved never to end by itself.
    pub fn is_stuck(&mut self, slot: usize, barrier: &Barrier, progress: Progress) -> bool {
        let Shared { enabled, livelock, caches, .. } = &mut self.shared;
        let evictions = caches.as_ref().map_or(0, Caches::evictions);
        enabled.has(FindingKind::Livelock) && livelock.is_proved(slot, barrier, progress, evictions)
    }

    pub fn explain_hang(&mut self, memory: &Memory) -> String {
        let position =
            |id: WaveId, pc, lane| Position { pc, workgroup: self.slots[id.slot].0.id, wave: id.index, lane };
        let barrier_pc = |slot: usize| self.slots[slot].0.barriers.first_pc();
        self.shared.livelock.explain(&mut self.shared.log, memory, position, barrier_pc)
    }

    pub fn steering(&mut self) -> Option<&mut Steering> {
        self.shared.steering.as_mut()
    }

    pub fn drop_caches(&mut self) {
        *self.shared.caches = None;
    }

    pub fn report(&mut self, suspect: &Suspect, pair: &Pair, evidence: Evidence, memory: &Memory) {
        suspect.report(pair, evidence, self.shared.dispatch, memory, &mut self.shared.log);
        if let Some(read) = self.shared.suspects.take_stale_read(suspect, evidence) {
            read.report(&mut self.shared.log);
        }
    }

    fn finish(mut self) {
        self.shared.watched.report(&mut self.shared.log);
        for (mut group, waves) in self.slots.drain(..) {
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
