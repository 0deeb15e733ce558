//! The commands and flags for GPUs.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use gfxmatrix_config::{Drivers, Error};
use gfxmatrix_engine::hardware::{Health, Inventory, ListedDevice, clear_devices};
use gfxmatrix_investigate::{Diagnosis, compare_with_emulator};
use gfxmatrix_results::{Hunt, Status};

use crate::arguments::optional_matrix;
use crate::output;

#[derive(Subcommand)]
pub enum Command {
    /// List this host's GPUs, and probe those that are free
    #[command(
        after_help = "The exit code is 3 if a device is sick, or one that [devices] expects is missing."
    )]
    Devices {
        /// The matrix whose [devices] and stacks apply [default: matrix.toml, if there is one]
        #[arg(long, value_name = "FILE")]
        matrix: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// End the quarantine and the lease of these devices, or of all
        #[arg(long, value_name = "DEVICE", num_args = 0.., conflicts_with_all = ["matrix", "json"])]
        clear: Option<Vec<String>>,
    },
}

#[derive(Args)]
pub struct HuntArguments {
    /// Repeat the cases, on all their devices, until one fails unexpectedly
    #[arg(long)]
    until_failure: bool,
    /// Repeat the cases, on all their devices, for this long, such as 2h
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
}

impl From<HuntArguments> for Hunt {
    fn from(HuntArguments { until_failure, duration }: HuntArguments) -> Self {
        let milliseconds = duration.map(|time| u64::try_from(time.as_millis()).unwrap_or(u64::MAX));
        Self { until_failure, milliseconds }
    }
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    gfxmatrix_config::parse_time(text).ok_or("write a time above zero, such as 90s, 20m or 2h")
}

#[derive(Args)]
pub struct DoctorArguments {
    /// Compare the emulator with this host's AMD GPUs on the instruction tests
    #[arg(long, conflicts_with = "file")]
    pub hardware: bool,
    /// Where --hardware writes what it found
    #[arg(long, value_name = "FILE", default_value = "gfxmatrix-hardware.json", requires = "hardware")]
    out: PathBuf,
    /// How many random programs --hardware adds to the written ones
    #[arg(long, value_name = "N", default_value_t = 40, requires = "hardware", value_parser = clap::value_parser!(u64).range(..=100_000))]
    programs: u64,
}

pub fn doctor(arguments: &DoctorArguments) -> Result<Vec<Diagnosis>, Error> {
    compare_with_emulator(arguments.programs, &arguments.out)
}

pub fn dispatch(
    Command::Devices { matrix, json, clear }: Command,
    drivers: Drivers,
) -> Result<Status, Error> {
    if let Some(devices) = clear {
        let cleared = clear_devices(&devices)?;
        output::line(if cleared.is_empty() {
            "No device is quarantined or leased.".into()
        } else {
            cleared.join("\n")
        })?;
        return Ok(Status::Passed);
    }
    let inventory = Inventory::take(optional_matrix(matrix.as_deref(), drivers)?.as_ref())?;
    output::line(if json { format!("{:#}", serde_json::json!(inventory)) } else { describe(&inventory) })?;
    Ok(if inventory.is_sound() { Status::Passed } else { Status::Incomplete })
}

fn describe(Inventory { devices, notes, problems }: &Inventory) -> String {
    let row = |ListedDevice { device, model, arch, driver, runtime, health, cause, .. }: &ListedDevice| {
        let health = match (health, cause.as_deref().unwrap_or_default()) {
            (Health::Ok, _) => "ok".to_owned(),
            (Health::Leased, holder) => holder.to_owned(),
            (Health::Sick, cause) => format!("SICK: {cause}"),
            (Health::Unavailable, cause) => format!("unavailable: {cause}"),
        };
        [device, model, arch, driver, runtime, &health]
            .map(|text| if text.is_empty() { "-".into() } else { text.clone() })
    };
    let heading = ["Device", "Model", "Arch", "Driver", "Runtime", "Health"].map(str::to_owned);
    let rows: Vec<_> = [heading].into_iter().chain(devices.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; 6]| {
        let cells = row.iter().enumerate().map(|(column, text)| format!("{text:0$}  ", width(column)));
        cells.collect::<String>().trim_end().to_owned()
    };
    let table = if devices.is_empty() {
        vec!["No GPU was found.".to_owned()]
    } else {
        rows.iter().map(line).collect()
    };
    let problems = problems.iter().map(|problem| format!("PROBLEM: {problem}"));
    table.into_iter().chain(notes.iter().cloned()).chain(problems).collect::<Vec<_>>().join("\n")
}
