//! Named resources that only one command may use at a time, across all targets of a run.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, PoisonError};

#[derive(Default)]
pub(crate) struct Locks {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    held: HashSet<String>,
    running: usize,
    /// A command runs alone, or waits for the others to end so that it can.
    is_reserved: bool,
}

impl Locks {
    /// `alone` keeps every other command out.
    pub fn hold<T>(&self, names: &[String], alone: bool, work: impl FnOnce() -> T) -> T {
        let lock = || self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let is_taken =
            |state: &mut State| state.is_reserved || names.iter().any(|name| state.held.contains(name));
        let mut state = self.released.wait_while(lock(), is_taken).unwrap_or_else(PoisonError::into_inner);
        state.held.extend(names.iter().cloned());
        state.is_reserved = alone;
        state.running += 1;
        drop(self.released.wait_while(state, |state| alone && state.running > 1));
        let done = work();
        let mut state = lock();
        state.held.retain(|name| !names.contains(name));
        state.is_reserved &= !alone;
        state.running -= 1;
        self.released.notify_all();
        done
    }
}
