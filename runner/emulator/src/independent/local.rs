//! What the waves of a workgroup have done to each byte of LDS since the last barrier, or one wave to its scratch.

use std::ops::Range;

use gfxmatrix_isa::Opcode;

use super::global::Verb;
use crate::lanes::Row;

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
}

/// What an access does to the states of four bytes, and what it must not find there.
#[derive(Clone, Copy)]
pub struct Effect {
    keeps: u32,
    adds: u32,
    forbids: u32,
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
    pub fn new(bytes: usize) -> Self {
        Self {
            states: vec![0; bytes.next_multiple_of(CHUNK)],
            in_turn: NOWHERE,
            since_barrier: NOWHERE,
            counter: None,
        }
    }

    #[inline(always)]
    pub fn reset(&mut self, is_undefined: bool) {
        if !self.states.is_empty() {
            self.states.fill(if is_undefined { UNDEFINED } else { 0 });
            (self.in_turn, self.since_barrier, self.counter) = (NOWHERE, NOWHERE, None);
        }
    }

    /// An atomic that is no `Verb::Count` comes as `None`.
    #[inline(always)]
    pub fn effect(&mut self, verb: Option<Verb>) -> Effect {
        let (keeps, adds, ignores) = match verb {
            Some(Verb::Read | Verb::ScalarRead) => (!0, READ, READ << EARLIER),
            Some(Verb::Write) => (!UNDEFINED, WRITTEN, UNDEFINED),
            Some(Verb::Count(opcode)) if *self.counter.get_or_insert(opcode) == opcode => {
                (!0, COUNTED, COUNTED << EARLIER)
            }
            _ => (!0, WRITTEN, 0),
        };
        Effect {
            keeps: in_each_byte(keeps),
            adds: in_each_byte(adds),
            forbids: in_each_byte(!(OWN | ignores)),
        }
    }

    /// Says whether the access may happen.
    #[inline(always)]
    pub fn touch(&mut self, range: Range<usize>, effect: Effect) -> bool {
        self.in_turn = hull(&self.in_turn, range.clone());
        // A whole row gets a loop of fixed length.
        match &mut self.states[range] {
            row if row.len() == size_of::<Row>() => effect.apply(&mut row[..size_of::<Row>()]) == 0,
            part => effect.apply(part) == 0,
        }
    }

    /// The offsets count from the start of `range`, which holds all the bytes.
    #[inline(always)]
    pub fn touch_each<const BYTES: usize>(
        &mut self,
        range: Range<usize>,
        offsets: impl Iterator<Item = usize>,
        effect: Effect,
    ) -> bool {
        self.in_turn = hull(&self.in_turn, range.clone());
        let (states, mut met) = (&mut self.states[range], 0);
        for offset in offsets {
            met |= effect.apply(&mut states[offset..offset + BYTES]);
        }
        met == 0
    }

    #[inline(always)]
    pub fn end_turn(&mut self) {
        let touched = std::mem::replace(&mut self.in_turn, NOWHERE);
        self.since_barrier = hull(&self.since_barrier, touched.clone());
        self.sweep(touched, |states| states & !in_each_byte(OWN) | (states & in_each_byte(OWN)) << EARLIER);
    }

    #[inline(always)]
    pub fn pass_barrier(&mut self) {
        let touched = std::mem::replace(&mut self.since_barrier, NOWHERE);
        self.sweep(touched, |states| states & in_each_byte(UNDEFINED));
        self.counter = None;
    }

    #[inline(always)]
    fn sweep(&mut self, range: Range<usize>, change: impl Fn(u32) -> u32) {
        let chunks = self.states.get_mut(range.start / CHUNK * CHUNK..range.end.next_multiple_of(CHUNK));
        for word in chunks.unwrap_or_default().as_chunks_mut::<4>().0 {
            *word = change(u32::from_ne_bytes(*word)).to_ne_bytes();
        }
    }
}
