//! A model of the caches that are not coherent with each other.
//!
//! Device memory always holds the newest bytes. The model holds only what might be older: copies of lines,
//! and the bytes that other L2s still see while one L2 has not written a store back. It starts empty in each
//! launch. `docs/checks.md` lists its assumptions.

mod cache;

use std::collections::hash_map::Entry;
use std::ops::Range;

use gfxmatrix_isa::Model;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::execute::control::Maintenance;
use crate::execute::memory::{Access, Pattern, Policy, Transfer};
use crate::lanes;
use crate::memory::{BufferId, Memory, Place};
use cache::Cache;

const LONGEST_LINE: usize = 128;
/// In lines. Real ones are smaller, but may keep any one line as long.
const NEAR_CAPACITY: usize = 1 << 10;
const FAR_CAPACITY: usize = 1 << 15;
const SHADER_ARRAYS: u64 = 4;

type Line = [u8; LONGEST_LINE];
/// A buffer, and the offset at which the line starts.
pub type LineId = (BufferId, usize);

/// The caches that one workgroup uses.
#[derive(Clone, Copy, Default)]
pub struct CachePath {
    pub near: usize,
    /// Its L2 where there are several, and its shader array's L1 on gfx10 and gfx11.
    pub far: Option<usize>,
}

impl CachePath {
    /// Workgroups go round-robin over far caches and compute units.
    pub fn of_workgroup(number: u64, model: &Model) -> Self {
        let unit = number % u64::from(model.compute_units);
        let far = match model.isa.capabilities().shader_array_cache {
            true => Some(unit % SHADER_ARRAYS),
            false => (model.l2_count > 1).then(|| unit % u64::from(model.l2_count)),
        };
        Self { near: unit as usize, far: far.map(|far| far as usize) }
    }
}

/// A line with bytes that exist only in some L2.
struct Unflushed {
    /// What the other L2s see.
    old: Line,
    /// Each L2 that holds some of its bytes, with a bit for each of those.
    holders: SmallVec<[(usize, u128); 1]>,
}

impl Unflushed {
    fn bytes_of(&self, is_holder: impl Fn(usize) -> bool) -> u128 {
        self.holders.iter().filter(|(l2, _)| is_holder(*l2)).fold(0, |all, (_, bytes)| all | bytes)
    }

    fn release(&mut self, released: u128) {
        self.holders.retain(|(_, bytes)| {
            *bytes &= !released;
            *bytes != 0
        });
    }
}

pub struct Caches {
    line_bytes: usize,
    writes_back: bool,
    /// Each compute unit's vector cache and scalar cache.
    near: Vec<[Cache; 2]>,
    far: Vec<Cache>,
    /// Boxed, since a table has room for twice its entries.
    unflushed: FxHashMap<LineId, Box<Unflushed>>,
    /// For each L2, the lines that it may have to write back.
    dirty: Vec<Vec<LineId>>,
    evictions: u64,
    /// Whether each buffer that the launch has touched was written.
    written: FxHashMap<BufferId, bool>,
}

impl Caches {
    pub fn new(model: Model) -> Self {
        let far_count = (model.l2_count as usize).max(SHADER_ARRAYS as usize);
        Self {
            line_bytes: model.l1_line_bytes as usize,
            writes_back: model.l2_count > 1,
            near: Vec::new(),
            far: vec![Cache::new(FAR_CAPACITY); far_count],
            unflushed: FxHashMap::default(),
            dirty: vec![Vec::new(); far_count],
            evictions: 0,
            written: FxHashMap::default(),
        }
    }

    /// Rises whenever a later load might see newer bytes with no store in between.
    pub fn evictions(&self) -> u64 {
        self.evictions
    }

    /// Splits `bytes` at `place` by line. Gives each line, and the range within it.
    #[inline(always)]
    pub fn lines(&self, place: Place, bytes: usize) -> impl Iterator<Item = (LineId, Range<usize>)> + use<> {
        let (size, within) = (self.line_bytes, place.offset & (self.line_bytes - 1));
        let (start, end) = (place.offset - within, within + bytes);
        let second = (end > size).then(|| ((place.buffer, start + size), 0..end - size));
        std::iter::once(((place.buffer, start), within..end.min(size))).chain(second)
    }

    fn near_cache(near: &mut Vec<[Cache; 2]>, cache_path: CachePath, is_scalar: bool) -> &mut Cache {
        if near.len() <= cache_path.near {
            near.resize_with(cache_path.near + 1, || [NEAR_CAPACITY; 2].map(Cache::new));
        }
        &mut near[cache_path.near][usize::from(is_scalar)]
    }

    /// Fills the caches for a load from a buffer that nothing has written. Says whether it was such a load.
    pub fn load_unwritten(&mut self, cache_path: CachePath, access: &Access, transfer: &Transfer) -> bool {
        let Self { near, far, evictions, written, line_bytes, .. } = self;
        if *written.entry(transfer.buffer).or_default() {
            return false;
        }
        let (policy, line_start) = (access.policy, !(*line_bytes - 1));
        let (near, mut far) =
            (Self::near_cache(near, cache_path, policy.is_scalar), cache_path.far.map(|at| &mut far[at]));
        // A broadcast across two lines comes back to the first, which a full cache may have dropped by then.
        let (lanes, bytes) = match transfer.offsets.pattern(access.lanes) {
            Pattern::Consecutive => transfer.offsets.coalesced(access.lanes, access.bytes),
            _ => (access.lanes, access.bytes),
        };
        for offset in lanes::each(lanes).map(|lane| transfer.offsets.of(lane)) {
            // Loading a line again changes nothing, so lanes that share one need no special care.
            let mut start = offset & line_start;
            while start < offset + bytes {
                if !near.load((transfer.buffer, start), policy.skips_near, evictions)
                    && let Some(far) = &mut far
                {
                    far.load((transfer.buffer, start), policy.skips_far, evictions);
                }
                start += *line_bytes;
            }
        }
        true
    }

    /// Gives the copies of a buffer's lines their bytes, before the first store changes them in memory.
    fn prepare_for_stores(&mut self, buffer: BufferId, memory: &Memory) {
        if self.written.insert(buffer, true) == Some(false) {
            for cache in self.near.iter_mut().flatten().chain(&mut self.far) {
                cache.take_copies(buffer, |id| padded(newest(id, self.line_bytes, memory)));
            }
        }
    }

    /// Loads a line of a written buffer, filling caches on the way. Gives what the load sees, if that is old.
    pub fn load(
        &mut self,
        cache_path: CachePath,
        policy: Policy,
        id: LineId,
        memory: &Memory,
    ) -> Option<Line> {
        let newest = newest(id, self.line_bytes, memory);
        let Self { near, far, unflushed, evictions, .. } = self;
        let from_memory = || {
            let mut line = padded(newest);
            if let Some(held) = unflushed.get(&id) {
                blend(&mut line, &held.old, &flags_of(held.bytes_of(|l2| Some(l2) != cache_path.far)));
            }
            line
        };
        let from_far = |evictions: &mut u64| match cache_path.far {
            Some(index) => far[index].load_bytes(id, policy.skips_far, evictions, |_| from_memory()),
            None => from_memory(),
        };
        let near = Self::near_cache(near, cache_path, policy.is_scalar);
        let seen = near.load_bytes(id, policy.skips_near, evictions, from_far);
        (seen[..newest.len()] != *newest).then_some(seen)
    }

    /// Call before memory changes. A store updates the writer's own copies, and no others.
    pub fn store(&mut self, cache_path: CachePath, access: &Access, transfer: &Transfer, memory: &Memory) {
        self.prepare_for_stores(transfer.buffer, memory);
        // Neighbouring lanes mostly share a line, so their bytes are gathered and applied together.
        let (mut current, mut bytes, mut written) = (None, [0; LONGEST_LINE], 0u128);
        let (lanes, size) = transfer.stored_together(access);
        for lane in lanes::each(lanes) {
            let stored = transfer.stored(lane, size);
            let mut data = &stored[..size];
            for (id, range) in self.lines(transfer.place(lane), size) {
                if let Some(finished) = current.replace(id).filter(|previous| *previous != id) {
                    self.store_line(
                        cache_path,
                        access.policy,
                        finished,
                        (&bytes, std::mem::take(&mut written)),
                        memory,
                    );
                }
                written |= ((1 << range.len()) - 1) << range.start;
                let (part, rest) = data.split_at(range.len());
                bytes[range].copy_from_slice(part);
                data = rest;
            }
        }
        if let Some(id) = current {
            self.store_line(cache_path, access.policy, id, (&bytes, written), memory);
        }
    }

    fn store_line(
        &mut self,
        cache_path: CachePath,
        policy: Policy,
        id: LineId,
        (bytes, written): (&Line, u128),
        memory: &Memory,
    ) {
        let near = Self::near_cache(&mut self.near, cache_path, policy.is_scalar).copy_of(id);
        for copy in near.into_iter().chain(cache_path.far.and_then(|index| self.far[index].copy_of(id))) {
            blend(copy, bytes, &flags_of(written));
        }
        let Some(l2) = cache_path.far.filter(|_| self.writes_back) else { return };
        if policy.skips_far {
            return self.unflushed.get_mut(&id).into_iter().for_each(|line| line.release(written));
        }
        if self.dirty[l2].len() >= FAR_CAPACITY {
            self.write_back(l2);
        }
        let new = || Box::new(Unflushed { old: [0; _], holders: SmallVec::new() });
        let line = self.unflushed.entry(id).or_insert_with(new);
        let own = line.bytes_of(|holder| holder == l2);
        if own == 0 {
            self.dirty[l2].push(id);
        }
        blend(&mut line.old, &padded(newest(id, self.line_bytes, memory)), &flags_of(written & !own));
        line.release(own | written);
        line.holders.push((l2, own | written));
    }

    fn write_back(&mut self, l2: usize) {
        for id in self.dirty[l2].drain(..) {
            let Entry::Occupied(mut line) = self.unflushed.entry(id) else { continue };
            line.get_mut().holders.retain(|(holder, _)| *holder != l2);
            if line.get().holders.is_empty() {
                line.remove();
            }
            self.evictions += 1;
        }
    }

    pub fn maintain(&mut self, cache_path: CachePath, maintenance: Maintenance) {
        for (applies, is_scalar) in
            [(maintenance.invalidates_near, false), (maintenance.invalidates_scalar, true)]
        {
            if applies {
                Self::near_cache(&mut self.near, cache_path, is_scalar).empty(&mut self.evictions);
            }
        }
        let Some(far) = cache_path.far else { return };
        if maintenance.invalidates_far {
            self.far[far].empty(&mut self.evictions);
        }
        if maintenance.writes_back {
            self.write_back(far);
        }
    }
}

/// A byte of ones for each bit that is set.
fn flags_of(bits: u128) -> Line {
    match bits {
        u128::MAX => [u8::MAX; _],
        _ => bytemuck::cast(bits.to_le_bytes().map(|eight| {
            let own_bits = u64::from_ne_bytes([eight; 8]) & u64::from_ne_bytes([1, 2, 4, 8, 16, 32, 64, 128]);
            ((own_bits + u64::from_ne_bytes([127; 8])) >> 7 & u64::from_ne_bytes([1; 8])) * 255
        })),
    }
}

fn blend(line: &mut Line, new: &Line, flags: &Line) {
    for ((byte, new), flag) in line.iter_mut().zip(new).zip(flags) {
        *byte = *byte & !flag | new & flag;
    }
}

fn padded(bytes: &[u8]) -> Line {
    let mut line = [0; LONGEST_LINE];
    line[..bytes.len()].copy_from_slice(bytes);
    line
}

fn newest((buffer, start): LineId, line_bytes: usize, memory: &Memory) -> &[u8] {
    let rest = &memory.contents(buffer)[start..];
    &rest[..rest.len().min(line_bytes)]
}
