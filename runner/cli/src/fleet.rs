//! The commands for fleets.

use clap::Subcommand;
use gfxmatrix_matrix::{Drivers, Error};
use gfxmatrix_results::Status;

#[derive(Subcommand)]
pub enum Command {}

pub fn dispatch(command: Command, _drivers: Drivers) -> Result<Status, Error> {
    match command {}
}
