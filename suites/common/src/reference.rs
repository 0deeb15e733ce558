//! The f64 oracle for rays. It accepts what correct f32 code can give, and nothing else.
//!
//! A triangle is tested by signed volumes, where the kernels use Moeller-Trumbore. Both come down to triple
//! products, whose f32 error is at most a few roundings of the product of three lengths. A ray that close to an
//! edge may hit or miss. On small whole numbers f32 is exact, so there the margin is zero.

use std::ops::RangeInclusive;

use glam::{DVec3, Vec3};

use crate::{Bounds, Corners, Hit, NONE, Ray, all_right};

/// 32 roundings, against the dozen or so in a triple product of differences.
const TOLERANCE: f64 = 16.0 * f32::EPSILON as f64;
/// Triple products of differences of whole numbers up to this fit f32's 24 bits.
const LARGEST_EXACT: f32 = 16.0;
const ANYTHING: RangeInclusive<f64> = 0.0..=f64::MAX;

/// What f32 code may report for a ray that can hit a shape.
#[derive(Clone, Debug)]
pub struct Expected {
    /// Whether it must hit.
    pub certain: bool,
    pub t: RangeInclusive<f64>,
    /// The weights of a triangle's second and third corner.
    pub weights: [RangeInclusive<f64>; 2],
}

fn around(value: f64, error: f64) -> RangeInclusive<f64> {
    let error = error + value.abs() * TOLERANCE;
    value - error..=value + error
}

/// `None` if the ray must miss. A ray that touches the box must hit it, since culling has to be conservative.
pub fn ray_box(ray: &Ray, bounds: &Bounds) -> Option<Expected> {
    let (mut near, mut far) = (0.0_f64, f64::from(ray.extent));
    for axis in 0..3 {
        let direction = f64::from(ray.direction[axis]);
        let [low, high] =
            [bounds.low, bounds.high].map(|side| f64::from(side[axis]) - f64::from(ray.origin[axis]));
        if direction != 0.0 {
            near = near.max((low / direction).min(high / direction));
            far = far.min((low / direction).max(high / direction));
        } else if low > 0.0 || high < 0.0 {
            return None;
        }
    }
    let expected = Expected { certain: near <= far, t: around(near, 0.0), weights: [ANYTHING; 2] };
    (near <= far * (1.0 + TOLERANCE)).then_some(expected)
}

fn is_exact(ray: &Ray, corners: &Corners) -> bool {
    let exact = |point: &Vec3| {
        point.abs().max_element() <= LARGEST_EXACT && *point == point.as_dvec3().trunc().as_vec3()
    };
    [ray.origin, ray.direction].iter().chain(corners).all(exact)
}

fn longest(vectors: [DVec3; 3]) -> f64 {
    vectors.map(DVec3::length_squared).into_iter().fold(0.0, f64::max).sqrt()
}

/// `None` if the ray must miss.
pub fn ray_triangle(ray: &Ray, corners: &Corners) -> Option<Expected> {
    let direction = ray.direction.as_dvec3();
    let [a, b, c] = corners.map(|corner| corner.as_dvec3() - ray.origin.as_dvec3());
    let normal = (b - a).cross(c - a);
    let side = direction.dot(normal).signum();
    let volume = side * direction.dot(normal);
    let parts =
        DVec3::from([(b, c), (c, a), (a, b)].map(|(from, to)| side * direction.dot(from.cross(to - from))));
    let height = side * a.dot(normal);

    let (length, distance, edge) = (direction.length(), longest([a, b, c]), longest([b - a, c - b, a - c]));
    let exact = is_exact(ray, corners);
    let error = |product: f64| if exact { 0.0 } else { TOLERANCE * product + f64::from(f32::MIN_POSITIVE) };
    let volume_error = error(length * edge * edge);
    let part_error = 2.0 * error(length * distance * edge) + volume_error;
    let height_error = error(distance * edge * edge);

    if volume <= volume_error {
        // Edge-on or without area: a ray in the triangle's plane may hit anywhere, by rounding alone.
        let in_plane = parts.abs().max_element() < part_error + 2.0 * volume_error;
        return in_plane.then_some(Expected { certain: false, t: ANYTHING, weights: [ANYTHING; 2] });
    }
    if parts.min_element() < -part_error || height < -height_error {
        return None;
    }
    let quotient = |value: f64, error: f64| {
        around(value / volume, (error + volume_error * (value / volume).abs()) / (volume - volume_error))
    };
    let (t, extent) = (quotient(height, height_error), f64::from(ray.extent));
    let certain = parts.min_element() >= part_error && height >= height_error && *t.end() <= extent;
    let weights = [quotient(parts.y, part_error), quotient(parts.z, part_error)];
    (*t.start() <= extent).then_some(Expected { certain, t, weights })
}

pub fn check_value(name: &str, value: f32, allowed: &RangeInclusive<f64>) -> Result<(), String> {
    match allowed.contains(&value.into()) {
        true => Ok(()),
        false => Err(format!("{name} is {value}, not {}", allowed.start().midpoint(*allowed.end()) as f32)),
    }
}

/// Holds a reported distance, which is infinite for a miss, against what is expected.
pub fn check_distance(t: f32, expected: Option<&Expected>) -> Result<(), String> {
    match (t == f32::INFINITY, expected) {
        (true, Some(expected)) if expected.certain => {
            Err(format!("it missed, but must hit at t = {}", *expected.t.end() as f32))
        }
        (true, _) => Ok(()),
        (false, None) => Err(format!("it hit at t = {t}, but must miss")),
        (false, Some(expected)) => check_value("t", t, &expected.t),
    }
}

/// The first triangle that the ray cannot pass.
pub(crate) fn nearest_certain_hit(ray: &Ray, triangles: &[Corners]) -> Option<u32> {
    let certain = (0..).zip(triangles).filter_map(|(number, corners)| {
        ray_triangle(ray, corners).filter(|hit| hit.certain).map(|hit| (number, *hit.t.end()))
    });
    certain.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(number, _)| number)
}

/// The centre of a ball that holds the triangle with room to spare, and the square of its radius.
fn ball_around(corners: &Corners) -> (DVec3, f64) {
    let centre = corners.iter().map(|it| it.as_dvec3()).sum::<DVec3>() / 3.0;
    (centre, 1.1 * longest(corners.map(|it| it.as_dvec3() - centre)).powi(2))
}

pub(crate) fn check_nearest_hit(ray: &Ray, triangles: &[Corners], hit: Hit) -> Result<(), String> {
    check_against(ray, triangles, triangles.iter().enumerate(), hit)
}

/// Only the `near` triangles can be in the ray's way.
fn check_against<'a>(
    ray: &Ray,
    triangles: &[Corners],
    mut near: impl Iterator<Item = (usize, &'a Corners)>,
    hit: Hit,
) -> Result<(), String> {
    if (hit.triangle == NONE) != (hit.t == f32::INFINITY) {
        return Err(format!("triangle {} at t = {} is neither a hit nor a miss", hit.triangle as i32, hit.t));
    }
    if hit.triangle != NONE {
        let named = |cause| format!("triangle {}: {cause}", hit.triangle);
        let corners =
            triangles.get(hit.triangle as usize).ok_or_else(|| named("there is none".to_owned()))?;
        check_distance(hit.t, ray_triangle(ray, corners).as_ref()).map_err(named)?;
    }
    let nearer = near.find_map(|(number, corners)| {
        let expected = ray_triangle(ray, corners)?;
        (expected.certain && *expected.t.end() < f64::from(hit.t))
            .then_some((number, *expected.t.end() as f32))
    });
    nearer.map_or(Ok(()), |(number, t)| Err(format!("it passed through triangle {number} at t = {t}")))
}

/// Brute force: each ray against every triangle.
pub fn check_nearest_hits(rays: &[Ray], triangles: &[Corners], hits: &[Hit]) -> Result<(), String> {
    let balls = Vec::from_iter(triangles.iter().map(ball_around));
    let results = rays.iter().zip(hits).enumerate().map(|(number, (ray, hit))| {
        let (origin, direction) = (ray.origin.as_dvec3(), ray.direction.as_dvec3().normalize_or_zero());
        let passes_by = |(centre, reach): (DVec3, f64)| {
            let way = centre - origin;
            way.cross(direction).length_squared() > reach + f64::EPSILON * way.length_squared()
        };
        let near = triangles.iter().enumerate().filter(|(number, _)| !passes_by(balls[*number]));
        check_against(ray, triangles, near, *hit).map_err(|cause| format!("ray {number}: {cause}"))
    });
    all_right("ray", results)
}
