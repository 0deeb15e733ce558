//! Looks into one failure or one machine: replay, shrink, bisect and doctor.

pub mod bisect;
mod doctor;
mod hardware;
mod replay;
mod shrink;

pub use doctor::{Diagnosis, State, diagnose, judge};
pub use hardware::compare_with_emulator;
pub use replay::{Replay, Stored};
pub use shrink::{Shrunk, shrink};
