//! The layouts of `library/bvh/types.h`.

use bytemuck::{Pod, Zeroable};
use gfxmatrix_suites_common::Bounds;
use glam::Vec3;

pub const BRANCHING: usize = 4;
pub const LEAF_BIT: u32 = 1 << 31;

// The host only allocates these.
pub type Pair = [u32; 6];
pub type SortKey = [u32; 2];
pub type BinaryNode = [u32; 8];

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    pub children: [u32; BRANCHING],
    pub boxes: [Bounds; BRANCHING],
    pub parent_slot: u32,
}

/// The triangles (0, 1, 2) and (1, 3, 2) of its corners. The second may be `NONE`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Packet {
    pub corners: [Vec3; 4],
    pub triangles: [u32; 2],
}

/// The root is node 0; the tree of an empty scene has no node.
#[derive(Clone, Debug)]
pub struct Tree {
    pub nodes: Vec<Node>,
    pub packets: Vec<Packet>,
}
