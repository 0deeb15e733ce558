//! Scalar ALU instructions.

use gfxmatrix_isa::{Instruction, Operand, Value, sgpr};

use super::operand::{Uniform, scalar_destination};
use super::{Footprint, Lowered, Unsupported};
use crate::semantics::float::Mode;
use crate::semantics::{self, MOST_INPUTS, Type};
use crate::wave::{DISCARD, MODE, SCC, Wave};

pub struct ScalarOp {
    definition: &'static semantics::Scalar,
    directed: Option<&'static semantics::Scalar>,
    sources: [Uniform; 3],
    dst: u8,
    wide: bool,
    /// Receives the second source, which is the old EXEC, or the result.
    extra: Option<Extra>,
}

#[derive(Clone, Copy)]
enum Extra {
    OldExec(u8),
    Result(u8),
}

pub fn lower(instruction: &Instruction, footprint: &mut Footprint) -> Lowered<ScalarOp> {
    let name = instruction.mnemonic.trim_start_matches("s_");
    let plain_name = name.replace("_saveexec", "").replace("_wrexec", "");
    let definition = semantics::scalar(&plain_name).ok_or_else(|| Unsupported::instruction(instruction))?;
    let mut operands = instruction.src[..instruction.source_count()].to_vec();
    let (mut dst, mut extra) = (instruction.dst, None);
    if plain_name != name {
        let register = scalar_destination(dst);
        extra =
            Some(if name.contains("saveexec") { Extra::OldExec(register) } else { Extra::Result(register) });
        dst.value = Value::Sgpr(sgpr::EXEC);
        operands.push(dst);
    }
    if ["movk", "cmovk", "addk", "mulk", "cmpk"].iter().any(|prefix| name.starts_with(prefix)) {
        let bits = instruction.immediate as u32 & if name.ends_with("u32") { 0xffff } else { u32::MAX };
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
    Ok(ScalarOp {
        definition,
        directed: semantics::directed_scalar(name),
        sources,
        dst: dst_register,
        wide: dst.words == 2,
        extra,
    })
}

impl ScalarOp {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) -> Result<(), Unsupported> {
        let inputs = [self.sources[0].read(wave), self.sources[1].read(wave), self.sources[2].read(wave), 0];
        let mode = Mode(wave.scalar(MODE));
        let (value, flag) =
            if mode.is_ieee() { (self.definition.run)(inputs) } else { self.under(mode, inputs)? };
        if self.definition.signature.has_flag {
            wave.set_scalar(SCC, flag.into());
        }
        let mut write = |register, value| {
            if self.wide { wave.set_pair(register, value) } else { wave.set_scalar(register, value as u32) }
        };
        write(self.dst, value);
        match self.extra {
            Some(Extra::OldExec(register)) => write(register, inputs[1]),
            Some(Extra::Result(register)) => write(register, value),
            None => {}
        }
        Ok(())
    }

    #[cold]
    fn under(&self, mode: Mode, mut inputs: [u64; MOST_INPUTS]) -> Result<(u64, bool), Unsupported> {
        let signature = self.definition.signature;
        let output = signature.value.unwrap_or(Type::Flag);
        let mut definition = self.definition;
        if let Some(direction) = mode.direction(output) {
            definition = self.directed.ok_or_else(Unsupported::directed_rounding)?;
            inputs[signature.inputs.len()] = direction.into();
        }
        inputs.iter_mut().zip(signature.inputs).for_each(|(input, kind)| *input = mode.input(*kind, *input));
        let (value, flag) = (definition.run)(inputs);
        Ok((mode.output(output, value), flag))
    }
}
