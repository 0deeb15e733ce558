//! What is known about a wave from its path alone, and what follows from that for its next instruction.

use gfxmatrix_isa::{CacheControl, Capabilities, Format};

use super::doubt::Order;
use crate::checks::{Mark, Replays, Waits, is_scalar_query};
use crate::execute::control::Control;
use crate::execute::memory::{Kind, MemoryOp};
use crate::execute::{Action, Op};
use crate::program::Program;

/// All that a block's meaning depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Point {
    pub pc: u64,
    pub mode: u32,
    pub waits: Waits,
    pub replays: Replays,
    /// The address of a barrier that the wave has signalled, and has yet to wait for.
    pub signalled: Option<u64>,
    pub order: Order,
    pub has_paused: bool,
    /// For hand-overs: a store outside LDS may be unfinished.
    pub has_stores: bool,
}

impl Point {
    /// Whether an instruction is beyond doubt whatever its operands are. It moves the point past it, but for the address.
    pub fn admits(&mut self, op: &Op, program: &Program, is_checked: bool) -> bool {
        let is_plain = match op.action {
            Action::Control(Control::End) => self.signalled.is_none(),
            Action::Control(Control::Barrier { signal, .. }) => signal == self.signalled.is_none(),
            Action::Control(Control::Maintain(_)) => {
                self.order != Order::HandOvers || self.signalled.is_none()
            }
            Action::Control(Control::Clock { .. } | Control::Trap | Control::Illegal) => false,
            Action::Control(_) => !is_scalar_query(op),
            Action::Alu(_) | Action::Memory(_) | Action::Ray(_) => true,
            Action::Staged(ref staged) => staged.is_common(),
            Action::Sync(_) => false,
        };
        let has = program.setting.has();
        let mut lacks_no_wait = || {
            self.waits.follow_any_lanes(op, has)
                && (!has.replay_counter || self.replays.follow(op, self.mode, 0).is_none())
        };
        is_plain && (!is_checked || is_clean(op) && lacks_no_wait())
    }

    /// Whether another wave may have to go first. All orders of workgroups pause at the same places, so that an
    /// attempt that starts again comes back to what it has seen.
    pub fn pauses_before(&self, op: &Op, has: &Capabilities) -> bool {
        let may_signal = self.order >= Order::Workgroups && op.instruction.format != Format::Lds;
        let has_plain_flags = matches!(has.cache_control, CacheControl::Glc | CacheControl::GlcAndDlc);
        match op.action {
            _ if self.order == Order::Nobody => false,
            Action::Memory(MemoryOp { kind: Kind::Atomic { .. }, .. }) | Action::Control(Control::Sleep) => {
                true
            }
            Action::Memory(MemoryOp { kind, policy, .. }) if may_signal => {
                policy.is_coherent || has_plain_flags && matches!(kind, Kind::Store { .. })
            }
            _ => false,
        }
    }

    /// Says whether this is a wait or a fence that bears on hand-overs.
    pub fn follow_stores(&mut self, op: &Op, counts_stores_apart: bool) -> bool {
        match op.action {
            _ if self.order != Order::HandOvers => false,
            Action::Memory(_) => {
                self.has_stores |= op.instruction.format != Format::Lds && !op.instruction.dst.is_some();
                false
            }
            // Inside a split barrier, the other waves cannot count on it.
            Action::Control(Control::Wait(wait)) if self.signalled.is_none() => {
                let count = if counts_stores_apart { wait.stores } else { wait.loads };
                let matters = wait.stores == Some(0) || self.has_stores && count.is_some();
                self.has_stores &= count != Some(0);
                matters
            }
            Action::Control(Control::Maintain(_)) => true,
            _ => false,
        }
    }
}

/// Why a wave's turn ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Barrier(u64),
    /// It is about to make one, or to poll, raise a flag or sleep.
    Atomic,
    End,
}

pub fn is_clean(op: &Op) -> bool {
    !op.may_start_hazard && Mark::of(&op.instruction).is_none()
}
