//! `race`: two waves touch the same LDS bytes, one of them writing, with nothing to order them.
//!
//! A load that decides a branch may be a poll, so it orders what follows, and is itself only a suspect.

mod unwaited;

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Shared;
use super::order::Order;
use super::polls::Role;
use super::suspects::{Doubt, Pair, Side};
use crate::FindingKind;
use crate::execute::memory::{Access, Kind, Space, Transfer};
use crate::lanes::{self, Row};
use crate::memory::{Memory, Place};
use crate::position::Position;
use unwaited::UnwaitedStores;

const WHOLE_WORD: u8 = 0b1111;
const MOST_DEFERRED_READS: usize = 1024;

pub struct LdsAccess<'a> {
    pub access: &'a Access,
    pub transfer: &'a Transfer,
    pub lds: &'a [u8],
    pub memory: &'a Memory,
    pub writes: bool,
    pub position: Position,
}

impl LdsAccess<'_> {
    /// Whether this lane stores the value that is there already.
    pub fn is_silent(&self, lane: usize) -> bool {
        let size = self.access.bytes;
        self.lds[self.transfer.offsets.of(lane)..][..size] == self.transfer.data.bytes(lane)[..size]
    }
}

#[derive(Clone, Copy, Default)]
struct Touch {
    /// Its wave's clock at the time. Zero is before everything.
    clock: u32,
    pc: u32,
    wave: u8,
    /// Which of the word's four bytes.
    bytes: u8,
    is_atomic: bool,
    /// It counts an arrival, so the word is a barrier, and whatever reads it is a wait.
    arrives: bool,
}

impl Touch {
    /// Each word that `size` bytes at `offset` lie in, and this touch of its share of them.
    #[inline(always)]
    fn by_word(self, offset: usize, size: usize) -> impl Iterator<Item = (usize, Self)> {
        let (first, bytes) = (offset / 4, ((1u32 << size) - 1) << (offset % 4));
        let share = move |index: usize| (bytes >> (4 * (index - first))) as u8 & WHOLE_WORD;
        (first..(offset + size).div_ceil(4)).map(move |index| (index, Self { bytes: share(index), ..self }))
    }
}

#[derive(Clone, Copy, Default)]
struct Word {
    write: Touch,
    /// The latest reads of two different waves, so that one is always by a wave other than a writer's.
    reads: [Touch; 2],
    /// If only some of its bytes have been touched at once since the last barrier, each has a word of its own from
    /// this index on, and those decide. Otherwise 0.
    parts: u32,
}

impl Word {
    #[inline(always)]
    fn record_read(&mut self, touch: Touch) {
        if self.reads[0].wave != touch.wave {
            self.reads[1] = self.reads[0];
        }
        self.reads[0] = touch;
    }

    #[inline(always)]
    fn record(&mut self, touch: Touch, writes: bool) {
        if writes { self.write = touch } else { self.record_read(touch) }
    }
}

/// A read by some lanes, whose offsets are the next rows of `Races::deferred_offsets`.
struct DeferredRead {
    touch: Touch,
    lanes: u64,
    size: u8,
}

/// An earlier touch that the executing one is not ordered after.
#[derive(Clone, Copy)]
struct Conflict {
    other: Touch,
    is_write: bool,
    /// Whether each of the two, the earlier first, may be a poll.
    decides: [bool; 2],
}

/// Reused by successive workgroups, whose clocks run on, so that nothing needs clearing.
#[derive(Default)]
pub struct Races {
    words: Vec<Word>,
    /// The words that have parts. Those come last in `words`.
    split: Vec<usize>,
    /// For words that atomics have changed since the last barrier: the store and the atomic that they built on.
    displaced: FxHashMap<usize, [Touch; 2]>,
    settled: u32,
    /// Until the first write after a barrier, reads cannot race. They are only listed, and the next barrier
    /// drops the list.
    is_deferring: bool,
    deferred: Vec<DeferredRead>,
    deferred_offsets: Vec<Row>,
    unwaited: UnwaitedStores,
}

impl Races {
    pub fn start_workgroup(&mut self, waves: usize, lds_bytes: usize, order: &Order) {
        if waves > 1 {
            self.unwaited.arriving.clear();
            self.synchronise(order);
            self.words.resize(lds_bytes.div_ceil(4), Word::default());
        }
    }

    pub fn arrive(&mut self, wave: usize, stores: impl Iterator<Item = u32>) {
        self.unwaited.arriving.extend(stores.map(|clock| (wave as u8, clock)));
    }

    pub fn synchronise(&mut self, order: &Order) {
        self.displaced.clear();
        self.words.truncate(self.words.len() - 4 * self.split.len());
        self.split.drain(..).for_each(|index| self.words[index].parts = 0);
        self.unwaited.pass_barrier();
        (self.settled, self.is_deferring) = (order.settled(), true);
        self.deferred.clear();
        self.deferred_offsets.clear();
    }

    /// A transfer that was checked when it began has now ended, so only what follows this is ordered after it.
    pub fn touch_again(&mut self, wave: usize, clock: u32, pc: u64, spans: &[Range<usize>], writes: bool) {
        if self.words.is_empty() {
            return;
        }
        if std::mem::take(&mut self.is_deferring) {
            self.record_deferred_reads();
        }
        let touch = Touch { clock, pc: pc as u32, wave: wave as u8, ..Touch::default() };
        for span in spans {
            for start in span.clone().step_by(16) {
                for (index, touch) in touch.by_word(start, (span.end - start).min(16)) {
                    self.record(index, touch, writes);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn check(&mut self, lds: &LdsAccess, order: &mut Order, shared: &mut Shared) {
        if self.words.is_empty() {
            return;
        }
        let touch = Touch {
            clock: order.clock(lds.position.wave),
            pc: lds.position.pc as u32,
            wave: lds.position.wave as u8,
            bytes: 0,
            is_atomic: lds.access.is_atomic(),
            arrives: lds.access.policy.arrives,
        };
        if !self.unwaited.in_flight.is_empty() {
            self.unwaited.check(&self.words, lds, touch, shared);
        }
        if self.is_deferring && !lds.writes && self.deferred.len() < MOST_DEFERRED_READS {
            let (lanes, offsets) = (lds.access.lanes, &lds.transfer.offsets.relative);
            self.deferred.push(DeferredRead { touch, lanes, size: lds.access.bytes as u8 });
            lanes::rows(lanes).for_each(|(half, _)| self.deferred_offsets.push(offsets[half]));
        } else {
            self.check_now(lds, touch, order, shared);
        }
    }

    /// The indices that decide about this touch of a word: its own, or those of its parts. The caller records it there.
    #[inline(always)]
    fn deciding(&mut self, index: usize, touch: Touch, writes: bool) -> impl Iterator<Item = usize> + use<> {
        let (first, parts) = match (self.words[index].parts, touch.bytes) {
            (0, WHOLE_WORD) => (index, 1),
            _ => (self.parts_of(index, touch, writes), touch.bytes),
        };
        lanes::each(parts.into()).map(move |part| first + part)
    }

    #[inline(never)]
    fn parts_of(&mut self, index: usize, touch: Touch, writes: bool) -> usize {
        let (whole, first) = (self.words[index], self.words.len());
        if whole.parts == 0 {
            self.words.extend([whole; 4]);
            if let Some(displaced) = self.displaced.remove(&index) {
                self.displaced.extend((first..first + 4).map(|part| (part, displaced)));
            }
            self.words[index].parts = first as u32;
            self.split.push(index);
        }
        // It still shows that the word is in use, and its last store.
        self.words[index].record(touch, writes);
        self.words[index].parts as usize
    }

    #[inline(always)]
    fn record(&mut self, index: usize, touch: Touch, writes: bool) {
        self.deciding(index, touch, writes).for_each(|index| self.words[index].record(touch, writes));
    }

    fn record_deferred_reads(&mut self) {
        let (mut reads, mut offsets) =
            (std::mem::take(&mut self.deferred), std::mem::take(&mut self.deferred_offsets));
        let mut rows = offsets.drain(..);
        for DeferredRead { touch, lanes, size } in reads.drain(..) {
            for ((_, lanes), offsets) in lanes::rows(lanes).zip(&mut rows) {
                for offset in lanes::each(lanes.into()).map(|lane| offsets.0[lane] as usize) {
                    for (index, touch) in touch.by_word(offset, size.into()) {
                        self.record(index, touch, false);
                    }
                }
            }
        }
        drop(rows);
        (self.deferred, self.deferred_offsets) = (reads, offsets);
    }

    /// Records a write for as long as it covers whole words that nothing has touched since the last barrier.
    /// Gives the lanes that are left.
    #[inline(always)]
    fn write_settled_words(&mut self, LdsAccess { access, transfer, .. }: &LdsAccess, touch: Touch) -> u64 {
        let (lanes, size) = transfer.offsets.coalesced(access.lanes, access.bytes);
        let is_settled = |word: &Word| word.write.clock.max(word.reads[0].clock) <= self.settled;
        for lane in lanes::each(lanes) {
            let offset = transfer.offsets.of(lane);
            let words = &mut self.words[offset / 4..][..size / 4];
            if !(offset | size).is_multiple_of(4) || !words.iter().all(is_settled) {
                return access.lanes >> lane << lane;
            }
            words.iter_mut().for_each(|word| word.write = Touch { bytes: WHOLE_WORD, ..touch });
        }
        0
    }

    #[inline(never)]
    fn check_now(&mut self, lds: &LdsAccess, touch: Touch, order: &mut Order, shared: &mut Shared) {
        if std::mem::take(&mut self.is_deferring) {
            self.record_deferred_reads();
        }
        // Lanes often read the same word, and only the first of them can race.
        let (mut seen, mut gravest) = ([u32::MAX; 32], None::<(Conflict, usize, usize)>);
        let lanes = if lds.writes { self.write_settled_words(lds, touch) } else { lds.access.lanes };
        for lane in lanes::each(lanes) {
            let offset = lds.transfer.offsets.of(lane);
            if std::mem::replace(&mut seen[offset / 4 % 32], offset as u32) == offset as u32 && !lds.writes {
                continue;
            }
            for (index, touch) in touch.by_word(offset, lds.access.bytes) {
                for part in self.deciding(index, touch, lds.writes) {
                    let conflict = self.touch_word(part, touch, (lds, lane), order, shared);
                    if let Some(conflict) = conflict
                        && gravest.is_none_or(|(known, ..)| conflict.is_certain() && !known.is_certain())
                    {
                        gravest = Some((conflict, lane, offset.max(4 * index)));
                    }
                }
            }
        }
        if let Some((conflict, lane, offset)) = gravest {
            conflict.report(lds, touch, (lane, offset), order, shared);
        }
    }

    #[inline(always)]
    fn touch_word(
        &mut self,
        index: usize,
        touch: Touch,
        (lds, lane): (&LdsAccess, usize),
        order: &mut Order,
        shared: &mut Shared,
    ) -> Option<Conflict> {
        let Word { write, reads, .. } = self.words[index];
        let mut meet = |write: Touch| match conflicts(write, touch, order, shared) {
            true if lds.writes => overwrite(write, touch, (lds, lane), order, shared),
            true => read(write, touch, order, shared),
            false => None,
        };
        let mut conflict = meet(write);
        if write.clock > self.settled && (write.is_atomic || touch.is_atomic) {
            let displaced = self.displaced.entry(index).or_default();
            // An atomic has met the other atomics through the newest.
            for earlier in &displaced[..if touch.is_atomic { 1 } else { 2 }] {
                conflict = conflict.or_else(|| meet(*earlier));
            }
            if lds.writes && !touch.is_atomic {
                *displaced = Default::default();
            } else if touch.is_atomic && (!write.is_atomic || write.wave != touch.wave) {
                displaced[usize::from(write.is_atomic)] = write;
            }
        }
        self.words[index].record(touch, lds.writes);
        if !lds.writes {
            return conflict;
        }
        for read in reads {
            if !conflict.is_some_and(Conflict::is_certain)
                && !touch.arrives
                && conflicts(read, touch, order, shared)
                && let Some(decides) = may_poll(read, touch, shared)
            {
                conflict = Some(Conflict { other: read, is_write: false, decides: [decides, false] });
            }
        }
        conflict
    }
}

#[inline(always)]
fn conflicts(earlier: Touch, now: Touch, order: &mut Order, shared: &mut Shared) -> bool {
    let (wave, other) = (now.wave.into(), earlier.wave.into());
    !order.knows(wave, other, earlier.clock) && !order.was_told(wave, other, earlier.clock, shared.releases)
}

/// `None` if a load or an atomic is meant to meet this write. Otherwise, whether it may be a poll.
fn may_poll(load: Touch, write: Touch, shared: &mut Shared) -> Option<bool> {
    let (polls, pc) = (&mut shared.polls, load.pc.into());
    let decides = polls.role(pc) != Role::Data;
    let is_meant = decides && (polls.is_lock(pc) || polls.is_lock(write.pc.into()));
    (!is_meant && polls.role(pc) != Role::Shortcut && !polls.is_atomic(pc)).then_some(decides)
}

#[inline(never)]
fn read(write: Touch, touch: Touch, order: &mut Order, shared: &mut Shared) -> Option<Conflict> {
    let decides = if write.arrives { None } else { may_poll(touch, write, shared) };
    if decides != Some(false) && shared.polls.role(touch.pc.into()) != Role::Shortcut {
        order.follow(touch.wave.into(), write.wave.into(), write.clock, shared.releases);
    }
    Some(Conflict { other: write, is_write: true, decides: [false, decides?] })
}

#[inline(never)]
fn overwrite(
    write: Touch,
    touch: Touch,
    (lds, lane): (&LdsAccess, usize),
    order: &mut Order,
    shared: &mut Shared,
) -> Option<Conflict> {
    let decides =
        [(write, touch), (touch, write)].map(|(own, other)| match (own.is_atomic, other.is_atomic) {
            (true, true) => None,
            (true, false) => may_poll(own, other, shared),
            (false, _) => Some(false),
        });
    match lds.access.kind {
        _ if decides[1] == Some(false) => {}
        Kind::Atomic { dst: None, .. } => order.carry(touch.wave.into(), write.wave.into(), write.clock),
        _ => order.follow(touch.wave.into(), write.wave.into(), write.clock, shared.releases),
    }
    let conflict = Conflict { other: write, is_write: true, decides: [decides[0]?, decides[1]?] };
    (touch.is_atomic || !lds.is_silent(lane)).then_some(conflict)
}

impl Conflict {
    fn is_certain(self) -> bool {
        self.decides == [false; 2]
    }

    #[cold]
    fn report(
        self,
        lds: &LdsAccess,
        own: Touch,
        (lane, offset): (usize, usize),
        order: &Order,
        shared: &mut Shared,
    ) {
        let side = |touch: Touch, writes, decides| Side {
            moment: order.moment(touch.wave.into(), touch.clock),
            pc: touch.pc,
            writes,
            decides,
        };
        let sides =
            [side(self.other, self.is_write, self.decides[0]), side(own, lds.writes, self.decides[1])];
        let is_variable = lanes::each(lds.access.lanes).all(|it| lds.transfer.offsets.of(it) == offset);
        let doubt = match sides.iter().any(|side| side.decides && shared.polls.surely_waits(side.pc.into())) {
            true => Doubt::Unlikely,
            false if is_variable => Doubt::MayBeFlag,
            false => Doubt::Slight,
        };
        let (place, position) = (Place { buffer: 0, offset }, Position { lane, ..lds.position });
        let pair = Pair { space: Space::Lds, place, sides, position, doubt };
        if self.is_certain() {
            let dispatch = shared.dispatch;
            shared.log.report(FindingKind::Race, position, |log| pair.describe(dispatch, lds.memory, log));
        } else if shared.enabled.has(FindingKind::Race) {
            shared.suspects.add(pair);
        }
    }
}
