//! Runs a plan: one queue of builds and attempts, on the emulator or on leased GPUs, into one journal.

mod attempt;
mod builds;
pub mod changes;
pub mod hardware;
mod host;
pub mod ledger;
mod observer;
mod origin;
mod queue;
mod run;
pub mod runners;
mod series;
pub mod share;
mod trial;
pub mod worker;

pub use attempt::{Attempt, Attempts, Round};
pub use builds::build;
pub use host::write_build_log;
pub use observer::{Observer, Silent};
pub use origin::moved_libraries;
pub use run::{RunOptions, open_ledger, run};
pub use series::findings::suppresses;
pub use series::{Unfinished, attempt_seed};
pub use share::Share;
pub use trial::{Trial, one_attempt, run_alone};
