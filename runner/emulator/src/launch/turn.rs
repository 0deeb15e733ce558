//! The inner loop: one wave executes until its turn ends.

use gfxmatrix_isa::CodeObject;

use super::nodes::NodeReader;
use super::schedule::Turn;
use super::workgroup::RecentPolls;
use crate::checks::WaveChecks;
use crate::execute::control::Control;
use crate::execute::indexing::INDEX_MODE;
use crate::execute::memory::{Kind, MemoryOp, Space, Spaces, Transfer};
use crate::execute::{Action, Alu, Op, Stop, Unsupported};
use crate::lanes;
use crate::program::Program;
use crate::semantics::float::Mode;
use crate::simd::Simd;
use crate::wave::{MODE, Wave};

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
}

pub struct Running<'a, 'l> {
    pub wave: &'a mut Wave,
    pub spaces: Spaces<'a>,
    pub polls: &'a mut RecentPolls,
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
    pub fn take_turn(&mut self, program: &mut Program, object: &CodeObject) -> Result<Pause, Stop> {
        self.wave.provide_registers(program.vector_registers());
        let (end, mut pc) = (self.clock + u64::from(self.turn.instructions), self.wave.pc);
        loop {
            pc = self.run_stretch(program, object, pc, end)?;
            self.wave.pc = pc;
            if self.clock == end {
                return Ok(Pause::Preempted);
            }
            let previous = std::mem::replace(&mut self.pc, pc);
            let op = program.fetch(object, pc, self.wave).inspect_err(|stop| {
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

    /// Runs the stretch at `pc`, unless it must be taken step by step. Gives the next address.
    #[inline(always)]
    fn run_stretch(
        &mut self,
        program: &mut Program,
        object: &CodeObject,
        pc: u64,
        end: u64,
    ) -> Result<u64, Stop> {
        let mode = self.wave.scalar(MODE);
        if !Mode(mode).is_ieee() || mode & INDEX_MODE != 0 {
            return Ok(pc);
        }
        let Some((stretch, actions)) = program.stretch(object, pc, self.wave) else { return Ok(pc) };
        if !(1..=end - self.clock).contains(&stretch.instructions.into())
            || self.checks.as_ref().is_some_and(|checks| checks.follows_any(&stretch.touched))
        {
            return Ok(pc);
        }
        let wave = &mut *self.wave;
        for action in actions {
            if let Action::Alu(alu) = action {
                alu.run(wave)?;
            }
        }
        (self.clock, self.pc) = (self.clock + u64::from(stretch.instructions), stretch.last);
        Ok(stretch.end)
    }

    #[inline(always)]
    fn step(&mut self, op: &Op) -> Result<Option<Pause>, Stop> {
        match &op.action {
            Action::Alu(alu) => {
                run_alone(alu, self.wave)?;
                Ok(None)
            }
            Action::Memory(access) => self.access(op, access),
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
        if may_poll && self.polls.repeats(self.pc, transfer.addresses[lane], transfer.data.word(0, lane)) {
            return Ok(Some(Pause::Waited));
        }
        self.turn.shared_accesses -= 1;
        Ok((self.turn.shared_accesses == 0).then_some(Pause::Preempted))
    }
}

/// Not inlined, which keeps a second copy of every ALU path out of the inner loop.
#[inline(never)]
fn run_alone(alu: &Alu, wave: &mut Wave) -> Result<(), Unsupported> {
    Simd::detect().call(
        #[inline(always)]
        || alu.run(wave),
    )
}
