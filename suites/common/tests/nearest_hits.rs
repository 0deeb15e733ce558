//! The brute-force oracle rejects each kind of wrong hit.

use gfxmatrix_suites_common::reference::check_nearest_hits;
use gfxmatrix_suites_common::{Hit, NONE, Ray};
use glam::Vec3;

/// The ray meets triangles 0 and 1 at t = 1 and t = 2, and passes triangle 2 by.
fn check(triangle: u32, t: f32) -> Result<(), String> {
    let at = |x, z| [Vec3::ZERO, Vec3::X, Vec3::Y].map(|corner| corner + Vec3::new(x, 0.0, z));
    let ray = Ray { origin: Vec3::new(0.25, 0.25, 0.0), direction: Vec3::Z, extent: f32::INFINITY };
    check_nearest_hits(&[ray], &[at(0.0, 1.0), at(0.0, 2.0), at(5.0, 0.5)], &[Hit { triangle, t }])
}

#[test]
fn the_nearest_hit_passes_within_rounding() {
    assert_eq!(check(0, 1.0), Ok(()));
    assert_eq!(check(0, 1.0_f32.next_up()), Ok(()));
}

#[test]
fn wrong_hits_are_rejected() {
    for (triangle, t, cause) in [
        (NONE, f32::INFINITY, "passed through triangle 0"),
        (1, 2.0, "passed through triangle 0"),
        (2, 0.5, "must miss"),
        (0, 0.999, "t is 0.999, not 1"),
        (0, f32::NAN, "t is NaN"),
        (3, 1.0, "there is none"),
        (NONE, f32::NAN, "neither a hit nor a miss"),
        (0, f32::INFINITY, "neither a hit nor a miss"),
    ] {
        let message = check(triangle, t).unwrap_err();
        assert!(message.starts_with("1 of 1 ray wrong; ray 0: ") && message.contains(cause), "{message}");
    }
}
