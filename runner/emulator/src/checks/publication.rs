//! `missing-wait`: data that was published before the store that wrote it had been waited for.
//!
//! A workgroup sees a wave's flag, then reads data that the wave stored earlier and has still not waited for.

use rustc_hash::FxHashMap;

use super::WaveChecks;
use super::log::{Description, memory_place, workgroup_name};
use super::polls::Role;
use super::writers::Writer;
use crate::FindingKind;
use crate::execute::memory::{Access, Space, Transfer};
use crate::lanes;
use crate::memory::{Memory, Place};
use crate::position::Position;

/// For each wave of another workgroup, the latest of its stores seen here that overtook an earlier one.
#[derive(Default)]
pub struct Publications(FxHashMap<usize, Flag>);

#[derive(Clone, Copy)]
struct Flag {
    writer: Writer,
    /// The load that saw it.
    seen_at: u64,
}

impl WaveChecks<'_, '_> {
    pub(super) fn check_publication(&mut self, access: &Access, transfer: &Transfer, memory: &Memory) {
        let is_coherent = access.policy.is_coherent;
        if !self.shared.enabled.has(FindingKind::MissingWait)
            || !is_coherent && self.group.publications.0.is_empty()
        {
            return;
        }
        for place in lanes::each(access.lanes).map(|lane| transfer.place(lane)) {
            let writers = &self.shared.writers;
            let Some(writer) = writers.of(place) else { continue };
            let (waited, is_foreign) =
                (writers.waited(writer.wave), writers.workgroup_and_wave(&writer).0 != self.group.number);
            let seen = self.group.publications.0.get(&writer.wave).copied();
            if let Some(flag) = seen.filter(|flag| flag.writer.store > writer.store) {
                if writer.is_plain && writer.store > waited && self.relies_on(flag, writer, access) {
                    return self.report_publication(flag.writer, writer, place, memory);
                }
            } else if is_coherent && is_foreign && writer.store > waited + 1 {
                self.group.publications.0.insert(writer.wave, Flag { writer, seen_at: self.pc });
            }
        }
    }

    /// A coherent load may be of an independent flag, so it counts as data only after a loop that spun.
    fn relies_on(&mut self, flag: Flag, data: Writer, access: &Access) -> bool {
        let polls = &mut self.shared.polls;
        !access.policy.is_coherent
            || !access.is_atomic()
                && flag.writer.pc != data.pc
                && polls.role(flag.seen_at) == Role::Poll
                && matches!(polls.role(self.pc), Role::Data | Role::Condition)
    }

    fn report_publication(&mut self, flag: Writer, data: Writer, place: Place, memory: &Memory) {
        let (workgroup, wave) = self.shared.writers.workgroup_and_wave(&flag);
        let workgroup = self.shared.dispatch.workgroup_id(workgroup);
        let (reader, read_at) = (workgroup_name(self.group.id), self.pc);
        self.shared.log.report(FindingKind::MissingWait, Position { pc: flag.pc, workgroup, wave, lane: flag.lane }, |log| {
            let place = memory_place(memory, Space::Global, place.buffer, place.offset as i64);
            let message = format!(
                "this store publishes {place} with no wait for the store that wrote it, at {}; workgroup {reader} \
                 relies on it at {}",
                log.line(data.pc),
                log.line(read_at)
            );
            Description { place: Some(place), message }
        });
    }
}
