//! `[gate]` and `[history]`: what a release must meet, and where runs are remembered.

use super::document::{Node, Result};

pub(crate) struct GateSettings;

pub(super) fn read(_top: Node) -> Result<GateSettings> {
    Ok(GateSettings)
}
