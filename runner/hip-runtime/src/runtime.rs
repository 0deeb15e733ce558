//! The process's emulated devices, and the lock around them. They share one emulator, and so one address space.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, TryLockError};
use std::thread::Thread;
use std::time::Instant;

use gfxmatrix_emulator::{Checks, Emulator, FindingKind, Options};
use gfxmatrix_exec_protocol::{Event, Problem, ProblemKind};
use gfxmatrix_isa::Target;

use crate::buffers;
use crate::c::{Pointer, aborts};
use crate::checks::OrderChecks;
use crate::graph::Graphs;
use crate::images::Images;
use crate::lock::lock;
use crate::memory::{Allocations, VirtualMemory};
use crate::modules::{Function, Modules};
use crate::origin::Origin;
use crate::scheduler::Scheduler;
use crate::settings::{settings, target};
use crate::status::{Result, Status, require};
use crate::streams::Streams;
use crate::transfers::{Extent, Place, Region};
use crate::work::Work;
use crate::{events, printf, report};

/// Runs when the first call that needs a device makes one.
pub static ON_START: OnceLock<fn()> = OnceLock::new();
static RUNTIME: Mutex<Option<Runtime>> = Mutex::new(None);
/// A thread holds this while it waits for the lock, so that one that runs a kernel cannot keep taking it back.
static NEXT_IN_LINE: Mutex<()> = Mutex::new(());
/// This process was forked while a thread, which it does not have, held the lock.
static IS_LOST: AtomicBool = AtomicBool::new(false);

pub struct Runtime {
    pub target: Target,
    pub emulator: Emulator,
    /// A large launch may use several threads.
    pub may_spread: bool,
    pub allocations: Allocations,
    pub virtual_memory: VirtualMemory,
    pub images: Images,
    pub modules: Modules,
    pub streams: Streams,
    pub graphs: Graphs,
    pub scheduler: Scheduler,
    pub checks: OrderChecks,
    pub last_queued: Instant,
    /// The threads that have queued work.
    pub threads: BTreeSet<u32>,
    /// The threads that wait for blocked work, each with the scheduler's progress when it last looked.
    pub waiters: BTreeMap<u32, u64>,
    pub background: Option<Thread>,
}

/// Runs in each forked child, and says whether that has a device. Queued work stays the parent's.
pub fn survives_fork() -> bool {
    let is_wanted = matches!(NEXT_IN_LINE.try_lock(), Err(TryLockError::WouldBlock));
    if is_wanted || matches!(RUNTIME.try_lock(), Err(TryLockError::WouldBlock)) {
        IS_LOST.store(true, Ordering::Relaxed);
        aborts::leave();
        return false;
    }
    let Some(runtime) = &mut *lock(&RUNTIME) else { return false };
    runtime.scheduler.abandon();
    runtime.scheduler.awaited = runtime.scheduler.ended.clone();
    (runtime.checks, runtime.background) = (OrderChecks::new(), None);
    (runtime.threads, runtime.waiters) = Default::default();
    true
}

/// As `with`, for what cannot fail.
pub fn within<T>(act: impl FnOnce(&mut Runtime) -> T) -> Result<T> {
    with(|runtime| Ok(act(runtime)))
}

pub fn with<T>(act: impl FnOnce(&mut Runtime) -> Result<T>) -> Result<T> {
    let (mut slot, _inside) = enter()?;
    act(slot.as_mut().ok_or(Status::NotInitialized)?)
}

/// Locks the runtime, and starts it if need be. Hundreds of calls would each get a copy of this.
#[inline(never)]
fn enter() -> Result<(MutexGuard<'static, Option<Runtime>>, aborts::Inside)> {
    require(!IS_LOST.load(Ordering::Relaxed), Status::NotInitialized)?;
    let mut slot = {
        let _next = lock(&NEXT_IN_LINE);
        lock(&RUNTIME)
    };
    let inside = aborts::Inside::enter();
    if slot.is_none() {
        *slot = Some(Runtime::new()?);
    }
    Ok((slot, inside))
}

impl Runtime {
    fn new() -> Result<Self> {
        let (settings, target) = (settings().ok_or(Status::NoDevice)?, target()?);
        aborts::install_handlers(&settings.report, |what| {
            let message = report::our_fault(&format!("the emulator {what}"));
            events::line(&Event::Problem(Problem::new(ProblemKind::Internal, message, 0))).unwrap_or_default()
        });
        let is_on = |kind: &FindingKind| settings.checks.iter().any(|on| on.to_string() == kind.name());
        let checks = FindingKind::ALL.into_iter().filter(is_on).fold(Checks::NONE, Checks::with);
        let options = Options { seed: settings.seed, checks, ..Options::default() };
        let mut emulator = Emulator::new(&target, options).map_err(|error| {
            report::problem(ProblemKind::Internal, error.to_string());
            Status::NotInitialized
        })?;
        ON_START.get().into_iter().for_each(|act| act());
        emulator.set_threads(settings.jobs.try_into().unwrap_or(NonZero::<usize>::MIN));
        emulator.set_printer(|message| {
            let (to_stderr, text) = printf::read(message);
            crate::c::library::print(to_stderr, &text);
            text.len() as u64
        });
        Ok(Self {
            modules: Modules::new(target.clone()),
            target,
            emulator,
            may_spread: settings.jobs > 1 && checks == Checks::NONE,
            allocations: Allocations::new(),
            virtual_memory: VirtualMemory::new(),
            images: Images::new(),
            streams: Streams::new(),
            graphs: Graphs::new(),
            scheduler: Scheduler::new(settings.seed),
            checks: OrderChecks::new(),
            last_queued: Instant::now(),
            threads: BTreeSet::new(),
            waiters: BTreeMap::new(),
            background: None,
        })
    }

    /// Takes the host's stand-in for a kernel, or a function's handle.
    pub fn function(&mut self, key: u64) -> Result<Arc<Function>> {
        let handle = self.modules.function_handle(&mut self.emulator, key)?;
        self.modules.functions.get(handle).cloned()
    }

    pub fn symbol(&mut self, symbol: Pointer) -> Result<Range<u64>> {
        self.modules.symbol(&mut self.emulator, symbol)
    }

    /// For memory that no pending work may use.
    pub fn free(&mut self, address: u64) -> Result {
        self.checks.forget_memory(&self.allocations.release(address)?);
        buffers::note_free(self.emulator.place_of(address), Origin::here());
        self.allocations.discard(&mut self.emulator, address)
    }

    pub fn unregister(&mut self, address: u64) -> Result {
        self.allocations.unregister(&mut self.emulator, address).map(|it| self.checks.forget_memory(&it))
    }

    /// The address says where memory lives, whatever direction the program states.
    pub fn place(&self, pointer: Pointer) -> Place {
        if self.emulator.owns(pointer.address()) {
            Place::Device(pointer.address())
        } else {
            Place::Host(pointer)
        }
    }

    pub fn copying(&self, to: Region, from: Region, extent: Extent, direction: i32) -> Result<Work> {
        if extent.is_empty() {
            return Ok(Work::Nothing);
        }
        [to, from].iter().try_for_each(|region| region.check(extent, &self.emulator, &self.allocations))?;
        Ok(Work::Copy { to, from, extent, direction })
    }

    pub fn filling(&self, to: Region, pattern: &[u8], extent: Extent) -> Result<Work> {
        if extent.is_empty() {
            return Ok(Work::Nothing);
        }
        if let Place::Host(pointer) = to.start {
            self.allocations.containing(pointer.address()).ok_or(Status::InvalidValue)?;
        }
        to.check(extent, &self.emulator, &self.allocations)?;
        Ok(Work::Fill { to, pattern: pattern.to_vec(), extent })
    }
}
