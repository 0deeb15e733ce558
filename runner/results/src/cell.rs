//! What a run sets out to do: cells, and the builds that they need.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::vocabulary::words;
use crate::{DeviceKind, Expectation};

/// One case on one target, with one library version and one toolchain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    pub suite: String,
    pub case: String,
    pub target: String,
    /// `name@version`, or empty.
    pub library: String,
    pub toolchain: String,
    pub device: DeviceKind,
    /// The library version is faulty on purpose, and `expect` says what must come of that.
    #[serde(default)]
    pub canary: bool,
    #[serde(default)]
    pub parameters: BTreeMap<String, serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expectation>,
    /// For one test of a command: the name of that command's case, with which `case` begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

impl Cell {
    /// The case as the suite names it, and the test within it. That is empty for a whole case.
    pub fn case_and_test(&self) -> (&str, &str) {
        let parent = self.parent.as_deref().unwrap_or(&self.case);
        (parent, self.case.get(parent.len() + 1..).unwrap_or_default())
    }

    /// The library version, or the suite if it has no library.
    pub fn subject(&self) -> &str {
        if self.library.is_empty() { &self.suite } else { &self.library }
    }
}

/// The suite and the library version. A suite that has its library's name is not named twice.
pub fn suite_and_library(suite: &str, library: &str) -> String {
    match library.split_once('@') {
        None => suite.to_owned(),
        Some((name, _)) if name == suite => library.to_owned(),
        Some(_) => format!("{suite} {library}"),
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { suite, case, target, library, toolchain, .. } = self;
        write!(f, "{} {case} on {target} ({toolchain})", suite_and_library(suite, library))
    }
}

/// A case's place along a range of one parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    /// The case's name with that parameter left as a placeholder.
    pub name: String,
    pub value: i64,
}

/// One compilation of a suite's source, or one pass through its build steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Build {
    pub suite: String,
    pub target: String,
    pub library: String,
    pub toolchain: String,
    /// Nothing was compiled for it, nor for its library.
    pub cached: bool,
    /// It has no source and no steps of its own, so the cache had no part in it either.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nothing_to_build: bool,
    pub seconds: f64,
    /// Everything that the compiler said, if it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The code object's digest.
    pub code: String,
    /// The digest of each file that the compiler read.
    pub sources: BTreeMap<String, String>,
    pub kernels: Vec<KernelResources>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library_source: Option<LibrarySource>,
}

/// Where a library version came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LibrarySource {
    /// A git URL or a folder.
    pub location: String,
    /// The git commit, if there is one.
    pub revision: Option<String>,
    /// The tag or branch that led to that commit, and may move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The folder differs from that commit.
    pub edited: bool,
}

impl Build {
    /// Takes note of one compilation, or of one pass through steps.
    pub fn note_work(&mut self, was_cached: bool) {
        (self.cached, self.nothing_to_build) = (self.cached && was_cached, false);
    }

    /// Whether both are of one suite, target, library version and toolchain.
    pub fn is_for_same(&self, other: &Self) -> bool {
        (&self.suite, &self.target, &self.library, &self.toolchain)
            == (&other.suite, &other.target, &other.library, &other.toolchain)
    }

    pub fn serves(&self, cell: &Cell) -> bool {
        (&self.suite, &self.target, &self.library, &self.toolchain)
            == (&cell.suite, &cell.target, &cell.library, &cell.toolchain)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KernelResources {
    pub name: String,
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
    pub lds_bytes: u32,
    /// For each lane.
    pub scratch_bytes: u32,
}

words! {
    Resource {
        Sgprs = "sgprs",
        Vgprs = "vgprs",
        Agprs = "agprs",
        SgprSpills = "sgpr_spills",
        VgprSpills = "vgpr_spills",
        LdsBytes = "lds_bytes",
        ScratchBytes = "scratch_bytes",
    }
}

impl Resource {
    pub fn of(self, kernel: &KernelResources) -> u32 {
        match self {
            Self::Sgprs => kernel.sgprs,
            Self::Vgprs => kernel.vgprs,
            Self::Agprs => kernel.agprs,
            Self::SgprSpills => kernel.sgpr_spills,
            Self::VgprSpills => kernel.vgpr_spills,
            Self::LdsBytes => kernel.lds_bytes,
            Self::ScratchBytes => kernel.scratch_bytes,
        }
    }
}

/// What tells one cell from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CellName {
    pub suite: String,
    pub case: String,
    pub target: String,
    pub library: String,
    pub toolchain: String,
    pub device: DeviceKind,
}

impl From<&Cell> for CellName {
    fn from(cell: &Cell) -> Self {
        let Cell { suite, case, target, library, toolchain, device, .. } = cell.clone();
        Self { suite, case, target, library, toolchain, device }
    }
}

impl fmt::Display for CellName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { suite, case, target, library, toolchain, device } = self;
        write!(f, "{} {case} on {target} ({toolchain}, {device})", suite_and_library(suite, library))
    }
}
