//! The bundled suites: their host drivers, and the files that `init` writes.

use gfxmatrix_suite::Driver;

pub const DRIVERS: &[&dyn Driver] = &[];

/// Pairs of (path under the project's root, contents), `matrix.toml` included.
pub const FILES: &[(&str, &str)] = &[];
