//! A launch from its start to its end, in as many steps as the caller likes.

use std::sync::{Arc, PoisonError};

use super::Emulator;
use super::trials::try_suspects;
use crate::checks::{Footprint, LaunchState};
use crate::dispatch::{Dispatch, HOST_SERVICES, Request};
use crate::execute::Stop;
use crate::execute::memory::Global;
use crate::launch::{Context, Event, Grid, Hostcall, Script, Stopped, Work, run_on_threads, useful_threads};
use crate::memory::wave_sync::{RESOURCES, Resource};
use crate::memory::{BufferId, Garbage};
use crate::module::Code;
use crate::position::{Position, Sources};
use crate::random::SplitMix;
use crate::{Error, Launch, LaunchCall, independent};

/// A launch that has started. Several may be under way at once.
pub struct Running {
    setup: Setup,
    grid: Grid,
    checks: Option<Box<LaunchState>>,
    /// That of the last step, once the launch has ended.
    footprint: Option<Footprint>,
    has_begun: bool,
}

pub enum Step {
    Paused,
    /// It is proved never to end, unless something else changes memory.
    Stuck,
    Ended,
}

/// All that a launch starts from, besides memory.
pub(super) struct Setup {
    pub module: usize,
    pub code: Code,
    pub dispatch: Arc<Dispatch>,
    /// Holds its dispatch packet and arguments.
    pub block: BufferId,
    /// Counts the device's launches.
    pub number: u64,
    pub clock: u64,
    pub uses_host: bool,
    /// The turns of an attempt that has failed.
    pub script: Option<Script>,
    pub wave_sync: Box<[Resource; RESOURCES]>,
}

impl Setup {
    fn work(&self, block_address: u64, garbage: Garbage) -> Work<'_> {
        let garbage = garbage.with(("launch", self.number));
        Work { dispatch: &self.dispatch, block_address, code: &self.code, garbage }
    }

    fn error(&self, Stopped(stop, position): Stopped) -> Error {
        let site = Box::new(Sources::new(&self.code).site(&self.dispatch.kernel.name, position));
        match stop {
            Stop::Unsupported(what) => Error::Unsupported { what, site },
            Stop::Fault { cause, .. } => Error::Fault { cause, site },
            Stop::Trap => Error::Trap { site },
        }
    }
}

impl Running {
    /// Notes the accesses from now on, unless no check is on.
    pub fn begin_footprint(&mut self) {
        let Setup { code, dispatch, .. } = &self.setup;
        self.checks
            .iter_mut()
            .for_each(|it| it.footprint = Some(Footprint::new(code.clone(), dispatch.clone())));
    }

    pub fn take_footprint(&mut self) -> Option<Footprint> {
        self.checks.as_mut().map_or(&mut self.footprint, |checks| &mut checks.footprint).take()
    }

    /// Something else may have changed memory, so no proof of a hang can rest on what it has seen so far.
    pub fn disturb(&mut self) {
        self.checks.iter_mut().for_each(|checks| checks.disturb());
    }
}

impl Emulator {
    /// Runs a kernel to its end, as `hipModuleLaunchKernel` would. `arguments` are the explicit ones, laid out as
    /// the kernel expects.
    pub fn launch(
        &mut self,
        module: usize,
        name: &str,
        launch: Launch,
        arguments: &[u8],
    ) -> Result<(), Error> {
        self.launch_through(module, name, launch, LaunchCall::Module, arguments)
    }

    /// As `launch`, for any of HIP's calls.
    pub fn launch_through(
        &mut self,
        module: usize,
        name: &str,
        launch: Launch,
        call: LaunchCall,
        arguments: &[u8],
    ) -> Result<(), Error> {
        let mut running = self.start(module, name, launch, call, arguments)?;
        match self.resume(&mut running, u64::MAX)? {
            Step::Ended => Ok(()),
            Step::Paused | Step::Stuck => Err(self.hang(running)),
        }
    }

    /// Nothing runs until `resume`.
    pub fn start(
        &mut self,
        module: usize,
        name: &str,
        launch: Launch,
        call: LaunchCall,
        arguments: &[u8],
    ) -> Result<Running, Error> {
        let no_such_kernel = || Error::NoSuchKernel(name.to_owned());
        let own = self.modules.get(module).cloned().flatten().ok_or_else(no_such_kernel)?;
        let code = Code { own, all: self.modules.clone() };
        let kernel = code.own.object.kernel(name).ok_or_else(no_such_kernel)?;
        self.check_launch(kernel, launch, call, arguments)?;
        let uses_host =
            kernel.arguments.iter().any(|argument| HOST_SERVICES.contains(&argument.kind.as_str()));
        if uses_host && self.hostcall.is_none() {
            self.hostcall = Some(Hostcall::new(&mut self.memory)?);
        }
        let services = self.hostcall.as_ref().map_or([0; 2], |hostcall| hostcall.addresses(&self.memory));
        let request = Request { kernel, launch, call, arguments, stack_bytes: self.stack_bytes };
        let grid_sync =
            (call == LaunchCall::Cooperative).then(|| self.prepare_grid_sync(launch)).transpose()?;
        let dispatch = Arc::new(Dispatch::new(request, self.model, services, grid_sync));
        let block = self.place_launch_block(dispatch.block())?;
        self.launches += 1;
        let wave_sync = Box::new(*self.memory.wave_sync.get_mut().unwrap_or_else(PoisonError::into_inner));
        let (number, clock) = (self.launches, self.executed);
        let setup =
            Setup { module, code, dispatch, block, number, clock, uses_host, script: None, wave_sync };
        let checks = self.checks.start_launch(&setup.dispatch, &setup.code, self.own_buffers(&setup));
        Ok(Running {
            grid: Grid::new(self.options.seed, number),
            setup,
            checks,
            footprint: None,
            has_begun: false,
        })
    }

    /// Goes on for about that many wave instructions, though independent workgroups all run in the first step.
    /// With `u64::MAX` and no checks, any first step may use several threads.
    /// After an error or `Ended`, the launch must not be resumed.
    pub fn resume(&mut self, running: &mut Running, instructions: u64) -> Result<Step, Error> {
        if !std::mem::replace(&mut running.has_begun, true) && self.run_independently(running) {
            self.end(running, true);
            return Ok(Step::Ended);
        }
        let Running { setup, grid, checks, .. } = running;
        let limit = self.options.instruction_limit.unwrap_or(u64::MAX);
        let until = limit.min(grid.executed().saturating_add(instructions));
        let is_whole = (grid.executed(), until, setup.uses_host) == (0, u64::MAX, false) && checks.is_none();
        let threads = if is_whole { self.threads.min(useful_threads(&setup.dispatch)) } else { 1 };
        let event = if setup.dispatch.kernel.is_clustered {
            let start = Position { pc: setup.dispatch.kernel.entry, workgroup: [0; 3], wave: 0, lane: 0 };
            Err(Stopped(Stop::Unsupported("clusters of workgroups".to_owned()), start))
        } else if threads == 1 {
            self.with_context(setup, checks.as_deref_mut(), |context| grid.run(context, until))
        } else {
            let programs =
                self.programs[setup.module].of(&setup.code.own, &setup.dispatch, threads, self.options);
            let work = setup.work(self.memory.address_of(setup.block), self.garbage);
            let schedule = (self.options.seed, setup.number);
            run_on_threads(work, schedule, programs, &mut self.memory, &mut self.executed)
                .map(|()| Event::Idle)
        };
        checks.iter_mut().for_each(|checks| self.checks.collect(checks));
        let error = match event {
            Ok(Event::Idle) => {
                self.end(running, true);
                return Ok(Step::Ended);
            }
            Ok(Event::Stuck) => return Ok(Step::Stuck),
            Ok(_) if grid.executed() < limit => return Ok(Step::Paused),
            Ok(_) => Error::InstructionLimit { kernel: setup.dispatch.kernel.name.clone(), limit },
            Err(stopped) => setup.error(stopped),
        };
        self.end(running, false);
        Err(error)
    }

    /// Says whether that has worked. If not, memory is as it was.
    fn run_independently(&mut self, Running { setup, grid, checks, .. }: &mut Running) -> bool {
        let launch = independent::Launch {
            work: setup.work(self.memory.address_of(setup.block), self.garbage),
            options: self.options,
            threads: self.threads,
            order: SplitMix::for_launch(self.options.seed, setup.number).next_word(),
            own_buffers: self.own_buffers(setup),
        };
        let footprint = checks.as_mut().and_then(|checks| checks.footprint.as_mut());
        match self.attempts.run(launch, &mut self.memory, &mut self.checks, footprint) {
            Ok(executed) => {
                self.executed += executed;
                true
            }
            Err(script) => {
                grid.start_with(script.clone());
                setup.script = script;
                false
            }
        }
    }

    /// Ends a launch that is `Stuck`, with findings that say where.
    pub fn hang(&mut self, mut running: Running) -> Error {
        let reason = self.with_context(&running.setup, running.checks.as_deref_mut(), |context| {
            context.checks.as_mut().map(|checks| checks.explain_hang(context.memory.exclusive()))
        });
        self.end(&mut running, false);
        Error::Hang { kernel: running.setup.dispatch.kernel.name.clone(), reason: reason.unwrap_or_default() }
    }

    fn end(&mut self, Running { setup, grid, checks, footprint, .. }: &mut Running, is_complete: bool) {
        if let Some(mut checks) = checks.take() {
            *footprint = checks.footprint.take();
            try_suspects(self, setup, &mut checks, is_complete.then_some(grid));
            self.checks.end_launch(*checks, &setup.dispatch, &setup.code);
        }
        self.launch_blocks.push(setup.block);
    }

    /// Those that only the runtime and the device library use, in ways of their own.
    pub(super) fn own_buffers(&self, setup: &Setup) -> [BufferId; 3] {
        let [hostcall, heap] = self.hostcall.as_ref().map_or([setup.block; 2], |hostcall| hostcall.buffers());
        [setup.block, hostcall, heap]
    }

    pub(super) fn with_context<T>(
        &mut self,
        setup: &Setup,
        checks: Option<&mut LaunchState>,
        act: impl FnOnce(&mut Context) -> T,
    ) -> T {
        let Setup { code, dispatch, .. } = setup;
        let program = &mut self.programs[setup.module].of(&code.own, dispatch, 1, self.options)[0];
        let work = setup.work(self.memory.address_of(setup.block), self.garbage);
        act(&mut Context {
            hostcall: self
                .hostcall
                .as_mut()
                .filter(|_| setup.uses_host)
                .map(|hostcall| (hostcall, self.printer)),
            checks: checks.map(|checks| self.checks.resume(checks, dispatch, code)),
            ..work.context(program, Global::Exclusive(&mut self.memory), &mut self.executed)
        })
    }

    fn place_launch_block(&mut self, block: &[u8]) -> Result<BufferId, Error> {
        let fits = |buffer: &BufferId| self.memory.buffer(*buffer).bytes >= block.len();
        let buffer = match self.launch_blocks.iter().position(fits) {
            Some(index) => self.launch_blocks.swap_remove(index),
            None => self.memory.allocate("kernel arguments", block.len().next_multiple_of(4096))?,
        };
        self.write(self.memory.address_of(buffer), block).map(|()| buffer)
    }
}
