//! Nodes that copy and fill.

use super::slots::{Created, Nodes, Slot, get, given};
use crate::api::boxes::{Copy3D, DriverCopy3D};
use crate::api::export::api;
use crate::api::{copy, fill};
use crate::c::{Array, Out, Pointer};
use crate::handles::Handle;
use crate::runtime::{Runtime, with};
use crate::status::{Result, Status, require};
use crate::transfers::Extent;
use crate::version::major_version;
use crate::work::Work;

/// `hipMemsetParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FillNode<P = Pointer> {
    start: P,
    item_bytes: u32,
    rows: usize,
    pitch: usize,
    value: u32,
    items: usize,
}

/// `HIP_MEMSET_NODE_PARAMS`, which the driver's calls take before HIP 7.
#[repr(C)]
#[derive(Clone, Copy)]
struct OldFillNode {
    start: Pointer,
    pitch: usize,
    value: u32,
    item_bytes: u32,
    items: usize,
    rows: usize,
}

/// A node has to move something.
fn not_empty(make: impl FnOnce(&mut Runtime) -> Result<Work>) -> impl FnOnce(&mut Runtime) -> Result<Work> {
    |runtime| Some(make(runtime)?).filter(|work| !matches!(work, Work::Nothing)).ok_or(Status::InvalidValue)
}

pub fn put_box(slot: Slot, copy: Copy3D) -> Result {
    slot.put_given(copy, not_empty(|runtime| copy.work(runtime)))
}

fn put_driver_box(slot: Slot, copy: DriverCopy3D) -> Result {
    slot.put_given(copy, not_empty(|runtime| copy.work(runtime)))
}

fn put_line(slot: Slot, to: Pointer, from: Pointer, bytes: usize, kind: i32) -> Result {
    slot.put(not_empty(|it| copy::line(it, it.place(to), it.place(from), bytes, kind)))
}

pub fn put_fill(slot: Slot, FillNode { start, item_bytes, rows, pitch, value, items }: FillNode) -> Result {
    require([1, 2, 4].contains(&item_bytes), Status::InvalidValue)?;
    let pattern = &value.to_le_bytes()[..item_bytes as usize];
    slot.put(not_empty(|it| {
        fill::rectangle(it, start, pitch, pattern, [items, rows]).or(Err(Status::InvalidValue))
    }))
}

fn put_driver_fill(slot: Slot, fill: Pointer) -> Result {
    if major_version() >= 7 {
        return put_fill(slot, fill.read()?);
    }
    let OldFillNode { start, pitch, value, item_bytes, items, rows } = fill.read()?;
    put_fill(slot, FillNode { start, item_bytes, rows, pitch, value, items })
}

api!(
    fn hipGraphAddMemcpyNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        copy: Array<Copy3D>,
    ) -> Result {
        put_box(Slot::New(node, graph, after, count), copy.get(0)?)
    }
    fn hipGraphMemcpyNodeSetParams(node: Handle, copy: Array<Copy3D>) -> Result {
        put_box(Slot::Template(node), copy.get(0)?)
    }
    fn hipGraphExecMemcpyNodeSetParams(instance: Handle, node: Handle, copy: Array<Copy3D>) -> Result {
        put_box(Slot::Instance(instance, node), copy.get(0)?)
    }
    fn hipGraphMemcpyNodeGetParams(node: Handle, copy: Pointer) -> Result {
        match with(|runtime| runtime.graphs.node(node).map(|node| given::<Copy3D>(node)))? {
            Some(own) => copy.as_out().set(own),
            None => get(node, copy.as_out(), |node| Copy3D::of(&node.work)),
        }
    }
    fn hipGraphAddMemcpyNode1D(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        to: Pointer,
        from: Pointer,
        bytes: usize,
        kind: i32,
    ) -> Result {
        put_line(Slot::New(node, graph, after, count), to, from, bytes, kind)
    }
    fn hipGraphMemcpyNodeSetParams1D(
        node: Handle,
        to: Pointer,
        from: Pointer,
        bytes: usize,
        kind: i32,
    ) -> Result {
        put_line(Slot::Template(node), to, from, bytes, kind)
    }
    fn hipGraphExecMemcpyNodeSetParams1D(
        instance: Handle,
        node: Handle,
        to: Pointer,
        from: Pointer,
        bytes: usize,
        kind: i32,
    ) -> Result {
        put_line(Slot::Instance(instance, node), to, from, bytes, kind)
    }
    fn hipGraphAddMemcpyNodeToSymbol(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        symbol: Pointer,
        from: Pointer,
        bytes: usize,
        offset: u64,
        kind: i32,
    ) -> Result {
        Slot::New(node, graph, after, count)
            .put(not_empty(copy::to_symbol(symbol, from, bytes, offset, kind)))
    }
    fn hipGraphMemcpyNodeSetParamsToSymbol(
        node: Handle,
        symbol: Pointer,
        from: Pointer,
        bytes: usize,
        offset: u64,
        kind: i32,
    ) -> Result {
        Slot::Template(node).put(not_empty(copy::to_symbol(symbol, from, bytes, offset, kind)))
    }
    fn hipGraphExecMemcpyNodeSetParamsToSymbol(
        instance: Handle,
        node: Handle,
        symbol: Pointer,
        from: Pointer,
        bytes: usize,
        offset: u64,
        kind: i32,
    ) -> Result {
        Slot::Instance(instance, node).put(not_empty(copy::to_symbol(symbol, from, bytes, offset, kind)))
    }
    fn hipGraphAddMemcpyNodeFromSymbol(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        to: Pointer,
        symbol: Pointer,
        bytes: usize,
        offset: u64,
        kind: i32,
    ) -> Result {
        Slot::New(node, graph, after, count)
            .put(not_empty(copy::from_symbol(to, symbol, bytes, offset, kind)))
    }
    fn hipGraphMemcpyNodeSetParamsFromSymbol(
        node: Handle,
        to: Pointer,
        symbol: Pointer,
        bytes: usize,
        offset: u64,
        kind: i32,
    ) -> Result {
        Slot::Template(node).put(not_empty(copy::from_symbol(to, symbol, bytes, offset, kind)))
    }
    fn hipGraphExecMemcpyNodeSetParamsFromSymbol(
        instance: Handle,
        node: Handle,
        to: Pointer,
        symbol: Pointer,
        bytes: usize,
        offset: u64,
        kind: i32,
    ) -> Result {
        Slot::Instance(instance, node).put(not_empty(copy::from_symbol(to, symbol, bytes, offset, kind)))
    }
    /// The driver's calls end in a context, which says nothing more.
    fn hipDrvGraphAddMemcpyNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        copy: Array<DriverCopy3D>,
    ) -> Result {
        put_driver_box(Slot::New(node, graph, after, count), copy.get(0)?)
    }
    fn hipDrvGraphMemcpyNodeSetParams(node: Handle, copy: Array<DriverCopy3D>) -> Result {
        put_driver_box(Slot::Template(node), copy.get(0)?)
    }
    fn hipDrvGraphExecMemcpyNodeSetParams(
        instance: Handle,
        node: Handle,
        copy: Array<DriverCopy3D>,
    ) -> Result {
        put_driver_box(Slot::Instance(instance, node), copy.get(0)?)
    }
    fn hipDrvGraphMemcpyNodeGetParams(node: Handle, copy: Out<DriverCopy3D>) -> Result {
        get(node, copy, |node| given(node))
    }
    fn hipGraphAddMemsetNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        fill: Array<FillNode>,
    ) -> Result {
        put_fill(Slot::New(node, graph, after, count), fill.get(0)?)
    }
    fn hipGraphMemsetNodeSetParams(node: Handle, fill: Array<FillNode>) -> Result {
        put_fill(Slot::Template(node), fill.get(0)?)
    }
    fn hipGraphExecMemsetNodeSetParams(instance: Handle, node: Handle, fill: Array<FillNode>) -> Result {
        put_fill(Slot::Instance(instance, node), fill.get(0)?)
    }
    fn hipGraphMemsetNodeGetParams(node: Handle, fill: Out<FillNode<u64>>) -> Result {
        get(node, fill, |node| {
            let Work::Fill { to, ref pattern, extent: Extent([width, rows, _]) } = node.work else {
                return None;
            };
            let value = pattern.iter().rfold(0, |value, byte| value << 8 | u32::from(*byte));
            let (item_bytes, items) = (pattern.len() as u32, width / pattern.len());
            Some(FillNode { start: to.start.address(), item_bytes, rows, pitch: to.strides[0], value, items })
        })
    }
    fn hipDrvGraphAddMemsetNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        fill: Pointer,
    ) -> Result {
        put_driver_fill(Slot::New(node, graph, after, count), fill)
    }
    fn hipDrvGraphExecMemsetNodeSetParams(instance: Handle, node: Handle, fill: Pointer) -> Result {
        put_driver_fill(Slot::Instance(instance, node), fill)
    }
);
