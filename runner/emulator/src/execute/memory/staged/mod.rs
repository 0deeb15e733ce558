//! Memory instructions that do more than move each lane's bytes to or from its own registers. Their data passes
//! through a stage, where it is rearranged, converted or sent on to another space.

mod bvh_stack;
mod formats;
mod formatted;
mod image;
mod lowering;
mod sampler;
mod stage;
mod tensor;
mod texels;
mod transpose;

use gfxmatrix_isa::sgpr;

pub use formats::{Format, Number};
pub use image::{Geometry, Image};
pub use lowering::lower;
pub use sampler::{Edge, Sampler};

use super::address::Addressing;
use super::routes::Range;
use super::transfer::Execution;
use super::{Counter, Observer, Policy, Space, Spaces, Transfer};
use crate::execute::Stop;
use crate::execute::operand::Uniform;
use crate::lanes::{self, low_bits};
use crate::registers::RegisterSet;
use crate::semantics::atomic::Update;
use crate::wave::Wave;
use bvh_stack::BvhStack;
use formatted::Formatted;
use stage::{Span, Stage, Words};
use tensor::Tensor;
use texels::Texels;
use transpose::Transpose;

/// No processor has an LDS this large. Compilers switch off a lane of an asynchronous copy with such an address.
const BEYOND_ANY_LDS: u32 = 1 << 20;

pub struct StagedOp {
    work: Work,
    policy: Policy,
    pub counter: Counter,
    pub writes_global: bool,
    /// The registers that decide where it goes.
    pub addresses: RegisterSet,
}

enum Source {
    Plain { addressing: Addressing, bytes: usize, signed: bool },
    Formatted(Formatted),
}

enum Work {
    /// Lanes follow one another in LDS, from the address in M0.
    ToLds {
        source: Source,
        offset: u64,
        m0_bits: u32,
    },
    /// Each lane has its own LDS address.
    Copy {
        addressing: Addressing,
        bytes: usize,
        lds: i32,
        offset: u64,
        loads: bool,
    },
    FormattedLoad {
        formatted: Formatted,
        dst: i32,
        keeps_the_rest: bool,
    },
    FormattedStore {
        formatted: Formatted,
        data: i32,
    },
    /// Those of 32 registers whose bits are set in M0.
    Block {
        addressing: Addressing,
        first: i32,
        loads: bool,
    },
    /// The scalar offset counts 64 bytes.
    ScalarScratch {
        base: Uniform,
        scalar_offset: Uniform,
        offset: u64,
        first: i32,
        count: u32,
        loads: bool,
    },
    /// Adds or takes away the number of active lanes, once.
    Count {
        address: u64,
        m0_bits: u32,
        step: i32,
        dst: i32,
    },
    ExchangeTwo {
        address: i32,
        offsets: [u64; 2],
        data: [i32; 2],
        words: usize,
        dst: i32,
    },
    /// An atomic whose operand is in LDS too.
    FromLds {
        address: i32,
        offset: u16,
        bytes: usize,
        update: Update,
    },
    /// Arrives at an LDS barrier once the wave's asynchronous loads are done.
    Arrive {
        address: i32,
        offset: u64,
    },
    Transpose(Transpose),
    Tensor(Tensor),
    BvhStack(BvhStack),
    Texels(Texels),
}

impl StagedOp {
    /// Main loops are made of these. They change no global memory, and make no atomics.
    pub fn is_common(&self) -> bool {
        match self.work {
            Work::ToLds { .. } | Work::Transpose(_) | Work::FormattedLoad { .. } | Work::BvhStack(_) => true,
            Work::Copy { loads, .. } => loads,
            Work::Texels(_) => !self.writes_global,
            _ => false,
        }
    }

    /// It uses LDS until its wave has waited for it.
    pub fn is_transfer(&self) -> bool {
        self.policy.background.is_some()
    }

    #[inline(never)]
    pub fn run<O: Observer>(
        &self,
        wave: &mut Wave,
        spaces: &mut Spaces,
        transfer: &mut Transfer,
        observer: Option<&mut O>,
    ) -> Result<(), Stop> {
        let execution = Execution { wave, spaces, transfer, observer, range: Range::Unlimited };
        self.work.run(&mut Stage { execution, policy: self.policy })
    }
}

impl Source {
    /// Gives whole words, and how many bytes they are.
    fn load<O: Observer>(&self, stage: &mut Stage<O>) -> Result<(Words, usize), Stop> {
        match self {
            Self::Formatted(formatted) => Ok((formatted.load(stage)?, 4)),
            Self::Plain { addressing, bytes, signed } => {
                let span = stage.aim(addressing, *bytes)?;
                let mut words = stage.load(span)?;
                if *signed {
                    let unused = 32 - 8 * bytes;
                    let rows = words.values.0[0].iter_mut().chain(&mut words.undefined.0[0]);
                    rows.for_each(|row| row.update(|word| ((word << unused) as i32 >> unused) as u32));
                }
                Ok((words, *bytes.max(&4)))
            }
        }
    }
}

impl Work {
    fn run<O: Observer>(&self, stage: &mut Stage<O>) -> Result<(), Stop> {
        let (exec, m0) = (stage.wave().exec(), u64::from(stage.wave().scalar(sgpr::M0)));
        let lane_address = |stage: &Stage<O>, register, lane| u64::from(stage.wave().vector(register, lane));
        match *self {
            Self::ToLds { ref source, offset, m0_bits } => {
                let (words, bytes) = source.load(stage)?;
                // Three words take the room of four.
                let (first, step) =
                    ((m0 & low_bits(m0_bits)).wrapping_add(offset), bytes.next_power_of_two());
                let span = Span::new(Space::Lds, exec, bytes);
                stage.aim_at(span, |_, lane| first.wrapping_add((lane * step) as u64));
                stage.store(span, &words)?;
            }
            Self::Copy { ref addressing, bytes, lds, offset, loads } => {
                let address = |wave: &Wave, lane| wave.vector(lds, lane).wrapping_add(offset as u32);
                let is_on = |lane: &usize| address(stage.wave(), *lane) < BEYOND_ANY_LDS;
                let lanes = lanes::each(exec).filter(is_on).fold(0, |mask, lane| mask | 1 << lane);
                let aim = |stage: &mut Stage<O>, is_global: bool| match is_global {
                    true => stage.aim(addressing, bytes).map(|span| Span { lanes, ..span }),
                    false => Ok(stage.aim_at(Span::new(Space::Lds, lanes, bytes), |wave, lane| {
                        address(wave, lane).into()
                    })),
                };
                let from = aim(stage, loads)?;
                let words = stage.load(from)?;
                let to = aim(stage, !loads)?;
                stage.store(to, &words)?;
            }
            Self::FormattedLoad { ref formatted, dst, keeps_the_rest } => {
                let (mut words, count) = (formatted.load(stage)?, formatted.registers());
                if keeps_the_rest {
                    let old = stage.read(dst, count, exec);
                    for lane in lanes::each(exec) {
                        let (old, new) = (old.lane(lane), words.lane(lane));
                        words.set_lane(lane, [0, 1].map(|part| old[part] & !formatted.filled() | new[part]));
                    }
                }
                stage.write(dst, count, exec, &words);
            }
            Self::FormattedStore { ref formatted, data } => {
                let words = stage.read(data, formatted.registers(), exec);
                formatted.store(stage, words)?;
            }
            Self::Block { ref addressing, first, loads } => {
                let span = stage.aim(addressing, 4)?;
                let starts: Vec<_> = (0..stage.wave().size()).map(|lane| stage.address(lane)).collect();
                for number in lanes::each(m0) {
                    stage.aim_at(span, |_, lane| starts[lane].wrapping_add(4 * number as u64));
                    if loads {
                        let words = stage.load(span)?;
                        stage.write(first + number as i32, 1, exec, &words);
                    } else {
                        let words = stage.read(first + number as i32, 1, exec);
                        stage.store(span, &words)?;
                    }
                }
            }
            Self::ScalarScratch { base, scalar_offset, offset, first, count, loads } => {
                let wave = stage.wave();
                let start = base.read(wave).wrapping_add(64 * scalar_offset.read(wave)).wrapping_add(offset);
                scalar_scratch(stage, start & !3, first, count, loads)?;
            }
            Self::Count { address, m0_bits, step, dst } if exec != 0 => {
                let (address, change) = (address + (m0 & low_bits(m0_bits)), step * exec.count_ones() as i32);
                let old = stage.update(lanes::first(exec), address, 4, |[old, undefined]| {
                    [(old as u32).wrapping_add_signed(change).into(), undefined]
                })?;
                let mut words = Words::ZERO;
                lanes::each(exec).for_each(|lane| words.set_lane(lane, old));
                stage.write(dst, 1, exec, &words);
            }
            Self::Count { .. } => {}
            Self::ExchangeTwo { address, offsets, data, words, dst } => {
                let mut both = data.map(|register| stage.read(register, words, exec));
                for lane in lanes::each(exec) {
                    for (offset, data) in offsets.into_iter().zip(&mut both) {
                        let address = lane_address(stage, address, lane) + offset;
                        data.set_lane(lane, stage.update(lane, address, 4 * words, |_| data.lane(lane))?);
                    }
                }
                (dst..).step_by(words).zip(&both).for_each(|(dst, old)| stage.write(dst, words, exec, old));
            }
            Self::FromLds { address, offset, bytes, update } => {
                // The distance is 15 signed bits of words: the offset's, or the top of each lane's address.
                let places = |wave: &Wave, lane| match wave.vector(address, lane) {
                    own if offset >> 15 != 0 => (own & 0x1_ffff, own as i32 >> 17),
                    own => (own, i32::from((offset << 1) as i16 >> 1)),
                };
                let span = stage.aim_at(Span::new(Space::Lds, exec, bytes), |wave, lane| {
                    let (own, distance) = places(wave, lane);
                    own.wrapping_add_signed(4 * distance).into()
                });
                let operands = stage.load(span)?;
                for lane in lanes::each(exec) {
                    let [operand, also_undefined] = operands.lane(lane);
                    stage.update(lane, places(stage.wave(), lane).0.into(), bytes, |[old, undefined]| {
                        let new = |old: u128| update(old as u64, operand as u64, 0);
                        let kept = new(old & !undefined) ^ new(old | undefined);
                        [new(old).into(), also_undefined | u128::from(kept)]
                    })?;
                }
            }
            Self::Arrive { address, offset } => {
                for lane in lanes::each(exec) {
                    stage.arrive(Counter::AsyncLoads, lane, lane_address(stage, address, lane) + offset)?;
                }
            }
            Self::Transpose(ref transpose) => transpose.run(stage)?,
            Self::Tensor(ref tensor) => tensor.run(stage)?,
            Self::BvhStack(ref stack) => stack.run(stage)?,
            Self::Texels(ref texels) => texels.run(stage)?,
        }
        Ok(())
    }
}

/// A wave's scratch memory starts at address 0, and its lanes interleave word by word.
fn scalar_scratch<O: Observer>(
    stage: &mut Stage<O>,
    start: u64,
    first: i32,
    count: u32,
    loads: bool,
) -> Result<(), Stop> {
    let size = stage.wave().size() as u64;
    for (register, word) in (first..).zip((start / 4..).take(count as usize)) {
        let (space, lane, address) = match start >> 32 {
            0 => (Space::Scratch, (word % size) as usize, word / size * 4),
            _ => (Space::Global, 0, word.wrapping_mul(4)),
        };
        let (span, mut words) = (stage.aim_at(Span::new(space, 1 << lane, 4), |_, _| address), Words::ZERO);
        if loads {
            words.set_lane(0, stage.load(span)?.lane(lane));
            stage.write(register, 1, 1, &words);
        } else {
            words.set_lane(lane, stage.read(register, 1, 1).lane(0));
            stage.store(span, &words)?;
        }
    }
    Ok(())
}
