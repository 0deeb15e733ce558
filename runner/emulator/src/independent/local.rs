//! What the waves of a workgroup have done to each byte of LDS since the last barrier.
//!
//! Scattered lanes are costly to record. So a part of LDS that is only read, or only counted in, is opened to all waves
//! for that, and nothing more is recorded there.

use std::collections::VecDeque;
use std::ops::Range;

use gfxmatrix_isa::Opcode;

use super::doubt::{Care, Doubt, Order, require};
use super::global::Verb;
use crate::lanes::{self, Row};

const UNDEFINED: u8 = 1;
/// By the wave whose turn it is. The same three bits, shifted, stand for the waves before it.
const READ: u8 = 2;
const WRITTEN: u8 = 4;
const COUNTED: u8 = 8;
const OWN: u8 = READ | WRITTEN | COUNTED;
const EARLIER: u32 = 3;
/// A load straight into LDS has yet to be waited for. No access may meet this.
const IN_FLIGHT: u8 = 128;

/// States are swept in whole chunks, which the host's vectors hold.
const CHUNK: usize = 128;
const NOWHERE: Range<usize> = Range { start: usize::MAX, end: 0 };

pub struct LocalRecord {
    states: Vec<u8>,
    /// They hold all that this turn has touched, and all since the last barrier.
    in_turn: Range<usize>,
    since_barrier: Range<usize>,
    /// Only one kind of atomic counts between two barriers. Any other needs its bytes to itself.
    counter: Option<Opcode>,
    /// Then any atomics may meet.
    is_ordered: bool,
    bytes: usize,
    /// The logarithm of a part's size. There are at most 64.
    part_bits: u32,
    /// The parts that are open for reading, and those for counting.
    open: [u64; 2],
    /// Those that cannot be opened.
    closed: u64,
    is_exact: bool,
    /// For each wave, the bytes of its transfers in flight. `None` ends an instruction.
    transfers: Vec<VecDeque<Option<Range<usize>>>>,
}

/// What a wave has done before it paused. That stays out of the record until its barrier, since its own later
/// accesses would otherwise take it for another wave's.
#[derive(Default)]
pub struct Paused {
    states: Vec<u8>,
    touched: Option<Range<usize>>,
}

/// What an access does to the states of four bytes, and what it must not find there.
#[derive(Clone, Copy)]
pub struct Effect {
    keeps: u32,
    adds: u32,
    forbids: u32,
    /// Which of the open parts it may use.
    way: Option<usize>,
    /// For when it meets something forbidden.
    doubt: Doubt,
}

const fn in_each_byte(bits: u8) -> u32 {
    u32::from_ne_bytes([bits; 4])
}

impl Effect {
    /// Gives the forbidden bits that it has met.
    #[inline(always)]
    fn apply(self, states: &mut [u8]) -> u32 {
        let ((words, rest), mut seen) = (states.as_chunks_mut::<4>(), 0);
        for word in words {
            let state = u32::from_ne_bytes(*word);
            (seen, *word) = (seen | state, (state & self.keeps | self.adds).to_ne_bytes());
        }
        for state in rest {
            (seen, *state) = (seen | u32::from(*state), *state & self.keeps as u8 | self.adds as u8);
        }
        seen & self.forbids
    }
}

fn hull(a: &Range<usize>, b: Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}

#[inline(always)]
fn whole_chunks(range: Range<usize>) -> Range<usize> {
    range.start / CHUNK * CHUNK..range.end.next_multiple_of(CHUNK)
}

impl LocalRecord {
    pub fn new(bytes: usize, care: &Care) -> Self {
        Self {
            states: vec![0; bytes.next_multiple_of(CHUNK)],
            in_turn: NOWHERE,
            since_barrier: NOWHERE,
            counter: None,
            is_ordered: care.order != Order::Nobody,
            bytes,
            part_bits: bytes.div_ceil(64).max(CHUNK).next_power_of_two().ilog2(),
            open: [0; 2],
            closed: 0,
            is_exact: care.is_lds_exact,
            transfers: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn reset(&mut self, is_undefined: bool) {
        if !self.states.is_empty() {
            self.states.fill(if is_undefined { UNDEFINED } else { 0 });
            (self.in_turn, self.since_barrier) = (NOWHERE, NOWHERE);
            self.transfers.clear();
            self.pass_barrier();
        }
    }

    /// An atomic that is no `Verb::Count` comes as `None`.
    #[inline(always)]
    pub fn effect(&mut self, verb: Option<Verb>) -> Effect {
        let (counts, unordered) = ((!0, COUNTED, COUNTED << EARLIER), Doubt::Unordered(Order::Waves));
        let ((keeps, adds, ignores), way, doubt) = match verb {
            Some(Verb::Read | Verb::ScalarRead) => ((!0, READ, READ << EARLIER), Some(0), Doubt::Final),
            Some(Verb::Write) => ((!UNDEFINED, WRITTEN, UNDEFINED), None, Doubt::Final),
            _ if self.is_ordered => (counts, Some(1), unordered),
            Some(Verb::Count(opcode)) if *self.counter.get_or_insert(opcode) == opcode => {
                (counts, Some(1), unordered)
            }
            _ => ((!0, WRITTEN, 0), None, unordered),
        };
        let [keeps, adds, forbids] =
            [in_each_byte(keeps), in_each_byte(adds), in_each_byte(!(OWN | ignores))];
        Effect { keeps, adds, forbids, way, doubt }
    }

    /// The parts of the range that are not open to the access.
    #[inline(always)]
    fn parts_to_record(&self, range: &Range<usize>, effect: Effect) -> Result<u64, Doubt> {
        let (first, last) = (range.start >> self.part_bits, (range.end - 1) >> self.part_bits);
        let parts = u64::MAX << (first % 64) & u64::MAX >> (63 - last % 64);
        let parts = parts & !effect.way.map_or(0, |way| self.open[way]);
        if parts & (self.open[0] | self.open[1]) == 0 { Ok(parts) } else { Err(Doubt::Coarse) }
    }

    /// Says whether all of them are now open.
    #[inline(always)]
    fn open(&mut self, parts: u64, effect: Effect) -> bool {
        let Some(way) = effect.way.filter(|_| parts & self.closed == 0) else { return false };
        let others = !(effect.adds | effect.adds << EARLIER) as u8;
        for part in lanes::each(parts) {
            let states = &self.states[part << self.part_bits..self.bytes.min((part + 1) << self.part_bits)];
            if states.iter().fold(0, |seen, state| seen | state) & others != 0 {
                self.closed |= parts;
                return false;
            }
        }
        self.open[way] |= parts;
        true
    }

    #[inline(always)]
    pub fn touch(&mut self, range: Range<usize>, effect: Effect) -> Result<(), Doubt> {
        if self.open != [0; 2] && self.parts_to_record(&range, effect)? == 0 {
            return Ok(());
        }
        self.in_turn = hull(&self.in_turn, range.clone());
        // A whole row gets a loop of fixed length.
        let met = match &mut self.states[range] {
            row if row.len() == size_of::<Row>() => effect.apply(&mut row[..size_of::<Row>()]),
            part => effect.apply(part),
        };
        if met == 0 { Ok(()) } else { Err(effect.doubt) }
    }

    /// The offsets count from the start of `range`, which holds all the bytes.
    #[inline(always)]
    pub fn touch_each<const BYTES: usize>(
        &mut self,
        range: Range<usize>,
        offsets: impl Iterator<Item = usize>,
        effect: Effect,
    ) -> Result<(), Doubt> {
        let parts = self.parts_to_record(&range, effect)?;
        if parts == 0 || self.open(parts, effect) {
            return Ok(());
        }
        self.in_turn = hull(&self.in_turn, range.clone());
        let (states, mut met) = (&mut self.states[range], 0);
        for offset in offsets {
            met |= effect.apply(&mut states[offset..offset + BYTES]);
        }
        if met == 0 { Ok(()) } else { Err(effect.doubt) }
    }

    fn transfers_of(&mut self, wave: usize) -> &mut VecDeque<Option<Range<usize>>> {
        self.transfers.resize_with(self.transfers.len().max(wave + 1), VecDeque::new);
        &mut self.transfers[wave]
    }

    /// For some of the bytes that the wave's executing transfer writes.
    pub fn start_transfer(&mut self, wave: usize, range: Range<usize>) -> Result<(), Doubt> {
        self.transfers_of(wave).push_back(Some(range.clone()));
        let write = self.effect(Some(Verb::Write));
        self.touch(range, Effect { adds: write.adds | in_each_byte(IN_FLIGHT), ..write })
    }

    pub fn issue_transfer(&mut self, wave: usize) {
        self.transfers_of(wave).push_back(None);
    }

    /// The wave has waited for its oldest transfers. They count as its writes from now on.
    pub fn land_transfers(&mut self, wave: usize, count: usize) {
        for _ in 0..count {
            while let Some(Some(range)) = self.transfers_of(wave).pop_front() {
                self.in_turn = hull(&self.in_turn, range.clone());
                self.states[range].iter_mut().for_each(|state| *state = *state & !IN_FLIGHT | WRITTEN);
            }
        }
    }

    /// For a wave that goes on before the next barrier.
    #[inline(always)]
    pub fn pause(&mut self, paused: &mut Paused) {
        if self.in_turn == NOWHERE {
            return;
        }
        let touched = whole_chunks(std::mem::replace(&mut self.in_turn, NOWHERE));
        if paused.states.is_empty() {
            paused.states = vec![0; self.states.len()];
        }
        for (state, kept) in self.states[touched.clone()].iter_mut().zip(&mut paused.states[touched.clone()])
        {
            (*kept, *state) = (*kept | *state & OWN, *state & !OWN);
        }
        paused.touched = Some(hull(&paused.touched.take().unwrap_or(NOWHERE), touched));
    }

    /// Puts those accesses back, and holds them against what other waves have done meanwhile.
    #[inline(always)]
    pub fn restore(&mut self, paused: &mut Paused) -> Result<(), Doubt> {
        let Some(touched) = paused.touched.take() else { return Ok(()) };
        for (way, allowed) in [(0, READ), (1, COUNTED)] {
            let part = |part: usize| {
                &paused.states[part << self.part_bits..self.bytes.min((part + 1) << self.part_bits)]
            };
            if lanes::each(self.open[way])
                .any(|it| part(it).iter().fold(0, |seen, state| seen | state) & !allowed != 0)
            {
                return Err(Doubt::Coarse);
            }
        }
        let mut met = 0;
        for (state, kept) in self.states[touched.clone()].iter_mut().zip(&mut paused.states[touched.clone()])
        {
            let (own, others) = (std::mem::take(kept), *state >> EARLIER & OWN);
            // Two waves may only both read, or both count.
            met |= u8::from(own != 0 && others != 0 && own | others != READ && own | others != COUNTED);
            *state |= own;
        }
        self.in_turn = hull(&self.in_turn, touched);
        require(met == 0)
    }

    /// For a wave that has come to a barrier, or to its end.
    #[inline(always)]
    pub fn end_turn(&mut self) {
        if self.in_turn == NOWHERE {
            return;
        }
        let touched = std::mem::replace(&mut self.in_turn, NOWHERE);
        self.since_barrier = hull(&self.since_barrier, touched.clone());
        self.sweep(touched, |states| states & !in_each_byte(OWN) | (states & in_each_byte(OWN)) << EARLIER);
    }

    #[inline(always)]
    pub fn pass_barrier(&mut self) {
        let touched = std::mem::replace(&mut self.since_barrier, NOWHERE);
        self.sweep(touched, |states| states & in_each_byte(UNDEFINED | IN_FLIGHT));
        (self.counter, self.open, self.closed) = (None, [0; 2], if self.is_exact { u64::MAX } else { 0 });
    }

    #[inline(always)]
    fn sweep(&mut self, range: Range<usize>, change: impl Fn(u32) -> u32) {
        let chunks = self.states.get_mut(whole_chunks(range));
        for word in chunks.unwrap_or_default().as_chunks_mut::<4>().0 {
            *word = change(u32::from_ne_bytes(*word)).to_ne_bytes();
        }
    }
}
