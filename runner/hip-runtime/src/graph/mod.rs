//! Graphs of work: those that a program builds, those within their nodes, and the instances that it launches.

mod nodes;
mod objects;

use std::collections::HashMap;
use std::mem::{discriminant, replace};

pub use nodes::{Attribute, Graph, Node, Role};
use objects::UserObjects;

use crate::clock::Clock;
use crate::handles::{self, Handle, Handles};
use crate::status::{Result, Status, require};
use crate::work::Work;

/// A `hipGraphInstantiateFlags`.
pub const AUTO_FREE: u64 = 1;

/// `hipGraphExecUpdateResult`: why an instance cannot take another graph's work.
#[derive(Clone, Copy)]
pub enum Change {
    Topology = 2,
    NodeType = 3,
    Parameters = 5,
}

pub struct Graphs {
    pub all: Handles<Graph>,
    pub objects: UserObjects,
    /// The end of all launches so far.
    pub launches: Clock,
}

impl Graphs {
    pub fn new() -> Self {
        Self {
            all: Handles::new(Status::InvalidValue),
            objects: UserObjects::default(),
            launches: Clock::default(),
        }
    }

    /// A graph whose nodes the program may change.
    pub fn template(&mut self, handle: Handle) -> Result<&mut Graph> {
        Some(self.all.get(handle)?).filter(|graph| graph.flags().is_none()).ok_or(Status::InvalidValue)
    }

    pub fn instance_flags(&mut self, handle: Handle) -> Result<u64> {
        self.all.get(handle)?.flags().ok_or(Status::InvalidValue)
    }

    pub fn owner_of(&mut self, node: Handle) -> Result<&mut Graph> {
        self.all.all.values_mut().rfind(|graph| graph.nodes.contains_key(&node)).ok_or(Status::InvalidValue)
    }

    pub fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        self.owner_of(handle)?.node(handle)
    }

    /// The copy that `graph`, or a graph within it, has of a node.
    pub fn copy_of(&self, graph: Handle, original: Handle) -> Option<Handle> {
        self.all.all.get(&graph)?.nodes.iter().find_map(|(handle, node)| match node.work {
            _ if node.origin == Some(original) => Some(*handle),
            Work::Child(child) => self.copy_of(child, original),
            _ => None,
        })
    }

    /// The copy has new handles, and its own children and references.
    pub fn duplicate(&mut self, handle: Handle, role: Role) -> Result<Handle> {
        let Graph { nodes, objects, .. } = self.all.get(handle)?.clone();
        let renamed: HashMap<_, _> = nodes.keys().map(|old| (*old, handles::fresh())).collect();
        objects.iter().for_each(|(object, count)| self.objects.retain(*object, *count));
        let mut copy = Graph { role, objects, ..Graph::default() };
        for (old, mut node) in nodes {
            if let Work::Child(child) = &mut node.work {
                *child = self.duplicate(*child, Role::Child)?;
            }
            node.after.iter_mut().for_each(|earlier| *earlier = renamed[earlier]);
            copy.nodes.insert(renamed[&old], Node { origin: Some(old), ..node });
        }
        Ok(self.all.add(copy))
    }

    pub fn destroy(&mut self, handle: Handle) -> Result {
        let Graph { nodes, objects, .. } = self.all.remove(handle)?;
        objects.into_iter().for_each(|(object, count)| self.objects.release(object, count));
        nodes.into_values().try_for_each(|node| self.discard(node.work))
    }

    /// For work that no node holds any longer.
    pub fn discard(&mut self, work: Work) -> Result {
        if let Work::Child(child) = work { self.destroy(child) } else { Ok(()) }
    }

    /// Each node's work, with the positions of the earlier ones that it waits for. A cycle is an error.
    pub fn steps(&self, handle: Handle) -> Result<Vec<(Work, Vec<usize>)>> {
        let graph = self.all.all.get(&handle).ok_or(Status::InvalidValue)?;
        let order = graph.sorted()?;
        let positions: HashMap<_, _> = order.iter().zip(0..).collect();
        let step = |node: &Node| {
            let work = if node.is_enabled { node.work.clone() } else { Work::Nothing };
            (work, node.after.iter().map(|earlier| positions[earlier]).collect())
        };
        Ok(order.iter().map(|handle| step(&graph.nodes[handle])).collect())
    }

    /// Refuses a cycle, also in a graph within.
    pub fn check_order(&self, handle: Handle) -> Result {
        self.steps(handle)?.into_iter().try_for_each(|step| match step {
            (Work::Child(child), _) => self.check_order(child),
            _ => Ok(()),
        })
    }

    /// Why `old` cannot take the work of `new`, and the node of `new` that is to blame, or 0.
    pub fn difference(&self, old: Handle, new: Handle) -> Option<(Change, Handle)> {
        let [Some(old), Some(new)] = [old, new].map(|handle| self.all.all.get(&handle)) else { return None };
        if old.nodes.len() != new.nodes.len() {
            return Some((Change::Topology, 0));
        }
        let pairs = old.nodes.values().zip(&new.nodes).zip(old.shape().into_iter().zip(new.shape()));
        pairs.into_iter().find_map(|((old, (handle, new)), (old_edges, new_edges))| {
            match (&old.work, &new.work) {
                (old, new) if discriminant(old) != discriminant(new) => Some((Change::NodeType, *handle)),
                _ if old_edges != new_edges => Some((Change::Topology, *handle)),
                (Work::Child(old), Work::Child(new)) => self.difference(*old, *new),
                (Work::Copy { direction: old, .. }, Work::Copy { direction: new, .. }) if old != new => {
                    Some((Change::Parameters, *handle))
                }
                _ => None,
            }
        })
    }

    /// Gives `old` the work and the user objects of `new`. Nodes pair up in the order of their creation.
    pub fn update(&mut self, old: Handle, new: Handle) -> Result {
        require(self.difference(old, new).is_none(), Status::GraphExecUpdateFailure)?;
        let Graph { nodes, objects, .. } = self.all.get(new)?.clone();
        objects.iter().for_each(|(object, count)| self.objects.retain(*object, *count));
        let (graph, mut children) = (self.all.get(old)?, Vec::new());
        replace(&mut graph.objects, objects)
            .into_iter()
            .for_each(|(it, count)| self.objects.release(it, count));
        for (old, new) in graph.nodes.values_mut().zip(nodes.into_values()) {
            match (&old.work, new.work) {
                (Work::Child(old), Work::Child(new)) => children.push((*old, new)),
                (_, work) => old.work = work,
            }
        }
        children.into_iter().try_for_each(|(old, new)| self.update(old, new))
    }
}
