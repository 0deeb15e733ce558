//! Data that a flag has announced to another workgroup, although its store may be unfinished, or may still lie in
//! the writer's L2. What counts is what the writer knew when it raised the flag, not how far it has got since.

use super::WaveChecks;
use super::accesses::Entry;
use super::global_races::Visit;
use super::log::{Description, memory_place, workgroup_name};
use super::order::{Follows, NodeId, Stage};
use super::polls::Role;
use super::stale::Cause;
use crate::FindingKind::{GlobalRace, MissingWait};
use crate::execute::memory::{Kind, Space};
use crate::position::Position;
use crate::wave::Wave;

impl WaveChecks<'_, '_> {
    /// How far another workgroup's write must have got before this one can see it.
    pub(super) fn stage_needed(&self, write: &Entry) -> Stage {
        let shares_l2 = self.shared.dispatch.model.l2_count == 1
            || self.cache_path_of(write.moment).far == self.cache_path().far;
        write.visible_from.min(if shares_l2 { Stage::Completed } else { Stage::WrittenBack })
    }

    /// For a read of `write`, which has only reached `stage` by the release `through`.
    pub(super) fn check_publication(
        &mut self,
        visit: &Visit,
        write: &Entry,
        (stage, through): (Stage, NodeId),
        wave: &Wave,
    ) {
        let Some(flag) = self.shared.releases.get(through).filter(|_| !self.shared.releases.is_full()) else {
            return;
        };
        let (own, role) = (&visit.own, self.shared.polls.role(self.pc));
        // Atomics, and coherent loads that follow no flag, are content with any value.
        let is_data = match (visit.access.kind, role) {
            (Kind::Atomic { dst, .. }, _) => dst.is_none() && !write.is_coherent,
            (_, Role::Poll | Role::Guess | Role::Shortcut) => false,
            _ if write.is_atomic => !own.is_coherent && role == Role::Data,
            _ if !own.is_coherent => true,
            _ if flag.pc == write.pc || self.shared.suspects.flag_stores.contains(&write.pc) => false,
            _ => own.follows >= if role == Role::Data { Follows::Flag } else { Follows::Poll },
        };
        if !is_data || !own.is_atomic && self.shared.polls.is_discarded(self.pc, wave, u64::MAX) {
            return;
        }
        if stage == Stage::Completed {
            return self.note_possibly_stale(visit, write, write.bytes, Cause::NotWrittenBack);
        }
        let (workgroup, index) = self.shared.dispatch.place_of_wave(flag.moment.wave);
        let position = Position { pc: flag.pc.into(), workgroup, wave: index, lane: flag.lane.into() };
        let (reader, read_at, place) =
            (workgroup_name(self.group.id), self.pc, visit.first_of(write.bytes).0);
        let (kind, store) = match self.shared.dispatch.place_of_wave(write.moment.wave).1 {
            other if other != index => (GlobalRace, format!("the store of wave {other}")),
            _ => (MissingWait, "the store".to_owned()),
        };
        self.shared.log.report(kind, position, |log| {
            let place = memory_place(visit.memory, Space::Global, place.buffer, place.offset as i64);
            let message = format!(
                "this store publishes {place} with no wait for {store} that wrote it, at {}; workgroup {reader} \
                 relies on it at {}",
                log.cite("the store of the data", write.pc.into()),
                log.cite("the load that relies on it", read_at)
            );
            Description { place: Some(place), message }
        });
    }
}
