//! What came of one cell.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Evidence, Finding, Verdict};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub evidence: Evidence,
    /// Attempts that executed.
    pub runs: u32,
    pub failures: u32,
    pub seconds: f64,
    /// From the first of the gravest attempts.
    pub message: String,
    /// That attempt's seed.
    pub seed: Option<u64>,
    /// The wave instructions that it executed.
    pub instructions: Option<u64>,
    /// Folded across attempts.
    pub findings: Vec<Finding>,
    /// The suppressions that hid a finding, as indices into the policy's list.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub suppressed: BTreeSet<usize>,
    pub attempts: Vec<Attempts>,
    /// What a command had loaded, if it used HIP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loaded: Option<Loaded>,
    /// The file, within the run's folder, that holds what a command printed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    /// Of the attempt that `message` describes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    pub caption: String,
    /// In Base64.
    pub png: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loaded {
    /// Programs and shared libraries, with links resolved.
    pub libraries: Vec<String>,
    pub code_objects: Vec<LoadedCode>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadedCode {
    /// The file that held it. `None` for code that was built or read at run time.
    pub origin: Option<String>,
    pub target: String,
    pub digest: String,
}

/// Attempts that gave one verdict in one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempts {
    pub verdict: Verdict,
    pub count: u32,
    /// The seed of the first.
    pub seed: u64,
    pub host: String,
    pub device: String,
}

impl Outcome {
    /// An outcome for which nothing has run.
    pub fn new(verdict: Verdict, evidence: Evidence, message: impl Into<String>) -> Self {
        Self {
            verdict,
            evidence,
            runs: 0,
            failures: 0,
            seconds: 0.0,
            message: message.into(),
            seed: None,
            instructions: None,
            findings: Vec::new(),
            suppressed: BTreeSet::new(),
            attempts: Vec::new(),
            loaded: None,
            log: None,
            pictures: Vec::new(),
        }
    }

    /// The verdict of the attempt that `seed` and `message` describe. It is never `flaky`.
    pub fn shown_verdict(&self) -> Verdict {
        let shown = self.attempts.iter().find(|attempts| Some(attempts.seed) == self.seed);
        shown.map_or(self.verdict, |attempts| attempts.verdict)
    }
}
