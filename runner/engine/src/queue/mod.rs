//! The one queue of a run: builds, listings of tests, and attempts.
//!
//! Each lane is a thread with a worker. A pool of lanes serves one resource: the job slots, or a set of GPUs.
//! What the lanes find goes to the calling thread, which alone writes the journal.

mod unit;

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::num::NonZero;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use gfxmatrix_config::{Error, Result, TestId};
use gfxmatrix_process::{Worker, interrupt};
use gfxmatrix_results::{Build, Policy};
use itertools::iproduct;
use parking_lot::{Condvar, Mutex};

use crate::runners::Group;
use crate::series::{Series, Tallies, Tally};
use unit::{Clock, Unit};

pub use unit::Turn;

/// The pool that also builds.
pub const JOB_SLOTS: usize = 0;
/// A hunt's slices double from pass to pass, so that every case is soon tried, and starting a program soon
/// costs little.
const SLICES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(10)];
/// An idle lane is told when a step ends, but not of an interrupt, or of room beside an attempt.
const POLL: Duration = Duration::from_millis(100);

/// Does the work that the queue hands out. An error from it stops the run. The defaults suit work without cells.
pub trait Executor: Sync {
    fn worker(&self) -> Worker {
        Worker::default()
    }
    /// `None` if there is nothing to record.
    fn build(&self, _worker: &mut Worker, _build: usize) -> Result<Option<Build>> {
        Ok(None)
    }
    /// `lanes` is how many can run the cell's groups at once.
    fn list(&self, _worker: &mut Worker, _cell: usize, _lanes: usize) -> Result<Listing> {
        Ok(Ok(Vec::new()))
    }
    /// How long the group took before, or zero.
    fn estimate(&self, _cell: usize, _group: &Group) -> Duration {
        Duration::ZERO
    }
    fn series(&self, _cell: usize, _group: &Group) -> Series<'_> {
        unreachable!("no group was listed")
    }
    /// Runs the rounds that the turn gives.
    fn attempt(&self, _worker: &mut Worker, _turn: &Turn) -> Result<()> {
        Ok(())
    }
    fn diagnose(&self, _worker: &mut Worker, _cell: usize, _tallies: &mut Tallies) -> Result<()> {
        Ok(())
    }
}

/// The error is the outcome of a cell that cannot be tried.
pub type Listing = Result<Vec<Group>, Box<Tally>>;

pub enum Update {
    Built(usize, Box<Build>),
    /// These tests take the place of a cell.
    Listed(usize, Vec<TestId>),
    /// Of some of a cell's tests. Unfinished ones come again.
    Results(usize, Tallies),
}

/// What there is to do.
pub struct Work<'a> {
    pub policy: &'a Policy,
    /// How many lanes each pool has.
    pub pools: Vec<usize>,
    /// For each build: the cells that wait for it, each with its pool.
    pub builds: Vec<Vec<(usize, usize)>>,
    /// How much of the hunt earlier parts of the run have done.
    pub hunted: Duration,
}

/// Returns when all is done, or after an interrupt. An error from `tell` stops everything.
pub fn serve(executor: &dyn Executor, work: &Work, mut tell: impl FnMut(Update) -> Result<()>) -> Result<()> {
    let cells = || work.builds.iter().flatten();
    let state = State {
        preparing: work.builds.len() + cells().count(),
        slot_groups: cells().filter(|(_, pool)| *pool == JOB_SLOTS).count(),
        pools: work.pools.iter().map(|_| Pool::default()).collect(),
        ..State::default()
    };
    let (started, is_caught) = Default::default();
    let clock = Clock { hunt: work.policy.hunt, spent: work.hunted, started, is_caught };
    let queue = &Queue { executor, work, clock, state: state.into(), changed: Condvar::new() };
    let (sender, updates) = mpsc::channel();
    std::thread::scope(|scope| {
        for (pool, number) in work.pools.iter().enumerate().flat_map(|(pool, it)| iproduct!([pool], 0..*it)) {
            let updates = sender.clone();
            scope.spawn(move || Lane { queue, pool, number, updates, last: None, slice: SLICES[0] }.serve());
        }
        drop(sender);
        updates.into_iter().try_for_each(&mut tell).inspect_err(|_| interrupt::raise())
    })?;
    let state = &mut *queue.state.lock();
    for Open { unit, .. } in state.pools.iter().flat_map(|pool| pool.open.values()) {
        tell(Update::Results(unit.id.0, unit.checkpoint(&queue.clock)))?;
    }
    state.error.take().map_or(Ok(()), Err)
}

/// For callers to whom a part of the work is of no use.
pub fn unless_interrupted<T>(all: T) -> Result<T> {
    if interrupt::is_raised() { Err(Error::Interrupted) } else { Ok(all) }
}

struct Queue<'a> {
    executor: &'a dyn Executor,
    work: &'a Work<'a>,
    clock: Clock,
    state: Mutex<State<'a>>,
    changed: Condvar,
}

#[derive(Default)]
struct State<'a> {
    next_build: usize,
    building: usize,
    /// The builds and listings that have not ended.
    preparing: usize,
    /// All that the job slots will run, as far as it is known.
    slot_groups: usize,
    pools: Vec<Pool<'a>>,
    /// The first that was no interrupt.
    error: Option<Error>,
}

/// A cell, and the number of a group within it.
type GroupId = (usize, usize);

#[derive(Default)]
struct Pool<'a> {
    unlisted: VecDeque<usize>,
    /// The longest come first.
    ready: BTreeMap<(Reverse<Duration>, GroupId), Group>,
    open: BTreeMap<GroupId, Open<'a>>,
}

struct Open<'a> {
    unit: Arc<Unit<'a>>,
    /// How many are at it.
    lanes: usize,
}

/// The length of a turn, and its threads.
type Ration = (Duration, NonZero<usize>);

enum Step<'a> {
    Build(usize),
    List(usize),
    Attempt(Arc<Unit<'a>>, Ration),
}

struct Lane<'q, 'a> {
    queue: &'q Queue<'a>,
    pool: usize,
    number: usize,
    updates: mpsc::Sender<Update>,
    /// The group that it took last. In a hunt, every lane takes all groups in turn.
    last: Option<GroupId>,
    slice: Duration,
}

/// A lane that panics must not leave the others waiting for it.
impl Drop for Lane<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            interrupt::raise();
        }
    }
}

impl<'a> Lane<'_, 'a> {
    fn serve(mut self) {
        let mut worker = self.queue.executor.worker();
        while let Some(step) = self.wait() {
            let done = match step {
                Step::Build(build) => self.build(&mut worker, build),
                Step::List(cell) => self.list(&mut worker, cell),
                Step::Attempt(unit, share) => self.attempt(&mut worker, &unit, share),
            };
            if let Err(error) = done {
                interrupt::raise();
                let first = &mut self.queue.state.lock().error;
                *first = first.take().or(Some(error).filter(|it| !matches!(it, Error::Interrupted)));
            }
            self.queue.changed.notify_all();
        }
    }

    fn wait(&mut self) -> Option<Step<'a>> {
        let mut state = self.queue.state.lock();
        while !interrupt::is_raised() {
            if let Some(step) = self.pick(&mut state) {
                return Some(step);
            }
            if state.preparing == 0 && state.pools[self.pool].open.is_empty() {
                break;
            }
            self.queue.changed.wait_for(&mut state, POLL);
        }
        None
    }

    /// A case starts as soon as its build is ready, but one of several slots keeps on building.
    fn pick(&mut self, state: &mut State<'a>) -> Option<Step<'a>> {
        let Queue { executor, work, clock, .. } = self.queue;
        let may_build = self.pool == JOB_SLOTS && state.next_build < work.builds.len();
        let must_build = may_build && state.building == 0 && work.pools[JOB_SLOTS] > 1;
        // A hunt's time is for all cases together, so it waits for the last of them.
        let may_attempt = clock.hunt.is_off() || state.preparing == 0;
        let pool = &mut state.pools[self.pool];
        if may_build && (must_build || pool.unlisted.is_empty() && (pool.ready.is_empty() || !may_attempt)) {
            (state.next_build, state.building) = (state.next_build + 1, state.building + 1);
            return Some(Step::Build(state.next_build - 1));
        }
        if let Some(cell) = pool.unlisted.pop_front() {
            return Some(Step::List(cell));
        }
        if !may_attempt {
            return None;
        }
        clock.started.get_or_init(Instant::now);
        let id = match pool.ready.pop_first() {
            Some(((_, id @ (cell, _)), group)) => {
                let series = executor.series(cell, &group);
                pool.open.insert(id, Open { unit: Unit::new(id, group, series).into(), lanes: 0 });
                id
            }
            None => {
                let after = self.last.map_or((0, 0), |(cell, group)| (cell, group + 1));
                let mut open = pool.open.range(after..).chain(pool.open.range(..after));
                let id = *open.find(|(_, open)| open.lanes == 0 || open.unit.has_room(clock))?.0;
                self.slice = SLICES[1].min(self.slice * if id < after { 2 } else { 1 });
                id
            }
        };
        let fair = clock.time_left() / (pool.ready.len() + pool.open.len()) as u32;
        let open = pool.open.get_mut(&id)?;
        (open.lanes, self.last) = (open.lanes + 1, Some(id));
        let (slice, attempts) = match clock.hunt.is_off() {
            true => (Duration::MAX, state.slot_groups.saturating_mul(work.policy.repeat as usize)),
            false => (self.slice.min(fair), usize::MAX),
        };
        let threads = NonZero::new(work.pools[JOB_SLOTS] / attempts.max(1)).unwrap_or(NonZero::<usize>::MIN);
        Some(Step::Attempt(open.unit.clone(), (slice, threads)))
    }

    fn send(&self, update: Update) {
        // Nobody listens once recording has failed, and that has stopped the run.
        _ = self.updates.send(update);
    }

    fn build(&self, worker: &mut Worker, build: usize) -> Result<()> {
        if let Some(record) = self.queue.executor.build(worker, build)? {
            self.send(Update::Built(build, record.into()));
        }
        let state = &mut *self.queue.state.lock();
        self.queue.work.builds[build].iter().for_each(|it| state.pools[it.1].unlisted.push_back(it.0));
        (state.building, state.preparing) = (state.building - 1, state.preparing - 1);
        Ok(())
    }

    fn list(&self, worker: &mut Worker, cell: usize) -> Result<()> {
        let executor = self.queue.executor;
        let groups = match executor.list(worker, cell, self.queue.work.pools[self.pool])? {
            Ok(groups) if matches!(groups[..], [Group::Whole]) => groups,
            Ok(groups) => {
                self.send(Update::Listed(cell, groups.iter().flat_map(Group::tests).collect()));
                groups
            }
            Err(tally) => {
                self.send(Update::Results(cell, vec![(TestId::Whole, *tally)]));
                Vec::new()
            }
        };
        let rank = |(number, group)| ((Reverse(executor.estimate(cell, &group)), (cell, number)), group);
        let ranked: Vec<_> = groups.into_iter().enumerate().map(rank).collect();
        let state = &mut *self.queue.state.lock();
        state.slot_groups += if self.pool == JOB_SLOTS { ranked.len().saturating_sub(1) } else { 0 };
        state.pools[self.pool].ready.extend(ranked);
        state.preparing -= 1;
        Ok(())
    }

    /// The last lane to leave a group that needs nothing more concludes it.
    fn attempt(&self, worker: &mut Worker, unit: &Unit<'a>, (length, threads): Ration) -> Result<()> {
        let (Queue { executor, clock, state, .. }, id @ (cell, _)) = (self.queue, unit.id);
        let (lane, updates, began, has_run) = (self.number, &self.updates, Instant::now(), false.into());
        executor.attempt(worker, &Turn { unit, lane, threads, clock, updates, began, length, has_run })?;
        {
            let open = &mut state.lock().pools[self.pool].open;
            let Some(Open { lanes, .. }) = open.get_mut(&id) else { return Ok(()) };
            *lanes -= 1;
            if *lanes > 0 || unit.has_work(clock) {
                return Ok(());
            }
            open.remove(&id);
        }
        let mut tallies = unit.take_tallies();
        let diagnosed = executor.diagnose(worker, cell, &mut tallies);
        if diagnosed.is_err() {
            tallies.iter_mut().for_each(|(_, tally)| tally.await_diagnosis());
        }
        self.send(Update::Results(cell, tallies));
        diagnosed
    }
}
