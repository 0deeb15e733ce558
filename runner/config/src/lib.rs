//! From `matrix.toml` to a checked plan, as plain data. It starts no process and writes nothing.

mod compiler;
mod document;
mod error;
mod globs;
mod matrix;
mod paths;
mod plan;
mod recipe;
mod rerun;
pub mod scene;
mod selection;
mod suggest;
mod template;
mod test_id;
mod values;

pub use compiler::{Compiler, GOOD_MAJOR, IN_ROCM, NoCompiler};
pub use document::Resolver;
pub use error::{Error, Result};
pub use globs::Globs;
pub use matrix::*;
pub use paths::{for_display, read_file, shorten};
pub use plan::{Plan, Planned, gate_policy_for};
pub use recipe::Recipe;
pub use rerun::plan_rerun;
pub use selection::{AXES, Selection, coordinates};
pub use suggest::advice;
pub use template::{Template, Values};
pub use test_id::TestId;
pub use values::parse_time;
