//! One thread of an attempt. It runs a workgroup's waves one after another, each as far as the next barrier.
//! If the order of atomics matters, a wave also stops before each of them, and before polls and flags. The seed then
//! chooses who goes on.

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
use crate::launch::{Lottery, RecentPolls, Work};
use crate::program::Program;
use crate::wave::Wave;

/// In instructions. A wave that goes on for longer may be waiting for another, or may never end.
const LONGEST_WAVE: u64 = 1 << 25;
/// From then on, one that comes back to an earlier state is taken to be waiting.
const LONG_WAVE: u64 = 1 << 20;
/// If the seed orders workgroups, it chooses among so many.
const MOST_WORKGROUPS: usize = 32;
/// If none of them ends in so many turns, they may be waiting for the rest of the grid.
const TURNS_BEFORE_WHOLE_GRID: usize = 8 * MOST_WORKGROUPS;
/// After so many polls in vain, and some more for each resident wave, the launch may be waiting for ever.
const MOST_LOOKS: usize = 1 << 12;
const LOOKS_FOR_A_WAVE: usize = 32;

/// A wave, and what goes with it.
struct ResidentWave {
    registers: Wave,
    block: BlockId,
    executed: u64,
    scratch: Scratch,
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
    /// A bit for each wave that may run, and for each that is at the barrier with this address.
    ready: u64,
    waiting: u64,
    barrier: Option<u64>,
    /// Among the waves that may run, if the seed orders them.
    lottery: Option<Lottery>,
    lds: Vec<u8>,
    record: LocalRecord,
}

impl Resident {
    fn new(number: u64, dispatch: &Dispatch, care: &Care) -> Self {
        let (lds, record) = (vec![0; dispatch.lds_bytes()], LocalRecord::new(dispatch.lds_bytes(), care));
        let waves = Vec::from_iter((0..dispatch.waves_per_workgroup()).map(|_| None));
        Self { number, waves, ready: 0, waiting: 0, barrier: None, lottery: None, lds, record }
    }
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
    /// The last turn was a poll that saw what it had seen before.
    has_waited: bool,
    /// Counts the polls since one last saw something new, or a workgroup ended.
    looks: usize,
}

impl<'a> Worker<'a> {
    pub fn new(
        launch: Launch<'a>,
        device: Device<'a>,
        (program, blocks): (&'a mut Program, &'a mut Blocks),
        hand_overs: Option<HandOvers<'a>>,
    ) -> Self {
        blocks.prepare();
        let (group, (templates, spare)) =
            (Workgroup::new(launch, device, program, hand_overs), Default::default());
        Self {
            launch,
            care: device.care,
            blocks,
            entry: 0,
            group,
            templates,
            spare,
            executed: 0,
            has_waited: false,
            looks: 0,
        }
    }

    /// Gives the instructions that it has executed. `after_turn` gets their count so far.
    pub fn run(mut self, queue: &Queue, after_turn: &mut dyn FnMut(u64)) -> Result<(u64, Vec<Use>), Doubt> {
        let dispatch = self.launch.work.dispatch;
        let is_mixed = self.care.order >= Order::Workgroups;
        let room = if is_mixed { dispatch.residency().min(MOST_WORKGROUPS) } else { 1 };
        let mut numbers = std::iter::from_fn(|| queue.take()).flatten();
        let admit = |number| Resident::new(number, dispatch, self.care);
        let mut residents = Vec::from_iter(numbers.by_ref().take(room).map(admit));
        let (mut lottery, mut turns) = (Lottery::new(self.launch.order, u64::MAX, residents.len()), 0);
        while let Some(at) = lottery.draw().filter(|_| !queue.is_closed()) {
            let patience = MOST_LOOKS + LOOKS_FOR_A_WAVE * residents.len() * dispatch.waves_per_workgroup();
            let resident = &mut residents[at];
            while !queue.is_closed() {
                self.group.records.hand_overs.iter_mut().for_each(|it| it.turn_to(at, resident.number));
                self.group.simd.call(
                    #[inline(always)]
                    || self.run_workgroup(resident, after_turn),
                )?;
                require(self.launch.options.instruction_limit.is_none_or(|limit| self.executed <= limit))?;
                require(self.looks < patience)?;
                turns += 1;
                if resident.ready == 0 {
                    (turns, self.looks) = (0, 0);
                    let Some(next) = numbers.next() else { break };
                    resident.number = next;
                }
                if room > 1 {
                    lottery.enter(at, self.has_waited);
                    break;
                }
            }
            // Workgroups may count on running together only if they all fit on the device.
            if turns == TURNS_BEFORE_WHOLE_GRID && dispatch.workgroup_count() <= dispatch.residency() as u64 {
                for number in numbers.by_ref() {
                    lottery.enter(residents.len(), false);
                    residents.push(Resident::new(number, dispatch, self.care));
                }
            }
        }
        Ok((self.executed, self.group.records.global.into_uses()))
    }

    /// As far as its end, when no wave is ready, or until another workgroup may have a turn.
    #[inline(always)]
    fn run_workgroup(
        &mut self,
        resident: &mut Resident,
        after_turn: &mut dyn FnMut(u64),
    ) -> Result<(), Doubt> {
        self.turn_to(resident)?;
        let ids = self.launch.work.dispatch.workgroup_ids(self.group.id);
        self.swap_lds(resident);
        while resident.ready != 0 {
            let drawn = resident.lottery.as_mut().and_then(Lottery::draw);
            let index = drawn.unwrap_or(lanes::first(resident.ready));
            let mut wave = match resident.waves[index].take() {
                Some(wave) => wave,
                None => self.start_wave(index, ids),
            };
            let pause = self.take_turn(index, &mut wave)?;
            after_turn(self.executed);
            if pause == Pause::End {
                self.spare.push(wave);
            } else {
                resident.waves[index] = Some(wave);
            }
            match pause {
                Pause::Atomic | Pause::Store => {
                    resident.lottery.iter_mut().for_each(|it| it.enter(index, self.has_waited));
                    if self.care.order >= Order::Workgroups { break } else { continue }
                }
                Pause::Barrier(pc) => {
                    require(*resident.barrier.get_or_insert(pc) == pc)?;
                    resident.waiting |= 1 << index;
                }
                Pause::End => self.group.records.hand_overs.iter_mut().for_each(HandOvers::end_wave),
            }
            resident.ready &= !(1 << index);
            if resident.ready == 0 && resident.barrier.take().is_some() {
                resident.ready = std::mem::take(&mut resident.waiting);
                if let Some(lottery) = &mut resident.lottery {
                    lanes::each(resident.ready).for_each(|index| lottery.enter(index, false));
                }
                self.group.records.global.pass_barrier();
                self.group.records.lds.pass_barrier();
                self.group.records.hand_overs.iter_mut().for_each(HandOvers::pass_barrier);
            }
        }
        self.swap_lds(resident);
        Ok(())
    }

    #[inline(always)]
    fn swap_lds(&mut self, resident: &mut Resident) {
        if self.launch.work.dispatch.lds_bytes() != 0 {
            std::mem::swap(&mut self.group.lds, &mut resident.lds);
            std::mem::swap(&mut self.group.records.lds, &mut resident.record);
        }
    }

    /// It starts the workgroup, unless that is under way.
    #[inline(always)]
    fn turn_to(&mut self, resident: &mut Resident) -> Result<(), Doubt> {
        let Work { dispatch, block_address, garbage, .. } = self.launch.work;
        let id = dispatch.workgroup_id(resident.number);
        self.group.id = id;
        self.group.records.global.turn_to(resident.number);
        let extents = dispatch.extents_of(id);
        if extents != self.templates.0 {
            let template = |index| dispatch.wave_template(block_address, extents, index);
            self.templates = (extents, (0..dispatch.waves_in(id)).map(template).collect());
            self.entry = self.blocks.entry(&self.templates.1[0], self.care.order, &mut self.group)?;
        }
        if resident.ready == 0 {
            resident.ready = lanes::low_bits(self.templates.1.len() as u32);
            let lottery = || Lottery::new(self.launch.order, resident.number, self.templates.1.len());
            resident.lottery = (self.care.order != Order::Nobody).then(lottery);
            // With checks, no wave gets to read the garbage.
            resident.record.reset(self.launch.is_checked());
            if !self.launch.is_checked() && !resident.lds.is_empty() {
                garbage.with(id).fill(0, &mut resident.lds);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn start_wave(&mut self, index: usize, ids: [(u8, u32); 3]) -> Box<ResidentWave> {
        let (dispatch, template) = (self.launch.work.dispatch, &self.templates.1[index]);
        let mut wave = self.spare.pop().unwrap_or_else(|| {
            let (registers, scratch) = (template.clone(), Scratch::new(self.launch.is_checked()));
            let (block, executed, polls, lds, earlier) = Default::default();
            Box::new(ResidentWave { registers, block, executed, scratch, polls, lds, earlier })
        });
        (wave.block, wave.executed, wave.earlier, wave.polls) = (self.entry, 0, None, RecentPolls::default());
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
        if let Some(hand_overs) = &mut self.group.records.hand_overs {
            (hand_overs.wave.index, hand_overs.has_shared) = (index, false);
        }
        self.swap_scratch(wave);
        let pause = loop {
            let (instructions, pause) =
                self.blocks.run(&mut wave.block, &mut wave.registers, &mut self.group)?;
            (wave.executed, self.executed) = (wave.executed + instructions, self.executed + instructions);
            require(wave.executed < LONG_WAVE || pause == Some(Pause::End) || !wave.may_be_waiting())?;
            // A turn's first access to a shared line might as well have come at its start.
            let has_shared = || self.group.records.hand_overs.as_ref().is_some_and(|it| it.has_shared);
            if let Some(pause) = pause.filter(|pause| *pause != Pause::Store || has_shared()) {
                break pause;
            }
        };
        self.swap_scratch(wave);
        let Records { lds, look, has_changed, .. } = &mut self.group.records;
        let is_repeat = look.take().map(|(address, value)| wave.polls.repeats(0, address, value));
        self.has_waited = is_repeat == Some(true);
        let is_news = is_repeat == Some(false) && std::mem::take(has_changed);
        self.looks = if is_news { 0 } else { self.looks + usize::from(is_repeat.is_some()) };
        if let Pause::Atomic | Pause::Store = pause {
            lds.pause(&mut wave.lds);
        } else {
            lds.restore(&mut wave.lds)?;
            lds.end_turn();
        }
        Ok(pause)
    }
}
