//! Runs several queues of work side by side: one in the job slots, and one for each set of GPUs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;

use crate::worker::Worker;
use crate::{Error, interrupt};

/// The workers of job slots that have nothing to do.
#[derive(Default)]
pub(crate) struct Spare(Mutex<Vec<Worker>>);

impl Spare {
    pub fn take(&self) -> Option<Worker> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop()
    }

    pub fn give(&self, worker: Worker) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(worker);
    }
}

pub(crate) struct Queue<Item> {
    pub items: Vec<Item>,
    /// One for each thread that serves it.
    pub workers: Vec<Worker>,
    /// Its workers are the job slots, and become spare once it is empty.
    pub has_slots: bool,
}

/// Hands the results to `take` as they come, on the calling thread.
/// Work that an interrupt cut short is dropped. An error from `take` stops all of it.
pub(crate) fn serve<Item: Sync, Done: Send>(
    queues: &mut [Queue<Item>],
    work: impl Fn(&mut Worker, &Item, &Spare) -> Result<Done, Error> + Sync,
    mut take: impl FnMut(&Item, Done) -> Result<(), Error>,
) -> Result<(), Error> {
    let counters: Vec<_> = queues.iter().map(|_| AtomicUsize::new(0)).collect();
    let (spare, work, (sender, results)) = (&Spare::default(), &work, mpsc::channel());
    thread::scope(|scope| {
        for (Queue { items, workers, has_slots }, next) in queues.iter_mut().zip(&counters) {
            let (items, has_slots) = (&*items, *has_slots);
            let retire = move |worker| has_slots.then(|| spare.give(worker));
            workers.drain(items.len().min(workers.len())..).for_each(|worker| _ = retire(worker));
            for mut worker in workers.drain(..) {
                let sender = sender.clone();
                scope.spawn(move || {
                    let claimed = std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)));
                    let mut claimed = claimed.take_while(|_| !interrupt::is_raised());
                    claimed.all(|item| sender.send((item, work(&mut worker, item, spare))).is_ok());
                    retire(worker)
                });
            }
        }
        drop(sender);
        let mut results = results.into_iter().filter(|(_, done)| !matches!(done, Err(Error::Interrupted)));
        results.try_for_each(|(item, done)| take(item, done?)).inspect_err(|_| interrupt::raise())
    })
}
