//! Code as independent workgroups run it: in blocks that reach past memory accesses, and lead straight to each other.
//!
//! Whether a wave lacks a wait depends only on its path. So a block is for waves that come to an address with the same
//! operations outstanding, and is judged once for them all.

use gfxmatrix_isa::Opcode::S_BRANCH;
use rustc_hash::FxHashMap;

use super::global::{Doubt, require};
use super::rows;
use super::workgroup::{CheckLanes, InWorkgroup, Interpret, Workgroup, index_and_pc, site};
use crate::checks::{Mark, Waits, is_scalar_query};
use crate::compile::{Compiler, Executable, runs_before_compiling};
use crate::execute::control::Control;
use crate::execute::{Action, Op};
use crate::program::Program;
use crate::semantics::float::Mode;
use crate::wave::{MODE, Wave};
use crate::{Checks, Options};

const MOST_INSTRUCTIONS: u64 = 128;
const MOST_BLOCKS: usize = 1 << 15;

pub type BlockId = usize;

/// All that a block's meaning depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Point {
    pc: u64,
    mode: u32,
    waits: Waits,
    /// The address of a barrier that the wave has signalled, and has yet to wait for.
    signalled: Option<u64>,
}

/// Where a wave goes on, after the barrier at this address if there is one.
#[derive(Clone, Copy)]
pub struct Goal {
    pub block: BlockId,
    pub barrier: Option<u64>,
}

#[derive(Clone, Copy)]
enum Way {
    /// To the exit's point, once all waves are at the barrier if there is one.
    Fixed(Option<u64>),
    /// The last instruction has set the wave's `pc`, and perhaps its mode.
    Computed,
    End,
    Doubt,
}

struct Exit {
    /// Executed by then.
    instructions: u64,
    way: Way,
    point: Box<Point>,
    /// The block at that point, once a wave has gone there.
    block: Option<BlockId>,
}

struct Block {
    /// Those that have an effect, as sites.
    instructions: Vec<usize>,
    /// One for each branch, and then the end.
    exits: Vec<Exit>,
    mode: u32,
    /// How many vector registers it needs.
    registers: u16,
    code: Option<Executable<InWorkgroup>>,
    /// Counts down to its compilation, and then stays 0.
    runs_left: u32,
}

pub struct Blocks {
    options: Options,
    blocks: Vec<Block>,
    ids: FxHashMap<Point, BlockId>,
}

impl Blocks {
    pub fn new(options: Options) -> Self {
        Self { options, blocks: Vec::new(), ids: FxHashMap::default() }
    }

    /// Makes room for a launch, if earlier ones have taken much.
    pub fn prepare(&mut self) {
        if self.blocks.len() > MOST_BLOCKS / 2 {
            *self = Self::new(self.options);
        }
    }

    /// For a wave that has not started.
    pub fn entry(&mut self, wave: &Wave, group: &mut Workgroup) -> Result<BlockId, Doubt> {
        self.block_at(Point { pc: wave.pc, mode: wave.scalar(MODE), ..Point::default() }, group)
    }

    /// Gives the instructions executed, and where the wave goes on unless it has ended.
    #[inline(always)]
    pub fn run(
        &mut self,
        id: BlockId,
        wave: &mut Wave,
        group: &mut Workgroup,
    ) -> Result<(u64, Option<Goal>), Doubt> {
        let block = &mut self.blocks[id];
        wave.provide_registers(block.registers);
        let number = match &block.code {
            Some(code) => code.run(wave, group),
            None => block.run_cold(wave, group),
        };
        let exit = block.exits.get(number).ok_or_else(|| group.records.doubt.unwrap_or(Doubt::Final))?;
        let goal = match (exit.way, exit.block) {
            (Way::Fixed(barrier), Some(block)) => Some(Goal { block, barrier }),
            (Way::End, _) => None,
            _ => return self.follow(id, number, wave, group),
        };
        Ok((exit.instructions, goal))
    }

    #[inline(never)]
    fn follow(
        &mut self,
        id: BlockId,
        number: usize,
        wave: &Wave,
        group: &mut Workgroup,
    ) -> Result<(u64, Option<Goal>), Doubt> {
        let Exit { instructions, way, ref mut point, block } = self.blocks[id].exits[number];
        let (barrier, now) = match way {
            Way::Fixed(barrier) => (barrier, (point.pc, point.mode)),
            Way::Computed => (None, (wave.pc, wave.scalar(MODE))),
            Way::End | Way::Doubt => return Err(Doubt::Final),
        };
        let block = match block.filter(|_| now == (point.pc, point.mode)) {
            Some(block) => block,
            None => {
                (point.pc, point.mode) = now;
                let point = Point::clone(point);
                self.blocks[id].exits[number].block = None;
                self.block_at(point, group)?
            }
        };
        self.blocks[id].exits[number].block = Some(block);
        Ok((instructions, Some(Goal { block, barrier })))
    }

    fn block_at(&mut self, point: Point, group: &mut Workgroup) -> Result<BlockId, Doubt> {
        if let Some(id) = self.ids.get(&point) {
            return Ok(*id);
        }
        require(self.blocks.len() < MOST_BLOCKS && group.program.is_plain_mode(point.mode))?;
        self.blocks.push(Block::new(point.clone(), group, self.options));
        self.ids.insert(point, self.blocks.len() - 1);
        Ok(self.blocks.len() - 1)
    }
}

/// Whether an instruction is beyond doubt whatever its operands are. It moves `point` past it, but for the address.
fn admits(op: &Op, point: &mut Point, program: &Program, is_checked: bool) -> bool {
    let is_plain = match op.action {
        // Between a signal and its wait, an access is on neither side of the barrier.
        Action::Memory(_) | Action::Control(Control::End) => point.signalled.is_none(),
        Action::Control(Control::Barrier { signal, .. }) => signal == point.signalled.is_none(),
        Action::Control(Control::Clock { .. } | Control::Sleep | Control::Trap | Control::Illegal) => false,
        Action::Control(_) => !is_scalar_query(op),
        Action::Alu(_) => true,
        Action::Ray(_) | Action::Staged(_) | Action::Sync(_) => false,
    };
    let is_clean = !op.may_start_hazard && Mark::of(&op.instruction).is_none();
    is_plain
        && (!is_checked || is_clean && point.waits.follow_any_lanes(op, program.setting.has().store_counter))
}

impl Block {
    fn new(mut point: Point, group: &mut Workgroup, options: Options) -> Self {
        let (mut instructions, mut exits, mut count, mode) = (Vec::new(), Vec::new(), 0, point.mode);
        let way = loop {
            let Some(index) = group.program.plain_op(group.launch.work.code, point.pc) else {
                break Way::Doubt;
            };
            let (op, pc) = (group.program.op(index), point.pc);
            if !admits(op, &mut point, group.program, options.checks != Checks::NONE) {
                break Way::Doubt;
            }
            (point.pc, count) = (pc + u64::from(op.instruction.bytes), count + 1);
            match op.action {
                Action::Control(Control::Nothing | Control::Wait(_) | Control::Maintain(_)) => {}
                Action::Control(Control::End) => break Way::End,
                Action::Control(Control::Barrier { wait, .. }) => {
                    point.signalled.get_or_insert(pc);
                    if wait {
                        break Way::Fixed(point.signalled.take());
                    }
                }
                Action::Control(Control::Branch { target, .. }) if op.instruction.opcode == S_BRANCH => {
                    point.pc = target;
                    break Way::Fixed(None);
                }
                Action::Control(Control::Branch { target, .. }) => {
                    instructions.push(site(index, pc));
                    let point = Box::new(Point { pc: target, ..point.clone() });
                    exits.push(Exit { instructions: count, way: Way::Fixed(None), point, block: None });
                }
                Action::Control(_) => {
                    instructions.push(site(index, pc));
                    break Way::Computed;
                }
                _ => instructions.push(site(index, pc)),
            }
            if count >= MOST_INSTRUCTIONS {
                break Way::Fixed(None);
            }
        };
        exits.push(Exit { instructions: count, way, point: Box::new(point), block: None });
        let needs = |site: &usize| group.program.op(index_and_pc(*site).0).touched.vector_count();
        let registers = instructions.iter().map(needs).max().unwrap_or(0);
        Self {
            instructions,
            exits,
            mode,
            registers,
            code: None,
            runs_left: runs_before_compiling(options.back_end),
        }
    }

    /// Gives what its compiled code would.
    #[inline(never)]
    fn run_cold(&mut self, wave: &mut Wave, group: &mut Workgroup) -> usize {
        if self.runs_left == 1 {
            self.code = self.compile(group.program);
        }
        self.runs_left = self.runs_left.saturating_sub(1);
        if let Some(code) = &self.code {
            return code.run(wave, group);
        }
        let mut branches = 0;
        for &site in &self.instructions {
            if let Action::Control(Control::Branch { condition, if_zero, .. }) =
                group.program.op(index_and_pc(site).0).action
            {
                if (condition.read(wave) == 0) == if_zero {
                    break;
                }
                branches += 1;
            } else if !group.interpret(wave, site) {
                return self.exits.len();
            }
        }
        branches
    }

    fn compile(&self, program: &Program) -> Option<Executable<InWorkgroup>> {
        let mut compiler = Compiler::new(program.setting.halves())?;
        for &site in &self.instructions {
            let op = program.op(index_and_pc(site).0);
            let is_compiled = match &op.action {
                Action::Memory(access) => rows::add_call(&mut compiler, op, access, site),
                Action::Alu(_) if op.is_watched => {
                    compiler.add_shuffle(op, |it| it.call_if_partial::<CheckLanes>(site))
                }
                Action::Alu(alu) if !Mode(self.mode).is_ieee() && alu.has_floats() => false,
                _ => compiler.add(op),
            };
            if !is_compiled {
                compiler.call::<Interpret>(site);
            }
        }
        compiler.finish()
    }
}
