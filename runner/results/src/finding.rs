//! Findings as they are stored, and the rules that silence them.

use std::collections::{BTreeSet, HashMap};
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
    /// The kernel's name demangled and shortened, if that changes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub short_kernel: Option<String>,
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
    /// The calls that lead to it, innermost first. A kernel's needs line tables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
}

/// Other code that has a part in a fault: the other side of a race, or the call that made a buffer or a launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Related {
    /// Such as "the write by wave 1 of workgroup 0".
    pub what: String,
    pub stack: Vec<Frame>,
}

/// One function of a call stack, and the place that it has reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Frame {
    /// Demangled and shortened. Empty if it is not known.
    pub function: String,
    /// For host code without line tables, the program or library.
    pub file: String,
    pub line: Option<u32>,
    /// Counts bytes from 1.
    pub column: Option<u32>,
    /// Within the program or library, if there is no line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
    /// The source line, for the first three frames and the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// `file` is only what the compiler called the source: there was no such file where the code ran.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_missing: bool,
}

impl Finding {
    /// One occurrence at the first frame of `stack`, in no kernel.
    pub fn new(kind: FindingKind, stack: Vec<Frame>, message: String) -> Self {
        let first = stack.first();
        Self {
            kind,
            level: kind.default_level(),
            kernel: String::new(),
            short_kernel: None,
            file: first.map(|frame| frame.file.clone()),
            line: first.and_then(|frame| frame.line),
            address: first.and_then(|frame| frame.address).unwrap_or(0),
            workgroup: [0; 3],
            wave: 0,
            lane: 0,
            buffer: None,
            offset: None,
            count: 1,
            message,
            is_suspicion: false,
            stack,
            related: Vec::new(),
        }
    }

    /// The kernel's name for people.
    pub fn kernel_name(&self) -> &str {
        self.short_kernel.as_ref().unwrap_or(&self.kernel)
    }

    /// Those of all its stacks.
    pub fn frames_mut(&mut self) -> impl Iterator<Item = &mut Frame> {
        self.stack.iter_mut().chain(self.related.iter_mut().flat_map(|related| &mut related.stack))
    }

    pub fn rename_files(&mut self, rename: impl Fn(&str) -> String) {
        self.file = self.file.as_deref().map(&rename);
        self.frames_mut().for_each(|frame| frame.file = rename(&frame.file));
    }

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

    fn fault(&self) -> Fault {
        // Host stacks stay out: one checking wrapper would give a finding for each of its callers.
        let inlined = self.stack.iter().filter(|_| !self.kernel.is_empty());
        let lines = inlined.map(|frame| (frame.line, frame.file.clone())).collect();
        let place = self.line.ok_or(self.address);
        (self.kind, self.kernel.clone(), self.file.clone(), place, lines, self.is_suspicion)
    }
}

/// The kind, the kernel, the file, the line or else the address, the lines of the inlined calls, and whether it is a
/// suspicion. Kernels stay apart since suppressions name them.
type Fault = (FindingKind, String, Option<String>, Result<u32, u64>, BTreeSet<(Option<u32>, String)>, bool);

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
