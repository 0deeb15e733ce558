//! Rays, and the boxes and triangles that each meets.

use gfxmatrix_suites_common::{Aim, Bounds, Corners, Random, Ray};
use glam::{Vec3, vec3};

/// Boxes lie on this grid, which every node format holds exactly.
pub const GRID_STEP: f32 = 1.0 / 256.0;
pub const GRID_ORIGIN: f32 = -8.0;
/// Whether a ray within a face, or exactly through an edge, hits is the unit's choice, so none is aimed there.
pub const AIMS: [Aim; 3] = [Aim::Inside, Aim::Missing, Aim::Grazing];
/// How far random rays start from their targets.
const REACH: f32 = 4.0;

#[derive(Clone, Copy)]
pub struct Problem {
    pub ray: Ray,
    /// A four-wide node takes the first four.
    pub boxes: [Bounds; 8],
    pub corners: [Vec3; 4],
}

impl Problem {
    pub fn triangles(&self) -> [Corners; 2] {
        [[0, 1, 2], [1, 3, 2]].map(|numbers| numbers.map(|number| self.corners[number]))
    }
}

/// The components of its direction and of the inverse all differ, and are exact in f16.
const RAY: Ray = Ray { origin: vec3(-3.0, 1.5, -0.75), direction: vec3(2.0, -0.25, 0.125), extent: 100.0 };

fn along(t: f32) -> Vec3 {
    RAY.origin + RAY.direction * t
}

/// Of every four boxes, `RAY` enters two, and the farther one comes first. It passes one, and one lies behind it.
fn with_ray(ray: Ray) -> Problem {
    let aside = vec3(0.0, 2.0, 0.0);
    let first = [along(4.0), along(2.0) + aside, along(1.0), along(-1.0)];
    let second = [along(5.0), along(3.0) - aside, along(2.0), along(-2.0)];
    let boxes = std::array::from_fn(|slot| [first, second][slot / 4][slot % 4]);
    let boxes = boxes.map(|centre| Bounds { low: centre - 0.25, high: centre + 0.25 });
    let corners = [vec3(0.0, -0.5, -1.0), vec3(1.0, 3.5, -1.0), vec3(-1.0, -0.5, 3.0), vec3(0.5, 3.5, 3.0)];
    Problem { ray, boxes, corners: corners.map(|corner| along(2.0) + corner) }
}

/// Two hits, a miss of all, and an extent that ends between the two.
pub fn for_boxes() -> Vec<Problem> {
    [RAY, Ray { origin: RAY.origin + Vec3::Z, ..RAY }, Ray { extent: 3.5, ..RAY }].map(with_ray).into()
}

/// Each triangle from both sides, a ray that passes both, and one that leaves them behind.
pub fn for_triangles() -> Vec<Problem> {
    let moved = |ray: Ray, y: f32, z: f32| Ray { origin: ray.origin + vec3(0.0, y, z), ..ray };
    let back = Ray { origin: along(4.0), direction: -RAY.direction, ..RAY };
    let leaving = Ray { origin: along(4.0), ..RAY };
    [RAY, moved(RAY, 2.5, 1.5), back, moved(back, 2.5, 1.5), moved(RAY, -2.0, 0.0), leaving]
        .map(with_ray)
        .into()
}

/// Each ray is aimed at one of its triangles, which one of its boxes encloses.
pub fn random(count: u32, seed: u32) -> Vec<Problem> {
    let random = &mut Random::new(seed, "ray unit");
    let enclose = |points: &[Vec3]| {
        let Bounds { low, high } =
            Bounds::around(points.iter().map(|point| (point / GRID_STEP).floor() * GRID_STEP));
        Bounds { low, high: high + GRID_STEP }
    };
    let problem = |number: usize| {
        let corners = [(); 4].map(|()| random.point());
        let boxes = [(); 8].map(|()| enclose(&[random.point() * 2.0, random.point() * 2.0]));
        let mut problem = Problem { ray: RAY, boxes, corners };
        let target = problem.triangles()[random.below(2)];
        problem.boxes[random.below(4)] = enclose(&target);
        Problem { ray: AIMS[number % AIMS.len()].ray(target, REACH, random), ..problem }
    };
    (0..count as usize).map(problem).collect()
}

#[cfg(test)]
mod tests {
    use gfxmatrix_suites_common::reference::{ray_box, ray_triangle};

    use super::*;

    #[test]
    fn the_fixed_problems_leave_the_unit_no_choice() {
        let entered =
            |problem: &Problem| problem.boxes.map(|it| ray_box(&problem.ray, &it).map(|it| it.certain));
        let (hit, miss) = (Some(true), None);
        let expected =
            [[hit, miss, hit, miss], [miss; 4], [miss, miss, hit, miss]].map(|four| [four; 2].concat());
        assert_eq!(Vec::from_iter(for_boxes().iter().map(entered).map(Vec::from)), expected);
        let crossed = |problem: &Problem| {
            problem.triangles().map(|it| ray_triangle(&problem.ray, &it).map(|it| it.certain))
        };
        let expected = [[hit, miss], [miss, hit], [hit, miss], [miss, hit], [miss; 2], [miss; 2]];
        assert_eq!(Vec::from_iter(for_triangles().iter().map(crossed)), expected);
    }

    #[test]
    fn random_problems_have_many_hits_to_sort() {
        let hits =
            |it: &Problem| it.boxes[..4].iter().filter(|bounds| ray_box(&it.ray, bounds).is_some()).count();
        assert!(random(1000, 0).iter().filter(|problem| hits(problem) >= 2).count() > 300);
    }
}
