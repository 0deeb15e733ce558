//! Texture references: variables that hold a texture object, on the host and on the device.

use gfxmatrix_emulator::TexelFormat;

use super::copy::{ANY_DIRECTION, hipMemcpyToSymbol};
use super::device::ChannelFormat;
use super::export::api;
use super::texture::{ARRAY, LINEAR, Levels, PITCHED, Resource, Sampling, Texture, hipDestroyTextureObject};
use crate::c::{Array, Out, Pointer};
use crate::status::Result;

/// `textureReference`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Reference {
    is_normalized: u32,
    reads_normalized: u32,
    is_linear: u32,
    edges: [u32; 3],
    format: ChannelFormat,
    is_srgb: u32,
    levels: Levels,
    object: u64,
    driver_format: [u32; 2],
}

/// Memory has to be aligned, so its offset is always zero.
fn bind(offset: Out<usize>, variable: Pointer, resource: Resource, stored: Option<TexelFormat>) -> Result {
    hipUnbindTexture(variable)?;
    let reference @ Reference { is_normalized, reads_normalized, is_linear, edges, is_srgb, levels, .. } =
        variable.read()?;
    let sampling =
        Sampling { edges, is_linear, reads_normalized, is_srgb, border: [0.0; 4], is_normalized, levels };
    let object = Texture { resource, sampling, view: None }.create(stored)?;
    variable.as_out().set(Reference { object, ..reference })?;
    offset.offer(0);
    hipMemcpyToSymbol(variable, variable, size_of::<Reference>(), 0, ANY_DIRECTION)
}

api!(
    fn hipBindTexture(
        offset: Out<usize>,
        variable: Pointer,
        start: Pointer,
        format: Array<ChannelFormat>,
        bytes: usize,
    ) -> Result {
        bind(
            offset,
            variable,
            Resource { kind: LINEAR, start, format: format.get(0)?, sizes: [bytes, 0, 0] },
            None,
        )
    }
    fn hipBindTexture2D(
        offset: Out<usize>,
        variable: Pointer,
        start: Pointer,
        format: Array<ChannelFormat>,
        width: usize,
        height: usize,
        pitch: usize,
    ) -> Result {
        bind(
            offset,
            variable,
            Resource { kind: PITCHED, start, format: format.get(0)?, sizes: [width, height, pitch] },
            None,
        )
    }
    fn hipBindTextureToArray(variable: Pointer, array: Pointer, format: Array<ChannelFormat>) -> Result {
        let resource = Resource { kind: ARRAY, start: array, format: format.get(0)?, sizes: [0; 3] };
        bind(Out::NULL, variable, resource, Some(resource.format.format()?))
    }
    fn hipUnbindTexture(variable: Pointer) -> Result {
        let reference: Reference = variable.read()?;
        hipDestroyTextureObject(reference.object)?;
        variable.as_out().set(Reference { object: 0, ..reference })
    }
);
