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
use crate::registers::RegisterSet;
use crate::wave::{MODE, Wave};

/// The bit of MODE that leaves these waits to the code.
const REPLAY_MODE: u32 = 1 << 25;
/// Hardware stalls before the counter overflows.
const MOST_OUTSTANDING: usize = 63;

#[derive(Default)]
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
}

impl WaveChecks<'_, '_> {
    #[inline(never)]
    pub(super) fn follow_replays(&mut self, op: &Op, wave: &Wave) {
        let (instruction, replays) = (&op.instruction, &mut self.state.replays);
        match (&op.action, instruction.format) {
            _ if instruction.opcode == S_WAIT_XCNT => {
                replays.keep_newest(instruction.immediate as usize & 63)
            }
            // What has completed has been translated.
            (Action::Control(Control::Wait(wait)), _) => {
                let counts = [wait.loads, wait.stores, wait.scalar].into_iter().flatten();
                counts.for_each(|count| replays.keep_newest(count as usize));
            }
            (Action::Alu(_), _) | (_, Format::Lds) => self.check_overwrite(op, wave),
            (Action::Memory(_), format) if wave.scalar(MODE) & REPLAY_MODE != 0 => {
                // Hardware waits between scalar and vector accesses, and translates vector ones in order.
                let is_scalar = format == Format::ScalarMemory;
                if std::mem::replace(&mut replays.are_scalar, is_scalar) != is_scalar {
                    replays.keep_newest(0);
                } else if is_scalar {
                    self.check_overwrite(op, wave);
                } else {
                    // Compilers take a load into an earlier access's source for a wait on that access.
                    let is_overwritten = |(reads, _): &(RegisterSet, u64)| {
                        !reads.intersection(&op.footprint.writes).is_empty()
                    };
                    let newer = replays.accesses.iter().rev().position(is_overwritten);
                    replays.keep_newest(newer.unwrap_or(MOST_OUTSTANDING));
                }
                self.state.replays.accesses.push_back((op.footprint.reads, self.pc));
                self.state.replays.keep_newest(MOST_OUTSTANDING);
            }
            (Action::Control(Control::Nothing), Format::Scalar | Format::Vector)
                if instruction.opcode.class() != Class::Barrier
                    && !matches!(instruction.opcode, S_SENDMSG | S_SETREG_B32 | S_SETREG_IMM32_B32) => {}
            // Branches, barriers, messages and changes of mode wait by themselves.
            _ => replays.keep_newest(0),
        }
    }

    fn check_overwrite(&mut self, op: &Op, wave: &Wave) {
        let mut accesses = self.state.replays.accesses.iter().rev();
        let clash = accesses.find_map(|(reads, pc)| {
            Some(reads.intersection(&op.footprint.writes)).filter(|both| !both.is_empty()).zip(Some(*pc))
        });
        let Some((register, access)) = clash.and_then(|(both, pc)| Some((both.iter().next()?, pc))) else {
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
