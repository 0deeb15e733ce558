//! Turns a typed closure over one lane into something that the executors can call.

use half::f16;

use super::nan;
use crate::lanes::{ROW_LANES, Row};
use crate::simd::Simd;

pub const MOST_INPUTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// One bit: SCC, or a lane's bit of a mask.
    Flag,
    B16,
    F16,
    B32,
    F32,
    B64,
    /// Apart from `B64` because its literals are sign-extended.
    I64,
    F64,
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Self::Flag => 1,
            Self::B16 | Self::F16 => 16,
            Self::B32 | Self::F32 => 32,
            Self::B64 | Self::I64 | Self::F64 => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

/// A value in one lane.
pub trait Lane: Copy + Send + Sync + 'static {
    const TYPE: Type;
    fn from_raw(raw: u64) -> Self;
    /// Zero-extended.
    fn raw(self) -> u64;
}

/// What an instruction produces: a value, a flag, or both.
pub trait Outcome {
    const VALUE: Option<Type>;
    const HAS_FLAG: bool;
    fn split(self) -> (u64, bool);
}

macro_rules! values {
    ($($rust:ty: $kind:ident in $unsigned:ty),*) => {$(
        impl Lane for $rust {
            const TYPE: Type = Type::$kind;
            #[inline(always)]
            fn from_raw(raw: u64) -> Self {
                Self::from_ne_bytes((raw as $unsigned).to_ne_bytes())
            }
            #[inline(always)]
            fn raw(self) -> u64 {
                <$unsigned>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}

values!(u16: B16 in u16, i16: B16 in u16, f16: F16 in u16);
values!(u32: B32 in u32, i32: B32 in u32, f32: F32 in u32);
values!(u64: B64 in u64, i64: I64 in u64, f64: F64 in u64);

impl Lane for bool {
    const TYPE: Type = Type::Flag;
    #[inline(always)]
    fn from_raw(raw: u64) -> Self {
        raw != 0
    }
    #[inline(always)]
    fn raw(self) -> u64 {
        self.into()
    }
}

impl<T: Lane> Outcome for T {
    const VALUE: Option<Type> = if Self::HAS_FLAG { None } else { Some(T::TYPE) };
    const HAS_FLAG: bool = matches!(T::TYPE, Type::Flag);
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.raw(), self.raw() != 0)
    }
}

impl<T: Lane> Outcome for (T, bool) {
    const VALUE: Option<Type> = Some(T::TYPE);
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.0.raw(), self.1)
    }
}

/// A closure of one to four lane values. `Shape` only keeps the implementations apart.
pub trait Function<Shape>: Copy + Send + Sync + 'static {
    const INPUTS: &'static [Type];
    type Outcome: Outcome;
    fn apply(&self, inputs: [u64; MOST_INPUTS]) -> (u64, bool);
}

macro_rules! function_of {
    ($($input:ident $index:tt),*) => {
        impl<$($input: Lane,)* R: Outcome, F> Function<fn($($input),*) -> R> for F
        where
            F: Fn($($input),*) -> R + Copy + Send + Sync + 'static,
        {
            const INPUTS: &'static [Type] = &[$($input::TYPE),*];
            type Outcome = R;
            #[inline(always)]
            fn apply(&self, inputs: [u64; MOST_INPUTS]) -> (u64, bool) {
                self($($input::from_raw(inputs[$index])),*).split()
            }
        }
    };
}

function_of!(A 0);
function_of!(A 0, B 1);
function_of!(A 0, B 1, C 2);
function_of!(A 0, B 1, C 2, D 3);

#[derive(Clone, Copy)]
pub struct Signature {
    pub inputs: &'static [Type],
    pub value: Option<Type>,
    pub has_flag: bool,
}

impl Signature {
    fn of<Shape, F: Function<Shape>>(_: &F) -> Self {
        Self { inputs: F::INPUTS, value: F::Outcome::VALUE, has_flag: F::Outcome::HAS_FLAG }
    }
}

/// For each input, the rows that hold its low and its high word.
pub type InputRows = [[usize; 2]; MOST_INPUTS];

pub struct Results {
    /// The low and the high word.
    pub words: [Row; 2],
    pub flags: u32,
}

impl Results {
    pub const EMPTY: Self = Self { words: [Row::ZERO; 2], flags: 0 };
}

pub struct Definition<Run: ?Sized> {
    pub signature: Signature,
    pub run: Box<Run>,
}

pub type Scalar = Definition<dyn Fn([u64; MOST_INPUTS]) -> (u64, bool) + Send + Sync>;
pub type Vector = Definition<dyn Fn(&[Row], &InputRows, &mut Results) + Send + Sync>;

pub fn scalar<Shape>(function: impl Function<Shape>) -> Scalar {
    Definition { signature: Signature::of(&function), run: Box::new(move |inputs| function.apply(inputs)) }
}

pub fn vector<Shape>(function: impl Function<Shape>, simd: Simd) -> Vector {
    let run = move |rows: &[Row], inputs: &InputRows, results: &mut Results| {
        simd.call(
            #[inline(always)]
            || over_row(function, rows, inputs, results),
        );
    };
    Definition { signature: Signature::of(&function), run: Box::new(run) }
}

#[inline(always)]
fn over_row<Shape, F: Function<Shape>>(function: F, rows: &[Row], inputs: &InputRows, results: &mut Results) {
    let word = |input: usize, word: usize| match F::INPUTS.get(input) {
        Some(kind) if word == 0 || kind.bits() == 64 => &rows[inputs[input][word]],
        _ => &Row::ZERO,
    };
    let low = [word(0, 0), word(1, 0), word(2, 0), word(3, 0)];
    let high = [word(0, 1), word(1, 1), word(2, 1), word(3, 1)];
    // Local rows show LLVM that the results do not overlap the inputs.
    let (mut words, mut flags) = ([Row::ZERO; 2], 0);
    for lane in 0..ROW_LANES {
        let input = |index: usize| u64::from(low[index].0[lane]) | u64::from(high[index].0[lane]) << 32;
        let (value, flag) = function.apply([input(0), input(1), input(2), input(3)]);
        words[0].0[lane] = value as u32;
        words[1].0[lane] = (value >> 32) as u32;
        flags |= u32::from(flag) << lane;
    }
    if let Some(kind) = F::Outcome::VALUE {
        results.words[0] = words[0];
        if kind.bits() == 64 {
            results.words[1] = words[1];
        }
        if nan::may_be_among(kind, &words) {
            nan::settle(kind, F::INPUTS, rows, inputs, &mut results.words);
        }
    }
    if F::Outcome::HAS_FLAG {
        results.flags = flags;
    }
}
