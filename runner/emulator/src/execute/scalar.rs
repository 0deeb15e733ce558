//! Scalar ALU instructions.

use gfxmatrix_isa::{Form, Instruction, Opcode, Operand, Value, sgpr};

use super::operand::{Uniform, Words, scalar_destination};
use super::{Footprint, Lowered, Unsupported};
use crate::semantics::float::Mode;
use crate::semantics::float_format::Rounding;
use crate::semantics::{self, MOST_INPUTS, ScalarRun, Type, Variant};
use crate::wave::{DISCARD, MODE, SCC, SINK, Wave};

pub struct ScalarOp {
    pub definition: &'static semantics::Scalar,
    pub opcode: Opcode,
    pub direct: DirectScalar,
}

/// The instruction in the default float mode. What it does not write goes to the sink.
#[derive(Clone, Copy)]
pub struct DirectScalar {
    pub function: Function,
    pub sources: [Words; 3],
    /// Each is a low and a high register. The second source is the old EXEC, in those that save it.
    pub dst: [u8; 2],
    pub extra_dst: [u8; 2],
    pub extra_is_old_exec: bool,
    pub flag_dst: u8,
}

#[derive(Clone, Copy)]
pub enum Function {
    Call(&'static ScalarRun),
    /// The factors of 1, a, b and a & b, in a sum without carries. Lane masks are most of what scalar code
    /// works on, and this needs no indirect call.
    Bitwise([u64; 4]),
}

impl Function {
    fn of(definition: &'static semantics::Scalar) -> Self {
        if !definition.is_bitwise {
            return Self::Call(&*definition.run);
        }
        let [none, a, b, both] =
            [(0, 0), (!0, 0), (0, !0), (!0, !0)].map(|(a, b)| (definition.run)(a, b, 0, 0).0);
        Self::Bitwise([none, none ^ a, none ^ b, none ^ a ^ b ^ both])
    }
}

pub fn lower(instruction: &Instruction, footprint: &mut Footprint) -> Lowered<ScalarOp> {
    let Instruction { opcode, form, .. } = *instruction;
    let definition =
        semantics::scalar(opcode, Variant::Plain).ok_or_else(|| Unsupported::instruction(instruction))?;
    let mut operands = instruction.src[..instruction.source_count()].to_vec();
    let (mut dst, mut extra_dst) = (instruction.dst, [SINK; 2]);
    let is_wide = dst.words == 2;
    let registers = |low: u8| [low, if is_wide { low.wrapping_add(1) } else { SINK }];
    if matches!(form, Form::SavesExec | Form::WritesExec) {
        extra_dst = registers(scalar_destination(dst));
        dst.value = Value::Sgpr(sgpr::EXEC);
        operands.push(dst);
    }
    if matches!(form, Form::SignedImmediate | Form::UnsignedImmediate) {
        let bits =
            instruction.immediate as u32 & if form == Form::UnsignedImmediate { 0xffff } else { u32::MAX };
        operands.push(Operand { value: Value::Literal(bits), words: 1 });
    }
    let mut sources = [Uniform::ZERO; 3];
    for (index, &kind) in definition.signature.inputs.iter().enumerate() {
        let implicit = if kind == Type::Flag { Operand { value: Value::Scc, words: 1 } } else { dst };
        let operand = operands.get(index).copied().unwrap_or(implicit);
        footprint.reads.add_operand(&operand);
        sources[index] = Uniform::lower(instruction, operand, kind)?;
    }
    footprint.writes.add_operand(&dst);
    footprint.writes.add_scalars(SCC, definition.signature.has_flag.into());
    let dst_register = if definition.signature.value.is_some() { scalar_destination(dst) } else { DISCARD };
    let direct = DirectScalar {
        function: Function::of(definition),
        sources: sources.map(Uniform::words),
        dst: registers(dst_register),
        extra_dst,
        extra_is_old_exec: form == Form::SavesExec,
        flag_dst: if definition.signature.has_flag { SCC } else { SINK },
    };
    Ok(ScalarOp { definition, opcode, direct })
}

/// A bitwise instruction on one word, as wave32 code has for every lane mask. Constants are part of the factors.
pub struct NarrowBitwise {
    factors: [u32; 4],
    sources: [u8; 2],
    dst: u8,
    extra_dst: u8,
    extra_is_old_exec: bool,
    flag_dst: u8,
}

impl NarrowBitwise {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        let ([a, b], factors) = (self.sources.map(|source| wave.scalar(source)), &self.factors);
        let value = factors[0] ^ a & factors[1] ^ b & (factors[2] ^ a & factors[3]);
        wave.set_scalar(self.flag_dst, (value != 0).into());
        wave.set_scalar(self.dst, value);
        wave.set_scalar(self.extra_dst, std::hint::select_unpredictable(self.extra_is_old_exec, b, value));
    }
}

impl DirectScalar {
    pub fn narrowed(&self) -> Option<NarrowBitwise> {
        let (Function::Bitwise(factors), [dst, SINK]) = (self.function, self.dst) else { return None };
        let [(a, a_constant), (b, b_constant)] = [0, 1].map(|source| self.sources[source].word(0));
        let [one, of_a, of_b, of_both] = factors.map(|factor| factor as u32);
        let (of_a_alone, of_b_alone) = (of_a ^ b_constant & of_both, of_b ^ a_constant & of_both);
        let constant = one ^ a_constant & of_a ^ b_constant & of_b_alone;
        factors.iter().all(|factor| factor >> 32 == 0).then_some(NarrowBitwise {
            factors: [constant, of_a_alone, of_b_alone, of_both],
            sources: [a, b],
            dst,
            extra_dst: self.extra_dst[0],
            extra_is_old_exec: self.extra_is_old_exec,
            flag_dst: self.flag_dst,
        })
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        let (a, b) = (self.sources[0].read(wave), self.sources[1].read(wave));
        let outcome = match &self.function {
            Function::Call(run) => run(a, b, self.sources[2].read(wave), 0),
            Function::Bitwise(factors) => {
                let value = factors[0] ^ a & factors[1] ^ b & (factors[2] ^ a & factors[3]);
                (value, value != 0)
            }
        };
        self.write(wave, b, outcome);
    }

    #[inline(always)]
    fn write(&self, wave: &mut Wave, old_exec: u64, (value, flag): (u64, bool)) {
        wave.set_scalar(self.flag_dst, flag.into());
        let extra = std::hint::select_unpredictable(self.extra_is_old_exec, old_exec, value);
        for ([low, high], value) in [(self.dst, value), (self.extra_dst, extra)] {
            wave.set_scalar(low, value as u32);
            wave.set_scalar(high, (value >> 32) as u32);
        }
    }
}

impl ScalarOp {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        let [a, b, c] = self.direct.sources.map(|source| source.read(wave));
        let outcome = self.under(Mode(wave.scalar(MODE)), [a, b, c, 0]);
        self.direct.write(wave, b, outcome);
    }

    fn under(&self, mode: Mode, mut inputs: [u64; MOST_INPUTS]) -> (u64, bool) {
        let signature = self.definition.signature;
        let output = signature.value.unwrap_or(Type::Flag);
        let definition = match mode.rounding(output) {
            Rounding::Nearest => self.definition,
            rounding => {
                semantics::scalar(self.opcode, Variant::Directed(rounding)).unwrap_or(self.definition)
            }
        };
        inputs.iter_mut().zip(signature.inputs).for_each(|(input, kind)| *input = mode.input(*kind, *input));
        let (value, flag) = (definition.run)(inputs[0], inputs[1], inputs[2], inputs[3]);
        (mode.output(output, value), flag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_keeps_every_bitwise_function_of_registers_and_constants() {
        let words = [0xcccc_00ff_u32, 0xaaaa_0f0f];
        for (table, constants) in (0..16).flat_map(|table| (0..4).map(move |constants| (table, constants))) {
            let source = |index: usize| match constants >> index & 1 {
                0 => Uniform::Word(index as u8),
                _ => Uniform::Constant(words[index].into()),
            };
            let general = DirectScalar {
                function: Function::Bitwise([0, 1, 2, 3].map(|bit| (table >> bit & 1) * u64::from(u32::MAX))),
                sources: [source(0), source(1), Uniform::ZERO].map(Uniform::words),
                dst: [1, SINK],
                extra_dst: [2, SINK],
                extra_is_old_exec: constants < 2,
                flag_dst: SCC,
            };
            let mut expected = Wave::new(0, 32);
            expected.scalars[..2].copy_from_slice(&words);
            let mut actual = expected.clone();
            general.run(&mut expected);
            general.narrowed().unwrap().run(&mut actual);
            assert_eq!(
                actual.scalars[..SINK.into()],
                expected.scalars[..SINK.into()],
                "table {table}, constants {constants}"
            );
        }
    }
}
