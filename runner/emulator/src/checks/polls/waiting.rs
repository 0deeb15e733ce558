//! Decides whether a load looks just like a wait for another wave. A loop that leaves room for doubt does not count.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{CacheControl, Class, Format, Instruction, sgpr};
use rustc_hash::FxHashSet;

use super::{MOST_STEPS, Path, Polls};
use crate::execute::control::Control;
use crate::execute::{Action, Op};
use crate::registers::{Register, RegisterSet};

/// One way from a load back to itself, with the same address.
pub struct Spin {
    /// The last branch on the way that may leave a loop.
    latch: Option<u64>,
    /// The registers that the address is computed from.
    sources: RegisterSet,
    is_doubtful: bool,
}

impl Spin {
    /// `turn` lists the instructions backwards, each with what was known before it. `moved` has what varies on
    /// each shorter way back, which reads another address.
    pub(super) fn new(turn: &[(&Path, &Op)], address: RegisterSet, moved: &[RegisterSet]) -> Self {
        let sources = turn.iter().fold(address, |needed, (_, op)| match op.footprint.writes.meets(&needed) {
            true => needed.with(&op.footprint.writes, false).union(&op.footprint.reads),
            false => needed,
        });
        let latch = turn.iter().find(|(path, op)| {
            let reads = &op.footprint.reads;
            let is_guard = path.has_set_exec && reads.contains(Register::Scalar(sgpr::EXEC));
            matches!(op.action, Action::Control(Control::Branch { .. })) && !reads.is_empty() && !is_guard
        });
        // A callee may hold a barrier, and masks that are spilled into lanes cannot be followed.
        let is_opaque = |it: &Instruction| is_call(it) || it.opcode == V_WRITELANE_B32;
        // The address comes round again only because an outer loop starts a search anew.
        let restarts_search = moved.iter().any(|varying| !varying.meets(&sources));
        let is_doubtful = restarts_search || turn.iter().any(|(_, op)| is_opaque(&op.instruction));
        Self { latch: latch.map(|(path, _)| path.pc), sources, is_doubtful }
    }
}

impl Polls {
    pub fn surely_waits(&mut self, pc: u64) -> bool {
        if let Some(known) = self.waits.get(&pc) {
            return *known;
        }
        let search = self.search(pc);
        let waits = self.surely_spins(pc) || search.repeats.iter().any(|other| self.surely_spins(*other));
        self.waits.insert(pc, waits);
        waits
    }

    /// A load through a generic pointer may reach global memory, so its bits give an atomic load's scope. Those
    /// of a volatile load do not count.
    pub(super) fn is_marked_atomic(&mut self, pc: u64) -> bool {
        let Some(op) = self.op(pc) else { return false };
        let bits = op.instruction.memory.cache;
        let has_scope = match self.setting.has().cache_control {
            CacheControl::ScopeBits => bits.glc != bits.scc,
            CacheControl::ScopeField => matches!(bits.scope, 1 | 2),
            CacheControl::Glc | CacheControl::GlcAndDlc => {
                bits.glc && !bits.dlc && self.setting.isa.generation() >= gfxmatrix_isa::Generation::Gfx10
            }
        };
        has_scope && op.instruction.format == Format::Flat && op.instruction.opcode.class() == Class::Load
    }

    /// Compilers join a loop's exits with its way round, so a path that cannot be taken may skip the loop's step
    /// or its barrier. Some other path then brings one of those to the same latch.
    fn surely_spins(&mut self, start: u64) -> bool {
        let search = self.search(start);
        let Some(spin) = search.spin.as_ref().filter(|spin| !spin.is_doubtful) else { return false };
        let Some(latch) = spin.latch else { return true };
        let (mut left, mut seen) = (vec![(start, false)], FxHashSet::default());
        while let Some((pc, is_disturbed)) = left.pop() {
            if pc == latch && is_disturbed || seen.len() > MOST_STEPS {
                return false;
            }
            let Some(op) = self.op(pc).filter(|_| pc != latch) else { continue };
            let is_disturbed = is_disturbed
                || op.footprint.writes.meets(&spin.sources)
                || op.instruction.opcode.class() == Class::Barrier
                || is_call(&op.instruction);
            let next = super::targets(&op, pc).into_iter().flatten().map(|pc| (pc, is_disturbed));
            left.extend(next.filter(|step| step.0 != start && seen.insert(*step)));
        }
        true
    }
}

fn is_call(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, S_SWAPPC_B64 | S_CALL_B64)
}
