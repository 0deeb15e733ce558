//! What the waves of a thread's current workgroup work on, and how they execute an instruction that is not compiled.

use std::ops::Range;

use gfxmatrix_isa::Opcode;

use super::Launch;
use super::doubt::{Doubt, require};
use super::global::{Device, GlobalRecord};
use super::guard::Records;
use super::hand_overs::HandOvers;
use super::local::LocalRecord;
use super::scratch::Scratch;
use crate::compile::{Callee, Host};
use crate::execute::control::Control;
use crate::execute::memory::{Global, Space, Spaces, Transfer};
use crate::execute::{Action, Alu, Op};
use crate::memory::{BufferId, Cells, LINE_BYTES, LazyGarbage, SharedMemory};
use crate::program::Program;
use crate::simd::Simd;
use crate::wave::Wave;
use crate::{FindingKind, lanes};

pub const WINDOWS: usize = 256;

/// The stretch of a buffer that an instruction last went to.
#[derive(Clone, Copy, Default)]
pub struct Window<'a> {
    pub address: u64,
    pub cells: Cells<'a>,
    /// Where it starts in its buffer, and that buffer's number in the record.
    pub origin: usize,
    pub buffer: BufferId,
    /// Reads need not be recorded.
    pub is_input: bool,
    /// Where each half of a wave last went in it.
    pub recent: [usize; 2],
}

impl Window<'_> {
    /// Where these bytes start in it.
    #[inline(always)]
    pub fn find(&self, address: u64, bytes: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.address) as usize;
        (offset < self.cells.len() && bytes <= self.cells.len() - offset).then_some(offset)
    }

    /// The next workgroup is likely to go on from these bytes, and a loop with the same stride.
    #[inline(always)]
    pub fn prefetch_after(&mut self, Range { start, end }: Range<usize>, half: usize) {
        let stride = start.wrapping_sub(std::mem::replace(&mut self.recent[half % 2], start));
        self.cells.prefetch(end + LINE_BYTES);
        self.cells.prefetch(start.wrapping_add(stride.wrapping_mul(3)));
    }
}

pub struct Workgroup<'a> {
    pub launch: Launch<'a>,
    pub program: &'a mut Program,
    pub id: [u32; 3],
    pub memory: &'a SharedMemory<'a>,
    /// By the instruction's index.
    pub windows: [Window<'a>; WINDOWS],
    pub lds: Vec<u8>,
    pub records: Records<'a>,
    pub has_scratch_addresses: bool,
    pub simd: Simd,
    /// Where each instruction last went when it was interpreted. It is compiled for that.
    pub spaces: [Space; WINDOWS],
    transfer: Box<Transfer>,
}

pub enum InWorkgroup {}

impl Host for InWorkgroup {
    type Context<'a> = Workgroup<'a>;
}

/// In a site: the call is for the second of an instruction's two addresses.
pub const SECOND_PIECE: usize = 1 << 31;
/// In a site: the wave has signalled a barrier, and has yet to wait for it.
pub const AT_BARRIER: usize = 1 << 30;
/// In a site: the wave may have unfinished stores.
pub const AFTER_STORES: usize = 1 << 29;

/// An instruction's index in the program, and its address, as one argument.
pub fn site(index: usize, pc: u64) -> usize {
    (pc as usize) << 32 | index
}

#[inline(always)]
pub fn index_and_pc(site: usize) -> (usize, u64) {
    (site % AFTER_STORES, site as u64 >> 32)
}

pub struct Interpret;

impl Callee<InWorkgroup> for Interpret {
    #[inline(always)]
    fn call(group: &mut Workgroup, wave: &mut Wave, site: usize) -> bool {
        group.interpret(wave, site)
    }
}

/// The wave has waited for that many transfers into LDS.
pub struct Land;

impl Callee<InWorkgroup> for Land {
    #[inline(always)]
    fn call(Workgroup { records, .. }: &mut Workgroup, _: &mut Wave, count: usize) -> bool {
        records.lds.land_transfers(records.global.user.wave, count);
        true
    }
}

/// Stops an instruction that would read an inactive lane.
pub struct CheckLanes;

impl Callee<InWorkgroup> for CheckLanes {
    #[inline(always)]
    fn call(group: &mut Workgroup, wave: &mut Wave, site: usize) -> bool {
        let Action::Alu(alu) = &group.program.op(index_and_pc(site).0).action else { return false };
        !reads_inactive_lanes(alu, wave, &group.launch)
    }
}

impl<'a> Workgroup<'a> {
    pub fn new(
        launch: Launch<'a>,
        device: Device<'a>,
        program: &'a mut Program,
        hand_overs: Option<HandOvers<'a>>,
    ) -> Self {
        let (global, lds) = (GlobalRecord::new(device), LocalRecord::new(0, device.care));
        let (scratch, scratch_bytes) = (Scratch::default(), launch.work.dispatch.scratch_per_lane());
        Self {
            launch,
            has_scratch_addresses: program.setting.has().addressable_scratch,
            simd: Simd::detect(),
            program,
            id: [0; 3],
            memory: device.memory,
            windows: [Window::default(); _],
            lds: Vec::new(),
            records: Records {
                global,
                lds,
                scratch,
                scratch_bytes,
                opcode: Opcode::S_NOP,
                is_checked: launch.is_checked(),
                is_at_barrier: false,
                memory: device.memory,
                hand_overs,
                is_shared: false,
                look: None,
                has_changed: false,
                doubt: None,
            },
            spaces: [Space::Global; _],
            transfer: Box::new(Transfer::EMPTY),
        }
    }

    /// Says whether it has raised no doubt. A jump changes the wave's `pc`.
    #[inline(never)]
    pub fn interpret(&mut self, wave: &mut Wave, site: usize) -> bool {
        self.records.is_at_barrier = site & AT_BARRIER != 0;
        let outcome = self.simd.call(
            #[inline(always)]
            || self.execute(wave, site),
        );
        self.records.note(outcome) && self.records.doubt.is_none()
    }

    #[inline(always)]
    fn execute(&mut self, wave: &mut Wave, site: usize) -> Result<(), Doubt> {
        let (index, pc) = index_and_pc(site);
        let (op, dispatch) = (self.program.op(index), self.launch.work.dispatch);
        match &op.action {
            Action::Alu(_) => compute(op, wave, &self.launch),
            Action::Memory(_) | Action::Staged(_) => {
                let user = &mut self.records.global.user;
                (user.pc, user.lane, self.records.opcode) =
                    (pc, lanes::first(wave.exec()), op.instruction.opcode);
                let mut spaces = Spaces {
                    global: Global::Shared(self.memory),
                    lds: &mut self.lds,
                    scratch: &mut [],
                    unwritten_scratch: &mut LazyGarbage::default(),
                    scratch_per_lane: dispatch.scratch_per_lane(),
                };
                let Action::Memory(access) = &op.action else {
                    return run_staged(op, wave, &mut spaces, &mut self.transfer, &mut self.records);
                };
                let routes = access.run(wave, &mut spaces, &mut self.transfer, Some(&mut self.records));
                let routes = routes.map_err(|_| Doubt::Final)?;
                let used = routes.iter().position(|lanes| *lanes != 0);
                used.into_iter().for_each(|space| self.spaces[index % WINDOWS] = Space::ALL[space]);
                match &mut self.records.hand_overs {
                    Some(hand_overs) => hand_overs.end_access(op, access, routes),
                    None => Ok(()),
                }
            }
            Action::Control(Control::Wait(wait)) => {
                self.records.hand_overs.iter_mut().for_each(|it| it.wait(*wait));
                Ok(())
            }
            Action::Control(Control::Maintain(maintenance)) => {
                self.records
                    .hand_overs
                    .iter_mut()
                    .for_each(|it| it.maintain(*maintenance, site & AFTER_STORES == 0));
                Ok(())
            }
            Action::Control(control) => {
                // Few waves ask where they run.
                if let Control::MoveField { .. } = control {
                    dispatch.set_hardware_ids(wave, self.id, self.records.global.user.wave);
                }
                wave.pc = pc + u64::from(op.instruction.bytes);
                control.run(wave, 0);
                Ok(())
            }
            Action::Ray(ray) => require(ray.run(wave, &mut self.records).is_ok()),
            Action::Sync(_) => Err(Doubt::Final),
        }
    }
}

fn run_staged(
    op: &Op,
    wave: &mut Wave,
    spaces: &mut Spaces,
    transfer: &mut Transfer,
    records: &mut Records,
) -> Result<(), Doubt> {
    let Action::Staged(staged) = &op.action else { return Err(Doubt::Final) };
    require(staged.run(wave, spaces, transfer, Some(records)).is_ok())?;
    if staged.is_transfer() && records.is_checked {
        records.lds.issue_transfer(records.global.user.wave);
    }
    Ok(())
}

/// For an ALU instruction.
#[inline(always)]
pub fn compute(op: &Op, wave: &mut Wave, launch: &Launch) -> Result<(), Doubt> {
    let Action::Alu(alu) = &op.action else { return Err(Doubt::Final) };
    require(!op.is_watched || !reads_inactive_lanes(alu, wave, launch))?;
    require(alu.run(wave).is_ok())
}

fn reads_inactive_lanes(alu: &Alu, wave: &Wave, launch: &Launch) -> bool {
    wave.exec() != wave.all_lanes()
        && launch.options.checks.has(FindingKind::InactiveLane)
        && alu.readers_of_inactive_lanes(wave) != 0
}
