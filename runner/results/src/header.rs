//! What a run records about itself before it starts.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Evidence, FindingKind, GatePolicy, Level, Suppression};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Header {
    /// The same in each copy of the run, also after it is resumed. A merged run has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The version of gfxmatrix.
    pub version: String,
    /// How it was called: `gfxmatrix`, or a path.
    pub program: String,
    /// RFC 3339, in UTC.
    pub started: String,
    pub host: String,
    pub sources: Sources,
    /// The globs given for each axis. Empty if the run covers the whole matrix.
    pub selection: BTreeMap<String, Vec<String>>,
    pub policy: Policy,
    pub targets: Vec<TargetInfo>,
    pub toolchains: Vec<ToolchainInfo>,
    /// Doubts about the configuration that do not stop a run.
    pub warnings: Vec<String>,
    /// What `gate` demands of this run.
    #[serde(skip_serializing_if = "GatePolicy::is_empty")]
    pub gate: GatePolicy,
    /// Set if the run holds only a share of its plan. A merged run holds all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Set if it holds only what went wrong in the run in this folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun_of: Option<String>,
    /// The runs that were merged into this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<MergedRun>,
    /// The digest of the bundle that it ran from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundle: Option<String>,
}

/// One of `count` shares of a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// If there are any, only the cells of these targets were shared out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Set if the shares were balanced by time: a digest of what went to which.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub balance: Option<String>,
}

impl Shard {
    /// Whether this target's cells were among those shared out.
    pub fn covers(&self, target: &str) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|name| name == target)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shard {}/{}", self.index, self.count)?;
        if self.targets.is_empty() { Ok(()) } else { write!(f, " of {}", self.targets.join(", ")) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MergedRun {
    /// Its folder, as `merge` was given it.
    pub run: String,
    pub host: String,
    pub started: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

impl Header {
    /// Whether the run set out to cover the whole matrix: it is not filtered, a shard or a rerun.
    pub fn is_whole(&self) -> bool {
        self.selection.is_empty() && self.shard.is_none() && self.rerun_of.is_none()
    }

    pub fn target(&self, name: &str) -> Option<&TargetInfo> {
        self.targets.iter().find(|target| target.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sources {
    /// The absolute path of `matrix.toml`.
    pub matrix: String,
    /// The same file as the command line named it.
    pub matrix_argument: String,
    /// The git commit, if the matrix lies in a repository.
    pub revision: Option<String>,
    /// Whether that repository had changes that were not committed.
    pub edited: bool,
    /// The digest of each configuration and data file. Each build lists its own sources.
    pub files: BTreeMap<String, String>,
    /// For a run of a bundle: the folder into which its matrix was unpacked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unpacked: Option<String>,
}

impl Sources {
    /// The folder that the names of source files are relative to.
    pub fn root(&self) -> &Path {
        self.unpacked.as_ref().map(Path::new).or(Path::new(&self.matrix).parent()).unwrap_or(Path::new(""))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Policy {
    pub seed: u64,
    pub repeat: u32,
    #[serde(skip_serializing_if = "Hunt::is_off")]
    pub hunt: Hunt,
    pub checks: BTreeMap<FindingKind, Level>,
    pub suppressions: Vec<Suppression>,
}

/// Repeats with no fixed count. The default is no hunt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Hunt {
    /// The first failure that no `[[expect]]` foresaw ends the run.
    pub until_failure: bool,
    /// For all cases together.
    pub milliseconds: Option<u64>,
}

impl Hunt {
    pub fn is_off(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for Policy {
    fn default() -> Self {
        let checks = FindingKind::ALL.iter().map(|kind| (*kind, kind.default_level())).collect();
        Self { seed: 0, repeat: 0, hunt: Hunt::default(), checks, suppressions: Vec::new() }
    }
}

impl Policy {
    /// A stored run names every check that its release had.
    pub fn level(&self, kind: FindingKind) -> Level {
        self.checks.get(&kind).copied().unwrap_or(Level::Off)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TargetInfo {
    pub name: String,
    pub family: String,
    pub wave_size: u32,
    pub required_evidence: Evidence,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolchainInfo {
    pub name: String,
    pub compiler: String,
    pub version: String,
    pub flags: Vec<String>,
    /// A stack's ROCm folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launcher: Vec<String>,
}
