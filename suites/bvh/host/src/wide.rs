//! The four-wide tree: collapse, leaf packing, bounds fitting and tracing.

use gfxmatrix_device::{Arguments, Buffer, DeviceError, Launch};
use gfxmatrix_suite::Failure;
use gfxmatrix_suites_common::{Hit, Kernels, NONE, Ray};

use crate::binary::BinaryTree;
use crate::leaves::Leaves;
use crate::tree::{BRANCHING, Node, Packet, Tree};
use crate::{WORKGROUP_SIZE, one_thread_each, require};

/// More workgroups would mostly wait, since the top of a tree offers few tasks.
const LEAVES_PER_WORKGROUP: u32 = 512;

pub struct WideTree {
    pub nodes: Buffer,
    pub node_count: u32,
    pub packets: Buffer,
    pub packet_count: u32,
}

impl WideTree {
    pub(crate) fn build(
        kernels: &mut Kernels,
        leaves: &Leaves,
        binary: &BinaryTree,
        compute_units: u32,
    ) -> Result<Self, Failure> {
        let count = leaves.count;
        let nodes = kernels.output::<Node>("nodes", count)?;
        let appended = kernels.output::<u32>("leaves", count)?;
        let mut queue = vec![NONE; count.max(1) as usize];
        queue[0] = binary.root;
        let tasks = kernels.upload("tasks", &queue)?;
        let counters = kernels.upload("collapse counters", &[0, count.min(1), 0])?;
        let launch =
            Launch::new(count.div_ceil(LEAVES_PER_WORKGROUP).min(compute_units).max(1), WORKGROUP_SIZE);
        let input = Arguments::new().buffer(binary.nodes).buffer(leaves.sorted).value(count);
        kernels.launch(
            "collapse",
            launch,
            input.buffer(tasks).buffer(counters).buffer(nodes).buffer(appended),
        )?;

        let [_tickets, node_count, leaf_count]: [u32; 3] = kernels.read(counters)?;
        require(leaf_count == count, || format!("the collapse appended {leaf_count} leaves, not {count}"))?;
        require(node_count <= count, || format!("the collapse made {node_count} nodes for {count} leaves"))?;

        let packets = kernels.output::<Packet>("packets", count)?;
        let input =
            Arguments::new().buffer(appended).value(count).buffer(leaves.pairs).buffer(leaves.vertices);
        kernels.launch("pack_leaves", one_thread_each(count), input.buffer(packets))?;

        let visits = kernels.upload("visits", &vec![0_u32; node_count as usize])?;
        let arguments = Arguments::new().buffer(nodes).value(node_count).buffer(packets).buffer(visits);
        kernels.launch("fit_bounds", one_thread_each(node_count * BRANCHING as u32), arguments)?;
        Ok(Self { nodes, node_count, packets, packet_count: count })
    }

    pub(crate) fn download(&self, kernels: &mut Kernels) -> Result<Tree, DeviceError> {
        Ok(Tree {
            nodes: kernels.download(self.nodes, self.node_count)?,
            packets: kernels.download(self.packets, self.packet_count)?,
        })
    }

    pub fn trace(&self, kernels: &mut Kernels, rays: &[Ray]) -> Result<Vec<Hit>, DeviceError> {
        let count = rays.len() as u32;
        let input = Arguments::new().buffer(kernels.upload("rays", rays)?).value(count);
        let hits = kernels.output::<Hit>("hits", count)?;
        let arguments = input.buffer(self.nodes).value(self.node_count).buffer(self.packets).buffer(hits);
        kernels.launch("trace", one_thread_each(count), arguments)?;
        kernels.download(hits, count)
    }
}
