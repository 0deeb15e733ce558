//! `global-race`: two waves of a launch touch the same bytes of global memory, one of them writing, with nothing to
//! order them. Such a pair is only a suspect, until a replay has forced the other order.
//!
//! This also finds the flags through which waves hand data over, and passes what they order on to the other checks.

use gfxmatrix_isa::CacheControl;

use super::WaveChecks;
use super::accesses::{Entry, Segment, split};
use super::order::{Follows, NO_NODE, NodeId, Stage};
use super::polls::Role;
use super::suspects::{Doubt, Pair, Side};
use crate::FindingKind::GlobalRace;
use crate::execute::memory::{Access, Kind, Space, Transfer};
use crate::lanes;
use crate::memory::{Memory, Place};
use crate::wave::Wave;

/// The part of the executing access that lies in one line.
pub struct Visit<'a> {
    pub access: &'a Access,
    pub transfer: &'a Transfer,
    pub memory: &'a Memory,
    pub segment: Segment,
    pub line: usize,
    pub own: Entry,
}

impl Visit<'_> {
    /// The first of these bytes that it touches, and by which lane.
    pub fn first_of(&self, bytes: u128) -> (Place, usize) {
        let offset = self.segment.first_of(bytes);
        let touches = |lane: &usize| offset.wrapping_sub(self.transfer.offsets.of(*lane)) < self.access.bytes;
        let lane = lanes::each(self.access.lanes).find(touches).unwrap_or_default();
        (Place { buffer: self.transfer.buffer, offset }, lane)
    }
}

impl WaveChecks<'_, '_> {
    fn visit_lines(
        &mut self,
        (access, transfer, memory): (&Access, &Transfer, &Memory),
        old: Option<&[u8]>,
        own: Entry,
        mut visit: impl FnMut(&mut Self, &Visit),
    ) {
        let (mut segments, base) = (std::mem::take(self.shared.segments), memory.address_of(transfer.buffer));
        split(access, transfer, old, &mut segments);
        for &segment in &segments {
            let line = self.shared.accesses.line_at(base + segment.start as u64);
            let own = Entry { bytes: segment.bytes, ..own };
            visit(self, &Visit { access, transfer, memory, segment, line, own });
        }
        *self.shared.segments = segments;
    }

    fn entry(&self, access: &Access) -> Entry {
        Entry {
            moment: self.group.order.now(self.id.index),
            pc: self.pc as u32,
            node: self.shared.releases.next_id(),
            is_atomic: access.is_atomic(),
            is_coherent: access.policy.is_coherent,
            follows: self.group.order.follows(self.id.index),
            ..Entry::default()
        }
    }

    /// How far an earlier access has got, as far as this wave knows, and through which release.
    pub(super) fn stage_of(&mut self, earlier: &Entry, wanted: Stage) -> (Stage, NodeId) {
        self.group.order.stage(self.id.index, earlier.moment, earlier.node, wanted, self.shared.releases)
    }

    pub(super) fn is_unordered(&mut self, earlier: &Entry) -> bool {
        self.stage_of(earlier, Stage::Issued).0 == Stage::Unordered
    }

    pub(super) fn follow_load(&mut self, access: &Access, transfer: &Transfer, memory: &Memory, wave: &Wave) {
        let is_input = !self.shared.accesses.is_written(transfer.buffer);
        if access.policy.is_coherent && !access.is_atomic() {
            self.shared.suspects.polled.insert(transfer.buffer);
        }
        let (fills, invalidations) = self.cache_fills(access);
        let own = Entry { fills, invalidations, ..self.entry(access) };
        self.visit_lines((access, transfer, memory), None, own, |checks, visit| {
            if !is_input && checks.shared.accesses.lines[visit.line].written != 0 {
                checks.meet_writes(visit, wave);
            }
            if !access.is_atomic() {
                checks.shared.accesses.add_read(visit.line, visit.own, is_input);
            }
        });
    }

    #[inline(never)]
    fn meet_writes(&mut self, visit: &Visit, wave: &Wave) {
        self.meet_displaced(visit, false);
        let (mut next, mut too_early) = (self.shared.accesses.lines[visit.line].writes, 0);
        while let Some(write) = self.shared.accesses.entry(next) {
            next = write.next;
            let is_foreign = self.group.order.index_of(write.moment).is_none();
            let is_read = write.bytes & visit.segment.bytes != 0;
            let may_be_cached = is_foreign && !write.is_silent && visit.own.fills != 0;
            if !is_read && !may_be_cached {
                continue;
            }
            let needed = if is_foreign { self.stage_needed(&write) } else { Stage::Issued };
            let (stage, through) = self.stage_of(&write, needed);
            too_early |= if may_be_cached && stage < needed { write.bytes } else { 0 };
            if !is_read {
                continue;
            }
            match stage {
                Stage::Unordered => self.suspect_write(visit, &write, false),
                _ if write.is_silent => {}
                _ if stage < needed => self.check_publication(visit, &write, (stage, through), wave),
                _ if may_be_cached => self.check_exposure(visit, &write, needed, wave),
                _ => {}
            }
            if write.is_release && (stage < needed || write.is_atomic) {
                self.acquire(visit, &write);
            }
        }
        self.note_early_load(visit, too_early);
    }

    fn acquire(&mut self, visit: &Visit, flag: &Entry) {
        if matches!(visit.access.kind, Kind::Atomic { dst: None, .. }) {
            return;
        }
        let role = self.shared.polls.role(self.pc);
        let follows = match role {
            Role::Poll if !visit.own.is_atomic => Follows::Poll,
            Role::Data if visit.own.is_atomic && flag.is_atomic => Follows::Nothing,
            Role::Data if self.shared.polls.is_atomic(self.pc) => Follows::Nothing,
            Role::Data => return,
            _ => Follows::Flag,
        };
        if follows != Follows::Nothing {
            self.shared.suspects.flag_waves.insert(flag.moment.wave);
        }
        if follows == Follows::Poll {
            self.shared.suspects.flag_stores.insert(flag.pc);
        }
        let place = Place { buffer: visit.transfer.buffer, offset: visit.segment.first_of(flag.bytes) };
        let counter = flag.is_atomic.then_some(place);
        self.group.order.acquire(self.id.index, flag.node, counter, follows, self.shared.releases);
    }

    fn meet_displaced(&mut self, visit: &Visit, writes: bool) {
        let mut next = self.shared.accesses.lines[visit.line].displaced;
        while let Some(write) = self.shared.accesses.entry(next) {
            next = write.next;
            let may_race =
                write.bytes & visit.own.bytes != 0 && !(write.is_coherent && visit.own.is_coherent);
            if may_race && self.is_unordered(&write) {
                self.suspect_write(visit, &write, writes);
            }
        }
    }

    /// For an unordered `write`. An atomic meets it as a read, before it acquires anything.
    fn suspect_write(&mut self, visit: &Visit, write: &Entry, writes: bool) {
        let own = &visit.own;
        let doubt = match writes || own.is_atomic {
            true => self.doubt_about_writes(write, own, visit),
            false if write.is_silent => None,
            false => self.doubt(own, write),
        };
        self.add_suspect(visit, write, [true, writes || own.is_atomic], doubt);
    }

    /// For an unordered pair, as `doubt` is.
    fn doubt_about_writes(&mut self, one: &Entry, other: &Entry, visit: &Visit) -> Option<Doubt> {
        let polls = &mut self.shared.polls;
        if one.is_coherent && other.is_coherent
            || polls.is_lock(one.pc.into())
            || polls.is_lock(other.pc.into())
        {
            return None;
        }
        // Where an atomic store has no bits, atomic loads are the only sign of it.
        let control = self.shared.dispatch.model.isa.capabilities().cache_control;
        let may_be_atomic = matches!(control, CacheControl::Glc | CacheControl::GlcAndDlc)
            && !one.is_atomic
            && !other.is_atomic
            && self.shared.suspects.polled.contains(&visit.transfer.buffer);
        (!may_be_atomic).then_some(Doubt::Open)
    }

    /// For an unordered load and store. `None` if they are meant to meet.
    fn doubt(&mut self, load: &Entry, store: &Entry) -> Option<Doubt> {
        let polls = &mut self.shared.polls;
        if load.is_coherent && store.is_atomic {
            return None;
        }
        match (load.is_coherent, polls.role(load.pc.into())) {
            (_, Role::Guess | Role::Shortcut) | (true, Role::Poll) => None,
            (true, Role::Data) if [load, store].iter().all(|it| polls.is_volatile(it.pc.into())) => {
                Some(Doubt::Unlikely)
            }
            (true, Role::Data) => (load.follows >= Follows::Flag).then_some(Doubt::Atomic),
            (true, Role::Condition) => (load.follows == Follows::Poll).then_some(Doubt::Atomic),
            (false, Role::Data) => Some(Doubt::Open),
            (false, _) if polls.is_lock(store.pc.into()) => None,
            (false, Role::Condition) if !store.is_atomic => Some(Doubt::Open),
            (false, _) => Some(Doubt::Unlikely),
        }
    }

    /// `writes` says it of the earlier access, and of the executing one.
    fn add_suspect(&mut self, visit: &Visit, earlier: &Entry, writes: [bool; 2], doubt: Option<Doubt>) {
        let Some(doubt) = doubt.filter(|_| self.shared.enabled.has(GlobalRace)) else { return };
        let mut side = |entry: &Entry, writes: bool| Side {
            moment: entry.moment,
            pc: entry.pc,
            writes,
            decides: !writes && self.shared.polls.role(entry.pc.into()) != Role::Data,
        };
        let sides = [side(earlier, writes[0]), side(&visit.own, writes[1])];
        let (place, lane) = visit.first_of(earlier.bytes & visit.own.bytes);
        let position = self.position_in(visit.access, lane);
        self.shared.suspects.add(Pair { space: Space::Global, place, sides, position, doubt });
    }

    pub(super) fn follow_store(&mut self, access: &Access, transfer: &Transfer, memory: &Memory) {
        let release = match self.may_be_flag(access, transfer) {
            true => self.group.order.release(
                self.id.index,
                self.pc,
                lanes::first(access.lanes),
                self.shared.releases,
            ),
            false => NO_NODE,
        };
        if access.is_atomic() && release != NO_NODE && lanes::first(access.lanes) == lanes::first(self.exec) {
            self.shared.suspects.flag_waves.insert(self.group.order.now(self.id.index).wave);
        }
        let visible_from = match access.kind {
            _ if access.policy.is_scalar => Stage::Issued,
            Kind::Atomic { dst: Some(_), .. } => Stage::Issued,
            _ if access.policy.skips_far => Stage::Completed,
            _ => Stage::WrittenBack,
        };
        let own = Entry { visible_from, ..self.entry(access) };
        self.shared.accesses.note_written(transfer.buffer);
        let old = memory.contents(transfer.buffer);
        self.visit_lines((access, transfer, memory), Some(old), own, |checks, visit| {
            let Segment { bytes, changed, .. } = visit.segment;
            let line = checks.shared.accesses.lines[visit.line];
            let mut node = release;
            if changed != 0 && (line.reads != 0 || line.written & changed != 0 || line.is_shared) {
                let chain =
                    checks.meet_accesses(&Visit { own: Entry { bytes: changed, ..visit.own }, ..*visit });
                node = checks.shared.releases.join(chain, release);
            }
            let own = if node == NO_NODE { visit.own } else { Entry { node, is_release: true, ..visit.own } };
            // Writing the same value again must not hide who wrote it first.
            for (bytes, is_silent) in [(bytes & !changed & !line.written, true), (changed, false)] {
                if bytes != 0 {
                    checks.shared.accesses.add_write(visit.line, Entry { bytes, is_silent, ..own });
                }
            }
        });
    }

    /// Most targets have no bits for an atomic store, so any store to one place may be a flag.
    fn may_be_flag(&self, access: &Access, transfer: &Transfer) -> bool {
        let offset = |lanes: u64| transfer.offsets.of(lanes::first(lanes) % lanes::MOST_LANES);
        match access.kind {
            Kind::Atomic { dst, .. } => dst.is_some() || offset(access.lanes) == offset(self.exec),
            _ => {
                offset(access.lanes) == offset(1 << access.lanes.max(1).ilog2())
                    || (access.policy.is_coherent || self.shared.suspects.polled.contains(&transfer.buffer))
                        && self.shared.releases.has_room_to_spare()
            }
        }
    }

    /// For the bytes that a write changes. An atomic goes on with the node that they had, which this gives.
    #[inline(never)]
    fn meet_accesses(&mut self, visit: &Visit) -> NodeId {
        let (line, own, mut chain) = (self.shared.accesses.lines[visit.line], &visit.own, NO_NODE);
        let mut next = if line.written & own.bytes != 0 { line.writes } else { 0 };
        while let Some(write) = self.shared.accesses.entry(next) {
            next = write.next;
            if write.bytes & own.bytes == 0 {
                continue;
            }
            chain = if own.is_atomic && write.is_release { write.node } else { chain };
            if !own.is_atomic {
                if self.is_unordered(&write) {
                    self.suspect_write(visit, &write, true);
                }
            } else if !write.is_atomic || write.moment.wave != own.moment.wave {
                self.shared.accesses.displace(visit.line, Entry { bytes: write.bytes & own.bytes, ..write });
            }
        }
        if !own.is_atomic {
            self.meet_displaced(visit, true);
        }
        self.note_overwritten(visit);
        next = line.reads;
        while let Some(read) = self.shared.accesses.entry(next) {
            next = read.next;
            let doubt =
                (read.bytes & own.bytes != 0 && self.is_unordered(&read)).then(|| self.doubt(&read, own));
            self.add_suspect(visit, &read, [false, true], doubt.flatten());
        }
        chain
    }
}
