//! `[slurm]`: what each batch job asks for.

use super::document::{Node, Result};

pub(crate) struct SlurmSettings;

pub(super) fn read(_top: Node) -> Result<SlurmSettings> {
    Ok(SlurmSettings)
}
