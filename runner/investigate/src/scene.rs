//! Finds the scene that a user asks for.

use gfxmatrix_config::scene::of;
use gfxmatrix_config::{Error, Plan, Result, bail};
use gfxmatrix_suites_common::Scene;
use itertools::Itertools;

const MOST_NAMED_CASES: usize = 5;

/// The scene of the plan's one case that has a scene.
pub fn from_plan(plan: &Plan) -> Result<Scene> {
    let cases = plan.cells.iter().map(|planned| (plan.recipes[planned.recipe].suite, planned.case));
    let cases: Vec<_> = (cases.filter(|(_, case)| case.parameters.0.contains_key("scene")))
        .unique_by(|(suite, case)| (&suite.name, &case.name))
        .collect();
    let scene = match cases[..] {
        [] => None,
        [(suite, case)] => of(&case.parameters, &suite.folder).map_err(Error::usage)?,
        _ => {
            let named = cases.iter().map(|(suite, case)| format!("{} {}", suite.name, case.name));
            let names = named.take(MOST_NAMED_CASES).join(", ");
            let help = "choose one with --suite and --case";
            bail!(Usage, "{} selected cases have a scene, such as {names}; {help}", cases.len());
        }
    };
    scene.ok_or_else(|| Error::Usage("no selected case has a scene".to_owned()))
}
