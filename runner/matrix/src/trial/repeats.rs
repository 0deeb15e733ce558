//! The attempts at one case: on a GPU under one lease, or on the emulator in as many job slots as are idle.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use super::{Trial, attempt_seed};
use crate::Error;
use crate::cells::Spare;
use crate::command::{Attempts, Group};
use crate::tally::Ledger;
use crate::worker::Worker;

/// Attempts may end in any order, and are folded in that of their numbers.
struct Progress {
    ledger: Ledger,
    started: u32,
    folded: u32,
    waiting: BTreeMap<u32, Attempts>,
}

impl Progress {
    /// Attempts beyond `repeat` depend on those before them, so they never start early.
    fn has_work(&self, repeat: u32) -> bool {
        self.ledger.wants(self.folded) && (self.started < repeat || self.started == self.folded)
    }
}

impl Trial<'_> {
    pub(super) fn repeat_in_turn(&self, worker: &mut Worker, group: &Group) -> Result<Ledger, Error> {
        let (mut ledger, mut lease) = (Ledger::new(self.policy.repeat), None);
        for index in 0.. {
            if !ledger.wants(index) {
                break;
            }
            let round = super::Round { seed: attempt_seed(self.policy.seed, index), count: ledger.lacking() };
            let attempts =
                self.attempt_anywhere(worker, &mut lease, group, round, &|test| ledger.is_due(test, index))?;
            self.enter(&mut ledger, index, attempts);
        }
        Ok(ledger)
    }

    /// Gives what `repeat_in_turn` would, for a case whose attempts do not depend on each other.
    pub(super) fn repeat_at_once(
        &self,
        worker: &mut Worker,
        group: &Group,
        spare: &Spare,
    ) -> Result<Ledger, Error> {
        let repeat = self.policy.repeat;
        let progress = Mutex::new(Progress {
            ledger: Ledger::new(repeat),
            started: 0,
            folded: 0,
            waiting: BTreeMap::new(),
        });
        let lock = || -> MutexGuard<Progress> { progress.lock().unwrap_or_else(PoisonError::into_inner) };
        let claim = || {
            let mut progress = lock();
            let index = progress.has_work(repeat).then_some(progress.started)?;
            progress.started += 1;
            Some(index)
        };
        let step = |worker: &mut Worker, index: u32| {
            let round = super::Round::once(attempt_seed(self.policy.seed, index));
            let is_due = &|test: &str| lock().ledger.is_due(test, index);
            let attempts = self.attempt_anywhere(worker, &mut None, group, round, is_due)?;
            let Progress { ledger, folded, waiting, .. } = &mut *lock();
            waiting.insert(index, attempts);
            while let Some(attempts) = waiting.remove(folded).filter(|_| ledger.wants(*folded)) {
                self.enter(ledger, *folded, attempts);
                *folded += 1;
            }
            Ok::<_, Error>(())
        };
        thread::scope(|scope| {
            while let Some(index) = claim() {
                for mut helper in (index + 1..repeat).map_while(|_| spare.take()) {
                    scope.spawn(move || {
                        // The only error is an interrupt, which the caller looks for.
                        while claim().is_some_and(|index| step(&mut helper, index).is_ok()) {}
                        spare.give(helper);
                    });
                }
                step(worker, index)?;
            }
            Ok::<_, Error>(())
        })?;
        Ok(progress.into_inner().unwrap_or_else(PoisonError::into_inner).ledger)
    }
}
