//! `missing-wait`: a register used before the wave has waited for the load that fills it.
//!
//! Loads complete at once in the emulator. This only follows what the wait counters would guarantee.

use std::collections::VecDeque;

use gfxmatrix_isa::{Capabilities, Format};

use super::WaveChecks;
use super::defined_registers::affects_result;
use super::log::Description;
use crate::execute::control::{Control, Wait};
use crate::execute::memory::{Counter, Kind, MemoryOp, Space, StagedOp};
use crate::execute::{Action, Op};
use crate::registers::{Register, RegisterSet};
use crate::wave::Wave;
use crate::{FindingKind, lanes};

/// Hardware stalls before a counter overflows, so anything older than this has completed.
const MOST_OUTSTANDING: usize = 64;

const COUNTERS: usize = Counter::Tensors as usize + 1;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Outstanding {
    fills: RegisterSet,
    /// The bits of those registers that it leaves alone, as a load of one half does.
    spares: u32,
    pc: u64,
    /// The wave's clock, if it writes memory, or else 0.
    store: u32,
    /// It moves data between global memory and LDS.
    is_transfer: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Waits {
    queues: [VecDeque<Outstanding>; COUNTERS],
    /// How many have left each queue.
    completed: [u64; COUNTERS],
    awaited: RegisterSet,
    /// Whether `awaited` may hold any register.
    is_awaiting: bool,
    waited_stores: u32,
}

impl Waits {
    /// For the next wave, which is likely to need as much room.
    pub fn clear(&mut self) {
        self.queues.iter_mut().for_each(VecDeque::clear);
        (self.completed, self.awaited, self.is_awaiting, self.waited_stores) = Default::default();
    }

    #[inline(always)]
    pub fn awaits_any(&self, registers: &RegisterSet) -> bool {
        self.is_awaiting && !self.awaited.intersection(registers).is_empty()
    }

    /// Follows an instruction without knowing its lanes, and forgets what later ones cannot depend on.
    /// Says whether it is sure not to lack a wait.
    pub fn follow_any_lanes(&mut self, op: &Op, has: &Capabilities) -> bool {
        let used = if only_reads_count(op) { &op.footprint.reads } else { &op.touched };
        let is_sure = match &op.action {
            Action::Memory(access) => (self.awaited.intersection(used).iter())
                .all(|register| !access_reads_bits(op, access, register, self.awaited_bits(register))),
            _ => !self.awaits_any(used),
        };
        match &op.action {
            Action::Memory(access) => self.issue(op, access, [1; 3], has.store_counter, (0, 1)),
            Action::Ray(_) => self.issue_ray(op, has.ray_counter, 0),
            Action::Staged(staged) => self.issue_staged(op, staged, (0, 1)),
            Action::Alu(_) if op.instruction.format == Format::Lds => self.issue_permute(op, 0),
            Action::Control(Control::Wait(wait)) => self.retire(*wait),
            Action::Control(Control::Maintain(_)) => self.issue_maintenance(),
            Action::Control(Control::Barrier { signal: true, .. }) => {
                return self.lds_stores().next().is_none();
            }
            _ => return is_sure,
        }
        for (counter, queue) in self.queues.iter_mut().enumerate() {
            // In LDS, the newest store matters to a barrier.
            let kept = queue.iter().rposition(|it| counter == Counter::Lds as usize && it.store != 0);
            let first = queue
                .iter()
                .position(|it| !it.fills.is_empty() || it.is_transfer)
                .into_iter()
                .chain(kept)
                .min();
            queue.drain(..first.unwrap_or(queue.len()));
        }
        (self.completed, self.waited_stores) = Default::default();
        self.recount();
        is_sure
    }

    /// How many transfers between global memory and LDS are outstanding.
    pub fn transfers(&self) -> usize {
        self.queues.iter().flatten().filter(|entry| entry.is_transfer).count()
    }

    fn loads_into(&self, register: Register) -> impl DoubleEndedIterator<Item = &Outstanding> {
        self.queues.iter().flatten().filter(move |entry| entry.fills.contains(register))
    }

    fn awaited_bits(&self, register: Register) -> u32 {
        self.loads_into(register).fold(0, |bits, entry| bits | !entry.spares)
    }

    /// The clocks of the stores to LDS that may be unfinished.
    pub fn lds_stores(&self) -> impl Iterator<Item = u32> {
        self.queues[Counter::Lds as usize].iter().map(|entry| entry.store).filter(|clock| *clock != 0)
    }

    pub fn has_unfinished_stores(&self) -> bool {
        [Counter::Loads, Counter::Stores]
            .iter()
            .flat_map(|it| &self.queues[*it as usize])
            .any(|it| it.store != 0)
    }

    /// The stores to global memory up to this clock are known to have completed.
    pub fn waited_stores(&self) -> u32 {
        self.waited_stores
    }

    pub fn completed(&self, counter: Counter) -> u64 {
        self.completed[counter as usize]
    }

    /// The number, from 1, that the executing operation will have on its counter.
    pub fn next_number(&self, counter: Counter) -> u64 {
        self.completed(counter) + self.queues[counter as usize].len() as u64 + 1
    }

    #[inline(always)]
    pub fn issue(
        &mut self,
        op: &Op,
        access: &MemoryOp,
        routes: [u64; 3],
        counts_stores_apart: bool,
        (pc, clock): (u64, u32),
    ) {
        let (format, fills) = (op.instruction.format, op.footprint.writes);
        let entry = |lanes: u64| Outstanding {
            fills: if lanes == 0 { RegisterSet::default() } else { fills },
            spares: !access.data_bits(),
            pc,
            ..Outstanding::default()
        };
        let [global, lds, scratch] = Space::ALL.map(|space| routes[space as usize]);
        let writes = !matches!(access.kind, Kind::Load { .. });
        if format == Format::ScalarMemory {
            return self.push(Counter::Scalar, entry(global));
        }
        // A flat instruction raises both counters.
        if matches!(format, Format::Lds | Format::Flat) {
            self.push(
                Counter::Lds,
                Outstanding { store: if writes && lds != 0 { clock } else { 0 }, ..entry(lds) },
            );
        }
        if format != Format::Lds {
            let is_store = !op.instruction.dst.is_some();
            let counter = if is_store && counts_stores_apart { Counter::Stores } else { Counter::Loads };
            self.push(
                counter,
                Outstanding { store: if is_store { clock } else { 0 }, ..entry(global | scratch) },
            );
        }
    }

    /// Permutes go through the LDS unit.
    #[inline(never)]
    pub fn issue_permute(&mut self, op: &Op, pc: u64) {
        self.push(Counter::Lds, Outstanding { fills: op.footprint.writes, pc, ..Outstanding::default() });
    }

    pub fn issue_staged(&mut self, op: &Op, staged: &StagedOp, (pc, clock): (u64, u32)) {
        let store = if staged.writes_global { clock } else { 0 };
        self.push(
            staged.counter,
            Outstanding {
                fills: op.footprint.writes,
                spares: 0,
                pc,
                store,
                is_transfer: staged.is_transfer(),
            },
        );
    }

    /// A barrier's state arrives as a scalar load does, and global wave sync counts as LDS.
    pub fn issue_sync(&mut self, op: &Op, pc: u64) {
        let counter = if op.instruction.format == Format::Lds { Counter::Lds } else { Counter::Scalar };
        self.push(
            counter,
            Outstanding { fills: RegisterSet::of([&op.instruction.dst]), pc, ..Outstanding::default() },
        );
    }

    pub fn issue_ray(&mut self, op: &Op, has_own_counter: bool, pc: u64) {
        let counter = if has_own_counter { Counter::Rays } else { Counter::Loads };
        self.push(counter, Outstanding { fills: op.footprint.writes, pc, ..Outstanding::default() });
    }

    pub fn issue_maintenance(&mut self) {
        self.push(Counter::Loads, Outstanding::default());
    }

    #[inline(always)]
    fn push(&mut self, counter: Counter, entry: Outstanding) {
        (self.awaited, self.is_awaiting) = (self.awaited.union(&entry.fills), true);
        self.queues[counter as usize].push_back(entry);
        if self.keep_newest(counter, MOST_OUTSTANDING) {
            self.recount();
        }
    }

    #[inline(always)]
    pub fn retire(&mut self, wait: Wait) {
        // Scalar loads return in any order, so only a wait for all of them proves anything.
        let scalar = wait.scalar.filter(|count| *count == 0);
        let mut changed = false;
        for (counter, count) in [
            (Counter::Loads, wait.loads),
            (Counter::Stores, wait.stores),
            (Counter::Lds, wait.lds),
            (Counter::Scalar, scalar),
            (Counter::Rays, wait.rays),
            (Counter::Samples, wait.samples),
            (Counter::AsyncLoads, wait.copies),
            (Counter::AsyncStores, wait.copies),
            (Counter::Tensors, wait.tensors),
        ] {
            changed |= count.is_some_and(|count| self.keep_newest(counter, count as usize));
        }
        if changed {
            self.recount();
        }
    }

    /// Says whether that freed a register.
    #[inline(always)]
    fn keep_newest(&mut self, counter: Counter, count: usize) -> bool {
        let queue = &mut self.queues[counter as usize];
        let mut freed = false;
        while let Some(entry) = (queue.len() > count).then(|| queue.pop_front()).flatten() {
            self.waited_stores =
                self.waited_stores.max(if counter == Counter::Lds { 0 } else { entry.store });
            self.completed[counter as usize] += 1;
            freed |= !entry.fills.is_empty();
        }
        freed
    }

    #[inline(always)]
    fn recount(&mut self) {
        (self.awaited, self.is_awaiting) = Default::default();
        for counter in [Counter::Loads, Counter::Lds, Counter::Scalar, Counter::Rays, Counter::Samples] {
            for entry in &self.queues[counter as usize] {
                (self.awaited, self.is_awaiting) = (self.awaited.union(&entry.fills), true);
            }
        }
    }
}

/// A second load into a register queues behind the first.
fn only_reads_count(op: &Op) -> bool {
    matches!(op.action, Action::Memory(_) | Action::Staged(_) | Action::Ray(_))
        || op.instruction.format == Format::Lds
}

/// Whether an instruction that names `register` as a source uses any of these of its bits.
fn reads_bits(op: &Op, wave: &mut Wave, register: Register, bits: u32) -> bool {
    match &op.action {
        Action::Memory(access) => access_reads_bits(op, access, register, bits),
        Action::Alu(alu) => affects_result(op, alu, wave, register, bits),
        _ => true,
    }
}

fn access_reads_bits(op: &Op, access: &MemoryOp, register: Register, bits: u32) -> bool {
    RegisterSet::of(op.instruction.address_operands()).contains(register) || access.data_bits() & bits != 0
}

impl WaveChecks<'_, '_> {
    #[cold]
    pub(super) fn check_wait(&mut self, op: &Op, wave: &mut Wave) {
        let (waits, lane) = (&self.state.waits, lanes::first(wave.exec()));
        let is_read = |register: &Register| {
            let bits = waits.awaited_bits(*register);
            bits == u32::MAX || reads_bits(op, wave, *register, bits)
        };
        let read = waits.awaited.intersection(&op.footprint.reads).iter().find(is_read);
        let read = read.map(|register| (register, "read"));
        let written =
            waits.awaited.intersection(&op.footprint.writes).iter().next().filter(|_| !only_reads_count(op));
        let Some((register, verb)) = read.or(written.map(|register| (register, "overwritten"))) else {
            return;
        };
        let load = waits.loads_into(register).next_back().map_or(0, |entry| entry.pc);
        let register = register.name(self.shared.dispatch.model.isa.capabilities());
        self.shared.log.report(FindingKind::MissingWait, self.position(lane), |log| Description {
            place: None,
            message: format!(
                "{register} is {verb} with no wait for the load that fills it, at {}",
                log.cite("the load", load)
            ),
        });
    }
}
