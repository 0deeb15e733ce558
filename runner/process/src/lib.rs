//! Worker processes. Compilers and cases run in them, so that a hang or a crash costs one piece of work.
//!
//! A worker is this program, started again with a socket as its standard input, over which it answers one
//! JSON request at a time. It is a subreaper, so even a descendant that calls `setsid` stays its own. When
//! the socket closes, it kills them all and exits. That one path serves a timeout, Ctrl-C and a killed runner.

mod capture;
mod client;
mod compiling;
mod echo;
mod foreground;
pub mod interrupt;
mod leftovers;
mod linux;
mod search;
mod server;
mod supervise;
mod transcript;

pub use client::{Lost, WORKER_COMMAND, Worker, query};
pub use echo::{echo, echo_to};
pub use foreground::Foreground;
pub use search::Patterns;
pub use server::serve;
pub use supervise::{Command, Environment, Exit, Invocation, Ran, Watch};
pub use transcript::{OutsideFailure, Progress, TestRun};
