//! Building and launching graphs.

use std::mem::discriminant;

use super::copy::{self, Copy3D, Pitched};
use super::launch::KernelNode;
use super::stream::HostNode;
use crate::c::{Array, Out, Pointer, api};
use crate::graph::{Graph, Node};
use crate::handles::Handle;
use crate::runtime::{Runtime, with};
use crate::status::{Result, Status, require};
use crate::work::{Extent, Work, submit};

/// `hipGraphExecUpdateResult`.
const TOPOLOGY_CHANGED: i32 = 2;
const NODE_TYPE_CHANGED: i32 = 3;

type New = Out<Handle>;
type Nodes = Array<Handle>;

/// `hipMemsetParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FillNode {
    start: Pointer,
    item_bytes: u32,
    rows: usize,
    pitch: usize,
    value: u32,
    items: usize,
}

impl FillNode {
    fn work(self, runtime: &Runtime) -> Result<Work> {
        let Self { start, item_bytes, rows, pitch, value, items } = self;
        require([1, 2, 4].contains(&item_bytes), Status::InvalidValue)?;
        let width = items.saturating_mul(item_bytes as usize);
        let region = Pitched { start, pitch, width, rows }.region(runtime, [0; 3]);
        runtime.filling(region, &value.to_le_bytes()[..item_bytes as usize], Extent([width, rows, 1]))
    }
}

fn add(
    node: New,
    graph: Handle,
    after: Nodes,
    count: usize,
    make: impl FnOnce(&mut Runtime) -> Result<Work>,
) -> Result {
    node.create(|| {
        with(|runtime| {
            make(runtime).and_then(|work| runtime.graphs.templates.get(graph)?.add(work, after.first(count)?))
        })
    })
}

fn template<T>(graph: Handle, act: impl FnOnce(&mut Graph) -> Result<T>) -> Result<T> {
    with(|runtime| act(runtime.graphs.templates.get(graph)?))
}

/// Without an array, HIP gives the count; with one, it fills as much as fits.
fn list(handles: &[Handle], array: Out<Handle>, count: Out<usize>) -> Result {
    if array.is_null() {
        return count.set(handles.len());
    }
    let room = count.get()?;
    (0..room).try_for_each(|index| array.at(index).set(handles.get(index).copied().unwrap_or(0)))?;
    count.set(room.min(handles.len()))
}

fn list_nodes(graph: Handle, chosen: fn(&&Node) -> bool, array: Out<Handle>, count: Out<usize>) -> Result {
    let handles: Vec<_> =
        template(graph, |graph| Ok(graph.nodes.iter().filter(chosen).map(|node| node.handle).collect()))?;
    list(&handles, array, count)
}

fn replace(node: &mut Node, work: Work) -> Result {
    require(discriminant(&node.work) == discriminant(&work), Status::InvalidValue).map(|()| node.work = work)
}

api!(
    fn hipGraphCreate(graph: New, flags: u32) -> Result {
        require(flags == 0, Status::InvalidValue)?;
        graph.create(|| with(|runtime| Ok(runtime.graphs.templates.add(Graph::default()))))
    }
    fn hipGraphClone(clone: New, graph: Handle) -> Result {
        let copy = template(graph, |graph| Ok(graph.duplicate()))?;
        clone.create(|| with(|runtime| Ok(runtime.graphs.templates.add(copy))))
    }
    fn hipGraphDestroy(graph: Handle) -> Result {
        with(|runtime| runtime.graphs.templates.remove(graph).map(drop))
    }
    fn hipGraphAddKernelNode(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        kernel: Array<KernelNode>,
    ) -> Result {
        add(node, graph, after, count, |runtime| kernel.get(0)?.work(runtime))
    }
    fn hipGraphAddMemcpyNode(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        copy: Array<Copy3D>,
    ) -> Result {
        add(node, graph, after, count, |runtime| copy.get(0)?.work(runtime))
    }
    fn hipGraphAddMemcpyNode1D(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        to: Pointer,
        from: Pointer,
        bytes: usize,
        kind: i32,
    ) -> Result {
        add(node, graph, after, count, |it| copy::line(it, it.place(to), it.place(from), bytes, kind))
    }
    fn hipGraphAddMemsetNode(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        fill: Array<FillNode>,
    ) -> Result {
        add(node, graph, after, count, |runtime| fill.get(0)?.work(runtime))
    }
    fn hipGraphAddHostNode(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        host: Array<HostNode>,
    ) -> Result {
        add(node, graph, after, count, |_| host.get(0)?.work())
    }
    fn hipGraphAddChildGraphNode(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        child: Handle,
    ) -> Result {
        add(node, graph, after, count, |runtime| {
            Ok(runtime.graphs.templates.get(child)?.sorted()?.sequence())
        })
    }
    fn hipGraphAddEventRecordNode(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        event: Handle,
    ) -> Result {
        add(node, graph, after, count, |runtime| {
            runtime.streams.events.get(event).map(|_| Work::Record(event))
        })
    }
    fn hipGraphAddEventWaitNode(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        event: Handle,
    ) -> Result {
        add(node, graph, after, count, |runtime| runtime.streams.events.get(event).map(|_| Work::Nothing))
    }
    fn hipGraphAddEmptyNode(node: New, graph: Handle, after: Nodes, count: usize) -> Result {
        add(node, graph, after, count, |_| Ok(Work::Nothing))
    }
    fn hipGraphAddDependencies(graph: Handle, earlier: Nodes, later: Nodes, count: usize) -> Result {
        template(graph, |graph| {
            (0..count).try_for_each(|index| {
                let earlier = graph.node(earlier.get(index)?)?.handle;
                let later = graph.node(later.get(index)?)?;
                require(later.handle != earlier && !later.after.contains(&earlier), Status::InvalidValue)?;
                later.after.push(earlier);
                Ok(())
            })
        })
    }
    fn hipGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        list_nodes(graph, |_| true, nodes, count)
    }
    fn hipGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        list_nodes(graph, |node| node.after.is_empty(), nodes, count)
    }
    fn hipGraphGetEdges(
        graph: Handle,
        earlier: Out<Handle>,
        later: Out<Handle>,
        count: Out<usize>,
    ) -> Result {
        let (from, to): (Vec<_>, Vec<_>) = template(graph, |graph| Ok(graph.edges().unzip()))?;
        list(&from, earlier, count).and_then(|()| list(&to, later, count))
    }
    fn hipGraphKernelNodeSetParams(node: Handle, kernel: Array<KernelNode>) -> Result {
        with(|runtime| {
            kernel.get(0)?.work(runtime).and_then(|work| replace(runtime.graphs.template_node(node)?, work))
        })
    }
    /// The error node and the log that may follow stay untouched.
    fn hipGraphInstantiate(instance: New, graph: Handle) -> Result {
        let sorted = template(graph, |graph| graph.sorted())?;
        instance.create(|| with(|runtime| Ok(runtime.graphs.instances.add(sorted))))
    }
    fn hipGraphInstantiateWithFlags(instance: New, graph: Handle, _flags: u64) -> Result {
        hipGraphInstantiate(instance, graph)
    }
    fn hipGraphExecKernelNodeSetParams(instance: Handle, node: Handle, kernel: Array<KernelNode>) -> Result {
        with(|runtime| {
            let work = kernel.get(0)?.work(runtime)?;
            replace(runtime.graphs.instances.get(instance)?.node(node)?, work)
        })
    }
    fn hipGraphExecUpdate(
        instance: Handle,
        graph: Handle,
        error_node: Out<Handle>,
        outcome: Out<i32>,
    ) -> Result {
        let new = template(graph, |graph| graph.sorted())?;
        with(|runtime| {
            let old = runtime.graphs.instances.get(instance)?;
            let mut pairs = old.nodes.iter().zip(&new.nodes);
            let changed = pairs.find(|(old, new)| discriminant(&old.work) != discriminant(&new.work));
            error_node.offer(changed.map_or(0, |(_, new)| new.handle));
            let cause = if old.shape() != new.shape() {
                TOPOLOGY_CHANGED
            } else {
                changed.map_or(0, |_| NODE_TYPE_CHANGED)
            };
            outcome.offer(cause);
            require(cause == 0, Status::GraphExecUpdateFailure)?;
            old.nodes.iter_mut().zip(new.nodes).try_for_each(|(old, new)| replace(old, new.work))
        })
    }
    fn hipGraphUpload(instance: Handle, _stream: Handle) -> Result {
        with(|runtime| runtime.graphs.instances.get(instance).map(drop))
    }
    fn hipGraphLaunch(instance: Handle, stream: Handle) -> Result {
        submit(stream, |runtime| Ok(runtime.graphs.instances.get(instance)?.sequence()))
    }
    fn hipGraphExecDestroy(instance: Handle) -> Result {
        with(|runtime| runtime.graphs.instances.remove(instance).map(drop))
    }
);
