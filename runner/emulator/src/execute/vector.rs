//! Executes vector ALU instructions, a row of 32 lanes at a time.

use gfxmatrix_isa::sgpr;
use half::f16;

use super::Unsupported;
use super::dpp::DppOp;
use super::operand::Uniform;
use crate::lanes::{self, ROW_LANES, Row, low_bits};
use crate::semantics::float::{Float, Mode, scale_and_clamp};
use crate::semantics::{self, Lane, Operands, Type};
use crate::wave::{MODE, RESULT_ROWS, Wave};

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
    pub fn run(&self, wave: &mut Wave) -> Result<(), Unsupported> {
        let enabled = match (&self.dpp, self.parts[0].dst) {
            (Some(dpp), _) => dpp.gather(wave),
            (None, Destination::Scalar(_)) => 1,
            (None, _) => wave.exec(),
        };
        let mut flags = 0;
        for (half, lanes) in lanes::rows(enabled) {
            for (part, results) in self.parts.iter().zip(RESULT_ROWS) {
                flags |= u64::from(part.compute(wave, half, results)? & lanes) << (ROW_LANES * half);
            }
            for (part, results) in self.parts.iter().zip(RESULT_ROWS) {
                part.dst.write(wave, half, lanes, results);
            }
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

fn result_rows<'a>(rows: &'a mut [Row], operands: &Operands) -> &'a mut [Row; 2] {
    rows[operands.output[0].into()..].first_chunk_mut().expect("every wave has the result rows")
}

impl Part {
    /// Gives the flags.
    #[inline(always)]
    fn compute(&self, wave: &mut Wave, half: usize, results: [usize; 2]) -> Result<u32, Unsupported> {
        let mut operands = Operands { output: results.map(|row| row as u16), ..Operands::default() };
        for (index, (source, rows)) in self.sources.iter().zip(&mut operands.inputs).enumerate() {
            *rows = source.prepare(wave, half, 2 * index).map(|row| row as u16);
        }
        let mode = Mode(wave.scalar(MODE));
        let flags = if mode.is_ieee() {
            (self.definition.run)(&mut wave.rows, &operands, u32::MAX)
        } else {
            self.compute_under(mode, &mut wave.rows, operands)?
        };
        if self.output != Output::default() {
            self.finish(result_rows(&mut wave.rows, &operands));
        }
        Ok(flags)
    }

    fn result_type(&self) -> Type {
        self.definition.signature.value.unwrap_or(Type::Flag)
    }

    #[inline(never)]
    fn compute_under(
        &self,
        mode: Mode,
        rows: &mut [Row],
        mut operands: Operands,
    ) -> Result<u32, Unsupported> {
        let inputs = &mut operands.inputs;
        let mut definition = self.definition;
        if let Some(direction) = mode.direction(self.result_type()) {
            definition = self.directed.ok_or_else(Unsupported::directed_rounding)?;
            let spare = 2 * self.sources.len();
            (rows[spare], inputs[self.sources.len()]) = (Row::splat(direction), [spare as u16; 2]);
        }
        // Classifying a float is the one float operation that sees denormals in every mode.
        let classifies = matches!(self.definition.signature.inputs, [_, Type::B16 | Type::B32])
            && self.result_type() == Type::Flag;
        for (index, (source, input)) in self.sources.iter().zip(inputs).enumerate() {
            if source.kind.is_float() && !classifies {
                let mut words = input.map(|row| rows[usize::from(row)]);
                change_values(&mut words, |raw| mode.input(source.kind, raw));
                *input = [2 * index as u16, 2 * index as u16 + 1];
                rows[2 * index..][..2].copy_from_slice(&words);
            }
        }
        let flags = (definition.run)(rows, &operands, u32::MAX);
        change_values(result_rows(rows, &operands), |raw| mode.output(self.result_type(), raw));
        Ok(flags)
    }

    #[inline(always)]
    fn finish(&self, results: &mut [Row; 2]) {
        let Output { omod, clamp, to_half, field } = self.output;
        if omod != 0 || clamp {
            change_values(results, |raw| scale_and_clamp(self.result_type(), raw, omod, clamp));
        }
        if to_half {
            results[0].update(|word| f16::from_f32(f32::from_bits(word)).to_bits().into());
        }
        if let Some(field) = field {
            results[0].update(|word| field.place(word));
        }
    }
}

impl Source {
    /// The first rows of its low and its high word, if it is a register. A narrow source has one twice.
    #[inline(always)]
    pub fn rows(&self, halves: usize) -> Option<[usize; 2]> {
        let Origin::Rows(first) = self.origin else { return None };
        Some([first, first + if self.kind.bits() == 64 { halves } else { 0 }])
    }

    /// Gives the rows that hold this source's value, which are `spare` and the next if it needs work.
    #[inline(always)]
    fn prepare(&self, wave: &mut Wave, half: usize, spare: usize) -> [usize; 2] {
        if let Some(rows) = self.rows(wave.halves).filter(|_| self.input == Input::default()) {
            return rows.map(|row| row + half);
        }
        let wide = self.kind.bits() == 64;
        match self.origin {
            Origin::Rows(first) => {
                wave.rows[spare] = wave.rows[first + half];
                if wide {
                    wave.rows[spare + 1] = wave.rows[first + wave.halves + half];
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
    /// The first rows of its low and its high word, if it is whole vector registers. Row 0 is no register's.
    pub fn rows(self, halves: usize) -> Option<[usize; 2]> {
        match self {
            Self::None => Some([0; 2]),
            Self::Word { row, bits: u32::MAX } => Some([row; 2]),
            Self::Pair { row } => Some([row, row + halves]),
            Self::Word { .. } | Self::Scalar(_) => None,
        }
    }

    #[inline(always)]
    fn write(self, wave: &mut Wave, half: usize, lanes: u32, results: [usize; 2]) {
        let low = wave.rows[results[0]];
        match self {
            Self::None => {}
            Self::Word { row, bits } => wave.rows[row + half].merge(&low, lanes, bits),
            Self::Pair { row } => {
                let high = wave.rows[results[1]];
                wave.rows[row + half].merge(&low, lanes, u32::MAX);
                wave.rows[row + wave.halves + half].merge(&high, lanes, u32::MAX);
            }
            Self::Scalar(register) => wave.set_scalar(register, low.0[0]),
        }
    }
}

fn change_values([low, high]: &mut [Row; 2], change: impl Fn(u64) -> u64) {
    for (low, high) in low.0.iter_mut().zip(&mut high.0) {
        let value = change(u64::from(*low) | u64::from(*high) << 32);
        (*low, *high) = (value as u32, (value >> 32) as u32);
    }
}
