//! What the program has allocated or registered.

mod peers;
mod pools;
mod shared;
mod virtual_memory;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use gfxmatrix_emulator::Emulator;

pub use pools::{Pool, Pools, default_pool, graph_pool};
use shared::SharedBuffers;
pub use virtual_memory::{GRANULARITY, READ_WRITE, VirtualMemory};

use crate::c::Pointer;
use crate::handles::Handle;
use crate::origin::Origin;
use crate::status::{Result, Status, require};
use crate::{buffers, devices};

/// The size of each device's memory. Pages cost the host nothing until they are touched.
pub const DEVICE_BYTES: usize = 16 << 30;
/// The flags that ask for coarse-grained host memory, and that for fine-grained device memory.
const NON_COHERENT: u32 = 1 << 31;
const REGISTER_COARSE_GRAINED: u32 = 8;
const FINE_GRAINED: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
    /// The program's own memory. Kernels work on the buffer at `mirror`.
    Registered {
        mirror: u64,
    },
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: u64,
    pub bytes: usize,
    pub kind: Kind,
    pub flags: u32,
    pub pool: Option<Handle>,
    pub device: usize,
    pub origin: Origin,
}

pub struct Allocations {
    by_start: BTreeMap<u64, Allocation>,
    registered: BTreeMap<u64, Allocation>,
    /// Managed variables, which are never freed.
    variables: BTreeMap<u64, Allocation>,
    /// The device of each array and texture object.
    images: BTreeMap<u64, usize>,
    /// The sizes at the addresses that graphs allocate, whether memory is there now or not.
    planned: BTreeMap<u64, usize>,
    /// The gtest test that is running, and the one that made each live allocation.
    pub test: Option<Arc<str>>,
    pub tests: BTreeMap<u64, Arc<str>>,
    pub shared: SharedBuffers,
    pub pools: Pools,
    /// The first of each pair of devices may use the memory of the second.
    pub peers: BTreeSet<[usize; 2]>,
    device_bytes: Vec<usize>,
}

impl Allocation {
    /// On the current device, by the present call.
    pub fn new(start: u64, bytes: usize, kind: Kind, flags: u32) -> Self {
        Self { start, bytes, kind, flags, pool: None, device: devices::current(), origin: Origin::here() }
    }
}

impl Allocations {
    pub fn new() -> Self {
        let (by_start, registered, variables, images, planned, test, tests, shared, peers) =
            Default::default();
        let (pools, device_bytes) = (Pools::new(), vec![0; devices::count()]);
        Self {
            by_start,
            registered,
            variables,
            images,
            planned,
            test,
            tests,
            shared,
            pools,
            peers,
            device_bytes,
        }
    }

    pub fn containing(&self, address: u64) -> Option<Allocation> {
        let before =
            [&self.by_start, &self.registered, &self.variables].map(|all| all.range(..=address).next_back());
        before.into_iter().flatten().map(|(_, it)| *it).find(|it| address - it.start < it.bytes as u64)
    }

    /// What the program has allocated and not freed.
    pub fn live(&self) -> impl Iterator<Item = Allocation> {
        self.by_start.values().copied()
    }

    pub fn registered(&self) -> impl Iterator<Item = Allocation> {
        self.registered.values().copied()
    }

    /// The address that the emulator has for it, which differs in registered memory.
    pub fn on_device(&self, address: u64) -> u64 {
        match self.containing(address) {
            Some(Allocation { start, kind: Kind::Registered { mirror }, .. }) => mirror + (address - start),
            _ => address,
        }
    }

    pub fn free_bytes(&self) -> usize {
        DEVICE_BYTES - self.device_bytes[devices::current()]
    }

    /// Counts the bytes against the current device.
    fn charge(&mut self, bytes: usize) -> Result {
        require(bytes <= self.free_bytes(), Status::OutOfMemory)?;
        self.device_bytes[devices::current()] += bytes;
        Ok(())
    }

    /// An empty allocation is the null pointer.
    pub fn allocate(&mut self, emulator: &mut Emulator, kind: Kind, bytes: usize, flags: u32) -> Result<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        let (start, is_fine_grained) = if kind == Kind::Device {
            (self.allocate_on_device(emulator, "hipMalloc", bytes)?, flags & FINE_GRAINED != 0)
        } else {
            require(bytes <= DEVICE_BYTES, Status::OutOfMemory)?;
            let name =
                buffers::next_name(if kind == Kind::Pinned { "hipHostMalloc" } else { "hipMallocManaged" });
            (self.shared.allocate(emulator, &name, bytes)?, flags & NON_COHERENT == 0)
        };
        emulator.set_fine_grained(start, bytes, is_fine_grained);
        self.add(Allocation::new(start, bytes, kind, flags));
        Ok(start)
    }

    fn add(&mut self, allocation: Allocation) {
        self.tests.extend(self.test.clone().map(|test| (allocation.start, test)));
        self.by_start.insert(allocation.start, allocation);
    }

    pub fn allocate_variable(&mut self, emulator: &mut Emulator, name: &str, bytes: usize) -> Result<u64> {
        let start = self.shared.allocate(emulator, name, bytes)?;
        emulator.set_fine_grained(start, bytes, true);
        self.variables.insert(start, Allocation::new(start, bytes, Kind::Managed, 0));
        Ok(start)
    }

    fn allocate_on_device(&mut self, emulator: &mut Emulator, call: &str, bytes: usize) -> Result<u64> {
        require(bytes <= self.free_bytes(), Status::OutOfMemory)?;
        let start = emulator.allocate(&buffers::next_name(call), bytes)?;
        self.charge(bytes).map(|()| start)
    }

    /// `hipFree` does not know this memory.
    pub fn allocate_for_image(&mut self, emulator: &mut Emulator, call: &str, bytes: usize) -> Result<u64> {
        self.allocate_on_device(emulator, call, bytes)
            .inspect(|start| _ = self.images.insert(*start, devices::current()))
    }

    pub fn device_of_image(&self, address: u64) -> Option<usize> {
        self.images.get(&address).copied()
    }

    pub fn free_for_image(&mut self, emulator: &mut Emulator, address: u64) -> Result {
        let device = self.images.remove(&address).ok_or(Status::InvalidValue)?;
        self.device_bytes[device] -= emulator.buffer_at(address).map_or(0, |it| it.end - it.start) as usize;
        Ok(emulator.free(address)?)
    }

    /// A pool never hands out freed memory again, so that a use after the free is found.
    pub fn allocate_from(&mut self, emulator: &mut Emulator, pool: Handle, bytes: usize) -> Result<u64> {
        let own = self.pools.all.get(pool)?;
        require(own.has_room_for(bytes), Status::OutOfMemory)?;
        devices::on(own.device, || {
            let start = self.allocate_on_device(emulator, "hipMallocAsync", bytes)?;
            self.add_to_pool(pool, start, bytes).map(|()| start)
        })
    }

    fn add_to_pool(&mut self, pool: Handle, start: u64, bytes: usize) -> Result {
        self.add(Allocation { pool: Some(pool), ..Allocation::new(start, bytes, Kind::Device, 0) });
        self.pools.all.get(pool).map(|pool| pool.grow(bytes))
    }

    /// Gives the address that a graph's allocation has in each launch.
    pub fn plan(&mut self, emulator: &mut Emulator, bytes: usize) -> Result<u64> {
        require(bytes <= DEVICE_BYTES, Status::OutOfMemory)?;
        let start = emulator.reserve(&buffers::next_name("graph allocation"), bytes, 1)?;
        self.planned.insert(start, bytes);
        Ok(start)
    }

    pub fn is_planned(&self, address: u64) -> bool {
        self.planned.contains_key(&address)
    }

    pub fn planned_bytes(&self, address: u64) -> Result<usize> {
        self.planned.get(&address).copied().ok_or(Status::InvalidValue)
    }

    /// For a queued allocation. One from a graph enters the accounts now, and gets its memory by `back`.
    pub fn commit(&mut self, start: u64) -> Result<Range<u64>> {
        if let Ok(bytes) = self.planned_bytes(start) {
            require(!self.by_start.contains_key(&start), Status::InvalidValue)?;
            self.charge(bytes)?;
            self.add_to_pool(graph_pool(devices::current()), start, bytes)?;
        }
        self.by_start.get(&start).map(|it| start..start + it.bytes as u64).ok_or(Status::InvalidValue)
    }

    pub fn back(&mut self, emulator: &mut Emulator, start: u64) -> Result {
        Ok(self.planned.get(&start).map_or(Ok(()), |bytes| emulator.set_mapped(start, *bytes, true))?)
    }

    /// Takes an allocation out of the accounts. Its memory stays until `discard`.
    pub fn release(&mut self, address: u64) -> Result<Range<u64>> {
        let Allocation { bytes, kind, pool, device, .. } =
            self.by_start.remove(&address).ok_or(Status::InvalidValue)?;
        self.tests.remove(&address);
        self.device_bytes[device] -= if kind == Kind::Device { bytes } else { 0 };
        // Memory may outlive its pool.
        if let Some(pool) = pool.and_then(|pool| self.pools.all.get(pool).ok()) {
            pool.used = pool.used.saturating_sub(bytes);
        }
        Ok(address..address + bytes as u64)
    }

    pub fn discard(&mut self, emulator: &mut Emulator, address: u64) -> Result {
        self.shared.remove(address);
        Ok(if self.is_planned(address) { emulator.unmap_all(address) } else { emulator.free(address) }?)
    }

    pub fn register(&mut self, emulator: &mut Emulator, host: Pointer, bytes: usize, flags: u32) -> Result {
        let start = host.address();
        require(bytes != 0 && bytes <= crate::mappings::readable_from(start).0, Status::InvalidValue)?;
        let overlaps = self.containing(start).is_some()
            || self.registered.range(start..start + bytes as u64).next().is_some();
        require(!overlaps, Status::HostMemoryAlreadyRegistered)?;
        let name = buffers::next_name("hipHostRegister");
        let mirror = self.shared.mirror(emulator, &name, host, bytes)?;
        emulator.set_fine_grained(mirror, bytes, flags & REGISTER_COARSE_GRAINED == 0);
        self.registered.insert(start, Allocation::new(start, bytes, Kind::Registered { mirror }, flags));
        Ok(())
    }

    /// Gives the addresses that the mirror had.
    pub fn unregister(&mut self, emulator: &mut Emulator, address: u64) -> Result<Range<u64>> {
        match self.registered.remove(&address) {
            Some(Allocation { kind: Kind::Registered { mirror }, bytes, .. }) => {
                self.discard(emulator, mirror).map(|()| mirror..mirror + bytes as u64)
            }
            _ => Err(Status::HostMemoryNotRegistered),
        }
    }
}
