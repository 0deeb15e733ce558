//! The commands and flags for GPUs.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use gfxmatrix_matrix::hardware::Hunt;
use gfxmatrix_matrix::{Drivers, Error};
use gfxmatrix_results::Status;

#[derive(Subcommand)]
pub enum Command {}

#[derive(Args)]
#[allow(dead_code)]
pub struct HuntArguments {
    /// Repeat the cases, on all their devices, until one fails unexpectedly
    #[arg(long)]
    until_failure: bool,
    /// Repeat the cases, on all their devices, for this long, such as 2h
    #[arg(long = "for", value_name = "TIME", value_parser = Hunt::parse_duration)]
    duration: Option<Duration>,
}

impl From<HuntArguments> for Hunt {
    fn from(HuntArguments { until_failure, duration }: HuntArguments) -> Self {
        Self { until_failure, duration }
    }
}

#[derive(Args)]
#[allow(dead_code)]
pub struct DoctorArguments {
    /// Compare the emulator with this host's AMD GPUs on the instruction tests
    #[arg(long, conflicts_with = "file")]
    pub hardware: bool,
    /// Where --hardware writes what it found
    #[arg(long, value_name = "FILE", default_value = "gfxmatrix-hardware.json", requires = "hardware")]
    out: PathBuf,
}

#[allow(dead_code)]
pub fn doctor(_arguments: &DoctorArguments) -> Result<Vec<gfxmatrix_matrix::Diagnosis>, Error> {
    Err(Error::Usage("this version cannot use GPUs".to_owned()))
}

pub fn dispatch(command: Command, _drivers: Drivers) -> Result<Status, Error> {
    match command {}
}
