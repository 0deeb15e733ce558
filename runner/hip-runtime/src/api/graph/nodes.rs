//! The other kinds of node, and the calls that take any kind.

use super::slots::{Created, Nodes, Slot, get, given};
use super::{copies, kernels};
use crate::api::export::api;
use crate::api::pool::{Access, PoolProperties};
use crate::api::stream::HostNode;
use crate::api::values::{self, Parameters};
use crate::c::{Array, Out, Pointer};
use crate::graph::Role;
use crate::handles::Handle;
use crate::report;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::work::{HostCall, Work};

/// `hipGraphNodeType`.
const KERNEL: i32 = 0;
const COPY: i32 = 1;
const FILL: i32 = 2;
const HOST: i32 = 3;
const CHILD: i32 = 4;
const EMPTY: i32 = 5;
const WAIT: i32 = 6;
const RECORD: i32 = 7;
const SIGNAL_SEMAPHORES: i32 = 8;
const AWAIT_SEMAPHORES: i32 = 9;
const ALLOCATE: i32 = 10;
const FREE: i32 = 11;
const VALUES: i32 = 14;
/// `hipGraphNodeParams` has this much before its union, and `hipMemcpyNodeParams` before its copy.
const HEADER_BYTES: usize = 16;

/// `hipMemAllocNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AllocationNode {
    properties: PoolProperties,
    access: Array<Access>,
    access_count: usize,
    bytes: usize,
    address: u64,
}

/// `hipBatchMemOpNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ValuesNode<List = Array<Parameters>> {
    context: Handle,
    count: u32,
    list: List,
    flags: u32,
}

/// With a label for people.
pub fn type_of(work: &Work) -> (i32, &str) {
    match work {
        Work::Kernel(call) => (KERNEL, &call.function.kernel.name),
        Work::Copy { .. } => (COPY, "MEMCPY"),
        Work::Fill { .. } => (FILL, "MEMSET"),
        Work::Host(_) | Work::Callback { .. } => (HOST, "HOST"),
        Work::Child(_) | Work::Launch(_) => (CHILD, "GRAPH"),
        Work::Nothing => (EMPTY, "EMPTY"),
        Work::Wait(_) => (WAIT, "WAIT_EVENT"),
        Work::Record(_) => (RECORD, "EVENT_RECORD"),
        Work::Allocate(_) => (ALLOCATE, "MEM_ALLOC"),
        Work::Free(_) => (FREE, "MEM_FREE"),
        Work::Values(_) => (VALUES, "BATCH_MEM_OP"),
    }
}

fn put_event(slot: Slot, event: Handle, work: fn(Handle) -> Work) -> Result {
    slot.put(|runtime| runtime.streams.events.get(event).map(|_| work(event)).or(Err(Status::InvalidValue)))
}

fn put_child(slot: Slot, child: Handle) -> Result {
    slot.put(|runtime| {
        require(!runtime.graphs.template(child)?.manages_memory(), Status::NotSupported)?;
        runtime.graphs.duplicate(child, Role::Child).map(Work::Child)
    })
}

fn put_values(slot: Slot, node: ValuesNode) -> Result {
    let list = node.list.first(node.count.min(values::MOST_IN_A_BATCH) as usize)?;
    slot.put_given((node, list), |runtime| values::batch(runtime, node.list, node.count, node.flags))
}

fn put_allocation(slot: Slot, parameters: Out<AllocationNode>) -> Result {
    let node = parameters.get()?;
    node.properties.check().and(require(node.bytes > 0, Status::InvalidValue))?;
    let address = with(|it| it.allocations.plan(&mut it.emulator, node.bytes))?;
    let node = AllocationNode { address, ..node };
    slot.put_given(node, |_| Ok(Work::Allocate(address))).and_then(|()| parameters.set(node))
}

/// Only what a graph allocates can be freed by one, and by only one node.
fn put_free(slot: Slot, address: u64) -> Result {
    slot.put(|runtime| {
        let templates = runtime.graphs.all.all.values().filter(|graph| graph.role == Role::Template);
        let mut nodes = templates.flat_map(|graph| graph.nodes.values());
        let is_freed = nodes.any(|node| matches!(node.work, Work::Free(own) if own == address));
        require(runtime.allocations.is_planned(address) && !is_freed, Status::InvalidValue)?;
        Ok(Work::Free(address))
    })
}

/// Takes a `hipGraphNodeParams`.
fn put_any(slot: Slot, parameters: Pointer) -> Result {
    let (own, is_new) = (parameters.offset(HEADER_BYTES), matches!(slot, Slot::New(..)));
    match parameters.read()? {
        KERNEL => kernels::put(slot, own.read()?),
        COPY => copies::put_box(slot, own.offset(HEADER_BYTES).read()?),
        FILL => copies::put_fill(slot, own.read()?),
        HOST => slot.put(|_| own.read::<HostNode>()?.work()),
        CHILD => put_child(slot, own.read()?),
        EMPTY => slot.put(|_| Ok(Work::Nothing)),
        WAIT => put_event(slot, own.read()?, Work::Wait),
        RECORD => put_event(slot, own.read()?, Work::Record),
        SIGNAL_SEMAPHORES | AWAIT_SEMAPHORES => Err(report::unsupported("external semaphores")),
        ALLOCATE if is_new => put_allocation(slot, own.as_out()),
        FREE if is_new => put_free(slot, own.read()?),
        ALLOCATE | FREE => Err(Status::NotSupported),
        _ => Err(Status::InvalidValue),
    }
}

api!(
    fn hipGraphNodeGetType(node: Handle, kind: Out<i32>) -> Result {
        get(node, kind, |node| Some(type_of(&node.work).0))
    }
    fn hipGraphAddNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        parameters: Pointer,
    ) -> Result {
        put_any(Slot::New(node, graph, after, count), parameters)
    }
    fn hipGraphNodeSetParams(node: Handle, parameters: Pointer) -> Result {
        put_any(Slot::Template(node), parameters)
    }
    fn hipGraphExecNodeSetParams(instance: Handle, node: Handle, parameters: Pointer) -> Result {
        put_any(Slot::Instance(instance, node), parameters)
    }
    fn hipGraphAddEmptyNode(node: Created, graph: Handle, after: Nodes, count: usize) -> Result {
        Slot::New(node, graph, after, count).put(|_| Ok(Work::Nothing))
    }
    fn hipGraphAddHostNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        host: Array<HostNode>,
    ) -> Result {
        Slot::New(node, graph, after, count).put(|_| host.get(0)?.work())
    }
    fn hipGraphHostNodeSetParams(node: Handle, host: Array<HostNode>) -> Result {
        Slot::Template(node).put(|_| host.get(0)?.work())
    }
    fn hipGraphExecHostNodeSetParams(instance: Handle, node: Handle, host: Array<HostNode>) -> Result {
        Slot::Instance(instance, node).put(|_| host.get(0)?.work())
    }
    fn hipGraphHostNodeGetParams(node: Handle, host: Out<HostNode>) -> Result {
        get(node, host, |node| match node.work {
            Work::Host(HostCall { function, data }) => Some(HostNode { function: Some(function), data }),
            _ => None,
        })
    }
    fn hipGraphAddChildGraphNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        child: Handle,
    ) -> Result {
        put_child(Slot::New(node, graph, after, count), child)
    }
    fn hipGraphExecChildGraphNodeSetParams(instance: Handle, node: Handle, child: Handle) -> Result {
        put_child(Slot::Instance(instance, node), child)
    }
    fn hipGraphChildGraphNodeGetGraph(node: Handle, child: Out<Handle>) -> Result {
        get(node, child, |node| if let Work::Child(child) = node.work { Some(child) } else { None })
    }
    fn hipGraphAddEventRecordNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        event: Handle,
    ) -> Result {
        put_event(Slot::New(node, graph, after, count), event, Work::Record)
    }
    fn hipGraphEventRecordNodeSetEvent(node: Handle, event: Handle) -> Result {
        put_event(Slot::Template(node), event, Work::Record)
    }
    fn hipGraphExecEventRecordNodeSetEvent(instance: Handle, node: Handle, event: Handle) -> Result {
        put_event(Slot::Instance(instance, node), event, Work::Record)
    }
    fn hipGraphEventRecordNodeGetEvent(node: Handle, event: Out<Handle>) -> Result {
        get(node, event, |node| if let Work::Record(event) = node.work { Some(event) } else { None })
    }
    fn hipGraphAddEventWaitNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        event: Handle,
    ) -> Result {
        put_event(Slot::New(node, graph, after, count), event, Work::Wait)
    }
    fn hipGraphEventWaitNodeSetEvent(node: Handle, event: Handle) -> Result {
        put_event(Slot::Template(node), event, Work::Wait)
    }
    fn hipGraphExecEventWaitNodeSetEvent(instance: Handle, node: Handle, event: Handle) -> Result {
        put_event(Slot::Instance(instance, node), event, Work::Wait)
    }
    fn hipGraphEventWaitNodeGetEvent(node: Handle, event: Out<Handle>) -> Result {
        get(node, event, |node| if let Work::Wait(event) = node.work { Some(event) } else { None })
    }
    fn hipGraphAddBatchMemOpNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        values: Array<ValuesNode>,
    ) -> Result {
        put_values(Slot::New(node, graph, after, count), values.get(0)?)
    }
    fn hipGraphBatchMemOpNodeSetParams(node: Handle, values: Array<ValuesNode>) -> Result {
        put_values(Slot::Template(node), values.get(0)?)
    }
    fn hipGraphExecBatchMemOpNodeSetParams(
        instance: Handle,
        node: Handle,
        values: Array<ValuesNode>,
    ) -> Result {
        put_values(Slot::Instance(instance, node), values.get(0)?)
    }
    fn hipGraphBatchMemOpNodeGetParams(node: Handle, values: Out<ValuesNode<*const Parameters>>) -> Result {
        get(node, values, |node| {
            let (own, list): &(ValuesNode, Vec<Parameters>) = node.given.as_ref()?.downcast_ref()?;
            Some(ValuesNode { context: own.context, count: own.count, list: list.as_ptr(), flags: own.flags })
        })
    }
    fn hipGraphAddMemAllocNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        parameters: Out<AllocationNode>,
    ) -> Result {
        put_allocation(Slot::New(node, graph, after, count), parameters)
    }
    fn hipGraphMemAllocNodeGetParams(node: Handle, parameters: Out<AllocationNode>) -> Result {
        with(|runtime| {
            let node = runtime.graphs.node(node)?;
            let Work::Allocate(address) = node.work else { return Err(Status::InvalidValue) };
            let (properties, bytes) = (PoolProperties::DEFAULT, runtime.allocations.planned_bytes(address)?);
            let captured =
                AllocationNode { properties, access: Array::NULL, access_count: 0, bytes, address };
            parameters.set(given(node).unwrap_or(captured))
        })
    }
    fn hipGraphAddMemFreeNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        address: u64,
    ) -> Result {
        put_free(Slot::New(node, graph, after, count), address)
    }
    fn hipDrvGraphAddMemFreeNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        address: u64,
    ) -> Result {
        hipGraphAddMemFreeNode(node, graph, after, count, address)
    }
    fn hipGraphMemFreeNodeGetParams(node: Handle, address: Out<u64>) -> Result {
        get(node, address, |node| if let Work::Free(address) = node.work { Some(address) } else { None })
    }
);
