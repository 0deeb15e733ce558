//! From `matrix.toml` to a checked plan, as plain data. It starts no process and writes nothing.

mod compiler;
mod document;
mod error;
pub mod globs;
mod matrix;
pub mod paths;
mod plan;
mod recipe;
mod rerun;
pub mod scene;
pub mod selection;
pub mod suggest;
pub mod template;
mod test_id;
mod values;

pub use compiler::{Compiler, GOOD_MAJOR, NoCompiler};
pub use document::Resolver;
pub use error::{Error, Result};
pub use matrix::*;
pub use plan::{DeviceChoice, Plan, Planned, Times, gate_policy_for};
pub use recipe::Recipe;
pub use rerun::plan_rerun;
pub use selection::Selection;
pub use test_id::TestId;
pub use values::parse_time;
