//! The inner loop: one wave executes until its turn ends.

use super::nodes::NodeReader;
use super::schedule::Turn;
use super::sync::Meetings;
use super::workgroup::RecentPolls;
use crate::barrier::Barrier;
use crate::checks::WaveChecks;
use crate::execute::control::Control;
use crate::execute::memory::{Kind, MemoryOp, Space, Spaces, Transfer};
use crate::execute::{Action, Op, Stop};
use crate::lanes;
use crate::module::Code;
use crate::program::Program;
use crate::wave::Wave;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Preempted,
    /// It slept, or polled in vain.
    Waited,
    Barrier {
        signal: bool,
        wait: bool,
    },
    Ended,
    /// A replay keeps it from its next access.
    Held,
}

pub struct Running<'a, 'l> {
    pub wave: &'a mut Wave,
    pub spaces: Spaces<'a>,
    pub polls: &'a mut RecentPolls,
    /// Its number in its workgroup.
    pub index: usize,
    pub barrier: &'a Barrier,
    pub meetings: &'a mut Meetings,
    pub transfer: &'a mut Transfer,
    pub checks: Option<WaveChecks<'a, 'l>>,
    pub turn: Turn,
    /// Counts every wave instruction that the device has executed.
    pub clock: u64,
    /// The instruction that is executing, or executed last.
    pub pc: u64,
}

impl Running<'_, '_> {
    #[inline(always)]
    pub fn take_turn(&mut self, program: &mut Program, code: &Code) -> Result<Pause, Stop> {
        self.wave.provide_registers(program.vector_registers());
        let (end, mut pc) = (self.clock + u64::from(self.turn.instructions), self.wave.pc);
        loop {
            while let Some(exit) =
                program.run_superblock(code, pc, self.wave, end - self.clock, self.checks.as_ref())?
            {
                (self.clock, self.pc, pc) = (self.clock + exit.instructions, exit.last, exit.next);
            }
            self.wave.pc = pc;
            if self.clock == end {
                return Ok(Pause::Preempted);
            }
            let previous = std::mem::replace(&mut self.pc, pc);
            let op = program.fetch(code, pc, self.wave).inspect_err(|stop| {
                // A bad jump is the fault of the instruction that jumped.
                if matches!(stop, Stop::Fault { .. }) {
                    self.pc = previous;
                }
            })?;
            self.clock += 1;
            if let Some(checks) = &mut self.checks {
                checks.before(op, self.wave, &self.spaces.global);
            }
            self.wave.pc = pc + u64::from(op.instruction.bytes);
            if let Some(pause) = self.step(op)? {
                return Ok(pause);
            }
            pc = self.wave.pc;
        }
    }

    #[inline(always)]
    fn step(&mut self, op: &Op) -> Result<Option<Pause>, Stop> {
        match &op.action {
            Action::Memory(_) | Action::Staged(_)
                if self.checks.as_mut().is_some_and(|it| !it.starts_access()) =>
            {
                (self.wave.pc, self.clock) = (self.pc, self.clock - 1);
                Ok(Some(Pause::Held))
            }
            Action::Alu(alu) => {
                alu.run(self.wave)?;
                Ok(None)
            }
            Action::Memory(access) => self.access(op, access),
            Action::Staged(staged) => {
                staged.run(self.wave, &mut self.spaces, self.transfer, self.checks.as_mut())?;
                self.checks.iter_mut().for_each(|checks| checks.issued_staged(op, staged));
                Ok(self.count_shared_access())
            }
            Action::Sync(sync) => {
                let pause = self.synchronise(*sync)?;
                if pause != Some(Pause::Waited) {
                    self.checks.iter_mut().for_each(|checks| checks.issued_sync(op));
                }
                Ok(pause)
            }
            Action::Ray(ray) => {
                ray.run(
                    self.wave,
                    &mut NodeReader { global: &self.spaces.global, checks: self.checks.as_mut() },
                )?;
                self.checks.iter_mut().for_each(|checks| checks.issued_ray(op));
                Ok(None)
            }
            Action::Control(control) => {
                control.run(self.wave, self.clock);
                Ok(match *control {
                    Control::Barrier { signal, wait } => Some(Pause::Barrier { signal, wait }),
                    Control::Sleep => Some(Pause::Waited),
                    Control::End => Some(Pause::Ended),
                    Control::Trap => return Err(Stop::Trap),
                    Control::Illegal => {
                        return Err(Stop::Fault { cause: "an illegal instruction".to_owned(), lane: 0 });
                    }
                    _ => None,
                })
            }
        }
    }

    #[inline(always)]
    fn access(&mut self, op: &Op, access: &MemoryOp) -> Result<Option<Pause>, Stop> {
        let transfer = &mut *self.transfer;
        let routes = access.run(self.wave, &mut self.spaces, transfer, self.checks.as_mut())?;
        if let Some(checks) = &mut self.checks {
            checks.issued(op, access, routes);
        }
        let (global, lds) = (routes[Space::Global as usize], routes[Space::Lds as usize]);
        let only_reads = matches!(access.kind, Kind::Load { .. });
        if global | if only_reads { 0 } else { lds } == 0 {
            return Ok(None);
        }
        let lane = lanes::first(global | lds);
        let may_poll = access.policy.is_coherent && op.instruction.dst.is_some();
        if may_poll && self.polls.repeats(self.pc, transfer.addresses.of(lane), transfer.data.word(0, lane)) {
            return Ok(Some(Pause::Waited));
        }
        Ok(self.count_shared_access())
    }

    #[inline(always)]
    fn count_shared_access(&mut self) -> Option<Pause> {
        self.turn.shared_accesses -= 1;
        (self.turn.shared_accesses == 0).then_some(Pause::Preempted)
    }
}
