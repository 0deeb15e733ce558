//! The scene that a command's parameters describe, as a file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use gfxmatrix_suite::{ParameterError, Parameters};
use gfxmatrix_suites_common::Scene;

pub(crate) const KEYS: [&str; 4] = ["scene", "count", "seed", "keep"];

pub(crate) fn of(parameters: &Parameters, folder: &Path) -> Result<Option<Scene>, ParameterError> {
    let others: Vec<_> = parameters.0.keys().map(String::as_str).collect();
    parameters.0.contains_key("scene").then(|| Scene::new(parameters, folder, &others)).transpose()
}

/// Wavefront OBJ, with only `v` and `f` lines. The numbers read back as the same 32-bit floats.
pub(super) fn write(scene: &Scene, path: &Path) -> io::Result<()> {
    let ((mesh, _), mut file) = (scene.build(&[]), BufWriter::new(File::create(path)?));
    for vertex in &mesh.vertices {
        writeln!(file, "v {} {} {}", vertex.x, vertex.y, vertex.z)?;
    }
    for [a, b, c] in &mesh.triangles {
        writeln!(file, "f {} {} {}", a + 1, b + 1, c + 1)?;
    }
    file.flush()
}
