//! The command line: arguments, progress and exit codes.

mod arguments;
mod command_line;
mod commands;
mod devices;
mod exec;
mod fleet;
mod init;
mod inspect;
mod install;
mod output;
mod progress;
mod reference;
mod release;
mod reports;
mod run;
mod scene;

use std::process::ExitCode;

use clap::Parser;
use gfxmatrix_config::{Drivers, Error};
use gfxmatrix_results::{JournalError, Status};

const BAD_USAGE: u8 = 2;

/// Runs the program with these kinds of suite. `files` are what `init` writes.
pub fn main(drivers: Drivers, files: &[(&str, &str)]) -> ExitCode {
    let code = commands::dispatch(command_line::Command::parse(), drivers, files);
    ExitCode::from(code.inspect_err(output::error).unwrap_or_else(|error| match error {
        Error::Usage(_) | Error::Journal(JournalError::Occupied(_) | JournalError::NoRun(_)) => BAD_USAGE,
        _ => Status::Incomplete.exit_code(),
    }))
}
