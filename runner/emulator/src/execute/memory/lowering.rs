//! Resolves a memory instruction into an address, the pieces that it moves, and a cache policy.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{
    CacheControl, Class, DEVICE_SCOPE, Form, Format, Instruction, Opcode, Operand, Value, sgpr,
};

use super::address::Addressing;
use super::{Kind, MemoryOp, Piece, Policy};
use crate::execute::operand::scalar_destination;
use crate::execute::{Footprint, Lowered, Setting, Unsupported};
use crate::semantics::atomic;

pub fn lower(instruction: &Instruction, setting: &Setting, footprint: &mut Footprint) -> Lowered<MemoryOp> {
    refuse_flags(instruction, false)?;
    let (kind, mut pieces) = match instruction.opcode.class() {
        Class::Load => plain(instruction, true, setting),
        Class::Store => plain(instruction, false, setting),
        Class::Atomic | Class::CompareSwap => atomic(instruction),
        _ => None,
    }
    .ok_or_else(|| Unsupported::instruction(instruction))?;
    let (addressing, is_atomic) =
        (Addressing::lower(instruction, setting.has(), pieces[0].bytes)?, instruction.opcode.is_atomic());
    if instruction.format == Format::ScalarMemory && !is_atomic {
        // Each word of a scalar access takes the place of a lane.
        pieces[0].bytes = pieces[0].bytes.min(4);
    } else if (instruction.format, instruction.form) == (Format::Lds, Form::ByLane) {
        footprint.reads.add_scalars(sgpr::M0, 1);
    }
    Ok(MemoryOp {
        linear: addressing.linear(),
        addressing,
        pieces,
        kind,
        policy: policy(instruction, setting, is_atomic),
    })
}

pub(super) fn refuse_flags(instruction: &Instruction, allows_lds: bool) -> Lowered<()> {
    let flags = instruction.memory;
    let forms = [
        (flags.to_lds && !allows_lds, "`lds`"),
        (flags.gds, "`gds`, since HIP gives a kernel no GDS"),
        (flags.texel_fault, "`tfe`"),
    ];
    forms
        .iter()
        .find(|(is_set, _)| *is_set)
        .map_or(Ok(()), |(_, form)| Err(Unsupported::form(instruction, form)))
}

fn register(operand: Operand) -> Option<i32> {
    match operand.value {
        Value::Vgpr(register) => Some(register.into()),
        Value::Sgpr(_) => Some(scalar_destination(operand).into()),
        _ => None,
    }
}

/// For each address of each lane.
pub(super) fn access_bytes(opcode: Opcode) -> Option<usize> {
    Some(match opcode {
        LOAD_U8 | LOAD_I8 | LOAD_D16_U8 | LOAD_D16_I8 | LOAD_D16_HI_U8 | LOAD_D16_HI_I8 => 1,
        STORE_B8 | STORE_D16_HI_B8 => 1,
        LOAD_U16 | LOAD_I16 | LOAD_D16_B16 | LOAD_D16_HI_B16 | STORE_B16 | STORE_D16_HI_B16 => 2,
        LOAD_B32 | LOAD_2ADDR_B32 | LOAD_2ADDR_STRIDE64_B32 => 4,
        STORE_B32 | STORE_2ADDR_B32 | STORE_2ADDR_STRIDE64_B32 => 4,
        LOAD_B64 | LOAD_2ADDR_B64 | LOAD_2ADDR_STRIDE64_B64 => 8,
        STORE_B64 | STORE_2ADDR_B64 | STORE_2ADDR_STRIDE64_B64 => 8,
        LOAD_B96 | STORE_B96 => 12,
        LOAD_B128 | STORE_B128 => 16,
        LOAD_B256 => 32,
        LOAD_B512 => 64,
        _ => return None,
    })
}

/// If it takes two offsets, how many elements one step of them is.
fn offset_stride(opcode: Opcode) -> Option<u64> {
    match opcode {
        LOAD_2ADDR_B32 | LOAD_2ADDR_B64 | STORE_2ADDR_B32 | STORE_2ADDR_B64 => Some(1),
        LOAD_2ADDR_STRIDE64_B32 | LOAD_2ADDR_STRIDE64_B64 => Some(64),
        STORE_2ADDR_STRIDE64_B32 | STORE_2ADDR_STRIDE64_B64 => Some(64),
        _ => None,
    }
}

fn plain(instruction: &Instruction, loads: bool, setting: &Setting) -> Option<(Kind, Vec<Piece>)> {
    let (opcode, bytes) = (instruction.opcode, access_bytes(instruction.opcode)?);
    let signed = matches!(opcode, LOAD_I8 | LOAD_I16 | LOAD_D16_I8 | LOAD_D16_HI_I8);
    let (low, bits) = match opcode {
        LOAD_D16_U8 | LOAD_D16_I8 | LOAD_D16_B16 => (0, 0xffff),
        LOAD_D16_HI_U8 | LOAD_D16_HI_I8 | LOAD_D16_HI_B16 | STORE_D16_HI_B8 | STORE_D16_HI_B16 => {
            (16, 0xffff_0000)
        }
        _ => (0, u32::MAX),
    };
    // With ECC on, a register is written whole.
    let kept = if setting.sramecc { 0 } else { !bits };
    let kind = if loads { Kind::Load { signed, low, bits, kept } } else { Kind::Store { low } };
    let first = register(if loads { instruction.dst } else { instruction.src[1] })?;
    let Some(stride) = offset_stride(opcode) else {
        let offset = if instruction.format == Format::Lds { instruction.immediate as u64 } else { 0 };
        return Some((kind, vec![Piece { offset, bytes, register: first }]));
    };
    let second = if loads { first + bytes as i32 / 4 } else { register(instruction.src[2])? };
    let unit = bytes as u64 * stride;
    let piece = |low: u32, register| Piece {
        offset: unit * (instruction.immediate as u64 >> low & 255),
        bytes,
        register,
    };
    Some((kind, vec![piece(0, first), piece(8, second)]))
}

fn atomic(instruction: &Instruction) -> Option<(Kind, Vec<Piece>)> {
    let update = atomic::update(instruction.opcode)?;
    // Outside LDS, one operand holds both values of a compare-and-swap.
    let holds_both = instruction.opcode.class() == Class::CompareSwap && instruction.format != Format::Lds;
    let bytes = usize::from(instruction.src[1].words) * if holds_both { 2 } else { 4 };
    let first = register(instruction.src[1])?;
    let (second, offset) = match instruction.format {
        Format::Lds => (register(instruction.src[2]), instruction.immediate as u64),
        _ => (holds_both.then_some(first + bytes as i32 / 4), 0),
    };
    Some((
        Kind::Atomic { update, second, dst: register(instruction.dst) },
        vec![Piece { offset, bytes, register: first }],
    ))
}

pub(super) fn policy(instruction: &Instruction, setting: &Setting, is_atomic: bool) -> Policy {
    let (bits, is_scalar) = (instruction.memory.cache, instruction.format == Format::ScalarMemory);
    let (is_coherent, skips_far) = match setting.has().cache_control {
        _ if is_atomic => (true, true),
        CacheControl::ScopeBits if !is_scalar => (bits.scc, bits.scc),
        CacheControl::ScopeBits | CacheControl::Glc => (bits.glc, bits.glc),
        CacheControl::GlcAndDlc => (bits.glc, bits.dlc),
        CacheControl::ScopeField => (bits.scope > 0, bits.scope >= DEVICE_SCOPE),
    };
    let streams = setting.has().cache_control == CacheControl::ScopeBits && bits.slc;
    let arrives = instruction.opcode == ATOMIC_BARRIER_ARRIVE_B64;
    Policy {
        is_scalar,
        arrives,
        skips_near: is_coherent || streams,
        skips_far,
        is_coherent,
        background: None,
    }
}
