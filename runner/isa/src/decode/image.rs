//! The image encodings. Only the ray-tracing and tensor instructions, and those of HIP's textures, get operands.

use super::Decoded;
use super::reader::{Reader, vgpr};
use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::Opcode::*;
use crate::{CacheBits, Class, Format, Instruction, RayOperands, TexelOperands};

const GFX12_SAMPLE: u32 = 0x39;

pub fn image(reader: &mut Reader) -> Decoded {
    let (number, words) = match reader.generation {
        Gfx9 => (reader.bits(18, 7), 2),
        Gfx10 => (reader.bits(18, 7) | reader.bits(0, 1) << 7, 2 + reader.bits(1, 2)),
        Gfx11 => (reader.bits(18, 8), 2 + reader.bits(0, 1)),
        Gfx12 => (reader.bits(14, 8), 3),
    };
    reader.words = words as u8;
    let encoding = if reader.bits(26, 6) == GFX12_SAMPLE { "sample" } else { "image" };
    let mut instruction = reader.entry(encoding, number)?.instruction(Format::Image);
    if instruction.opcode.class() == Class::RayQuery {
        read_ray(reader, &mut instruction);
    } else if matches!(instruction.opcode, TENSOR_LOAD_TO_LDS | TENSOR_STORE_FROM_LDS) {
        let group = |(byte, words)| reader.optional_sgpr(u32::from(reader.byte(byte) & 0x7f), words);
        instruction.src = [(8, 4), (9, 8), (10, 4), (11, 4)].map(group);
        instruction.memory.cache = super::memory::gfx12_cache_bits(reader);
    } else {
        read_texels(reader, &mut instruction);
    }
    Ok(instruction)
}

fn read_texels(reader: &Reader, instruction: &mut Instruction) {
    let (stores, samples) = match instruction.opcode {
        IMAGE_LOAD | IMAGE_LOAD_MIP => (false, false),
        IMAGE_STORE | IMAGE_STORE_MIP => (true, false),
        IMAGE_SAMPLE | IMAGE_SAMPLE_D | IMAGE_SAMPLE_L | IMAGE_SAMPLE_LZ | IMAGE_GATHER4_LZ => (false, true),
        _ => return,
    };
    let dimension = |low| Some(reader.bits(low, 3) as u8);
    let (dimension, unnormalized, sampler, options): (_, _, _, &[u32]) = match reader.generation {
        Gfx9 => (None, 12, 4 * reader.bits(53, 5), &[15, 16, 17, 63]),
        Gfx10 => (dimension(3), 12, 4 * reader.bits(53, 5), &[15, 16, 17, 62, 63]),
        Gfx11 => (dimension(2), 7, 4 * reader.bits(58, 5), &[15, 16, 17, 53, 54]),
        Gfx12 if samples => (dimension(0), 13, reader.bits(55, 7), &[3, 4, 5, 6, 40]),
        Gfx12 => (dimension(0), 13, 0, &[4, 5, 6, 55]),
    };
    let (mask, data, descriptor) = match reader.generation {
        Gfx12 => (reader.bits(22, 4), reader.bits(32, 8), reader.bits(41, 7)),
        _ => (reader.bits(8, 4), reader.bits(40, 8), 4 * reader.bits(48, 5)),
    };
    // Bytes that each name one register of the address. Any others follow the last.
    let bytes: Vec<usize> = match reader.generation {
        Gfx12 => (8..12).chain((!samples).then_some(7)).collect(),
        _ => [4].into_iter().chain(8..4 * usize::from(reader.words)).collect(),
    };
    let address = std::array::from_fn(|word| {
        let named = word.min(bytes.len() - 1);
        u16::from(reader.byte(bytes[named])) + (word - named) as u16
    });
    let data = vgpr(data, if instruction.opcode == IMAGE_GATHER4_LZ { 4 } else { mask.count_ones() as u8 });
    *if stores { &mut instruction.src[1] } else { &mut instruction.dst } = data;
    instruction.src[2] = reader.sgpr(descriptor, 8);
    if samples {
        instruction.src[3] = reader.sgpr(sampler, 4);
    }
    let cache = |glc, dlc: Option<u32>| CacheBits {
        glc: reader.flag(glc),
        dlc: dlc.is_some_and(|bit| reader.flag(bit)),
        ..CacheBits::default()
    };
    instruction.memory.cache = match reader.generation {
        Gfx9 => cache(13, None),
        Gfx10 => cache(13, Some(7)),
        Gfx11 => cache(14, Some(13)),
        Gfx12 => super::memory::gfx12_cache_bits(reader),
    };
    instruction.texels = Some(Box::new(TexelOperands {
        address,
        dimension,
        has_layer: dimension.is_none() && reader.flag(14),
        mask: mask as u8,
        is_unnormalized: reader.flag(unnormalized),
        has_options: options.iter().any(|bit| reader.flag(*bit)),
    }));
}

fn read_ray(reader: &Reader, instruction: &mut Instruction) {
    let (a16, data, descriptor) = match reader.generation {
        Gfx9 | Gfx10 => (reader.flag(62), reader.bits(40, 8), 4 * reader.bits(48, 5)),
        Gfx11 => (reader.flag(16), reader.bits(40, 8), 4 * reader.bits(48, 5)),
        Gfx12 => (reader.flag(6), reader.bits(32, 8), reader.bits(41, 7)),
    };
    let directions: &[u8] = if a16 { &[3] } else { &[3, 3] };
    let (results, groups) = match instruction.opcode {
        IMAGE_BVH8_INTERSECT_RAY => (10, vec![2, 2, 3, 3, 1]),
        IMAGE_BVH_DUAL_INTERSECT_RAY => (10, vec![2, 2, 3, 3, 2]),
        IMAGE_BVH64_INTERSECT_RAY => (4, [&[2, 1, 3], directions].concat()),
        _ => (4, [&[1, 1, 3], directions].concat()),
    };
    let total = groups.iter().sum();
    // Bytes that each name the first register of a group. gfx10 names single registers instead.
    let (bytes, groups): (Vec<usize>, _) = match (reader.generation, reader.words) {
        (Gfx12, _) => (vec![8, 9, 10, 11, 7], groups),
        (_, 2) => (vec![4], vec![total]),
        (Gfx11, _) => (vec![4, 8, 9, 10, 11], groups),
        (_, words) => ([4].into_iter().chain(8..4 * usize::from(words)).collect(), vec![1; total.into()]),
    };
    let address = bytes.into_iter().zip(groups).map(|(at, words)| vgpr(reader.byte(at).into(), words));
    instruction.ray = Some(Box::new(RayOperands { address: address.collect(), a16 }));
    instruction.dst = vgpr(data, results);
    instruction.src[2] = reader.sgpr(descriptor, 4);
}
