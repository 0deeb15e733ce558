//! Opaque handles. They are numbers that are never reused, so a stale or wild one is an error, not a crash.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::status::{Result, Status};

pub type Handle = u64;

/// Aligned and well above HIP's special values, as a pointer would be.
pub fn fresh() -> Handle {
    static NEXT: AtomicU64 = AtomicU64::new(0x1000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

pub struct Handles<T> {
    pub all: BTreeMap<Handle, T>,
    /// The answer to a handle that is not here.
    unknown: Status,
}

impl<T> Handles<T> {
    pub const fn new(unknown: Status) -> Self {
        Self { all: BTreeMap::new(), unknown }
    }

    pub fn add(&mut self, value: T) -> Handle {
        let handle = fresh();
        self.all.insert(handle, value);
        handle
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        self.all.get_mut(&handle).ok_or(self.unknown)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.all.remove(&handle).ok_or(self.unknown)
    }
}
