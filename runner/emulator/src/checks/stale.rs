//! `stale-read`: a load that the cache model answers with bytes that have since been overwritten.

use super::WaveChecks;
use super::log::{Description, Log, memory_place, workgroup_name};
use super::polls::Role;
use crate::execute::memory::{Access, Space, Transfer};
use crate::lanes;
use crate::memory::{Memory, Place};
use crate::position::Position;
use crate::wave::Wave;
use crate::{FindingKind, MemoryPlace};

/// Beyond this, a wave's further stale coherent loads are not remembered.
const MOST_POLLS: usize = 64;

struct StaleRead {
    position: Position,
    /// Where the load started.
    loaded: Place,
    first_stale: MemoryPlace,
    bytes: usize,
    /// The store's address and workgroup.
    writer: Option<(u64, [u32; 3])>,
}

/// Stale loads that may be polls. Each is a fault only if the wave never polls there again.
#[derive(Default)]
pub struct StalePolls(Vec<StaleRead>);

impl StalePolls {
    pub fn report(self, log: &mut Log) {
        self.0.into_iter().for_each(|read| read.report(log));
    }
}

impl StaleRead {
    fn report(self, log: &mut Log) {
        log.report(FindingKind::StaleRead, self.position, |log| {
            let writer = self.writer.map_or("another workgroup".to_owned(), |(pc, workgroup)| {
                format!("workgroup {} at {}", workgroup_name(workgroup), log.line(pc))
            });
            let message = format!(
                "read {} out-of-date {} at {}, after a write by {writer}",
                self.bytes,
                if self.bytes == 1 { "byte" } else { "bytes" },
                self.first_stale
            );
            Description { place: Some(self.first_stale), message }
        });
    }
}

impl WaveChecks<'_, '_> {
    /// Replaces the loaded bytes by those that the caches hold.
    pub(super) fn read_through_caches(
        &mut self,
        access: &Access,
        transfer: &mut Transfer,
        memory: &Memory,
        wave: &Wave,
    ) {
        let cache_path = self.cache_path();
        let Some(caches) = &mut self.shared.caches else { return };
        let (mut current, mut old_line, mut first_stale) = (None, None, None);
        let mut stale_lanes = 0;
        let may_be_stale = !caches.load_unwritten(cache_path, access, transfer);
        for lane in lanes::each(if may_be_stale { access.lanes } else { 0 }) {
            let mut done = 0;
            for (id, range) in caches.lines(transfer.place(lane), access.bytes) {
                if current.replace(id) != Some(id) {
                    old_line = caches.load(cache_path, access.policy, id, memory);
                }
                let length = range.len();
                if let Some(old) = &old_line {
                    let mut loaded = transfer.data.bytes(lane);
                    let data = &mut loaded[done..][..length];
                    let mut differing = (0..length).filter(|byte| data[*byte] != old[range.start + byte]);
                    if let Some(first) = differing.next() {
                        first_stale.get_or_insert((lane, done + first, 1 + differing.count()));
                        stale_lanes |= if access.policy.is_scalar { u64::MAX } else { 1 << lane };
                    }
                    data.copy_from_slice(&old[range]);
                    transfer.data.set_bytes(lane, &loaded);
                }
                done += length;
            }
        }
        let polls = &mut self.shared.polls;
        let mut is_reread = |read: &StaleRead| {
            lanes::each(access.lanes).any(|lane| transfer.place(lane) == read.loaded)
                && (read.position.pc == self.pc
                    || polls.role(read.position.pc) != Role::Data && polls.role(self.pc) == Role::Poll)
        };
        self.state.stale_polls.0.retain(|read| !is_reread(read));
        if let Some((lane, byte, bytes)) = first_stale {
            self.shared.livelock.saw_stale_bytes();
            if !self.shared.polls.is_discarded(self.pc, wave, stale_lanes) {
                self.note_stale(access, lane, transfer.place(lane), (byte, bytes), memory);
            }
        }
    }

    #[cold]
    fn note_stale(
        &mut self,
        access: &Access,
        lane: usize,
        loaded: Place,
        (first, bytes): (usize, usize),
        memory: &Memory,
    ) {
        let place = Place { offset: loaded.offset + first, ..loaded };
        let writers = &self.shared.writers;
        let workgroup = |writer| self.shared.dispatch.workgroup_id(writers.workgroup_and_wave(&writer).0);
        let read = StaleRead {
            position: self.position_in(access, lane),
            loaded,
            first_stale: memory_place(memory, Space::Global, place.buffer, place.offset as i64),
            bytes,
            writer: writers.of(place).map(|writer| (writer.pc, workgroup(writer))),
        };
        let polls = &mut self.state.stale_polls.0;
        match self.shared.polls.role(self.pc) {
            Role::Data if !access.policy.is_coherent => read.report(&mut self.shared.log),
            Role::Data | Role::Condition | Role::Poll if polls.len() < MOST_POLLS => polls.push(read),
            _ => {}
        }
    }
}
