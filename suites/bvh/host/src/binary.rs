//! The binary tree over the sorted leaves, by LBVH or PLOC.

use gfxmatrix_device::{Arguments, Buffer};
use gfxmatrix_suite::Failure;
use gfxmatrix_suites_common::{Kernels, NONE};

use crate::leaves::{Leaves, exclusive_scan};
use crate::tree::BinaryNode;
use crate::{WORKGROUP_SIZE, one_thread_each, require};

pub struct BinaryTree {
    pub nodes: Buffer,
    /// `NONE` for an empty scene.
    pub root: u32,
}

/// Adds the inner nodes after the leaves, and returns the root.
pub type Join = fn(&mut Kernels, &Leaves, Buffer) -> Result<u32, Failure>;

pub fn build(kernels: &mut Kernels, leaves: &Leaves, join: Join) -> Result<BinaryTree, Failure> {
    let node_count = (2 * leaves.count).saturating_sub(1);
    let nodes = kernels.allocate::<BinaryNode>("binary nodes", node_count)?;
    let arguments =
        Arguments::new().buffer(leaves.sorted).value(leaves.count).buffer(leaves.boxes).buffer(nodes);
    kernels.launch("make_binary_leaves", one_thread_each(leaves.count), arguments)?;
    let root = join(kernels, leaves, nodes)?;
    require(root < node_count || node_count == 0, || "the binary tree has no root".to_owned())?;
    Ok(BinaryTree { nodes, root })
}

pub fn radix_tree(kernels: &mut Kernels, leaves: &Leaves, nodes: Buffer) -> Result<u32, Failure> {
    let notes = kernels.upload("notes", &vec![[NONE; 2]; leaves.count.saturating_sub(1) as usize])?;
    let root = kernels.output::<u32>("root", 1)?;
    let input = Arguments::new().buffer(leaves.sorted).value(leaves.count).buffer(notes);
    kernels.launch("build_radix_tree", one_thread_each(leaves.count), input.buffer(nodes).buffer(root))?;
    Ok(kernels.read(root)?)
}

pub fn clusters(kernels: &mut Kernels, leaves: &Leaves, nodes: Buffer) -> Result<u32, Failure> {
    let mut count = leaves.count;
    let mut clusters = kernels.upload("clusters", &(0..count).collect::<Vec<_>>())?;
    let mut next = kernels.allocate::<u32>("next clusters", count)?;
    let neighbours = kernels.allocate::<u32>("neighbours", count)?;
    let starts = kernels.allocate::<u32>("survivor counts", count.div_ceil(WORKGROUP_SIZE))?;
    let survivor_count = kernels.allocate::<u32>("cluster count", 1)?;
    let node_count = kernels.upload("binary node count", &[count])?;
    while count > 1 {
        let launch = one_thread_each(count);
        let round = Arguments::new().buffer(clusters).value(count);
        kernels.launch("find_neighbours", launch, round.clone().buffer(nodes).buffer(neighbours))?;
        kernels.launch(
            "count_survivors",
            launch,
            Arguments::new().buffer(neighbours).value(count).buffer(starts),
        )?;
        exclusive_scan(kernels, starts, launch.grid[0], survivor_count)?;
        let arguments = round.buffer(neighbours).buffer(starts).buffer(nodes).buffer(node_count).buffer(next);
        kernels.launch("merge_clusters", launch, arguments)?;

        let survivors = kernels.read(survivor_count)?;
        require((1..count).contains(&survivors), || format!("a round left {survivors} of {count} clusters"))?;
        count = survivors;
        std::mem::swap(&mut clusters, &mut next);
    }
    Ok(if count == 0 { NONE } else { kernels.read(clusters)? })
}
