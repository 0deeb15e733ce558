//! Copies of plain ranges of bytes.

use super::device::check_device;
use super::export::api;
use crate::c::{Array, Out, Pointer};
use crate::handles::Handle;
use crate::queue::{submit, submit_as};
use crate::runtime::{Runtime, with};
use crate::status::{Result, Status, require};
use crate::streams::{NULL_STREAM, SYNCHRONOUS};
use crate::transfers::{Extent, Place, Region};
use crate::work::Work;

/// `hipMemcpyKind`.
const HOST_TO_HOST: i32 = 0;
const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
const DEVICE_TO_DEVICE: i32 = 3;
pub const ANY_DIRECTION: i32 = 4;
const WITHOUT_COMPUTE_UNITS: i32 = 1024;

pub fn check_direction(direction: i32) -> Result {
    require(matches!(direction, 0..=ANY_DIRECTION | WITHOUT_COMPUTE_UNITS), Status::InvalidMemcpyDirection)
}

pub fn line(runtime: &Runtime, to: Place, from: Place, bytes: usize, direction: i32) -> Result<Work> {
    check_direction(direction)?;
    runtime.copying(Region::line(to), Region::line(from), Extent::line(bytes), direction)
}

fn within_symbol(runtime: &mut Runtime, symbol: Pointer, offset: u64, bytes: usize) -> Result<Place> {
    let variable = runtime.symbol(symbol)?;
    require(offset.saturating_add(bytes as u64) <= variable.end - variable.start, Status::InvalidValue)?;
    Ok(Place::Device(variable.start + offset))
}

pub fn to_symbol(
    symbol: Pointer,
    from: Pointer,
    bytes: usize,
    offset: u64,
    kind: i32,
) -> impl FnOnce(&mut Runtime) -> Result<Work> {
    move |runtime| {
        require(!matches!(kind, HOST_TO_HOST | DEVICE_TO_HOST), Status::InvalidMemcpyDirection)?;
        let to = within_symbol(runtime, symbol, offset, bytes)?;
        line(runtime, to, runtime.place(from), bytes, kind)
    }
}

pub fn from_symbol(
    to: Pointer,
    symbol: Pointer,
    bytes: usize,
    offset: u64,
    kind: i32,
) -> impl FnOnce(&mut Runtime) -> Result<Work> {
    move |runtime| {
        require(!matches!(kind, HOST_TO_HOST | HOST_TO_DEVICE), Status::InvalidMemcpyDirection)?;
        let from = within_symbol(runtime, symbol, offset, bytes)?;
        line(runtime, runtime.place(to), from, bytes, kind)
    }
}

/// Queues `count` copies, and tells which one failed.
pub fn batch(
    count: usize,
    failed: Out<usize>,
    stream: Handle,
    make: impl Fn(&mut Runtime, usize) -> Result<Work>,
) -> Result {
    failed.offer(usize::MAX);
    require(count > 0, Status::InvalidValue)?;
    (0..count)
        .try_for_each(|at| submit(stream, |runtime| make(runtime, at)).inspect_err(|_| failed.offer(at)))
}

api!(
    fn hipMemcpyAsync(to: Pointer, from: Pointer, bytes: usize, kind: i32, stream: Handle) -> Result {
        submit(stream, |runtime| line(runtime, runtime.place(to), runtime.place(from), bytes, kind))
    }
    fn hipMemcpyWithStream(to: Pointer, from: Pointer, bytes: usize, kind: i32, stream: Handle) -> Result {
        submit_as(stream, true, |runtime| line(runtime, runtime.place(to), runtime.place(from), bytes, kind))
    }
    fn hipMemcpy(to: Pointer, from: Pointer, bytes: usize, kind: i32) -> Result {
        hipMemcpyAsync(to, from, bytes, kind, SYNCHRONOUS)
    }
    fn hipMemcpyHtoD(to: Pointer, from: Pointer, bytes: usize) -> Result {
        hipMemcpy(to, from, bytes, ANY_DIRECTION)
    }
    fn hipMemcpyDtoH(to: Pointer, from: Pointer, bytes: usize) -> Result {
        hipMemcpy(to, from, bytes, ANY_DIRECTION)
    }
    fn hipMemcpyDtoD(to: Pointer, from: Pointer, bytes: usize) -> Result {
        hipMemcpy(to, from, bytes, ANY_DIRECTION)
    }
    fn hipMemcpyHtoDAsync(to: Pointer, from: Pointer, bytes: usize, stream: Handle) -> Result {
        hipMemcpyAsync(to, from, bytes, HOST_TO_DEVICE, stream)
    }
    fn hipMemcpyDtoHAsync(to: Pointer, from: Pointer, bytes: usize, stream: Handle) -> Result {
        hipMemcpyAsync(to, from, bytes, DEVICE_TO_HOST, stream)
    }
    fn hipMemcpyDtoDAsync(to: Pointer, from: Pointer, bytes: usize, stream: Handle) -> Result {
        hipMemcpyAsync(to, from, bytes, DEVICE_TO_DEVICE, stream)
    }
    fn hipMemcpyPeerAsync(
        to: Pointer,
        to_device: i32,
        from: Pointer,
        from_device: i32,
        bytes: usize,
        stream: Handle,
    ) -> Result {
        check_device(to_device).and(check_device(from_device))?;
        hipMemcpyAsync(to, from, bytes, ANY_DIRECTION, stream)
    }
    /// ROCm does not wait, but orders the receiving device after the copy.
    fn hipMemcpyPeer(to: Pointer, to_device: i32, from: Pointer, from_device: i32, bytes: usize) -> Result {
        hipMemcpyPeerAsync(to, to_device, from, from_device, bytes, NULL_STREAM)?;
        with(|runtime| runtime.order_device_after(to_device as usize, NULL_STREAM))
    }
    /// The attributes are only hints.
    fn hipMemcpyBatchAsync(
        to: Array<Pointer>,
        from: Array<Pointer>,
        bytes: Array<usize>,
        count: usize,
        _attributes: Pointer,
        _their_starts: Pointer,
        _their_count: usize,
        failed: Out<usize>,
        stream: Handle,
    ) -> Result {
        batch(count, failed, stream, |it, at| {
            line(it, it.place(to.get(at)?), it.place(from.get(at)?), bytes.get(at)?, ANY_DIRECTION)
        })
    }
    fn hipMemcpyToSymbolAsync(
        symbol: Pointer,
        from: Pointer,
        bytes: usize,
        offset: u64,
        kind: i32,
        stream: Handle,
    ) -> Result {
        submit(stream, to_symbol(symbol, from, bytes, offset, kind))
    }
    fn hipMemcpyToSymbol(symbol: Pointer, from: Pointer, bytes: usize, offset: u64, kind: i32) -> Result {
        hipMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, SYNCHRONOUS)
    }
    fn hipMemcpyFromSymbolAsync(
        to: Pointer,
        symbol: Pointer,
        bytes: usize,
        offset: u64,
        kind: i32,
        stream: Handle,
    ) -> Result {
        submit(stream, from_symbol(to, symbol, bytes, offset, kind))
    }
    fn hipMemcpyFromSymbol(to: Pointer, symbol: Pointer, bytes: usize, offset: u64, kind: i32) -> Result {
        hipMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, SYNCHRONOUS)
    }
);
