//! What a suite's host driver offers the runner.

mod parameters;

use std::path::Path;

use gfxmatrix_device::{Device, DeviceError, Module};

pub use parameters::{ParameterError, Parameters, Value};

/// The host side of one `kind` of suite.
pub trait Driver: Sync {
    /// The value of `kind` in `suite.toml`.
    fn kind(&self) -> &'static str;

    /// Checks one case's parameters. It is cheap, since planning calls it for every case.
    /// Paths are relative to `folder`, which holds `suite.toml`.
    fn case(&self, parameters: &Parameters, folder: &Path) -> Result<Box<dyn Case>, ParameterError>;
}

pub trait Case {
    /// Runs the kernels in `module` and holds their output against the oracle. May be called many times.
    fn run(&self, device: &mut dyn Device, module: Module) -> Result<(), Failure>;

    /// As `run`, but a failure may add pictures of what went wrong.
    fn run_and_show(
        &self,
        device: &mut dyn Device,
        module: Module,
        _pictures: &mut Vec<Picture>,
    ) -> Result<(), Failure> {
        self.run(device, module)
    }

    /// How large the case is, for people: "42 triangles".
    fn size(&self) -> String;

    /// Strictly smaller cases to try while shrinking, the boldest cut first.
    fn smaller(&self) -> Vec<Parameters>;
}

/// Shown with a failure in the HTML report. It is stored with the result, so keep it to a few KiB.
pub struct Picture {
    pub caption: String,
    pub png: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The oracle disagrees.
    #[error("{0}")]
    Wrong(String),
    /// The case does not apply to this device.
    #[error("{0}")]
    Skip(String),
    #[error(transparent)]
    Device(#[from] DeviceError),
}
