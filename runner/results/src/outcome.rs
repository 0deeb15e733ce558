//! What came of one cell.

mod devices;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use devices::{DeviceUse, KernelRun, Rerun, Timing};

use crate::{Cause, DeviceKind, Evidence, Finding, Verdict};

const MOST_NOTES: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    pub loaded: Option<Box<Loaded>>,
    /// The file, within the run's folder, that holds what a command printed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    /// Of the attempt that `message` describes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
    /// Of the attempt that `message` describes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<KernelRun>,
    /// Where it ran, if not where the plan put it. A plan is the same on every host, whatever its GPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran_on: Option<DeviceKind>,
    /// Each GPU that had an attempt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceUse>,
    /// Its findings are among `findings`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun: Option<Rerun>,
    /// The folder, within the run's, that holds the work folder of the attempt that `message` describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<String>,
    /// The attempts went on for a time, and no failure ended them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed: bool,
    /// How the host's GPUs for this target fall short of its expected inventory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_devices: Option<String>,
    /// What a reader should know whatever the verdict, such as a call that the program had to do without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Set while the case has attempts or its diagnosis to come. The verdict is then `not-run`, unless it
    /// has already failed in a way that nothing declares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Checkpoint>,
}

/// Which attempts an unfinished outcome counts, so that a resumed run takes exactly the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Checkpoint {
    /// It counts all attempts with a lower number.
    pub next: u32,
    /// It counts these too, which ended before their turn.
    pub ahead: Vec<u32>,
    /// How long the hunt had gone on, in seconds.
    pub hunted: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Picture {
    pub caption: String,
    /// In Base64.
    pub png: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Loaded {
    /// Programs and shared libraries, with links resolved.
    pub libraries: Vec<String>,
    pub code_objects: Vec<LoadedCode>,
    /// The major version of HIP that each process had on the emulator.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hip_versions: Vec<u8>,
    /// For the digest of each program that hiprtc built on the emulator, whether it came from the cache.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hiprtc: BTreeMap<String, bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LoadedCode {
    /// The file that held it. `None` for code that was built or read at run time.
    pub origin: Option<String>,
    pub target: String,
    pub digest: String,
}

/// Attempts that gave one verdict in one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attempts {
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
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
            kernels: Vec::new(),
            ran_on: None,
            devices: Vec::new(),
            rerun: None,
            kept: None,
            timed: false,
            missing_devices: None,
            notes: Vec::new(),
            unfinished: None,
        }
    }

    /// Keeps each note once. Notes may differ from attempt to attempt, so only the first few are kept.
    pub fn note(&mut self, note: String) {
        if self.notes.len() < MOST_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The files and folders, within the run's folder, that it names.
    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.log.iter_mut().chain(&mut self.kept)
    }

    /// The verdict of the attempt that `seed` and `message` describe. It is never `flaky`.
    pub fn shown_verdict(&self) -> Verdict {
        // A retry on another device has the same seed.
        let tried = self.attempts.iter().filter(|attempts| Some(attempts.seed) == self.seed);
        let gravity = |verdict: &Verdict| (verdict.is_executed(), *verdict);
        tried.map(|attempts| attempts.verdict).max_by_key(gravity).unwrap_or(self.verdict)
    }
}
