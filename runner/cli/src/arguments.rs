//! The flags that several commands share. The comments here are the help text.

use std::path::{Path, PathBuf};

use clap::Args;
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{DeviceChoice, Drivers, Matrix, Plan, Profile, Result, Selection};

pub const DEFAULT_MATRIX: &str = "matrix.toml";

#[derive(Args)]
pub struct Scope {
    /// The matrix, its folder, or a bundle
    #[arg(long, visible_alias = "bundle", value_name = "FILE", default_value = DEFAULT_MATRIX)]
    pub matrix: PathBuf,
    /// Take the flags that are not given from [profile.NAME] in the matrix
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Where cases run [default: auto]
    #[arg(long, ignore_case = true)]
    device: Option<DeviceChoice>,
    #[command(flatten)]
    selection: Selection,
}

impl Scope {
    /// The named profile, or an empty one, with these flags in place of its own.
    pub fn profile(&self, matrix: &Matrix) -> Result<Profile> {
        let named = self.profile.as_ref().map(|name| matrix.profile(name)).transpose()?.unwrap_or_default();
        let selection = self.selection.clone().or(&named.selection.record());
        Ok(Profile { selection, device: self.device.or(named.device), ..named })
    }

    /// Along each axis that the selection leaves open, a bundle offers what was selected when it was built.
    pub fn plan<'m>(&self, matrix: &'m Matrix) -> Result<Plan<'m>> {
        let Profile { selection, device, .. } = self.profile(matrix)?;
        let offered = matrix.bundle.as_ref().map(|bundle| bundle.selection.clone()).unwrap_or_default();
        let plan = Plan::new(matrix, &selection.clone().or(&offered), device.unwrap_or_default())?;
        plan.require_matches(&selection).map(|()| plan)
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
    pub selection: Selection,
}

/// The matrix that is named, or else the usual one if there is one.
pub fn optional_matrix(path: Option<&Path>, drivers: Drivers) -> Result<Option<Matrix>> {
    let path = path.or(Some(Path::new(DEFAULT_MATRIX)).filter(|path| path.exists()));
    path.map(|path| load_matrix(path, drivers)).transpose()
}
