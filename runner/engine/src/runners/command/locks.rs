//! Named resources that only one command may use at a time, across all targets of a run.

use std::collections::HashMap;

use parking_lot::{Condvar, Mutex, RwLock};

/// The type and id of one of CTest's resources, and a number of its slots.
pub(super) type Reservation = ((String, String), u64);
/// How many slots of each are in use.
pub(super) type Slots = HashMap<(String, String), u64>;

#[derive(Default)]
pub struct Locks {
    used: Mutex<Slots>,
    released: Condvar,
    /// Each command shares it, but for one that runs alone.
    machine: RwLock<()>,
}

impl Locks {
    /// Waits until `choose` finds room beside the slots in use. It must do so if none are.
    pub fn hold_slots<T>(
        &self,
        choose: impl Fn(&Slots) -> Option<Vec<Reservation>>,
        work: impl FnOnce(&[Reservation]) -> T,
    ) -> T {
        let mut used = self.used.lock();
        let chosen = loop {
            match choose(&used) {
                Some(chosen) => break chosen,
                None => self.released.wait(&mut used),
            }
        };
        chosen.iter().for_each(|(resource, count)| *used.entry(resource.clone()).or_default() += count);
        drop(used);

        let done = work(&chosen);

        let mut used = self.used.lock();
        chosen.into_iter().for_each(|(resource, count)| *used.entry(resource).or_default() -= count);
        self.released.notify_all();
        done
    }

    /// A name is a resource of no type, with one slot. `alone` keeps every other command out.
    pub fn hold<T>(&self, names: &[String], alone: bool, work: impl FnOnce() -> T) -> T {
        let claims = Vec::from_iter(names.iter().map(|name| ((String::new(), name.clone()), 1)));
        let is_free = |used: &Slots| claims.iter().all(|(name, _)| used.get(name).is_none_or(|it| *it == 0));
        let run = |_: &[Reservation]| {
            let _held = (alone.then(|| self.machine.write()), (!alone).then(|| self.machine.read()));
            work()
        };
        self.hold_slots(|used| is_free(used).then(|| claims.clone()), run)
    }
}
