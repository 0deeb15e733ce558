//! Executes vector ALU instructions, a row of 32 lanes at a time.

use gfxmatrix_isa::sgpr;
use half::f16;

use super::Unsupported;
use super::dpp::DppOp;
use super::operand::Uniform;
use crate::lanes::{ROW_LANES, Row, low_bits};
use crate::semantics::float::{Float, Mode, scale_and_clamp};
use crate::semantics::{self, InputRows, Lane, Results, Type};
use crate::wave::{MODE, Wave};

pub struct VectorOp {
    /// Packed and dual-issue instructions have two parts. Both read before either writes.
    pub parts: Vec<Part>,
    pub dpp: Option<DppOp>,
    pub mask_dst: Option<u8>,
    pub writes_exec: bool,
}

pub struct Part {
    pub definition: &'static semantics::Vector,
    pub directed: Option<&'static semantics::Vector>,
    pub sources: Vec<Source>,
    pub output: Output,
    pub dst: Destination,
}

#[derive(Clone, Copy)]
pub enum Origin {
    /// A register's first row.
    Rows(usize),
    Uniform(Uniform),
    /// One bit for each lane.
    Mask(Uniform),
    LaneNumber,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    pub kind: Type,
    pub input: Input,
}

/// What happens to a source before the operation sees it, in this order.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Input {
    pub field: Option<Field>,
    pub from_half: bool,
    pub abs: bool,
    pub neg: bool,
}

/// What happens to a result before it is written, in this order.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Output {
    pub omod: u8,
    pub clamp: bool,
    pub to_half: bool,
    pub field: Option<Field>,
}

/// Part of a word.
#[derive(Clone, Copy, PartialEq)]
pub struct Field {
    pub low: u32,
    pub bits: u32,
    pub signed: bool,
}

impl Field {
    pub fn half(high: bool) -> Self {
        Self { low: 16 * u32::from(high), bits: 16, signed: false }
    }

    pub fn mask(self) -> u32 {
        (low_bits(self.bits) as u32) << self.low
    }

    #[inline(always)]
    fn extend(self, aligned_to_top: u32, shift: u32) -> u32 {
        if self.signed { (aligned_to_top as i32 >> shift) as u32 } else { aligned_to_top >> shift }
    }

    #[inline(always)]
    fn extract(self, word: u32) -> u32 {
        self.extend(word << (32 - self.low - self.bits), 32 - self.bits)
    }

    #[inline(always)]
    fn place(self, value: u32) -> u32 {
        self.extend(value << (32 - self.bits), 32 - self.low - self.bits)
    }
}

#[derive(Clone, Copy)]
pub enum Destination {
    None,
    /// Only `bits` of the word change.
    Word {
        row: usize,
        bits: u32,
    },
    Pair {
        row: usize,
    },
    /// The instruction runs once, whatever EXEC is.
    Scalar(u8),
}

impl VectorOp {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, results: &mut [Results; 2]) -> Result<(), Unsupported> {
        let enabled = match (&self.dpp, self.parts[0].dst) {
            (Some(dpp), _) => dpp.gather(wave),
            (None, Destination::Scalar(_)) => 1,
            (None, _) => wave.exec(),
        };
        let mut flags = 0;
        for half in 0..wave.halves {
            let lanes = (enabled >> (ROW_LANES * half)) as u32;
            if lanes == 0 {
                continue;
            }
            for (part, results) in self.parts.iter().zip(&mut *results) {
                part.compute(wave, half, results)?;
            }
            for (part, results) in self.parts.iter().zip(&*results) {
                part.dst.write(wave, half, lanes, results);
            }
            flags |= u64::from(results[0].flags & lanes) << (ROW_LANES * half);
        }
        if let Some(register) = self.mask_dst {
            wave.set_mask(register, flags);
        }
        if self.writes_exec {
            wave.set_mask(sgpr::EXEC, flags);
        }
        Ok(())
    }
}

impl Part {
    #[inline(always)]
    fn compute(&self, wave: &mut Wave, half: usize, results: &mut Results) -> Result<(), Unsupported> {
        let mut inputs = InputRows::default();
        for (index, (source, rows)) in self.sources.iter().zip(&mut inputs).enumerate() {
            *rows = source.prepare(wave, half, 2 * index);
        }
        let mode = Mode(wave.scalar(MODE));
        if mode.is_ieee() {
            (self.definition.run)(&wave.rows, &inputs, results);
        } else {
            self.compute_under(mode, &mut wave.rows, inputs, results)?;
        }
        if self.output != Output::default() {
            self.finish(results);
        }
        Ok(())
    }

    fn result_type(&self) -> Type {
        self.definition.signature.value.unwrap_or(Type::Flag)
    }

    #[inline(never)]
    fn compute_under(
        &self,
        mode: Mode,
        rows: &mut [Row],
        mut inputs: InputRows,
        results: &mut Results,
    ) -> Result<(), Unsupported> {
        let mut definition = self.definition;
        if let Some(direction) = mode.direction(self.result_type()) {
            definition = self.directed.ok_or_else(Unsupported::directed_rounding)?;
            let spare = 2 * self.sources.len();
            (rows[spare], inputs[self.sources.len()]) = (Row::splat(direction), [spare; 2]);
        }
        // Classifying a float is the one float operation that sees denormals in every mode.
        let classifies = matches!(self.definition.signature.inputs, [_, Type::B16 | Type::B32])
            && self.result_type() == Type::Flag;
        for (index, (source, input)) in self.sources.iter().zip(&mut inputs).enumerate() {
            if source.kind.is_float() && !classifies {
                let mut words = [rows[input[0]], rows[input[if source.kind == Type::F64 { 1 } else { 0 }]]];
                change_values(&mut words, |raw| mode.input(source.kind, raw));
                *input = [2 * index, 2 * index + 1];
                rows[2 * index..][..2].copy_from_slice(&words);
            }
        }
        (definition.run)(rows, &inputs, results);
        change_values(&mut results.words, |raw| mode.output(self.result_type(), raw));
        Ok(())
    }

    #[inline(always)]
    fn finish(&self, results: &mut Results) {
        let Output { omod, clamp, to_half, field } = self.output;
        if omod != 0 || clamp {
            change_values(&mut results.words, |raw| scale_and_clamp(self.result_type(), raw, omod, clamp));
        }
        if to_half {
            results.words[0].update(|word| f16::from_f32(f32::from_bits(word)).to_bits().into());
        }
        if let Some(field) = field {
            results.words[0].update(|word| field.place(word));
        }
    }
}

impl Source {
    /// Gives the rows that hold this source's value, which are `spare` and the next if it needs work.
    #[inline(always)]
    fn prepare(&self, wave: &mut Wave, half: usize, spare: usize) -> [usize; 2] {
        let wide = self.kind.bits() == 64;
        match self.origin {
            Origin::Rows(first) => {
                let rows = [first + half, first + wave.halves + half];
                if self.input == Input::default() {
                    return rows;
                }
                wave.rows[spare] = wave.rows[rows[0]];
                if wide {
                    wave.rows[spare + 1] = wave.rows[rows[1]];
                }
            }
            Origin::Uniform(uniform) => {
                let value = uniform.read(wave);
                wave.rows[spare] = Row::splat(value as u32);
                if wide {
                    wave.rows[spare + 1] = Row::splat((value >> 32) as u32);
                }
            }
            Origin::Mask(mask) => {
                wave.rows[spare] = Row::spread((mask.read(wave) >> (ROW_LANES * half)) as u32)
            }
            Origin::LaneNumber => {
                wave.rows[spare] = Row(std::array::from_fn(|lane| (ROW_LANES * half + lane) as u32))
            }
        }
        let Input { field, from_half, abs, neg } = self.input;
        if let Some(field) = field {
            wave.rows[spare].update(|word| field.extract(word));
        }
        if from_half {
            wave.rows[spare].update(|word| (f16::from_raw(word.into()).wide() as f32).to_bits());
        }
        if abs || neg {
            let sign = 1 << ((self.kind.bits() - 1) % 32);
            let (clear, flip) = (if abs { sign } else { 0 }, if neg { sign } else { 0 });
            wave.rows[spare + usize::from(wide)].update(|word| word & !clear ^ flip);
        }
        [spare, spare + 1]
    }
}

impl Destination {
    #[inline(always)]
    fn write(self, wave: &mut Wave, half: usize, lanes: u32, results: &Results) {
        match self {
            Self::None => {}
            Self::Word { row, bits } => wave.rows[row + half].merge(&results.words[0], lanes, bits),
            Self::Pair { row } => {
                wave.rows[row + half].merge(&results.words[0], lanes, u32::MAX);
                wave.rows[row + wave.halves + half].merge(&results.words[1], lanes, u32::MAX);
            }
            Self::Scalar(register) => wave.set_scalar(register, results.words[0].0[0]),
        }
    }
}

fn change_values([low, high]: &mut [Row; 2], change: impl Fn(u64) -> u64) {
    for (low, high) in low.0.iter_mut().zip(&mut high.0) {
        let value = change(u64::from(*low) | u64::from(*high) << 32);
        (*low, *high) = (value as u32, (value >> 32) as u32);
    }
}
