//! The scene that a case's parameters describe, as a file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use gfxmatrix_suite::{ParameterError, Parameters};
use gfxmatrix_suites_common::Scene;
use itertools::Itertools;

use crate::{Error, Plan};

pub(crate) const KEYS: [&str; 4] = ["scene", "count", "seed", "keep"];
const MOST_NAMED_CASES: usize = 5;

pub(crate) fn of(parameters: &Parameters, folder: &Path) -> Result<Option<Scene>, ParameterError> {
    let others: Vec<_> = parameters.0.keys().map(String::as_str).collect();
    parameters.0.contains_key("scene").then(|| Scene::new(parameters, folder, &others)).transpose()
}

/// A generator's scene, or that of a file in the current folder.
pub fn from_parameters(parameters: &Parameters) -> Result<Scene, Error> {
    Scene::new(parameters, Path::new(""), &[]).map_err(|error| Error::Usage(error.to_string()))
}

/// The scene of the plan's one case that has a scene.
pub fn from_plan(plan: &Plan) -> Result<Scene, Error> {
    let cases = plan.cells.iter().map(|planned| (plan.recipes[planned.recipe].suite, planned.case));
    let cases: Vec<_> = (cases.filter(|(_, case)| case.parameters.0.contains_key("scene")))
        .unique_by(|(suite, case)| (&suite.name, &case.name))
        .collect();
    let scene = match cases[..] {
        [] => None,
        [(suite, case)] => {
            of(&case.parameters, &suite.folder).map_err(|error| Error::Usage(error.to_string()))?
        }
        _ => {
            let mut names = cases.iter().map(|(suite, case)| format!("{} {}", suite.name, case.name));
            return Err(Error::Usage(format!(
                "{} selected cases have a scene, such as {}; choose one with --suite and --case",
                cases.len(),
                names.by_ref().take(MOST_NAMED_CASES).join(", ")
            )));
        }
    };
    scene.ok_or_else(|| Error::Usage("no selected case has a scene".to_owned()))
}

pub fn write(scene: &Scene, path: &Path) -> Result<(), Error> {
    File::create(path).and_then(|file| write_to(scene, file)).map_err(Error::io(path))
}

/// Wavefront OBJ, with only `v` and `f` lines. The numbers read back as the same 32-bit floats.
pub fn write_to(scene: &Scene, sink: impl Write) -> io::Result<()> {
    let ((mesh, _), mut sink) = (scene.build(&[]), BufWriter::new(sink));
    for vertex in &mesh.vertices {
        writeln!(sink, "v {} {} {}", vertex.x, vertex.y, vertex.z)?;
    }
    for [a, b, c] in &mesh.triangles {
        writeln!(sink, "f {} {} {}", a + 1, b + 1, c + 1)?;
    }
    sink.flush()
}
