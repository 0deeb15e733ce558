//! Runs one kernel launch: dispatches workgroups, and gives their waves turns.

mod hostcall;
mod nodes;
mod schedule;
mod script;
mod sync;
mod threads;
mod turn;
mod workgroup;

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

pub use hostcall::{Hostcall, Printer};
pub use schedule::{Pace, Schedule, Task};
pub use script::{Recording, Script};
use threads::Share;
pub use threads::{run_on_threads, spawn_for_waves, useful_threads};
pub use workgroup::RecentPolls;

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
use schedule::Turn;
use turn::{Pause, Running};
use workgroup::{ResidentWave, Workgroup};

/// Why a launch ended early.
pub struct Stopped(pub Stop, pub Position);

/// Why a grid has stopped running.
pub enum Event {
    /// No wave is left to run. Unless one is held, the launch has ended.
    Idle,
    Paused,
    Held(WaveId),
    /// The checks have proved that no wave can make progress.
    Stuck,
}

/// What a launch is to do.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub dispatch: &'a Dispatch,
    pub block_address: u64,
    pub code: &'a Code,
    /// For LDS and scratch.
    pub garbage: Garbage,
}

impl<'a> Work<'a> {
    /// For all its workgroups, with no checks and no host services.
    pub fn context(self, program: &'a mut Program, memory: Global<'a>, clock: &'a mut u64) -> Context<'a> {
        Context { work: self, program, share: Share::WHOLE, memory, hostcall: None, checks: None, clock }
    }
}

/// What one thread of a launch borrows while it runs.
pub struct Context<'a> {
    pub work: Work<'a>,
    pub program: &'a mut Program,
    pub share: Share<'a>,
    pub memory: Global<'a>,
    pub hostcall: Option<(&'a mut Hostcall, Printer)>,
    pub checks: Option<LaunchChecks<'a>>,
    /// The device's.
    pub clock: &'a mut u64,
}

pub struct Grid {
    schedule: Schedule,
    /// It comes before the schedule.
    script: Option<Script>,
    slots: Vec<Option<Workgroup>>,
    free_slots: Vec<usize>,
    /// Its place in the order of dispatch.
    next_workgroup: u64,
    executed: u64,
    longest_wave: u64,
    trace: u64,
    /// The device is full, so the dispatcher is not in the schedule.
    dispatcher_waits: bool,
    transfer: Box<Transfer>,
    simd: Simd,
}

impl Grid {
    /// `launch` counts the device's launches.
    pub fn new(seed: u64, launch: u64) -> Self {
        let mut schedule = Schedule::new(seed, launch);
        schedule.dispatch_later(0);
        Self {
            schedule,
            script: None,
            slots: Vec::new(),
            free_slots: Vec::new(),
            next_workgroup: 0,
            executed: 0,
            longest_wave: 0,
            trace: 0,
            dispatcher_waits: false,
            transfer: Box::new(Transfer::EMPTY),
            simd: Simd::detect(),
        }
    }

    /// For a grid that has not started.
    pub fn start_with(&mut self, script: Option<Script>) {
        self.script = script;
    }

    pub fn executed(&self) -> u64 {
        self.executed
    }

    /// In instructions.
    pub fn longest_wave(&self) -> u64 {
        self.longest_wave
    }

    /// `None` while the wave waits at a barrier, and once it has ended.
    pub fn executed_by(&self, id: WaveId) -> Option<u64> {
        let Workgroup { barrier, waves, .. } = self.slots[id.slot].as_ref()?;
        ((barrier.live & !barrier.waiting) >> id.index & 1 != 0).then(|| waves[id.index].executed)
    }

    /// A hash of which wave had each turn, and for how long.
    pub fn trace(&self) -> u64 {
        self.trace
    }

    pub fn vary_schedule(&mut self, variation: u64) {
        self.schedule.vary(variation);
    }

    /// Pauses between two turns, once it has executed `until` instructions in all.
    pub fn run(&mut self, context: &mut Context, until: u64) -> Result<Event, Stopped> {
        if let Some(event) = self.follow_script(context, until)? {
            return Ok(event);
        }
        while self.executed < until || self.schedule.upcoming().is_none() {
            match self.schedule.next().filter(|_| !context.share.is_abandoned()) {
                None => return Ok(Event::Idle),
                Some(Task::Dispatch) => self.dispatch(context),
                Some(Task::Run(id)) => {
                    let turn = self.schedule.turn();
                    let ended = self.run_wave(context, id, turn)?;
                    if let Some(event) = self.after_turn(context, id, ended) {
                        return Ok(event);
                    }
                }
            }
        }
        Ok(Event::Paused)
    }

    /// `None` once the script is over, or the launch has gone another way.
    fn follow_script(&mut self, context: &mut Context, until: u64) -> Result<Option<Event>, Stopped> {
        let Some(mut script) = self.script.take() else { return Ok(None) };
        let mut event = None;
        while let Some((task, turn)) = script.upcoming().filter(|_| event.is_none()) {
            self.schedule.clear();
            match task {
                _ if self.executed >= until => event = Some(Event::Paused),
                Task::Dispatch if !self.dispatcher_waits => {
                    self.dispatch(context);
                    script.advance(0, false);
                }
                Task::Run(id) if id.slot < self.slots.len() && self.executed_by(id).is_some() => {
                    let ended @ (pause, executed) = self.run_wave(context, id, turn)?;
                    script.advance(executed, pause == Pause::Waited);
                    event = self.after_turn(context, id, ended);
                }
                _ => break,
            }
        }
        if let Some(Event::Paused) = event {
            self.script = Some(script);
            return Ok(event);
        }
        self.schedule.clear();
        for (slot, group) in self.slots.iter_mut().enumerate().filter_map(|(at, it)| Some((at, it.as_mut()?)))
        {
            for id in
                lanes::each(group.barrier.live & !group.barrier.waiting).map(|index| WaveId { slot, index })
            {
                if !matches!(event, Some(Event::Held(held)) if held == id) {
                    self.schedule.resume(id, &mut group.waves[id.index].pace, 0, false);
                }
            }
        }
        self.continue_dispatching(context);
        Ok(event)
    }

    /// Lets a held wave go on.
    pub fn release(&mut self, id: WaveId) {
        self.schedule.add(Task::Run(id), 0);
    }

    /// Two held waves make their accesses. The schedule that follows does not depend on which is first.
    pub fn step_both(&mut self, context: &mut Context, ids: [WaveId; 2], swaps: bool) -> Result<(), Stopped> {
        for id in [ids[usize::from(swaps)], ids[usize::from(!swaps)]] {
            self.run_wave(context, id, Turn { instructions: 1, shared_accesses: 1 })?;
        }
        ids.into_iter().for_each(|id| self.release(id));
        Ok(())
    }

    fn dispatch(&mut self, context: &mut Context) {
        let Context { work: Work { dispatch, block_address, garbage, .. }, checks, share, .. } = context;
        self.next_workgroup = share.claim(self.next_workgroup);
        if self.next_workgroup >= dispatch.workgroup_count() {
            return;
        }
        let slot = self.free_slots.pop().unwrap_or(self.slots.len());
        let id = dispatch.workgroup_id(self.next_workgroup);
        let count = dispatch.waves_in(id);
        let pace = self.schedule.start_workgroup(slot, count);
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
            executed: 0,
        });
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.slots[slot] = Some(Workgroup::new(id, dispatch.lds_bytes(), garbage, waves.collect()));
        if let Some(checks) = checks {
            checks.start_workgroup(slot, self.next_workgroup);
        }
        self.next_workgroup += 1;
        self.continue_dispatching(context);
    }

    fn resident_workgroups(&self) -> usize {
        self.slots.len() - self.free_slots.len()
    }

    fn continue_dispatching(&mut self, Context { work: Work { dispatch, .. }, share, .. }: &Context) {
        let resident = self.resident_workgroups();
        let has_more = self.next_workgroup < dispatch.workgroup_count();
        self.dispatcher_waits = has_more && resident == share.room(dispatch);
        if has_more && !self.dispatcher_waits {
            self.schedule.dispatch_later(share.load(resident * dispatch.waves_per_workgroup()));
        }
    }

    /// The resident waves do not fit the host's cache, so the next one is fetched during this turn.
    fn prefetch_upcoming_wave(&self) {
        if let Some(Task::Run(id)) = self.schedule.upcoming()
            && let Some(group) = &self.slots[id.slot]
        {
            group.waves[id.index].registers.prefetch();
        }
    }

    /// Gives why the turn ended, and its length.
    fn run_wave(&mut self, context: &mut Context, id: WaveId, turn: Turn) -> Result<(Pause, u64), Stopped> {
        self.prefetch_upcoming_wave();
        let Context { work: Work { dispatch, code, .. }, program, memory, hostcall, checks, clock, .. } =
            context;
        let group = self.slots[id.slot].as_mut().expect("only resident waves have turns");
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
            turn,
            clock: **clock,
        };
        let outcome = self.simd.call(
            #[inline(always)]
            || running.take_turn(program, code),
        );
        let Running { pc, clock: end, .. } = running;
        let executed = end - std::mem::replace(*clock, end);
        group.waves[id.index].executed += executed;
        self.longest_wave = self.longest_wave.max(group.waves[id.index].executed);
        self.executed += executed;
        let outcome = match (outcome, hostcall, memory) {
            (Ok(Pause::Waited), Some((hostcall, print)), Global::Exclusive(memory)) => hostcall
                .serve(memory, *print)
                .map(|()| Pause::Waited)
                .map_err(|service| Stop::Unsupported(format!("hostcall service {service}"))),
            (outcome, ..) => outcome,
        };
        match outcome {
            Ok(pause) => Ok((pause, executed)),
            Err(stop) => {
                let wave = &group.waves[id.index].registers;
                let lane = if let Stop::Fault { lane, .. } = stop { lane } else { lanes::first(wave.exec()) };
                Err(Stopped(stop, Position { pc, workgroup: group.id, wave: id.index, lane }))
            }
        }
    }

    fn after_turn(
        &mut self,
        context: &mut Context,
        id: WaveId,
        (pause, executed): (Pause, u64),
    ) -> Option<Event> {
        self.trace = FxBuildHasher.hash_one((self.trace, id, executed));
        let resident_workgroups = self.resident_workgroups();
        let Context { work: Work { dispatch, .. }, checks, .. } = context;
        let group = self.slots[id.slot].as_mut()?;
        let (barrier, own) = (&mut group.barrier, 1 << id.index);
        match pause {
            Pause::Ended => barrier.live &= !own,
            Pause::Barrier { signal, wait } => {
                barrier.arrived |= if signal { own } else { 0 };
                barrier.waiting |= if wait { barrier.arrived & own } else { 0 };
            }
            Pause::Held => return Some(Event::Held(id)),
            Pause::Preempted | Pause::Waited => {}
        }
        let goes_on = barrier.live & !barrier.waiting & own;
        let released = barrier.release();
        for index in lanes::each(goes_on | released.unwrap_or(0)) {
            let waited = pause == Pause::Waited;
            self.schedule.resume(WaveId { index, ..id }, &mut group.waves[index].pace, executed, waited);
        }
        if let Some(checks) = checks {
            if released.is_some() {
                checks.barrier_released(id.slot);
            }
            if pause == Pause::Ended {
                checks.wave_ended(id);
            }
            let is_dispatching = self.next_workgroup < dispatch.workgroup_count() && !self.dispatcher_waits;
            let progress = Progress { executed: self.executed, resident_workgroups, is_dispatching };
            if checks.is_stuck(id.slot, barrier, progress) {
                return Some(Event::Stuck);
            }
        }
        if barrier.live == 0 {
            group.waves.drain(..).for_each(|wave| register_pool::give_back(wave.registers.rows));
            self.slots[id.slot] = None;
            self.free_slots.push(id.slot);
            self.schedule.end_workgroup();
            if self.dispatcher_waits {
                self.continue_dispatching(context);
            }
        }
        None
    }
}
