//! Code as independent workgroups run it: in blocks that reach past memory accesses, and lead straight to each other.
//!
//! Whether a wave lacks a wait depends only on its path. So a block is for waves that come to an address with the same
//! operations outstanding, and is judged once for them all.

use gfxmatrix_isa::Format;
use gfxmatrix_isa::Opcode::S_BRANCH;
use rustc_hash::FxHashMap;

use super::calls::add_call;
use super::doubt::{Doubt, Order, require};
use super::point::{Pause, Point, is_clean};
use super::workgroup::{
    AFTER_STORES, AT_BARRIER, CheckLanes, InWorkgroup, Interpret, Land, Workgroup, compute, index_and_pc,
    site,
};
use crate::compile::{Callee, Chain, Compiler, Ending, runs_before_compiling};
use crate::execute::Action;
use crate::execute::control::Control;
use crate::semantics::float::Mode;
use crate::wave::{MODE, Wave};
use crate::{Checks, Options};

const MOST_INSTRUCTIONS: u32 = 128;
const WORTHWHILE_RUNS: u32 = 512;
const MOST_BLOCKS: usize = 1 << 15;

pub type BlockId = usize;

#[derive(Clone, Copy)]
enum Way {
    /// To the exit's point.
    Fixed(Option<Pause>),
    /// The last instruction has set the wave's `pc`, and perhaps its mode.
    Computed,
    /// What the instruction at the exit's point does depends on M0.
    Indexed,
    Doubt(Doubt),
}

struct Exit {
    /// Executed by then.
    instructions: u32,
    way: Way,
    point: Box<Point>,
    /// The block at that point, once a wave has gone there.
    block: Option<BlockId>,
}

#[derive(Clone, Copy)]
enum Step {
    /// An instruction that has an effect, as a site.
    Execute(usize),
    /// So many of the wave's transfers into LDS are now complete.
    Land(usize),
}

struct Block {
    steps: Vec<Step>,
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

    pub fn are_few(&self) -> bool {
        self.blocks.len() < MOST_BLOCKS / 16
    }

    /// Makes room for a launch, if earlier ones have taken much.
    pub fn prepare(&mut self) {
        if self.blocks.len() > MOST_BLOCKS / 2 {
            *self = Self::new(self.options);
        }
    }

    /// For a wave that has not started.
    pub fn entry(&mut self, wave: &Wave, order: Order, group: &mut Workgroup) -> Result<BlockId, Doubt> {
        self.block_at(Point { pc: wave.pc, mode: wave.scalar(MODE), order, ..Point::default() }, group)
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
            Way::Doubt(doubt) => return Err(doubt),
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

impl Block {
    fn new(mut point: Point, group: &mut Workgroup, options: Options) -> Self {
        let (mut steps, mut exits, mut count, mut registers) = (Vec::new(), Vec::new(), 0, 0);
        let start = (point.pc, point.mode);
        let way = loop {
            let Some(index) = group.program.op_under(point.mode, group.launch.work.code, point.pc) else {
                count += 1;
                break Way::Indexed;
            };
            let (op, pc, transfers) = (group.program.op(index), point.pc, point.waits.transfers());
            // The block after the pause starts with this instruction.
            if point.pauses_before(op, group.program.setting.has()) && !std::mem::take(&mut point.has_paused)
            {
                point.has_paused = true;
                break Way::Fixed(Some(Pause::Atomic));
            } else if matches!(op.action, Action::Control(Control::Sleep)) && point.order == Order::Nobody {
                break Way::Doubt(Doubt::Unordered(Order::Waves));
            } else if !point.admits(op, group.program, options.checks != Checks::NONE) {
                break Way::Doubt(Doubt::Final);
            }
            (point.pc, count) = (pc + u64::from(op.instruction.bytes), count + 1);
            registers = op.touched.vector_count().max(registers);
            let is_followed = point.follow_stores(op, group.program.setting.has().store_counter);
            let left = match &op.action {
                Action::Staged(staged) if staged.is_transfer() => point.waits.transfers().saturating_sub(1),
                _ => point.waits.transfers(),
            };
            // Inside a split barrier, the other waves cannot count on it.
            if left < transfers && point.signalled.is_some() {
                break Way::Doubt(Doubt::Final);
            }
            steps.extend((left < transfers).then(|| Step::Land(transfers - left)));
            let mut execute = |flags: usize| steps.push(Step::Execute(site(index, pc) | flags));
            match op.action {
                _ if is_followed => execute(if point.has_stores { AFTER_STORES } else { 0 }),
                Action::Control(
                    Control::Nothing | Control::Wait(_) | Control::Maintain(_) | Control::Sleep,
                ) => {}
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
                    execute(0);
                    let point = Box::new(Point { pc: target, ..point.clone() });
                    exits.push(Exit { instructions: count, way: Way::Fixed(None), point, block: None });
                }
                Action::Control(_) => {
                    execute(0);
                    break Way::Computed;
                }
                _ => execute(point.signalled.map_or(0, |_| AT_BARRIER)),
            }
            if count >= MOST_INSTRUCTIONS {
                break Way::Fixed(None);
            }
        };
        exits.push(Exit { instructions: count, way, point: Box::new(point), block: None });
        let runs_left = runs_before_compiling(options.back_end, WORTHWHILE_RUNS);
        Self { steps, exits, start, registers, runs_left }
    }

    /// Gives the number of its exit.
    fn interpret(&self, wave: &mut Wave, group: &mut Workgroup) -> usize {
        wave.provide_registers(self.registers);
        let mut branches = 0;
        for &step in &self.steps {
            let site = match step {
                Step::Execute(site) => site,
                Step::Land(count) => {
                    Land::call(group, wave, count);
                    continue;
                }
            };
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
        let is_ordered = self.exits[0].point.order != Order::Nobody;
        for &step in &self.steps {
            let site = match step {
                Step::Execute(site) => site,
                Step::Land(count) => {
                    compiler.call::<Land>(count);
                    continue;
                }
            };
            let op = program.op(index_and_pc(site).0);
            let is_compiled = match &op.action {
                Action::Memory(_) if site & AT_BARRIER != 0 => false,
                Action::Control(Control::Wait(_) | Control::Maintain(_)) => false,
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
