//! Picks out the staged instructions, and resolves their operands.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Class, Form, Format, ImageLayout, Instruction, Opcode, RayTracing, sgpr};

use super::super::address::{Addressing, Buffer};
use super::super::lowering::{access_bytes, policy, refuse_flags};
use super::super::{Counter, Policy};
use super::bvh_stack::{BvhStack, Unit};
use super::formatted::Formatted;
use super::tensor::Tensor;
use super::texels::Texels;
use super::transpose::{Rows, Transpose};
use super::{Source, StagedOp, Work};
use crate::execute::operand::{Uniform, scalar_destination, vector_register};
use crate::execute::{Footprint, Lowered, Setting, Unsupported};
use crate::registers::RegisterSet;
use crate::semantics::atomic::{self, Update};

pub fn lower(
    instruction: &Instruction,
    setting: &Setting,
    footprint: &mut Footprint,
) -> Lowered<Option<StagedOp>> {
    let Some(work) = work(instruction, setting)? else { return Ok(None) };
    refuse_flags(instruction, matches!(work, Work::ToLds { .. }))?;
    let (format, stores) = (instruction.format, instruction.opcode.class() == Class::Store);
    let stores = stores || matches!(instruction.opcode, IMAGE_STORE | IMAGE_STORE_MIP);
    let counter = match (&work, format) {
        (Work::Tensor(_), _) => Counter::Tensors,
        (Work::Copy { loads: false, .. }, _) => Counter::AsyncStores,
        (Work::Copy { .. } | Work::Arrive { .. }, _) => Counter::AsyncLoads,
        (Work::Texels(texels), _)
            if texels.sampler.is_some() && setting.has().images == Some(ImageLayout::Gfx12) =>
        {
            Counter::Samples
        }
        (_, Format::ScalarMemory) => Counter::Scalar,
        (_, Format::Lds) => Counter::Lds,
        _ if stores && setting.has().store_counter => Counter::Stores,
        _ => Counter::Loads,
    };
    let mut addresses = RegisterSet::of(instruction.address_operands());
    match work {
        Work::ToLds { .. } | Work::Block { .. } | Work::Count { m0_bits: 1.., .. } => {
            addresses.add_scalars(sgpr::M0, 1)
        }
        // A load's destination field holds its LDS address.
        Work::Copy { .. } | Work::Tensor(_) => {
            addresses = footprint.reads.union(&std::mem::take(&mut footprint.writes));
        }
        Work::Texels(ref texels) => addresses = addresses.union(&texels.coordinates()),
        Work::BvhStack(_) => {
            addresses = RegisterSet::of(&instruction.src);
            footprint.writes.add_operand(&instruction.src[0]);
        }
        _ => {}
    }
    footprint.reads = footprint.reads.union(&addresses);
    let background =
        matches!(work, Work::ToLds { .. } | Work::Copy { .. } | Work::Tensor(_)).then_some(counter);
    let policy = Policy { background, ..policy(instruction, setting, false) };
    Ok(Some(StagedOp { work, policy, counter, writes_global: stores && format != Format::Lds, addresses }))
}

fn work(instruction: &Instruction, setting: &Setting) -> Lowered<Option<Work>> {
    let (opcode, has, loads) = (instruction.opcode, setting.has(), instruction.opcode.class() == Class::Load);
    let offset = i64::from(instruction.immediate) as u64;
    let source = |index: usize| vector_register(instruction, instruction.src[index]);
    let dst = || vector_register(instruction, instruction.dst);
    let addressing = |bytes| Addressing::lower(instruction, has, bytes);
    let to_lds = |source| Work::ToLds { source, offset, m0_bits: has.lds_address_bits };
    let plain = |opcode| -> Lowered<_> {
        let bytes = access_bytes(opcode).ok_or_else(|| Unsupported::instruction(instruction))?;
        Ok(to_lds(Source::Plain {
            addressing: addressing(bytes)?,
            bytes,
            signed: matches!(opcode, LOAD_I8 | LOAD_I16),
        }))
    };
    let transpose = |rows, element_bits, bytes| -> Lowered<_> {
        let mut addressing = addressing(bytes)?;
        if let (Format::Lds, Addressing::Sum { offset: own, .. }) = (instruction.format, &mut addressing) {
            *own = offset;
        }
        let is_folded = instruction.format == Format::Global && setting.wave_size == 64;
        Ok(Work::Transpose(Transpose { addressing, rows, element_bits, bytes, is_folded, dst: dst()? }))
    };
    let copy = |bytes| -> Lowered<_> {
        let lds = if loads { dst()? } else { source(1)? };
        Ok(Work::Copy { addressing: addressing(bytes)?, bytes, lds, offset, loads })
    };
    let exchange = |stride: u64, words: usize| -> Lowered<_> {
        let offsets = [offset & 255, offset >> 8].map(|offset| offset * stride * 4 * words as u64);
        Ok(Work::ExchangeTwo {
            address: source(0)?,
            offsets,
            data: [source(1)?, source(2)?],
            words,
            dst: dst()?,
        })
    };
    Ok(Some(match opcode {
        LOAD_U8 | LOAD_I8 | LOAD_U16 | LOAD_I16 | LOAD_B32 if instruction.memory.to_lds => plain(opcode)?,
        LOAD_B96 | LOAD_B128 if instruction.memory.to_lds && has.wide_loads_to_lds => plain(opcode)?,
        LOAD_FORMAT_X if instruction.memory.to_lds => {
            to_lds(Source::Formatted(formatted(instruction, setting, (1, 32, 0))?))
        }
        LOAD_B64_TR_B16 => transpose(Rows::Sixteen, 16, 8)?,
        LOAD_B64_TR_B8 => transpose(Rows::Sixteen, 8, 8)?,
        LOAD_B96_TR_B6 => transpose(Rows::Sixteen, 6, 12)?,
        LOAD_B64_TR_B4 => transpose(Rows::Sixteen, 4, 8)?,
        LOAD_TR_B128 | LOAD_TR16_B128 => transpose(Rows::Square, 16, 16)?,
        LOAD_TR8_B64 if instruction.format == Format::Lds => transpose(Rows::Alternating(4), 8, 8)?,
        LOAD_TR_B64 => transpose(Rows::Alternating(4), 8, 8)?,
        LOAD_TR8_B64 => transpose(Rows::Square, 8, 8)?,
        LOAD_TR6_B96 => transpose(Rows::Alternating(4), 6, 12)?,
        LOAD_TR4_B64 => transpose(Rows::Alternating(8), 4, 8)?,
        LOAD_ASYNC_TO_LDS_B8 | STORE_ASYNC_FROM_LDS_B8 => copy(1)?,
        LOAD_ASYNC_TO_LDS_B32 | STORE_ASYNC_FROM_LDS_B32 => copy(4)?,
        LOAD_ASYNC_TO_LDS_B64 | STORE_ASYNC_FROM_LDS_B64 => copy(8)?,
        LOAD_ASYNC_TO_LDS_B128 | STORE_ASYNC_FROM_LDS_B128 => copy(16)?,
        ATOMIC_ASYNC_BARRIER_ARRIVE_B64 => Work::Arrive { address: source(0)?, offset },
        TENSOR_LOAD_TO_LDS | TENSOR_STORE_FROM_LDS => {
            let groups = instruction.src.map(|group| group.is_some().then(|| scalar_destination(group)));
            Work::Tensor(Tensor { groups, loads })
        }
        LOAD_BLOCK => Work::Block { addressing: addressing(4)?, first: dst()?, loads },
        STORE_BLOCK => Work::Block { addressing: addressing(4)?, first: source(1)?, loads },
        DS_APPEND | DS_CONSUME => {
            let m0_bits = if has.counters_add_m0 { has.lds_address_bits } else { 0 };
            Work::Count {
                address: offset,
                m0_bits,
                step: if opcode == DS_APPEND { 1 } else { -1 },
                dst: dst()?,
            }
        }
        ATOMIC_SWAP_2ADDR_B32 => exchange(1, 1)?,
        ATOMIC_SWAP_2ADDR_B64 => exchange(1, 2)?,
        ATOMIC_SWAP_2ADDR_STRIDE64_B32 => exchange(64, 1)?,
        ATOMIC_SWAP_2ADDR_STRIDE64_B64 => exchange(64, 2)?,
        DS_BVH_STACK_PUSH4_POP1_B32 | DS_BVH_STACK_PUSH8_POP1_B32 | DS_BVH_STACK_PUSH8_POP2_B64 => {
            let (entries, unit) = stack_unit(instruction, has.ray_tracing)?;
            let (state, last, children, width) =
                (source(0)?, source(1)?, source(2)?, instruction.src[2].words.into());
            Work::BvhStack(BvhStack { state, last, children, width, dst: dst()?, entries, unit })
        }
        _ if let Some(operands) = &instruction.texels => {
            Work::Texels(Texels::lower(instruction, operands, has)?)
        }
        _ if instruction.form == Form::ScalarScratch => {
            let data = if loads { instruction.dst } else { instruction.src[1] };
            let [base, scalar_offset] =
                [0, 2].map(|index| Uniform::bits(instruction, instruction.src[index]));
            let (first, count) = (scalar_destination(data).into(), data.words.into());
            Work::ScalarScratch { base: base?, scalar_offset: scalar_offset?, offset, first, count, loads }
        }
        _ if instruction.form == Form::OperandInLds => {
            let (update, bytes) = lds_update(opcode).ok_or_else(|| Unsupported::instruction(instruction))?;
            Work::FromLds { address: source(0)?, offset: offset as u16, bytes, update }
        }
        _ => {
            let Some(shape) = components(opcode).filter(|_| !instruction.memory.to_lds) else {
                return Ok(None);
            };
            let formatted = formatted(instruction, setting, shape)?;
            match loads {
                // With ECC on, a register is written whole.
                true => Work::FormattedLoad {
                    keeps_the_rest: formatted.bits == 16 && !setting.sramecc,
                    formatted,
                    dst: dst()?,
                },
                false => Work::FormattedStore { formatted, data: source(1)? },
            }
        }
    }))
}

fn lds_update(opcode: Opcode) -> Option<(Update, usize)> {
    let is_wide = matches!(
        opcode,
        ATOMIC_ADD_U64
            | ATOMIC_SUB_U64
            | ATOMIC_RSUB_U64
            | ATOMIC_INC_U64
            | ATOMIC_DEC_U64
            | ATOMIC_MIN_I64
            | ATOMIC_MAX_I64
            | ATOMIC_MIN_U64
            | ATOMIC_MAX_U64
            | ATOMIC_MIN_F64
            | ATOMIC_MAX_F64
            | ATOMIC_AND_B64
            | ATOMIC_OR_B64
            | ATOMIC_XOR_B64
            | ATOMIC_SWAP_B64
    );
    Some((atomic::update(opcode)?, if is_wide { 8 } else { 4 }))
}

/// Of a formatted access: how many, the bits of each in registers, and the lowest bit of the first.
fn components(opcode: Opcode) -> Option<(u32, u32, u32)> {
    Some(match opcode {
        LOAD_FORMAT_X | STORE_FORMAT_X => (1, 32, 0),
        LOAD_FORMAT_XY | STORE_FORMAT_XY => (2, 32, 0),
        LOAD_FORMAT_XYZ | STORE_FORMAT_XYZ => (3, 32, 0),
        LOAD_FORMAT_XYZW | STORE_FORMAT_XYZW => (4, 32, 0),
        LOAD_D16_FORMAT_X | STORE_D16_FORMAT_X => (1, 16, 0),
        LOAD_D16_FORMAT_XY | STORE_D16_FORMAT_XY => (2, 16, 0),
        LOAD_D16_FORMAT_XYZ | STORE_D16_FORMAT_XYZ => (3, 16, 0),
        LOAD_D16_FORMAT_XYZW | STORE_D16_FORMAT_XYZW => (4, 16, 0),
        LOAD_D16_HI_FORMAT_X | STORE_D16_HI_FORMAT_X => (1, 16, 16),
        _ => return None,
    })
}

fn formatted(
    instruction: &Instruction,
    setting: &Setting,
    (components, bits, low): (u32, u32, u32),
) -> Lowered<Formatted> {
    let buffer = Buffer::lower(instruction, setting.has(), true)?;
    Ok(Formatted { buffer, format: instruction.memory.format.map(u32::from), components, bits, low })
}

/// The offset field holds the number of entries and, on gfx12, two options.
fn stack_unit(instruction: &Instruction, version: RayTracing) -> Lowered<(u32, Unit)> {
    let (offset, opcode) = (instruction.immediate as u32, instruction.opcode);
    if version < RayTracing::V3_1 {
        return Ok((8 << (offset >> 12 & 3), Unit::Indexed));
    }
    let (entries, splits_pairs, has_ranges) = (offset & 31, offset >> 8 & 1 != 0, offset >> 9 & 1 != 0);
    let pops_two = opcode == DS_BVH_STACK_PUSH8_POP2_B64;
    if entries == 0 {
        Err(Unsupported::form(instruction, "a stack of no entries"))
    } else if splits_pairs && !pops_two || has_ranges && opcode != DS_BVH_STACK_PUSH8_POP1_B32 {
        Err(Unsupported::form(instruction, "an option that no source describes for it"))
    } else {
        Ok((entries, Unit::Ring { pops_two, splits_pairs, has_ranges }))
    }
}
