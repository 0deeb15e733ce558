//! Questions about pointers.

use super::context::context_of;
use super::export::api;
use crate::c::{Array, Out, Pointer};
use crate::memory::{Allocation, Kind};
use crate::report;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::version::major_version;

/// `hipPointerAttribute_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    memory_type: i32,
    device: i32,
    device_pointer: u64,
    host_pointer: u64,
    is_managed: i32,
    flags: u32,
}

/// A mapping counts as an allocation, and so does the code object that holds a device variable.
fn find(address: u64) -> Result<Allocation> {
    with(|runtime| {
        let mapping = runtime.virtual_memory.mapping_at(address);
        let physical = mapping.and_then(|it| runtime.virtual_memory.physical.all.get(&it.physical));
        let buffer =
            || runtime.emulator.buffer_at(address).map(|it| (it.start, (it.end - it.start) as usize));
        let other = || {
            let (start, bytes) = mapping.map(|it| (it.start, it.bytes)).or_else(buffer)?;
            let found = Allocation::new(start, bytes, Kind::Device, 0);
            Some(Allocation { device: physical.map_or(found.device, |it| it.device), ..found })
        };
        runtime.allocations.containing(address).or_else(other).ok_or(Status::InvalidValue)
    })
}

fn find_on_host(address: u64) -> Result<Allocation> {
    find(address).and_then(|found| require(found.kind != Kind::Device, Status::InvalidValue).map(|()| found))
}

fn attributes(address: u64) -> Result<Attributes> {
    let Allocation { kind, flags, device: owner, .. } = find(address)?;
    // HIP 6 renumbered `hipMemoryType`.
    let [host, device, managed] = if major_version() < 6 { [0, 1, 4] } else { [1, 2, 3] };
    Ok(Attributes {
        memory_type: match kind {
            Kind::Device => device,
            Kind::Managed => managed,
            Kind::Pinned | Kind::Registered { .. } => host,
        },
        device: owner as i32,
        device_pointer: address,
        host_pointer: if kind == Kind::Device { 0 } else { address },
        is_managed: (kind == Kind::Managed).into(),
        flags,
    })
}

api!(
    /// Since HIP 6, ordinary host memory is `hipMemoryTypeUnregistered` and no error.
    fn hipPointerGetAttributes(answer: Out<Attributes>, address: u64) -> Result {
        answer.set(match attributes(address) {
            Err(Status::InvalidValue) if major_version() >= 6 && address != 0 => {
                Attributes { device: -2, ..Attributes::default() }
            }
            found => found?,
        })
    }
    /// `which` is a `hipPointer_attribute`.
    fn hipPointerGetAttribute(answer: Pointer, which: i32, address: u64) -> Result {
        let (all, allocation) = (attributes(address)?, find(address)?);
        match which {
            1 => answer.write(&context_of(allocation.device).to_ne_bytes()),
            2 => answer.write(&all.memory_type.to_ne_bytes()),
            3 => answer.write(&all.device_pointer.to_ne_bytes()),
            4 => answer.write(&find_on_host(address).map(|_| all.host_pointer)?.to_ne_bytes()),
            8 => answer.write(&all.is_managed.to_ne_bytes()),
            9 => answer.write(&all.device.to_ne_bytes()),
            11 => answer.write(&allocation.start.to_ne_bytes()),
            12 => answer.write(&(allocation.bytes as u32).to_ne_bytes()),
            _ => Err(report::unsupported(&format!("attribute {which} of hipPointerGetAttribute"))),
        }
    }
    fn hipDrvPointerGetAttributes(
        count: u32,
        which: Array<i32>,
        answers: Array<Pointer>,
        address: u64,
    ) -> Result {
        (0..count as usize)
            .try_for_each(|at| hipPointerGetAttribute(answers.get(at)?, which.get(at)?, address))
    }
    fn hipMemGetAddressRange(start: Out<u64>, bytes: Out<usize>, address: u64) -> Result {
        let found = find(address).or(Err(Status::NotFound))?;
        start.offer(found.start);
        bytes.offer(found.bytes);
        Ok(())
    }
    fn hipMemPtrGetInfo(address: u64, bytes: Out<usize>) -> Result {
        bytes.set(find(address)?.bytes)
    }
    fn hipHostGetDevicePointer(device: Out<u64>, host: u64, _flags: u32) -> Result {
        find_on_host(host).and_then(|_| device.set(host))
    }
    fn hipHostGetFlags(flags: Out<u32>, host: u64) -> Result {
        flags.set(find_on_host(host)?.flags)
    }
    fn hipGetSymbolAddress(address: Out<u64>, symbol: Pointer) -> Result {
        address.set(with(|runtime| runtime.symbol(symbol))?.start)
    }
    fn hipGetSymbolSize(bytes: Out<u64>, symbol: Pointer) -> Result {
        bytes.set(with(|runtime| runtime.symbol(symbol)).map(|variable| variable.end - variable.start)?)
    }
);
