//! Finds the scene that a user asks for.

use std::path::Path;

use gfxmatrix_config::scene::of;
use gfxmatrix_config::{Error, Plan};
use gfxmatrix_suite::Parameters;
use gfxmatrix_suites_common::Scene;
use itertools::Itertools;

const MOST_NAMED_CASES: usize = 5;

/// A generator's scene, or that of a file in the current folder.
pub fn from_parameters(parameters: &Parameters) -> Result<Scene, Error> {
    Scene::new(parameters, Path::new(""), &[]).map_err(Error::usage)
}

/// The scene of the plan's one case that has a scene.
pub fn from_plan(plan: &Plan) -> Result<Scene, Error> {
    let cases = plan.cells.iter().map(|planned| (plan.recipes[planned.recipe].suite, planned.case));
    let cases: Vec<_> = (cases.filter(|(_, case)| case.parameters.0.contains_key("scene")))
        .unique_by(|(suite, case)| (&suite.name, &case.name))
        .collect();
    let scene = match cases[..] {
        [] => None,
        [(suite, case)] => of(&case.parameters, &suite.folder).map_err(Error::usage)?,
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
