//! Unordered pairs of accesses that may be harmless, and what becomes of each once a replay has tried it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::log::{Description, Log, memory_place, workgroup_name};
use super::order::Moment;
use super::stale::StaleRead;
use crate::FindingKind::{GlobalRace, Race};
use crate::dispatch::Dispatch;
use crate::execute::memory::Space;
use crate::memory::{BufferId, Memory, Place};
use crate::position::Position;

/// Of the times that two instructions meet, the first is kept, and two later ones.
const MOST_PAIRS: usize = 3;

/// How a pair looks before it is tried.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// It is a race, unless the load turns out to wait for the store.
    Slight,
    /// The same, but the load reads one variable, as an atomic load of a flag would.
    MayBeFlag,
    Open,
    /// The load looks like a poll, is volatile, or branches on what an atomic wrote.
    Unlikely,
    /// The load is atomic. That is a fault only if it reads data that a flag of another wave has announced.
    Atomic,
}

/// What a replay has shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Nothing could make the second access come first.
    Ordered,
    SameResult,
    /// It could not be tried, or the launch's result varies anyway.
    Unclear,
    /// The load repeats until the store comes.
    Waits,
    OtherResult,
}

#[derive(Clone, Copy)]
pub struct Side {
    pub moment: Moment,
    pub pc: u32,
    pub writes: bool,
    /// It loads a value that decides a branch.
    pub decides: bool,
}

#[derive(Clone, Copy)]
pub struct Pair {
    pub space: Space,
    pub place: Place,
    /// In the order in which they happened.
    pub sides: [Side; 2],
    /// Of the second.
    pub position: Position,
    pub doubt: Doubt,
}

/// The pairs of two instructions.
pub struct Suspect {
    pub pcs: [u32; 2],
    pub pairs: Vec<Pair>,
    count: u64,
}

#[derive(Default)]
pub struct Suspects {
    list: Vec<Suspect>,
    places: FxHashMap<[u32; 2], usize>,
    stale_reads: FxHashMap<[u32; 2], StaleRead>,
    /// The stores whose values a poll has seen.
    pub flag_stores: FxHashSet<u32>,
    /// The waves whose flags were seen, or that have added to a counter.
    pub flag_waves: FxHashSet<u32>,
    /// The buffers that a coherent load has read.
    pub polled: FxHashSet<BufferId>,
}

impl Suspects {
    pub fn add(&mut self, pair: Pair) {
        let mut pcs = pair.sides.map(|side| side.pc);
        pcs.sort_unstable();
        let index = *self.places.entry(pcs).or_insert(self.list.len());
        if index == self.list.len() {
            self.list.push(Suspect { pcs, pairs: Vec::new(), count: 0 });
        }
        let Suspect { pairs, count, .. } = &mut self.list[index];
        *count += 1;
        if count.is_power_of_two() {
            if pairs.len() == MOST_PAIRS {
                pairs.remove(1);
            }
            pairs.push(pair);
        }
    }

    /// Whether `take` is sure to give any.
    pub fn has_lasting(&self) -> bool {
        self.list.iter().any(|suspect| suspect.pairs[0].doubt != Doubt::Atomic)
    }

    /// It counts if the two instructions turn out to be ordered in a way that was not recognised.
    pub fn add_stale_read(&mut self, mut pcs: [u32; 2], read: StaleRead) {
        pcs.sort_unstable();
        self.stale_reads.entry(pcs).or_insert(read);
    }

    pub fn take_stale_read(&mut self, suspect: &Suspect, evidence: Evidence) -> Option<StaleRead> {
        self.stale_reads
            .remove(&suspect.pcs)
            .filter(|_| matches!(evidence, Evidence::Ordered | Evidence::Unclear))
    }

    /// The likeliest come first.
    pub fn take(&mut self, waves_per_workgroup: u32) -> Vec<Suspect> {
        let is_data = |store: &Side| {
            let first = store.moment.wave / waves_per_workgroup * waves_per_workgroup;
            !self.flag_stores.contains(&store.pc)
                && !self.flag_waves.contains(&store.moment.wave)
                && (first..first + waves_per_workgroup).any(|wave| self.flag_waves.contains(&wave))
        };
        let mut list = std::mem::take(&mut self.list);
        list.retain_mut(|Suspect { pairs, .. }| {
            pairs.retain(|pair| {
                pair.doubt != Doubt::Atomic || pair.sides.iter().any(|it| it.writes && is_data(it))
            });
            !pairs.is_empty()
        });
        list.sort_by_key(|suspect| suspect.pairs[0].doubt);
        list
    }
}

impl Suspect {
    /// `pair` is the one that gave the evidence.
    pub fn report(
        &self,
        pair: &Pair,
        evidence: Evidence,
        dispatch: &Dispatch,
        memory: &Memory,
        log: &mut Log,
    ) {
        let (is_suspicion, proof) = match (pair.doubt, evidence) {
            (_, Evidence::OtherResult) => (false, "; forcing the other order changed the launch's result"),
            (_, Evidence::Ordered | Evidence::Waits) | (Doubt::Unlikely | Doubt::Atomic, _) => return,
            (Doubt::Open, Evidence::SameResult) => return,
            (Doubt::Open, Evidence::Unclear) => (true, "; a replay could not show whether that matters"),
            (Doubt::MayBeFlag, Evidence::SameResult) => (true, "; the other order gave the same result"),
            (Doubt::Slight | Doubt::MayBeFlag, _) => (false, ""),
        };
        let Description { place, message } = pair.describe(dispatch, memory, log);
        let kind = if pair.space == Space::Lds { Race } else { GlobalRace };
        let finding = log.draft(kind, pair.position, Description { place, message: message + proof });
        log.add(crate::Finding { is_suspicion, count: self.count, ..finding });
    }
}

impl Pair {
    pub fn describe(&self, dispatch: &Dispatch, memory: &Memory, log: &Log) -> Description {
        let place = memory_place(memory, self.space, self.place.buffer, self.place.offset as i64);
        let [its_verb, verb] = self.sides.map(|side| if side.writes { "write" } else { "read" });
        let (workgroup, wave) = dispatch.place_of_wave(self.sides[0].moment.wave);
        let other = format!("the {its_verb} by wave {wave} of workgroup {}", workgroup_name(workgroup));
        let at = log.cite(other, self.sides[0].pc.into());
        let message = if workgroup == self.position.workgroup {
            format!("{verb} at {place} with no barrier after the {its_verb} by wave {wave} at {at}")
        } else {
            let workgroup = workgroup_name(workgroup);
            format!(
                "{verb} at {place} with no order after the {its_verb} by wave {wave} of workgroup {workgroup} at {at}"
            )
        };
        Description { place: Some(place), message }
    }
}
