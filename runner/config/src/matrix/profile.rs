//! `[profile.NAME]`: flags that are kept under a name.

use clap::ValueEnum;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::plan::DeviceChoice;
use crate::selection::Selection;
use crate::values::{Count, Time, choose, readable};

const CHECKS: [&str; 2] = ["all", "none"];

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

#[derive(Clone, Copy)]
pub struct Checks(pub bool);
readable!(for Checks, |node| Ok(Checks(choose(node, "set of checks", &CHECKS)? == "all")), {"enum": CHECKS});

fn device_names() -> Vec<String> {
    let values = DeviceChoice::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    values.map(|it| it.get_name().to_owned()).collect()
}

readable!(for DeviceChoice, |node| {
    let names = device_names();
    DeviceChoice::from_str(choose(node, "device", &names.iter().collect_vec())?, false).map_err(|it| node.error(it))
}, {"enum": device_names()});
