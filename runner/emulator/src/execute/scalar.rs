//! Scalar ALU instructions.

use gfxmatrix_isa::{Instruction, Operand, Value, sgpr};

use super::operand::{Uniform, Words, scalar_destination};
use super::{Footprint, Lowered, Unsupported};
use crate::call_sites::CallSite;
use crate::semantics::float::Mode;
use crate::semantics::{self, MOST_INPUTS, Type};
use crate::wave::{DISCARD, MODE, SCC, SINK, Wave};

pub struct ScalarOp {
    definition: &'static semantics::Scalar,
    site: CallSite,
    directed: Option<&'static semantics::Scalar>,
    sources: [Words; 3],
    /// Each destination is a low and a high register. What is not written goes to the sink.
    dst: [u8; 2],
    flag_dst: u8,
    extra: Option<Extra>,
}

/// A second destination.
#[derive(Clone, Copy)]
enum Extra {
    /// The second source is the old EXEC.
    OldExec([u8; 2]),
    Result([u8; 2]),
}

pub fn lower(instruction: &Instruction, footprint: &mut Footprint) -> Lowered<ScalarOp> {
    let name = instruction.mnemonic.trim_start_matches("s_");
    let plain_name = name.replace("_saveexec", "").replace("_wrexec", "");
    let definition = semantics::scalar(&plain_name).ok_or_else(|| Unsupported::instruction(instruction))?;
    let mut operands = instruction.src[..instruction.source_count()].to_vec();
    let (mut dst, mut extra) = (instruction.dst, None);
    let is_wide = dst.words == 2;
    let registers = |low: u8| [low, if is_wide { low.wrapping_add(1) } else { SINK }];
    if plain_name != name {
        let register = registers(scalar_destination(dst));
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
        site: definition.site(),
        directed: semantics::directed_scalar(name),
        sources: sources.map(Uniform::words),
        dst: registers(dst_register),
        flag_dst: if definition.signature.has_flag { SCC } else { SINK },
        extra,
    })
}

impl ScalarOp {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) -> Result<(), Unsupported> {
        let [a, b, c] = [self.sources[0].read(wave), self.sources[1].read(wave), self.sources[2].read(wave)];
        let mode = Mode(wave.scalar(MODE));
        let run = &*self.definition.run;
        let (value, flag) = if mode.is_ieee() {
            self.site.call(
                #[inline(always)]
                || run(a, b, c, 0),
            )
        } else {
            self.under(mode, [a, b, c, 0])?
        };
        wave.set_scalar(self.flag_dst, flag.into());
        let mut write = |[low, high]: [u8; 2], value: u64| {
            wave.set_scalar(low, value as u32);
            wave.set_scalar(high, (value >> 32) as u32);
        };
        write(self.dst, value);
        match self.extra {
            Some(Extra::OldExec(register)) => write(register, b),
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
        let (value, flag) = (definition.run)(inputs[0], inputs[1], inputs[2], inputs[3]);
        Ok((mode.output(output, value), flag))
    }
}
