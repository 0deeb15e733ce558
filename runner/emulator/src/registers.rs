//! Sets of registers, which tell the checks what an instruction reads and writes.

use gfxmatrix_isa::{Capabilities, FIRST_AGPR, Operand, Value, sgpr};

use crate::lanes;

/// The SGPRs and the state that follows them, without the sink.
const SCALARS: usize = 192;
/// Four banks of vector registers, and room for a range that starts at the last of them.
const VECTORS: usize = 1088;
const REGISTER_COUNT: usize = SCALARS + VECTORS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Scalar(u8),
    Vector(u16),
}

impl Register {
    pub fn index(self) -> usize {
        match self {
            Self::Scalar(number) => number.into(),
            Self::Vector(number) => SCALARS + usize::from(number),
        }
    }

    fn at(index: usize) -> Self {
        index.checked_sub(SCALARS).map_or(Self::Scalar(index as u8), |number| Self::Vector(number as u16))
    }

    pub fn name(self, has: &Capabilities) -> String {
        match self {
            Self::Scalar(number) => format!("s{number}"),
            Self::Vector(number @ FIRST_AGPR..) if !has.register_banks => format!("a{}", number - FIRST_AGPR),
            Self::Vector(number) => format!("v{number}"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegisterSet([u64; REGISTER_COUNT / 64]);

impl RegisterSet {
    pub fn of<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> Self {
        let mut set = Self::default();
        operands.into_iter().for_each(|operand| set.add_operand(operand));
        set
    }

    pub fn add(&mut self, register: Register) {
        self.0[register.index() / 64] |= 1 << (register.index() % 64);
    }

    pub fn remove(&mut self, register: Register) {
        self.0[register.index() / 64] &= !(1 << (register.index() % 64));
    }

    pub fn contains(&self, register: Register) -> bool {
        self.0[register.index() / 64] >> (register.index() % 64) & 1 != 0
    }

    pub fn add_scalars(&mut self, first: u8, words: u8) {
        let numbers = (0..words).map(|word| first.wrapping_add(word));
        numbers
            .filter(|number| usize::from(*number) < SCALARS)
            .for_each(|number| self.add(Register::Scalar(number)));
    }

    pub fn add_operand(&mut self, operand: &Operand) {
        match operand.value {
            Value::Sgpr(sgpr::NULL) => {}
            Value::Sgpr(first) => self.add_scalars(first, operand.words),
            Value::Scc => self.add_scalars(crate::wave::SCC, 1),
            Value::Vgpr(first) => {
                (first..first + u16::from(operand.words)).for_each(|n| self.add(Register::Vector(n)))
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn union(&self, other: &Self) -> Self {
        let mut both = *self;
        both.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
        both
    }

    #[inline(always)]
    pub fn intersection(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    /// With `others` added, or else taken out.
    pub fn with(&self, others: &Self, adds: bool) -> Self {
        if adds {
            self.union(others)
        } else {
            Self(std::array::from_fn(|word| self.0[word] & !others.0[word]))
        }
    }

    #[inline(always)]
    pub fn meets(&self, other: &Self) -> bool {
        !self.intersection(other).is_empty()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Register> {
        (0..)
            .zip(self.0)
            .flat_map(|(word, bits)| lanes::each(bits).map(move |bit| Register::at(word * 64 + bit)))
    }

    /// How many vector registers a wave needs for this set.
    pub fn vector_count(&self) -> u16 {
        match self.iter().last() {
            Some(Register::Vector(last)) => last + 1,
            _ => 0,
        }
    }
}
