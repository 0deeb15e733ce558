//! `[devices]`: the GPUs that a host should have, and how they are used.

use super::document::{Node, Result};

pub(crate) struct DeviceSettings;

pub(super) fn read(_top: Node) -> Result<DeviceSettings> {
    Ok(DeviceSettings)
}
