//! Gives one operation a turn on the device.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};

use gfxmatrix_emulator::{Emulator, Footprint, Step};
use gfxmatrix_exec_protocol::ProblemKind;
use gfxmatrix_results::FindingKind;

use crate::c::{aborts, library, process};
use crate::kernels::{self, KernelCall};
use crate::runtime::Runtime;
use crate::scheduler::{Operation, Pending, State};
use crate::settings::is_on;
use crate::status::Result;
use crate::work::{HostCall, ValueOperation, Work};
use crate::{activity, devices, report, transfers};

/// How a turn ends.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Ended,
    Paused { has_changed_memory: bool },
    Blocked { has_changed_memory: bool },
}

impl Runtime {
    /// If the turn starts a host function, gives a channel that closes when that returns. `is_awaited` says that
    /// the host has stopped to wait, so that it cannot be polling.
    pub fn perform(
        &mut self,
        queue: usize,
        instructions: u64,
        is_awaited: bool,
    ) -> Result<Option<Receiver<()>>> {
        let operation = self.scheduler.front(queue).operation.clone();
        self.checks.before_turn(&self.emulator, &self.allocations, &operation, is_awaited);
        let (mut footprint, mut returned) = (None, None);
        let outcome = match operation.work {
            Work::Kernel(ref call) => self.run_kernel(&operation, call, instructions, &mut footprint),
            Work::Host(HostCall { function, data }) => {
                Ok(self.call(queue, move || function(data), &mut returned))
            }
            Work::Callback { function, stream, data } => {
                Ok(self.call(queue, move || function(stream, 0, data), &mut returned))
            }
            Work::Values(ref all) => apply(&mut self.emulator, self.scheduler.front(queue), all),
            _ => self.run_at_once(&operation).map(|()| Outcome::Ended),
        };
        report_findings(&mut self.emulator, &operation);
        if returned.is_none() {
            self.checks.after_turn(&self.emulator, &self.allocations, &operation, footprint);
        }
        if self.scheduler.ended.has(operation.stamp) {
            return outcome.map(|_| None);
        }
        let ending = outcome.unwrap_or(Outcome::Ended);
        self.scheduler.front(queue).is_blocked = matches!(ending, Outcome::Blocked { .. });
        if ending == Outcome::Ended {
            report_end(self.scheduler.front(queue));
            self.scheduler.end(queue);
        }
        if !matches!(
            ending,
            Outcome::Paused { has_changed_memory: false } | Outcome::Blocked { has_changed_memory: false }
        ) {
            self.scheduler.progress += 1;
            self.scheduler.disturb((ending != Outcome::Ended).then_some(queue));
        }
        outcome.map(|_| returned)
    }

    fn run_at_once(&mut self, operation: &Operation) -> Result {
        let outcome = match operation.work {
            Work::Copy { to, from, extent, .. } => transfers::copy(&mut self.emulator, to, from, extent),
            Work::Fill { to, ref pattern, extent } => {
                transfers::fill(&mut self.emulator, to, pattern, extent)
            }
            Work::Allocate(address) => self.allocations.back(&mut self.emulator, address),
            Work::Free(address) => self.allocations.discard(&mut self.emulator, address),
            Work::Record(event) => {
                self.streams.stamp(event, operation.stamp);
                Ok(())
            }
            _ => Ok(()),
        };
        // The call that queued it has returned, so no error code can say this.
        if outcome.is_err() && !operation.caller.waits && is_on(FindingKind::OutOfBounds) {
            let message = format!("{operation} uses memory that was freed or unmapped before it ran");
            report::stored(report::on_host(FindingKind::OutOfBounds, operation.caller.origin, message));
            return Ok(());
        }
        outcome
    }

    /// As under ROCm, a host function has a thread of its own, so it may wait for the program's threads.
    fn call(
        &mut self,
        queue: usize,
        function: impl FnOnce() + Send + 'static,
        returned: &mut Option<Receiver<()>>,
    ) -> Outcome {
        let pending = self.scheduler.front(queue);
        if pending.has_returned() {
            return Outcome::Ended;
        }
        let (flag, (sender, receiver)) = (Arc::new(AtomicBool::new(false)), channel());
        (pending.state, *returned) = (State::Calling(flag.clone()), Some(receiver));
        self.checks.tell_host(&self.emulator, &pending.operation);
        let device = pending.operation.caller.stream.device;
        process::spawn("hip-host-call", move || {
            devices::on(device, function);
            flag.store(true, Ordering::Release);
            drop(sender);
        });
        Outcome::Blocked { has_changed_memory: false }
    }

    fn run_kernel(
        &mut self,
        operation: &Operation,
        call: &KernelCall,
        instructions: u64,
        footprint: &mut Option<Footprint>,
    ) -> Result<Outcome> {
        let Self { emulator, allocations, scheduler, may_spread, .. } = self;
        // A launch on several threads cannot pause, so nothing that it might wait for may exist.
        let is_alone = scheduler.fronts().count() == 1
            && call.words().all(|word| allocations.shared.at(allocations.on_device(word)).is_none());
        let instructions = if is_alone && *may_spread && call.is_large() { u64::MAX } else { instructions };
        let (pending, device) = (scheduler.front(operation.stamp.queue), operation.caller.stream.device);
        let (before, instructions) =
            (emulator.executed_instructions(), instructions.max(allocations.shared.mirrored_bytes()));
        let mut run = |emulator: &mut Emulator| {
            if let State::Queued = pending.state {
                pending.state = State::Running(call.start(emulator)?.into());
            }
            let State::Running(running) = &mut pending.state else { return Ok(Outcome::Ended) };
            running.begin_footprint();
            let step = emulator.resume(running, instructions);
            *footprint = running.take_footprint();
            let has_changed_memory = footprint.as_ref().is_none_or(Footprint::has_changed_memory);
            Ok(match step? {
                Step::Paused => Outcome::Paused { has_changed_memory },
                Step::Stuck => Outcome::Blocked { has_changed_memory },
                Step::Ended => Outcome::Ended,
            })
        };
        let outcome = allocations.as_seen_from(device, emulator, |emulator| {
            allocations.shared.with_mirrors(emulator, |emulator| {
                library::with_default_floats(|| aborts::while_emulating(|| run(emulator)))
            })
        })?;
        pending.executed += emulator.executed_instructions() - before;
        let error = match outcome {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        report_findings(emulator, operation);
        let status =
            kernels::report_failure(error, allocations.explain_fault(emulator, device, call.words()))?;
        self.abandon();
        kernels::lose_device(status);
        Ok(Outcome::Ended)
    }

    /// Ends the process, all of whose work is blocked for good.
    pub fn hang(&mut self) -> ! {
        let blocked = self.scheduler.abandon().into_iter().inspect(report_end).filter(|it| it.is_blocked);
        for Pending { operation, state, .. } in blocked.collect::<Vec<_>>() {
            let message = match state {
                State::Running(running) => kernels::describe(&self.emulator.hang(*running)),
                State::Calling(_) => format!("{operation} waits for a thread that waits for the device"),
                _ => format!("{operation} waits for a value that nothing will write"),
            };
            report_findings(&mut self.emulator, &operation);
            report::problem(ProblemKind::Hang, message);
        }
        self.abandon();
        library::abort()
    }

    fn abandon(&mut self) {
        self.scheduler.abandon().iter().for_each(report_end);
        activity::rest();
    }
}

/// An uninitialized output shows only when the host reads it, in a later operation than its kernel's.
fn report_findings(emulator: &mut Emulator, operation: &Operation) {
    for found in emulator.take_findings() {
        let is_own =
            matches!(&operation.work, Work::Kernel(call) if call.function.kernel.name == found.site.kernel);
        report::finding(
            found,
            operation.caller.origin,
            if is_own { "the launch" } else { "the host's read" },
        );
    }
}

fn report_end(pending: &Pending) {
    if let Work::Kernel(call) = &pending.operation.work {
        call.report_end(pending.executed);
    }
}

fn apply(emulator: &mut Emulator, pending: &mut Pending, all: &[ValueOperation]) -> Result<Outcome> {
    let first = if let State::Applied(count) = pending.state { count } else { 0 };
    for (at, operation @ ValueOperation { place, bytes, value, wait }) in all.iter().enumerate().skip(first) {
        let mut word = [0; 8];
        if wait.is_none() {
            place.write(emulator, &value.to_le_bytes()[..*bytes])?;
        } else if !place
            .read(emulator, &mut word[..*bytes])
            .map(|()| operation.is_met_by(u64::from_le_bytes(word)))?
        {
            pending.state = State::Applied(at);
            return Ok(Outcome::Blocked { has_changed_memory: at > first });
        }
    }
    Ok(Outcome::Ended)
}
