//! Recognises loads that synchronise. In machine code an atomic load can look like any other, so this follows
//! what the code does with the value, along every path that leaves the load.

mod shortcut;
mod speculation;
mod waiting;

use std::sync::Arc;

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{
    CacheControl, Class, DEVICE_SCOPE, Form, Format, Instruction, Operand, Value, decode, sgpr,
};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::execute::control::Control;
use crate::execute::{self, Action, Op, Setting};
use crate::module::Code;
use crate::registers::{Register, RegisterSet};
use speculation::Speculation;
use waiting::Spin;

/// The most steps that one search takes, over all its paths.
const MOST_STEPS: usize = 16384;
const USUAL_STEPS: usize = 256;
/// The most instructions between a first guess and its compare-and-swap.
const LONGEST_GUESS: usize = 32;
/// How many instructions after a load show whether it is a shortcut.
const LONGEST_SHORTCUT: usize = 96;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Data,
    /// Its value decides a branch. It is a poll only if it turns out to read the same place again.
    Condition,
    /// Its value decides a branch, after which a loop reads the same address again, with no barrier between.
    Poll,
    /// It fetches the first guess for a compare-and-swap, which corrects it.
    Guess,
    /// It only saves a write that may be repeated, as in `if (!*flag) *flag = true`.
    Shortcut,
}

pub struct Polls {
    pub code: Code,
    setting: Setting,
    ops: FxHashMap<u64, Option<Arc<Op>>>,
    searches: FxHashMap<u64, Arc<Search>>,
    roles: FxHashMap<u64, Role>,
    waits: FxHashMap<u64, bool>,
    speculation: Speculation,
}

/// What becomes of one load's value.
#[derive(Default)]
struct Search {
    decides: bool,
    /// After deciding, the load itself runs again with the same address.
    spin: Option<Spin>,
    /// Other loads of the same form that follow the decision, as a loop follows its peeled first turn.
    repeats: Vec<u64>,
}

/// What is known on one path from the load, before the instruction at `pc`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Path {
    pc: u64,
    /// The registers that depend on the value, until it has decided a branch.
    dependent: RegisterSet,
    /// The value has gone to LDS or scratch, so that any load from there may bring it back.
    is_spilled: bool,
    has_decided: bool,
    has_met_barrier: bool,
    /// Keeps the search from taking a path that moves the address for one that leaves it alone.
    has_set_address: bool,
    /// Since the turn of the loop began.
    has_set_exec: bool,
    /// Only a second turn knows the masks that are set just before the load.
    is_second_turn: bool,
    /// The lane masks that hold every lane. A loop ends once it has taken such a mask out of EXEC.
    full: RegisterSet,
    /// Such a mask has been taken out of VCC, so the next branch on it goes one way.
    is_vcc_empty: bool,
}

impl Polls {
    pub fn new(code: Code, setting: Setting) -> Self {
        let (ops, searches, roles, waits, speculation) = Default::default();
        Self { code, setting, ops, searches, roles, waits, speculation }
    }

    pub fn role(&mut self, pc: u64) -> Role {
        if let Some(known) = self.roles.get(&pc) {
            return *known;
        }
        let search = self.search(pc);
        let spins = |search: &Search| search.spin.is_some();
        let role = if spins(&search) || search.repeats.iter().any(|other| spins(&self.search(*other))) {
            Role::Poll
        } else if self.precedes_swap(pc) {
            Role::Guess
        } else if search.decides && shortcut::is_shortcut(&self.straight_on(pc)) {
            Role::Shortcut
        } else if search.decides {
            Role::Condition
        } else {
            Role::Data
        };
        self.roles.insert(pc, role);
        role
    }

    /// Its code shows beyond doubt that it is atomic.
    pub fn is_atomic(&mut self, pc: u64) -> bool {
        self.is_marked_atomic(pc)
            || match self.role(pc) {
                Role::Poll => self.precedes_swap(pc),
                role => role == Role::Guess,
            }
    }

    /// It takes a lock or claims a slot, and so is meant to meet loads and stores that look plain.
    pub fn is_lock(&mut self, pc: u64) -> bool {
        let Some(op) = self.op(pc).filter(|op| op.instruction.opcode.is_atomic()) else { return false };
        let Instruction { opcode, dst, .. } = op.instruction;
        opcode.class() == Class::CompareSwap
            || matches!(opcode, ATOMIC_SWAP_B32 | ATOMIC_SWAP_B64)
            || dst.is_some() && self.surely_waits(pc)
    }

    /// Compilers give a volatile access the widest scope, and wait for it at once. They do not for a relaxed atomic.
    pub fn is_volatile(&mut self, pc: u64) -> bool {
        let Some(op) = self.op(pc) else { return false };
        let Some(next) = self.op(pc + u64::from(op.instruction.bytes)) else { return false };
        let (bits, class) = (op.instruction.memory.cache, op.instruction.opcode.class());
        let is_widest = match self.setting.has().cache_control {
            CacheControl::ScopeBits => bits.glc && bits.scc,
            CacheControl::ScopeField => bits.scope > DEVICE_SCOPE,
            CacheControl::Glc | CacheControl::GlcAndDlc => true,
        };
        is_widest
            && matches!(next.action, Action::Control(Control::Wait(wait))
                if class == Class::Load && wait.loads == Some(0) || class == Class::Store && wait.stores == Some(0))
    }

    fn op(&mut self, pc: u64) -> Option<Arc<Op>> {
        let Self { code, setting, ops, .. } = self;
        let lower = || {
            let instruction = decode(setting.isa, setting.wave_size, code.code_from(pc)?).ok()?;
            execute::lower(instruction, pc, setting).ok().map(Arc::new)
        };
        ops.entry(pc).or_insert_with(lower).clone()
    }

    /// The instructions from `pc` on, with their addresses, if no branch is taken.
    fn straight_on(&mut self, mut pc: u64) -> Vec<(u64, Arc<Op>)> {
        let next = || {
            let op = self.op(pc)?;
            let next = pc + u64::from(op.instruction.bytes);
            Some((std::mem::replace(&mut pc, next), op))
        };
        std::iter::from_fn(next).take(LONGEST_SHORTCUT).collect()
    }

    /// Other writes may come first, if the value reaches the swap and has no part in them.
    fn precedes_swap(&mut self, pc: u64) -> bool {
        let code = self.straight_on(pc);
        let [(_, load), rest @ ..] = &code[..] else { return false };
        let (mut dependent, mut has_decided, mut has_written) = (load.footprint.writes, false, false);
        for (_, op) in rest.iter().take(LONGEST_GUESS - 1) {
            let (instruction, depends) = (&op.instruction, op.footprint.reads.meets(&dependent));
            if instruction.opcode.class() == Class::CompareSwap {
                return !has_effect(&load.instruction) && (depends || !has_written);
            }
            if has_effect(instruction) && (depends || has_decided || !instruction.is_memory()) {
                return false;
            }
            has_written |= has_effect(instruction);
            dependent = dependent.with(&op.footprint.writes, depends);
            has_decided |= depends && matches!(op.action, Action::Control(_))
                || dependent.contains(Register::Scalar(sgpr::EXEC));
        }
        false
    }

    fn search(&mut self, pc: u64) -> Arc<Search> {
        if !self.searches.contains_key(&pc) {
            let load = self.op(pc).filter(|op| op.instruction.dst.is_some());
            let search = load.map(|load| self.follow(pc, &load)).unwrap_or_default();
            self.searches.insert(pc, Arc::new(search));
        }
        self.searches[&pc].clone()
    }

    /// Takes the shortest paths first, since a poll's way back is mostly shorter than the work that it guards.
    fn follow(&mut self, start: u64, load: &Arc<Op>) -> Search {
        let address = RegisterSet::of(load.instruction.address_operands());
        let next = start + u64::from(load.instruction.bytes);
        let first = Path { pc: next, dependent: load.footprint.writes, ..Path::default() };
        // Each path, with the instruction that led to it and the index of the path before.
        let mut steps = IndexMap::with_capacity_and_hasher(USUAL_STEPS, FxBuildHasher);
        steps.insert(first, (load.clone(), None));
        let (mut search, mut moved) = (Search::default(), Vec::new());
        for index in 0..MOST_STEPS {
            let Some((&path, _)) = steps.get_index(index) else { break };
            search.decides |= path.has_decided;
            let Some(op) = self.op(path.pc).filter(|_| !path.has_decided || !path.has_met_barrier) else {
                continue;
            };
            if path.has_decided && path.pc == start && !path.is_second_turn {
                let again = Path { full: path.full, is_second_turn: true, ..first };
                steps.entry(again).or_insert_with(|| (load.clone(), None));
                continue;
            }
            if path.has_decided && path.pc == start {
                let indices = std::iter::successors(Some(index), |index| steps[*index].1);
                let before = |index: usize| {
                    steps[index].1.and_then(|at| steps.get_index(at)).map_or(&first, |it| it.0)
                };
                let turn: Vec<_> = indices.map(|index| (before(index), &*steps[index].0)).collect();
                let varying = varying(&turn);
                if !varying.meets(&address) {
                    search.spin = Some(Spin::new(&turn, address, &moved));
                    break;
                }
                moved.push(varying);
                continue;
            }
            let form = |it: &Instruction| (it.opcode, it.format, it.immediate);
            if path.has_decided && form(&op.instruction) == form(&load.instruction) {
                search.repeats.push(path.pc);
            }
            // The caller may decide.
            search.decides |= op.instruction.opcode == S_SETPC_B64;
            for path in path.successors(&op, &address) {
                steps.entry(path).or_insert_with(|| (op.clone(), Some(index)));
            }
        }
        search
    }
}

impl Path {
    fn successors(mut self, op: &Op, address: &RegisterSet) -> impl Iterator<Item = Self> {
        let (instruction, writes) = (&op.instruction, &op.footprint.writes);
        let takes_all_lanes = self.follow_masks(op);
        self.follow_value(op);
        self.has_set_address |= writes.meets(address);
        self.has_met_barrier |= instruction.opcode.class() == Class::Barrier;
        let is_lost = !self.has_decided && !self.is_spilled && self.dependent.is_empty();
        let [taken, next] = if is_lost || takes_all_lanes { [None, None] } else { targets(op, self.pc) };
        let is_vcc_full = self.full.contains(Register::Scalar(sgpr::VCC));
        let targets = match (instruction.opcode, is_vcc_full, self.is_vcc_empty) {
            (S_CBRANCH_VCCNZ, true, _) | (S_CBRANCH_VCCZ, _, true) => [taken, None],
            (S_CBRANCH_VCCZ, true, _) | (S_CBRANCH_VCCNZ, _, true) => [None, next],
            _ => [taken, next],
        };
        self.is_vcc_empty &= !matches!(instruction.opcode, S_CBRANCH_VCCZ | S_CBRANCH_VCCNZ);
        targets.into_iter().flatten().map(move |pc| Self { pc, ..self })
    }

    fn follow_value(&mut self, op: &Op) {
        let (instruction, writes) = (&op.instruction, &op.footprint.writes);
        // Unoptimised code reaches its variables through generic pointers, or the descriptor in the first registers.
        let is_local = match instruction.format {
            Format::Buffer => {
                instruction.address_operands().any(|it| (it.value, it.words) == (Value::Sgpr(0), 4))
            }
            format => matches!(format, Format::Lds | Format::Scratch | Format::Flat),
        };
        let depends = op.footprint.reads.meets(&self.dependent)
            || instruction.format != Format::Scalar && self.dependent.contains(Register::Scalar(sgpr::EXEC))
            || is_local && self.is_spilled;
        if depends && matches!(op.action, Action::Control(Control::Branch { .. })) {
            (self.has_decided, self.is_spilled, self.dependent) = (true, false, RegisterSet::default());
        } else {
            self.is_spilled |= depends && is_local && instruction.opcode.class() == Class::Store;
            self.dependent = self.dependent.with(writes, depends);
        }
    }

    /// Says whether the instruction takes every lane out of a loop, as on the way of a search that has found.
    fn follow_masks(&mut self, op: &Op) -> bool {
        let Instruction { opcode, form, dst, src: [one, other, ..], .. } = op.instruction;
        let is_exec = |operand: Operand| operand.value == Value::Sgpr(sgpr::EXEC);
        let is_full = |operand: Operand| match operand.value {
            Value::Sgpr(sgpr::EXEC) => !self.has_set_exec,
            Value::Sgpr(register) => self.full.contains(Register::Scalar(register)),
            value => value == Value::InlineInteger(-1),
        };
        let clears_vcc = matches!(opcode, S_ANDN2_B32 | S_ANDN2_B64)
            && dst.value == Value::Sgpr(sgpr::VCC)
            && is_exec(one)
            && is_full(other);
        let gives_full = match opcode {
            S_MOV_B32 | S_MOV_B64 => is_full(one),
            S_OR_B32 | S_OR_B64 => is_full(one) || is_full(other),
            S_AND_B32 | S_AND_B64 => is_exec(one) && is_full(other) || is_full(one) && is_exec(other),
            _ => false,
        };
        let ends_turn = matches!(opcode, S_ANDN2_B32 | S_ANDN2_B64) && is_exec(dst);
        let takes_all = ends_turn && is_full(other);
        self.is_vcc_empty =
            clears_vcc || self.is_vcc_empty && !op.footprint.writes.contains(Register::Scalar(sgpr::VCC));
        self.full = self.full.with(&op.footprint.writes, false);
        self.full =
            self.full.with(&RegisterSet::of([&dst]), gives_full && form == Form::Plain && !is_exec(dst));
        self.has_set_exec |= op.footprint.writes.contains(Register::Scalar(sgpr::EXEC));
        self.has_set_exec &= !ends_turn;
        takes_all
    }
}

/// Where the code may go after the instruction at `pc`, within its function.
fn targets(op: &Op, pc: u64) -> [Option<u64>; 2] {
    let next = pc + u64::from(op.instruction.bytes);
    match op.action {
        _ if op.instruction.opcode == S_SETPC_B64 => [None, None],
        Action::Control(Control::End | Control::Trap | Control::Illegal) => [None, None],
        Action::Control(Control::Branch { target, .. }) => {
            [Some(target), Some(next).filter(|_| !op.footprint.reads.is_empty())]
        }
        _ => [Some(next), None],
    }
}

/// The registers that may differ from one turn of a loop to the next. `turn` lists its instructions backwards.
fn varying(turn: &[(&Path, &Op)]) -> RegisterSet {
    let written = turn.iter().fold(RegisterSet::default(), |all, (_, op)| all.union(&op.footprint.writes));
    turn.iter().rfold(written, |varying, (_, op)| {
        // Scalar loads fetch what does not change, such as a kernel's arguments.
        let is_fresh = op.instruction.is_memory() && op.instruction.format != Format::ScalarMemory;
        varying.with(&op.footprint.writes, is_fresh || op.footprint.reads.meets(&varying))
    })
}

/// It writes memory, meets a barrier, calls or ends.
fn has_effect(instruction: &Instruction) -> bool {
    let writes_memory = instruction.is_memory() && instruction.src[1].is_some();
    writes_memory
        || instruction.opcode.class() == Class::Barrier
        || matches!(instruction.opcode, S_GETPC_B64 | S_SETPC_B64 | S_SWAPPC_B64 | S_ENDPGM)
}
