//! Turns a typed closure over one lane into something that the executors can call.

use half::f16;

use super::{float16, nan};
use crate::lanes::{ROW_LANES, Row};
use crate::simd::{RowLoop, Simd};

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
    pub fn has_floats(&self) -> bool {
        self.inputs.iter().chain(&self.value).any(|kind| kind.is_float())
    }

    #[inline(always)]
    fn of<Shape, F: Function<Shape>>(_: &F) -> Self {
        Self { inputs: F::INPUTS, value: F::Outcome::VALUE, has_flag: F::Outcome::HAS_FLAG }
    }
}

/// The rows that hold the low and the high word of each input, and of the result.
#[derive(Clone, Copy, Default)]
pub struct Operands {
    pub inputs: [[u16; 2]; MOST_INPUTS],
    pub output: [u16; 2],
}

pub struct Definition<Run: ?Sized> {
    pub signature: Signature,
    pub run: Box<Run>,
    /// Each bit of the result depends only on that bit of two sources, and any flag says that it is not zero.
    pub is_bitwise: bool,
}

pub type Scalar = Definition<ScalarRun>;
pub type Vector = Definition<VectorRun>;
pub type ScalarRun = dyn Fn(u64, u64, u64, u64) -> (u64, bool) + Send + Sync;
/// Writes the result in the given lanes, and gives every lane's flag.
pub type VectorRun = RowLoop<Operands>;

pub fn scalar<Shape>(function: impl Function<Shape>) -> Scalar {
    let run = move |a, b, c, d| function.apply([a, b, c, d]);
    Definition { signature: Signature::of(&function), run: Box::new(run), is_bitwise: false }
}

pub fn vector<Shape>(function: impl Function<Shape>, subtrahend: Option<u8>, simd: Simd) -> Vector {
    let run = simd.boxed(
        #[inline(always)]
        move |rows, operands, lanes| {
            over_row(Signature::of(&function), applier(function), subtrahend, rows, operands, lanes)
        },
    );
    let run = run.unwrap_or_else(|| lane_by_lane(scalar(function), subtrahend));
    Definition { signature: Signature::of(&function), run, is_bitwise: false }
}

/// One loop that serves any definition, with a call for each lane.
fn lane_by_lane(Scalar { signature, run, .. }: Scalar, subtrahend: Option<u8>) -> Box<VectorRun> {
    Box::new(move |rows, operands, lanes| {
        over_row(signature, |[a, b, c, d]| run(a, b, c, d), subtrahend, rows, operands, lanes)
    })
}

/// Tries `quick` first, which gives NaN where it does not know the definition's value.
/// It may take and give f32 in place of f16, since the host converts whole rows quickly.
pub fn with_shortcut<Shape, F: Function<Shape>>(definition: Vector, quick: F, simd: Simd) -> Vector {
    let (exact, Signature { inputs, value, .. }) = (definition.run, definition.signature);
    let (widens, narrows) = (inputs != F::INPUTS, value != F::Outcome::VALUE);
    let run = simd.boxed(
        #[inline(always)]
        move |rows, operands, lanes| {
            let kind = const { F::Outcome::VALUE.expect("a shortcut gives a float") };
            let ([mut low, high], widened) = (sources(F::INPUTS, rows, operands), &mut [None; MOST_INPUTS]);
            if F::INPUTS[0] == Type::F32 && widens {
                for (row, widened) in low.iter_mut().zip(widened).take(F::INPUTS.len()) {
                    *row = widened.insert(float16::widen_row(row, simd));
                }
            }
            let (mut words, flags) = evaluate(applier(quick), F::Outcome::HAS_FLAG, [low, high]);
            if nan::may_be_among(kind, &words) && nan::may_be_in_lanes(kind, words, lanes) {
                return exact(rows, operands, lanes);
            }
            if kind == Type::F32 && narrows {
                words[0] = float16::narrow_row(&words[0], simd);
            }
            write(kind, &words, rows, operands, lanes);
            flags
        },
    );
    Definition { run: run.expect("only a wide table takes shortcuts"), ..definition }
}

trait Apply: Fn([u64; MOST_INPUTS]) -> (u64, bool) {}

impl<F: Fn([u64; MOST_INPUTS]) -> (u64, bool)> Apply for F {}

#[inline(always)]
fn applier<Shape>(function: impl Function<Shape>) -> impl Apply {
    #[inline(always)]
    move |inputs| function.apply(inputs)
}

#[inline(always)]
fn over_row(
    Signature { inputs, value, has_flag }: Signature,
    apply: impl Apply,
    subtrahend: Option<u8>,
    rows: &mut [Row],
    operands: &Operands,
    lanes: u32,
) -> u32 {
    let (mut words, flags) = evaluate(apply, has_flag, sources(inputs, rows, operands));
    if let Some(kind) = value {
        if nan::may_be_among(kind, &words) {
            words = nan::settle(kind, inputs, subtrahend, rows, operands, words);
        }
        write(kind, &words, rows, operands, lanes);
    }
    flags
}

/// The low and the high words of each input.
type Sources<'a> = [[&'a Row; MOST_INPUTS]; 2];

#[inline(always)]
fn sources<'a>(inputs: &[Type], rows: &'a [Row], operands: &Operands) -> Sources<'a> {
    let word = |input: usize, word: usize| match inputs.get(input) {
        Some(kind) if word == 0 || kind.bits() == 64 => &rows[usize::from(operands.inputs[input][word])],
        _ => &Row::ZERO,
    };
    [[word(0, 0), word(1, 0), word(2, 0), word(3, 0)], [word(0, 1), word(1, 1), word(2, 1), word(3, 1)]]
}

/// The low and the high words of every lane's result, and their flags.
#[inline(always)]
fn evaluate(apply: impl Apply, has_flag: bool, [low, high]: Sources) -> ([Row; 2], u32) {
    // Local rows show LLVM that the results do not overlap the inputs.
    let (mut words, mut flags) = ([Row::ZERO; 2], 0);
    for lane in 0..ROW_LANES {
        let input = |index: usize| u64::from(low[index].0[lane]) | u64::from(high[index].0[lane]) << 32;
        let (value, flag) = apply([input(0), input(1), input(2), input(3)]);
        words[0].0[lane] = value as u32;
        words[1].0[lane] = (value >> 32) as u32;
        flags |= u32::from(flag) << lane;
    }
    (words, if has_flag { flags } else { 0 })
}

#[inline(always)]
fn write(kind: Type, words: &[Row; 2], rows: &mut [Row], operands: &Operands, lanes: u32) {
    rows[usize::from(operands.output[0])].merge(&words[0], lanes, u32::MAX);
    if kind.bits() == 64 {
        rows[usize::from(operands.output[1])].merge(&words[1], lanes, u32::MAX);
    }
}
