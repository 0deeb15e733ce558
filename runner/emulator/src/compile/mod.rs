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

pub use executable::{Callee, Executable, Host};

use crate::BackEnd;
use crate::execute::control::Control;
use crate::execute::vector::{Origin, VectorOp};
use crate::execute::{Action, Alu, Op};
use crate::registers::{Register, RegisterSet};
use crate::simd::Simd;
use crate::wave::{DPP_REGISTER, Wave, row_of};
use lane_loop::{Detour, MOST_MASKS};
use scalar::Template;
use vector::{Translation, mask_register};
use x86::Operand::Register as In;
use x86::integer::{CMP, LOAD, TEST};
use x86::{Assembler, Condition, Label, Operand, R12, RAX, RBP, RBX, RDI, RDX, RSI};

/// Where the function keeps its three arguments.
const WAVE: u8 = RBX;
const ROWS: u8 = RBP;
const CONTEXT: u8 = R12;
const SCALARS_AT: usize = std::mem::offset_of!(Wave, scalars);

/// The run at which code is compiled, or 0 for none.
pub fn runs_before_compiling(back_end: BackEnd) -> u32 {
    match back_end {
        // By then it has cost about as much as compiling does.
        BackEnd::Adaptive => 128,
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
        // Three words leave the stack aligned for a call.
        for (kept, argument) in [(WAVE, RDI), (ROWS, RSI), (CONTEXT, RDX)] {
            code.push(kept);
            code.integer(LOAD, true, kept, In(argument));
        }
        let (stop, rows, (host, run, exits, detours, shuffles)) =
            (code.label(), Some(row_of(0, halves)), Default::default());
        (cfg!(unix) && Simd::detect().is_wide()).then_some(Self {
            host,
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

    /// Each call has a fixed goal, which even hosts that guard against Spectre predict.
    pub fn call<C: Callee<H>>(&mut self, argument: usize) {
        self.end_run();
        self.code.integer(LOAD, true, RDI, In(CONTEXT));
        self.code.integer(LOAD, true, RSI, In(WAVE));
        self.code.set(RDX, argument as u64);
        self.code.set(RAX, executable::thunk::<H, C> as *const () as u64);
        self.code.call_register(RAX);
        self.code.integer(LOAD, true, ROWS, In(RAX));
        self.code.integer(TEST, true, RAX, In(RAX));
        self.code.jump(Some(Condition::Equal), self.stop);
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

    /// Says whether it is a shuffle. `before` may add code that sees the registers as the instruction does.
    pub fn add_shuffle(&mut self, op: &Op, before: impl FnOnce(&mut Self)) -> bool {
        let Action::Alu(Alu::CrossLane(cross_lane)) = &op.action else { return false };
        let Some(shuffle) = cross_lane.shuffle() else { return false };
        // One loop may read the last shuffle's register while it fills the next one's.
        let spare = DPP_REGISTER + self.shuffles % 2;
        self.shuffles += 1;
        self.current_run().translations.iter_mut().for_each(|it| it.offer(&shuffle, spare));
        self.end_run();
        before(self);
        self.current_run().translations.iter_mut().for_each(|it| it.take(&shuffle, spare));
        true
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
            _ => self.add_shuffle(op, |_| {}),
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

    pub fn finish(mut self) -> Option<Executable<H>> {
        self.end_run();
        let (mut code, interpret) = (self.code, !self.detours.is_empty());
        let count = self.exits.len() as u64;
        for (number, exit) in
            [(count, code.label()), (count + 1, self.stop)].into_iter().chain((0..).zip(self.exits))
        {
            code.bind(exit);
            code.set(RAX, number);
            [CONTEXT, ROWS, WAVE].into_iter().for_each(|kept| code.pop(kept));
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
        Executable::new(&code.finish(), self.rows?)
    }
}
