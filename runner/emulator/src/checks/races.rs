//! `race`: two waves touch the same LDS bytes, one of them writing, with nothing to order them.
//!
//! Order is tracked with vector clocks, so the two accesses need not be close in time. Barriers order waves, and
//! so does an atomic or a poll that sees another wave's write.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::clocks::{History, Known, MOST_WAVES, join};
use super::log::{Description, Log};
use super::polls::Polls;
use crate::execute::memory::{Access, Transfer};
use crate::lanes::{self, Row};
use crate::memory::BufferId;
use crate::position::Position;
use crate::{FindingKind, MemoryPlace};

const WHOLE_WORD: u8 = 0b1111;
const MOST_DEFERRED_READS: usize = 1024;
const MOST_FLAGS: usize = 256;

pub struct LdsAccess<'a> {
    pub access: &'a Access,
    pub transfer: &'a Transfer,
    pub lds: &'a [u8],
    pub writes: bool,
    pub position: Position,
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
}

impl Word {
    #[inline(always)]
    fn record_read(&mut self, touch: Touch) {
        let bytes = if self.reads[0].wave != touch.wave {
            self.reads[1] = self.reads[0];
            0
        } else if self.reads[0].clock == touch.clock {
            self.reads[0].bytes
        } else {
            0
        };
        self.reads[0] = Touch { bytes: bytes | touch.bytes, ..touch };
    }
}

/// A read by some lanes, whose offsets are the next rows of `Races::deferred_offsets`.
struct DeferredRead {
    touch: Touch,
    lanes: u64,
    size: u8,
}

/// Reused by successive workgroups, whose clocks run on, so that nothing needs clearing.
#[derive(Default)]
pub struct Races {
    words: Vec<Word>,
    /// `known[a][b]`: wave `b`'s accesses up to this clock come before whatever wave `a` does next.
    known: Vec<Known>,
    histories: Vec<History>,
    /// Touches up to this clock came before the last barrier, whichever wave made them.
    settled: u32,
    /// Until the first write after a barrier, reads cannot race. They are only listed, and the next barrier
    /// drops the list.
    is_deferring: bool,
    deferred: Vec<DeferredRead>,
    deferred_offsets: Vec<Row>,
    /// For each named barrier, what the waves that have signalled it know: so far, and when it last opened.
    named: FxHashMap<u32, [Known; 2]>,
    /// For each word of global memory that may be a flag, what its writers since the last barrier knew.
    flags: FxHashMap<(BufferId, usize), Known>,
}

impl Races {
    pub fn start_workgroup(&mut self, waves: usize, lds_bytes: usize) {
        if waves > 1 {
            self.words.resize(lds_bytes.div_ceil(4), Word::default());
            self.known.resize(waves, [0; MOST_WAVES]);
            self.histories.resize_with(waves, History::default);
            self.synchronise();
        }
    }

    pub fn synchronise(&mut self) {
        let clocks = self.known.iter().enumerate().map(|(wave, known)| known[wave]);
        self.settled = clocks.fold(self.settled, u32::max);
        for (wave, known) in self.known.iter_mut().enumerate() {
            *known = [self.settled; MOST_WAVES];
            known[wave] = self.settled.saturating_add(1);
        }
        self.histories.iter_mut().for_each(History::clear);
        self.flags.clear();
        self.is_deferring = true;
        self.deferred.clear();
        self.deferred_offsets.clear();
    }

    pub fn signal(&mut self, wave: usize, barrier: u32) {
        let Some(known) = self.known.get_mut(wave) else { return };
        join(&mut self.named.entry(barrier).or_default()[0], *known);
        known[wave] = known[wave].saturating_add(1);
    }

    pub fn open(&mut self, barrier: u32) {
        self.named.entry(barrier).and_modify(|[signalled, opened]| *opened = *signalled);
    }

    pub fn pass(&mut self, wave: usize, barrier: u32) {
        if let Some([_, opened]) = self.named.get(&barrier) {
            self.learn(wave, *opened);
        }
    }

    fn learn(&mut self, wave: usize, theirs: Known) {
        let Some(known) = self.known.get_mut(wave) else { return };
        self.histories[wave].remember(wave, known);
        join(known, theirs);
    }

    /// A store to global memory may be a flag if all its lanes write one place. An atomic more often just counts.
    #[inline(always)]
    pub fn wrote_global(&mut self, wave: usize, access: &Access, transfer: &Transfer) {
        let Some(last) = access.lanes.checked_ilog2().filter(|_| !self.words.is_empty()) else { return };
        let offset = transfer.offsets.of(lanes::first(access.lanes));
        let flag = (transfer.buffer, offset / 4);
        if !access.is_atomic()
            && offset == transfer.offsets.of(last as usize)
            && (self.flags.len() < MOST_FLAGS || self.flags.contains_key(&flag))
        {
            let known = &mut self.known[wave];
            join(self.flags.entry(flag).or_default(), *known);
            known[wave] = known[wave].saturating_add(1);
        }
    }

    #[inline(always)]
    pub fn read_global(&mut self, at: Position, access: &Access, transfer: &Transfer, polls: &mut Polls) {
        for lane in lanes::each(if self.flags.is_empty() { 0 } else { access.lanes }) {
            match self.flags.get(&(transfer.buffer, transfer.offsets.of(lane) / 4)) {
                Some(theirs) if polls.surely_waits(at.pc) => self.learn(at.wave, *theirs),
                _ => return,
            }
        }
    }

    /// A transfer that was checked when it began has now ended, so only what follows this is ordered after it.
    pub fn touch_again(&mut self, wave: usize, pc: u64, spans: &[Range<usize>], writes: bool) {
        let Some(clock) = self.known.get(wave).map(|known| known[wave]) else { return };
        if std::mem::take(&mut self.is_deferring) {
            self.record_deferred_reads();
        }
        let touch = Touch { clock, pc: pc as u32, wave: wave as u8, ..Touch::default() };
        for span in spans {
            for start in span.clone().step_by(16) {
                for (index, touch) in touch.by_word(start, (span.end - start).min(16)) {
                    match writes {
                        true => self.words[index].write = touch,
                        false => self.words[index].record_read(touch),
                    }
                }
            }
        }
        self.known[wave][wave] = clock.saturating_add(1);
    }

    #[inline(always)]
    pub fn check(&mut self, lds: &LdsAccess, polls: &mut Polls, log: &mut Log) {
        let wave = lds.position.wave;
        let Some(clock) = self.known.get(wave).map(|known| known[wave]) else { return };
        let touch = Touch {
            clock,
            pc: lds.position.pc as u32,
            wave: wave as u8,
            bytes: 0,
            is_atomic: lds.access.is_atomic(),
            arrives: lds.access.policy.arrives,
        };
        if self.is_deferring && !lds.writes && self.deferred.len() < MOST_DEFERRED_READS {
            let (lanes, offsets) = (lds.access.lanes, &lds.transfer.offsets.relative);
            self.deferred.push(DeferredRead { touch, lanes, size: lds.access.bytes as u8 });
            lanes::rows(lanes).for_each(|(half, _)| self.deferred_offsets.push(offsets[half]));
        } else {
            self.check_now(lds, touch, polls, log);
        }
    }

    fn record_deferred_reads(&mut self) {
        let mut rows = self.deferred_offsets.drain(..);
        for DeferredRead { touch, lanes, size } in self.deferred.drain(..) {
            for ((_, lanes), offsets) in lanes::rows(lanes).zip(&mut rows) {
                for offset in lanes::each(lanes.into()).map(|lane| offsets.0[lane] as usize) {
                    for (index, touch) in touch.by_word(offset, size.into()) {
                        self.words[index].record_read(touch);
                    }
                }
            }
        }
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
    fn check_now(&mut self, lds: &LdsAccess, touch: Touch, polls: &mut Polls, log: &mut Log) {
        if std::mem::take(&mut self.is_deferring) {
            self.record_deferred_reads();
        }
        let (wave, size, clock) = (lds.position.wave, lds.access.bytes, touch.clock);
        // Lanes often read the same word, and only the first of them can race.
        let (mut seen, mut first_race) = ([u32::MAX; 32], None);
        let lanes = if lds.writes { self.write_settled_words(lds, touch) } else { lds.access.lanes };
        for lane in lanes::each(lanes) {
            let offset = lds.transfer.offsets.of(lane);
            if std::mem::replace(&mut seen[offset / 4 % 32], offset as u32) == offset as u32 && !lds.writes {
                continue;
            }
            for (index, touch) in touch.by_word(offset, size) {
                let race = if lds.writes {
                    let is_silent = || lds.lds[offset..][..size] == lds.transfer.data.bytes(lane)[..size];
                    self.write(index, touch, is_silent, polls)
                } else {
                    self.read(index, touch, polls)
                };
                if let (None, Some(race)) = (first_race, race) {
                    first_race = Some((race, lane, offset.max(4 * index)));
                }
            }
        }
        self.known[wave][wave] = clock.saturating_add(lds.writes.into());
        if let Some(((other, its_verb), lane, offset)) = first_race {
            log.report(FindingKind::Race, Position { lane, ..lds.position }, |log| {
                let (place, verb) = (
                    MemoryPlace { buffer: "LDS".to_owned(), offset: offset as i64 },
                    if lds.writes { "write" } else { "read" },
                );
                let (by, at) = (other.wave, log.line(other.pc.into()));
                let message =
                    format!("{verb} at {place} with no barrier after the {its_verb} by wave {by} at {at}");
                Description { place: Some(place), message }
            });
        }
    }

    #[inline(always)]
    fn conflicts(&self, earlier: Touch, now: Touch) -> bool {
        earlier.clock > self.known[usize::from(now.wave)][usize::from(earlier.wave) % MOST_WAVES]
            && earlier.bytes & now.bytes != 0
    }

    /// Orders `now` after `earlier`, and after all that its wave had been ordered after by then.
    fn acquire(&mut self, earlier: Touch, now: Touch) {
        let wave = usize::from(earlier.wave);
        self.learn(now.wave.into(), self.histories[wave].at(wave, earlier.clock, &self.known[wave]));
    }

    #[inline(always)]
    fn read(&mut self, index: usize, touch: Touch, polls: &mut Polls) -> Option<(Touch, &'static str)> {
        self.words[index].record_read(touch);
        let write = self.words[index].write;
        if !self.conflicts(write, touch) {
            return None;
        }
        if write.arrives || polls.synchronises(touch.pc) {
            self.acquire(write, touch);
            return None;
        }
        (!polls.may_race(touch.pc)).then_some((write, "write"))
    }

    #[inline(always)]
    fn write(
        &mut self,
        index: usize,
        touch: Touch,
        is_silent: impl Fn() -> bool,
        polls: &mut Polls,
    ) -> Option<(Touch, &'static str)> {
        let Word { write, reads } = self.words[index];
        let mut race = None;
        if self.conflicts(write, touch) {
            if write.is_atomic && touch.is_atomic || polls.synchronises(touch.pc) {
                self.acquire(write, touch);
            } else if (touch.is_atomic || !is_silent()) && !polls.synchronises(write.pc) {
                race = Some((write, "write"));
            }
        }
        let racing_read =
            reads.into_iter().find(|read| self.conflicts(*read, touch) && !polls.may_race(read.pc));
        self.words[index].write = touch;
        race.or(racing_read.filter(|_| !touch.arrives).map(|read| (read, "read")))
    }
}
