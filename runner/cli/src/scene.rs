//! `scene`: writes a scene's triangles, for a viewer or another program.

use std::io;
use std::path::PathBuf;

use clap::Args;
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{DeviceChoice, Drivers, Error, Plan, Result, Selection, bail};
use gfxmatrix_engine::scene;
use gfxmatrix_investigate::scene::from_plan;
use gfxmatrix_results::Status;
use gfxmatrix_suite::{Parameters, Value};

use crate::arguments::DEFAULT_MATRIX;
use crate::output;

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
    let scene = if source.is_some() {
        let texts = [("scene", source), ("keep", keep)].map(|(key, text)| (key, text.map(Value::Text)));
        let numbers = [("count", count), ("seed", seed)].map(|(key, number)| (key, number.map(Value::from)));
        let given =
            texts.into_iter().chain(numbers).filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let scene =
            gfxmatrix_config::scene::of(&Parameters(given.collect()), "".as_ref()).map_err(Error::usage)?;
        scene.ok_or(Error::usage("there is no scene"))?
    } else {
        let matrix = load_matrix(&matrix, drivers)?;
        let selection =
            Selection { case: Vec::from_iter(case), suite: Vec::from_iter(suite), ..Selection::default() };
        from_plan(&Plan::new(&matrix, &selection, DeviceChoice::Emulator)?)?
    };
    if let Some(path) = out {
        scene::write(&scene, &path)?;
        output::line(format_args!("Wrote {} to {}", scene.size(), path.display()))?;
    } else {
        output::unless_closed(scene::write_to(&scene, io::stdout().lock()), output::STDOUT)?;
    }
    Ok(Status::Passed)
}
