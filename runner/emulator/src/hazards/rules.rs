//! How long each instruction must wait for another. The sources are the tables of required wait states in AMD's ISA
//! manuals, and LLVM's `GCNHazardRecognizer`. Where they differ, the weaker rule is taken.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Class, Form, Format, Generation, Instruction, Isa, Operand, Value, sgpr};

use super::mfma;
use crate::registers::Register;

const VCC: Operand = Operand { value: Value::Sgpr(sgpr::VCC), words: 2 };
const M0: Operand = Operand { value: Value::Sgpr(sgpr::M0), words: 1 };
pub const EXEC: Operand = Operand { value: Value::Sgpr(sgpr::EXEC), words: 2 };

/// The wait states that must lie between two instructions, and the register that they share.
#[derive(Clone, Copy)]
pub struct Need {
    pub count: u32,
    pub register: Option<Register>,
}

/// The longest wait that the rules tried so far ask for.
#[derive(Default)]
pub struct Needs(Option<Need>);

impl Needs {
    /// Applies if `own` has a register of one of `others`.
    pub fn shared<'a>(&mut self, count: u32, own: &Operand, others: impl IntoIterator<Item = &'a Operand>) {
        if let Some(register) = others.into_iter().find_map(|other| overlap(own, other)) {
            self.add(count, Some(register));
        }
    }

    fn add(&mut self, count: u32, register: Option<Register>) {
        if self.0.is_none_or(|need| need.count < count) {
            self.0 = Some(Need { count, register });
        }
    }
}

fn overlap(a: &Operand, b: &Operand) -> Option<Register> {
    let first = |x: u16, y: u16| {
        Some(x.max(y)).filter(|it| *it < (x + u16::from(a.words)).min(y + u16::from(b.words)))
    };
    match (a.value, b.value) {
        (Value::Vgpr(x), Value::Vgpr(y)) => first(x, y).map(Register::Vector),
        (Value::Sgpr(x), Value::Sgpr(y)) => first(x.into(), y.into()).map(|it| Register::Scalar(it as u8)),
        _ => None,
    }
}

pub fn name(register: Register, isa: Isa) -> String {
    match register {
        Register::Scalar(sgpr::M0) => "M0".to_owned(),
        Register::Scalar(number) if number & !1 == sgpr::VCC => "VCC".to_owned(),
        Register::Scalar(number) if number & !1 == sgpr::EXEC => "EXEC".to_owned(),
        _ => register.name(isa.capabilities()),
    }
}

pub fn is_valu(instruction: &Instruction) -> bool {
    matches!(instruction.format, Format::Vector | Format::Packed)
}

fn is_vmem(instruction: &Instruction) -> bool {
    instruction.is_memory() && !matches!(instruction.format, Format::ScalarMemory | Format::Lds)
}

fn is_transcendental(instruction: &Instruction) -> bool {
    let names = [V_EXP_F16, V_EXP_F32, V_LOG_F16, V_LOG_F32, V_SIN_F16, V_SIN_F32, V_COS_F16, V_COS_F32];
    let roots = [
        V_RCP_F16, V_RCP_F32, V_RCP_F64, V_RSQ_F16, V_RSQ_F32, V_RSQ_F64, V_SQRT_F16, V_SQRT_F32, V_SQRT_F64,
    ];
    names.contains(&instruction.opcode) || roots.contains(&instruction.opcode)
}

fn is_wmma(instruction: &Instruction) -> bool {
    matches!(instruction.opcode.class(), Class::Wmma | Class::SparseWmma)
}

fn sets_hardware_register(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, S_SETREG_B32 | S_SETREG_IMM32_B32)
}

/// What a vector instruction writes, apart from vector registers.
pub fn scalar_results(instruction: &Instruction) -> impl Iterator<Item = &Operand> + Clone {
    let exec = (instruction.form == Form::WritesExec).then_some(&EXEC);
    let named = [&instruction.dst, &instruction.mask_dst];
    named.into_iter().filter(|it| matches!(it.value, Value::Sgpr(_))).chain(exec)
}

/// The data of a store that reads it for longer than one step.
fn wide_data(store: &Instruction) -> Option<&Operand> {
    let is_late = match store.format {
        Format::Flat | Format::Global | Format::Scratch => true,
        Format::Buffer => !matches!(store.src[3].value, Value::Sgpr(_)),
        _ => false,
    };
    Some(&store.src[1]).filter(|data| is_late && data.words > 2 && store.opcode.class() != Class::Load)
}

/// Elsewhere only vector instructions count.
pub fn counts_every_instruction(isa: Isa) -> bool {
    isa.generation() == Generation::Gfx9
}

/// How many of them an instruction supplies after `first`.
pub fn wait_states(first: &Instruction, instruction: &Instruction, isa: Isa) -> u32 {
    match instruction.opcode {
        _ if !counts_every_instruction(isa) => is_valu(instruction).into(),
        S_NOP => (instruction.immediate as u32 & 15) + 1,
        // These run at a quarter of the rate, while the matrix unit works on.
        V_MUL_LO_U32 | V_MUL_HI_U32 | V_MUL_HI_I32 if mfma::is_product(first) => 4,
        _ => 1,
    }
}

/// Whether `next` replaces a result of `first`, so that later instructions wait for `next` instead.
pub fn supersedes(next: &Instruction, first: &Instruction) -> bool {
    [&first.dst, &first.mask_dst]
        .iter()
        .any(|old| [&next.dst, &next.mask_dst].iter().any(|new| overlap(old, new).is_some()))
}

/// At least what `need` can give for `first`. It is tight, since it bounds the search after every instruction.
pub fn longest_wait(first: &Instruction, isa: Isa) -> u32 {
    if !counts_every_instruction(isa) {
        return (is_wmma(first) || is_valu(first) && first.form == Form::WritesExec).into();
    }
    match first.opcode.class() {
        Class::Mfma | Class::SparseMfma => mfma::LONGEST_WAIT,
        _ if is_valu(first) && scalar_results(first).next().is_some() => 5,
        Class::Dot => 3,
        _ if is_valu(first) => 2 + u32::from(isa == Isa::Gfx908),
        _ if sets_hardware_register(first) || wide_data(first).is_some() => 2,
        _ => (first.dst == M0).into(),
    }
}

pub fn need(first: &Instruction, next: &Instruction, isa: Isa) -> Option<Need> {
    let mut needs = Needs::default();
    if !counts_every_instruction(isa) {
        on_rdna(first, next, isa, &mut needs);
    } else if let Some(product) = mfma::Mfma::of(first, isa) {
        mfma::after_product(product, first, next, isa, &mut needs);
    } else if is_valu(first) {
        scalar_results(first).for_each(|result| after_scalar_result(result, next, isa, &mut needs));
        if let Value::Vgpr(_) = first.dst.value {
            after_vector_result(first, next, isa, &mut needs);
        }
        mfma::after_valu(first, next, isa, &mut needs);
    } else {
        after_other(first, next, isa, &mut needs);
    }
    needs.0
}

fn on_rdna(first: &Instruction, next: &Instruction, isa: Isa, needs: &mut Needs) {
    if is_wmma(first) && is_wmma(next) {
        let factors = if next.opcode.class() == Class::SparseWmma { 3 } else { 2 };
        needs.shared(1, &first.dst, &next.src[..factors]);
    }
    let permutes = matches!(
        next.opcode,
        V_PERMLANE16_B32
            | V_PERMLANEX16_B32
            | V_PERMLANE64_B32
            | V_PERMLANE16_VAR_B32
            | V_PERMLANEX16_VAR_B32
    );
    if first.form == Form::WritesExec && permutes && !matches!(isa, Isa::Gfx1030 | Isa::Gfx1250) {
        needs.shared(1, &EXEC, [&EXEC]);
    }
}

/// `result` is a scalar register that a vector instruction has written.
fn after_scalar_result(result: &Operand, next: &Instruction, isa: Isa, needs: &mut Needs) {
    if is_vmem(next) {
        needs.shared(5, result, &next.src);
    }
    if next.dpp.is_some() {
        needs.shared(5, result, [&EXEC]);
    }
    match next.opcode {
        V_READLANE_B32 | V_WRITELANE_B32 => needs.shared(4, result, [&next.src[1]]),
        V_DIV_FMAS_F32 | V_DIV_FMAS_F64 => needs.shared(4, result, [&VCC]),
        V_PERMLANE16_SWAP_B32 | V_PERMLANE32_SWAP_B32 => needs.shared(4, result, [&EXEC]),
        _ => {}
    }
    if isa >= Isa::Gfx942 && is_valu(next) {
        let takes_mask =
            matches!(next.opcode, V_CNDMASK_B32 | V_ADDC_CO_U32 | V_SUBB_CO_U32 | V_SUBBREV_CO_U32);
        needs.shared(2, result, &next.src[..if takes_mask { 2 } else { 3 }]);
        if matches!(next.opcode, V_READLANE_B32 | V_READFIRSTLANE_B32 | V_WRITELANE_B32) {
            needs.shared(4, result, [&EXEC]);
        }
    }
}

fn after_vector_result(first: &Instruction, next: &Instruction, isa: Isa, needs: &mut Needs) {
    let result = &first.dst;
    if next.dpp.is_some() {
        needs.shared(2, result, [&next.src[0]]);
    }
    if matches!(next.opcode, V_PERMLANE16_SWAP_B32 | V_PERMLANE32_SWAP_B32) {
        needs.shared(2, result, [&next.dst, &next.src[0]]);
    }
    if isa >= Isa::Gfx90a && first.opcode.class() == Class::Dot && !mfma::is_product(next) {
        // The same operation may go on adding to the sum at once.
        let is_same = next.opcode == first.opcode;
        needs.shared(3, result, &next.src[..if is_same { 2 } else { 4 }]);
        needs.shared(3, result, Some(&next.dst).filter(|_| !is_same && is_valu(next)));
    }
    if isa >= Isa::Gfx942 && is_valu(next) {
        let writes_part = first.sdwa.is_some_and(|sdwa| sdwa.dst_sel != 6)
            || first.format == Format::Vector && first.modifiers.op_sel & 8 != 0;
        let is_forwarded = is_transcendental(first) && !is_transcendental(next);
        if writes_part || is_forwarded || matches!(next.opcode, V_READLANE_B32 | V_READFIRSTLANE_B32) {
            needs.shared(1, result, &next.src);
        }
    }
}

fn after_other(first: &Instruction, next: &Instruction, isa: Isa, needs: &mut Needs) {
    if let Some(data) = wide_data(first).filter(|_| is_valu(next)) {
        needs.shared(1 + u32::from(isa >= Isa::Gfx942), data, [&next.dst]);
    }
    let is_same_register = (first.immediate ^ next.immediate) & 63 == 0;
    if sets_hardware_register(first)
        && (sets_hardware_register(next) || next.opcode == S_GETREG_B32)
        && is_same_register
    {
        needs.add(2, None);
    }
    // A move that has been resolved keeps M0 as its last source.
    let is_relative = next.opcode.class() == Class::RelativeMove || next.src[3] == M0;
    let reads_m0 = next.memory.to_lds && next.format != Format::Buffer
        || next.format == Format::Lds && next.form == Form::ByLane
        || next.format == Format::Scalar && is_relative;
    if first.format == Format::Scalar && reads_m0 {
        needs.shared(1, &first.dst, [&M0]);
    }
}
