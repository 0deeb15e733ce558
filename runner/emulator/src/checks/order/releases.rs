//! Order between workgroups, as a graph. A store or an atomic that may be a flag adds a node, which holds what its
//! wave had been ordered after. A wave that sees the flag only keeps the node, and searches from it when asked.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Moment;

/// Rises with time, and a node's parents are older than it.
pub type NodeId = u32;
pub const NO_NODE: NodeId = 0;

const MOST_BYTES: usize = 64 << 20;
/// Searches share this many steps, and each earns some more, so that their cost stays linear.
const FIRST_STEPS: u64 = 1 << 22;
const STEPS_FOR_A_SEARCH: u64 = 32;

/// How far an access is known to have got.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    Unordered,
    Issued,
    Completed,
    /// From its workgroup's L2, where there are several.
    WrittenBack,
}

#[derive(Clone, Copy)]
pub struct Release {
    pub moment: Moment,
    pub pc: u32,
    pub lane: u8,
    /// What its wave knew of other workgroups.
    pub parents: [NodeId; 2],
}

#[derive(Clone, Copy)]
enum Node {
    Join([NodeId; 2]),
    /// With the index of its workgroup's first wave in `Releases::clocks`.
    Release(Release, u32),
}

pub struct Releases {
    waves_per_workgroup: u32,
    nodes: Vec<Node>,
    /// For each wave of a release's workgroup, the clocks up to which it has reached each stage.
    clocks: Vec<[u32; 3]>,
    steps: u64,
}

impl Releases {
    pub fn new(waves_per_workgroup: usize) -> Self {
        let (nodes, clocks) = (vec![Node::Join([NO_NODE; 2])], Vec::new());
        Self { waves_per_workgroup: waves_per_workgroup as u32, nodes, clocks, steps: FIRST_STEPS }
    }

    /// No older node can cover an access that happens now.
    pub fn next_id(&self) -> NodeId {
        self.nodes.len() as NodeId
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + size_of_val(&self.clocks[..])
    }

    /// Stores of whole arrays are seldom flags, so they get only the first half of the room.
    pub fn has_room_to_spare(&self) -> bool {
        self.bytes() < MOST_BYTES / 2
    }

    /// Order is lost from then on, so its absence proves nothing.
    pub fn is_full(&self) -> bool {
        self.bytes() >= MOST_BYTES
    }

    pub fn join(&mut self, older: NodeId, newer: NodeId) -> NodeId {
        if older == newer || older == NO_NODE || newer == NO_NODE || self.is_full() {
            return older.max(newer);
        }
        self.nodes.push(Node::Join([older, newer]));
        self.next_id() - 1
    }

    pub fn add(&mut self, release: Release, clocks: impl Iterator<Item = [u32; 3]>) -> NodeId {
        if self.is_full() {
            return NO_NODE;
        }
        self.nodes.push(Node::Release(release, self.clocks.len() as u32));
        self.clocks.extend(clocks);
        self.next_id() - 1
    }

    pub fn get(&self, id: NodeId) -> Option<Release> {
        if let Node::Release(release, _) = self.nodes[id as usize] { Some(release) } else { None }
    }

    /// For an access by the release's own workgroup.
    fn stage(&self, id: NodeId, access: Moment) -> Stage {
        let Node::Release(release, first) = self.nodes[id as usize] else { return Stage::Unordered };
        let [issued, completed, written_back] =
            self.clocks[(first + access.wave % self.waves_per_workgroup) as usize];
        match access.clock {
            // The flag itself has been seen.
            _ if access == release.moment => Stage::WrittenBack,
            clock if clock > issued => Stage::Unordered,
            clock if clock > completed => Stage::Issued,
            clock if clock > written_back => Stage::Completed,
            _ => Stage::WrittenBack,
        }
    }
}

/// The releases behind some nodes, as far as they have been searched.
#[derive(Default)]
pub struct View {
    seen: FxHashSet<NodeId>,
    /// Joins that are still to be opened. Those behind a release come last, since most flags are seen directly.
    direct: BinaryHeap<NodeId>,
    indirect: BinaryHeap<NodeId>,
    /// For each workgroup, the newest release of each of its waves.
    found: FxHashMap<u32, Vec<NodeId>>,
}

impl View {
    pub fn extend(&mut self, id: NodeId, releases: &Releases) {
        if id == NO_NODE || !self.seen.insert(id) {
            return;
        }
        let Some(release) = releases.get(id) else { return self.direct.push(id) };
        self.indirect.extend(release.parents.into_iter().filter(|parent| *parent != NO_NODE));
        let found = self.found.entry(release.moment.wave / releases.waves_per_workgroup).or_default();
        let is_same_wave = |it: Release| it.moment.wave == release.moment.wave;
        match found.iter_mut().find(|other| releases.get(**other).is_some_and(is_same_wave)) {
            Some(other) => *other = id.max(*other),
            None => found.push(id),
        }
    }

    /// How far `access` is known to have got, and through which release. The search ends once it has shown `wanted`.
    /// `since` is the `next_id` of the access's time.
    pub fn stage(
        &mut self,
        access: Moment,
        since: NodeId,
        wanted: Stage,
        releases: &mut Releases,
    ) -> (Stage, NodeId) {
        if self.seen.is_empty() {
            return (Stage::Unordered, NO_NODE);
        }
        releases.steps += STEPS_FOR_A_SEARCH;
        let workgroup = access.wave / releases.waves_per_workgroup;
        loop {
            let found = self.found.get(&workgroup).into_iter().flatten();
            let best = found.map(|id| (releases.stage(*id, access), *id)).max().unwrap_or_default();
            let is_recent = |heap: &BinaryHeap<NodeId>| heap.peek().is_some_and(|id| *id >= since);
            if best.0 >= wanted || !is_recent(&self.direct) && !is_recent(&self.indirect) {
                return best;
            }
            // A search that is given up must not lead to a finding.
            let Some(steps) = releases.steps.checked_sub(1) else { return (Stage::WrittenBack, NO_NODE) };
            releases.steps = steps;
            if !is_recent(&self.direct) {
                self.indirect.pop().into_iter().for_each(|id| self.extend(id, releases));
            } else if let Some(Node::Join(parents)) = self.direct.pop().map(|id| releases.nodes[id as usize])
            {
                parents.into_iter().for_each(|id| self.extend(id, releases));
            }
        }
    }
}
