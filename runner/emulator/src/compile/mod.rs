//! Compiles hot code to x86-64 code with AVX2. The code touches only a wave's registers. Its float
//! instructions hold in the default mode. `docs/design/speed.md` explains it.

mod executable;
mod floats;
mod graph;
mod integers;
mod lane_loop;
mod rare;
mod scalar;
mod schedule;
#[cfg(test)]
mod tests;
mod vector;
mod x86;

use std::marker::PhantomData;

use gfxmatrix_isa::sgpr;

pub use executable::{Callee, Chain, Ending, Executable, Host, Shortcut, Tried};

use crate::BackEnd;
use crate::execute::control::Control;
use crate::execute::cross_lane::{CrossLaneOp, Shuffle};
use crate::execute::operand::{Uniform, Words};
use crate::execute::vector::{Origin, VectorOp};
use crate::execute::{Action, Alu, Op};
use crate::registers::{Register, RegisterSet};
use crate::simd::Simd;
use crate::wave::{DPP_REGISTER, Wave, row_of};
use executable::{Function, Link};
use lane_loop::{Detour, MOST_MASKS};
use scalar::Template;
use vector::{Translation, mask_register};
use x86::Operand::Register as In;
use x86::integer::{ADD, CMP, LOAD, STORE, TEST};
use x86::{Assembler, Condition, Label, Operand, R8, R12, RAX, RBP, RBX, RCX, RDI, RDX, RSI};

/// Where the function keeps its arguments, and the instructions executed in the functions that have led to it.
const WAVE: u8 = RBX;
const ROWS: u8 = RBP;
const CONTEXT: u8 = R12;
const ROW_COUNT: u8 = R12 + 1;
const EXECUTED: u8 = R12 + 2;
/// No link is followed after so many.
const MOST_EXECUTED: i32 = 1 << 16;
const SCALARS_AT: usize = std::mem::offset_of!(Wave, scalars);

/// The run at which code is compiled, or 0 for none. After `worthwhile` runs, it has cost about as much as compiling.
pub fn runs_before_compiling(back_end: BackEnd, worthwhile: u32) -> u32 {
    match back_end {
        BackEnd::Adaptive => worthwhile,
        BackEnd::Interpreter => 0,
        BackEnd::Eager => 1,
    }
}

fn scalar_at(register: u8, is_wide: bool) -> Operand {
    assert!(register < u8::MAX || !is_wide, "no pair starts at the last register");
    Operand::at(WAVE, SCALARS_AT + 4 * usize::from(register))
}

/// Vector instructions that will share one loop.
struct Run {
    /// For when every lane is active, and for when some are not.
    translations: [Translation; 2],
    reads: RegisterSet,
    writes: RegisterSet,
}

/// Makes one function of instructions in a row.
pub struct Compiler<H> {
    host: PhantomData<H>,
    code: Assembler,
    body: usize,
    halves: usize,
    run: Option<Run>,
    exits: Vec<Label>,
    stop: Label,
    shuffles: i32,
    detours: Vec<Detour>,
    /// How many the wave must have. `None` once something has proved too large to compile.
    rows: Option<usize>,
}

impl<H: Host> Compiler<H> {
    /// `None` if this host cannot run the code.
    pub fn new(halves: usize) -> Option<Self> {
        let mut code = Assembler::default();
        // Five words leave the stack aligned for a call.
        for (kept, argument) in [(WAVE, RDI), (ROWS, RSI), (CONTEXT, RDX), (ROW_COUNT, RCX)] {
            code.push(kept);
            code.integer(LOAD, true, kept, In(argument));
        }
        code.push(EXECUTED);
        code.set(EXECUTED, 0);
        let (stop, rows, (host, run, exits, detours, shuffles)) =
            (code.label(), Some(row_of(0, halves)), Default::default());
        (cfg!(unix) && Simd::detect().is_wide()).then_some(Self {
            host,
            body: code.len(),
            code,
            halves,
            run,
            exits,
            stop,
            shuffles,
            detours,
            rows,
        })
    }

    pub fn halves(&self) -> usize {
        self.halves
    }

    /// Each call has a fixed goal, which even hosts that guard against Spectre predict.
    pub fn call<C: Callee<H>>(&mut self, argument: usize) {
        self.end_run();
        self.call_at(executable::thunk::<H, C> as *const (), argument as u64);
        self.code.integer(LOAD, true, ROWS, In(RAX));
        self.code.integer(TEST, true, RAX, In(RAX));
        self.code.jump(Some(Condition::Equal), self.stop);
    }

    /// The shortcut also gets the sum of `terms` and `constant`. If it declines, the code of `otherwise` runs.
    pub fn try_first<S: Shortcut<H>>(
        &mut self,
        [first, second]: [u64; 2],
        (terms, constant): ([Words; 2], u64),
        otherwise: impl FnOnce(&mut Self),
    ) {
        self.end_run();
        let (after, code) = (self.code.label(), &mut self.code);
        code.set(RCX, constant);
        for term in terms {
            scalar::load(code, RAX, term);
            code.integer(ADD, true, RCX, In(RAX));
        }
        code.set(R8, second);
        self.call_at(executable::try_thunk::<H, S> as *const (), first);
        self.code.with_number(CMP, false, In(RAX), Tried::Done as i32);
        self.code.jump(Some(Condition::Equal), after);
        self.code.jump(Some(Condition::Above), self.stop);
        otherwise(self);
        self.end_run();
        self.code.bind(after);
    }

    fn call_at(&mut self, function: *const (), argument: u64) {
        self.code.integer(LOAD, true, RDI, In(CONTEXT));
        self.code.integer(LOAD, true, RSI, In(WAVE));
        self.code.set(RDX, argument);
        self.code.set(RAX, function as u64);
        self.code.call_register(RAX);
    }

    /// As `call`, unless all lanes are active.
    pub fn call_if_partial<C: Callee<H>>(&mut self, argument: usize) {
        self.end_run();
        let after = self.code.label();
        self.jump_by_exec(Condition::Equal, after);
        self.call::<C>(argument);
        self.code.bind(after);
    }

    /// It compares EXEC with all lanes.
    fn jump_by_exec(&mut self, condition: Condition, label: Label) {
        let is_wide = self.halves == 2;
        self.code.with_number(CMP, is_wide, scalar_at(sgpr::EXEC, is_wide), -1);
        self.code.jump(Some(condition), label);
    }

    /// As `add`, for an instruction that crosses lanes. `before` may add code that sees the registers as it does.
    pub fn add_cross_lane(&mut self, op: &Op, before: impl FnOnce(&mut Self)) -> bool {
        let Action::Alu(Alu::CrossLane(cross_lane)) = &op.action else { return false };
        match *cross_lane {
            CrossLaneOp::Read { dst, source, lane } => {
                before(self);
                let word = self.lane_at(source, lane);
                self.code.integer(LOAD, false, RDX, word);
                self.code.integer(STORE, false, RDX, scalar_at(dst, false));
            }
            CrossLaneOp::Write { dst, value, lane } => {
                before(self);
                let word = self.lane_at(dst, Some(lane));
                scalar::load(&mut self.code, RDX, value.words());
                self.code.integer(STORE, false, RDX, word);
            }
            _ if let Some(shuffle) = cross_lane.shuffle() => self.add_shuffle(&shuffle, before),
            _ => return false,
        }
        true
    }

    fn lane_at(&mut self, register: i32, lane: Option<Uniform>) -> Operand {
        self.end_run();
        self.rows = self.rows.map(|rows| rows.max(row_of(register + 1, self.halves)));
        scalar::lane_at(&mut self.code, row_of(register, self.halves), lane, self.halves)
    }

    fn add_shuffle(&mut self, shuffle: &Shuffle, before: impl FnOnce(&mut Self)) {
        // One loop may read the last shuffle's register while it fills the next one's.
        let spare = DPP_REGISTER + self.shuffles % 2;
        self.shuffles += 1;
        self.current_run().translations.iter_mut().for_each(|it| it.offer(shuffle, spare));
        self.end_run();
        before(self);
        self.current_run().translations.iter_mut().for_each(|it| it.take(shuffle, spare));
    }

    fn current_run(&mut self) -> &mut Run {
        self.run.get_or_insert_with(|| {
            let (translations, mut reads) =
                ([true, false].map(|is_full| Translation::new(self.halves, is_full)), RegisterSet::default());
            reads.add_scalars(sgpr::EXEC, self.halves as u8);
            Run { translations, reads, writes: RegisterSet::default() }
        })
    }

    /// Says whether the instruction can be compiled.
    pub fn add(&mut self, op: &Op) -> bool {
        match &op.action {
            Action::Alu(Alu::Vector(vector)) => self.add_vector(op, vector),
            Action::Alu(Alu::Scalar(scalar)) if let Some(template) = Template::of(scalar) => {
                // If it has nothing to do with the vector instructions before it, it goes first, and their loop grows.
                if self
                    .run
                    .as_ref()
                    .is_some_and(|run| run.reads.meets(&op.footprint.writes) || run.writes.meets(&op.touched))
                {
                    self.end_run();
                }
                template.emit(scalar, &mut self.code);
                true
            }
            Action::Control(Control::Branch { condition, if_zero, .. }) => {
                self.end_run();
                let exit = self.code.label();
                scalar::load(&mut self.code, RAX, condition.words());
                self.code.integer(TEST, true, RAX, In(RAX));
                self.code.jump(Some(if *if_zero { Condition::Equal } else { Condition::NotEqual }), exit);
                self.exits.push(exit);
                true
            }
            _ => self.add_cross_lane(op, |_| {}),
        }
    }

    fn add_vector(&mut self, op: &Op, vector: &VectorOp) -> bool {
        if self.run.as_ref().is_some_and(|run| !self.may_join(run, op, vector)) {
            self.end_run();
        }
        let run = self.current_run();
        // The first knows more constants, so it takes whatever the second does.
        if !run.translations.iter_mut().rev().all(|translation| translation.add(vector).is_some()) {
            return false;
        }
        (run.reads, run.writes) =
            (run.reads.union(&op.footprint.reads), run.writes.union(&op.footprint.writes));
        if [0, 1].into_iter().any(|half| op.footprint.writes.contains(Register::Scalar(sgpr::EXEC + half))) {
            self.end_run();
        }
        true
    }

    /// Masks are stored only after the loop, so until then only a lane's own bit of one can be read.
    fn may_join(&self, run: &Run, op: &Op, vector: &VectorOp) -> bool {
        let masks = Vec::from_iter(run.translations[0].masks_written());
        let is_written = |register: u8| run.writes.contains(Register::Scalar(register));
        // Two pairs of registers may overlap in part.
        let is_whole = |first: u8| {
            masks.iter().all(|other| *other == first || usize::from(other.abs_diff(first)) >= self.halves)
        };
        let mut sources = vector.parts.iter().flat_map(|part| &part.sources);
        let new_masks = op.footprint.writes.iter().filter(|it| matches!(it, Register::Scalar(_))).count();
        masks.len() + new_masks.div_ceil(self.halves) <= MOST_MASKS
            && vector.mask_dst.is_none_or(is_whole)
            && sources.all(|source| match source.origin {
                Origin::Uniform(uniform) => {
                    ![0, 1].into_iter().any(|word| is_written(uniform.words().word(word).0))
                }
                Origin::Mask(mask) => mask_register(mask, self.halves).is_none_or(is_whole),
                Origin::Rows(_) | Origin::LaneNumber => true,
            })
    }

    fn end_run(&mut self) {
        let Some(Run { translations: [full, partial], .. }) =
            self.run.take().filter(|run| !run.translations[0].is_empty())
        else {
            return;
        };
        let (if_partial, end) = (self.code.label(), self.code.label());
        self.jump_by_exec(Condition::NotEqual, if_partial);
        self.emit_loop(full);
        self.code.jump(None, end);
        self.code.bind(if_partial);
        self.emit_loop(partial);
        self.code.bind(end);
    }

    fn emit_loop(&mut self, translation: Translation) {
        let rows = lane_loop::emit(&mut self.code, &mut self.detours, translation.finish(), self.halves);
        self.rows = self.rows.zip(rows).map(|(before, now)| before.max(now));
    }

    pub fn finish(self) -> Option<Executable<H>> {
        Executable::new(self.function(0, &[])?)
    }

    /// An exit gets a link if it has a count of the instructions executed by then.
    fn function(mut self, number: usize, counts: &[u32]) -> Option<Function> {
        self.end_run();
        let (mut code, interpret) = (self.code, !self.detours.is_empty());
        let (links, count) = (Box::from_iter(counts.iter().map(|_| Link::none())), self.exits.len());
        for (exit, label) in
            [(count, code.label()), (count + 1, self.stop)].into_iter().chain((0..).zip(self.exits))
        {
            code.bind(label);
            if let Some(link) = links.get(exit) {
                let unlinked = code.label();
                code.set(RAX, std::ptr::from_ref(link) as u64);
                code.integer(CMP, true, ROW_COUNT, Operand::at(RAX, Link::ROWS_AT));
                code.jump(Some(Condition::Below), unlinked);
                code.with_number(CMP, true, In(EXECUTED), MOST_EXECUTED);
                code.jump(Some(Condition::AboveOrEqual), unlinked);
                code.with_number(ADD, true, In(EXECUTED), counts[exit] as i32);
                code.jump_through(Operand::at(RAX, 0));
                code.bind(unlinked);
            }
            code.set(RAX, (number as u64) << 32 | exit as u64);
            code.integer(LOAD, true, RDX, In(EXECUTED));
            [EXECUTED, ROW_COUNT, CONTEXT, ROWS, WAVE].into_iter().for_each(|kept| code.pop(kept));
            code.clear_upper_halves();
            code.ret();
        }
        let subroutine = code.label();
        for (detour, back, request) in self.detours {
            code.bind(detour);
            code.set(RAX, request);
            code.call(subroutine);
            code.jump(None, back);
        }
        if interpret {
            code.bind(subroutine);
            rare::emit_subroutine(&mut code);
        }
        Some(Function { code: code.finish(), body: self.body, rows: self.rows?, links })
    }

    /// `counts` has the instructions executed at each branch, and then at the end. Its callees need `registers`.
    pub fn finish_into(self, chain: &mut Chain<H>, number: usize, counts: &[u32], registers: u16) {
        let needed = row_of(registers.into(), self.halves);
        if let Some(function) = self.function(number, counts) {
            chain.insert(number, Function { rows: function.rows.max(needed), ..function });
        }
    }
}
