//! From configuration to a journal: config -> plan -> build -> schedule -> events.

mod build;
mod config;
mod doctor;
mod error;
mod findings;
mod globs;
mod init;
mod interrupt;
mod paths;
mod plan;
mod replay;
mod schedule;
mod selection;
mod shrink;
mod sources;
mod suggest;
mod trial;
mod worker;

pub use build::find_compiler;
pub use config::{ConfigError, Drivers, Matrix};
pub use doctor::{Diagnosis, diagnose};
pub use error::Error;
pub use init::init;
pub use interrupt::catch_interrupts;
pub use plan::{DeviceChoice, Plan};
pub use replay::{Replay, Stored};
pub use schedule::{Observer, RunOptions};
pub use selection::Selection;
pub use shrink::Shrunk;
pub use worker::{WORKER_COMMAND, serve};
