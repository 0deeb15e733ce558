//! `missing-wait`: data that was published before the store that wrote it had been waited for.
//!
//! A workgroup sees a wave's flag, then reads data that the wave stored earlier and has still not waited for.

use rustc_hash::FxHashMap;

use super::WaveChecks;
use super::log::{Account, memory_place, workgroup_name};
use super::writers::Writer;
use crate::FindingKind;
use crate::execute::memory::{Access, Space, Transfer};
use crate::lanes;
use crate::launch::Position;
use crate::memory::{Memory, Place};

/// For each wave of another workgroup, the latest of its stores seen here that overtook an earlier one.
#[derive(Default)]
pub struct Publications(FxHashMap<usize, Writer>);

impl WaveChecks<'_, '_> {
    pub(super) fn check_publication(&mut self, access: &Access, transfer: &Transfer, memory: &Memory) {
        let polls = access.policy.is_coherent;
        if !self.shared.enabled.has(FindingKind::MissingWait)
            || !polls && self.group.publications.0.is_empty()
        {
            return;
        }
        for place in lanes::each(access.lanes).map(|lane| transfer.places[lane]) {
            let writers = &self.shared.writers;
            let Some(writer) = writers.of(place) else { continue };
            let (seen, waited) = (&mut self.group.publications.0, writers.waited(writer.wave));
            let flag = seen.get(&writer.wave).copied().filter(|flag| flag.store > writer.store);
            match flag {
                Some(flag) if !polls && writer.is_plain && writer.store > waited => {
                    return self.report_publication(flag, writer, place, memory);
                }
                None if polls
                    && writer.store > waited + 1
                    && writers.workgroup_and_wave(&writer).0 != self.group.number =>
                {
                    seen.insert(writer.wave, writer);
                }
                _ => {}
            }
        }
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
            Account { place: Some(place), message }
        });
    }
}
