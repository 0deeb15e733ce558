//! Stream-ordered allocation and its pools.

use super::device::{Location, check_device};
use super::export::api;
use super::memory::free;
use crate::c::{Array, Out, Pointer};
use crate::devices;
use crate::handles::Handle;
use crate::memory::{Pool, READ_WRITE, default_pool, graph_pool};
use crate::queue::submit;
use crate::runtime::{with, within};
use crate::status::{Result, Status, require};
use crate::work::Work;

/// `hipMemAllocationTypePinned`.
pub const PINNED: i32 = 1;

/// `hipMemPoolAttr`, after the three policies of reuse.
const RELEASE_THRESHOLD: usize = 4;
const RESERVED: usize = 5;
const RESERVED_HIGH: usize = 6;
const USED: usize = 7;
const USED_HIGH: usize = 8;
/// Those of each `hipGraphMemAttributeType`.
const FOR_GRAPHS: [u32; 4] = [USED as u32, USED_HIGH as u32, RESERVED as u32, RESERVED_HIGH as u32];

/// `hipMemPoolProps`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PoolProperties {
    kind: i32,
    handle_types: i32,
    location: Location,
    security: u64,
    most_bytes: usize,
    reserved: [u64; 7],
}

/// `hipMemAccessDesc`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Access {
    pub location: Location,
    pub flags: u32,
}

impl PoolProperties {
    pub const DEFAULT: Self = Self {
        kind: PINNED,
        handle_types: 0,
        location: Location::DEVICE,
        security: 0,
        most_bytes: 0,
        reserved: [0; 7],
    };

    /// Gives the device.
    pub fn check(self) -> Result<usize> {
        require(self.kind == PINNED, Status::InvalidValue).and(self.location.check(Status::InvalidValue))
    }
}

fn with_pool<T>(pool: Handle, act: impl FnOnce(&mut Pool) -> Result<T>) -> Result<T> {
    with(|runtime| act(runtime.allocations.pools.all.get(pool)?))
}

fn for_graphs(which: u32) -> Result<u32> {
    FOR_GRAPHS.get(which as usize).copied().ok_or(Status::InvalidValue)
}

api!(
    fn hipMallocAsync(pointer: Out<u64>, bytes: usize, stream: Handle) -> Result {
        let pool = with(|it| Ok(it.allocations.pools.current[it.streams.get(stream)?.name.device]))?;
        hipMallocFromPoolAsync(pointer, bytes, pool, stream)
    }
    fn hipMallocFromPoolAsync(pointer: Out<u64>, bytes: usize, pool: Handle, stream: Handle) -> Result {
        pointer.set(0)?;
        submit(stream, |it| {
            it.allocations.pools.all.get(pool)?;
            let address = match it.streams.is_capturing(stream)? {
                _ if bytes == 0 => return Ok(Work::Nothing),
                true => it.allocations.plan(&mut it.emulator, bytes)?,
                false => it.allocations.allocate_from(&mut it.emulator, pool, bytes)?,
            };
            pointer.set(address).map(|()| Work::Allocate(address))
        })
    }
    /// ROCm frees memory that is from no pool as `hipFree` does.
    fn hipFreeAsync(address: u64, stream: Handle) -> Result {
        let (found, is_capturing) =
            with(|it| Ok((it.allocations.containing(address), it.streams.is_capturing(stream)?)))?;
        if !is_capturing && found.is_some_and(|it| it.pool.is_none()) {
            return free(address);
        }
        submit(stream, |it| {
            require(found.is_some() || it.allocations.is_planned(address), Status::InvalidValue)
                .map(|()| Work::Free(address))
        })
    }
    fn hipDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Result {
        pool.set(default_pool(check_device(device)?))
    }
    fn hipDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Result {
        let device = devices::checked(device).or(Err(Status::InvalidValue))?;
        pool.set(with(|it| Ok(it.allocations.pools.current[device]))?)
    }
    fn hipDeviceSetMemPool(device: i32, pool: Handle) -> Result {
        let device = devices::checked(device).or(Err(Status::InvalidValue))?;
        with_pool(pool, |pool| require(pool.device == device, Status::InvalidDevice))?;
        within(|it| it.allocations.pools.current[device] = pool)
    }
    fn hipMemPoolCreate(pool: Out<Handle>, properties: Array<PoolProperties>) -> Result {
        let properties = properties.get(0)?;
        let new = Pool { device: properties.check()?, most_bytes: properties.most_bytes, ..Pool::default() };
        pool.create(|| with(|it| Ok(it.allocations.pools.all.add(new))))
    }
    fn hipMemPoolDestroy(pool: Handle) -> Result {
        with(|it| it.allocations.pools.destroy(pool))
    }
    fn hipMemPoolTrimTo(pool: Handle, _kept_bytes: usize) -> Result {
        with_pool(pool, |_| Ok(()))
    }
    fn hipMemPoolGetAttribute(pool: Handle, which: u32, value: Pointer) -> Result {
        with_pool(pool, |pool| match which as usize {
            policy @ 1..RELEASE_THRESHOLD => {
                value.write(&i32::from(!pool.avoids_reuse[policy - 1]).to_ne_bytes())
            }
            RELEASE_THRESHOLD => value.write(&pool.release_threshold.to_ne_bytes()),
            RESERVED | USED => value.write(&pool.used.to_ne_bytes()),
            mark @ (RESERVED_HIGH | USED_HIGH) => {
                value.write(&pool.highest[usize::from(mark == RESERVED_HIGH)].to_ne_bytes())
            }
            _ => Err(Status::InvalidValue),
        })
    }
    fn hipMemPoolSetAttribute(pool: Handle, which: u32, value: Pointer) -> Result {
        with_pool(pool, |pool| {
            match which as usize {
                policy @ 1..RELEASE_THRESHOLD => pool.avoids_reuse[policy - 1] = value.read::<i32>()? == 0,
                RELEASE_THRESHOLD => pool.release_threshold = value.read()?,
                mark @ (RESERVED_HIGH | USED_HIGH) if value.read::<u64>()? == 0 => {
                    pool.highest[usize::from(mark == RESERVED_HIGH)] = 0
                }
                _ => return Err(Status::InvalidValue),
            }
            Ok(())
        })
    }
    /// A pool's own device always has full access.
    fn hipMemPoolSetAccess(pool: Handle, list: Array<Access>, count: usize) -> Result {
        with_pool(pool, |pool| {
            require(count <= devices::count(), Status::InvalidDevice)?;
            list.first(count)?.into_iter().try_for_each(|Access { location, flags }| {
                let device = location.check(Status::InvalidDevice)?;
                require(flags != 0 || device != pool.device, Status::InvalidDevice)?;
                require(flags <= READ_WRITE, Status::InvalidValue)?;
                _ = if flags == 0 { pool.peers.remove(&device) } else { pool.peers.insert(device) };
                Ok(())
            })
        })
    }
    fn hipMemPoolGetAccess(flags: Out<u32>, pool: Handle, location: Array<Location>) -> Result {
        let device = location.get(0)?.check(Status::InvalidValue)?;
        with_pool(pool, |it| {
            flags.set(if it.device == device || it.peers.contains(&device) { READ_WRITE } else { 0 })
        })
    }
    fn hipDeviceGetGraphMemAttribute(device: i32, which: u32, value: Pointer) -> Result {
        hipMemPoolGetAttribute(graph_pool(check_device(device)?), for_graphs(which)?, value)
    }
    fn hipDeviceSetGraphMemAttribute(device: i32, which: u32, value: Pointer) -> Result {
        hipMemPoolSetAttribute(graph_pool(check_device(device)?), for_graphs(which)?, value)
    }
    fn hipDeviceGraphMemTrim(device: i32) -> Result {
        check_device(device).map(drop)
    }
);
