//! The pools of stream-ordered allocations. They only count, and hold no freed memory.

use std::collections::BTreeSet;

use crate::devices;
use crate::handles::{Handle, Handles};
use crate::status::{Result, Status, require};

pub fn default_pool(device: usize) -> Handle {
    0x400 + 0x20 * device as u64
}

/// What graphs allocate from. No program gets this handle.
pub fn graph_pool(device: usize) -> Handle {
    default_pool(device) + 0x10
}

#[derive(Default)]
pub struct Pool {
    pub device: usize,
    /// The other devices that may use its memory.
    pub peers: BTreeSet<usize>,
    /// Zero for no limit.
    pub most_bytes: usize,
    pub used: usize,
    /// The high marks of used and of reserved memory, which a program resets apart.
    pub highest: [usize; 2],
    /// The three policies of reuse, if the program has switched them off.
    pub avoids_reuse: [bool; 3],
    pub release_threshold: u64,
}

pub struct Pools {
    pub all: Handles<Pool>,
    /// For each device.
    pub current: Vec<Handle>,
}

impl Pool {
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.most_bytes == 0 || bytes <= self.most_bytes.saturating_sub(self.used)
    }

    pub fn grow(&mut self, bytes: usize) {
        self.used += bytes;
        self.highest = self.highest.map(|mark| mark.max(self.used));
    }
}

impl Pools {
    pub fn new() -> Self {
        let mut pools = Self { all: Handles::new(Status::InvalidValue), current: vec![0; devices::count()] };
        (0..devices::count()).for_each(|device| pools.reset(device));
        pools
    }

    pub fn reset(&mut self, device: usize) {
        self.all.all.retain(|_, pool| pool.device != device);
        let own = [default_pool(device), graph_pool(device)];
        self.all.all.extend(own.map(|handle| (handle, Pool { device, ..Pool::default() })));
        self.current[device] = default_pool(device);
    }

    pub fn destroy(&mut self, pool: Handle) -> Result {
        let device = self.all.get(pool)?.device;
        require(pool != default_pool(device) && pool != graph_pool(device), Status::InvalidValue)?;
        if self.current[device] == pool {
            self.current[device] = default_pool(device);
        }
        self.all.remove(pool).map(drop)
    }
}
