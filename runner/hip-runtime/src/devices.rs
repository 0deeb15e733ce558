//! How many devices there are, and which one each thread uses.

use std::cell::Cell;

use crate::settings::settings;
use crate::status::{Result, Status};

thread_local!(static CURRENT: Cell<usize> = const { Cell::new(0) });

pub fn count() -> usize {
    settings().map_or(0, |settings| settings.devices)
}

/// Takes a number from the program.
pub fn checked(device: i32) -> Result<usize> {
    usize::try_from(device).ok().filter(|device| *device < count()).ok_or(Status::InvalidDevice)
}

pub fn current() -> usize {
    CURRENT.get()
}

pub fn choose(device: usize) {
    CURRENT.set(device);
}

/// Work belongs to its stream's device, whichever the thread has chosen.
pub fn on<T>(device: usize, act: impl FnOnce() -> T) -> T {
    let chosen = CURRENT.replace(device);
    let outcome = act();
    CURRENT.set(chosen);
    outcome
}
