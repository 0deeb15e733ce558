//! Rays aimed where intersection code tends to go wrong.

use glam::Vec3;

use crate::{Bounds, Corners, Random, Ray};

/// The most by which a grazing ray is off its edge is 2^-4 of the triangle, and the least 2^-24.
const GRAZING_EXPONENTS: std::ops::Range<usize> = 4..25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// Through the inside of a triangle.
    Inside,
    /// Beside a triangle, away from it, or stopping short of it.
    Missing,
    /// Just inside or just outside an edge.
    Grazing,
    /// With one or two direction components of +0 or -0, through the inside or a corner.
    Axial,
}

impl Aim {
    pub const ALL: [Self; 4] = [Self::Inside, Self::Missing, Self::Grazing, Self::Axial];

    /// One ray for each aim, at a random one of the triangles, from in or around their bounds.
    pub fn rays(aims: impl Iterator<Item = Self>, triangles: &[Corners], random: &mut Random) -> Vec<Ray> {
        let triangles = if triangles.is_empty() { &[Vec3::AXES] } else { triangles };
        let bounds = Bounds::around(triangles.iter().flatten().copied());
        let size = bounds.low.distance(bounds.high);
        let reach = if size > 0.0 { size } else { 1.0 };
        aims.map(|aim| aim.ray(triangles[random.below(triangles.len())], reach, random)).collect()
    }

    /// A ray at the triangle, from at most `reach` away along each axis. Its target is near t = 1.
    pub fn ray(self, mut corners: Corners, reach: f32, random: &mut Random) -> Ray {
        corners.rotate_left(random.below(3));
        let [a, b, c] = corners;
        let on_edge = a + (b - a) * random.unit();
        let toward_corner = |fraction: f32| on_edge + (c - on_edge) * fraction;
        let inside = toward_corner(random.unit());
        let offset = random.point() * reach;
        let through = |target: Vec3, direction: Vec3| Ray {
            origin: target - direction,
            direction,
            extent: f32::INFINITY,
        };
        match (self, random.below(3)) {
            (Self::Inside, _) => through(inside, offset),
            (Self::Missing, 0) => through(toward_corner(-random.unit()), offset),
            (Self::Missing, 1) => Ray { direction: -offset, ..through(inside, offset) },
            (Self::Missing, _) => Ray { extent: random.unit(), ..through(inside, offset) },
            (Self::Grazing, _) => {
                let exponent = GRAZING_EXPONENTS.start + random.below(GRAZING_EXPONENTS.len());
                through(toward_corner(random.signed() / (1 << exponent) as f32), offset)
            }
            (Self::Axial, variant) => {
                let axis = Vec3::AXES[random.below(3)];
                // Multiplying by zero keeps the sign, so both zeros occur.
                let direction = offset * if random.below(2) == 0 { axis } else { Vec3::ONE - axis };
                through(if variant == 0 { a } else { inside }, direction)
            }
        }
    }
}
