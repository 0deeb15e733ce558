//! Runs one kernel launch to its end: dispatches workgroups, and gives their waves turns.

mod hostcall;
mod nodes;
mod schedule;
mod sync;
mod threads;
mod turn;
mod workgroup;

pub use hostcall::{Hostcall, Printer};
use schedule::Schedule;
use threads::Share;
pub use threads::{run_on_threads, useful_threads};

use crate::checks::{LaunchChecks, Progress};
use crate::dispatch::Dispatch;
use crate::execute::Stop;
use crate::execute::memory::{Global, Spaces, Transfer};
use crate::memory::{Garbage, LazyGarbage};
use crate::module::Code;
use crate::position::{Position, WaveId};
use crate::program::Program;
use crate::simd::Simd;
use crate::{lanes, register_pool};
use schedule::Task;
use turn::{Pause, Running};
use workgroup::{RecentPolls, ResidentWave, Workgroup};

/// Why a launch ended early.
pub enum Abort {
    Stopped(Stop, Position),
    Hang(String),
    InstructionLimit,
}

/// What a launch is to do.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub dispatch: &'a Dispatch<'a>,
    pub block_address: u64,
    pub code: Code<'a>,
    pub seed: u64,
    /// For LDS and scratch.
    pub garbage: Garbage,
    /// Counts the device's launches.
    pub number: u64,
    /// The reading of the clock at which to give up.
    pub deadline: u64,
}

impl<'a> Work<'a> {
    /// For all its workgroups, with no checks and no host services.
    pub fn context(self, program: &'a mut Program, memory: Global<'a>, clock: &'a mut u64) -> Context<'a> {
        let schedule = Schedule::new(self.seed, self.number);
        Context {
            work: self,
            program,
            share: Share::WHOLE,
            memory,
            hostcall: None,
            checks: None,
            schedule,
            clock,
        }
    }
}

/// What one thread of a launch works with.
pub struct Context<'a> {
    pub work: Work<'a>,
    pub program: &'a mut Program,
    pub share: Share<'a>,
    pub memory: Global<'a>,
    pub hostcall: Option<(&'a mut Hostcall, Printer)>,
    pub checks: Option<LaunchChecks<'a>>,
    pub schedule: Schedule,
    pub clock: &'a mut u64,
}

pub struct Grid<'a> {
    context: Context<'a>,
    slots: Vec<Option<Workgroup>>,
    free_slots: Vec<usize>,
    /// Its place in the order of dispatch.
    next_workgroup: u64,
    /// The clock when the launch began.
    began: u64,
    /// The device is full, so the dispatcher is not in the schedule.
    dispatcher_waits: bool,
    transfer: Box<Transfer>,
    simd: Simd,
}

impl<'a> Grid<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            began: *context.clock,
            next_workgroup: 0,
            context,
            slots: Vec::new(),
            free_slots: Vec::new(),
            dispatcher_waits: false,
            transfer: Box::new(Transfer::EMPTY),
            simd: Simd::detect(),
        }
    }

    pub fn run(mut self) -> Result<(), Abort> {
        let outcome = self.run_tasks();
        if let Some(checks) = self.context.checks {
            checks.finish();
        }
        outcome
    }

    fn run_tasks(&mut self) -> Result<(), Abort> {
        self.context.schedule.dispatch_later(0);
        while let Some(task) = self.context.schedule.next() {
            if *self.context.clock >= self.context.work.deadline {
                return Err(Abort::InstructionLimit);
            }
            match task {
                _ if self.context.share.is_abandoned() => break,
                Task::Dispatch => self.dispatch(),
                Task::Run(id) => self.run_wave(id)?,
            }
        }
        Ok(())
    }

    fn dispatch(&mut self) {
        let Context { work: Work { dispatch, block_address, garbage, .. }, schedule, checks, share, .. } =
            &mut self.context;
        self.next_workgroup = share.claim(self.next_workgroup);
        if self.next_workgroup >= dispatch.workgroup_count() {
            return;
        }
        let slot = self.free_slots.pop().unwrap_or(self.slots.len());
        let id = dispatch.workgroup_id(self.next_workgroup);
        let count = dispatch.waves_in(id);
        let pace = schedule.start_workgroup(slot, count);
        let (garbage, scratch_bytes) = (garbage.with(id), dispatch.scratch_per_wave());
        let waves = (0..count).map(|index| ResidentWave {
            registers: dispatch.start_wave(*block_address, id, index),
            scratch: vec![0; scratch_bytes],
            unwritten_scratch: match checks {
                Some(_) => LazyGarbage::new(garbage.with(index), scratch_bytes),
                None => LazyGarbage::default(),
            },
            pace,
            polls: RecentPolls::default(),
        });
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.slots[slot] = Some(Workgroup::new(id, dispatch.lds_bytes(), garbage, waves.collect()));
        if let Some(checks) = checks {
            checks.start_workgroup(slot, self.next_workgroup);
        }
        self.next_workgroup += 1;
        self.continue_dispatching();
    }

    fn resident_workgroups(&self) -> usize {
        self.slots.len() - self.free_slots.len()
    }

    fn continue_dispatching(&mut self) {
        let resident = self.resident_workgroups();
        let Context { work: Work { dispatch, .. }, schedule, share, .. } = &mut self.context;
        let has_more = self.next_workgroup < dispatch.workgroup_count();
        self.dispatcher_waits = has_more && resident == share.room(dispatch);
        if has_more && !self.dispatcher_waits {
            schedule.dispatch_later(share.load(resident * dispatch.waves_per_workgroup()));
        }
    }

    /// The resident waves do not fit the host's cache, so the next one is fetched during this turn.
    fn prefetch_upcoming_wave(&self) {
        if let Some(Task::Run(id)) = self.context.schedule.upcoming()
            && let Some(group) = &self.slots[id.slot]
        {
            group.waves[id.index].registers.prefetch();
        }
    }

    fn run_wave(&mut self, id: WaveId) -> Result<(), Abort> {
        self.prefetch_upcoming_wave();
        let Context {
            work: Work { dispatch, code, .. },
            program,
            memory,
            hostcall,
            checks,
            schedule,
            clock,
            ..
        } = &mut self.context;
        let Some(group) = &mut self.slots[id.slot] else { return Ok(()) };
        let ResidentWave { registers, scratch, unwritten_scratch, polls, .. } = &mut group.waves[id.index];
        let mut running = Running {
            pc: registers.pc,
            wave: registers,
            spaces: Spaces {
                global: memory.reborrow(),
                lds: &mut group.lds,
                scratch,
                unwritten_scratch,
                scratch_per_lane: dispatch.scratch_per_lane(),
            },
            polls,
            index: id.index,
            barrier: &group.barrier,
            meetings: &mut group.meetings,
            transfer: &mut self.transfer,
            checks: checks.as_mut().map(|checks| checks.for_wave(id)),
            turn: schedule.turn(),
            clock: **clock,
        };
        let outcome = self.simd.call(
            #[inline(always)]
            || running.take_turn(program, code),
        );
        let Running { pc, clock: end, .. } = running;
        let executed = end - std::mem::replace(*clock, end);
        let outcome = match (outcome, hostcall, memory) {
            (Ok(Pause::Waited), Some((hostcall, print)), Global::Exclusive(memory)) => hostcall
                .serve(memory, *print)
                .map(|()| Pause::Waited)
                .map_err(|service| Stop::Unsupported(format!("hostcall service {service}"))),
            (outcome, ..) => outcome,
        };
        match outcome {
            Ok(pause) => self.after_turn(id, pause, executed),
            Err(stop) => {
                let wave = &group.waves[id.index].registers;
                let lane = if let Stop::Fault { lane, .. } = stop { lane } else { lanes::first(wave.exec()) };
                Err(Abort::Stopped(stop, Position { pc, workgroup: group.id, wave: id.index, lane }))
            }
        }
    }

    fn after_turn(&mut self, id: WaveId, pause: Pause, executed: u64) -> Result<(), Abort> {
        let resident_workgroups = self.resident_workgroups();
        let Context { work: Work { dispatch, .. }, schedule, checks, memory, clock, .. } = &mut self.context;
        let Some(group) = &mut self.slots[id.slot] else { return Ok(()) };
        let (barrier, own) = (&mut group.barrier, 1 << id.index);
        match pause {
            Pause::Ended => barrier.live &= !own,
            Pause::Barrier { signal, wait } => {
                barrier.arrived |= if signal { own } else { 0 };
                barrier.waiting |= if wait { barrier.arrived & own } else { 0 };
            }
            Pause::Preempted | Pause::Waited => {}
        }
        let goes_on = barrier.live & !barrier.waiting & own;
        let released = barrier.release();
        for index in lanes::each(goes_on | released.unwrap_or(0)) {
            let waited = pause == Pause::Waited;
            schedule.resume(WaveId { index, ..id }, &mut group.waves[index].pace, executed, waited);
        }
        if let Some(checks) = checks {
            if released.is_some() {
                checks.barrier_released(id.slot);
            }
            if pause == Pause::Ended {
                checks.wave_ended(id);
            }
            let is_dispatching = self.next_workgroup < dispatch.workgroup_count() && !self.dispatcher_waits;
            let progress = Progress { executed: **clock - self.began, resident_workgroups, is_dispatching };
            if let Some(reason) = checks.hang(id.slot, barrier, progress, memory.exclusive()) {
                return Err(Abort::Hang(reason));
            }
        }
        if barrier.live == 0 {
            group.waves.drain(..).for_each(|wave| register_pool::give_back(wave.registers.rows));
            self.slots[id.slot] = None;
            self.free_slots.push(id.slot);
            self.context.schedule.end_workgroup();
            if self.dispatcher_waits {
                self.continue_dispatching();
            }
        }
        Ok(())
    }
}
