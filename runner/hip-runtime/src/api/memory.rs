//! Allocating and freeing.

use super::boxes::Pitched;
use super::device::{Location, check_device};
use super::export::api;
use crate::c::{Out, Pointer};
use crate::handles::Handle;
use crate::memory::{DEVICE_BYTES, Kind};
use crate::queue::wait;
use crate::runtime::{with, within};
use crate::status::{Result, Status, require};
use crate::transfers::Extent;

const PITCH_ALIGNMENT: usize = 256;
const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
/// `hipMemoryAdvise`.
const SET_COARSE_GRAIN: i32 = 100;
const UNSET_COARSE_GRAIN: i32 = 101;

fn allocate(kind: Kind, bytes: usize, flags: u32) -> Result<u64> {
    with(|runtime| {
        runtime
            .streams
            .forbid_unsafe_call()
            .and_then(|()| runtime.allocations.allocate(&mut runtime.emulator, kind, bytes, flags))
    })
}

/// A failure leaves the pointer null.
fn allocate_into(pointer: Out<u64>, kind: Kind, bytes: usize, flags: u32) -> Result {
    pointer.set(0).and_then(|()| pointer.set(allocate(kind, bytes, flags)?))
}

fn pitch_for(width: usize) -> Result<usize> {
    width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Status::OutOfMemory)
}

/// Before it frees memory, ROCm waits for all streams of the device that allocated it.
fn wait_for_owner(address: u64) -> Result {
    wait(|it| {
        Ok(it
            .allocations
            .containing(address)
            .map(|own| it.streams.device_clock(own.device))
            .unwrap_or_default())
    })
}

pub fn wait_for_image(address: u64) -> Result {
    wait(|it| {
        Ok(it
            .allocations
            .device_of_image(address)
            .map(|own| it.streams.device_clock(own))
            .unwrap_or_default())
    })
}

pub fn free(address: u64) -> Result {
    wait_for_owner(address).and_then(|()| with(|runtime| runtime.free(address)))
}

fn check_range(pointer: Pointer, bytes: usize) -> Result {
    let found = with(|runtime| Ok(runtime.allocations.containing(pointer.address())))?;
    let room = found.map_or(0, |it| it.bytes - (pointer.address() - it.start) as usize);
    require((1..=room).contains(&bytes), Status::InvalidValue)
}

api!(
    fn hipMalloc(pointer: Out<u64>, bytes: usize) -> Result {
        allocate_into(pointer, Kind::Device, bytes, 0)
    }
    fn hipExtMallocWithFlags(pointer: Out<u64>, bytes: usize, flags: u32) -> Result {
        allocate_into(pointer, Kind::Device, bytes, flags)
    }
    fn hipMallocPitch(pointer: Out<u64>, pitch: Out<usize>, width: usize, rows: usize) -> Result {
        pitch.set(pitch_for(width)?)?;
        hipMalloc(pointer, pitch_for(width)?.saturating_mul(rows))
    }
    fn hipMemAllocPitch(pointer: Out<u64>, pitch: Out<usize>, width: usize, rows: usize) -> Result {
        hipMallocPitch(pointer, pitch, width, rows)
    }
    fn hipMalloc3D(pitched: Out<Pitched<u64>>, extent: Extent) -> Result {
        let Extent([width, rows, slices]) = extent;
        let pitch = pitch_for(width)?;
        let bytes = pitch.saturating_mul(rows).saturating_mul(slices);
        pitched.create(|| Ok(Pitched { start: allocate(Kind::Device, bytes, 0)?, pitch, width, rows }))
    }
    fn hipMallocManaged(pointer: Out<u64>, bytes: usize, flags: u32) -> Result {
        require(bytes > 0 && (flags == ATTACH_GLOBAL || flags == ATTACH_HOST), Status::InvalidValue)?;
        allocate_into(pointer, Kind::Managed, bytes, flags)
    }
    fn hipHostMalloc(pointer: Out<u64>, bytes: usize, flags: u32) -> Result {
        allocate_into(pointer, Kind::Pinned, bytes, flags)
    }
    fn hipHostAlloc(pointer: Out<u64>, bytes: usize, flags: u32) -> Result {
        hipHostMalloc(pointer, bytes, flags)
    }
    fn hipMallocHost(pointer: Out<u64>, bytes: usize) -> Result {
        hipHostMalloc(pointer, bytes, 0)
    }
    fn hipMemAllocHost(pointer: Out<u64>, bytes: usize) -> Result {
        hipHostMalloc(pointer, bytes, 0)
    }
    fn hipFree(address: u64) -> Result {
        with(|runtime| runtime.streams.forbid_unsafe_call())?;
        if address == 0 { Ok(()) } else { free(address) }
    }
    fn hipHostFree(address: u64) -> Result {
        hipFree(address)
    }
    fn hipFreeHost(address: u64) -> Result {
        hipFree(address)
    }
    fn hipHostRegister(host: Pointer, bytes: usize, flags: u32) -> Result {
        with(|runtime| runtime.streams.forbid_unsafe_call())?;
        with(|runtime| runtime.allocations.register(&mut runtime.emulator, host, bytes, flags))
    }
    fn hipHostUnregister(address: u64) -> Result {
        with(|runtime| runtime.streams.forbid_unsafe_call())?;
        wait_for_owner(address).and_then(|()| with(|runtime| runtime.unregister(address)))
    }
    fn hipMemGetInfo(free: Out<usize>, total: Out<usize>) -> Result {
        free.offer(with(|runtime| Ok(runtime.allocations.free_bytes()))?);
        total.offer(DEVICE_BYTES);
        Ok(())
    }
    /// Other advice only affects speed.
    fn hipMemAdvise(pointer: Pointer, bytes: usize, advice: i32, _device: i32) -> Result {
        check_range(pointer, bytes)?;
        within(|it| {
            if let SET_COARSE_GRAIN | UNSET_COARSE_GRAIN = advice {
                it.emulator.set_fine_grained(pointer.address(), bytes, advice == UNSET_COARSE_GRAIN);
            }
        })
    }
    /// Device -1 is the host.
    fn hipMemPrefetchAsync(pointer: Pointer, bytes: usize, device: i32, stream: Handle) -> Result {
        check_range(pointer, bytes)?;
        check_device(if device == -1 { 0 } else { device })?;
        with(|runtime| runtime.streams.get(stream).map(drop))
    }
    fn hipStreamAttachMemAsync(stream: Handle, pointer: Pointer, bytes: usize, _flags: u32) -> Result {
        hipMemPrefetchAsync(pointer, bytes.max(1), 0, stream)
    }
    fn hipMemAdvise_v2(pointer: Pointer, bytes: usize, advice: i32, location: Location) -> Result {
        hipMemAdvise(pointer, bytes, advice, location.ordinal()?)
    }
    fn hipMemPrefetchAsync_v2(
        pointer: Pointer,
        bytes: usize,
        location: Location,
        flags: u32,
        stream: Handle,
    ) -> Result {
        require(flags == 0, Status::InvalidValue)?;
        hipMemPrefetchAsync(pointer, bytes, location.ordinal()?, stream)
    }
);
