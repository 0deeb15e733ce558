//! Graphs of work.

use std::collections::HashSet;

use crate::handles::{self, Handle, Handles};
use crate::status::{Result, Status, require};
use crate::work::Work;

#[derive(Clone, Default)]
pub struct Graph {
    /// By handle, which is the order of their creation.
    pub nodes: Vec<Node>,
}

#[derive(Clone)]
pub struct Node {
    pub handle: Handle,
    pub work: Work,
    pub after: Vec<Handle>,
}

pub struct Graphs {
    pub templates: Handles<Graph>,
    /// Each is in an order that can be run, and its nodes keep their template's handles.
    pub instances: Handles<Graph>,
}

impl Graphs {
    pub fn new() -> Self {
        Self { templates: Handles::new(Status::InvalidValue), instances: Handles::new(Status::InvalidValue) }
    }

    pub fn template_node(&mut self, handle: Handle) -> Result<&mut Node> {
        self.templates.all.values_mut().find_map(|graph| graph.node(handle).ok()).ok_or(Status::InvalidValue)
    }
}

impl Graph {
    pub fn add(&mut self, work: Work, after: Vec<Handle>) -> Result<Handle> {
        after.iter().try_for_each(|earlier| self.node(*earlier).map(drop))?;
        let handle = handles::fresh();
        self.nodes.push(Node { handle, work, after });
        Ok(handle)
    }

    pub fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        self.nodes.iter_mut().rfind(|node| node.handle == handle).ok_or(Status::InvalidValue)
    }

    /// Pairs of (earlier, later).
    pub fn edges(&self) -> impl Iterator<Item = (Handle, Handle)> {
        self.nodes.iter().flat_map(|node| node.after.iter().map(|earlier| (*earlier, node.handle)))
    }

    /// The nodes that nothing waits for.
    pub fn leaves(&self) -> impl Iterator<Item = Handle> {
        let awaited: HashSet<_> = self.edges().map(|(earlier, _)| earlier).collect();
        self.nodes.iter().map(|node| node.handle).filter(move |handle| !awaited.contains(handle))
    }

    /// Each node comes after those that it waits for. A cycle is an error.
    pub fn sorted(&self) -> Result<Self> {
        let (mut nodes, mut done) = (Vec::new(), HashSet::new());
        while nodes.len() < self.nodes.len() {
            let before = nodes.len();
            for node in &self.nodes {
                if node.after.iter().all(|earlier| done.contains(earlier)) && done.insert(node.handle) {
                    nodes.push(node.clone());
                }
            }
            require(nodes.len() > before, Status::InvalidValue)?;
        }
        Ok(Self { nodes })
    }

    /// The work of a sorted graph.
    pub fn sequence(&self) -> Work {
        Work::Sequence(self.nodes.iter().map(|node| node.work.clone()).collect())
    }

    /// The same graph with new handles.
    pub fn duplicate(&self) -> Self {
        let handles: Vec<_> = self.nodes.iter().map(|_| handles::fresh()).collect();
        let nodes = self.nodes.iter().zip(self.shape()).zip(&handles).map(|((node, after), handle)| Node {
            handle: *handle,
            work: node.work.clone(),
            after: after.into_iter().map(|index| handles[index]).collect(),
        });
        Self { nodes: nodes.collect() }
    }

    /// For each node, the positions of those that it waits for.
    pub fn shape(&self) -> Vec<Vec<usize>> {
        let position = |handle: &Handle| self.nodes.iter().position(|node| node.handle == *handle);
        self.nodes.iter().map(|node| node.after.iter().filter_map(position).collect()).collect()
    }
}
