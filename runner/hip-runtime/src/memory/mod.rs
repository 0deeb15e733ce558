//! What the program has allocated or registered.

mod pools;
mod virtual_memory;

use std::collections::BTreeMap;

use gfxmatrix_emulator::Emulator;

pub use pools::{DEFAULT_POOL, GRAPH_POOL, Pool, Pools};
pub use virtual_memory::{GRANULARITY, READ_WRITE, VirtualMemory};

use crate::c::Pointer;
use crate::handles::Handle;
use crate::settings::settings;
use crate::status::{Result, Status, require};

/// The size of the device's memory. Pages cost the host nothing until they are touched.
pub const DEVICE_BYTES: usize = 16 << 30;
/// Garbage in memory that the host addresses costs its pages at once, so a huge buffer gets only this much.
const MOST_HOST_GARBAGE: usize = 256 << 20;
/// The emulator fills a MiB. This is a little less, so that no two rows or halves of a buffer are equal.
const GARBAGE_PERIOD: usize = (1 << 20) - 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
    /// The program's own memory. Kernels work on `mirror`, which is kept equal around each launch.
    Registered {
        host: Pointer,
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
}

pub struct Allocations {
    by_start: BTreeMap<u64, Allocation>,
    registered: BTreeMap<u64, Allocation>,
    /// The sizes at the addresses that graphs allocate, whether memory is there now or not.
    planned: BTreeMap<u64, usize>,
    pub pools: Pools,
    /// Numbers the buffers in findings, since addresses differ from run to run.
    count: u64,
    device_bytes: usize,
}

impl Allocations {
    pub fn new() -> Self {
        let (by_start, registered, planned, count, device_bytes) = Default::default();
        Self { by_start, registered, planned, pools: Pools::new(), count, device_bytes }
    }

    pub fn containing(&self, address: u64) -> Option<Allocation> {
        let before = [&self.by_start, &self.registered].map(|all| all.range(..=address).next_back());
        before.into_iter().flatten().map(|(_, it)| *it).find(|it| address - it.start < it.bytes as u64)
    }

    pub fn free_bytes(&self) -> usize {
        DEVICE_BYTES - self.device_bytes
    }

    fn next_name(&mut self, call: &str) -> String {
        self.count += 1;
        format!("{call} #{}", self.count)
    }

    fn mirrors(&self) -> impl Iterator<Item = (Pointer, u64, usize)> {
        self.registered.values().filter_map(|allocation| match allocation.kind {
            Kind::Registered { host, mirror } => Some((host, mirror, allocation.bytes)),
            _ => None,
        })
    }

    /// An empty allocation is the null pointer.
    pub fn allocate(&mut self, emulator: &mut Emulator, kind: Kind, bytes: usize, flags: u32) -> Result<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        let start = if kind == Kind::Device {
            self.allocate_on_device(emulator, "hipMalloc", bytes)?
        } else {
            require(bytes <= DEVICE_BYTES, Status::OutOfMemory)?;
            let call = if kind == Kind::Pinned { "hipHostMalloc" } else { "hipMallocManaged" };
            emulator.allocate_host_visible(&self.next_name(call), bytes)?
        };
        self.by_start.insert(start, Allocation { start, bytes, kind, flags, pool: None });
        if kind != Kind::Device && settings().is_some_and(|settings| !settings.checks.is_empty()) {
            spread_garbage(emulator, start, bytes.min(MOST_HOST_GARBAGE))?;
        }
        Ok(start)
    }

    /// `hipFree` does not know this memory.
    pub fn allocate_on_device(&mut self, emulator: &mut Emulator, call: &str, bytes: usize) -> Result<u64> {
        require(bytes <= self.free_bytes(), Status::OutOfMemory)?;
        let start = emulator.allocate(&self.next_name(call), bytes)?;
        self.device_bytes += bytes;
        Ok(start)
    }

    pub fn free_on_device(&mut self, emulator: &mut Emulator, address: u64) -> Result {
        self.device_bytes -=
            emulator.buffer_at(address).map_or(0, |buffer| buffer.end - buffer.start) as usize;
        Ok(emulator.free(address)?)
    }

    /// A pool never hands out freed memory again, so that a use after the free is found.
    pub fn allocate_from(&mut self, emulator: &mut Emulator, pool: Handle, bytes: usize) -> Result<u64> {
        require(self.pools.all.get(pool)?.has_room_for(bytes), Status::OutOfMemory)?;
        let start = self.allocate_on_device(emulator, "hipMallocAsync", bytes)?;
        self.add_to_pool(pool, start, bytes).map(|()| start)
    }

    fn add_to_pool(&mut self, pool: Handle, start: u64, bytes: usize) -> Result {
        self.by_start
            .insert(start, Allocation { start, bytes, kind: Kind::Device, flags: 0, pool: Some(pool) });
        self.pools.all.get(pool).map(|pool| pool.grow(bytes))
    }

    /// Gives the address that a graph's allocation has in each launch.
    pub fn plan(&mut self, emulator: &mut Emulator, bytes: usize) -> Result<u64> {
        require(bytes <= DEVICE_BYTES, Status::OutOfMemory)?;
        let start = emulator.reserve(&self.next_name("graph allocation"), bytes, 1)?;
        self.planned.insert(start, bytes);
        Ok(start)
    }

    pub fn is_planned(&self, address: u64) -> bool {
        self.planned.contains_key(&address)
    }

    pub fn planned_bytes(&self, address: u64) -> Result<usize> {
        self.planned.get(&address).copied().ok_or(Status::InvalidValue)
    }

    pub fn realize(&mut self, emulator: &mut Emulator, start: u64) -> Result {
        let bytes = self.planned_bytes(start)?;
        require(!self.by_start.contains_key(&start), Status::InvalidValue)?;
        require(bytes <= self.free_bytes(), Status::OutOfMemory)?;
        emulator.set_mapped(start, bytes, true)?;
        self.device_bytes += bytes;
        self.add_to_pool(GRAPH_POOL, start, bytes)
    }

    pub fn free(&mut self, emulator: &mut Emulator, address: u64) -> Result {
        if address == 0 {
            return Ok(());
        }
        let Allocation { bytes, kind, pool, .. } =
            self.by_start.remove(&address).ok_or(Status::InvalidValue)?;
        self.device_bytes -= if kind == Kind::Device { bytes } else { 0 };
        // Memory may outlive its pool.
        if let Some(pool) = pool.and_then(|pool| self.pools.all.get(pool).ok()) {
            pool.used -= bytes;
        }
        Ok(if self.is_planned(address) { emulator.unmap_all(address) } else { emulator.free(address) }?)
    }

    pub fn free_all(&mut self, emulator: &mut Emulator) -> Result {
        let allocated: Vec<_> = self.by_start.keys().copied().collect();
        let registered: Vec<_> = self.registered.keys().copied().collect();
        allocated.into_iter().try_for_each(|start| self.free(emulator, start))?;
        self.pools = Pools::new();
        registered.into_iter().try_for_each(|start| self.unregister(emulator, start))
    }

    pub fn register(&mut self, emulator: &mut Emulator, host: Pointer, bytes: usize, flags: u32) -> Result {
        let start = host.address();
        require(bytes != 0 && bytes <= crate::mappings::readable_from(start).0, Status::InvalidValue)?;
        let overlaps = self.containing(start).is_some()
            || self.registered.range(start..start + bytes as u64).next().is_some();
        require(!overlaps, Status::HostMemoryAlreadyRegistered)?;
        let mirror = emulator.allocate_mirror(&self.next_name("hipHostRegister"), start, bytes)?;
        let kind = Kind::Registered { host, mirror };
        self.registered.insert(start, Allocation { start, bytes, kind, flags, pool: None });
        Ok(())
    }

    pub fn unregister(&mut self, emulator: &mut Emulator, address: u64) -> Result {
        match self.registered.remove(&address) {
            Some(Allocation { kind: Kind::Registered { mirror, .. }, .. }) => Ok(emulator.free(mirror)?),
            _ => Err(Status::HostMemoryNotRegistered),
        }
    }

    /// Shows registered memory to a launch. Only bytes that the launch changed are written back, since
    /// other threads may be writing the rest, or it may be read-only.
    pub fn with_mirrors<T>(
        &self,
        emulator: &mut Emulator,
        launch: impl FnOnce(&mut Emulator) -> T,
    ) -> Result<T> {
        let mut snapshots = Vec::new();
        for (host, mirror, bytes) in self.mirrors() {
            let before = host.bytes(bytes)?.to_vec();
            emulator.write(mirror, &before)?;
            snapshots.push((host, mirror, before));
        }
        let outcome = launch(emulator);
        for (host, mirror, before) in snapshots {
            let mut after = vec![0; before.len()];
            emulator.read(mirror, &mut after)?;
            if after != before {
                let mut changed = (0..after.len()).filter(|index| after[*index] != before[*index]);
                changed.try_for_each(|index| host.offset(index).write(&[after[index]]))?;
            }
        }
        Ok(outcome)
    }
}

fn spread_garbage(emulator: &mut Emulator, start: u64, bytes: usize) -> Result {
    (GARBAGE_PERIOD..bytes).step_by(GARBAGE_PERIOD).try_for_each(|offset| {
        Ok(emulator.copy(start + offset as u64, start, GARBAGE_PERIOD.min(bytes - offset))?)
    })
}
