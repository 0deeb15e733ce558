//! Each ray against a box or a triangle of its own.

use gfxmatrix_device::{Device, Module};
use gfxmatrix_suite::{Case, Failure, ParameterError, Parameters};
use gfxmatrix_suites_common::reference::{check_distance, check_value, ray_box, ray_triangle};
use gfxmatrix_suites_common::{Aim, Bounds, Corners, Kernels, Random, Ray, Selection, all_right, counted};
use glam::Vec3;

use crate::{AIMS, cast};

const MOST_RAYS: u32 = 1_000_000;
const DEFAULT_RAYS: u32 = 1000;
/// How far rays start from shapes, which lie between -1 and 1.
const REACH: f32 = 4.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Box,
    Triangle,
}

pub struct ShapeCase {
    parameters: Parameters,
    shape: Shape,
    /// `None` for the lattice.
    aim: Option<Aim>,
    seed: u32,
    ray_count: u32,
    kept: Selection,
}

impl ShapeCase {
    pub fn new(shape: Shape, parameters: &Parameters) -> Result<Self, ParameterError> {
        parameters.allow_only(&["test", "aim", "rays", "seed", "keep"])?;
        let aims: Vec<_> =
            AIMS.map(|(name, aim)| (name, Some(aim))).into_iter().chain([("lattice", None)]).collect();
        let ray_count = parameters.optional_integer("rays", 1..=MOST_RAYS)?.unwrap_or(DEFAULT_RAYS);
        Ok(Self {
            parameters: parameters.clone(),
            shape,
            aim: parameters.choice("aim", &aims)?,
            seed: parameters.optional_integer("seed", 0..=u32::MAX)?.unwrap_or(0),
            ray_count,
            kept: Selection::from_parameters(parameters, ray_count)?,
        })
    }

    /// A box is the bounds of its triangle.
    fn problems(&self) -> Vec<(Ray, Corners)> {
        let random = &mut Random::new(self.seed, "shapes");
        let problem = |_| match self.aim {
            Some(aim) => aimed_problem(self.shape, aim, random),
            None => lattice_problem(random),
        };
        self.kept.pick(&(0..self.ray_count).map(problem).collect::<Vec<_>>())
    }
}

fn aimed_problem(shape: Shape, aim: Aim, random: &mut Random) -> (Ray, Corners) {
    let mut corners = [random.point(), random.point(), random.point()];
    if shape == Shape::Box && aim == Aim::Grazing {
        // Two of the triangle's edges become edges of its box.
        let [first, opposite, _] = corners;
        let axis = Vec3::AXES[random.below(3)].cmpeq(Vec3::ONE);
        corners[2] = Vec3::select(axis, opposite, first);
    }
    (aim.ray(corners, REACH, random), corners)
}

/// Small whole numbers, on which f32 is exact. Many rays pass exactly through an edge or a corner, lie in a
/// face, or start on the shape, and none of them has the excuse of rounding.
fn lattice_problem(random: &mut Random) -> (Ray, Corners) {
    let [a, b, c, direction, beside] =
        [(); 5].map(|()| Vec3::from_array([(); 3].map(|()| random.below(5) as f32 - 2.0)));
    let corners = [a, b, c].map(|corner| corner * 2.0);
    let target = [corners[0], corners[1], corners[2], a + b, b + c, c + a, beside * 2.0][random.below(7)];
    let steps = random.below(5) as f32 - 1.0;
    (Ray { origin: target - direction * steps, direction, extent: f32::INFINITY }, corners)
}

fn check_entry(ray: &Ray, bounds: &Bounds, entry: f32) -> Result<(), String> {
    check_distance(entry, ray_box(ray, bounds).as_ref())
}

pub fn check_crossing(ray: &Ray, corners: &Corners, [t, u, v]: [f32; 3]) -> Result<(), String> {
    let expected = ray_triangle(ray, corners);
    check_distance(t, expected.as_ref())?;
    expected.filter(|_| t != f32::INFINITY).map_or(Ok(()), |expected| {
        check_value("u", u, &expected.weights[0]).and_then(|()| check_value("v", v, &expected.weights[1]))
    })
}

impl Case for ShapeCase {
    fn run(&self, device: &mut dyn Device, module: Module) -> Result<(), Failure> {
        let (rays, triangles): (Vec<_>, Vec<_>) = self.problems().into_iter().unzip();
        let kernels = &mut Kernels::new(device, module);
        let results: Vec<_> = match self.shape {
            Shape::Box => {
                let boxes: Vec<_> = triangles.into_iter().map(Bounds::around).collect();
                let input = kernels.upload("boxes", &boxes)?;
                let entries = cast(kernels, "intersect_boxes", &rays, &[input])?;
                (0..rays.len()).map(|at| check_entry(&rays[at], &boxes[at], entries[at])).collect()
            }
            Shape::Triangle => {
                let input = kernels.upload("triangles", &triangles)?;
                let crossings = cast(kernels, "intersect_triangles", &rays, &[input])?;
                (0..rays.len()).map(|at| check_crossing(&rays[at], &triangles[at], crossings[at])).collect()
            }
        };
        let numbered = self.kept.items().zip(results);
        all_right("ray", numbered.map(|(ray, result)| result.map_err(|cause| format!("ray {ray}: {cause}"))))
            .map_err(Failure::Wrong)
    }

    fn size(&self) -> String {
        counted(self.kept.count(), "ray")
    }

    fn smaller(&self) -> Vec<Parameters> {
        self.kept.smaller(&self.parameters)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MISS: f32 = f32::INFINITY;
    const TRIANGLE: Corners = [Vec3::ZERO, Vec3::new(4.0, 0.0, 0.0), Vec3::new(0.0, 4.0, 0.0)];
    const CUBE: Bounds = Bounds { low: Vec3::NEG_ONE, high: Vec3::ONE };

    fn downward(x: f32, y: f32) -> Ray {
        Ray { origin: Vec3::new(x, y, 3.0), direction: Vec3::NEG_Z, extent: MISS }
    }

    #[test]
    fn wrong_box_results_are_rejected() {
        let check = |ray, entry| check_entry(&ray, &CUBE, entry);
        assert_eq!(check(downward(0.5, 0.5), 2.0), Ok(()));
        assert_eq!(check(downward(0.5, 0.5), 2.0001), Err("t is 2.0001, not 2".to_owned()));
        assert!(check(downward(0.5, 0.5), f32::NAN).is_err());
        assert!(check(downward(1.0, -1.0), MISS).unwrap_err().contains("must hit"), "along an edge");
        assert!(check(downward(1.0_f32.next_up(), 0.0), 2.0).unwrap_err().contains("must miss"));
        assert!(check(Ray { extent: 1.9, ..downward(0.0, 0.0) }, 2.0).is_err(), "past the extent");
        assert!(check(Ray { direction: Vec3::Z, ..downward(0.0, 0.0) }, 0.0).is_err(), "behind the origin");
    }

    #[test]
    fn wrong_triangle_results_are_rejected() {
        let check = |ray, crossing| check_crossing(&ray, &TRIANGLE, crossing);
        let inside = downward(0.5, 1.5);
        assert_eq!(check(inside, [3.0, 0.125, 0.375]), Ok(()));
        assert!(check(inside, [3.001, 0.125, 0.375]).unwrap_err().starts_with("t is"));
        assert!(check(inside, [3.0, 0.375, 0.125]).unwrap_err().starts_with("u is"));
        assert!(check(inside, [3.0, 0.125, 0.376]).unwrap_err().starts_with("v is"));
        assert!(check(inside, [MISS, 0.0, 0.0]).unwrap_err().contains("must hit"));
        assert!(check(downward(-0.001, 1.0), [3.0, 0.0, 0.25]).unwrap_err().contains("must miss"));
        assert!(check(Ray { extent: 2.9, ..inside }, [3.0, 0.125, 0.375]).is_err());
    }

    #[test]
    fn an_edge_may_be_missed_only_through_rounding() {
        assert!(check_crossing(&downward(2.0, 2.0), &TRIANGLE, [MISS, 0.0, 0.0]).is_err());
        assert_eq!(check_crossing(&downward(2.1, 1.9), &TRIANGLE, [MISS, 0.0, 0.0]), Ok(()));
        assert_eq!(check_crossing(&downward(2.1, 1.9), &TRIANGLE, [3.0, 0.525, 0.475]), Ok(()));
    }

    /// The percentages of rays that must hit, and that must miss.
    fn demands(shape: Shape, aim: &str) -> (usize, usize) {
        let problems = ShapeCase::new(shape, &Parameters::default().with("aim", aim)).unwrap().problems();
        let certainty = |(ray, corners): &(Ray, Corners)| match shape {
            Shape::Box => ray_box(ray, &Bounds::around(*corners)).map(|expected| expected.certain),
            Shape::Triangle => ray_triangle(ray, corners).map(|expected| expected.certain),
        };
        let percent = |wanted| {
            problems.iter().filter(|problem| certainty(problem) == wanted).count() * 100 / problems.len()
        };
        (percent(Some(true)), percent(None))
    }

    #[test]
    fn every_aim_puts_real_demands_on_the_kernels() {
        for shape in [Shape::Box, Shape::Triangle] {
            for (aim, least_hits, least_misses) in [
                ("inside", 95, 0),
                ("missing", 0, 50),
                ("grazing", 10, 5),
                ("axial", 60, 0),
                ("lattice", 50, 15),
            ] {
                let (hits, misses) = demands(shape, aim);
                assert!(hits >= least_hits && misses >= least_misses, "{aim}: {hits}% and {misses}%");
            }
        }
    }
}
