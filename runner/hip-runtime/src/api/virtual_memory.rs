//! Reserving addresses and mapping memory to them.

use super::device::Location;
use super::export::api;
use super::pool::{Access, PINNED};
use crate::c::{Array, Out, Pointer};
use crate::handles::Handle;
use crate::memory::GRANULARITY;
use crate::queue::wait_for_device;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::{devices, report};

const UNCACHED: i32 = 1 << 30;
/// `hipMemHandleTypePosixFileDescriptor`, the last that Linux has.
const FILE_DESCRIPTOR: u32 = 1;

/// The start of `hipMemAllocationProp`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Properties {
    kind: i32,
    handle_type: u32,
    location: Location,
}

impl Properties {
    fn check(self, wrong_device: Status) -> Result<usize> {
        require(self.kind == PINNED || self.kind == UNCACHED, Status::InvalidValue)?;
        if self.location.kind != Location::DEVICE.kind && self.location.ordinal().is_ok() {
            return Err(report::unsupported("virtual memory on the host"));
        }
        self.location.check(wrong_device)
    }
}

fn check_size(bytes: usize) -> Result {
    require(bytes > 0 && bytes.is_multiple_of(GRANULARITY), Status::InvalidValue)
}

api!(
    fn hipMemGetAllocationGranularity(
        bytes: Out<usize>,
        properties: Array<Properties>,
        is_recommended: u32,
    ) -> Result {
        properties.get(0)?.check(Status::InvalidValue)?;
        require(is_recommended <= 1, Status::InvalidValue).and_then(|()| bytes.set(GRANULARITY))
    }
    /// The address that the program would like is only a hint.
    fn hipMemAddressReserve(
        start: Out<u64>,
        bytes: usize,
        alignment: usize,
        _wanted: u64,
        flags: u64,
    ) -> Result {
        check_size(bytes).and(require(flags == 0 && alignment.count_ones() <= 1, Status::InvalidValue))?;
        start.create(|| with(|it| it.virtual_memory.reserve(&mut it.emulator, bytes, alignment)))
    }
    fn hipMemAddressFree(start: u64, bytes: usize) -> Result {
        with(|it| it.virtual_memory.free_addresses(&mut it.emulator, start, bytes))
    }
    fn hipMemCreate(handle: Out<Handle>, bytes: usize, properties: Pointer, flags: u64) -> Result {
        let wanted: Properties = properties.read()?;
        check_size(bytes).and(require(flags == 0, Status::InvalidValue))?;
        let device = wanted.check(Status::InvalidDevice)?;
        require(wanted.handle_type <= FILE_DESCRIPTOR, Status::NotSupported)?;
        let create = || with(|it| it.virtual_memory.create(&mut it.allocations, bytes, properties.read()?));
        handle.create(|| devices::on(device, create))
    }
    fn hipMemRelease(handle: Handle) -> Result {
        with(|it| it.virtual_memory.release(&mut it.emulator, &mut it.allocations, handle))
    }
    fn hipMemGetAllocationPropertiesFromHandle(properties: Out<[u64; 4]>, handle: Handle) -> Result {
        with(|it| properties.set(it.virtual_memory.physical.get(handle)?.properties))
    }
    fn hipMemRetainAllocationHandle(handle: Out<Handle>, address: u64) -> Result {
        with(|it| {
            let physical = it.virtual_memory.mapping_at(address).ok_or(Status::InvalidValue)?.physical;
            handle.set(physical)?;
            it.virtual_memory.physical.get(physical).map(|physical| physical.references += 1)
        })
    }
    fn hipMemMap(start: u64, bytes: usize, offset: usize, handle: Handle, flags: u64) -> Result {
        check_size(bytes).and(require(offset == 0 && flags == 0, Status::InvalidValue))?;
        with(|it| it.virtual_memory.map(&mut it.emulator, start, bytes, handle))
    }
    fn hipMemUnmap(start: u64, bytes: usize) -> Result {
        let physical = with(|it| it.virtual_memory.mapping_at(start).ok_or(Status::InvalidValue))?.physical;
        wait_for_device(with(|it| Ok(it.virtual_memory.physical.get(physical)?.device))?)?;
        with(|it| it.virtual_memory.unmap(&mut it.emulator, &mut it.allocations, start, bytes))
    }
    fn hipMemSetAccess(start: u64, bytes: usize, list: Array<Access>, count: usize) -> Result {
        require(count > 0, Status::InvalidValue)?;
        list.first(count)?.into_iter().try_for_each(|Access { location, flags }| {
            location.check(Status::InvalidValue)?;
            with(|it| it.virtual_memory.set_access(&mut it.emulator, start, bytes, flags))
        })
    }
    fn hipMemGetAccess(flags: Out<u64>, location: Array<Location>, address: u64) -> Result {
        location.get(0)?.check(Status::InvalidValue)?;
        flags.set(with(|it| it.virtual_memory.mapping_at(address).ok_or(Status::InvalidValue))?.access.into())
    }
);
