//! Black-box tests of the command line.

mod builds;
mod bundled;
mod checks;
mod configuration;
mod exec;
mod expectations;
mod processes;
mod project;
mod runs;
mod stored;
