//! A model of the caches that are not coherent with each other.
//!
//! Device memory always holds the newest bytes. The model holds only what might be older: copies of lines,
//! and the bytes that other L2s still see while one L2 has not written a store back. It starts empty in each
//! launch. `docs/checks.md` lists its assumptions.

use std::collections::hash_map::Entry;
use std::ops::Range;

use gfxmatrix_isa::{Generation, Model};
use rustc_hash::FxHashMap;

use crate::execute::control::Maintenance;
use crate::execute::memory::{Access, Policy, Transfer};
use crate::lanes;
use crate::memory::{BufferId, Memory, Place};

const LONGEST_LINE: usize = 128;
/// In lines. A full cache is emptied. Real ones are smaller, but may keep any one line as long.
const NEAR_CAPACITY: usize = 1 << 10;
const FAR_CAPACITY: usize = 1 << 15;
const SHADER_ARRAYS: u64 = 4;

type Line = [u8; LONGEST_LINE];
/// A buffer, and the offset at which the line starts.
pub type LineId = (BufferId, usize);
type Cache = FxHashMap<LineId, Line>;

/// The caches that one workgroup uses.
#[derive(Clone, Copy)]
pub struct Client {
    near: usize,
    /// Its L2 where there are several, and its shader array's L1 on gfx10 and gfx11.
    far: Option<usize>,
}

impl Client {
    /// Workgroups go round-robin over far caches and compute units.
    pub fn of_workgroup(number: u64, model: &Model) -> Self {
        let unit = number % u64::from(model.compute_units);
        let far = match model.isa.generation() {
            Generation::Gfx10 | Generation::Gfx11 => Some(unit % SHADER_ARRAYS),
            _ => (model.l2_count > 1).then(|| unit % u64::from(model.l2_count)),
        };
        Self { near: unit as usize, far: far.map(|far| far as usize) }
    }
}

/// A line with bytes that exist only in some L2.
struct Unflushed {
    /// What the other L2s see.
    old: Line,
    /// One more than the L2 that holds each byte, or 0.
    holders: [u8; LONGEST_LINE],
}

pub struct Caches {
    line_bytes: usize,
    writes_back: bool,
    /// Each compute unit's vector cache and scalar cache.
    near: Vec<[Cache; 2]>,
    far: Vec<Cache>,
    unflushed: FxHashMap<LineId, Unflushed>,
    /// For each L2, the lines that it may have to write back.
    dirty: Vec<Vec<LineId>>,
    evictions: u64,
}

impl Caches {
    pub fn new(model: Model) -> Self {
        let far_count = (model.l2_count as usize).max(SHADER_ARRAYS as usize);
        Self {
            line_bytes: model.l1_line_bytes as usize,
            writes_back: model.l2_count > 1,
            near: Vec::new(),
            far: vec![Cache::default(); far_count],
            unflushed: FxHashMap::default(),
            dirty: vec![Vec::new(); far_count],
            evictions: 0,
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

    fn newest<'m>(&self, (buffer, start): LineId, memory: &'m Memory) -> &'m [u8] {
        let rest = &memory.contents(buffer)[start..];
        &rest[..rest.len().min(self.line_bytes)]
    }

    fn near_cache(near: &mut Vec<[Cache; 2]>, client: Client, is_scalar: bool) -> &mut Cache {
        if near.len() <= client.near {
            near.resize_with(client.near + 1, Default::default);
        }
        &mut near[client.near][usize::from(is_scalar)]
    }

    /// Loads a line, filling caches on the way. Gives what the load sees, if that is not the newest.
    pub fn load(&mut self, client: Client, policy: Policy, id: LineId, memory: &Memory) -> Option<Line> {
        let newest = self.newest(id, memory);
        let Self { near, far, unflushed, evictions, .. } = self;
        let from_memory = || {
            let mut line = padded(newest);
            if let Some(Unflushed { old, holders }) = unflushed.get(&id) {
                let is_hidden =
                    |byte: &usize| holders[*byte] != 0 && Some(usize::from(holders[*byte] - 1)) != client.far;
                (0..newest.len()).filter(is_hidden).for_each(|byte| line[byte] = old[byte]);
            }
            line
        };
        let mut far_evictions = 0;
        let mut from_far = || match client.far {
            Some(index) => *through(
                &mut far[index],
                FAR_CAPACITY,
                id,
                policy.skips_far,
                &mut far_evictions,
                &mut [0; _],
                from_memory,
            ),
            None => from_memory(),
        };
        let (near, spare) = (Self::near_cache(near, client, policy.is_scalar), &mut [0; _]);
        let seen = through(near, NEAR_CAPACITY, id, policy.skips_near, evictions, spare, &mut from_far);
        *evictions += far_evictions;
        (seen[..newest.len()] != *newest).then_some(*seen)
    }

    /// Call before memory changes. A store updates the writer's own copies, and no others.
    pub fn store(&mut self, client: Client, access: &Access, transfer: &Transfer, memory: &Memory) {
        // Neighbouring lanes mostly share a line, so their bytes are gathered and applied together.
        let (mut current, mut bytes, mut written) = (None, [0; LONGEST_LINE], 0u128);
        for lane in lanes::each(access.lanes) {
            let mut data = &bytemuck::bytes_of(&transfer.data[lane])[..access.bytes];
            for (id, range) in self.lines(transfer.places[lane], access.bytes) {
                if let Some(finished) = current.replace(id).filter(|previous| *previous != id) {
                    self.store_line(
                        client,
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
            self.store_line(client, access.policy, id, (&bytes, written), memory);
        }
    }

    fn store_line(
        &mut self,
        client: Client,
        policy: Policy,
        id: LineId,
        (bytes, written): (&Line, u128),
        memory: &Memory,
    ) {
        let each_byte =
            || lanes::each(written as u64).chain(lanes::each((written >> 64) as u64).map(|byte| byte + 64));
        let newest = self.newest(id, memory);
        let near = Self::near_cache(&mut self.near, client, policy.is_scalar).get_mut(&id);
        for copy in near.into_iter().chain(client.far.and_then(|index| self.far[index].get_mut(&id))) {
            each_byte().for_each(|byte| copy[byte] = bytes[byte]);
        }
        let Some(l2) = client.far.filter(|_| self.writes_back) else { return };
        if policy.skips_far {
            self.unflushed
                .get_mut(&id)
                .into_iter()
                .for_each(|line| each_byte().for_each(|byte| line.holders[byte] = 0));
            return;
        }
        if self.dirty[l2].len() >= FAR_CAPACITY {
            self.write_back(l2);
        }
        let line = self.unflushed.entry(id).or_insert(Unflushed { old: [0; _], holders: [0; _] });
        let holder = l2 as u8 + 1;
        if !line.holders.contains(&holder) {
            self.dirty[l2].push(id);
        }
        for byte in each_byte() {
            if std::mem::replace(&mut line.holders[byte], holder) != holder {
                line.old[byte] = newest[byte];
            }
        }
    }

    fn write_back(&mut self, l2: usize) {
        for id in self.dirty[l2].drain(..) {
            let Entry::Occupied(mut line) = self.unflushed.entry(id) else { continue };
            let holders = &mut line.get_mut().holders;
            *holders = holders.map(|holder| if usize::from(holder) == l2 + 1 { 0 } else { holder });
            if *holders == [0; LONGEST_LINE] {
                line.remove();
            }
            self.evictions += 1;
        }
    }

    pub fn maintain(&mut self, client: Client, maintenance: Maintenance) {
        for (applies, is_scalar) in
            [(maintenance.invalidates_near, false), (maintenance.invalidates_scalar, true)]
        {
            if applies {
                empty(Self::near_cache(&mut self.near, client, is_scalar), &mut self.evictions);
            }
        }
        let Some(far) = client.far else { return };
        if maintenance.invalidates_far {
            empty(&mut self.far[far], &mut self.evictions);
        }
        if maintenance.writes_back {
            self.write_back(far);
        }
    }
}

fn padded(bytes: &[u8]) -> Line {
    let mut line = [0; LONGEST_LINE];
    line[..bytes.len()].copy_from_slice(bytes);
    line
}

fn empty(cache: &mut Cache, evictions: &mut u64) {
    if !cache.is_empty() {
        *evictions += 1;
        cache.clear();
    }
}

/// Looks a line up in one cache. A load that skips the cache also evicts its copy.
fn through<'a>(
    cache: &'a mut Cache,
    capacity: usize,
    id: LineId,
    skips: bool,
    evictions: &mut u64,
    spare: &'a mut Line,
    from_behind: impl FnOnce() -> Line,
) -> &'a Line {
    if skips {
        *evictions += u64::from(cache.remove(&id).is_some());
        *spare = from_behind();
        return spare;
    }
    if cache.len() >= capacity && !cache.contains_key(&id) {
        empty(cache, evictions);
    }
    cache.entry(id).or_insert_with(from_behind)
}
