//! Instructions that move values between lanes, or between a lane and a scalar register.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Instruction, Value};

use super::operand::{Uniform, scalar_destination, vector_register};
use super::permutation::{Permutation, snapshot};
use super::{Footprint, Lowered, Setting, Unsupported};
use crate::lanes::{self, MOST_LANES};
use crate::semantics::Type;
use crate::wave::Wave;

pub enum CrossLaneOp {
    /// Without a lane, reads the first active one.
    Read {
        dst: u8,
        source: i32,
        lane: Option<Uniform>,
    },
    Write {
        dst: i32,
        value: Uniform,
        lane: Uniform,
    },
    Gather {
        dst: i32,
        source: i32,
        pattern: Pattern,
        inactive: Inactive,
    },
    Scatter {
        dst: i32,
        source: i32,
        address: LaneAddress,
    },
    /// Gives each lane the byte address of the lane in its group that `index` names.
    Address {
        dst: i32,
        index: i32,
        width: Uniform,
    },
    /// Trades the first register's odd runs of `run` lanes for the second's even ones.
    Swap {
        first: i32,
        second: i32,
        run: usize,
    },
}

/// Which lane each lane reads.
pub enum Pattern {
    Addressed(LaneAddress),
    Fixed(Box<Permutation>),
    /// Four bits for each place in a row of 16; `flip` then picks the row.
    Selects {
        selects: [Uniform; 2],
        flip: u32,
    },
    /// The same, with each lane's four bits in a register.
    OwnSelect {
        register: i32,
        flip: u32,
    },
    /// Within groups of `width` lanes. A lane that would read past its group's end reads itself.
    InGroup {
        step: Step,
        amount: Uniform,
        width: Uniform,
    },
}

#[derive(Clone, Copy)]
pub enum Step {
    Broadcast,
    Up,
    Down,
    Xor,
}

/// What reading an inactive lane gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Inactive {
    Zero,
    Fetched,
    NoWrite,
}

/// A byte address that names a lane within a group of `span`.
pub struct LaneAddress {
    pub register: i32,
    pub offset: u32,
    pub span: u32,
}

impl LaneAddress {
    #[inline(always)]
    fn lanes(&self, wave: &Wave) -> Permutation {
        let (offset, within) = (self.offset, self.span - 1);
        Permutation::by_register(wave, self.register, |lane, address| {
            lane & !within | (address.wrapping_add(offset) / 4) & within
        })
    }
}

pub fn lower(
    instruction: &Instruction,
    setting: &Setting,
    footprint: &mut Footprint,
) -> Lowered<Option<CrossLaneOp>> {
    let vector = |index: usize| vector_register(instruction, instruction.src[index]);
    let uniform = |index: usize| Uniform::lower(instruction, instruction.src[index], Type::B32);
    let dst = || vector_register(instruction, instruction.dst);
    let gather = |source, pattern, inactive| {
        Ok(CrossLaneOp::Gather { dst: dst()?, source: vector(source)?, pattern, inactive })
    };
    let address = || {
        let span = if setting.has().permutes_in_halves { 32 } else { setting.wave_size };
        Ok::<_, Unsupported>(LaneAddress { register: vector(0)?, offset: instruction.immediate as u32, span })
    };
    // The permutes keep `fi` and `bound_ctrl` in `op_sel`.
    let inactive = [Inactive::NoWrite, Inactive::Fetched, Inactive::Zero, Inactive::Fetched]
        [usize::from(instruction.modifiers.op_sel & 3)];
    let flip = if matches!(instruction.opcode, V_PERMLANEX16_B32 | V_PERMLANEX16_VAR_B32) { 16 } else { 0 };
    let in_group = |step| {
        gather(0, Pattern::InGroup { step, amount: uniform(1)?, width: uniform(2)? }, Inactive::Fetched)
    };
    let fixed =
        |source: &dyn Fn(u32) -> u32| Pattern::Fixed(Box::new(Permutation::of(setting.halves(), source)));
    let op = match instruction.opcode {
        V_READLANE_B32 | V_READFIRSTLANE_B32 => {
            let lane = instruction.src[1].is_some().then(|| uniform(1)).transpose()?;
            Ok(CrossLaneOp::Read { dst: scalar_destination(instruction.dst), source: vector(0)?, lane })
        }
        V_WRITELANE_B32 => Ok(CrossLaneOp::Write { dst: dst()?, value: uniform(0)?, lane: uniform(1)? }),
        DS_BPERMUTE_B32 => gather(1, Pattern::Addressed(address()?), Inactive::Zero),
        DS_BPERMUTE_FI_B32 => gather(1, Pattern::Addressed(address()?), Inactive::Fetched),
        DS_PERMUTE_B32 => Ok(CrossLaneOp::Scatter { dst: dst()?, source: vector(1)?, address: address()? }),
        DS_SWIZZLE_B32 => {
            gather(0, fixed(&|lane| swizzle((instruction.immediate as u16).into(), lane)), Inactive::Zero)
        }
        V_PERMLANE16_B32 | V_PERMLANEX16_B32 => {
            gather(0, Pattern::Selects { selects: [uniform(1)?, uniform(2)?], flip }, inactive)
        }
        V_PERMLANE16_VAR_B32 | V_PERMLANEX16_VAR_B32 => {
            gather(0, Pattern::OwnSelect { register: vector(1)?, flip }, inactive)
        }
        V_PERMLANE_BCAST_B32 => in_group(Step::Broadcast),
        V_PERMLANE_UP_B32 => in_group(Step::Up),
        V_PERMLANE_DOWN_B32 => in_group(Step::Down),
        V_PERMLANE_XOR_B32 => in_group(Step::Xor),
        V_PERMLANE_IDX_GEN_B32 => {
            Ok(CrossLaneOp::Address { dst: dst()?, index: vector(0)?, width: uniform(1)? })
        }
        V_PERMLANE64_B32 => gather(0, fixed(&|lane| (lane + 32) % setting.wave_size), Inactive::Fetched),
        V_PERMLANE16_SWAP_B32 | V_PERMLANE32_SWAP_B32 => {
            footprint.reads.add_operand(&instruction.dst);
            footprint.writes.add_operand(&instruction.src[0]);
            let run = if instruction.opcode == V_PERMLANE16_SWAP_B32 { 16 } else { 32 };
            Ok(CrossLaneOp::Swap { first: dst()?, second: vector(0)?, run })
        }
        _ => return Ok(None),
    };
    if instruction.dpp.is_some()
        || instruction.sdwa.is_some()
        || matches!(instruction.dst.value, Value::Reserved(_))
    {
        return Err(Unsupported::form(instruction, "DPP or SDWA"));
    }
    op.map(Some)
}

/// Each lane reads the lane that its address names, or zero if that is inactive.
pub struct Shuffle<'a> {
    pub dst: i32,
    pub source: i32,
    pub address: &'a LaneAddress,
}

impl CrossLaneOp {
    pub fn shuffle(&self) -> Option<Shuffle<'_>> {
        let Self::Gather { dst, source, pattern: Pattern::Addressed(ref address), inactive: Inactive::Zero } =
            *self
        else {
            return None;
        };
        Some(Shuffle { dst, source, address })
    }

    pub fn depends_on_active_lanes(&self) -> bool {
        matches!(
            self,
            Self::Gather { inactive: Inactive::Zero | Inactive::NoWrite, .. } | Self::Scatter { .. }
        )
    }

    pub fn readers_of_inactive_lanes(&self, wave: &Wave) -> u64 {
        let exec = wave.exec();
        let is_off = |lane: usize| exec >> lane & 1 == 0;
        match self {
            Self::Read { lane: Some(lane), .. } if is_off(lane.read(wave) as usize % wave.size()) => exec,
            Self::Gather { pattern, .. } if exec != wave.all_lanes() && self.depends_on_active_lanes() => {
                pattern.lanes(wave).readers_of_inactive(wave, exec)
            }
            // Nothing is sent to them.
            Self::Scatter { address, .. } => {
                let to = address.lanes(wave);
                lanes::each(exec).fold(exec, |left, lane| left & !(1 << to.named_by(lane)))
            }
            _ => 0,
        }
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        let exec = wave.exec();
        match *self {
            Self::Read { dst, source, lane } => {
                let lane = lane.map_or(lanes::first(exec), |lane| lane.read(wave) as usize % wave.size());
                wave.set_scalar(dst, wave.vector(source, lane));
            }
            Self::Write { dst, value, lane } => {
                wave.set_vector(dst, lane.read(wave) as usize % wave.size(), value.read(wave) as u32);
            }
            Self::Gather { dst, source, ref pattern, inactive } => {
                let from = pattern.lanes(wave);
                let readers =
                    if inactive == Inactive::Fetched { 0 } else { from.readers_of_inactive(wave, exec) };
                let written = if inactive == Inactive::NoWrite { exec & !readers } else { exec };
                from.apply(wave, [dst, source], written, readers);
            }
            Self::Scatter { dst, source, ref address } => {
                let (mut values, to, sent) = ([0; MOST_LANES], address.lanes(wave), snapshot(wave, source));
                lanes::each(exec).for_each(|lane| values[to.named_by(lane)] = lanes::word(&sent, lane));
                lanes::each(exec).for_each(|lane| wave.set_vector(dst, lane, values[lane]));
            }
            Self::Address { dst, index, width } => {
                let within = group_width(wave, width) - 1;
                for lane in lanes::each(exec) {
                    wave.set_vector(
                        dst,
                        lane,
                        4 * (lane as u32 & !within | wave.vector(index, lane) & within),
                    );
                }
            }
            Self::Swap { first, second, run } => {
                let (firsts, seconds) = (snapshot(wave, first), snapshot(wave, second));
                for lane in lanes::each(exec) {
                    let (register, from) =
                        if lane & run != 0 { (first, &seconds) } else { (second, &firsts) };
                    wave.set_vector(register, lane, lanes::word(from, lane ^ run));
                }
            }
        }
    }
}

/// Only a power of two has a meaning. AMD's own simulator takes the whole wave for any other width.
fn group_width(wave: &Wave, width: Uniform) -> u32 {
    Some(width.read(wave) as u32)
        .filter(|width| width.is_power_of_two())
        .unwrap_or(u32::MAX)
        .min(wave.size() as u32)
}

impl Pattern {
    #[inline(always)]
    fn lanes(&self, wave: &Wave) -> Permutation {
        let in_row = |lane: u32, flip: u32, select: u32| (lane & !15 ^ flip) | select & 15;
        match *self {
            Self::Addressed(ref address) => address.lanes(wave),
            Self::Fixed(ref lanes) => (**lanes).clone(),
            Self::Selects { selects, flip } => {
                let [low, high] = selects.map(|select| select.read(wave) as u32);
                Permutation::of(wave.halves, |lane| {
                    in_row(lane, flip, if lane & 8 == 0 { low } else { high } >> (4 * (lane % 8)))
                })
            }
            Self::OwnSelect { register, flip } => {
                Permutation::by_register(wave, register, |lane, select| in_row(lane, flip, select))
            }
            Self::InGroup { step, amount, width } => {
                let (amount, within) = (amount.read(wave) as u32, group_width(wave, width) - 1);
                Permutation::of(wave.halves, |lane| {
                    let first = lane & !within;
                    let from = match step {
                        Step::Broadcast => Some(first | amount & within),
                        Step::Up => lane.checked_sub(amount).filter(|from| *from >= first),
                        Step::Down => lane.checked_add(amount),
                        Step::Xor => Some(lane ^ amount),
                    };
                    from.filter(|from| *from <= first + within).unwrap_or(lane)
                })
            }
        }
    }
}

fn swizzle(control: u32, lane: u32) -> u32 {
    let [low, middle, high] = [0, 5, 10].map(|shift| control >> shift & 31);
    let in_half = match control {
        // FFT: the low field marks the lane bits that stay, and the others are reversed.
        0xe000.. => u32::from((lane as u8).reverse_bits() >> 3) >> low.count_ones() | lane & low,
        // Rotate: the low field marks the lane bits that stay, the middle one is the amount.
        0xc000.. => lane & low | (if high & 1 == 0 { lane + middle } else { lane + 32 - middle }) & !low,
        0x8000.. => lane & !3 | control >> (2 * (lane % 4)) & 3,
        _ => (lane & low | middle) ^ high,
    };
    lane & 32 | in_half & 31
}
