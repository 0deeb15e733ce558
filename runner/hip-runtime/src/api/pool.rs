//! Stream-ordered allocation and its pools.

use super::device::{Location, check_device};
use super::export::api;
use crate::c::{Array, Out, Pointer};
use crate::handles::Handle;
use crate::memory::{DEFAULT_POOL, GRAPH_POOL, Pool, READ_WRITE};
use crate::queue::submit;
use crate::runtime::with;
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

    pub fn check(self) -> Result {
        require(self.kind == PINNED, Status::InvalidValue).and(self.location.check(Status::InvalidValue))
    }
}

fn with_pool<T>(pool: Handle, act: impl FnOnce(&mut Pool) -> Result<T>) -> Result<T> {
    with(|runtime| act(runtime.allocations.pools.all.get(pool)?))
}

fn for_graphs(device: i32, which: u32) -> Result<u32> {
    check_device(device).and(FOR_GRAPHS.get(which as usize).copied().ok_or(Status::InvalidValue))
}

api!(
    fn hipMallocAsync(pointer: Out<u64>, bytes: usize, stream: Handle) -> Result {
        hipMallocFromPoolAsync(pointer, bytes, with(|it| Ok(it.allocations.pools.current))?, stream)
    }
    fn hipMallocFromPoolAsync(pointer: Out<u64>, bytes: usize, pool: Handle, stream: Handle) -> Result {
        pointer.set(0)?;
        submit(stream, |it| {
            it.allocations.pools.all.get(pool)?;
            match it.streams.is_capturing(stream)? {
                _ if bytes == 0 => {}
                true => {
                    let address = it.allocations.plan(&mut it.emulator, bytes)?;
                    return pointer.set(address).map(|()| Work::Allocate(address));
                }
                false => pointer.set(it.allocations.allocate_from(&mut it.emulator, pool, bytes)?)?,
            }
            Ok(Work::Nothing)
        })
    }
    fn hipFreeAsync(address: u64, stream: Handle) -> Result {
        submit(stream, |it| {
            let is_known = it.allocations.containing(address).is_some() || it.allocations.is_planned(address);
            require(is_known, Status::InvalidValue).map(|()| Work::Free(address))
        })
    }
    fn hipDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Result {
        check_device(device).and_then(|()| pool.set(DEFAULT_POOL))
    }
    fn hipDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Result {
        require(device == 0, Status::InvalidValue)?;
        pool.set(with(|it| Ok(it.allocations.pools.current))?)
    }
    fn hipDeviceSetMemPool(device: i32, pool: Handle) -> Result {
        require(device == 0, Status::InvalidValue).and(with_pool(pool, |_| Ok(())))?;
        with(|it| {
            it.allocations.pools.current = pool;
            Ok(())
        })
    }
    fn hipMemPoolCreate(pool: Out<Handle>, properties: Array<PoolProperties>) -> Result {
        let properties = properties.get(0)?;
        properties.check()?;
        let new = Pool { most_bytes: properties.most_bytes, ..Pool::default() };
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
        with_pool(pool, |_| require(count <= 1, Status::InvalidDevice))?;
        list.first(count)?.into_iter().try_for_each(|Access { location, flags }| {
            location.check(Status::InvalidDevice)?;
            require(flags != 0, Status::InvalidDevice).and(require(flags <= READ_WRITE, Status::InvalidValue))
        })
    }
    fn hipMemPoolGetAccess(flags: Out<u32>, pool: Handle, location: Array<Location>) -> Result {
        location.get(0)?.check(Status::InvalidValue)?;
        with_pool(pool, |_| flags.set(READ_WRITE))
    }
    fn hipDeviceGetGraphMemAttribute(device: i32, which: u32, value: Pointer) -> Result {
        hipMemPoolGetAttribute(GRAPH_POOL, for_graphs(device, which)?, value)
    }
    fn hipDeviceSetGraphMemAttribute(device: i32, which: u32, value: Pointer) -> Result {
        hipMemPoolSetAttribute(GRAPH_POOL, for_graphs(device, which)?, value)
    }
    fn hipDeviceGraphMemTrim(device: i32) -> Result {
        check_device(device)
    }
);
