//! Puts work behind all that HIP orders before it. What a call makes the host wait for follows ROCm's runtime.

use std::ops::Range;

use crate::buffers;
use crate::c::process;
use crate::clock::Clock;
use crate::devices;
use crate::graph::AUTO_FREE;
use crate::handles::Handle;
use crate::kernels::KernelCall;
use crate::memory::Kind;
use crate::origin::Origin;
use crate::runtime::Runtime;
use crate::scheduler::{Caller, Timing};
use crate::status::{Result, Status, require};
use crate::streams::NULL_STREAM;
use crate::transfers::Place;
use crate::work::Work;

/// Where one side of a copy or a fill is.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Device(usize),
    /// Pinned, managed or registered.
    Shared,
    Pageable,
}

impl Runtime {
    /// Gives what the call must wait for. `is_synchronous` is for calls such as `hipMemcpy`.
    pub fn enqueue(&mut self, stream: Handle, work: Work, is_synchronous: bool) -> Result<Option<Clock>> {
        let name = self.streams.get(stream)?.name;
        let mut streams = vec![stream];
        let waits = match work {
            Work::Copy { to, from, .. } => {
                let sides = [to, from].map(|region| self.side(region.start, name.device));
                // Another device's memory is copied on that device's null stream.
                if let [Side::Device(own), other] | [other, Side::Device(own)] = sides
                    && own != name.device
                    && !matches!(other, Side::Device(peer) if peer != own)
                {
                    streams.push(devices::on(own, || self.streams.resolve(NULL_STREAM))?);
                }
                let is_within_device = sides[0] == sides[1] && sides[0] != Side::Shared;
                sides.contains(&Side::Pageable) || is_synchronous && !is_within_device
            }
            Work::Fill { to, .. } => {
                let found = self.allocations.containing(to.start.address());
                is_synchronous
                    && !found.is_some_and(|it| it.kind == Kind::Device && it.start == to.start.address())
            }
            _ => false,
        };
        let mut after = Clock::default();
        streams.iter().try_for_each(|stream| self.streams.next_clock(*stream).map(|it| after.join(&it)))?;
        let (origin, thread) = (Origin::here(), process::thread_id());
        let caller = Caller { origin, thread, stream: name, waits, told: self.checks.told() };
        self.threads.insert(thread);
        let end = self.add(work, after, &caller, false)?;
        streams
            .iter()
            .try_for_each(|stream| self.streams.get(*stream).map(|it| it.clock.clone_from(&end)))?;
        Ok(waits.then_some(end))
    }

    /// What a device's null stream does next also waits for this stream.
    pub fn order_device_after(&mut self, device: usize, stream: Handle) -> Result {
        let clock = self.streams.get(stream)?.clock.clone();
        devices::on(device, || self.streams.get(NULL_STREAM).map(|null| null.clock.join(&clock)))
    }

    fn side(&self, place: Place, own_device: usize) -> Side {
        match (self.allocations.containing(place.address()), place) {
            (Some(found), _) if found.kind == Kind::Device => Side::Device(found.device),
            (Some(_), _) => Side::Shared,
            (None, Place::Device(_)) => Side::Device(own_device),
            (None, Place::Host(_)) => Side::Pageable,
        }
    }

    /// Gives the clock of the work's end. The accounts of memory change now, and memory itself when the work runs.
    fn add(&mut self, work: Work, mut after: Clock, caller: &Caller, is_node: bool) -> Result<Clock> {
        let mut lifetime = 0..0;
        match work {
            Work::Nothing => return Ok(after),
            Work::Wait(event) => {
                self.streams.events.get(event).into_iter().for_each(|event| after.join(&event.clock));
                return Ok(after);
            }
            Work::Child(graph) => return self.add_graph(graph, after, caller),
            Work::Launch(instance) => return self.add_launch(instance, after, caller),
            // A graph may outlive the module of one of its kernels.
            Work::Kernel(KernelCall { ref function, .. }) => {
                self.emulator
                    .kernel(function.module, &function.kernel.name)
                    .ok_or(Status::InvalidDeviceFunction)?;
            }
            Work::Allocate(address) => lifetime = self.allocations.commit(address)?,
            Work::Free(address) => {
                lifetime = self.allocations.release(address)?;
                buffers::note_free(self.emulator.place_of(address), caller.origin);
            }
            _ => {}
        }
        let reach = self.host_reach(&work);
        let is_seen = matches!(work, Work::Host(_) | Work::Callback { .. })
            || matches!(work, Work::Copy { to, .. } if matches!(to.start, Place::Host(_)))
            || reach.iter().any(|(_, may_write)| *may_write);
        let timing = match work {
            _ if caller.waits => Timing::Now,
            _ if is_seen && self.checks.finds_races => Timing::HeldBack,
            // No other work could tell how early it ran.
            _ if !is_node && !is_seen && reach.is_empty() && self.streams.has_only_one() => Timing::Now,
            // It may be spread over threads, and then cannot pause for work that is queued later.
            Work::Kernel(ref call) if self.may_spread && call.is_large() => Timing::HeldBack,
            _ => Timing::BySeed,
        };
        let operation = self.scheduler.add(work, after, caller.clone(), timing);
        match &operation.work {
            Work::Kernel(call) => call.announce(&operation.caller.stream),
            Work::Record(event) => self.streams.record(*event, &operation),
            _ => {}
        }
        self.checks.queued(&self.emulator, &self.allocations, &operation, reach, lifetime);
        Ok(operation.clock.clone())
    }

    fn add_graph(&mut self, graph: Handle, start: Clock, caller: &Caller) -> Result<Clock> {
        let mut ends: Vec<Clock> = Vec::new();
        for (work, earlier) in self.graphs.steps(graph)? {
            let after = earlier.iter().map(|at| &ends[*at]).chain([&start]).collect();
            ends.push(self.add(work, after, caller, true)?);
        }
        Ok(ends.iter().chain([&start]).collect())
    }

    /// What an earlier launch allocated and nothing has freed is freed first, or else makes the launch fail.
    fn add_launch(&mut self, instance: Handle, mut after: Clock, caller: &Caller) -> Result<Clock> {
        let flags = self.graphs.instance_flags(instance)?;
        let graph = self.graphs.all.get(instance)?;
        after.join(&graph.last_launch);
        let left = graph.nodes.values().filter_map(|node| match node.work {
            Work::Allocate(address) => self.allocations.containing(address).map(|_| address),
            _ => None,
        });
        for address in left.collect::<Vec<_>>() {
            require(flags & AUTO_FREE != 0, Status::InvalidValue)?;
            after = self.add(Work::Free(address), after, caller, true)?;
        }
        let end = self.add_graph(instance, after, caller)?;
        self.graphs.all.get(instance)?.last_launch.clone_from(&end);
        self.graphs.launches.join(&end);
        Ok(end)
    }

    /// The memory of the host's that the work may touch, and whether it may write there. For a kernel that is a
    /// guess from its arguments.
    fn host_reach(&self, work: &Work) -> Vec<(Range<u64>, bool)> {
        /// Around each of a kernel's pointers.
        const MOST_KERNEL_BYTES: u64 = 1 << 19;
        let allocations = &self.allocations;
        let part = |address: u64, before: u64, bytes: u64, may_write: bool| {
            let address = allocations.on_device(address);
            let all = &allocations.shared.at(address)?.addresses;
            Some((all.start.max(address.saturating_sub(before))..all.end.min(address + bytes), may_write))
        };
        match work {
            _ if allocations.shared.is_empty() => Vec::new(),
            Work::Kernel(call) => {
                let variables = self.modules.managed_variables(call.function.module);
                call.words()
                    .chain(variables)
                    .filter_map(|at| part(at, MOST_KERNEL_BYTES, MOST_KERNEL_BYTES, true))
                    .collect()
            }
            Work::Copy { to, from, extent, .. } => [(to, true), (from, false)]
                .into_iter()
                .filter_map(|(it, writes)| part(it.start.address(), 0, it.span(*extent) as u64, writes))
                .collect(),
            Work::Fill { to, extent, .. } => {
                Vec::from_iter(part(to.start.address(), 0, to.span(*extent) as u64, true))
            }
            Work::Values(all) => {
                let writes = all.iter().filter(|it| it.wait.is_none());
                writes.filter_map(|it| part(it.place.address(), 0, it.bytes as u64, true)).collect()
            }
            _ => Vec::new(),
        }
    }
}
