//! Emits the common scalar instructions. They work on the wave's registers in memory.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::sgpr;

use super::x86::Condition::{self, *};
use super::x86::Operand::Register;
use super::x86::integer::*;
use super::x86::{Assembler, Operand, R8, RAX, RCX, RDX, Shift};
use super::{ROWS, scalar_at};
use crate::execute::operand::{Uniform, Words};
use crate::execute::scalar::{DirectScalar, Function, ScalarOp};
use crate::lanes::{ROW_LANES, Row};
use crate::semantics;
use crate::wave::{SINK, ZERO};

/// What to do with the sources, which are in RAX, RCX and RDX. The result goes to RAX.
#[derive(Clone, Copy)]
pub enum Template {
    /// Whether a sum without carries has 1, a, b and a & b.
    Bitwise([bool; 4]),
    Arithmetic(&'static [u8], Condition),
    Shift(Shift),
    HighProduct,
    Select,
    /// It gives the first source if the condition holds, and otherwise the second.
    Extreme(Condition),
    Magnitude,
    ShiftAndAdd(u8),
    /// The condition compares the bit with zero.
    TestBit(Condition),
    CountOnes,
    FirstOne,
}

impl Template {
    pub fn of(op: &ScalarOp) -> Option<Self> {
        if let Function::Bitwise(factors) = op.direct.function {
            return Some(Self::Bitwise(factors.map(|factor| factor != 0)));
        }
        if let Some(comparison) = semantics::comparison(op.opcode) {
            let conditions = match comparison.is_signed {
                true => [Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual],
                false => [Below, Equal, BelowOrEqual, Above, NotEqual, AboveOrEqual],
            };
            let condition = conditions.get(usize::from(comparison.truth).checked_sub(1)?)?;
            return (!op.definition.signature.inputs[0].is_float())
                .then_some(Self::Arithmetic(CMP, *condition));
        }
        Some(match op.opcode {
            S_ADD_U32 | S_ADD_U64 => Self::Arithmetic(ADD, Below),
            S_SUB_U32 | S_SUB_U64 => Self::Arithmetic(SUB, Below),
            S_ADD_I32 => Self::Arithmetic(ADD, Overflow),
            S_SUB_I32 => Self::Arithmetic(SUB, Overflow),
            S_ADDC_U32 => Self::Arithmetic(ADC, Below),
            S_SUBB_U32 => Self::Arithmetic(SBB, Below),
            S_MUL_I32 | S_MUL_U64 => Self::Arithmetic(IMUL, Overflow),
            S_MUL_HI_U32 => Self::HighProduct,
            S_LSHL_B32 | S_LSHL_B64 => Self::Shift(Shift::Left),
            S_LSHR_B32 | S_LSHR_B64 => Self::Shift(Shift::Right),
            S_ASHR_I32 | S_ASHR_I64 => Self::Shift(Shift::Arithmetic),
            S_CSELECT_B32 | S_CSELECT_B64 => Self::Select,
            S_MIN_I32 => Self::Extreme(Less),
            S_MIN_U32 => Self::Extreme(Below),
            S_MAX_I32 => Self::Extreme(GreaterOrEqual),
            S_MAX_U32 => Self::Extreme(AboveOrEqual),
            S_ABS_I32 => Self::Magnitude,
            S_LSHL1_ADD_U32 => Self::ShiftAndAdd(1),
            S_LSHL2_ADD_U32 => Self::ShiftAndAdd(2),
            S_LSHL3_ADD_U32 => Self::ShiftAndAdd(3),
            S_LSHL4_ADD_U32 => Self::ShiftAndAdd(4),
            S_BITCMP0_B32 | S_BITCMP0_B64 => Self::TestBit(Equal),
            S_BITCMP1_B32 | S_BITCMP1_B64 => Self::TestBit(NotEqual),
            S_BCNT1_I32_B32 | S_BCNT1_I32_B64 => Self::CountOnes,
            S_FF1_I32_B32 | S_FF1_I32_B64 => Self::FirstOne,
            _ => return None,
        })
    }

    pub fn emit(self, op: &ScalarOp, code: &mut Assembler) {
        let DirectScalar { sources, dst, extra_dst, extra_is_old_exec, flag_dst, .. } = op.direct;
        let inputs = op.definition.signature.inputs;
        for (source, register) in sources.into_iter().zip([RAX, RCX, RDX]).take(inputs.len()) {
            load(code, register, source);
        }
        let is_wide = inputs[0].bits() == 64;
        let condition = self.compute(is_wide, code);
        if flag_dst != SINK {
            code.set_if(condition, RDX);
            code.integer(STORE, false, RDX, scalar_at(flag_dst, false));
        }
        for ([low, high], value) in [(dst, RAX), (extra_dst, if extra_is_old_exec { RCX } else { RAX })] {
            if low != SINK && op.definition.signature.value.is_some() {
                code.integer(STORE, high != SINK, value, scalar_at(low, high != SINK));
            }
        }
    }

    /// Gives the condition that stands for SCC. RCX stays as it is.
    fn compute(self, is_wide: bool, code: &mut Assembler) -> Condition {
        match self {
            Self::Bitwise([false, true, false, false]) => {}
            Self::Bitwise([false, false, false, true]) => code.integer(AND, is_wide, RAX, Register(RCX)),
            Self::Bitwise([false, true, true, true]) => code.integer(OR, is_wide, RAX, Register(RCX)),
            Self::Bitwise([one, a, b, both]) => {
                code.integer(LOAD, is_wide, R8, Register(RAX));
                if !a {
                    code.set(RAX, 0);
                }
                if both {
                    code.integer(AND, is_wide, R8, Register(RCX));
                    code.integer(XOR, is_wide, RAX, Register(R8));
                }
                if b {
                    code.integer(XOR, is_wide, RAX, Register(RCX));
                }
                if one {
                    code.with_number(XOR, is_wide, Register(RAX), -1);
                }
            }
            Self::Arithmetic(operation, condition) => {
                if operation == ADC || operation == SBB {
                    // It carries unless the flag is zero.
                    code.with_number(ADD, false, Register(RDX), -1);
                }
                code.integer(operation, is_wide, RAX, Register(RCX));
                return condition;
            }
            Self::Shift(shift) => code.shift(shift, is_wide, RAX, None),
            Self::HighProduct => {
                code.integer(IMUL, true, RAX, Register(RCX));
                code.shift(Shift::Right, true, RAX, Some(32));
            }
            Self::Select => {
                code.integer(TEST, false, RDX, Register(RDX));
                code.move_if(Equal, is_wide, RAX, RCX);
            }
            Self::Extreme(condition) => {
                code.integer(LOAD, false, R8, Register(RAX));
                code.integer(CMP, false, RAX, Register(RCX));
                code.integer(LOAD, false, RAX, Register(RCX));
                code.move_if(condition, false, RAX, R8);
                return condition;
            }
            Self::Magnitude => {
                code.set(R8, 0);
                code.integer(SUB, false, R8, Register(RAX));
                code.move_if(GreaterOrEqual, false, RAX, R8);
            }
            Self::ShiftAndAdd(count) => {
                code.shift(Shift::Left, true, RAX, Some(count));
                code.integer(ADD, true, RAX, Register(RCX));
                code.integer(LOAD, true, R8, Register(RAX));
                code.shift(Shift::Right, true, R8, Some(32));
                return NotEqual;
            }
            Self::TestBit(condition) => {
                code.shift(Shift::Right, is_wide, RAX, None);
                code.with_number(AND, false, Register(RAX), 1);
                return condition;
            }
            Self::CountOnes => code.count(POPCNT, is_wide, RAX),
            Self::FirstOne => {
                // It carries if there is none, and the result is then -1.
                code.count(TZCNT, is_wide, RAX);
                code.integer(SBB, false, R8, Register(R8));
                code.integer(OR, false, RAX, Register(R8));
            }
        }
        code.integer(TEST, is_wide, RAX, Register(RAX));
        NotEqual
    }
}

pub fn load(code: &mut Assembler, register: u8, source: Words) {
    match [source.word(0), source.word(1)] {
        [(ZERO, low), (_, high)] => code.set(register, u64::from(high) << 32 | u64::from(low)),
        [(low, _), (high, _)] => code.integer(LOAD, high != ZERO, register, scalar_at(low, high != ZERO)),
    }
}

/// Gives the word of one lane in the register that starts at `row`. Without a lane, it is the first active one.
pub fn lane_at(code: &mut Assembler, row: usize, lane: Option<Uniform>, halves: usize) -> Operand {
    match lane {
        Some(lane) => load(code, RAX, lane.words()),
        None => {
            code.integer(LOAD, halves == 2, RAX, scalar_at(sgpr::EXEC, halves == 2));
            code.count(TZCNT, halves == 2, RAX);
        }
    }
    code.with_number(AND, false, Register(RAX), (halves * ROW_LANES) as i32 - 1);
    code.shift(Shift::Left, false, RAX, Some(2));
    Operand::Memory { base: ROWS, index: Some(RAX), offset: (row * size_of::<Row>()) as i32 }
}
