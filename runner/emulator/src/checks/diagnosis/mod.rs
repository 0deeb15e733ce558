//! The emulator's half of the diagnosis. Its build leaves marks in the code, and this turns them into findings.

mod ballots;

use gfxmatrix_isa::{Instruction, Opcode};

pub use ballots::{Ballots, Halves};

use super::WaveChecks;
use super::log::Description;
use crate::FindingKind;
use crate::lanes;
use crate::wave::Wave;

const ASSUMES_32_LANES: &str = "the kernel assumes 32 lanes, but this target's waves have 64";
const FIRST_MARK: i32 = 0x6100;

/// An `s_nop` whose operand has bits set that hardware ignores. `exec/shims/diagnosis.h` numbers them alike.
#[derive(Clone, Copy)]
pub enum Mark {
    Shift,
    Overflow,
    Index,
    /// An implicit conversion has changed a value.
    Truncation,
    /// v0 and v1 hold a ballot.
    Ballot,
    /// v0 holds the byte address of the lane that a shuffle reads.
    Shuffle,
}

impl Mark {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let all = [Self::Shift, Self::Overflow, Self::Index, Self::Truncation, Self::Ballot, Self::Shuffle];
        let marks = all.into_iter().filter(|_| instruction.opcode == Opcode::S_NOP);
        { marks }.find(|mark| mark.immediate() == instruction.immediate)
    }

    pub fn immediate(self) -> i32 {
        FIRST_MARK + 0x100 * self as i32
    }
}

impl WaveChecks<'_, '_> {
    pub(super) fn check_mark(&mut self, instruction: &Instruction, wave: &mut Wave) {
        let exec = wave.exec();
        let Some(mark) = Mark::of(instruction).filter(|_| exec != 0) else { return };
        let position = self.position(lanes::first(exec));
        // Marks name these without an operand.
        wave.provide_registers(2);
        let (kind, message) = match mark {
            Mark::Shift => (
                FindingKind::Shift,
                "a shift count is negative, or not less than the width of the shifted type",
            ),
            Mark::Overflow => (FindingKind::Overflow, "signed arithmetic overflows"),
            Mark::Index => (FindingKind::Index, "an index is outside its array"),
            Mark::Truncation => return self.shared.watched.ballots.note_truncation(position),
            Mark::Ballot => return self.note_ballot(wave),
            // Where a permute stays within each half, it is right to name the lanes of the lower one.
            Mark::Shuffle
                if !self.shared.dispatch.model.isa.capabilities().permutes_in_halves
                    && repeats_lower_half(wave) =>
            {
                (FindingKind::LaneMask, "lanes 32-63 shuffle from the same lanes as lanes 0-31")
            }
            Mark::Shuffle => return,
        };
        self.shared.log.report(kind, position, |_| {
            let message = match mark {
                Mark::Shuffle => format!("{message}: {ASSUMES_32_LANES}"),
                Mark::Shift if exec as u32 == 0 => {
                    format!("{message}, and only in lanes 32-63: the kernel may assume 32 lanes")
                }
                _ => message.to_owned(),
            };
            Description { place: None, message }
        });
    }
}

/// Whether the lanes were numbered modulo 32. A broadcast, a shorter pattern and a plain copy of the lower half
/// all repeat too, but are meant to.
fn repeats_lower_half(wave: &Wave) -> bool {
    let (exec, source) = (wave.exec(), |lane| wave.vector(0, lane) as usize / 4 % 64);
    let pairs = exec & exec >> 32;
    lanes::each(pairs).all(|lane| source(lane) < 32 && source(lane) == source(lane + 32))
        && lanes::each(pairs & pairs >> 16).any(|lane| source(lane) != source(lane + 16))
        && lanes::each(pairs).any(|lane| source(lane) != lane)
}
