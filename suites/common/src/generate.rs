//! Seeded scenes. They use only correctly rounded arithmetic, so a seed gives the same bits everywhere.

use glam::Vec3;

use crate::{Corners, Mesh, Random};

pub type Generator = fn(&mut Random, u32) -> Mesh;

pub const GENERATORS: [(&str, Generator); 5] = [
    ("surfels", surfels),
    ("mesh", |random, count| sheet(random, count, 1.0)),
    ("flat", |random, count| sheet(random, count, 0.0)),
    ("coincident", coincident),
    ("degenerate", degenerate),
];

const SURFEL_RADIUS: f32 = 0.2;

/// The equilateral triangle in a disk of random place and tilt.
fn surfel(random: &mut Random) -> Corners {
    let centre = random.point();
    let spoke = random.direction();
    let across = spoke.cross(random.direction()).normalize_or(Vec3::X) * (0.75_f32.sqrt() * SURFEL_RADIUS);
    let base = centre - spoke * (SURFEL_RADIUS / 2.0);
    [centre + spoke * SURFEL_RADIUS, base + across, base - across]
}

/// A larger count adds surfels and moves none.
fn surfels(random: &mut Random, count: u32) -> Mesh {
    Mesh::from_corners((0..count).map(|_| surfel(random)))
}

fn coincident(random: &mut Random, count: u32) -> Mesh {
    Mesh::from_corners(vec![surfel(random); count as usize])
}

/// Points, segments, slivers and both sides of one triangle, in turn, over shared vertices.
fn degenerate(random: &mut Random, count: u32) -> Mesh {
    const SLIVER_WIDTH: f32 = 1e-6;
    let mut mesh = Mesh::default();
    while mesh.triangles.len() < count as usize {
        let [a, b, c, middle, near] = [0, 1, 2, 3, 4].map(|vertex| mesh.vertices.len() as u32 + vertex);
        let corners = surfel(random);
        mesh.vertices.extend(corners);
        mesh.vertices.extend([corners[0].midpoint(corners[1]), corners[2] + random.point() * SLIVER_WIDTH]);
        mesh.triangles.extend([[a, a, a], [a, b, b], [a, middle, b], [b, c, near], [a, b, c], [c, b, a]]);
    }
    mesh.triangles.truncate(count as usize);
    mesh
}

/// A square grid of quads over shared vertices. At `relief` 1 it is a bumpy saddle, and at 0 a plane.
fn sheet(random: &mut Random, count: u32, relief: f32) -> Mesh {
    let side = count.div_ceil(2).saturating_sub(1).isqrt() + 1;
    let spacing = 2.0 / side as f32;
    let vertices = (0..(side + 1).pow(2)).map(|vertex| {
        let [x, y] = [vertex % (side + 1), vertex / (side + 1)].map(|step| step as f32 * spacing - 1.0);
        Vec3::new(x, y, relief * (x * y + random.signed() * spacing / 2.0))
    });
    let triangles = (0..side * side).flat_map(|quad| {
        let near = quad + quad / side;
        let far = near + side + 1;
        // Each quad starts at another corner, as the faces of real meshes do.
        let mut halves = [[near, near + 1, far], [near + 1, far + 1, far]];
        halves[0].rotate_left(quad as usize % 3);
        halves[1].rotate_left(quad as usize / 3 % 3);
        halves
    });
    Mesh { vertices: vertices.collect(), triangles: triangles.take(count as usize).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_generator_makes_as_many_triangles_as_asked() {
        for (name, generate) in GENERATORS {
            for count in (0..40).chain([5000]) {
                let corners = generate(&mut Random::new(1, "test"), count).corners();
                assert_eq!(corners.len(), count as usize, "{name}");
                assert!(corners.iter().flatten().all(|corner| corner.is_finite()), "{name}");
            }
        }
    }

    #[test]
    fn more_surfels_leave_the_earlier_ones_in_place() {
        let [few, many] = [42, 46].map(|count| surfels(&mut Random::new(7, "test"), count).corners());
        assert_eq!(few, many[..42]);
    }
}
