//! The layouts of `include/geometry.h`, and meshes.

use bytemuck::{Pod, Zeroable};
use glam::Vec3;

pub const MOST_TRIANGLES: u32 = 10_000_000;

/// No index, no node, no triangle.
pub const NONE: u32 = u32::MAX;

pub type Corners = [Vec3; 3];

/// The kernels' `Box`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Bounds {
    pub low: Vec3,
    pub high: Vec3,
}

impl Bounds {
    pub fn around(points: impl IntoIterator<Item = Vec3>) -> Self {
        let empty = Self { low: Vec3::INFINITY, high: Vec3::NEG_INFINITY };
        points
            .into_iter()
            .fold(empty, |sum, point| Self { low: sum.low.min(point), high: sum.high.max(point) })
    }

    /// False if either holds a NaN.
    pub fn contains(&self, inner: &Self) -> bool {
        self.low.cmple(inner.low).all() && self.high.cmpge(inner.high).all()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Ray {
    pub origin: Vec3,
    pub direction: Vec3,
    pub extent: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Hit {
    pub triangle: u32,
    pub t: f32,
}

impl Hit {
    pub const MISS: Self = Self { triangle: NONE, t: f32::INFINITY };
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mesh {
    pub vertices: Vec<Vec3>,
    pub triangles: Vec<[u32; 3]>,
}

impl Mesh {
    /// Triangles that share no vertex.
    pub fn from_corners(triangles: impl IntoIterator<Item = Corners>) -> Self {
        let vertices: Vec<_> = triangles.into_iter().flatten().collect();
        let triangles = (0..vertices.len() as u32).step_by(3).map(|at| [at, at + 1, at + 2]).collect();
        Self { vertices, triangles }
    }

    pub fn corners(&self) -> Vec<Corners> {
        self.triangles.iter().map(|triangle| triangle.map(|vertex| self.vertices[vertex as usize])).collect()
    }
}
