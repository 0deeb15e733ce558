//! The bundled suites: their host drivers, and the files that `init` writes.

use gfxmatrix_suite::Driver;

pub const DRIVERS: &[&dyn Driver] = &[
    &gfxmatrix_suite_bvh::Bvh,
    &gfxmatrix_suite_intersection::Intersection,
    &gfxmatrix_suite_stream_k::StreamK,
];

/// Pairs of (path under the project's root, contents), `matrix.toml` included.
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
