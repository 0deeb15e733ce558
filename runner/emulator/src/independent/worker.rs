//! One thread of an attempt. It runs a workgroup's waves one after another, each as far as the next barrier.
//! If the order of atomics matters, a wave also pauses before each of them, and before polls and flags. Waves then
//! keep time as under the schedule, but a workgroup runs ahead of the others as far as its next pause.

use super::blocks::{BlockId, Blocks};
use super::doubt::{Care, Doubt, Order, require};
use super::global::{Device, Use};
use super::guard::Records;
use super::hand_overs::HandOvers;
use super::local::{LocalRecord, Paused};
use super::point::Pause;
use super::scratch::Scratch;
use super::workgroup::Workgroup;
use super::{Launch, Queue};
use crate::dispatch::Dispatch;
use crate::lanes;
use crate::launch::{Pace, RecentPolls, Recording, Schedule, Task, Work};
use crate::position::WaveId;
use crate::program::Program;
use crate::wave::Wave;

/// In instructions. A wave that goes on for longer may be waiting for another, or may never end.
const LONGEST_WAVE: u64 = 1 << 25;
/// From then on, one that comes back to an earlier state is taken to be waiting.
const LONG_WAVE: u64 = 1 << 20;
/// After so many polls in vain, and some more for each resident wave, the launch may be waiting for ever.
const MOST_LOOKS: usize = 1 << 12;
const LOOKS_FOR_A_WAVE: usize = 64;

/// A wave, and what goes with it.
struct ResidentWave {
    registers: Wave,
    block: BlockId,
    executed: u64,
    scratch: Scratch,
    pace: Pace,
    polls: RecentPolls,
    lds: Paused,
    /// Its state after that many instructions, for Brent's cycle search.
    earlier: Option<Box<(u64, BlockId, Wave)>>,
}

impl ResidentWave {
    #[cold]
    fn may_be_waiting(&mut self) -> bool {
        match self.earlier.as_deref().filter(|(executed, ..)| self.executed < 2 * executed) {
            Some((_, block, registers))
                if *block == self.block && registers.has_state_of(&self.registers) =>
            {
                return true;
            }
            Some(_) => {}
            None => self.earlier = Some(Box::new((self.executed, self.block, self.registers.clone()))),
        }
        self.executed > LONGEST_WAVE
    }
}

/// A workgroup that has started.
struct Resident {
    number: u64,
    /// Those that have paused.
    waves: Vec<Option<Box<ResidentWave>>>,
    /// A bit for each wave that may run, for each of those that is before an atomic, and for each that is at the barrier
    /// with this address.
    ready: u64,
    paused: u64,
    waiting: u64,
    barrier: Option<u64>,
    /// Counts its barriers.
    round: u32,
    /// The longest turn that has ended at the coming one, in instructions.
    longest_turn: u64,
    /// Of its own waves, if the seed orders them.
    schedule: Option<(Schedule, Pace)>,
    lds: Vec<u8>,
    record: LocalRecord,
}

impl Resident {
    fn new(dispatch: &Dispatch, care: &Care) -> Self {
        let (lds, record) = (vec![0; dispatch.lds_bytes()], LocalRecord::new(dispatch.lds_bytes(), care));
        let waves = Vec::from_iter((0..dispatch.waves_per_workgroup()).map(|_| None));
        let (number, ready, paused, waiting, barrier, round, longest_turn, schedule) = Default::default();
        Self { number, waves, ready, paused, waiting, barrier, round, longest_turn, schedule, lds, record }
    }

    /// `None` if it has ended, or must pause for what other workgroups do by `horizon`.
    #[inline(always)]
    fn next_wave(&mut self, horizon: u64) -> Option<usize> {
        let Some((schedule, _)) = &mut self.schedule else { return lanes::each(self.ready).next() };
        let Task::Run(WaveId { index, .. }) = schedule.upcoming()? else { return None };
        if self.paused >> index & 1 != 0 && schedule.due() > horizon {
            return None;
        }
        self.paused &= !(1 << index);
        schedule.next().and(Some(index))
    }

    #[inline(always)]
    fn pause(&mut self, index: usize, instructions: u64, has_waited: bool) {
        self.paused |= 1 << index;
        if let (Some((schedule, _)), Some(wave)) = (&mut self.schedule, &mut self.waves[index]) {
            schedule.pause(WaveId { slot: 0, index }, &mut wave.pace, instructions, has_waited);
        }
    }

    #[inline(always)]
    fn pass_barrier(&mut self, has_waited: bool) {
        let instructions = std::mem::take(&mut self.longest_turn);
        (self.ready, self.round) = (std::mem::take(&mut self.waiting), self.round + 1);
        let Some((schedule, _)) = &mut self.schedule else { return };
        for index in lanes::each(self.ready) {
            let Some(wave) = &mut self.waves[index] else { continue };
            schedule.resume(WaveId { slot: 0, index }, &mut wave.pace, instructions, has_waited);
        }
    }
}

/// What only an attempt on one thread can have.
#[derive(Default)]
pub struct Followers<'a> {
    pub recording: Option<&'a mut Recording>,
    pub hand_overs: Option<HandOvers<'a>>,
}

pub struct Worker<'a> {
    launch: Launch<'a>,
    care: &'a Care,
    blocks: &'a mut Blocks,
    entry: BlockId,
    group: Workgroup<'a>,
    /// For the waves of a workgroup with these extents.
    templates: ([u32; 3], Vec<Wave>),
    /// The last wave to end lends its registers to the next, so that they stay in the host's cache.
    #[expect(clippy::vec_box, reason = "they move often, and are large")]
    spare: Vec<Box<ResidentWave>>,
    executed: u64,
    recording: Option<&'a mut Recording>,
    /// Counts the polls since one last saw something new, or a workgroup ended.
    looks: usize,
    resident_waves: usize,
}

impl<'a> Worker<'a> {
    pub fn new(
        launch: Launch<'a>,
        device: Device<'a>,
        (program, blocks): (&'a mut Program, &'a mut Blocks),
        Followers { recording, hand_overs }: Followers<'a>,
    ) -> Self {
        blocks.prepare();
        let (group, care) = (Workgroup::new(launch, device, program, hand_overs), device.care);
        let (entry, templates, spare, executed, looks, resident_waves) = Default::default();
        Self {
            launch,
            care,
            blocks,
            entry,
            group,
            templates,
            spare,
            executed,
            recording,
            looks,
            resident_waves,
        }
    }

    /// Gives the instructions that it has executed. `after_turn` gets their count so far.
    pub fn run(mut self, queue: &Queue, after_turn: &mut dyn FnMut(u64)) -> Result<(u64, Vec<Use>), Doubt> {
        let numbers = std::iter::from_fn(|| queue.take()).flatten().take_while(|_| !queue.is_closed());
        let schedule = Schedule::new(self.launch.order, 0);
        if self.care.order >= Order::Workgroups {
            self.interleave(numbers, schedule)?;
        } else {
            let mut resident = Resident::new(self.launch.work.dispatch, self.care);
            for number in numbers {
                self.start_workgroup(&mut resident, number, &schedule);
                self.run_workgroup(&mut resident, 0, u64::MAX, after_turn)?;
            }
        }
        Ok((self.executed, self.group.records.global.into_uses()))
    }

    /// It dispatches as the schedule does, and gives out the same slots.
    fn interleave(
        &mut self,
        mut numbers: impl Iterator<Item = u64>,
        mut schedule: Schedule,
    ) -> Result<(), Doubt> {
        let dispatch = self.launch.work.dispatch;
        let (mut residents, mut free_slots, mut dispatcher_waits) = (Vec::new(), Vec::new(), false);
        let room = dispatch.residency() * dispatch.waves_per_workgroup();
        schedule.dispatch_later(0);
        while let Some(task) = schedule.next() {
            let slot = match task {
                Task::Dispatch => {
                    let Some(number) = numbers.next() else { continue };
                    let slot = free_slots.pop().unwrap_or(residents.len());
                    residents
                        .resize_with(residents.len().max(slot + 1), || Resident::new(dispatch, self.care));
                    self.start_workgroup(&mut residents[slot], number, &schedule);
                    dispatcher_waits = true;
                    slot
                }
                Task::Run(WaveId { slot, .. }) => {
                    self.run_workgroup(&mut residents[slot], slot, schedule.due(), &mut |_| {})?;
                    slot
                }
            };
            match &mut residents[slot] {
                Resident { ready: 1.., schedule: Some((waves, _)), .. } => schedule.follow(slot, waves),
                _ => {
                    free_slots.push(slot);
                    schedule.end_workgroup();
                }
            }
            if self.resident_waves < room && std::mem::take(&mut dispatcher_waits) {
                schedule.dispatch_later(self.resident_waves);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn start_workgroup(&mut self, resident: &mut Resident, number: u64, schedule: &Schedule) {
        let Work { dispatch, garbage, .. } = self.launch.work;
        let id = dispatch.workgroup_id(number);
        let waves = dispatch.waves_in(id);
        (resident.number, resident.round, resident.ready) = (number, 0, lanes::low_bits(waves as u32));
        resident.schedule = (self.care.order != Order::Nobody).then(|| {
            let mut own = schedule.for_workgroup(self.launch.order, number);
            let pace = own.start_workgroup(0, waves);
            (own, pace)
        });
        // With checks, no wave gets to read the garbage.
        resident.record.reset(self.launch.is_checked());
        if !self.launch.is_checked() && !resident.lds.is_empty() {
            garbage.with(id).fill(0, &mut resident.lds);
        }
        self.resident_waves += resident.waves.len();
        self.recording.iter_mut().for_each(|recording| recording.dispatch());
    }

    /// As far as its end, or until another workgroup has something to do by `horizon`.
    fn run_workgroup(
        &mut self,
        resident: &mut Resident,
        slot: usize,
        horizon: u64,
        after_turn: &mut dyn FnMut(u64),
    ) -> Result<(), Doubt> {
        self.group.simd.call(
            #[inline(always)]
            || {
                self.turn_to(resident, slot)?;
                let ids = self.launch.work.dispatch.workgroup_ids(self.group.id);
                self.swap_lds(resident);
                while let Some(index) = resident.next_wave(horizon) {
                    self.run_wave(resident, WaveId { slot, index }, ids)?;
                    after_turn(self.executed);
                }
                self.swap_lds(resident);
                if resident.ready == 0 {
                    (self.looks, self.resident_waves) = (0, self.resident_waves - resident.waves.len());
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn run_wave(&mut self, resident: &mut Resident, id: WaveId, ids: [(u8, u32); 3]) -> Result<(), Doubt> {
        let (index, before) = (id.index, self.executed);
        let mut wave = match resident.waves[index].take() {
            Some(wave) => wave,
            None => {
                self.start_wave(index, ids, resident.schedule.as_ref().map_or_else(Pace::default, |it| it.1))
            }
        };
        let (outcome, instructions) = (self.take_turn(index, &mut wave), self.executed - before);
        if let Some(recording) = &mut self.recording {
            if outcome.is_ok() { recording.run(id, instructions) } else { recording.fail(id, instructions) }
        }
        let pause = outcome?;
        let has_waited = self.has_waited(&mut wave)?;
        if pause == Pause::End {
            self.spare.push(wave);
        } else {
            resident.waves[index] = Some(wave);
        }
        match pause {
            Pause::Atomic => {
                resident.pause(index, instructions, has_waited);
                return Ok(());
            }
            Pause::Barrier(pc) => {
                require(*resident.barrier.get_or_insert(pc) == pc)?;
                resident.waiting |= 1 << index;
                resident.longest_turn = resident.longest_turn.max(instructions);
            }
            Pause::End => self.group.records.hand_overs.iter_mut().for_each(HandOvers::end_wave),
        }
        resident.ready &= !(1 << index);
        if resident.ready == 0 && resident.barrier.take().is_some() {
            resident.pass_barrier(has_waited);
            self.group.records.global.round = resident.round;
            self.group.records.lds.pass_barrier();
            self.group.records.hand_overs.iter_mut().for_each(HandOvers::pass_barrier);
        }
        Ok(())
    }

    /// Whether the wave's turn began with a poll that saw what it had seen before.
    #[inline(always)]
    fn has_waited(&mut self, wave: &mut ResidentWave) -> Result<bool, Doubt> {
        let Records { look, has_changed, .. } = &mut self.group.records;
        let Some((pc, address, value)) = look.take() else { return Ok(false) };
        let is_repeat = wave.polls.repeats(pc, address, value);
        self.looks = if !is_repeat && std::mem::take(has_changed) { 0 } else { self.looks + 1 };
        require(self.looks < MOST_LOOKS + LOOKS_FOR_A_WAVE * self.resident_waves).map(|()| is_repeat)
    }

    #[inline(always)]
    fn swap_lds(&mut self, resident: &mut Resident) {
        if self.launch.work.dispatch.lds_bytes() != 0 {
            std::mem::swap(&mut self.group.lds, &mut resident.lds);
            std::mem::swap(&mut self.group.records.lds, &mut resident.record);
        }
    }

    #[inline(always)]
    fn turn_to(&mut self, resident: &Resident, slot: usize) -> Result<(), Doubt> {
        let Work { dispatch, block_address, .. } = self.launch.work;
        let id = dispatch.workgroup_id(resident.number);
        self.group.id = id;
        self.group.records.global.turn_to(resident.number, resident.round);
        self.group.records.hand_overs.iter_mut().for_each(|it| it.turn_to(slot, resident.number));
        let extents = dispatch.extents_of(id);
        if extents != self.templates.0 {
            let template = |index| dispatch.wave_template(block_address, extents, index);
            self.templates = (extents, (0..dispatch.waves_in(id)).map(template).collect());
            self.entry = self.blocks.entry(&self.templates.1[0], self.care.order, &mut self.group)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn start_wave(&mut self, index: usize, ids: [(u8, u32); 3], pace: Pace) -> Box<ResidentWave> {
        let (dispatch, template) = (self.launch.work.dispatch, &self.templates.1[index]);
        let mut wave = self.spare.pop().unwrap_or_else(|| {
            let (registers, scratch) = (template.clone(), Scratch::new(self.launch.is_checked()));
            let (block, executed, polls, lds, earlier) = Default::default();
            Box::new(ResidentWave { registers, block, executed, scratch, pace, polls, lds, earlier })
        });
        (wave.block, wave.executed, wave.earlier, wave.polls) = (self.entry, 0, None, RecentPolls::default());
        wave.pace = pace;
        wave.registers.restart(template);
        for (register, id) in ids {
            wave.registers.set_scalar(register, id);
        }
        if self.group.has_scratch_addresses {
            dispatch.set_hardware_ids(&mut wave.registers, self.group.id, index);
        }
        wave.scratch.reset();
        wave
    }

    #[inline(always)]
    fn swap_scratch(&mut self, wave: &mut ResidentWave) {
        if self.group.records.scratch_bytes != 0 {
            std::mem::swap(&mut self.group.records.scratch, &mut wave.scratch);
        }
    }

    #[inline(always)]
    fn take_turn(&mut self, index: usize, wave: &mut ResidentWave) -> Result<Pause, Doubt> {
        self.group.records.global.user.wave = index;
        self.group.records.hand_overs.iter_mut().for_each(|it| it.wave.index = index);
        self.swap_scratch(wave);
        let pause = loop {
            let (instructions, pause) =
                self.blocks.run(&mut wave.block, &mut wave.registers, &mut self.group)?;
            (wave.executed, self.executed) = (wave.executed + instructions, self.executed + instructions);
            require(wave.executed < LONG_WAVE || pause == Some(Pause::End) || !wave.may_be_waiting())?;
            if let Some(pause) = pause {
                break pause;
            }
        };
        self.swap_scratch(wave);
        require(self.launch.options.instruction_limit.is_none_or(|limit| self.executed <= limit))?;
        let lds = &mut self.group.records.lds;
        if pause == Pause::Atomic {
            lds.pause(&mut wave.lds);
        } else {
            lds.restore(&mut wave.lds)?;
            lds.end_turn();
        }
        Ok(pause)
    }
}
