//! The process's one emulated device, and the lock around it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use gfxmatrix_emulator::{Checks, Emulator, FindingKind, Options};
use gfxmatrix_exec_protocol::{Event, Problem, ProblemKind};
use gfxmatrix_isa::Target;

use crate::c::{Pointer, aborts};
use crate::graph::Graphs;
use crate::images::Images;
use crate::memory::{Allocations, VirtualMemory};
use crate::modules::{Function, Modules};
use crate::settings::{settings, target};
use crate::status::{Result, Status, require};
use crate::streams::Streams;
use crate::transfers::{Extent, Place, Region};
use crate::work::Work;
use crate::{events, printf, report};

static RUNTIME: Mutex<Option<Runtime>> = Mutex::new(None);
/// This process was forked while a thread, which it does not have, held the lock.
static IS_LOST: AtomicBool = AtomicBool::new(false);

pub struct Runtime {
    pub target: Target,
    pub emulator: Emulator,
    pub allocations: Allocations,
    pub virtual_memory: VirtualMemory,
    pub images: Images,
    pub modules: Modules,
    pub streams: Streams,
    pub graphs: Graphs,
}

/// A panic has already been reported, and later calls may well work.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs in each forked child. Taking the lock before the fork would make that wait for a whole kernel.
pub extern "C" fn note_fork() {
    if matches!(RUNTIME.try_lock(), Err(TryLockError::WouldBlock)) {
        IS_LOST.store(true, Ordering::Relaxed);
        aborts::leave();
    }
}

pub fn with<T>(act: impl FnOnce(&mut Runtime) -> Result<T>) -> Result<T> {
    require(!IS_LOST.load(Ordering::Relaxed), Status::NotInitialized)?;
    let mut slot = lock(&RUNTIME);
    let _inside = aborts::Inside::enter();
    act(match &mut *slot {
        Some(runtime) => runtime,
        empty => empty.insert(Runtime::new()?),
    })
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
        emulator.set_threads(settings.jobs.try_into().unwrap_or(std::num::NonZero::<usize>::MIN));
        emulator.set_printer(printf::print);
        Ok(Self {
            modules: Modules::new(target.clone()),
            target,
            emulator,
            allocations: Allocations::new(),
            virtual_memory: VirtualMemory::new(),
            images: Images::new(),
            streams: Streams::new(),
            graphs: Graphs::new(),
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
