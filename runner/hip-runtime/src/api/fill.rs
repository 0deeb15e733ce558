//! Fills.

use super::boxes::Pitched;
use super::export::api;
use crate::c::Pointer;
use crate::handles::Handle;
use crate::queue::submit;
use crate::runtime::Runtime;
use crate::status::{Result, Status};
use crate::streams::SYNCHRONOUS;
use crate::transfers::{Extent, Region};
use crate::work::Work;

fn fill(to: Pointer, pattern: &[u8], count: usize, stream: Handle) -> Result {
    let bytes = count.checked_mul(pattern.len()).ok_or(Status::InvalidValue)?;
    submit(stream, |runtime| runtime.filling(Region::line(runtime.place(to)), pattern, Extent::line(bytes)))
}

/// The size is in patterns and rows.
pub fn rectangle(
    runtime: &Runtime,
    start: Pointer,
    pitch: usize,
    pattern: &[u8],
    [count, rows]: [usize; 2],
) -> Result<Work> {
    let width = count.saturating_mul(pattern.len());
    let region = Pitched { start, pitch, width, rows }.region(runtime, [0; 3]);
    runtime.filling(region, pattern, Extent([width, rows, 1]))
}

api!(
    fn hipMemsetAsync(to: Pointer, value: i32, bytes: usize, stream: Handle) -> Result {
        fill(to, &[value as u8], bytes, stream)
    }
    fn hipMemset(to: Pointer, value: i32, bytes: usize) -> Result {
        fill(to, &[value as u8], bytes, SYNCHRONOUS)
    }
    fn hipMemsetD8Async(to: Pointer, value: u8, count: usize, stream: Handle) -> Result {
        fill(to, &[value], count, stream)
    }
    fn hipMemsetD8(to: Pointer, value: u8, count: usize) -> Result {
        fill(to, &[value], count, SYNCHRONOUS)
    }
    fn hipMemsetD16Async(to: Pointer, value: u16, count: usize, stream: Handle) -> Result {
        fill(to, &value.to_le_bytes(), count, stream)
    }
    fn hipMemsetD16(to: Pointer, value: u16, count: usize) -> Result {
        fill(to, &value.to_le_bytes(), count, SYNCHRONOUS)
    }
    fn hipMemsetD32Async(to: Pointer, value: u32, count: usize, stream: Handle) -> Result {
        fill(to, &value.to_le_bytes(), count, stream)
    }
    fn hipMemsetD32(to: Pointer, value: u32, count: usize) -> Result {
        fill(to, &value.to_le_bytes(), count, SYNCHRONOUS)
    }
    fn hipMemset3DAsync(to: Pitched, value: i32, extent: Extent, stream: Handle) -> Result {
        submit(stream, |runtime| runtime.filling(to.region(runtime, [0; 3]), &[value as u8], extent))
    }
    fn hipMemset3D(to: Pitched, value: i32, extent: Extent) -> Result {
        hipMemset3DAsync(to, value, extent, SYNCHRONOUS)
    }
    fn hipMemset2DAsync(
        start: Pointer,
        pitch: usize,
        value: i32,
        width: usize,
        rows: usize,
        stream: Handle,
    ) -> Result {
        hipMemset3DAsync(Pitched { start, pitch, width, rows }, value, Extent([width, rows, 1]), stream)
    }
    fn hipMemset2D(start: Pointer, pitch: usize, value: i32, width: usize, rows: usize) -> Result {
        hipMemset2DAsync(start, pitch, value, width, rows, SYNCHRONOUS)
    }
    fn hipMemsetD2D8Async(
        to: Pointer,
        pitch: usize,
        value: u8,
        count: usize,
        rows: usize,
        stream: Handle,
    ) -> Result {
        submit(stream, |runtime| rectangle(runtime, to, pitch, &value.to_le_bytes(), [count, rows]))
    }
    fn hipMemsetD2D8(to: Pointer, pitch: usize, value: u8, count: usize, rows: usize) -> Result {
        hipMemsetD2D8Async(to, pitch, value, count, rows, SYNCHRONOUS)
    }
    fn hipMemsetD2D16Async(
        to: Pointer,
        pitch: usize,
        value: u16,
        count: usize,
        rows: usize,
        stream: Handle,
    ) -> Result {
        submit(stream, |runtime| rectangle(runtime, to, pitch, &value.to_le_bytes(), [count, rows]))
    }
    fn hipMemsetD2D16(to: Pointer, pitch: usize, value: u16, count: usize, rows: usize) -> Result {
        hipMemsetD2D16Async(to, pitch, value, count, rows, SYNCHRONOUS)
    }
    fn hipMemsetD2D32Async(
        to: Pointer,
        pitch: usize,
        value: u32,
        count: usize,
        rows: usize,
        stream: Handle,
    ) -> Result {
        submit(stream, |runtime| rectangle(runtime, to, pitch, &value.to_le_bytes(), [count, rows]))
    }
    fn hipMemsetD2D32(to: Pointer, pitch: usize, value: u32, count: usize, rows: usize) -> Result {
        hipMemsetD2D32Async(to, pitch, value, count, rows, SYNCHRONOUS)
    }
);
