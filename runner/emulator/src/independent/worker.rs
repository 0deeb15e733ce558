//! One thread of an attempt. It runs a workgroup's waves one after another, each as far as the next barrier.

use super::blocks::{BlockId, Blocks, Goal};
use super::global::{Device, Doubt, Use, require};
use super::workgroup::{Scratch, Workgroup};
use super::{Launch, Queue};
use crate::launch::Work;
use crate::program::Program;
use crate::simd::Simd;
use crate::wave::Wave;

/// In instructions. A wave that goes on for longer may be waiting for another, or may never end.
const LONGEST_WAVE: u64 = 1 << 21;

/// A wave, and what goes with it.
struct Resident {
    registers: Wave,
    index: usize,
    block: BlockId,
    executed: u64,
    scratch: Scratch,
}

pub struct Worker<'a> {
    launch: Launch<'a>,
    blocks: &'a mut Blocks,
    entry: BlockId,
    group: Workgroup<'a>,
    /// For the waves of a workgroup with these extents.
    templates: ([u32; 3], Vec<Wave>),
    /// The last wave to end lends its registers to the next, so that they stay in the host's cache.
    #[expect(clippy::vec_box, reason = "they move often, and are large")]
    spare: Vec<Box<Resident>>,
    executed: u64,
}

impl<'a> Worker<'a> {
    pub fn new(
        launch: Launch<'a>,
        device: Device<'a>,
        program: &'a mut Program,
        blocks: &'a mut Blocks,
    ) -> Self {
        blocks.prepare();
        let group = Workgroup::new(launch, device, program);
        Self {
            launch,
            blocks,
            entry: 0,
            group,
            templates: Default::default(),
            spare: Vec::new(),
            executed: 0,
        }
    }

    /// Gives the instructions that it has executed. `after_turn` gets their count so far.
    pub fn run(mut self, queue: &Queue, after_turn: &mut dyn FnMut(u64)) -> Result<(u64, Vec<Use>), Doubt> {
        let mut waiting = Vec::new();
        for number in std::iter::from_fn(|| queue.take()).flatten().take_while(|_| !queue.is_closed()) {
            Simd::detect().call(
                #[inline(always)]
                || self.run_workgroup(number, &mut waiting, after_turn),
            )?;
            require(self.launch.options.instruction_limit.is_none_or(|limit| self.executed <= limit))?;
        }
        Ok((self.executed, self.group.records.global.into_uses()))
    }

    #[inline(always)]
    fn run_workgroup(
        &mut self,
        number: u64,
        waiting: &mut Vec<Option<Box<Resident>>>,
        after_turn: &mut dyn FnMut(u64),
    ) -> Result<(), Doubt> {
        self.start_workgroup(number)?;
        let ids = self.launch.work.dispatch.workgroup_ids(self.group.id);
        waiting.resize_with(self.templates.1.len(), || None);
        for round in 0.. {
            let mut barrier = None;
            for (index, slot) in waiting.iter_mut().enumerate() {
                let resident = if round == 0 { Some(self.start_wave(index, ids)) } else { slot.take() };
                let Some(mut resident) = resident else { continue };
                match self.take_turn(&mut resident)? {
                    Some(pc) => {
                        require(*barrier.get_or_insert(pc) == pc)?;
                        *slot = Some(resident);
                    }
                    None => self.spare.push(resident),
                }
                after_turn(self.executed);
            }
            if barrier.is_none() {
                break;
            }
            self.group.records.global.pass_barrier();
            self.group.records.lds.pass_barrier();
        }
        Ok(())
    }

    #[inline(always)]
    fn start_workgroup(&mut self, number: u64) -> Result<(), Doubt> {
        let Work { dispatch, block_address, .. } = self.launch.work;
        self.group.start(number);
        let extents = dispatch.extents_of(self.group.id);
        if extents != self.templates.0 {
            let template = |index| dispatch.wave_template(block_address, extents, index);
            self.templates = (extents, (0..dispatch.waves_in(self.group.id)).map(template).collect());
            self.entry = self.blocks.entry(&self.templates.1[0], &mut self.group)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn start_wave(&mut self, index: usize, ids: [(u8, u32); 3]) -> Box<Resident> {
        let (dispatch, template) = (self.launch.work.dispatch, &self.templates.1[index]);
        let mut resident = self.spare.pop().unwrap_or_else(|| {
            let scratch = Scratch::new(dispatch.scratch_per_wave(), self.launch.is_checked());
            Box::new(Resident { registers: template.clone(), index, block: 0, executed: 0, scratch })
        });
        (resident.index, resident.block, resident.executed) = (index, self.entry, 0);
        resident.registers.restart(template);
        for (register, id) in ids {
            resident.registers.set_scalar(register, id);
        }
        if self.group.has_scratch_addresses {
            dispatch.set_hardware_ids(&mut resident.registers, self.group.id, index);
        }
        resident.scratch.reset();
        resident
    }

    /// Gives the address of the barrier that the wave has come to, unless it has ended.
    #[inline(always)]
    fn take_turn(&mut self, resident: &mut Resident) -> Result<Option<u64>, Doubt> {
        self.group.records.global.start_turn(resident.index);
        self.group.swap_scratch(&mut resident.scratch);
        let barrier = loop {
            let (instructions, goal) =
                self.blocks.run(resident.block, &mut resident.registers, &mut self.group)?;
            (resident.executed, self.executed) =
                (resident.executed + instructions, self.executed + instructions);
            require(resident.executed <= LONGEST_WAVE)?;
            let Some(Goal { block, barrier }) = goal else { break None };
            resident.block = block;
            if barrier.is_some() {
                break barrier;
            }
        };
        self.group.swap_scratch(&mut resident.scratch);
        self.group.records.lds.end_turn();
        Ok(barrier)
    }
}
