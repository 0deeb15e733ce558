//! `scene`: writes a scene's triangles, for a viewer or another program.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use clap::Args;
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{DeviceChoice, Drivers, Error, Plan, Result, Selection, bail};
use gfxmatrix_results::Status;
use gfxmatrix_suite::{Parameters, Value};
use itertools::Itertools;

use crate::arguments::DEFAULT_MATRIX;
use crate::output;

const MOST_NAMED_CASES: usize = 5;

#[derive(Args)]
pub struct SceneArguments {
    /// A generator, such as surfels or mesh, or an .obj or .ply file
    #[arg(required_unless_present = "case", conflicts_with_all = ["case", "suite", "matrix"])]
    scene: Option<String>,
    /// How many triangles the generator makes
    #[arg(long, value_name = "N", conflicts_with = "case")]
    count: Option<u32>,
    /// Fixes the generator [default: 0]
    #[arg(long, value_name = "N", conflicts_with = "case")]
    seed: Option<u32>,
    /// The triangles to use, such as 0-11,14
    #[arg(long, value_name = "LIST", conflicts_with = "case")]
    keep: Option<String>,
    /// Take the scene of this case instead, such as lbvh/surfels-42
    #[arg(long, value_name = "G")]
    case: Option<String>,
    /// That case's suite
    #[arg(long, value_name = "G")]
    suite: Option<String>,
    /// That case's matrix, its folder, or a bundle
    #[arg(long, value_name = "FILE", default_value = DEFAULT_MATRIX)]
    matrix: PathBuf,
    /// The OBJ file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn write(arguments: SceneArguments, drivers: Drivers) -> Result<Status> {
    let SceneArguments { scene: source, count, seed, keep, case, suite, matrix, out } = arguments;
    if let Some(path) =
        out.as_ref().filter(|it| it.extension().is_some_and(|it| it.eq_ignore_ascii_case("ply")))
    {
        bail!(Usage, "{}: scenes are written as OBJ only", path.display());
    }
    let (parameters, folder) = if source.is_some() {
        let texts = [("scene", source), ("keep", keep)].map(|(key, text)| (key, text.map(Value::Text)));
        let numbers = [("count", count), ("seed", seed)].map(|(key, number)| (key, number.map(Value::from)));
        let given =
            texts.into_iter().chain(numbers).filter_map(|(key, value)| Some((key.to_owned(), value?)));
        (Parameters(given.collect()), PathBuf::new())
    } else {
        let matrix = load_matrix(&matrix, drivers)?;
        let selection =
            Selection { case: Vec::from_iter(case), suite: Vec::from_iter(suite), ..Selection::default() };
        only_scene(&Plan::new(&matrix, &selection, DeviceChoice::Emulator)?)?
    };
    let scene = gfxmatrix_config::scene::of(&parameters, &folder).map_err(Error::usage)?;
    let scene = scene.ok_or(Error::usage("there is no scene"))?;
    if let Some(path) = out {
        File::create(&path).and_then(|file| scene.write_obj(file)).map_err(Error::io(&path))?;
        output::line(format_args!("Wrote {} to {}", scene.size(), path.display()))?;
    } else {
        output::unless_closed(scene.write_obj(io::stdout().lock()), output::STDOUT)?;
    }
    Ok(Status::Passed)
}

/// The parameters and the folder of the plan's one case that has a scene.
fn only_scene(plan: &Plan) -> Result<(Parameters, PathBuf)> {
    let cases = plan.cells.iter().map(|planned| (plan.recipes[planned.recipe].suite, planned.case));
    let cases = cases.filter(|(_, case)| case.parameters.0.contains_key("scene"));
    match &cases.unique_by(|(suite, case)| (&suite.name, &case.name)).collect_vec()[..] {
        [] => bail!(Usage, "no selected case has a scene"),
        [(suite, case)] => Ok((case.parameters.clone(), suite.folder.clone())),
        all => {
            let names =
                all.iter().take(MOST_NAMED_CASES).map(|(it, case)| format!("{} {}", it.name, case.name));
            let (names, help) = (names.format(", "), "choose one with --suite and --case");
            bail!(Usage, "{} selected cases have a scene, such as {names}; {help}", all.len())
        }
    }
}
