//! The pools of stream-ordered allocations. They only count, and hold no freed memory.

use crate::handles::{Handle, Handles};
use crate::status::{Result, Status, require};

pub const DEFAULT_POOL: Handle = 0x200;
/// What graphs allocate from. No program gets this handle.
pub const GRAPH_POOL: Handle = 0x210;

#[derive(Default)]
pub struct Pool {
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
    pub current: Handle,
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
        let mut all = Handles::new(Status::InvalidValue);
        all.all.extend([DEFAULT_POOL, GRAPH_POOL].map(|handle| (handle, Pool::default())));
        Self { all, current: DEFAULT_POOL }
    }

    pub fn destroy(&mut self, pool: Handle) -> Result {
        require(pool != DEFAULT_POOL && pool != GRAPH_POOL, Status::InvalidValue)?;
        self.all.remove(pool)?;
        if self.current == pool {
            self.current = DEFAULT_POOL;
        }
        Ok(())
    }
}
