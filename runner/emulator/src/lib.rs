//! Executes AMD GPU machine code on the host, under a seeded wave schedule, with optional checks.

mod barrier;
mod checks;
mod compile;
mod dispatch;
mod emulator;
mod error;
mod execute;
mod finding;
mod hazards;
mod independent;
mod lanes;
mod launch;
mod memory;
mod module;
mod options;
mod position;
mod program;
mod random;
mod register_pool;
mod registers;
mod semantics;
mod simd;
mod wave;

pub use checks::{Footprint, Usage};
pub use emulator::{DeviceCache, Emulator, Running, Step};
pub use error::{Error, Refusal};
pub use execute::coverage::{MissingInstruction, missing_instructions, supports};
pub use execute::memory::{Edge, Format as TexelFormat, Geometry, Image, Number, Sampler};
pub use finding::{Finding, FindingKind, MemoryPlace, Related, Site};
pub use hazards::possible_hazards;
pub use options::{BackEnd, Checks, Launch, LaunchCall, Options};
pub use random::SplitMix;
