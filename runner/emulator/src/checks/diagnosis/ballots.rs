//! `lane-mask`: follows the two halves of each ballot through the registers, and counts their uses.
//!
//! Machine code has no types, but a line that works on all 64 bits uses both halves alike. So a mask has been cut if
//! some line uses the lower half more often than the upper. The fault is in the first line that uses only the lower.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Class, Form, Instruction, Operand, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ASSUMES_32_LANES;
use crate::FindingKind::LaneMask;
use crate::checks::WaveChecks;
use crate::checks::log::{Description, Log};
use crate::execute::Op;
use crate::lanes;
use crate::position::Position;
use crate::registers::{Register, RegisterSet};
use crate::wave::Wave;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Half {
    /// The address of its mark.
    ballot: u64,
    is_upper: bool,
}

/// The registers of one wave that hold half of a mask, and in which lanes.
#[derive(Default)]
pub struct Halves {
    held: FxHashMap<u16, (Half, u64)>,
    registers: RegisterSet,
}

impl Halves {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn are_among(&self, registers: &RegisterSet) -> bool {
        self.registers.meets(registers)
    }

    fn get(&self, operand: &Operand, word: u8, exec: u64) -> Option<Half> {
        let Value::Vgpr(first) = operand.value else { return None };
        let (half, lanes) = self.held.get(&(first + u16::from(word)))?;
        (word < operand.words && lanes & exec != 0).then_some(*half)
    }

    fn set(&mut self, register: u16, new: Option<Half>, exec: u64) {
        let old =
            self.held.remove(&register).map(|(half, lanes)| (half, lanes & !exec)).filter(|old| old.1 != 0);
        let kept = |new: Half| old.filter(|old| old.0.is_upper == new.is_upper).map_or(0, |old| old.1);
        self.registers.remove(Register::Vector(register));
        if let Some(held) = new.map(|new| (new, exec | kept(new))).or(old) {
            self.held.insert(register, held);
            self.registers.add(Register::Vector(register));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// Some lanes are cleared, and the result is still a mask.
    Masked,
    Compared,
    Other,
}

/// What an instruction does with a half: whether that counts as a use, and whether the result is such a half too.
fn effect(instruction: &Instruction, is_upper: bool) -> (Option<Use>, bool) {
    let value = |source: &Operand| match source.value {
        Value::InlineInteger(value) => Some(i32::from(value) as u32),
        Value::Literal(bits) => Some(bits),
        _ => None,
    };
    let constant = match (instruction.opcode, instruction.src.each_ref().map(value)) {
        (V_BFE_U32 | V_BFE_I32, [_, offset, width, _]) => offset.and(width),
        (_, [first, second, ..]) => first.or(second),
    };
    // A constant picks particular lanes on purpose.
    let picked = is_upper.then_some(Use::Other);
    match (instruction.opcode, constant) {
        _ if instruction.form == Form::Swap => (Some(Use::Other), false),
        _ if instruction.sdwa.is_some() => (picked, false),
        (V_AND_B32, Some(bits)) if bits.count_ones() > 16 => (None, true),
        (V_AND_B32 | V_BFE_U32 | V_BFE_I32 | V_LSHRREV_B32, Some(_)) => (picked, false),
        (V_AND_B32 | V_BFE_U32 | V_BFI_B32 | V_AND_OR_B32 | V_BITOP3_B32, _) => (Some(Use::Masked), true),
        (V_MOV_B32 | V_MOV_B64 | V_CNDMASK_B32 | DS_BPERMUTE_B32 | DS_SWIZZLE_B32, _)
        | (V_NOT_B32 | V_OR_B32 | V_OR3_B32 | V_XOR_B32 | V_XOR3_B32 | V_XNOR_B32, _)
        | (V_ADD_U32 | V_ADD_CO_U32 | V_ADDC_CO_U32 | V_LSHL_ADD_U64, _)
        | (V_SUB_U32 | V_SUB_CO_U32 | V_SUBB_CO_U32 | V_SUBREV_CO_U32 | V_SUBBREV_CO_U32, _) => (None, true),
        (opcode, _) if opcode.class() == Class::Compare => (Some(Use::Compared), false),
        _ => (Some(Use::Other), false),
    }
}

/// One instruction's uses of one half.
struct Uses {
    first: Position,
    half: Half,
    how: Use,
    count: u64,
}

/// How the waves of a launch have used their ballots.
#[derive(Default)]
pub struct Ballots {
    /// In the order in which they first happened.
    uses: Vec<Uses>,
    index: FxHashMap<(u64, Half), usize>,
    truncations: Vec<Position>,
}

impl Ballots {
    pub fn note_truncation(&mut self, position: Position) {
        if self.truncations.iter().all(|known| known.pc != position.pc) {
            self.truncations.push(position);
        }
    }

    fn note_use(&mut self, first: Position, half: Half, how: Use) {
        let index = *self.index.entry((first.pc, half)).or_insert(self.uses.len());
        match self.uses.get_mut(index) {
            Some(uses) => uses.count += 1,
            None => self.uses.push(Uses { first, half, how, count: 1 }),
        }
    }

    pub fn report(self, log: &mut Log) {
        let uses: Vec<_> = self.uses.iter().map(|uses| (log.line(uses.first.pc), uses)).collect();
        let truncations: Vec<_> = self.truncations.iter().map(|it| (log.line(it.pc), *it)).collect();
        let mut counts = FxHashMap::<_, [u64; 3]>::default();
        for (line, Uses { half, how, count, .. }) in &uses {
            counts.entry((line, *half)).or_default()[*how as usize] += count;
        }
        let count =
            |line, ballot, is_upper| counts.get(&(line, Half { ballot, is_upper })).map_or([0; 3], |it| *it);
        let is_alone = |line, half: Half| count(line, half.ballot, !half.is_upper) == [0; 3];
        // Code that takes the upper half by itself has split the mask on purpose. A truncation's test does not.
        let is_split = |(line, uses): &&(String, &Uses)| {
            uses.half.is_upper && truncations.iter().all(|it| it.0 != *line)
        };
        let split = uses.iter().filter(is_split).filter(|(line, uses)| is_alone(line, uses.half));
        let split: FxHashSet<_> = split.map(|(_, uses)| uses.half.ballot).collect();
        let mut blamed = FxHashSet::default();
        let mut report = |position, what: String| {
            log.report(LaneMask, position, |_| Description {
                place: None,
                message: format!("{what}: {ASSUMES_32_LANES}"),
            })
        };

        for (line, position) in &truncations {
            let tested = uses
                .iter()
                .filter(|(own, uses)| own == line && uses.half.is_upper && uses.how == Use::Compared);
            let is_cut = |ballot: &u64| {
                !split.contains(ballot) && count(line, *ballot, true)[Use::Other as usize] == 0
            };
            let cut: Vec<_> = tested.map(|(_, uses)| uses.half.ballot).filter(is_cut).collect();
            if !cut.is_empty() {
                report(
                    *position,
                    "a ballot is cut to 32 bits, and loses the votes of lanes 32-63".to_owned(),
                );
                blamed.extend(cut);
            }
        }

        let last_uses = |line, ballot, is_upper| {
            count(line, ballot, is_upper)[Use::Compared as usize..].iter().sum::<u64>()
        };
        let lost = uses.iter().map(|(line, uses)| (line, uses.half.ballot));
        let lost =
            lost.filter(|&(line, ballot)| last_uses(line, ballot, false) > last_uses(line, ballot, true));
        let lost: FxHashSet<_> = lost.map(|(_, ballot)| ballot).filter(|it| !split.contains(it)).collect();
        for (_, Uses { first, half, how, .. }) in
            uses.iter().filter(|(line, it)| !it.half.is_upper && is_alone(line, it.half))
        {
            // A ballot that meets a mask which was cut before is only a victim.
            let met =
                || self.uses.iter().filter(|other| other.first.pc == first.pc).map(|other| other.half.ballot);
            let is_victim = met().any(|ballot| blamed.contains(&ballot));
            if !is_victim && lost.contains(&half.ballot) {
                let what = match how {
                    Use::Masked => "a 32-bit mask clears lanes 32-63 of a ballot",
                    _ => "only lanes 0-31 of a ballot are used",
                };
                report(*first, what.to_owned());
            } else if !is_victim {
                continue;
            }
            blamed.extend(met());
        }
    }
}

impl WaveChecks<'_, '_> {
    /// A ballot in which no upper lane has voted loses nothing if it is cut.
    pub(super) fn note_ballot(&mut self, wave: &Wave) {
        let (exec, ballot) = (wave.exec(), self.pc);
        let is_followed = wave.vector(1, lanes::first(exec)) != 0 && self.shared.enabled.has(LaneMask);
        let halves = &mut self.state.watch.get_or_insert_default().halves;
        for register in [0, 1] {
            halves.set(register, is_followed.then_some(Half { ballot, is_upper: register == 1 }), exec);
        }
    }

    pub(in crate::checks) fn follow_halves(&mut self, halves: &mut Halves, op: &Op, wave: &Wave) {
        if !halves.are_among(&op.touched) {
            return;
        }
        let (instruction, exec) = (&op.instruction, wave.exec());
        let position = self.position(lanes::first(exec));
        let mut results = [None; 2];
        for word in 0..instruction.src.iter().map(|source| source.words).max().unwrap_or(0) {
            let read: Vec<_> = match (instruction.form, word) {
                // Each word of the result comes from one source.
                (Form::Packed, 0 | 1) if instruction.opcode == V_MOV_B32 => {
                    let chosen = instruction.modifiers.op_sel >> word & 1;
                    Vec::from_iter(halves.get(&instruction.src[usize::from(word)], chosen, exec))
                }
                _ => instruction.src.iter().filter_map(|source| halves.get(source, word, exec)).collect(),
            };
            let joins_halves = read.iter().any(|half| half.is_upper != read[0].is_upper);
            for half in &read {
                let (how, is_mask) =
                    if joins_halves { (Some(Use::Other), false) } else { effect(instruction, half.is_upper) };
                how.into_iter().for_each(|how| self.shared.watched.ballots.note_use(position, *half, how));
                if let Some(result) = results.get_mut(usize::from(word)).filter(|_| is_mask) {
                    *result = read.iter().min().copied();
                }
            }
        }
        for (word, register) in
            op.footprint.writes.iter().filter(|it| matches!(it, Register::Vector(_))).enumerate()
        {
            if let Register::Vector(register) = register {
                halves.set(register, results.get(word).copied().flatten(), exec);
            }
        }
    }
}
