//! How a thread queues work and waits for it. The device runs on whichever thread does so, one turn at a time, and
//! other threads get the lock between turns.

mod background;
pub mod ending;

use std::sync::mpsc::Receiver;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::activity::{self, Visit};
use crate::c::process;
use crate::clock::Clock;
use crate::handles::Handle;
use crate::kernels::DEVICE_FAULT;
use crate::runtime::{Runtime, with, within};
use crate::scheduler::{ALLOWANCE, Goal, State};
use crate::status::{Result, Status, require};
use crate::streams::{NULL_STREAM, SYNCHRONOUS};
use crate::work::{HostCall, Work};
use crate::{devices, threads};

/// How often a waiting thread looks whether another has let the device go on.
const POLL: Duration = Duration::from_millis(1);
/// How long threads that have never used the device get to start doing so, once all work is blocked.
const GRACE: Duration = Duration::from_secs(10);

/// Queues the work, or adds it to the graph that `stream` is capturing.
pub fn submit(stream: Handle, make: impl FnOnce(&mut Runtime) -> Result<Work>) -> Result {
    if stream == SYNCHRONOUS {
        with(|it| it.streams.forbid_during_any_capture(Status::StreamCaptureImplicit))?;
        return submit_as(NULL_STREAM, true, make);
    }
    submit_as(stream, false, make)
}

pub fn submit_as(
    stream: Handle,
    is_synchronous: bool,
    make: impl FnOnce(&mut Runtime) -> Result<Work>,
) -> Result {
    let mut make = Some(make);
    submit_any(stream, is_synchronous, &mut |it| make.take().ok_or(Status::Unknown)?(it))
}

type Make<'a> = &'a mut dyn FnMut(&mut Runtime) -> Result<Work>;

/// Compiled once, and not for each caller.
#[inline(never)]
fn submit_any(stream: Handle, is_synchronous: bool, make: Make) -> Result {
    let _visit = Visit::begin();
    let queued = with(|it| {
        let stream = it.streams.resolve(stream)?;
        devices::on(it.streams.get(stream)?.name.device, || {
            let work = make(it)?;
            let Some(work) = it.streams.capture(&mut it.graphs, stream, work)? else { return Ok(None) };
            it.last_queued = Instant::now();
            it.scheduler.count_call();
            it.enqueue(stream, work, is_synchronous)
        })
    });
    match queued {
        Ok(Some(end)) => wait(|_| Ok(end)),
        other => run(Goal::Due, false, || true).and(other.map(drop)),
    }
}

/// Waits for some work, which orders all that the host does next after it.
pub fn wait(find: impl FnOnce(&mut Runtime) -> Result<Clock>) -> Result {
    let clock = with(find)?;
    settle(&clock, false)?;
    learn(&clock)
}

pub fn wait_for_device(device: usize) -> Result {
    wait(|it| Ok(it.streams.device_clock(device)))
}

fn learn(clock: &Clock) -> Result {
    with(|it| {
        it.scheduler.awaited.join(clock);
        it.checks.host_waited(&it.emulator, &it.allocations, &it.scheduler);
        Ok(())
    })
}

/// As `wait`, but may answer that the work has not ended. The seed decides that, even if it has run.
pub fn query(find: impl FnOnce(&mut Runtime) -> Result<Clock>) -> Result {
    let _visit = Visit::begin();
    let (clock, is_early) = with(|it| {
        let clock = find(it)?;
        it.scheduler.count_call();
        let is_known = it.checks.host_knowledge(&it.scheduler).covers(&clock);
        // The first answer is always no, so that a query whose answer is ignored orders nothing.
        let is_early =
            !is_known && (!it.scheduler.queried.covers(&clock) || it.scheduler.random_below(2) == 0);
        it.scheduler.queried.join(&clock);
        Ok((clock, is_early && it.last_queued.elapsed() < activity::MOST_PATIENCE))
    })?;
    let executed = || with(|it| Ok(it.emulator.executed_instructions())).unwrap_or(u64::MAX);
    let most = executed().saturating_add(ALLOWANCE);
    run(if is_early { Goal::Due } else { Goal::End(&clock) }, false, || executed() < most)?;
    DEVICE_FAULT.get().map_or(Ok(()), |status| Err(*status))?;
    require(!is_early && with(|it| Ok(it.scheduler.ended.covers(&clock)))?, Status::NotReady)?;
    learn(&clock)
}

/// Lets some work end, though HIP promises the program no order after it. Once the process `is_leaving`, its other
/// threads and its host functions are not waited for long.
pub fn settle(clock: &Clock, is_leaving: bool) -> Result {
    let (_visit, own) = (Visit::begin(), process::thread_id());
    let (mut outcome, mut last_sight, mut since) = (Ok(()), None, (0, Instant::now()));
    within(|it| it.scheduler.count_call())?;
    loop {
        outcome = outcome.and(run(Goal::End(clock), true, || true));
        let blocked = with(|it| {
            it.waiters.remove(&own);
            let is_calling = it.scheduler.fronts().any(|front| matches!(front.state, State::Calling(_)));
            if it.scheduler.ended.covers(clock) {
                return Ok(None);
            }
            let progress = it.scheduler.progress;
            it.waiters.insert(own, progress);
            let waiters = it.waiters.iter().filter(|(_, seen)| **seen == progress).map(|(thread, _)| *thread);
            let excused: Vec<_> = waiters.chain(activity::thread_id()).collect();
            let is_cut_off = !is_calling && it.allocations.shared.is_empty() && it.threads.len() == 1;
            Ok(Some((progress, excused, is_calling, is_cut_off)))
        })?;
        let Some((progress, excused, is_calling, is_cut_off)) = blocked else { break };
        since = if since.0 == progress { since } else { (progress, Instant::now()) };
        let sight = threads::sleeps_if_all_wait(&excused).map(|sleeps| (progress, sleeps));
        let is_deadlock = sight.is_some() && sight == last_sight;
        if is_deadlock || (is_cut_off || is_leaving) && since.1.elapsed() > GRACE {
            if is_leaving && is_calling {
                break;
            }
            with(|it| if it.is_blocked_since(progress) { it.hang() } else { Ok(()) })?;
        }
        last_sight = sight;
        sleep(POLL);
    }
    DEVICE_FAULT.get().map_or(outcome, |status| Err(*status))
}

/// Runs the device until the goal is met or nothing more can be done for it, for as long as `goes_on`.
pub fn run(goal: Goal, is_awaited: bool, goes_on: impl Fn() -> bool) -> Result {
    let (mut outcome, mut is_first) = (Ok(()), true);
    while goes_on() {
        match within(|it| it.turn(goal, is_awaited, std::mem::take(&mut is_first)))? {
            Some(Ok(call)) => call.into_iter().for_each(|it| _ = it.recv_timeout(activity::MOST_PATIENCE)),
            Some(Err(status)) => outcome = outcome.and(Err(status)),
            None => break,
        }
    }
    with(|it| {
        it.checks.return_to_host();
        if it.scheduler.is_idle() {
            activity::rest()
        } else {
            background::wake(&mut it.background)
        }
        outcome
    })
}

impl Runtime {
    /// Gives nothing if there is nothing to do.
    fn turn(&mut self, goal: Goal, is_awaited: bool, is_first: bool) -> Option<Result<Option<Receiver<()>>>> {
        if matches!(goal, Goal::End(clock) if self.scheduler.ended.covers(clock)) {
            return None;
        } else if is_first && !self.allocations.shared.is_empty() {
            self.scheduler.disturb(None);
        }
        self.scheduler.notice_returns();
        let (queue, instructions) = self.scheduler.choose(goal)?;
        let stamp = self.scheduler.front(queue).operation.stamp;
        let is_needed = !matches!(goal, Goal::End(clock) if !clock.has(stamp));
        Some(self.perform(queue, instructions, is_awaited && is_needed))
    }

    fn is_blocked_since(&mut self, progress: u64) -> bool {
        self.scheduler.notice_returns();
        self.scheduler.progress == progress && self.scheduler.choose(Goal::All(u64::MAX)).is_none()
    }
}

/// For a call that may release the last reference to a user object. A graph that has been launched still needs it.
pub fn with_destructors<T>(act: impl FnOnce(&mut Runtime) -> Result<T>) -> Result<T> {
    let (outcome, due, launches) =
        with(|it| Ok((act(it), it.graphs.objects.take_due(), it.graphs.launches.clone())))?;
    if !due.is_empty() {
        wait(|_| Ok(launches))?;
    }
    due.into_iter().for_each(|HostCall { function, data }| function(data));
    outcome
}

/// Code must outlive the kernels that are queued from it.
pub fn settle_kernels(modules: impl FnOnce(&mut Runtime) -> Vec<usize>) -> Result {
    let clock = with(|it| {
        let modules = modules(it);
        Ok(it
            .scheduler
            .clock_of(|it| matches!(&it.work, Work::Kernel(call) if modules.contains(&call.function.module))))
    })?;
    settle(&clock, false)
}
