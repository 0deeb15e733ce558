//! The scene that a case's parameters describe, and cases that can be cut down.

use std::path::Path;

use gfxmatrix_suite::{ParameterError, Parameters};
use gfxmatrix_suites_common::Scene;

pub const KEYS: [&str; 4] = ["scene", "count", "seed", "keep"];

pub fn of(parameters: &Parameters, folder: &Path) -> Result<Option<Scene>, ParameterError> {
    let others: Vec<_> = parameters.0.keys().map(String::as_str).collect();
    parameters.0.contains_key("scene").then(|| Scene::new(parameters, folder, &others)).transpose()
}

/// Gives what shrinking needs to know of a case: its size, and the smaller cases to try.
pub type Reducible = Box<dyn Fn() -> (String, Vec<Parameters>)>;
