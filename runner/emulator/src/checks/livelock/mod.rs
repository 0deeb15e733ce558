//! `livelock`: proves that no wave can ever make progress.
//!
//! Now and then the launch is watched. A wave that comes back to a state that it was in, with all the memory
//! that it touched unchanged or its own, will repeat that cycle for ever, unless another wave changes what it
//! reads. If every wave is in such a cycle, or at a barrier that a cycling wave never reaches, no schedule
//! can end the launch. Any sign of progress ends the watch, so slow code is never called a hang.

mod account;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Progress;
use crate::barrier::Barrier;
use crate::execute::memory::{Access, Space, Spaces, Transfer};
use crate::lanes;
use crate::memory::{BufferId, Place};
use crate::position::WaveId;
use crate::wave::Wave;

/// All in instructions. A watch that runs out doubles the next one's length.
const FIRST_PAUSE: u64 = 20_000;
const SHORTEST_WATCH: u64 = 50_000;
const MOST_DOUBLINGS: u32 = 6;
const WATCH_PER_WORKGROUP: u64 = 2_000;
/// Watching is slow, so each watch is followed by a pause this many times as long.
const PAUSE_FACTOR: u64 = 4;
const MOST_WORDS: usize = 1 << 16;
const MOST_READS_SHOWN: usize = 3;

/// A space, then a buffer or the owner of the LDS or scratch, then an offset.
type Address = (Space, (usize, usize), usize);

#[derive(Default)]
pub struct Livelock {
    watch: Option<Watch>,
    /// When the current watch began, or the last one.
    began: u64,
    /// The bytes that it has seen stored. Each costs about as much as an instruction.
    stored: u64,
    resume_at: Option<u64>,
    doublings: u32,
    /// What was seen while proving, once the proof is complete.
    proof: Watch,
    /// Reads of other buffers need no watching, and the first write to each ends the watch.
    written: FxHashSet<BufferId>,
}

#[derive(Default)]
struct Watch {
    waves: FxHashMap<WaveId, Cycle>,
    words: FxHashMap<Address, Use>,
    /// For each workgroup that is stuck, its waves that wait at the barrier.
    stuck: FxHashMap<usize, u64>,
    evictions: u64,
    saw_stale_bytes: bool,
}

struct Use {
    /// `None` once a second wave has touched it.
    only_by: Option<WaveId>,
    changed: bool,
}

/// Brent's cycle search for one wave.
struct Cycle {
    start: Wave,
    edges: u64,
    /// The bytes that it has changed since `start`, and their values then.
    changes: FxHashMap<Address, u8>,
    reads: Vec<Read>,
    passes_barrier: bool,
    repeats: bool,
}

struct Read {
    pc: u64,
    lane: usize,
    space: Space,
    place: Place,
    value: u64,
}

fn address(id: WaveId, space: Space, place: Place) -> Address {
    let owner = match space {
        Space::Global => (place.buffer, 0),
        Space::Lds => (id.slot, 0),
        Space::Scratch => (id.slot, id.index),
    };
    (space, owner, place.offset)
}

impl Livelock {
    /// Something has happened that a cycle cannot contain.
    pub fn disturb(&mut self) {
        self.watch = None;
    }

    pub fn saw_stale_bytes(&mut self) {
        self.watch.iter_mut().for_each(|watch| watch.saw_stale_bytes = true);
    }

    fn open_cycle(&mut self, id: WaveId) -> Option<&mut Cycle> {
        self.watch.as_mut()?.waves.get_mut(&id).filter(|cycle| !cycle.repeats)
    }

    pub fn passed_barrier(&mut self, id: WaveId) {
        self.open_cycle(id).into_iter().for_each(|cycle| cycle.passes_barrier = true);
    }

    pub fn at_loop_edge(&mut self, id: WaveId, wave: &Wave) {
        let Some(watch) = &mut self.watch else { return };
        let start = |edges| Cycle {
            start: wave.clone(),
            edges,
            changes: FxHashMap::default(),
            reads: Vec::new(),
            passes_barrier: false,
            repeats: false,
        };
        let Some(cycle) = watch.waves.get_mut(&id) else {
            watch.waves.insert(id, start(1));
            return;
        };
        cycle.edges += 1;
        cycle.repeats = cycle.repeats
            || cycle.changes.is_empty() && cycle.start.pc == wave.pc && cycle.start.has_state_of(wave);
        if !cycle.repeats && cycle.edges.is_power_of_two() {
            *cycle = start(cycle.edges);
        }
    }

    #[inline(always)]
    pub fn loaded(&mut self, id: WaveId, pc: u64, access: &Access, transfer: &Transfer) {
        if self.watch.is_some() {
            self.note_load(id, pc, access, transfer);
        }
    }

    pub fn read_node(&mut self, id: WaveId, place: Place, bytes: usize) {
        self.touch(id, address(id, Space::Global, place), bytes, false);
    }

    fn note_load(&mut self, id: WaveId, pc: u64, access: &Access, transfer: &Transfer) {
        let (lane, space) = (lanes::first(access.lanes), access.space);
        if let Some(Cycle { reads, .. }) = self.open_cycle(id).filter(|_| space != Space::Scratch)
            && reads.len() < MOST_READS_SHOWN
            && reads.iter().all(|read| read.pc != pc)
        {
            reads.push(Read {
                pc,
                lane,
                space,
                place: transfer.place(lane),
                value: access.value(&transfer.data, lane),
            });
        }
        if space == Space::Global && !self.written.contains(&transfer.buffer) {
            return;
        }
        let mut previous = None;
        for place in lanes::each(access.lanes).map(|lane| transfer.place(lane)) {
            if previous.replace(place) != Some(place) {
                self.touch(id, address(id, space, place), access.bytes, false);
            }
        }
    }

    #[inline(always)]
    pub fn storing(&mut self, id: WaveId, access: &Access, transfer: &Transfer, spaces: &Spaces) {
        if access.space == Space::Global && self.written.insert(transfer.buffer) {
            self.disturb();
        }
        if self.watch.is_some() {
            self.note_store(id, access, transfer, spaces);
        }
    }

    fn note_store(&mut self, id: WaveId, access: &Access, transfer: &Transfer, spaces: &Spaces) {
        self.stored += u64::from(access.lanes.count_ones()) * access.bytes as u64;
        // Where lanes overlap, the last one's bytes stay.
        let mut written = FxHashSet::default();
        for lane in lanes::each(access.lanes.reverse_bits()).map(|bit| 63 - bit) {
            let place = transfer.place(lane);
            let old = &spaces.contents(access.space, place.buffer)[place.offset..][..access.bytes];
            let (space, owner, offset) = address(id, access.space, place);
            let mut changed = false;
            for (offset, (old, new)) in (offset..).zip(old.iter().zip(&transfer.data.bytes(lane))) {
                let byte = (space, owner, offset);
                if written.insert(byte) && old != new {
                    changed = true;
                    if let Some(cycle) = self.open_cycle(id)
                        && *cycle.changes.entry(byte).or_insert(*old) == *new
                    {
                        cycle.changes.remove(&byte);
                    }
                }
            }
            self.touch(id, (space, owner, offset), access.bytes, changed);
        }
    }

    fn touch(&mut self, id: WaveId, (space, owner, offset): Address, bytes: usize, changes: bool) {
        // No other wave can see scratch.
        let Some(watch) = self.watch.as_mut().filter(|_| space != Space::Scratch) else { return };
        let is_progress = (offset / 4..(offset + bytes).div_ceil(4)).any(|word| {
            let used =
                watch.words.entry((space, owner, word)).or_insert(Use { only_by: Some(id), changed: false });
            *used =
                Use { only_by: used.only_by.filter(|only| *only == id), changed: used.changed || changes };
            used.changed && used.only_by.is_none()
        });
        if is_progress || watch.words.len() > MOST_WORDS {
            self.disturb();
        }
    }

    /// Called after a turn by a wave in `slot`. Also starts and ends watches.
    pub fn is_proved(&mut self, slot: usize, barrier: &Barrier, progress: Progress, evictions: u64) -> bool {
        let now = progress.executed;
        let Some(watch) = &mut self.watch else {
            let resume_at = *self
                .resume_at
                .get_or_insert(now + FIRST_PAUSE + PAUSE_FACTOR * (now - self.began + self.stored));
            if now >= resume_at && !progress.is_dispatching {
                (self.watch, self.began, self.stored, self.resume_at) =
                    (Some(Watch { evictions, ..Watch::default() }), now, 0, None);
            }
            return false;
        };
        if let Some(waiting) = watch.stuck_at_barrier(slot, barrier) {
            watch.stuck.insert(slot, waiting);
        }
        // An eviction may let a wave that spins on stale bytes see newer ones.
        if watch.saw_stale_bytes && watch.evictions != evictions {
            self.disturb();
        } else if watch.stuck.len() == progress.resident_workgroups {
            self.proof = std::mem::take(watch);
            return true;
        } else if now - self.began
            > (SHORTEST_WATCH + WATCH_PER_WORKGROUP * progress.resident_workgroups as u64) << self.doublings
        {
            self.doublings = MOST_DOUBLINGS.min(self.doublings + 1);
            self.disturb();
        }
        false
    }
}

impl Watch {
    /// If the workgroup can never go on, gives the waves that wait at its barrier.
    fn stuck_at_barrier(&self, slot: usize, barrier: &Barrier) -> Option<u64> {
        let (mut repeating, mut never_arrives) = (0, false);
        for index in lanes::each(barrier.live) {
            if let Some(cycle) = self.waves.get(&WaveId { slot, index }).filter(|cycle| cycle.repeats) {
                repeating |= 1 << index;
                never_arrives |= !cycle.passes_barrier && barrier.arrived >> index & 1 == 0;
            }
        }
        let others = barrier.live & !repeating;
        (repeating != 0 && (others == 0 || never_arrives && others & !barrier.waiting == 0)).then_some(others)
    }
}
