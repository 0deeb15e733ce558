//! One graph's nodes and edges.

use std::any::Any;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::clock::Clock;
use crate::handles::{self, Handle};
use crate::status::{Result, Status, require};
use crate::work::Work;

/// `hipLaunchAttributeValue`.
pub type Attribute = [u32; 16];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Template,
    /// It lives and dies with the node that holds it.
    Child,
    Instance {
        flags: u64,
        template: Handle,
    },
}

#[derive(Clone, Default)]
pub struct Graph {
    pub role: Role,
    /// Handles rise in the order of creation.
    pub nodes: BTreeMap<Handle, Node>,
    /// The references that it holds to each user object.
    pub objects: BTreeMap<Handle, u64>,
    /// The launches of one instance never overlap.
    pub last_launch: Clock,
}

#[derive(Clone)]
pub struct Node {
    pub work: Work,
    pub after: Vec<Handle>,
    /// The node of which it is a copy.
    pub origin: Option<Handle>,
    pub is_enabled: bool,
    pub attributes: BTreeMap<u32, Attribute>,
    /// The structure by which the program described the work, where that says more than the work does.
    pub given: Option<Arc<dyn Any + Send + Sync>>,
    /// The memory to which the program's copy of the parameters points.
    pub lent: Vec<u64>,
}

impl Graph {
    /// Only an instance has any.
    pub fn flags(&self) -> Option<u64> {
        if let Role::Instance { flags, .. } = self.role { Some(flags) } else { None }
    }

    /// Each must be in this graph, and be named once.
    pub fn check_nodes(&self, nodes: &[Handle]) -> Result {
        let mut seen = HashSet::new();
        require(
            nodes.iter().all(|node| self.nodes.contains_key(node) && seen.insert(node)),
            Status::InvalidValue,
        )
    }

    pub fn add(&mut self, work: Work, after: Vec<Handle>) -> Result<Handle> {
        self.check_nodes(&after)?;
        let (handle, (origin, attributes, given, lent)) = (handles::fresh(), Default::default());
        self.nodes.insert(handle, Node { work, after, origin, is_enabled: true, attributes, given, lent });
        Ok(handle)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<Node> {
        self.nodes.values_mut().for_each(|node| node.after.retain(|earlier| *earlier != handle));
        self.nodes.remove(&handle).ok_or(Status::InvalidValue)
    }

    pub fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        self.nodes.get_mut(&handle).ok_or(Status::InvalidValue)
    }

    pub fn manages_memory(&self) -> bool {
        self.nodes.values().any(|node| matches!(node.work, Work::Allocate(_) | Work::Free(_)))
    }

    /// Pairs of (earlier, later).
    pub fn edges(&self) -> impl Iterator<Item = (Handle, Handle)> {
        self.nodes.iter().flat_map(|(later, node)| node.after.iter().map(|earlier| (*earlier, *later)))
    }

    /// The nodes that nothing waits for.
    pub fn leaves(&self) -> impl Iterator<Item = Handle> {
        let awaited: HashSet<_> = self.edges().map(|(earlier, _)| earlier).collect();
        self.nodes.keys().copied().filter(move |handle| !awaited.contains(handle))
    }

    /// Each node comes after those that it waits for. A cycle is an error.
    pub fn sorted(&self) -> Result<Vec<Handle>> {
        let (mut order, mut done) = (Vec::new(), HashSet::new());
        while order.len() < self.nodes.len() {
            let before = order.len();
            for (handle, node) in &self.nodes {
                if node.after.iter().all(|earlier| done.contains(earlier)) && done.insert(*handle) {
                    order.push(*handle);
                }
            }
            require(order.len() > before, Status::InvalidValue)?;
        }
        Ok(order)
    }

    /// For each node, the positions of those that it waits for.
    pub fn shape(&self) -> Vec<Vec<usize>> {
        let positions: HashMap<_, _> = self.nodes.keys().zip(0..).collect();
        let of = |node: &Node| {
            let mut earlier: Vec<_> = node.after.iter().map(|handle| positions[handle]).collect();
            earlier.sort_unstable();
            earlier
        };
        self.nodes.values().map(of).collect()
    }
}
