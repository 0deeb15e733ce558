//! Named resources that only one command may use at a time, across all targets of a run.

use std::collections::{HashMap, HashSet};

use parking_lot::{Condvar, Mutex};

/// The type and id of one of CTest's resources, and a number of its slots.
pub(super) type Claim = ((String, String), u64);
/// How many slots of each are in use.
pub(super) type Slots = HashMap<(String, String), u64>;

#[derive(Default)]
pub struct Locks {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    held: HashSet<String>,
    slots: Slots,
    running: usize,
    /// A command runs alone, or waits for the others to end so that it can.
    is_reserved: bool,
}

impl Locks {
    /// Waits until `choose` finds room beside the slots in use. It must do so if none are.
    pub fn hold_slots<T>(
        &self,
        choose: impl Fn(&Slots) -> Option<Vec<Claim>>,
        work: impl FnOnce(&[Claim]) -> T,
    ) -> T {
        let mut state = self.state.lock();
        let chosen = loop {
            match choose(&state.slots) {
                Some(chosen) => break chosen,
                None => self.released.wait(&mut state),
            }
        };
        chosen.iter().for_each(|(it, count)| *state.slots.entry(it.clone()).or_default() += count);
        drop(state);
        let done = work(&chosen);
        let mut state = self.state.lock();
        chosen.into_iter().for_each(|(resource, count)| *state.slots.entry(resource).or_default() -= count);
        self.released.notify_all();
        done
    }

    /// `alone` keeps every other command out.
    pub fn hold<T>(&self, names: &[String], alone: bool, work: impl FnOnce() -> T) -> T {
        let is_taken = |it: &mut State| it.is_reserved || names.iter().any(|name| it.held.contains(name));
        let mut state = self.state.lock();
        self.released.wait_while(&mut state, is_taken);
        state.held.extend(names.iter().cloned());
        state.is_reserved = alone;
        state.running += 1;
        self.released.wait_while(&mut state, |state| alone && state.running > 1);
        drop(state);
        let done = work();
        let mut state = self.state.lock();
        state.held.retain(|name| !names.contains(name));
        state.is_reserved &= !alone;
        state.running -= 1;
        self.released.notify_all();
        done
    }
}
