//! What a run records about itself before it starts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Evidence, FindingKind, Level, Suppression};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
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
}

impl Header {
    pub fn target(&self, name: &str) -> Option<&TargetInfo> {
        self.targets.iter().find(|target| target.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub seed: u64,
    pub repeat: u32,
    pub checks: BTreeMap<FindingKind, Level>,
    pub suppressions: Vec<Suppression>,
}

impl Policy {
    pub fn level(&self, kind: FindingKind) -> Level {
        self.checks.get(&kind).copied().unwrap_or(Level::Error)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetInfo {
    pub name: String,
    pub family: String,
    pub wave_size: u32,
    pub required_evidence: Evidence,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
