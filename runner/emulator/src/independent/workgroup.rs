//! What the waves of a thread's current workgroup work on, and how they execute an instruction that is not compiled.

use gfxmatrix_isa::Opcode;

use super::Launch;
use super::global::{Device, Doubt, GlobalRecord, require};
use super::guard::Records;
use super::local::LocalRecord;
use crate::compile::{Callee, Host};
use crate::execute::control::Control;
use crate::execute::memory::{Global, Spaces, Transfer};
use crate::execute::{Action, Alu};
use crate::memory::{BufferId, Cells, LazyGarbage, SharedMemory};
use crate::program::Program;
use crate::simd::Simd;
use crate::wave::Wave;
use crate::{FindingKind, lanes};

pub const WINDOWS: usize = 256;

/// One wave's private memory. Without checks it holds zeros, and needs no record.
#[derive(Default)]
pub struct Scratch(Vec<u8>, Option<LocalRecord>);

impl Scratch {
    pub fn new(bytes: usize, is_checked: bool) -> Self {
        Self(vec![0; bytes], (is_checked && bytes != 0).then(|| LocalRecord::new(bytes)))
    }

    #[inline(always)]
    pub fn reset(&mut self) {
        match self {
            Self(_, Some(record)) => record.reset(true),
            Self(bytes, None) if bytes.is_empty() => {}
            Self(bytes, None) => bytes.fill(0),
        }
    }
}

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
    /// The current wave's.
    scratch: Vec<u8>,
    transfer: Box<Transfer>,
}

pub enum InWorkgroup {}

impl Host for InWorkgroup {
    type Context<'a> = Workgroup<'a>;
}

/// In a site: the call is for the second of an instruction's two addresses.
pub const SECOND_PIECE: usize = 1 << 31;

/// An instruction's index in the program, and its address, as one argument.
pub fn site(index: usize, pc: u64) -> usize {
    (pc as usize) << 32 | index
}

#[inline(always)]
pub fn index_and_pc(site: usize) -> (usize, u64) {
    (site % SECOND_PIECE, site as u64 >> 32)
}

pub struct Interpret;

impl Callee<InWorkgroup> for Interpret {
    #[inline(always)]
    fn call(group: &mut Workgroup, wave: &mut Wave, site: usize) -> bool {
        group.interpret(wave, site)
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
    pub fn new(launch: Launch<'a>, device: Device<'a>, program: &'a mut Program) -> Self {
        let lds_bytes = launch.work.dispatch.lds_bytes();
        let (global, lds) = (GlobalRecord::new(device), LocalRecord::new(lds_bytes));
        Self {
            launch,
            has_scratch_addresses: program.setting.has().addressable_scratch,
            program,
            id: [0; 3],
            memory: device.memory,
            windows: [Window::default(); _],
            lds: vec![0; lds_bytes],
            records: Records { global, lds, scratch: None, opcode: Opcode::S_NOP, doubt: None },
            scratch: Vec::new(),
            transfer: Box::new(Transfer::EMPTY),
        }
    }

    #[inline(always)]
    pub fn start(&mut self, number: u64) {
        self.id = self.launch.work.dispatch.workgroup_id(number);
        self.records.global.start_workgroup(number);
        // With checks, no wave gets to read the garbage.
        self.records.lds.reset(self.launch.is_checked());
        if !self.launch.is_checked() && !self.lds.is_empty() {
            self.launch.work.garbage.with(self.id).fill(0, &mut self.lds);
        }
    }

    /// Takes a wave's for its turn, and then gives it back.
    #[inline(always)]
    pub fn swap_scratch(&mut self, Scratch(bytes, record): &mut Scratch) {
        if !bytes.is_empty() || !self.scratch.is_empty() {
            std::mem::swap(&mut self.scratch, bytes);
            std::mem::swap(&mut self.records.scratch, record);
        }
    }

    /// Says whether it has raised no doubt. A jump changes the wave's `pc`.
    #[inline(never)]
    pub fn interpret(&mut self, wave: &mut Wave, site: usize) -> bool {
        let outcome = Simd::detect().call(
            #[inline(always)]
            || self.execute(wave, index_and_pc(site)),
        );
        self.records.note(outcome) && self.records.doubt.is_none()
    }

    #[inline(always)]
    fn execute(&mut self, wave: &mut Wave, (index, pc): (usize, u64)) -> Result<(), Doubt> {
        let (op, dispatch) = (self.program.op(index), self.launch.work.dispatch);
        match &op.action {
            Action::Alu(alu) => {
                require(!op.is_watched || !reads_inactive_lanes(alu, wave, &self.launch))?;
                require(alu.run(wave).is_ok())
            }
            Action::Memory(access) => {
                let user = &mut self.records.global.user;
                (user.pc, user.lane, self.records.opcode) =
                    (pc, lanes::first(wave.exec()), op.instruction.opcode);
                let mut spaces = Spaces {
                    global: Global::Shared(self.memory),
                    lds: &mut self.lds,
                    scratch: &mut self.scratch,
                    unwritten_scratch: &mut LazyGarbage::default(),
                    scratch_per_lane: dispatch.scratch_per_lane(),
                };
                require(access.run(wave, &mut spaces, &mut self.transfer, Some(&mut self.records)).is_ok())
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
            Action::Ray(_) | Action::Staged(_) | Action::Sync(_) => Err(Doubt::Final),
        }
    }
}

fn reads_inactive_lanes(alu: &Alu, wave: &Wave, launch: &Launch) -> bool {
    wave.exec() != wave.all_lanes()
        && launch.options.checks.has(FindingKind::InactiveLane)
        && alu.readers_of_inactive_lanes(wave) != 0
}
