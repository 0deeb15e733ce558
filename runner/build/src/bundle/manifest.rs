//! `bundle.json`. Its paths are those of the machine that built it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use gfxmatrix_config::{Error, Recipe, Result, Times, bail};
use gfxmatrix_results::{Build, Sources, ToolchainInfo, Verdict};
use serde::{Deserialize, Serialize};

use crate::digest::digest;

/// A later version reads every earlier format.
pub const FORMAT: u32 = 1;
pub const FILE_NAME: &str = "bundle.json";
pub const OBJECTS: &str = "objects";
pub const PROGRAM: &str = "gfxmatrix";

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// Of the gfxmatrix that wrote it.
    pub version: String,
    pub matrix: PathBuf,
    pub sources: Sources,
    pub selection: BTreeMap<String, Vec<String>>,
    /// All those of the matrix, in its order.
    pub toolchains: Vec<ToolchainInfo>,
    pub builds: Vec<Bundled>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub times: Times,
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The folders that were taken whole. Where a generated file names one, it is given the new place.
    pub moved: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entry {
    Folder,
    /// To another entry.
    Link(PathBuf),
    File {
        object: String,
        executable: bool,
        names_paths: bool,
    },
}

impl Entry {
    pub fn object(&self) -> Option<&str> {
        if let Self::File { object, .. } = self { Some(object) } else { None }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Bundled {
    pub record: Build,
    #[serde(rename = "has_shift_traps")]
    pub is_diagnosis: bool,
    pub made: Made,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Made {
    Code(PathBuf),
    Commands(Installed),
    /// The verdict and the message for each of its cells.
    Nothing(Verdict, String),
}

/// The folders that the steps of a command suite and of its library have left.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Installed {
    pub build: PathBuf,
    pub source: PathBuf,
    pub prefix: PathBuf,
    pub include: Vec<PathBuf>,
    pub lib: Vec<PathBuf>,
    /// Those within `build` that hold shared libraries, which programs would seek at their old place.
    pub own_lib: Vec<PathBuf>,
    /// The bundle's programs and libraries that were older than their sources. No case may use them.
    #[serde(default)]
    pub outdated: Vec<PathBuf>,
    /// The variables whose values have lost the credentials of a URL in the bundle.
    #[serde(default)]
    pub masked: Vec<String>,
    /// The scripts and data files that have. No case may read them.
    #[serde(default)]
    pub masked_files: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
    version: String,
}

impl Manifest {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(FILE_NAME).is_file() && folder.join(OBJECTS).is_dir()
    }

    /// With its digest.
    pub fn read(folder: &Path) -> Result<(Self, String)> {
        let path = folder.join(FILE_NAME);
        let text = fs::read(&path).map_err(Error::io(&path))?;
        let Versioned { format, version } =
            serde_json::from_slice(&text).map_err(|it| damaged(folder, it))?;
        if format > FORMAT {
            let help = format!("run it with its own {}", folder.join(PROGRAM).display());
            bail!(Usage, "this bundle is in format {format}, which needs gfxmatrix {version}\nhelp: {help}");
        }
        let manifest: Self = serde_json::from_slice(&text).map_err(|cause| damaged(folder, cause))?;
        let climbs = |path: &&PathBuf| path.components().any(|part| part == Component::ParentDir);
        match manifest.entries.keys().find(climbs) {
            Some(path) => Err(damaged(folder, format_args!("{} leads out of it", path.display()))),
            None => Ok((manifest, digest(&text))),
        }
    }

    pub fn find(&self, recipe: Recipe, is_diagnosis: bool) -> Option<&Bundled> {
        let wanted = recipe.record();
        self.builds.iter().find(|it| it.is_diagnosis == is_diagnosis && it.record.is_for_same(&wanted))
    }
}

pub(super) fn damaged(folder: &Path, cause: impl std::fmt::Display) -> Error {
    let folder = folder.display();
    Error::Infrastructure(format!("the bundle {folder} is damaged: {cause}\nhelp: copy or build it again"))
}
