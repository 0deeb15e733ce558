//! `stale-read`: a load that the cache model answers with bytes that have since been overwritten.

use super::WaveChecks;
use super::accesses::Entry;
use super::global_races::Visit;
use super::log::{Description, Log, memory_place, workgroup_name};
use super::order::Stage;
use super::polls::Role;
use crate::execute::memory::{Access, Space, Transfer};
use crate::lanes;
use crate::memory::{LINE_BYTES, Memory, Place};
use crate::position::Position;
use crate::wave::Wave;
use crate::{FindingKind, MemoryPlace};

/// Beyond this, a wave's further stale coherent loads are not remembered.
const MOST_POLLS: usize = 64;

pub struct StaleRead {
    pub position: Position,
    /// Where the load started.
    pub loaded: Place,
    pub first_stale: MemoryPlace,
    /// How many were out of date. `None` if this schedule gave the newest.
    pub bytes: Option<usize>,
    /// The store's address and workgroup.
    pub writer: Option<(u32, [u32; 3])>,
    pub cause: Option<Cause>,
}

pub enum Cause {
    /// By this earlier load.
    Cached {
        pc: u32,
        workgroup: [u32; 3],
    },
    NotWrittenBack,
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
    pub fn report(self, log: &mut Log) {
        log.report(FindingKind::StaleRead, self.position, |log| {
            let by = |what: &str, pc: u32, workgroup| {
                format!("workgroup {} at {}", workgroup_name(workgroup), log.cite(what, pc.into()))
            };
            let writer = self
                .writer
                .map_or("another workgroup".to_owned(), |(pc, workgroup)| by("the write", pc, workgroup));
            let read = match self.bytes {
                Some(1) => "read 1 out-of-date byte".to_owned(),
                Some(bytes) => format!("read {bytes} out-of-date bytes"),
                None => "can read out-of-date bytes".to_owned(),
            };
            let cause = match self.cause {
                Some(Cause::Cached { pc, workgroup }) => {
                    format!(
                        "; the line is cached by the load of {}",
                        by("the load that caches the line", pc, workgroup)
                    )
                }
                Some(Cause::NotWrittenBack) => "; nothing writes that back from its L2".to_owned(),
                None => String::new(),
            };
            let message = format!("{read} at {}, after a write by {writer}{cause}", self.first_stale);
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
        let Some(caches) = self.shared.caches.as_mut() else { return };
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
        if self.shared.steering.is_some() {
            return;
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
            self.was_stale = true;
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
        let accesses = &mut self.shared.accesses;
        let line = accesses.line_at(memory.address_of(place.buffer) + place.offset as u64);
        let byte = 1 << (place.offset % LINE_BYTES);
        let write = accesses.list(accesses.lines[line].writes).find(|write| write.bytes & byte != 0);
        let is_held_back = write.is_some_and(|write| self.stage_needed(&write) == Stage::WrittenBack);
        let cause = self.early_load(line, byte, self.cache_fills(access).0);
        let read = StaleRead {
            position: self.position_in(access, lane),
            loaded,
            first_stale: memory_place(memory, Space::Global, place.buffer, place.offset as i64),
            bytes: Some(bytes),
            writer: write.map(|write| self.writer(&write)),
            cause: cause.or(is_held_back.then_some(Cause::NotWrittenBack)),
        };
        // With no order, old bytes are what an earlier read would have given, so it is for the race to say.
        match write
            .filter(|write| self.is_unordered(write) && self.shared.enabled.has(FindingKind::GlobalRace))
        {
            Some(write) if self.shared.polls.role(self.pc) != Role::Poll => {
                self.shared.suspects.add_stale_read([write.pc, self.pc as u32], read)
            }
            _ => self.weigh_stale(read, access),
        }
    }

    fn writer(&self, write: &Entry) -> (u32, [u32; 3]) {
        (write.pc, self.shared.dispatch.place_of_wave(write.moment.wave).0)
    }

    pub(super) fn possibly_stale(
        &self,
        visit: &Visit,
        write: &Entry,
        bytes: u128,
        cause: Option<Cause>,
    ) -> StaleRead {
        let (place, lane) = visit.first_of(bytes);
        StaleRead {
            position: self.position_in(visit.access, lane),
            loaded: visit.transfer.place(lane),
            first_stale: memory_place(visit.memory, Space::Global, place.buffer, place.offset as i64),
            bytes: None,
            writer: Some(self.writer(write)),
            cause,
        }
    }

    pub(super) fn note_possibly_stale(&mut self, visit: &Visit, write: &Entry, bytes: u128, cause: Cause) {
        if !self.was_stale {
            self.weigh_stale(self.possibly_stale(visit, write, bytes, Some(cause)), visit.access);
        }
    }

    fn weigh_stale(&mut self, read: StaleRead, access: &Access) {
        let polls = &mut self.state.stale_polls.0;
        match self.shared.polls.role(self.pc) {
            Role::Data if !access.policy.is_coherent => read.report(&mut self.shared.log),
            Role::Data | Role::Condition | Role::Poll if polls.len() < MOST_POLLS => polls.push(read),
            _ => {}
        }
    }
}
