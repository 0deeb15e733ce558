//! Lowers decoded instructions into a form that is quick to execute, and executes them.

pub mod control;
pub mod coverage;
pub mod cross_lane;
pub mod direct;
mod dpp;
pub mod indexing;
pub mod matrix;
pub mod memory;
pub mod operand;
mod permutation;
pub mod ray_tracing;
pub mod scalar;
mod small_floats;
pub mod sync;
pub mod vector;

use gfxmatrix_isa::{Capabilities, CodeObject, DecodeError, Format, Instruction, Isa};

use crate::Error;
use crate::registers::RegisterSet;
use crate::simd::Simd;
use crate::wave::Wave;

/// The flat addresses at which LDS and private memory appear. No host address is as high.
pub const SHARED_APERTURE: u64 = 0x1000 << 48;
pub const PRIVATE_APERTURE: u64 = 0x2000 << 48;

/// What an instruction's meaning depends on, apart from its own bits.
#[derive(Clone, Copy)]
pub struct Setting {
    pub isa: Isa,
    pub wave_size: u32,
    pub sramecc: bool,
    /// The device address of the code object's image.
    pub image_base: u64,
}

impl Setting {
    /// For sweeping a code object. No instruction is supported in one wave width only.
    pub fn for_reading(object: &CodeObject) -> Result<Self, Error> {
        let name = object.processor().map_or("an unknown processor", |processor| processor.name);
        let model = object.processor().and_then(|processor| processor.model);
        let isa = model.ok_or_else(|| Error::UnsupportedTarget(name.to_owned()))?.isa;
        let wave_size = object.kernels().first().map_or(64, |kernel| kernel.descriptor.wave_size());
        Ok(Self { isa, wave_size, sramecc: object.allows_sramecc(), image_base: 0 })
    }

    pub fn has(&self) -> &'static Capabilities {
        self.isa.capabilities()
    }

    pub fn halves(&self) -> usize {
        self.wave_size as usize / 32
    }

    fn mask_words(&self) -> u8 {
        self.halves() as u8
    }
}

/// Names something that the emulator does not know.
#[derive(Debug)]
pub struct Unsupported(pub String);

type Lowered<T> = Result<T, Unsupported>;

impl Unsupported {
    fn instruction(instruction: &Instruction) -> Self {
        Self(format!("`{}`", instruction.mnemonic))
    }

    fn form(instruction: &Instruction, form: &str) -> Self {
        Self(format!("`{}` with {form}", instruction.mnemonic))
    }
}

/// Why a wave cannot go on. These are the guest's doing, not the emulator's errors.
#[derive(Debug)]
pub enum Stop {
    Unsupported(String),
    Fault { cause: String, lane: usize },
    Trap,
}

impl Stop {
    pub fn wild(address: u64, lane: usize) -> Self {
        Self::Fault { cause: format!("memory fault: no buffer is near address {address:#x}"), lane }
    }
}

impl From<Unsupported> for Stop {
    fn from(unsupported: Unsupported) -> Self {
        Self::Unsupported(unsupported.0)
    }
}

/// An instruction that changes only registers.
pub enum Alu {
    Scalar(scalar::ScalarOp),
    Vector(vector::VectorOp),
    CrossLane(cross_lane::CrossLaneOp),
    Matrix(matrix::MatrixOp),
    Convert(small_floats::ConvertOp),
}

impl Alu {
    /// It may read lanes that EXEC leaves out, even without DPP.
    pub fn crosses_lanes(&self) -> bool {
        match self {
            Self::Scalar(_) | Self::Vector(_) => false,
            Self::CrossLane(_) | Self::Matrix(_) => true,
            Self::Convert(op) => op.crosses_lanes(),
        }
    }

    /// Whether the float mode may matter to it.
    pub fn has_floats(&self) -> bool {
        match self {
            Self::Scalar(op) => op.definition.signature.has_floats(),
            Self::Vector(op) => op.parts.iter().any(|part| part.definition.signature.has_floats()),
            Self::CrossLane(_) => false,
            Self::Matrix(_) | Self::Convert(_) => true,
        }
    }

    /// It takes values from other lanes, and gets something else from those that are switched off.
    pub fn depends_on_active_lanes(&self) -> bool {
        match self {
            Self::Vector(op) => op.dpp.is_some(),
            Self::CrossLane(op) => op.depends_on_active_lanes(),
            _ => false,
        }
    }

    /// The lanes whose result is about to come from a lane that is switched off.
    pub fn readers_of_inactive_lanes(&self, wave: &Wave) -> u64 {
        match self {
            Self::Vector(op) => op.dpp.as_ref().map_or(0, |dpp| dpp.readers_of_inactive_lanes(wave)),
            Self::CrossLane(op) => op.readers_of_inactive_lanes(wave),
            _ => 0,
        }
    }

    #[inline(never)]
    pub fn run(&self, wave: &mut Wave) -> Result<(), Unsupported> {
        Simd::detect().call(
            #[inline(always)]
            || self.run_inline(wave),
        )
    }

    #[inline(always)]
    fn run_inline(&self, wave: &mut Wave) -> Result<(), Unsupported> {
        match self {
            Self::Scalar(op) => op.run(wave),
            Self::Vector(op) => op.run(wave),
            Self::Matrix(op) => op.run(wave),
            Self::Convert(op) => op.run(wave),
            Self::CrossLane(op) => op.run(wave),
        }
        Ok(())
    }
}

// `Step` says why the discriminants are scattered.
#[repr(u16)]
pub enum Action {
    Alu(Alu) = 101,
    Memory(memory::MemoryOp) = 404,
    Control(control::Control) = 909,
    Ray(ray_tracing::RayOp) = 1616,
    Staged(Box<memory::StagedOp>) = 2525,
    Sync(sync::SyncOp) = 3636,
}

/// The registers that an instruction touches, implicit ones included. Reading EXEC as the lane mask is not.
pub struct Footprint {
    pub reads: RegisterSet,
    pub writes: RegisterSet,
}

pub struct Op {
    pub action: Action,
    pub footprint: Footprint,
    /// Both halves of the footprint together, since the checks ask for that at every step.
    pub touched: RegisterSet,
    pub instruction: Instruction,
    /// The checks must see it every time.
    pub is_watched: bool,
    pub may_start_hazard: bool,
}

/// Refuses what could not be decoded, and what only a sibling of the code's processor has.
pub fn admit(decoded: Result<Instruction, DecodeError>, object: &CodeObject) -> Lowered<Instruction> {
    let instruction = decoded.map_err(|error| Unsupported(error.to_string()))?;
    match object.processor().filter(|processor| processor.lacks(&instruction)) {
        Some(processor) => {
            Err(Unsupported(format!("`{}`, which {} lacks", instruction.mnemonic, processor.name)))
        }
        None => Ok(instruction),
    }
}

pub fn lower(instruction: Instruction, address: u64, setting: &Setting) -> Lowered<Op> {
    let halves = || std::iter::once(&instruction).chain(instruction.paired.as_deref());
    let mut footprint = Footprint {
        reads: RegisterSet::of(halves().flat_map(|half| &half.src)),
        writes: RegisterSet::of(halves().flat_map(|half| [&half.dst, &half.mask_dst])),
    };
    let action = if let Some(control) = control::lower(&instruction, address, setting, &mut footprint)? {
        Action::Control(control)
    } else if let Some(op) = sync::lower(&instruction, setting, &mut footprint)? {
        Action::Sync(op)
    } else if let Some(op) = memory::lower_staged(&instruction, setting, &mut footprint)? {
        Action::Staged(Box::new(op))
    } else if let Some(op) = cross_lane::lower(&instruction, setting, &mut footprint)? {
        Action::Alu(Alu::CrossLane(op))
    } else if let Some(op) = matrix::lower(&instruction, setting, &mut footprint)? {
        Action::Alu(Alu::Matrix(op))
    } else if let Some(op) = small_floats::lower(&instruction, setting)? {
        Action::Alu(Alu::Convert(op))
    } else {
        match instruction.format {
            Format::Scalar => Action::Alu(Alu::Scalar(scalar::lower(&instruction, &mut footprint)?)),
            Format::Vector | Format::Packed => {
                Action::Alu(Alu::Vector(vector::lower(&instruction, setting, &mut footprint)?))
            }
            Format::Image => Action::Ray(ray_tracing::lower(&instruction, setting, &mut footprint)?),
            _ => Action::Memory(memory::lower(&instruction, setting, &mut footprint)?),
        }
    };
    let touched = footprint.reads.union(&footprint.writes);
    Ok(Op { action, touched, footprint, instruction, is_watched: false, may_start_hazard: false })
}
