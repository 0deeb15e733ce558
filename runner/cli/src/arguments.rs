//! The flags that several commands share. The comments here are the help text.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{DeviceChoice, Drivers, Error, Matrix, Plan, Selection};
use gfxmatrix_results::Status;

pub const DEFAULT_MATRIX: &str = "matrix.toml";

#[derive(Args)]
pub struct Scope {
    /// The matrix, its folder, or a bundle
    #[arg(long, visible_alias = "bundle", value_name = "FILE", default_value = DEFAULT_MATRIX)]
    pub matrix: PathBuf,
    /// Where cases run
    #[arg(long, default_value = "auto", ignore_case = true)]
    pub device: DeviceChoice,
    #[command(flatten)]
    pub globs: Globs,
}

impl Scope {
    pub fn plan(self, matrix: &Matrix) -> Result<Plan<'_>, Error> {
        let given = Selection::from(self.globs);
        let plan = Plan::new(matrix, &matrix.narrowed(given.clone()), self.device)?;
        plan.require_matches(&given).map(|()| plan)
    }
}

#[derive(Args)]
pub struct StoredResult {
    /// A run's folder
    pub run: PathBuf,
    /// The matrix, if it has moved [default: the one that the run used]
    #[arg(long, value_name = "FILE")]
    pub matrix: Option<PathBuf>,
    #[command(flatten)]
    pub globs: Globs,
}

const SELECTION: &str = "Selection (each is a glob, and may be repeated)";

#[derive(Args)]
pub struct Globs {
    /// Such as gfx942, 'gfx11*' or gfx1100:wave64
    #[arg(long, value_name = "G", help_heading = SELECTION)]
    target: Vec<String>,
    /// Such as bvh
    #[arg(long, value_name = "G", help_heading = SELECTION)]
    suite: Vec<String>,
    /// Such as 'lbvh/*'
    #[arg(long, value_name = "G", help_heading = SELECTION)]
    case: Vec<String>,
    /// Such as bvh@fixed
    #[arg(long, value_name = "G", help_heading = SELECTION)]
    library: Vec<String>,
    /// A toolchain or a stack, such as clang-22
    #[arg(long, visible_alias = "stack", value_name = "G", help_heading = SELECTION)]
    toolchain: Vec<String>,
}

impl From<Globs> for Selection {
    fn from(Globs { target, suite, case, library, toolchain }: Globs) -> Self {
        Self { suite, case, target, library, toolchain }
    }
}

#[derive(Args)]
pub struct Jobs {
    /// Builds or cases to run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

impl Jobs {
    pub fn given(&self) -> Option<NonZero<usize>> {
        self.jobs
    }

    pub fn count(&self) -> NonZero<usize> {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZero::<usize>::MIN)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Checks {
    All,
    None,
}

/// The matrix that is named, or else the usual one if there is one.
pub fn optional_matrix(path: Option<&Path>, drivers: Drivers) -> Result<Option<Matrix>, Error> {
    let path = path.or(Some(Path::new(DEFAULT_MATRIX)).filter(|path| path.exists()));
    path.map(|path| load_matrix(path, drivers)).transpose()
}

pub fn with_plan(
    scope: Scope,
    drivers: Drivers,
    act: impl FnOnce(Plan) -> Result<Status, Error>,
) -> Result<Status, Error> {
    let matrix = load_matrix(&scope.matrix, drivers)?;
    act(scope.plan(&matrix)?)
}
