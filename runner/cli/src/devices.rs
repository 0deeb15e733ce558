//! `devices`.

use std::path::PathBuf;

use clap::Args;
use gfxmatrix_config::{Drivers, Result};
use gfxmatrix_engine::hardware::{Health, Inventory, ListedDevice, clear_devices};
use gfxmatrix_results::Status;
use itertools::Itertools;

use crate::arguments::optional_matrix;
use crate::output;

#[derive(Args)]
pub struct Arguments {
    /// The matrix whose [devices] and stacks apply [default: matrix.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// End the quarantine and the lease of these devices, or of all
    #[arg(long, value_name = "DEVICE", num_args = 0.., conflicts_with_all = ["matrix", "json"])]
    clear: Option<Vec<String>>,
}

pub fn run(Arguments { matrix, json, clear }: Arguments, drivers: Drivers) -> Result<Status> {
    if let Some(devices) = clear {
        let cleared = clear_devices(&devices)?.join("\n");
        output::line(if cleared.is_empty() { "No device is quarantined or leased." } else { &cleared })?;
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
            .map(|it| if it.is_empty() { "-" } else { it }.to_owned())
    };
    let heading = ["Device", "Model", "Arch", "Driver", "Runtime", "Health"].map(str::to_owned);
    let rows: Vec<_> = [heading].into_iter().chain(devices.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; 6]| {
        let cells = row.iter().enumerate().map(|(column, text)| format!("{text:0$}  ", width(column)));
        cells.collect::<String>().trim_end().to_owned()
    };
    let table =
        if devices.is_empty() { "No GPU was found.".to_owned() } else { rows.iter().map(line).join("\n") };
    let problems = problems.iter().map(|problem| format!("PROBLEM: {problem}"));
    [table].into_iter().chain(notes.iter().cloned()).chain(problems).join("\n")
}
