//! One lane's ray, and its way to the nodes.

use super::Nodes;
use super::descriptor::{Descriptor, PointerFlags};
use crate::execute::Stop;

/// No child, and every word of an answer that found nothing.
pub const NONE: u32 = u32::MAX;

pub type Vector = [f32; 3];

/// A node's words. One of 64 bytes leaves the rest zero.
pub type Node = [u32; 32];

pub fn vector(words: &[u32]) -> Vector {
    std::array::from_fn(|axis| f32::from_bits(words[axis]))
}

pub fn unsupported<T>(what: impl std::fmt::Display) -> Result<T, Stop> {
    Err(Stop::Unsupported(format!("a ray query of {what}")))
}

#[derive(Clone, Copy)]
pub struct Ray {
    pub extent: f32,
    pub origin: Vector,
    pub direction: Vector,
    pub inverse: Vector,
}

impl Ray {
    /// For the instructions that are given no inverse.
    pub fn new(extent: f32, origin: Vector, direction: Vector) -> Self {
        Self { extent, origin, direction, inverse: direction.map(f32::recip) }
    }
}

pub struct Query<'a> {
    pub descriptor: &'a Descriptor,
    pub is_gfx12: bool,
    /// An instance node replaces it.
    pub ray: Ray,
    /// Added to every node pointer.
    pub tree: u64,
    /// `None` unless the descriptor turns them on.
    pub flags: Option<PointerFlags>,
    pub instance_mask: u32,
    pub lane: usize,
    pub nodes: &'a mut dyn Nodes,
}

impl Query<'_> {
    /// `pointer` has no type bits. `None`, with a finding, for a node outside the descriptor.
    pub fn fetch(&mut self, pointer: u32, bytes: usize) -> Result<Option<Node>, Stop> {
        let mut node = [0; 32];
        match self.descriptor.locate(self.tree.saturating_add(pointer.into())) {
            Ok(address) => self.nodes.read(self.lane, address, &mut node[..bytes / 4]).map(|()| Some(node)),
            Err(fault) => {
                self.nodes.bad_descriptor(self.lane, &|| fault.clone());
                Ok(None)
            }
        }
    }
}
