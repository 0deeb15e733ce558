//! `[profile.NAME]`: flags that are kept under a name.

use std::num::NonZero;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Node, Result};
use crate::selection::Selection;
use crate::values::{Count, Time, choose, readable};

/// Defaults for the flags of these names, which `--profile` takes.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Profile {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    pub selection: Selection,
    pub device: Option<DeviceChoice>,
    pub checks: Option<Checks>,
    pub repeat: Option<Count>,
    #[serde(rename = "for")]
    pub time: Option<Time>,
    pub fail_fast: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum DeviceChoice {
    /// A matching GPU, else the emulator.
    #[default]
    Auto,
    Emulator,
    /// Never falls back to the emulator, and raises every target's floor.
    Hardware,
    /// Each case twice: on the emulator, and on a matching GPU if there is one.
    Both,
    /// As `auto`, on a host that should have the GPUs: a case that suits one never falls back to the emulator.
    Gpu,
    /// As `both`, on such a host.
    GpuAndEmulator,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Checks {
    All,
    None,
}
readable!(for Checks, |node| flag_value(node, "set of checks"), {"enum": flag_values::<Self>()});
readable!(for DeviceChoice, |node| flag_value(node, "device"), {"enum": flag_values::<Self>()});

#[derive(clap::Args)]
pub struct Emulation {
    /// Fixes the wave schedules
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The emulator's checks
    #[arg(long, default_value = "all", ignore_case = true)]
    pub checks: Checks,
}

#[derive(clap::Args)]
pub struct Jobs {
    /// Builds or cases to run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZero<usize>>,
}

impl Jobs {
    pub fn count(&self) -> NonZero<usize> {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZero::<usize>::MIN)
    }
}

fn flag_values<T: ValueEnum>() -> Vec<String> {
    T::value_variants().iter().filter_map(T::to_possible_value).map(|it| it.get_name().to_owned()).collect()
}

fn flag_value<T: ValueEnum>(node: &Node, what: &str) -> Result<T> {
    T::from_str(choose(node, what, flag_values::<T>().iter())?, false).map_err(|it| node.error(it))
}
