//! One cache: which lines it holds, and their bytes.

use rustc_hash::FxHashMap;

use super::{Line, LineId};
use crate::lanes;
use crate::memory::BufferId;

/// No line is shorter, so each line has a bit of its own.
const SHORTEST_LINE: usize = 64;
const GROUP_BYTES: usize = 64 * SHORTEST_LINE;

#[derive(Clone)]
pub struct Cache {
    /// In lines. A full cache is emptied.
    capacity: usize,
    count: usize,
    /// A bit for each line that is held, in groups of neighbours.
    held: FxHashMap<(BufferId, usize), u64>,
    /// Until the launch first writes a buffer, its lines equal memory, and have no bytes here.
    copies: FxHashMap<LineId, Line>,
}

#[inline(always)]
fn group_and_bit((buffer, start): LineId) -> ((BufferId, usize), u64) {
    ((buffer, start / GROUP_BYTES), 1 << (start % GROUP_BYTES / SHORTEST_LINE))
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, count: 0, held: FxHashMap::default(), copies: FxHashMap::default() }
    }

    /// Says whether a load hits. If not, the line is held from now on, unless the load skips this cache,
    /// which evicts it instead.
    #[inline(always)]
    pub fn load(&mut self, id: LineId, skips: bool, evictions: &mut u64) -> bool {
        let (group, bit) = group_and_bit(id);
        let is_held = self.held.get(&group).is_some_and(|held| held & bit != 0);
        if is_held == skips {
            self.toggle(id, skips, evictions);
        }
        is_held && !skips
    }

    fn toggle(&mut self, id: LineId, evicts: bool, evictions: &mut u64) {
        if evicts {
            self.copies.remove(&id);
            (self.count, *evictions) = (self.count - 1, *evictions + 1);
        } else {
            if self.count == self.capacity {
                self.empty(evictions);
            }
            self.count += 1;
        }
        let (group, bit) = group_and_bit(id);
        *self.held.entry(group).or_default() ^= bit;
    }

    pub fn empty(&mut self, evictions: &mut u64) {
        if self.count != 0 {
            (self.count, *evictions) = (0, *evictions + 1);
            self.held.clear();
            self.copies.clear();
        }
    }

    /// As `load`, for a line of a written buffer. Gives the bytes that the load sees.
    #[inline(always)]
    pub fn load_bytes(
        &mut self,
        id: LineId,
        skips: bool,
        evictions: &mut u64,
        behind: impl FnOnce(&mut u64) -> Line,
    ) -> Line {
        if !skips && let Some(copy) = self.copies.get(&id) {
            return *copy;
        }
        self.load(id, skips, evictions);
        let line = behind(evictions);
        if !skips {
            self.copies.insert(id, line);
        }
        line
    }

    pub fn copy_of(&mut self, id: LineId) -> Option<&mut Line> {
        self.copies.get_mut(&id)
    }

    /// Gives each held line of the buffer its bytes.
    pub fn take_copies(&mut self, buffer: BufferId, newest: impl Fn(LineId) -> Line) {
        for ((_, group), held) in self.held.iter().filter(|((of, _), _)| *of == buffer) {
            let lines = lanes::each(*held).map(|bit| (buffer, group * GROUP_BYTES + bit * SHORTEST_LINE));
            self.copies.extend(lines.map(|id| (id, newest(id))));
        }
    }
}
