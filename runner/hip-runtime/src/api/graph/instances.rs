//! Instances of graphs: making, updating and launching them.

use crate::api::export::api;
use crate::c::Out;
use crate::graph::{AUTO_FREE, Graphs, Node, Role};
use crate::handles::Handle;
use crate::queue::{submit, with_destructors};
use crate::runtime::{Runtime, with};
use crate::status::{Result, Status, require};
use crate::work::Work;

/// A `hipGraphInstantiateFlags`.
const NODE_PRIORITY: u64 = 8;

/// `hipGraphInstantiateParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Parameters {
    error_node: Handle,
    flags: u64,
    has_failed: i32,
    stream: Handle,
}

/// The instance's own copy of a template's node.
pub fn node_in(graphs: &mut Graphs, instance: Handle, node: Handle) -> Result<Handle> {
    graphs.instance_flags(instance)?;
    graphs.copy_of(instance, node).ok_or(Status::InvalidValue)
}

fn switchable<T>(instance: Handle, node: Handle, act: impl FnOnce(&mut Node) -> T) -> Result<T> {
    with(|Runtime { graphs, .. }| {
        let node = node_in(graphs, instance, node).and_then(|own| graphs.node(own))?;
        let can = matches!(node.work, Work::Kernel(_) | Work::Copy { .. } | Work::Fill { .. });
        require(can, Status::InvalidValue).map(|()| act(node))
    })
}

/// A graph that allocates can have only one instance, since the addresses are the graph's.
fn instantiate(instance: Out<Handle>, template: Handle, flags: u64) -> Result {
    with(|Runtime { graphs, .. }| {
        let is_own = |role| matches!(role, Role::Instance { template: own, .. } if own == template);
        let is_shared =
            graphs.template(template)?.manages_memory() && graphs.all.all.values().any(|it| is_own(it.role));
        require(!is_shared, Status::NotSupported)?;
        graphs.check_order(template)?;
        instance.create(|| graphs.duplicate(template, Role::Instance { flags, template }))
    })
}

api!(
    /// The error node and the log that may follow stay untouched.
    fn hipGraphInstantiate(instance: Out<Handle>, graph: Handle) -> Result {
        instantiate(instance, graph, 0)
    }
    fn hipGraphInstantiateWithFlags(instance: Out<Handle>, graph: Handle, flags: u64) -> Result {
        require(flags & !(AUTO_FREE | NODE_PRIORITY) == 0, Status::InvalidValue)?;
        instantiate(instance, graph, flags)
    }
    fn hipGraphInstantiateWithParams(
        instance: Out<Handle>,
        graph: Handle,
        parameters: Out<Parameters>,
    ) -> Result {
        let given = parameters.get()?;
        let is_known = require(given.flags < 2 * NODE_PRIORITY, Status::InvalidValue);
        let outcome = is_known.and_then(|()| instantiate(instance, graph, given.flags));
        parameters
            .set(Parameters { error_node: 0, has_failed: outcome.is_err().into(), ..given })
            .and(outcome)
    }
    fn hipGraphExecGetFlags(instance: Handle, flags: Out<u64>) -> Result {
        flags.set(with(|runtime| runtime.graphs.instance_flags(instance))?)
    }
    fn hipGraphNodeSetEnabled(instance: Handle, node: Handle, is_enabled: u32) -> Result {
        switchable(instance, node, |node| node.is_enabled = is_enabled != 0)
    }
    fn hipGraphNodeGetEnabled(instance: Handle, node: Handle, is_enabled: Out<u32>) -> Result {
        is_enabled.set(switchable(instance, node, |node| node.is_enabled.into())?)
    }
    fn hipGraphExecUpdate(
        instance: Handle,
        graph: Handle,
        error_node: Out<Handle>,
        outcome: Out<i32>,
    ) -> Result {
        with_destructors(|Runtime { graphs, .. }| {
            graphs.instance_flags(instance).and(graphs.template(graph))?;
            let difference = graphs.difference(instance, graph);
            error_node.set(difference.map_or(0, |(_, node)| node))?;
            outcome.set(difference.map_or(0, |(change, _)| change as i32))?;
            graphs.update(instance, graph)
        })
    }
    fn hipGraphUpload(instance: Handle, stream: Handle) -> Result {
        with(|it| it.graphs.instance_flags(instance).and(it.streams.get(stream)).map(drop))
    }
    fn hipGraphLaunch(instance: Handle, stream: Handle) -> Result {
        submit(stream, |runtime| {
            runtime.graphs.instance_flags(instance)?;
            if runtime.streams.is_capturing(stream)? {
                runtime.graphs.duplicate(instance, Role::Child).map(Work::Child)
            } else {
                Ok(Work::Launch(instance))
            }
        })
    }
    fn hipGraphExecDestroy(instance: Handle) -> Result {
        with_destructors(|it| it.graphs.instance_flags(instance).and_then(|_| it.graphs.destroy(instance)))
    }
);
