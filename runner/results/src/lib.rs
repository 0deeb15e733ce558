//! Verdicts, evidence, and the stored formats of a run: its journal and `results.json`.

mod cell;
mod expectation;
mod finding;
mod header;
mod journal;
mod outcome;
mod rate;
mod run;
mod vocabulary;

pub use cell::*;
pub use expectation::Expectation;
pub use finding::{Finding, Suppression};
pub use header::*;
pub use journal::*;
pub use outcome::*;
pub use rate::Rate;
pub use run::{CaseResult, Gap, Run, Status};
pub use vocabulary::{DeviceKind, Evidence, FindingKind, Level, Verdict};

/// The version of the journal and of `results.json`.
pub const FORMAT: u32 = 1;
