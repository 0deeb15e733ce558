//! Finds what the host does to pinned and managed memory between queueing work on it and waiting for that.
//!
//! A write shows as a difference from a copy of the memory. A read shows in the page table, and only by the block.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gfxmatrix_emulator::{Emulator, Usage};

use super::Memory;
use super::accesses::{Accesses, MOST_KEPT_BYTES, Ranges, common, length, merged};
use crate::c::pages::{self, BLOCK_BYTES};
use crate::clock::Clock;
use crate::report;
use crate::scheduler::Operation;

/// These bound the cost. Work beyond them is not watched.
const MOST_BLOCKS: usize = 4096;
const MOST_WATCHES: usize = 1024;
const MOST_CHANGES: usize = 4096;
const MOST_TURNS: usize = 256;
const MOST_ARMED_BLOCKS: usize = 32;
/// A result this small may be a flag that the host looks at before it decides to wait.
const FLAG_BYTES: u64 = 64;

/// An aligned part of one buffer.
struct Block {
    addresses: Range<u64>,
    /// As we last saw it, with all that the device has written since.
    contents: Vec<u8>,
    /// The serial numbers of the operations that may touch it.
    watchers: Vec<u64>,
}

struct Watch {
    operation: Arc<Operation>,
    blocks: Vec<u64>,
    /// Those that it may write, and in which a read can be seen.
    outputs: Vec<u64>,
    /// What the host has done since the operation was queued.
    changed: Ranges,
    touched: Ranges,
    turns: Vec<Arc<Accesses>>,
}

#[derive(Default)]
pub struct HostAccesses {
    blocks: BTreeMap<u64, Block>,
    watches: BTreeMap<u64, Watch>,
    /// The blocks that only the program can have touched since they left the page table.
    armed: Vec<u64>,
    /// The program has failed, so even a read that may have been of other bytes is worth a mention.
    pub has_failed: bool,
}

impl HostAccesses {
    pub fn watch(&mut self, memory: Memory, operation: &Arc<Operation>, reach: Vec<(Range<u64>, bool)>) {
        if reach.is_empty() || self.blocks.len() >= MOST_BLOCKS || self.watches.len() >= MOST_WATCHES {
            return;
        }
        self.disarm();
        let (mut blocks, mut outputs) = (Vec::new(), Vec::new());
        for (Range { start, end }, may_write) in reach {
            let Some(shared) = memory.allocations.shared.at(start) else { continue };
            let first = start - (start - shared.addresses.start) % BLOCK_BYTES;
            for at in (first..end.min(first + MOST_KEPT_BYTES)).step_by(BLOCK_BYTES as usize) {
                self.observe(memory, at);
                let addresses = at..shared.addresses.end.min(at + BLOCK_BYTES);
                let block = self.blocks.entry(at).or_insert_with(|| {
                    let contents = memory.read(&addresses).unwrap_or_default();
                    Block { addresses, contents, watchers: Vec::new() }
                });
                if block.watchers.last() != Some(&operation.serial) {
                    block.watchers.push(operation.serial);
                    blocks.push(at);
                    outputs.extend((may_write && shared.is_observable).then_some(at));
                }
            }
        }
        let (changed, touched, turns) = Default::default();
        let watch = Watch { operation: operation.clone(), blocks, outputs, changed, touched, turns };
        self.watches.insert(operation.serial, watch);
    }

    pub fn arm(&mut self) {
        for block in self.watches.values().flat_map(|watch| &watch.outputs) {
            if self.armed.len() == MOST_ARMED_BLOCKS {
                break;
            } else if !self.armed.contains(block) && pages::forget_touches(*block) {
                self.armed.push(*block);
            }
        }
    }

    /// This must come before we touch any block ourselves.
    fn disarm(&mut self) {
        let blocks =
            self.armed.drain(..).filter(|at| pages::is_touched(*at)).filter_map(|at| self.blocks.get(&at));
        for Block { addresses, watchers, .. } in blocks {
            for serial in watchers {
                let watch = self.watches.get_mut(serial).filter(|watch| !watch.touched.contains(addresses));
                watch.into_iter().for_each(|watch| watch.touched.push(addresses.clone()));
            }
        }
    }

    /// Each watcher looked when it was queued, so a change has come after all of them.
    fn observe(&mut self, memory: Memory, at: u64) {
        let Some(block) = self.blocks.get_mut(&at) else { return };
        let Some(now) = memory.read(&block.addresses).filter(|now| *now != block.contents) else { return };
        let lines = (at..).step_by(64).zip(now.chunks(64).zip(block.contents.chunks(64)));
        let bytes = lines
            .filter(|(_, (new, old))| new != old)
            .flat_map(|(at, (new, old))| (at..).zip(new.iter().zip(old)));
        let changes = merged(bytes.filter(|(_, (new, old))| new != old).map(|(at, _)| at..at + 1).collect());
        for serial in &block.watchers {
            let watch = self.watches.get_mut(serial).filter(|watch| watch.changed.len() < MOST_CHANGES);
            watch.into_iter().for_each(|watch| watch.changed.extend_from_slice(&changes));
        }
        block.contents = now;
    }

    pub fn observe_all(&mut self, memory: Memory, is_wanted: impl Fn(&Operation) -> bool) {
        let wanted = self.watches.values().filter(|watch| is_wanted(&watch.operation));
        let mut blocks: Vec<_> = wanted.flat_map(|watch| watch.blocks.iter().copied()).collect();
        blocks.sort_unstable();
        blocks.dedup();
        self.disarm();
        blocks.into_iter().for_each(|at| self.observe(memory, at));
    }

    pub fn before_turn(&mut self, memory: Memory, operation: &Operation, is_awaited: bool) {
        self.disarm();
        let Some(watch) = self.watches.get_mut(&operation.serial) else { return };
        // The host may be polling for it.
        if !is_awaited {
            watch.touched.clear();
        }
        watch.blocks.clone().into_iter().for_each(|at| self.observe(memory, at));
    }

    /// An operation that `may_have_waited` for the host excuses what the host has done, for all that comes after it.
    pub fn after_turn(&mut self, memory: Memory, turn: &Arc<Accesses>, may_have_waited: bool) {
        if self.watches.is_empty() {
            return;
        }
        for written in turn.written() {
            let near = self.blocks.range_mut(written.start.saturating_sub(BLOCK_BYTES - 1)..written.end);
            for (at, Block { addresses, contents, .. }) in near {
                let part = written.start.max(*at)..written.end.min(addresses.end);
                if let Some(now) =
                    Some(&part).filter(|part| !part.is_empty()).and_then(|part| memory.read(part))
                {
                    contents[(part.start - at) as usize..][..now.len()].copy_from_slice(&now);
                }
            }
        }
        let own = self.watches.get_mut(&turn.operation.serial).filter(|watch| watch.turns.len() < MOST_TURNS);
        own.into_iter().for_each(|watch| watch.turns.push(turn.clone()));
        if may_have_waited {
            let follows = |operation: &Operation| operation.clock.has(turn.operation.stamp);
            self.observe_all(memory, follows);
            for watch in self.watches.values_mut().filter(|watch| follows(&watch.operation)) {
                (watch.changed, watch.touched) = Default::default();
            }
        }
    }

    /// Reports on these operations, and stops watching them.
    pub fn judge(&mut self, emulator: &Emulator, operations: &Clock) {
        for (serial, watch) in self.watches.extract_if(.., |_, watch| operations.has(watch.operation.stamp)) {
            for at in &watch.blocks {
                let Some(block) = self.blocks.get_mut(at) else { continue };
                block.watchers.retain(|watcher| *watcher != serial);
                if block.watchers.is_empty() {
                    self.blocks.remove(at);
                }
            }
            watch.judge(emulator, self.has_failed);
        }
    }

    /// For memory that is freed.
    pub fn forget(&mut self, addresses: &Range<u64>) {
        self.blocks.retain(|at, _| !addresses.contains(at));
        self.armed.retain(|at| !addresses.contains(at));
        self.watches.values_mut().for_each(|watch| watch.outputs.retain(|at| !addresses.contains(at)));
    }
}

impl Watch {
    fn first_use(&self, usages: &[Usage], bytes: &[Range<u64>]) -> Option<(&Accesses, Usage, u64)> {
        let mut uses = self.turns.iter().flat_map(|turn| usages.iter().map(move |usage| (&**turn, *usage)));
        uses.find_map(|(turn, usage)| Some((turn, usage, common(turn.of(usage), bytes).next()?.start)))
    }

    /// Those of the touched blocks in which the operation writes every byte, so that it does not matter which was read.
    fn overwritten_blocks(&self) -> Ranges {
        let touched = merged(self.touched.clone());
        let written =
            merged(self.turns.iter().flat_map(|turn| common(turn.of(Usage::Write), &touched)).collect());
        let is_covered =
            |block: &&Range<u64>| written.iter().any(|it| it.start <= block.start && block.end <= it.end);
        merged(self.touched.iter().filter(is_covered).cloned().collect())
    }

    fn judge(self, emulator: &Emulator, has_failed: bool) {
        let (changed, overwritten) = (merged(self.changed.clone()), self.overwritten_blocks());
        let (found, verb, is_certain) =
            match self.first_use(&[Usage::Read, Usage::Write, Usage::Update], &changed) {
                found @ Some(_) => (found, "writes", true),
                None if !overwritten.is_empty() => {
                    let is_certain = overwritten.iter().any(|block| length(block) > FLAG_BYTES);
                    (self.first_use(&[Usage::Write], &overwritten), "reads at or after", is_certain)
                }
                None if has_failed => (
                    self.first_use(&[Usage::Write, Usage::Update], &merged(self.touched.clone())),
                    "may have read",
                    false,
                ),
                None => return,
            };
        let Some((turn, usage, address)) = found else { return };
        let (side, place) = (turn.side(usage, address), emulator.place_of(address));
        let message = format!(
            "the host {verb} {} without waiting, and {} it",
            place.as_ref().map(ToString::to_string).unwrap_or_default(),
            turn.describe(side.site.as_ref(), usage)
        );
        report::stream_race(side, None, place, message, is_certain);
    }
}
