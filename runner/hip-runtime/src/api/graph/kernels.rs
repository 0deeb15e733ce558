//! Nodes that launch kernels.

use gfxmatrix_emulator::LaunchCall;

use super::slots::{Created, Nodes, Slot, get};
use crate::api::export::api;
use crate::api::launch::{COOPERATIVE, KernelNode};
use crate::c::{Array, Out, Pointer};
use crate::graph::{Attribute, Node};
use crate::handles::Handle;
use crate::kernels::{Dim3, KernelCall};
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::work::Work;

/// Those of `hipLaunchAttributeID` that a node has: an access policy, cooperation and a priority.
const ATTRIBUTES: [u32; 3] = [1, COOPERATIVE, 8];

/// Only so much of the union is touched, since its size differs between releases.
fn bytes_of(which: u32) -> usize {
    if which == ATTRIBUTES[0] { 32 } else { 4 }
}

pub fn put(slot: Slot, kernel: KernelNode) -> Result {
    slot.put(|runtime| kernel.work(runtime))
}

/// The node lends a copy of its arguments and a pointer to each. That memory stays in place while it has room.
fn parameters(Node { work, lent, .. }: &mut Node) -> Option<KernelNode<u64>> {
    let Work::Kernel(KernelCall { key, function, launch, arguments, .. }) = work else { return None };
    let word =
        |bytes: &[u8]| u64::from_ne_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
    let explicit = || function.kernel.arguments.iter().filter(|argument| !argument.is_hidden());
    lent.clear();
    lent.extend(arguments.chunks(8).map(word));
    lent.reserve(explicit().count());
    let (start, list) = (lent.as_ptr() as u64, lent.as_ptr_range().end as u64);
    lent.extend(explicit().map(|argument| start + u64::from(argument.offset)));
    let (block, grid, lds) = (Dim3(launch.block), Dim3(launch.grid), launch.dynamic_lds_bytes);
    Some(KernelNode { block, extra: 0, function: *key, grid, arguments: list, lds })
}

fn attribute(node: &mut Node, which: u32) -> Option<Attribute> {
    let Work::Kernel(call) = &node.work else { return None };
    let mut value = node.attributes.get(&which).copied().unwrap_or_default();
    if which == COOPERATIVE {
        value[0] = (call.through == LaunchCall::Cooperative).into();
    }
    ATTRIBUTES.contains(&which).then_some(value)
}

fn set_attribute(node: Handle, which: u32, value: Attribute) -> Result {
    with(|runtime| {
        let Node { work, attributes, .. } = runtime.graphs.node(node)?;
        let Work::Kernel(call) = work else { return Err(Status::InvalidValue) };
        require(ATTRIBUTES.contains(&which), Status::InvalidValue)?;
        if which == COOPERATIVE && (value[0] != 0) != (call.through == LaunchCall::Cooperative) {
            let through = if value[0] != 0 { LaunchCall::Cooperative } else { LaunchCall::Runtime };
            KernelCall { through, ..call.clone() }.check(&runtime.emulator)?;
            call.through = through;
        }
        attributes.insert(which, value);
        Ok(())
    })
}

api!(
    fn hipGraphAddKernelNode(
        node: Created,
        graph: Handle,
        after: Nodes,
        count: usize,
        kernel: Array<KernelNode>,
    ) -> Result {
        put(Slot::New(node, graph, after, count), kernel.get(0)?)
    }
    fn hipGraphKernelNodeSetParams(node: Handle, kernel: Array<KernelNode>) -> Result {
        put(Slot::Template(node), kernel.get(0)?)
    }
    fn hipGraphExecKernelNodeSetParams(instance: Handle, node: Handle, kernel: Array<KernelNode>) -> Result {
        put(Slot::Instance(instance, node), kernel.get(0)?)
    }
    fn hipGraphKernelNodeGetParams(node: Handle, kernel: Out<KernelNode<u64>>) -> Result {
        get(node, kernel, parameters)
    }
    fn hipGraphKernelNodeGetAttribute(node: Handle, which: u32, value: Pointer) -> Result {
        let words = with(|it| attribute(it.graphs.node(node)?, which).ok_or(Status::InvalidValue))?;
        value.write(&words.map(u32::to_ne_bytes).as_flattened()[..bytes_of(which)])
    }
    fn hipGraphKernelNodeSetAttribute(node: Handle, which: u32, value: Array<u32>) -> Result {
        let words = value.first(bytes_of(which) / 4)?;
        set_attribute(node, which, std::array::from_fn(|at| words.get(at).copied().unwrap_or(0)))
    }
    fn hipGraphKernelNodeCopyAttributes(from: Handle, to: Handle) -> Result {
        ATTRIBUTES.into_iter().try_for_each(|which| {
            let value = with(|it| attribute(it.graphs.node(from)?, which).ok_or(Status::InvalidValue))?;
            set_attribute(to, which, value)
        })
    }
);
