//! Where a node's work goes. Each kind of node has a call for each of the three.

use std::any::Any;
use std::mem::{discriminant, replace};
use std::sync::Arc;

use gfxmatrix_emulator::LaunchCall;

use super::instances::node_in;
use crate::c::{Array, Out};
use crate::graph::Node;
use crate::handles::Handle;
use crate::queue::with_destructors;
use crate::runtime::{Runtime, with};
use crate::status::{Result, Status, require};
use crate::work::Work;

pub type Created = Out<Handle>;
pub type Nodes = Array<Handle>;

#[derive(Clone, Copy)]
pub enum Slot {
    /// A new node in a graph, after this many others.
    New(Created, Handle, Nodes, usize),
    Template(Handle),
    /// An instance's copy of a template's node.
    Instance(Handle, Handle),
}

impl Slot {
    pub fn put(self, make: impl FnOnce(&mut Runtime) -> Result<Work>) -> Result {
        self.put_with(None, make)
    }

    /// The node keeps the structure, to give it back as it came.
    pub fn put_given<T: Any + Send + Sync>(
        self,
        given: T,
        make: impl FnOnce(&mut Runtime) -> Result<Work>,
    ) -> Result {
        self.put_with(Some(Arc::new(given)), make)
    }

    fn put_with(
        self,
        given: Option<Arc<dyn Any + Send + Sync>>,
        make: impl FnOnce(&mut Runtime) -> Result<Work>,
    ) -> Result {
        with_destructors(|runtime| {
            let mut work = make(runtime)?;
            let node = self.exchange(runtime, &mut work);
            runtime.graphs.discard(work)?;
            runtime.graphs.node(node?).map(|node| node.given = given)
        })
    }

    /// Gives the node, and leaves in `work` what that does not need.
    fn exchange(self, runtime: &mut Runtime, work: &mut Work) -> Result<Handle> {
        let Runtime { graphs, emulator, .. } = runtime;
        let (handle, is_instance) = match self {
            Self::New(created, graph, after, count) => {
                require(!created.is_null(), Status::InvalidValue)?;
                let graph = graphs.template(graph)?;
                let handle = graph.add(Work::Nothing, after.first(count)?)?;
                graph.node(handle)?.work = replace(work, Work::Nothing);
                return created.set(handle).map(|()| handle);
            }
            Self::Template(node) => (node, false),
            Self::Instance(instance, node) => (node_in(graphs, instance, node)?, true),
        };
        match (&graphs.node(handle)?.work, &mut *work) {
            (old, new) if discriminant(old) != discriminant(new) => return Err(Status::InvalidValue),
            (&Work::Child(old), &mut Work::Child(new)) if is_instance => {
                return graphs.update(old, new).or(Err(Status::Unknown)).map(|()| handle);
            }
            (Work::Copy { direction: old, .. }, Work::Copy { direction: new, .. }) if is_instance => {
                require(old == new, Status::InvalidValue)?;
            }
            (Work::Kernel(old), Work::Kernel(new)) if old.through == LaunchCall::Cooperative => {
                new.through = old.through;
                new.check(emulator)?;
            }
            _ => {}
        }
        std::mem::swap(&mut graphs.node(handle)?.work, work);
        Ok(handle)
    }
}

/// Answers a question about a node. `read` gives nothing for a node of another kind.
pub fn get<T: Copy>(node: Handle, answer: Out<T>, read: impl FnOnce(&mut Node) -> Option<T>) -> Result {
    with(|runtime| answer.set(read(runtime.graphs.node(node)?).ok_or(Status::InvalidValue)?))
}

pub fn given<T: Any + Clone>(node: &Node) -> Option<T> {
    node.given.as_ref()?.downcast_ref().cloned()
}
