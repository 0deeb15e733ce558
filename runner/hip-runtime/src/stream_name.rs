//! Which stream some work is on, as findings name it.

use std::fmt;
use std::thread::ThreadId;

use crate::devices;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Null,
    PerThread(ThreadId),
    /// Findings count these in the order of creation.
    Created(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub struct StreamName {
    pub device: usize,
    pub role: Role,
}

impl fmt::Display for StreamName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.role {
            Role::Null => write!(f, "the null stream"),
            Role::PerThread(_) => write!(f, "its thread's stream"),
            Role::Created(number) => write!(f, "stream {number}"),
        }?;
        if devices::count() > 1 { write!(f, " of device {}", self.device) } else { Ok(()) }
    }
}
