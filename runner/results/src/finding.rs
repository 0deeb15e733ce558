//! Findings as they are stored, and the rules that silence them.

use std::collections::HashMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FindingKind, Level};

/// The first occurrence of a fault at one place in the source, and how often it came back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub kind: FindingKind,
    pub level: Level,
    /// Empty for a finding at a HIP call, whose workgroup, wave and lane then mean nothing.
    pub kernel: String,
    /// Relative to the folder of `matrix.toml`, if it lies within.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The instruction's address in the code object.
    pub address: u64,
    pub workgroup: [u32; 3],
    pub wave: u32,
    pub lane: u32,
    pub buffer: Option<String>,
    pub offset: Option<i64>,
    pub count: u64,
    pub message: String,
    /// It may be harmless, so it is at most a warning.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_suspicion: bool,
}

impl Finding {
    /// What it counts as, if its check has this level.
    pub fn level_under(&self, check: Level) -> Level {
        check.max(if self.is_suspicion { Level::Warning } else { Level::Error })
    }

    /// `file:line`, or the address where the code has no line tables.
    pub fn location(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (Some(program), None) => format!("{program}+{:#x}", self.address),
            _ => format!("address {:#x}", self.address),
        }
    }

    /// Whether both are the same kind of fault at the same place in one kernel, in whichever buffers.
    pub fn is_repeat_of(&self, other: &Self) -> bool {
        self.fault() == other.fault()
    }

    fn fault(&self) -> Fault {
        (self.kind, self.kernel.clone(), self.file.clone(), self.line.ok_or(self.address), self.is_suspicion)
    }
}

/// The kind, the kernel, the file, the line or else the address, and whether it is a suspicion.
/// Kernels stay apart since suppressions name them.
type Fault = (FindingKind, String, Option<String>, Result<u32, u64>, bool);

/// Folds repeats into one list of findings, each in constant time. That list may only grow.
#[derive(Clone, Debug, Default)]
pub struct FindingIndex {
    places: HashMap<Fault, usize>,
    indexed: usize,
}

impl FindingIndex {
    /// Adds `found` to `findings`, or raises the count of the finding that it repeats.
    pub fn fold(&mut self, findings: &mut Vec<Finding>, found: Finding) {
        self.places
            .extend(findings.iter().enumerate().skip(self.indexed).map(|(at, known)| (known.fault(), at)));
        self.indexed = findings.len();
        match self.places.get(&found.fault()).and_then(|at| findings.get_mut(*at)) {
            Some(known) => known.count = known.count.saturating_add(found.count),
            None => findings.push(found),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}: {}", self.kind, self.location(), self.message)
    }
}

/// Each list holds alternatives, and an empty one matches everything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Suppression {
    pub kind: Vec<FindingKind>,
    pub kernel: Vec<String>,
    pub file: Vec<String>,
    pub reason: String,
    /// Where it is written, as `file:line`.
    pub origin: String,
}
