//! Finds which bits of an ALU instruction's result are undefined.
//!
//! No instruction has a rule of its own. One that touches undefined bits is tried with those bits set in
//! several ways, and the result's bits that differ are undefined. So a value that is masked off or never
//! selected raises no alarm.

use gfxmatrix_isa::{Class, Value};

use super::{DefinedRegisters, words};
use crate::execute::{Alu, Op};
use crate::registers::{Register, RegisterSet};
use crate::wave::Wave;

/// The extremes of unsigned, signed and float values at every width, and one ordinary number.
pub const PATTERNS: [u32; 6] = [0, u32::MAX, 0x7b7f_7b7f, 0x8000_8080, 0xfb7f_fb7f, 0x3fa5_4c96];

impl<O: Copy> DefinedRegisters<O> {
    /// Works out the undefined bits of what `alu` is about to write.
    pub(super) fn probe(&mut self, op: &Op, alu: &Alu, wave: &mut Wave, origin: Option<O>) {
        let (touched, writes) = (op.touched, op.footprint.writes);
        let inputs: Vec<_> = self.undefined.intersection(&touched).iter().collect();
        let shadow = &mut self.shadow(wave).bits;
        let before = save(wave, touched);
        let run = |wave: &mut Wave| try_out(op, alu, wave, &before);
        let actual = run(wave);
        let mut differences = vec![0; actual.len()];
        // An equality holds for one value only, which no fixed pattern would hit.
        let other_side = (op.instruction.opcode.class() == Class::Compare).then(|| compared_values(op, wave));
        for attempt in
            0..if origin.is_some() { PATTERNS.len() + usize::from(other_side.is_some()) } else { 2 }
        {
            for (position, &register) in inputs.iter().enumerate() {
                let pattern = |lane: usize| match &other_side {
                    Some(other_side) if attempt == PATTERNS.len() => other_side(register, lane),
                    _ if origin.is_none() => PATTERNS[attempt],
                    _ => PATTERNS[(attempt + position) % PATTERNS.len()],
                };
                let cells = words(wave, register).iter_mut().zip(words(shadow, register));
                cells
                    .enumerate()
                    .for_each(|(lane, (value, bits))| *value = *value & !*bits | pattern(lane) & *bits);
            }
            differences
                .iter_mut()
                .zip(run(wave))
                .zip(&actual)
                .for_each(|((bits, tried), actual)| *bits |= tried ^ actual);
        }
        spread(shadow, writes, &differences);
        self.recount(writes.iter(), origin);
    }
}

/// Whether these bits of `register` can change what `alu` is about to write.
pub fn affects_result(op: &Op, alu: &Alu, wave: &mut Wave, register: Register, bits: u32) -> bool {
    let before = save(wave, op.touched);
    let actual = try_out(op, alu, wave, &before);
    PATTERNS.into_iter().any(|pattern| {
        words(wave, register).iter_mut().for_each(|value| *value = *value & !bits | pattern & bits);
        try_out(op, alu, wave, &before) != actual
    })
}

/// Gives what `alu` writes, and sets the registers that it touches back to `before`.
fn try_out(op: &Op, alu: &Alu, wave: &mut Wave, before: &[u32]) -> Vec<u32> {
    // The real execution that follows reports anything unsupported.
    let _ = alu.run(wave);
    let after = save(wave, op.footprint.writes);
    spread(wave, op.touched, before);
    after
}

fn save(wave: &mut Wave, registers: RegisterSet) -> Vec<u32> {
    registers.iter().fold(Vec::new(), |mut all, register| {
        all.extend_from_slice(words(wave, register));
        all
    })
}

/// Copies `values` into `registers`, in order.
fn spread(wave: &mut Wave, registers: RegisterSet, mut values: &[u32]) {
    for register in registers.iter() {
        let words = words(wave, register);
        let (own, rest) = values.split_at(words.len());
        words.copy_from_slice(own);
        values = rest;
    }
}

/// Gives, for a register of one side of a comparison and a lane, the word that it is compared with.
fn compared_values(op: &Op, wave: &Wave) -> impl Fn(Register, usize) -> u32 + use<> {
    let [left, right, ..] = op.instruction.src;
    let value = |value: Value, word: u8, lane: usize| match value {
        Value::Vgpr(register) => wave.vector(i32::from(register) + i32::from(word), lane),
        Value::Sgpr(register) => wave.scalar(register + word),
        Value::InlineInteger(value) => (i64::from(value) >> (32 * word)) as u32,
        Value::InlineFloat(value) if left.words == 2 => (value.to_bits() >> (32 * word)) as u32,
        Value::InlineFloat(value) => (value as f32).to_bits(),
        Value::Literal(bits) if word == 0 => bits,
        Value::WideLiteral(bits) => (bits >> (32 * word)) as u32,
        Value::None if word == 0 => op.instruction.immediate as u32,
        _ => 0,
    };
    let mut table = Vec::new();
    for (own, other) in [(left, right), (right, left)] {
        for (word, register) in (0..other.words.clamp(1, 2)).zip(RegisterSet::of([&own]).iter()) {
            table.push((
                register,
                (0..wave.size()).map(|lane| value(other.value, word, lane)).collect::<Vec<_>>(),
            ));
        }
    }
    move |register, lane| table.iter().find(|(own, _)| *own == register).map_or(0, |(_, values)| values[lane])
}
