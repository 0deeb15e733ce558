//! Verdicts, evidence, and the stored formats of a run; and what follows from runs: gate, comparison, trends.

mod cell;
pub mod compare;
mod event;
mod expectation;
mod finding;
pub mod gate;
mod header;
mod journal;
mod json;
mod outcome;
mod policy;
mod publish;
mod rate;
mod redact;
mod run;
mod scope;
mod shell;
mod statistics;
pub mod trend;
mod vocabulary;

pub use cell::*;
pub use event::Event;
pub use expectation::*;
pub use finding::*;
pub use header::*;
pub use journal::*;
pub use json::results_schema;
pub use outcome::*;
pub use policy::GatePolicy;
pub use publish::{publish, publish_with};
pub use rate::*;
pub use redact::{redact, redact_bytes};
pub use run::*;
pub use shell::shell_word;
pub use vocabulary::*;

/// The version of the journal and of `results.json`.
pub const FORMAT: u32 = 1;
