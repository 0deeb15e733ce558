//! Code as independent workgroups run it: in blocks that reach past memory accesses, and lead straight to each other.
//!
//! Whether a wave lacks a wait depends only on its path. So a block is for waves that come to an address with the same
//! operations outstanding, and is judged once for them all.

use gfxmatrix_isa::Format;
use gfxmatrix_isa::Opcode::S_BRANCH;
use rustc_hash::FxHashMap;

use super::calls::add_call;
use super::doubt::{Doubt, require};
use super::workgroup::{
    AT_BARRIER, CheckLanes, InWorkgroup, Interpret, Workgroup, compute, index_and_pc, site,
};
use crate::checks::{Mark, Replays, Waits, is_scalar_query};
use crate::compile::{Chain, Compiler, Ending, runs_before_compiling};
use crate::execute::control::Control;
use crate::execute::memory::{Kind, MemoryOp};
use crate::execute::{Action, Op};
use crate::program::Program;
use crate::semantics::float::Mode;
use crate::wave::{MODE, Wave};
use crate::{Checks, Options};

const MOST_INSTRUCTIONS: u32 = 128;
const MOST_BLOCKS: usize = 1 << 15;

pub type BlockId = usize;

/// All that a block's meaning depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Point {
    pc: u64,
    mode: u32,
    waits: Waits,
    replays: Replays,
    /// The address of a barrier that the wave has signalled, and has yet to wait for.
    signalled: Option<u64>,
    pauses_at_atomics: bool,
    has_paused: bool,
}

/// Why a wave's turn ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Barrier(u64),
    /// It is about to make one.
    Atomic,
    End,
}

#[derive(Clone, Copy)]
enum Way {
    /// To the exit's point.
    Fixed(Option<Pause>),
    /// The last instruction has set the wave's `pc`, and perhaps its mode.
    Computed,
    /// What the instruction at the exit's point does depends on M0.
    Indexed,
    Doubt,
}

struct Exit {
    /// Executed by then.
    instructions: u32,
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
    /// The address and the mode.
    start: (u64, u32),
    /// How many vector registers it needs.
    registers: u16,
    /// Counts down to its compilation, and then stays 0.
    runs_left: u32,
}

pub struct Blocks {
    options: Options,
    blocks: Vec<Block>,
    ids: FxHashMap<Point, BlockId>,
    /// Their compiled code, by their ids.
    chain: Chain<InWorkgroup>,
}

impl Blocks {
    pub fn new(options: Options) -> Self {
        Self { options, blocks: Vec::new(), ids: FxHashMap::default(), chain: Chain::default() }
    }

    /// Makes room for a launch, if earlier ones have taken much.
    pub fn prepare(&mut self) {
        if self.blocks.len() > MOST_BLOCKS / 2 {
            *self = Self::new(self.options);
        }
    }

    /// For a wave that has not started.
    pub fn entry(
        &mut self,
        wave: &Wave,
        pauses_at_atomics: bool,
        group: &mut Workgroup,
    ) -> Result<BlockId, Doubt> {
        self.block_at(
            Point { pc: wave.pc, mode: wave.scalar(MODE), pauses_at_atomics, ..Point::default() },
            group,
        )
    }

    /// Runs at least one block, and moves `id` on. Gives the instructions executed.
    #[inline(always)]
    pub fn run(
        &mut self,
        id: &mut BlockId,
        wave: &mut Wave,
        group: &mut Workgroup,
    ) -> Result<(u64, Option<Pause>), Doubt> {
        let ending = match self.chain.run(*id, wave, group) {
            Some(ending) => ending,
            None => self.run_cold(*id, wave, group),
        };
        let (last, number) = (ending.function as usize, ending.exit as usize);
        let exit =
            self.blocks[last].exits.get(number).ok_or_else(|| group.records.doubt.unwrap_or(Doubt::Final))?;
        let instructions = ending.instructions + u64::from(exit.instructions);
        let pause = match (exit.way, exit.block) {
            (Way::Fixed(Some(Pause::End)), _) => Some(Pause::End),
            (Way::Fixed(pause), Some(block)) => {
                *id = block;
                if pause.is_none() {
                    self.chain.link(last, number, block);
                }
                pause
            }
            (way, _) => {
                *id = self.follow(last, number, wave, group)?;
                if let Way::Fixed(pause) = way { pause } else { None }
            }
        };
        Ok((instructions, pause))
    }

    /// Gives what its compiled code would.
    #[inline(never)]
    fn run_cold(&mut self, id: BlockId, wave: &mut Wave, group: &mut Workgroup) -> Ending {
        let block = &mut self.blocks[id];
        if block.runs_left == 1
            && let Some(compiler) = block.compile(group)
        {
            let counts = Vec::from_iter(block.exits.iter().map(|exit| exit.instructions));
            compiler.finish_into(&mut self.chain, id, &counts, block.registers);
        }
        block.runs_left = block.runs_left.saturating_sub(1);
        self.chain.run(id, wave, group).unwrap_or_else(|| Ending {
            exit: block.interpret(wave, group) as u32,
            function: id as u32,
            instructions: 0,
        })
    }

    #[inline(never)]
    fn follow(
        &mut self,
        id: BlockId,
        number: usize,
        wave: &mut Wave,
        group: &mut Workgroup,
    ) -> Result<BlockId, Doubt> {
        let Exit { way, ref mut point, block, .. } = self.blocks[id].exits[number];
        let now = match way {
            Way::Fixed(_) => (point.pc, point.mode),
            Way::Computed => (wave.pc, wave.scalar(MODE)),
            Way::Indexed => {
                step(point, wave, group)?;
                (wave.pc, wave.scalar(MODE))
            }
            Way::Doubt => return Err(Doubt::Final),
        };
        if let Some(block) = block.filter(|block| self.blocks[*block].start == now) {
            return Ok(block);
        }
        let point = Point { pc: now.0, mode: now.1, ..Point::clone(&self.blocks[id].exits[number].point) };
        let block = self.block_at(point, group)?;
        self.blocks[id].exits[number].block = Some(block);
        Ok(block)
    }

    fn block_at(&mut self, point: Point, group: &mut Workgroup) -> Result<BlockId, Doubt> {
        if let Some(id) = self.ids.get(&point) {
            return Ok(*id);
        }
        require(self.blocks.len() < MOST_BLOCKS)?;
        self.blocks.push(Block::new(point.clone(), group, self.options));
        self.ids.insert(point, self.blocks.len() - 1);
        Ok(self.blocks.len() - 1)
    }
}

/// Executes an instruction whose registers are known only now. It must leave the outstanding operations as they are.
fn step(point: &Point, wave: &mut Wave, group: &mut Workgroup) -> Result<(), Doubt> {
    let code = group.launch.work.code;
    require(point.pc < code.own.object.image_bytes())?;
    let op = group.program.fetch(code, point.pc, wave).map_err(|_| Doubt::Final)?;
    let may_lack_wait = point.waits.awaits_any(&op.touched) || point.replays.are_possible();
    require(is_clean(op) && !may_lack_wait && op.instruction.format != Format::Lds)?;
    wave.provide_registers(op.touched.vector_count());
    wave.pc = point.pc + u64::from(op.instruction.bytes);
    compute(op, wave, &group.launch)
}

fn is_clean(op: &Op) -> bool {
    !op.may_start_hazard && Mark::of(&op.instruction).is_none()
}

/// Whether an instruction is beyond doubt whatever its operands are. It moves `point` past it, but for the address.
fn admits(op: &Op, point: &mut Point, program: &Program, is_checked: bool) -> bool {
    let is_plain = match op.action {
        Action::Control(Control::End) => point.signalled.is_none(),
        Action::Control(Control::Barrier { signal, .. }) => signal == point.signalled.is_none(),
        Action::Control(Control::Clock { .. } | Control::Sleep | Control::Trap | Control::Illegal) => false,
        Action::Control(_) => !is_scalar_query(op),
        Action::Alu(_) | Action::Memory(_) => true,
        Action::Ray(_) | Action::Staged(_) | Action::Sync(_) => false,
    };
    let has = program.setting.has();
    let mut lacks_no_wait = || {
        point.waits.follow_any_lanes(op, has.store_counter)
            && (!has.replay_counter || point.replays.follow(op, point.mode, 0).is_none())
    };
    is_plain && (!is_checked || is_clean(op) && lacks_no_wait())
}

impl Block {
    fn new(mut point: Point, group: &mut Workgroup, options: Options) -> Self {
        let (mut instructions, mut exits, mut count) = (Vec::new(), Vec::new(), 0);
        let start = (point.pc, point.mode);
        let way = loop {
            let Some(index) = group.program.op_under(point.mode, group.launch.work.code, point.pc) else {
                count += 1;
                break Way::Indexed;
            };
            let (op, pc) = (group.program.op(index), point.pc);
            let is_atomic = matches!(op.action, Action::Memory(MemoryOp { kind: Kind::Atomic { .. }, .. }));
            // The block after the pause starts with the atomic.
            if is_atomic && point.pauses_at_atomics && !std::mem::take(&mut point.has_paused) {
                point.has_paused = true;
                break Way::Fixed(Some(Pause::Atomic));
            }
            if !admits(op, &mut point, group.program, options.checks != Checks::NONE) {
                break Way::Doubt;
            }
            (point.pc, count) = (pc + u64::from(op.instruction.bytes), count + 1);
            match op.action {
                Action::Control(Control::Nothing | Control::Wait(_) | Control::Maintain(_)) => {}
                Action::Control(Control::End) => break Way::Fixed(Some(Pause::End)),
                Action::Control(Control::Barrier { wait, .. }) => {
                    point.signalled.get_or_insert(pc);
                    if wait {
                        break Way::Fixed(point.signalled.take().map(Pause::Barrier));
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
                _ => instructions.push(site(index, pc) | point.signalled.map_or(0, |_| AT_BARRIER)),
            }
            if count >= MOST_INSTRUCTIONS {
                break Way::Fixed(None);
            }
        };
        exits.push(Exit { instructions: count, way, point: Box::new(point), block: None });
        let needs = |site: &usize| group.program.op(index_and_pc(*site).0).touched.vector_count();
        let registers = instructions.iter().map(needs).max().unwrap_or(0);
        let runs_left = runs_before_compiling(options.back_end);
        Self { instructions, exits, start, registers, runs_left }
    }

    /// Gives the number of its exit.
    fn interpret(&self, wave: &mut Wave, group: &mut Workgroup) -> usize {
        wave.provide_registers(self.registers);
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

    fn compile(&self, Workgroup { program, spaces, .. }: &Workgroup) -> Option<Compiler<InWorkgroup>> {
        let mut compiler = Compiler::new(program.setting.halves())?;
        let is_ordered = self.exits[0].point.pauses_at_atomics;
        for &site in &self.instructions {
            let op = program.op(index_and_pc(site).0);
            let is_compiled = match &op.action {
                Action::Memory(_) if site & AT_BARRIER != 0 => false,
                Action::Memory(access) => {
                    let space = spaces[index_and_pc(site).0 % spaces.len()];
                    add_call(&mut compiler, (op, access), space, is_ordered, site)
                }
                Action::Alu(_) if op.is_watched => {
                    compiler.add_cross_lane(op, |it| it.call_if_partial::<CheckLanes>(site))
                }
                Action::Alu(alu) if !Mode(self.start.1).is_ieee() && alu.has_floats() => false,
                _ => compiler.add(op),
            };
            if !is_compiled {
                compiler.call::<Interpret>(site);
            }
        }
        Some(compiler)
    }
}
