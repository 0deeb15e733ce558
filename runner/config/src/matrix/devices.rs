//! `[devices]`: the GPUs that a host should have, and how they are used.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::{AnyTarget, Count, Patterns, Time};

/// How GPUs are used.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceSettings {
    /// For a runtime to answer, and again for a reset to end or a killed process to go away.
    pub probe_timeout: Time,
    /// How long another runner may keep a device from us.
    pub lease_timeout: Time,
    /// How many other GPUs to try after a hang or a crash.
    pub retries: Count<0, 16>,
    pub expect: Vec<ExpectedGpus>,
}

/// GPUs that a host must have.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct ExpectedGpus {
    /// Without any, it holds for every host.
    #[serde(default)]
    pub host: Patterns,
    pub target: AnyTarget,
    pub count: Count<1, 1024>,
}

impl Default for DeviceSettings {
    fn default() -> Self {
        let [probe_timeout, lease_timeout] = [60, 3600].map(Duration::from_secs).map(Time);
        Self { probe_timeout, lease_timeout, retries: Count(1), expect: Vec::new() }
    }
}
