//! User objects: counted references to resources of the program's, which graphs can hold.

use std::collections::BTreeMap;

use crate::handles::{self, Handle};
use crate::work::HostCall;

/// As under ROCm, a call on an object that is gone does nothing.
#[derive(Default)]
pub struct UserObjects {
    alive: BTreeMap<Handle, (HostCall, u64)>,
    /// Destructors, which must run without the device's lock.
    due: Vec<HostCall>,
}

impl UserObjects {
    pub fn create(&mut self, destructor: HostCall, references: u64) -> Handle {
        let handle = handles::fresh();
        self.alive.insert(handle, (destructor, references));
        handle
    }

    pub fn retain(&mut self, object: Handle, count: u64) {
        self.alive.entry(object).and_modify(|(_, references)| *references += count);
    }

    pub fn release(&mut self, object: Handle, count: u64) {
        match self.alive.get_mut(&object) {
            Some((_, references)) if *references > count => *references -= count,
            Some((destructor, references)) if *references == count => {
                self.due.push(*destructor);
                self.alive.remove(&object);
            }
            _ => {}
        }
    }

    pub fn take_due(&mut self) -> Vec<HostCall> {
        std::mem::take(&mut self.due)
    }
}
