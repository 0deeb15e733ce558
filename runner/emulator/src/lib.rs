//! Executes AMD GPU machine code on the host, under a seeded wave schedule, with optional checks.

mod arena;
mod emulator;
mod error;
mod finding;
mod memory;
mod options;

pub use emulator::Emulator;
pub use error::Error;
pub use finding::{Finding, FindingKind, MemoryPlace, Site};
pub use options::{Checks, Launch, Options};
