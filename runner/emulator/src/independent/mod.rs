//! Runs a launch as independent workgroups: one after another, and on any number of threads.
//!
//! Cheap records show whether the waves kept out of each other's way, and did nothing that a check might object to.
//! If so, only the order of their atomics can matter, and the seed chooses that. The lines through which they hand
//! data over are the exception, and get the full checks on order.
//! At the first doubt memory is put back, and the launch runs under the seeded schedule with the full checks.
//! `docs/design/speed.md` has the argument.

mod backup;
mod blocks;
mod byte_set;
mod calls;
mod compare;
mod doubt;
mod global;
mod guard;
mod hand_overs;
mod local;
mod nodes;
mod point;
mod rows;
mod scratch;
mod settle;
mod spread;
mod words;
mod worker;
mod workgroup;

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::checks::{DeviceChecks, Footprint, KnownLoads};
use crate::launch::{Recording, Script, Work, spawn_for_waves};
use crate::memory::{BufferId, Memory, SharedMemory, Threads};
use crate::program::Program;
use crate::{BackEnd, Checks, Options};
use backup::Backup;
use blocks::Blocks;
use doubt::{Care, Doubt, Order};
use global::{Device, Use};
use hand_overs::HandOvers;
use worker::{Followers, Worker};

/// A smaller launch gains less than it costs to lower its code a second time.
const LEAST_WAVES: u64 = 16;
/// Further threads start once the first has executed this many instructions, so that short launches pay for none.
const INSTRUCTIONS_BEFORE_THREADS: u64 = 1 << 15;
/// A thread takes several workgroups at once, and comes back this often at least.
const BATCHES_FOR_A_THREAD: u64 = 64;
const MOST_LAUNCHES_SKIPPED: u32 = 63;
const MOST_LAUNCHES_REMEMBERED: usize = 4096;

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub work: Work<'a>,
    pub options: Options,
    pub threads: usize,
    /// Drawn from the seed, for the order of atomics.
    pub order: u64,
    /// No footprint includes these.
    pub own_buffers: [BufferId; 3],
}

impl Launch<'_> {
    fn is_checked(&self) -> bool {
        self.options.checks != Checks::NONE
    }

    fn is_worth_trying(&self) -> bool {
        let dispatch = self.work.dispatch;
        let waves = dispatch.workgroup_count().saturating_mul(dispatch.waves_per_workgroup() as u64);
        let is_large = match self.options.back_end {
            BackEnd::Adaptive => waves >= LEAST_WAVES,
            BackEnd::Interpreter => false,
            BackEnd::Eager => true,
        };
        is_large && !dispatch.kernel.is_clustered
    }
}

/// What a device keeps from one attempt to the next.
pub struct Attempts {
    pub successes: u64,
    pub reordered: u64,
    /// For each kernel that has failed, by its address: how many launches were last skipped, and how many still are.
    failures: FxHashMap<u64, (u32, u32)>,
    /// The kernels whose LDS must be recorded byte by byte.
    exact: FxHashSet<u64>,
    /// What launches have needed, by a hash of the kernel and the arguments. A repeat starts with that.
    cares: FxHashMap<u64, Care>,
    /// For shared lines. What they find is never reported.
    order_checks: DeviceChecks,
    backup: Backup,
    lowered: ByModule,
}

/// One for each thread, by the module's address and the wave size.
type ByModule = FxHashMap<(u64, u32), Vec<(Program, Blocks)>>;

/// What attempts have made of a device's code.
pub struct Lowered(ByModule, KnownLoads);

/// Hands workgroups out in the order of dispatch.
struct Queue {
    next: AtomicU64,
    count: u64,
    batch: u64,
}

impl Queue {
    fn take(&self) -> Option<std::ops::Range<u64>> {
        let first = self
            .next
            .try_update(Relaxed, Relaxed, |next| (next < self.count).then(|| next + self.batch))
            .ok()?;
        Some(first..self.count.min(first + self.batch))
    }

    fn close(&self) {
        self.next.store(u64::MAX, Relaxed);
    }

    fn is_closed(&self) -> bool {
        self.next.load(Relaxed) == u64::MAX
    }
}

impl Attempts {
    pub fn new(checks: Checks) -> Self {
        let (successes, reordered, failures, exact, cares, backup, lowered) = Default::default();
        let order_checks = DeviceChecks::new(hand_overs::followed(checks));
        Self { successes, reordered, failures, exact, cares, order_checks, backup, lowered }
    }

    /// The module at this address has gone.
    pub fn forget(&mut self, module: u64) {
        self.lowered.retain(|(base, _), _| *base != module);
        self.order_checks.forget_code();
    }

    pub fn take_lowered(&mut self) -> Lowered {
        // Running out of blocks is a doubt, which must not depend on earlier devices.
        self.lowered.retain(|_, threads| threads.iter().all(|(_, blocks)| blocks.are_few()));
        Lowered(std::mem::take(&mut self.lowered), self.order_checks.take_known_loads())
    }

    pub fn set_lowered(&mut self, Lowered(lowered, loads): Lowered) {
        self.lowered = lowered;
        self.order_checks.set_known_loads(loads);
    }

    /// Gives the instructions executed. Otherwise the launch is left to the schedule, with nothing changed, and
    /// perhaps with the order in which it has failed.
    pub fn run(
        &mut self,
        launch: Launch,
        memory: &mut Memory,
        checks: &mut DeviceChecks,
        mut footprint: Option<&mut Footprint>,
    ) -> Result<u64, Option<Script>> {
        let Work { dispatch, code, .. } = launch.work;
        let kernel = code.own.base.wrapping_add(dispatch.kernel.entry);
        if !launch.is_worth_trying() {
            return Err(None);
        } else if let Some((_, left @ 1..)) = self.failures.get_mut(&kernel) {
            *left -= 1;
            return Err(None);
        }
        let mut threads = (launch.threads as u64).min(dispatch.workgroup_count()) as usize;
        let lowered = self.lowered.entry((code.own.base, dispatch.wave_size())).or_default();
        let new = || (Program::new(&code.own, dispatch, launch.options), Blocks::new(launch.options));
        lowered.resize_with(lowered.len().max(threads), new);
        let key = FxBuildHasher.hash_one((kernel, dispatch.block()));
        let mut care = self.cares.remove(&key).unwrap_or_default();
        care.is_lds_exact = self.exact.contains(&kernel);
        let recording = loop {
            if care.order >= Order::Workgroups {
                threads = 1;
            }
            let users = if threads == 1 { Threads::One } else { Threads::Independent };
            let mut recording = (threads == 1 && care.order != Order::Nobody).then(Recording::default);
            let device = Device {
                memory: &SharedMemory::new(memory, users),
                checks,
                backup: &self.backup,
                care: &care,
                wants_footprint: footprint.is_some(),
                own_buffers: launch.own_buffers,
            };
            let (programs, steps) = (&mut lowered[..threads], recording.as_mut());
            let outcome = match care.order {
                Order::HandOvers => attempt_with_checks(
                    launch,
                    device,
                    programs,
                    steps,
                    &mut self.order_checks,
                    &mut footprint,
                ),
                _ => attempt(launch, device, programs, Followers { recording: steps, hand_overs: None }),
            };
            match outcome {
                Ok((executed, uses)) => {
                    settle::commit(uses, launch, &mut self.backup, memory, checks, footprint);
                    self.failures.remove(&kernel);
                    if self.cares.len() == MOST_LAUNCHES_REMEMBERED {
                        self.cares.clear();
                    }
                    self.successes += 1;
                    self.reordered += u64::from(care.order != Order::Nobody);
                    self.cares.extend((care != Care::default()).then_some((key, care)));
                    return Ok(executed);
                }
                Err(doubt) => {
                    self.backup.restore(memory);
                    if care.learn(doubt) {
                        self.exact.extend(care.is_lds_exact.then_some(kernel));
                    } else if care.order != Order::Nobody && recording.is_none() {
                        // One thread comes to the same doubt, and can record its way there.
                        threads = 1;
                    } else {
                        break recording;
                    }
                }
            }
        };
        self.reordered += u64::from(recording.is_some());
        // One failure may be down to one launch's arguments.
        let skipped =
            self.failures.get(&kernel).map_or(0, |(last, _)| MOST_LAUNCHES_SKIPPED.min(2 * last + 1));
        self.failures.insert(kernel, (skipped, skipped));
        Err(recording.map(Recording::into_script))
    }
}

/// For a launch with shared lines. If it succeeds, `footprint` has those.
fn attempt_with_checks(
    launch: Launch,
    device: Device,
    programs: &mut [(Program, Blocks)],
    recording: Option<&mut Recording>,
    checks: &mut DeviceChecks,
    footprint: &mut Option<&mut Footprint>,
) -> Result<(u64, Vec<Use>), Doubt> {
    let Work { dispatch, code, .. } = launch.work;
    let mut state = checks.start_launch(dispatch, code, launch.own_buffers).ok_or(Doubt::Final)?;
    state.footprint = footprint.as_deref().map(Footprint::emptied);
    let hand_overs = Some(HandOvers::new(checks.resume(&mut state, dispatch, code)));
    let outcome = attempt(launch, device, programs, Followers { recording, hand_overs });
    let shared = hand_overs::conclude(checks, *state, (dispatch, code));
    let (outcome, shared) = (outcome?, shared?);
    footprint.iter_mut().zip(shared).for_each(|(footprint, shared)| **footprint = shared);
    Ok(outcome)
}

/// Runs the launch on as many threads as there are programs.
fn attempt<'a>(
    launch: Launch<'a>,
    device: Device<'a>,
    programs: &'a mut [(Program, Blocks)],
    followers: Followers<'a>,
) -> Result<(u64, Vec<Use>), Doubt> {
    let count = launch.work.dispatch.workgroup_count();
    let batch = (count / BATCHES_FOR_A_THREAD / programs.len() as u64).clamp(1, 256);
    let queue = &Queue { next: AtomicU64::new(0), count, batch };
    let run = |(program, blocks): &'a mut (Program, Blocks), followers, after_turn: &mut dyn FnMut(u64)| {
        let worker = Worker::new(launch, device, (program, blocks), followers);
        worker.run(queue, after_turn).inspect_err(|_| queue.close())
    };
    let (first, mut others) = programs.split_first_mut().ok_or(Doubt::Final)?;
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        let own = run(first, followers, &mut |executed| {
            if executed >= INSTRUCTIONS_BEFORE_THREADS && !others.is_empty() {
                let spawn =
                    |program| spawn_for_waves(scope, move || run(program, Followers::default(), &mut |_| {}));
                threads.extend(std::mem::take(&mut others).iter_mut().map(spawn));
            }
        });
        let joined =
            threads.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        std::iter::once(own).chain(joined).collect()
    });
    let (counts, uses): (Vec<u64>, Vec<_>) = outcomes.into_iter().collect::<Result<_, _>>()?;
    let executed = counts.iter().sum();
    if launch.options.instruction_limit.is_some_and(|limit| executed > limit) {
        return Err(Doubt::Final);
    }
    Ok((executed, settle::merge(uses.into_iter().flatten())?))
}
