//! Arrays, and copies to and from them.

use gfxmatrix_emulator::{Number, TexelFormat};

use super::boxes::{Corner, copying};
use super::copy::ANY_DIRECTION;
use super::device::ChannelFormat;
use super::export::api;
use super::memory::wait_for_image;
use crate::c::{Array, Out, Pointer};
use crate::handles::Handle;
use crate::images::{ImageArray, shape_of};
use crate::queue::submit;
use crate::report;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::streams::SYNCHRONOUS;
use crate::transfers::Extent;

/// In the order of `hipChannelFormatKind`.
const KINDS: [Number; 3] = [Number::Sint, Number::Uint, Number::Float];
/// `hipArray_Format`.
const DRIVER_FORMATS: [(u32, Number, u32); 8] = [
    (0x01, Number::Uint, 8),
    (0x02, Number::Uint, 16),
    (0x03, Number::Uint, 32),
    (0x08, Number::Sint, 8),
    (0x09, Number::Sint, 16),
    (0x0a, Number::Sint, 32),
    (0x10, Number::Float, 16),
    (0x20, Number::Float, 32),
];

/// A `hipArray_Format` and a number of channels.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DriverFormat(u32, u32);

/// `HIP_ARRAY_DESCRIPTOR`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor([usize; 2], DriverFormat);

/// `HIP_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor3D([usize; 3], DriverFormat, u32);

pub fn texel_format(number: Number, channels: usize, bits: u32) -> Result<TexelFormat> {
    TexelFormat::new(number, channels, bits).filter(|_| channels != 3).ok_or(Status::InvalidValue)
}

impl ChannelFormat {
    pub fn of(format: TexelFormat) -> Self {
        let (channels, bits) = shape_of(format);
        let [x, y, z, w] = std::array::from_fn(|at| if at < channels { bits as i32 } else { 0 });
        Self([x, y, z, w, KINDS.iter().position(|kind| *kind == format.number()).unwrap_or(0) as i32])
    }

    pub fn format(self) -> Result<TexelFormat> {
        let Self(all @ [bits, .., kind]) = self;
        let channels = all[..4].iter().filter(|width| **width != 0).count();
        let format =
            texel_format(*KINDS.get(kind as usize).ok_or(Status::InvalidValue)?, channels, bits as u32)?;
        require(Self::of(format).0 == all, Status::InvalidValue).map(|()| format)
    }
}

impl DriverFormat {
    pub fn of(format: TexelFormat) -> Self {
        let (channels, bits) = shape_of(format);
        let known = DRIVER_FORMATS
            .into_iter()
            .find(|(_, number, width)| (*number, *width) == (format.number(), bits));
        Self(known.map_or(0, |(code, ..)| code), channels as u32)
    }

    pub fn format(self) -> Result<TexelFormat> {
        let (_, number, bits) =
            DRIVER_FORMATS.into_iter().find(|(code, ..)| *code == self.0).ok_or(Status::InvalidValue)?;
        texel_format(number, self.1 as usize, bits)
    }
}

pub fn find(array: Handle) -> Result<ImageArray> {
    with(|runtime| runtime.images.arrays.get(array).copied())
}

fn create(array: Out<Handle>, format: TexelFormat, extent: [usize; 3], flags: u32) -> Result {
    array.create(|| {
        with(|it| {
            it.streams.forbid_unsafe_call()?;
            it.images.create_array(&mut it.emulator, &mut it.allocations, format, extent, flags)
        })
    })
}

fn copy(to: Corner, from: Corner, [width, rows]: [usize; 2], kind: i32, stream: Handle) -> Result {
    submit(stream, |runtime| copying(runtime, to, from, Extent([width, rows, 1]), kind))
}

/// The width and the rows of a run of bytes that starts `x` bytes into a row.
fn run_in(array: Handle, x: usize, bytes: usize) -> Result<[usize; 2]> {
    let ImageArray { image, .. } = find(array)?;
    match image.size[0] as usize * image.format.bytes() {
        row if x.saturating_add(bytes) <= row => Ok([bytes, 1]),
        row if x == 0 && bytes.is_multiple_of(row) => Ok([row, bytes / row]),
        _ if image.size[1] == 1 => Err(Status::InvalidValue),
        _ => Err(report::unsupported("a copy of parts of several rows of an array")),
    }
}

api!(
    fn hipMalloc3DArray(
        array: Out<Handle>,
        format: Array<ChannelFormat>,
        extent: Extent,
        flags: u32,
    ) -> Result {
        create(array, format.get(0)?.format()?, extent.0, flags)
    }
    fn hipMallocArray(
        array: Out<Handle>,
        format: Array<ChannelFormat>,
        width: usize,
        height: usize,
        flags: u32,
    ) -> Result {
        hipMalloc3DArray(array, format, Extent([width, height, 0]), flags)
    }
    fn hipArrayCreate(array: Out<Handle>, descriptor: Array<Descriptor>) -> Result {
        let Descriptor([width, height], format) = descriptor.get(0)?;
        create(array, format.format()?, [width, height, 0], 0)
    }
    fn hipArray3DCreate(array: Out<Handle>, descriptor: Array<Descriptor3D>) -> Result {
        let Descriptor3D(extent, format, flags) = descriptor.get(0)?;
        create(array, format.format()?, extent, flags)
    }
    fn hipFreeArray(array: Handle) -> Result {
        with(|it| it.streams.forbid_unsafe_call())?;
        wait_for_image(find(array).or(Err(Status::InvalidValue))?.image.base)?;
        with(|it| it.images.free_array(&mut it.emulator, &mut it.allocations, array))
    }
    fn hipArrayDestroy(array: Handle) -> Result {
        hipFreeArray(array)
    }
    fn hipArrayGetInfo(
        format: Out<ChannelFormat>,
        extent: Out<[usize; 3]>,
        flags: Out<u32>,
        array: Handle,
    ) -> Result {
        let array = find(array)?;
        format.offer(ChannelFormat::of(array.image.format));
        extent.offer(array.extent);
        flags.offer(array.flags);
        Ok(())
    }
    fn hipGetChannelDesc(format: Out<ChannelFormat>, array: Handle) -> Result {
        format.set(ChannelFormat::of(find(array)?.image.format))
    }
    fn hipArrayGetDescriptor(descriptor: Out<Descriptor>, array: Handle) -> Result {
        let ImageArray { image, extent: [width, height, _], .. } = find(array)?;
        descriptor.set(Descriptor([width, height], DriverFormat::of(image.format)))
    }
    fn hipArray3DGetDescriptor(descriptor: Out<Descriptor3D>, array: Handle) -> Result {
        let ImageArray { image, extent, flags } = find(array)?;
        descriptor.set(Descriptor3D(extent, DriverFormat::of(image.format), flags))
    }
    fn hipMemcpy2DToArrayAsync(
        to: Handle,
        x: usize,
        y: usize,
        from: Pointer,
        pitch: usize,
        width: usize,
        rows: usize,
        kind: i32,
        stream: Handle,
    ) -> Result {
        require(width <= pitch, Status::InvalidPitchValue)?;
        copy(Corner::Array(to, [x, y, 0]), Corner::rows(from, pitch), [width, rows], kind, stream)
    }
    fn hipMemcpy2DToArray(
        to: Handle,
        x: usize,
        y: usize,
        from: Pointer,
        pitch: usize,
        width: usize,
        rows: usize,
        kind: i32,
    ) -> Result {
        hipMemcpy2DToArrayAsync(to, x, y, from, pitch, width, rows, kind, SYNCHRONOUS)
    }
    fn hipMemcpy2DFromArrayAsync(
        to: Pointer,
        pitch: usize,
        from: Handle,
        x: usize,
        y: usize,
        width: usize,
        rows: usize,
        kind: i32,
        stream: Handle,
    ) -> Result {
        require(width <= pitch, Status::InvalidPitchValue)?;
        copy(Corner::rows(to, pitch), Corner::Array(from, [x, y, 0]), [width, rows], kind, stream)
    }
    fn hipMemcpy2DFromArray(
        to: Pointer,
        pitch: usize,
        from: Handle,
        x: usize,
        y: usize,
        width: usize,
        rows: usize,
        kind: i32,
    ) -> Result {
        hipMemcpy2DFromArrayAsync(to, pitch, from, x, y, width, rows, kind, SYNCHRONOUS)
    }
    fn hipMemcpy2DArrayToArray(
        to: Handle,
        to_x: usize,
        to_y: usize,
        from: Handle,
        x: usize,
        y: usize,
        width: usize,
        rows: usize,
        kind: i32,
    ) -> Result {
        copy(
            Corner::Array(to, [to_x, to_y, 0]),
            Corner::Array(from, [x, y, 0]),
            [width, rows],
            kind,
            SYNCHRONOUS,
        )
    }
    fn hipMemcpyToArray(to: Handle, x: usize, y: usize, from: Pointer, bytes: usize, kind: i32) -> Result {
        let [width, rows] = run_in(to, x, bytes)?;
        hipMemcpy2DToArray(to, x, y, from, width, width, rows, kind)
    }
    fn hipMemcpyFromArray(to: Pointer, from: Handle, x: usize, y: usize, bytes: usize, kind: i32) -> Result {
        let [width, rows] = run_in(from, x, bytes)?;
        hipMemcpy2DFromArray(to, width, from, x, y, width, rows, kind)
    }
    fn hipMemcpyHtoAAsync(to: Handle, x: usize, from: Pointer, bytes: usize, stream: Handle) -> Result {
        hipMemcpy2DToArrayAsync(to, x, 0, from, bytes, bytes, 1, ANY_DIRECTION, stream)
    }
    fn hipMemcpyAtoHAsync(to: Pointer, from: Handle, x: usize, bytes: usize, stream: Handle) -> Result {
        hipMemcpy2DFromArrayAsync(to, bytes, from, x, 0, bytes, 1, ANY_DIRECTION, stream)
    }
    fn hipMemcpyHtoA(to: Handle, x: usize, from: Pointer, bytes: usize) -> Result {
        hipMemcpyHtoAAsync(to, x, from, bytes, SYNCHRONOUS)
    }
    fn hipMemcpyAtoH(to: Pointer, from: Handle, x: usize, bytes: usize) -> Result {
        hipMemcpyAtoHAsync(to, from, x, bytes, SYNCHRONOUS)
    }
    fn hipMemcpyDtoA(to: Handle, x: usize, from: Pointer, bytes: usize) -> Result {
        hipMemcpyHtoA(to, x, from, bytes)
    }
    fn hipMemcpyAtoD(to: Pointer, from: Handle, x: usize, bytes: usize) -> Result {
        hipMemcpyAtoH(to, from, x, bytes)
    }
    fn hipMemcpyAtoA(to: Handle, to_x: usize, from: Handle, x: usize, bytes: usize) -> Result {
        hipMemcpy2DArrayToArray(to, to_x, 0, from, x, 0, bytes, 1, ANY_DIRECTION)
    }
);
