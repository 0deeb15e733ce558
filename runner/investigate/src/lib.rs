//! Looks into one failure, one program or one machine: replay, shrink, bisect, exec and doctor.

pub mod bisect;
mod doctor;
pub mod exec;
mod hardware;
mod replay;
mod shrink;

pub use doctor::{Diagnosis, State, diagnose, judge};
pub use hardware::compare_with_emulator;
pub use replay::{Replay, Stored};
pub use shrink::{Shrunk, shrink};
