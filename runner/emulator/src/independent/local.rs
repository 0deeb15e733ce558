//! What the waves of a workgroup have done to each byte of LDS since the last barrier.
//!
//! Scattered lanes are costly to record. So a part of LDS that is only read, or only counted in, is opened to all waves
//! for that, and nothing more is recorded there.

use std::ops::Range;

use gfxmatrix_isa::Opcode;

use super::doubt::{Care, Doubt, Order};
use super::global::Verb;
use crate::lanes::{self, Row};

const UNDEFINED: u8 = 1;
/// By the wave whose turn it is. The same three bits, shifted, stand for the waves before it.
const READ: u8 = 2;
const WRITTEN: u8 = 4;
const COUNTED: u8 = 8;
const OWN: u8 = READ | WRITTEN | COUNTED;
const EARLIER: u32 = 3;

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
        }
    }

    #[inline(always)]
    pub fn reset(&mut self, is_undefined: bool) {
        if !self.states.is_empty() {
            self.states.fill(if is_undefined { UNDEFINED } else { 0 });
            (self.in_turn, self.since_barrier) = (NOWHERE, NOWHERE);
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
        self.sweep(touched, |states| states & in_each_byte(UNDEFINED));
        (self.counter, self.open, self.closed) = (None, [0; 2], if self.is_exact { u64::MAX } else { 0 });
    }

    #[inline(always)]
    fn sweep(&mut self, range: Range<usize>, change: impl Fn(u32) -> u32) {
        let chunks = self.states.get_mut(range.start / CHUNK * CHUNK..range.end.next_multiple_of(CHUNK));
        for word in chunks.unwrap_or_default().as_chunks_mut::<4>().0 {
            *word = change(u32::from_ne_bytes(*word)).to_ne_bytes();
        }
    }
}
