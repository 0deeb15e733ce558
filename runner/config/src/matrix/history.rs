//! `[history]`: where runs are remembered.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::{Count, Name, Time, readable};

/// Where runs are remembered. With this table, each run is added.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct HistorySettings {
    pub(super) file: Option<Name>,
    /// How many runs to keep.
    pub keep: Option<Count>,
    pub max_age: Option<Age>,
}

#[derive(Clone, Copy)]
pub struct Age(pub Duration);
// A bare `90` is seconds and `"3M"` minutes, which would empty the history with each run.
readable!(for Age, |node| match node.read()? {
    Time(age) if age >= Duration::from_hours(24) => Ok(Age(age)),
    _ => Err(node.out_of_range("must be at least a day").help(r#"write `"90d"`"#)),
}, as Time);
