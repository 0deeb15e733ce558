//! Our own small files of state.

use std::path::Path;
use std::{fs, io};

use gfxmatrix_config::Error;
use gfxmatrix_results::publish_with;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    fs::read(path)
        .and_then(|text| serde_json::from_slice(&text).map_err(io::Error::from))
        .map_err(Error::io(path))
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    publish_with(path, false, |sink| Ok(serde_json::to_writer(sink, value)?)).map_err(Error::io(path))
}
