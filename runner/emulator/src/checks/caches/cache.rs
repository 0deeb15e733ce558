//! One cache: which lines it holds, and their bytes.

use rustc_hash::FxHashMap;

use super::{Line, LineId};
use crate::lanes;
use crate::memory::BufferId;

/// No line is shorter, so each line has a bit of its own.
const SHORTEST_LINE: usize = 64;
const GROUP_WORDS: usize = 16;
const GROUP_BYTES: usize = GROUP_WORDS * 64 * SHORTEST_LINE;

/// A buffer, and a run of neighbouring lines in it.
type GroupId = (BufferId, usize);

#[derive(Clone)]
pub struct Cache {
    /// In lines. A full cache is emptied.
    capacity: usize,
    count: usize,
    /// A bit for each line that is held.
    groups: Vec<[u64; GROUP_WORDS]>,
    places: FxHashMap<GroupId, usize>,
    /// Saves a look-up for each lane.
    recent: Option<(GroupId, usize)>,
    /// Until the launch first writes a buffer, its lines equal memory, and have no bytes here.
    copies: FxHashMap<LineId, Line>,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            count: 0,
            groups: Vec::new(),
            places: FxHashMap::default(),
            recent: None,
            copies: FxHashMap::default(),
        }
    }

    /// The word that holds a line's bit, and that bit.
    #[inline(always)]
    fn bit_of(&mut self, (buffer, start): LineId) -> (&mut u64, u64) {
        let (group, line) = ((buffer, start / GROUP_BYTES), start % GROUP_BYTES / SHORTEST_LINE);
        let place = match self.recent {
            Some((recent, place)) if recent == group => place,
            _ => self.turn_to(group),
        };
        (&mut self.groups[place][line / 64], 1 << (line % 64))
    }

    fn turn_to(&mut self, group: GroupId) -> usize {
        let place = *self.places.entry(group).or_insert(self.groups.len());
        self.groups.resize(self.groups.len().max(place + 1), [0; _]);
        self.recent.insert((group, place)).1
    }

    /// Says whether a load hits. If not, the line is held from now on, unless the load skips this cache,
    /// which evicts it instead.
    #[inline(always)]
    pub fn load(&mut self, id: LineId, skips: bool, evictions: &mut u64) -> bool {
        let (word, bit) = self.bit_of(id);
        let is_held = *word & bit != 0;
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
        let (word, bit) = self.bit_of(id);
        *word ^= bit;
    }

    pub fn empty(&mut self, evictions: &mut u64) {
        if self.count != 0 {
            (self.count, *evictions) = (0, *evictions + 1);
            self.groups.clear();
            self.places.clear();
            self.recent = None;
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
        for ((_, group), place) in self.places.iter().filter(|((of, _), _)| *of == buffer) {
            let words = (0..).step_by(64).zip(self.groups[*place]);
            let lines = words.flat_map(|(first, word)| lanes::each(word).map(move |bit| first + bit));
            let ids = lines.map(|line| (buffer, group * GROUP_BYTES + line * SHORTEST_LINE));
            self.copies.extend(ids.map(|id| (id, newest(id))));
        }
    }
}
