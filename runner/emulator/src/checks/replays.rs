//! `missing-wait` for XCNT: a register overwritten while an access that read it may still be replayed.
//!
//! After a page fault, gfx1250 issues an access again from its registers. In the mode that compilers select, it is
//! for the code to keep those registers until the access's address has been translated.

use std::collections::VecDeque;

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Class, Format};

use super::WaveChecks;
use super::log::Description;
use crate::FindingKind;
use crate::execute::control::Control;
use crate::execute::{Action, Op};
use crate::lanes;
use crate::registers::{Register, RegisterSet};
use crate::wave::{MODE, Wave};

/// The bit of MODE that leaves these waits to the code.
const REPLAY_MODE: u32 = 1 << 25;
/// Hardware stalls before the counter overflows.
const MOST_OUTSTANDING: usize = 63;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Replays {
    /// The registers that each access read, and its address, oldest first.
    accesses: VecDeque<(RegisterSet, u64)>,
    are_scalar: bool,
}

impl Replays {
    #[inline(always)]
    pub fn are_possible(&self) -> bool {
        !self.accesses.is_empty()
    }

    fn keep_newest(&mut self, count: usize) {
        self.accesses.drain(..self.accesses.len().saturating_sub(count));
    }

    /// Gives a register that the instruction overwrites too soon, and the address of the access that needs it.
    pub fn follow(&mut self, op: &Op, mode: u32, pc: u64) -> Option<(Register, u64)> {
        let (instruction, mut clash) = (&op.instruction, None);
        match (&op.action, instruction.format) {
            _ if instruction.opcode == S_WAIT_XCNT => self.keep_newest(instruction.immediate as usize & 63),
            // What has completed has been translated.
            (Action::Control(Control::Wait(wait)), _) => {
                let counts = [wait.loads, wait.stores, wait.scalar].into_iter().flatten();
                counts.for_each(|count| self.keep_newest(count as usize));
            }
            (Action::Alu(_), _) | (_, Format::Lds) => clash = self.clash(op),
            (Action::Memory(_), format) if mode & REPLAY_MODE != 0 => {
                // Hardware waits between scalar and vector accesses, and translates vector ones in order.
                let is_scalar = format == Format::ScalarMemory;
                if std::mem::replace(&mut self.are_scalar, is_scalar) != is_scalar {
                    self.keep_newest(0);
                } else if is_scalar {
                    clash = self.clash(op);
                } else {
                    // Compilers take a load into an earlier access's source for a wait on that access.
                    let is_overwritten = |(reads, _): &(RegisterSet, u64)| reads.meets(&op.footprint.writes);
                    let newer = self.accesses.iter().rev().position(is_overwritten);
                    self.keep_newest(newer.unwrap_or(MOST_OUTSTANDING));
                }
                self.accesses.push_back((op.footprint.reads, pc));
                self.keep_newest(MOST_OUTSTANDING);
            }
            (Action::Control(Control::Nothing), Format::Scalar | Format::Vector)
                if instruction.opcode.class() != Class::Barrier
                    && !matches!(instruction.opcode, S_SENDMSG | S_SETREG_B32 | S_SETREG_IMM32_B32) => {}
            // Branches, barriers, messages and changes of mode wait by themselves.
            _ => self.keep_newest(0),
        }
        clash
    }

    fn clash(&self, op: &Op) -> Option<(Register, u64)> {
        let first_of = |reads: &RegisterSet| reads.intersection(&op.footprint.writes).iter().next();
        self.accesses.iter().rev().find_map(|(reads, pc)| Some((first_of(reads)?, *pc)))
    }
}

impl WaveChecks<'_, '_> {
    #[inline(never)]
    pub(super) fn follow_replays(&mut self, op: &Op, wave: &Wave) {
        let Some((register, access)) = self.state.replays.follow(op, wave.scalar(MODE), self.pc) else {
            return;
        };
        let register = register.name(self.shared.dispatch.model.isa.capabilities());
        self.shared.log.report(FindingKind::MissingWait, self.position(lanes::first(wave.exec())), |log| Description {
            place: None,
            message: format!(
                "{register} is overwritten with no `s_wait_xcnt`, while a page fault could replay the access at {}",
                log.cite("the access", access)
            ),
        });
    }
}
