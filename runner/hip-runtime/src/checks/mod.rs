//! The checks that need more than one launch to see. `docs/checks.md` says what each can and cannot find.

mod accesses;
mod host;
pub mod leaks;
mod races;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use gfxmatrix_emulator::{Emulator, Footprint, Usage};
use gfxmatrix_results::FindingKind;

use crate::clock::Clock;
use crate::memory::Allocations;
use crate::scheduler::{Operation, Scheduler};
use crate::settings::is_on;
use crate::work::Work;
use accesses::{Accesses, MOST_KEPT_BYTES};
use host::HostAccesses;
use races::Races;

/// The device's memory, to look at without any effect.
#[derive(Clone, Copy)]
struct Memory<'a> {
    emulator: &'a Emulator,
    allocations: &'a Allocations,
}

impl Memory<'_> {
    fn read(self, range: &Range<u64>) -> Option<Vec<u8>> {
        let bytes = (range.end - range.start) as usize;
        match self.allocations.shared.at(range.start).and_then(|it| Some((it.registered?, &it.addresses))) {
            Some((host, all)) => host.offset((range.start - all.start) as usize).to_vec(bytes).ok(),
            None => self.emulator.peek(range.start, bytes),
        }
    }
}

/// `stream-race`, as hooks on the life of an operation.
#[derive(Default)]
pub struct OrderChecks {
    pub finds_races: bool,
    races: Races,
    host: HostAccesses,
    /// The operations that have written where the host can see it, or have called it, with all before them.
    told: Clock,
    /// What each pending allocation or free concerns, by its serial number.
    lifetimes: HashMap<u64, Range<u64>>,
    /// What the present copy or fill is about to overwrite.
    overwritten: Option<(Range<u64>, Vec<u8>)>,
}

impl OrderChecks {
    pub fn new() -> Self {
        Self { finds_races: is_on(FindingKind::StreamRace), ..Self::default() }
    }

    pub fn told(&self) -> Clock {
        self.told.clone()
    }

    pub fn host_knowledge(&self, scheduler: &Scheduler) -> Clock {
        self.races.with_handovers([&scheduler.awaited, &self.told].into_iter().collect())
    }

    /// `reach` is the host's memory that the operation may touch, and whether it may write there.
    pub fn queued(
        &mut self,
        emulator: &Emulator,
        allocations: &Allocations,
        operation: &Arc<Operation>,
        reach: Vec<(Range<u64>, bool)>,
        lifetime: Range<u64>,
    ) {
        if self.finds_races && !lifetime.is_empty() {
            self.lifetimes.insert(operation.serial, lifetime);
        } else if self.finds_races && !operation.caller.waits {
            self.host.watch(Memory { emulator, allocations }, operation, reach);
        }
    }

    pub fn before_turn(
        &mut self,
        emulator: &Emulator,
        allocations: &Allocations,
        operation: &Operation,
        is_awaited: bool,
    ) {
        let memory = Memory { emulator, allocations };
        if !self.finds_races {
            return;
        }
        self.host.before_turn(memory, operation, is_awaited);
        self.races.before_turn(memory, operation);
        self.overwritten = match operation.work {
            Work::Copy { to, extent, .. } | Work::Fill { to, extent, .. } => {
                let (start, bytes) = (allocations.on_device(to.start.address()), to.span(extent) as u64);
                let range = Some(start..start + bytes).filter(|_| bytes <= MOST_KEPT_BYTES);
                range.and_then(|range| Some((range.clone(), memory.read(&range)?)))
            }
            _ => None,
        };
    }

    pub fn after_turn(
        &mut self,
        emulator: &Emulator,
        allocations: &Allocations,
        operation: &Arc<Operation>,
        footprint: Option<Footprint>,
    ) {
        let memory = Memory { emulator, allocations };
        if !self.finds_races || matches!(operation.work, Work::Record(_)) {
            return;
        }
        let is_idle = self.overwritten.take().is_some_and(|(range, old)| memory.read(&range) == Some(old));
        let lifetime = self.lifetimes.remove(&operation.serial);
        let accesses = Arc::new(Accesses::new(allocations, operation.clone(), footprint, lifetime, is_idle));
        self.races.check(memory, &accesses);
        if allocations.shared.is_empty() {
            return;
        }
        let is_call = matches!(operation.work, Work::Host(_) | Work::Callback { .. });
        let may_have_waited = is_call || !accesses.of(Usage::Poll).is_empty();
        self.host.after_turn(memory, &accesses, may_have_waited);
        if accesses.written().any(|range| allocations.shared.at(range.start).is_some()) {
            self.tell_host(emulator, operation);
        }
    }

    /// From now on, the host may know that the operation has got this far.
    pub fn tell_host(&mut self, emulator: &Emulator, operation: &Operation) {
        self.told.join(&self.races.knowledge(operation));
        self.host.judge(emulator, &self.told);
    }

    pub fn host_waited(&mut self, emulator: &Emulator, allocations: &Allocations, scheduler: &Scheduler) {
        self.judge_host(emulator, allocations, &scheduler.awaited);
        let known = self.host_knowledge(scheduler);
        self.host.judge(emulator, &known);
        self.races.forget_ordered(scheduler);
        if scheduler.is_idle() {
            self.races.forget_handovers(&known);
            self.told = known;
        }
        self.return_to_host();
    }

    /// The host has not been ordered after any of these operations until now.
    pub fn judge_host(&mut self, emulator: &Emulator, allocations: &Allocations, operations: &Clock) {
        self.host.observe_all(Memory { emulator, allocations }, |it| operations.has(it.stamp));
        self.host.judge(emulator, operations);
    }

    pub fn set_failed(&mut self, has_failed: bool) {
        self.host.has_failed = has_failed;
    }

    /// The program is about to run again.
    pub fn return_to_host(&mut self) {
        self.host.arm();
    }

    pub fn forget_memory(&mut self, addresses: &Range<u64>) {
        self.host.forget(addresses);
    }
}
