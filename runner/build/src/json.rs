//! Our own small files of state.

use std::fs;
use std::path::Path;

use gfxmatrix_config::{Error, Result};
use gfxmatrix_results::publish_with;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    fs::read(path).and_then(|text| Ok(serde_json::from_slice(&text)?)).map_err(Error::io(path))
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    publish_with(path, false, |sink| Ok(serde_json::to_writer(sink, value)?)).map_err(Error::io(path))
}
