//! `stale-read`, where the protocol allows one although this schedule gave the newest bytes.
//!
//! That takes two loads through one cache. An early one touches the line, and is not ordered after the write. An
//! exposed one reads the written bytes, with no invalidation since it learned of the write. They may come in any order.

use rustc_hash::FxHashMap;

use super::WaveChecks;
use super::accesses::Entry;
use super::caches::CachePath;
use super::global_races::Visit;
use super::order::{Moment, Stage};
use super::polls::Role;
use super::stale::{Cause, StaleRead};
use crate::execute::control::Maintenance;
use crate::execute::memory::Access;
use crate::lanes;
use crate::memory::LINE_BYTES;
use crate::wave::Wave;

/// The kinds of cache.
const NEAR: usize = 0;
const SCALAR: usize = 1;
const FAR: usize = 2;
const MOST_EARLY_LOADS: usize = 8;

#[derive(Default)]
pub struct Exposure {
    lines: FxHashMap<usize, Sharing>,
    /// By workgroup and kind of cache. A count that has reached its limit equals no other.
    invalidations: Vec<[u8; 3]>,
}

#[derive(Default)]
struct Sharing {
    /// The `bytes` of each are those that it may have cached out of date.
    early: Vec<Entry>,
    /// The `fills` of the entry are the caches that it may hit.
    exposed: Option<Box<(Entry, StaleRead)>>,
}

impl Exposure {
    pub fn start_workgroup(&mut self, number: usize) {
        self.invalidations.resize(self.invalidations.len().max(number + 1), [0; 3]);
    }
}

impl Sharing {
    fn add_early(&mut self, load: Entry) {
        let key = |it: &Entry| (it.moment.wave, it.fills, it.invalidations);
        if let Some(known) = self.early.iter_mut().find(|known| key(known) == key(&load)) {
            known.bytes |= load.bytes;
            return;
        }
        self.early.drain(..(self.early.len() + 1).saturating_sub(MOST_EARLY_LOADS));
        self.early.push(load);
    }
}

impl WaveChecks<'_, '_> {
    pub(super) fn cache_path_of(&self, moment: Moment) -> CachePath {
        CachePath::of_workgroup(self.workgroup_of(moment) as u64, &self.shared.dispatch.model)
    }

    fn workgroup_of(&self, moment: Moment) -> usize {
        moment.wave as usize / self.shared.dispatch.waves_per_workgroup()
    }

    /// As the fields of an `Entry`.
    pub(super) fn cache_fills(&self, Access { policy, .. }: &Access) -> (u8, [u8; 3]) {
        let near = u8::from(!policy.skips_near) << if policy.is_scalar { SCALAR } else { NEAR };
        let far = u8::from(!policy.skips_far && self.cache_path().far.is_some()) << FAR;
        let invalidations = self.shared.exposure.invalidations[self.group.number as usize];
        (if self.shared.caches.is_some() { near | far } else { 0 }, invalidations)
    }

    pub(super) fn note_invalidation(&mut self, maintenance: Maintenance) {
        let Maintenance { invalidates_near, invalidates_scalar, invalidates_far, .. } = maintenance;
        for (cache, applies) in
            [(NEAR, invalidates_near), (SCALAR, invalidates_scalar), (FAR, invalidates_far)]
        {
            if applies {
                let count = &mut self.shared.exposure.invalidations[self.group.number as usize][cache];
                *count = count.saturating_add(1);
                self.group.order.invalidate(self.id.index, cache, self.shared.releases);
            }
        }
    }

    /// The whole cache lines that these bytes lie in.
    fn lines_of(&self, bytes: u128) -> u128 {
        let whole = |half: u128| if bytes & half != 0 { half } else { 0 };
        match self.shared.dispatch.model.l1_line_bytes as usize {
            LINE_BYTES => u128::MAX,
            _ => whole(u64::MAX.into()) | whole(!u128::from(u64::MAX)),
        }
    }

    /// The caches that `load` shares with this workgroup, and that its own has not invalidated since.
    fn caches_held(&self, load: &Entry) -> u8 {
        let (theirs, own) = (self.cache_path_of(load.moment), self.cache_path());
        let counts = self.shared.exposure.invalidations[self.workgroup_of(load.moment)];
        let is_held = |cache: &usize| {
            (if *cache == FAR { theirs.far == own.far } else { theirs.near == own.near })
                && counts[*cache] == load.invalidations[*cache]
                && counts[*cache] != u8::MAX
        };
        lanes::each(load.fills.into()).filter(is_held).fold(0, |all, cache| all | 1 << cache)
    }

    fn sharing(&mut self, line: usize) -> &mut Sharing {
        self.shared.accesses.lines[line].is_shared = true;
        self.shared.exposure.lines.entry(line).or_default()
    }

    /// `bytes` are those of the line whose writes the executing load is not ordered after.
    pub(super) fn note_early_load(&mut self, visit: &Visit, bytes: u128) {
        let own = Entry { bytes: bytes & self.lines_of(visit.segment.bytes), ..visit.own };
        if own.bytes == 0 {
            return;
        }
        let sharing = self.sharing(visit.line);
        sharing.add_early(own);
        let Some(exposed) = sharing.exposed.as_ref().map(|it| it.0).filter(|it| it.bytes & own.bytes != 0)
        else {
            return;
        };
        let (theirs, ours) = (self.cache_path_of(exposed.moment), self.cache_path());
        let shared = u8::from(theirs.far == ours.far) << FAR | if theirs.near == ours.near { 3 } else { 0 };
        if exposed.fills & own.fills & shared != 0
            && let Some(exposed) = self.sharing(visit.line).exposed.take()
        {
            StaleRead { cause: Some(self.cached_by(&own)), ..exposed.1 }.report(&mut self.shared.log);
        }
    }

    /// The loads that other workgroups have made of this line are all early for the executing write.
    pub(super) fn note_overwritten(&mut self, visit: &Visit) {
        let (line, bytes) = (self.shared.accesses.lines[visit.line], visit.own.bytes);
        if let Some(Sharing { early, exposed }) =
            line.is_shared.then(|| self.shared.exposure.lines.get_mut(&visit.line)).flatten()
        {
            exposed.iter_mut().for_each(|exposed| exposed.0.bytes &= !bytes);
            let is_own = |load: &&mut Entry| self.group.order.index_of(load.moment).is_some();
            early.iter_mut().filter(is_own).for_each(|load| load.bytes &= !bytes);
        }
        let mut next = line.reads;
        while let Some(read) = self.shared.accesses.entry(next) {
            next = read.next;
            let bytes = bytes & self.lines_of(read.bytes);
            if read.fills != 0 && bytes != 0 && self.group.order.index_of(read.moment).is_none() {
                self.sharing(visit.line).add_early(Entry { bytes, ..read });
            }
        }
    }

    /// An early load of these bytes that one of `caches` may still hold.
    pub(super) fn early_load(&mut self, line: usize, bytes: u128, caches: u8) -> Option<Cause> {
        let early = self.shared.exposure.lines.get(&line)?.early.clone();
        let load = early.into_iter().filter(|load| load.bytes & bytes != 0).find(|load| {
            let held = self.caches_held(load) & caches;
            let (order, releases) = (&mut self.group.order, &mut *self.shared.releases);
            lanes::each(held.into()).any(|cache| {
                order.index_of(load.moment).is_some()
                    || !order.has_invalidated_after(cache, load.moment, load.node, Stage::Issued, releases)
            })
        })?;
        Some(self.cached_by(&load))
    }

    fn cached_by(&self, load: &Entry) -> Cause {
        Cause::Cached { pc: load.pc, workgroup: self.shared.dispatch.place_of_wave(load.moment.wave).0 }
    }

    /// For a read of another workgroup's `write`, which it is ordered after.
    pub(super) fn check_exposure(&mut self, visit: &Visit, write: &Entry, needed: Stage, wave: &Wave) {
        let (order, releases) = (&mut self.group.order, &mut *self.shared.releases);
        let caches = lanes::each(visit.own.fills.into())
            .filter(|cache| !order.has_invalidated_after(*cache, write.moment, write.node, needed, releases))
            .fold(0, |all, cache| all | 1 << cache);
        if caches == 0 || releases.is_full() || self.shared.polls.is_discarded(self.pc, wave, u64::MAX) {
            return;
        }
        let bytes = write.bytes & visit.segment.bytes;
        if let Some(cause) = self.early_load(visit.line, bytes, caches) {
            self.note_possibly_stale(visit, write, bytes, cause);
        } else if self.shared.polls.role(self.pc) == Role::Data {
            match &mut self.sharing(visit.line).exposed {
                Some(exposed) if exposed.0.bytes != 0 => exposed.0.bytes |= bytes,
                _ => {
                    let read = self.possibly_stale(visit, write, bytes, None);
                    let entry = Entry { bytes, fills: caches, ..visit.own };
                    self.sharing(visit.line).exposed = Some(Box::new((entry, read)));
                }
            }
        }
    }
}
