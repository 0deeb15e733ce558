//! Why a call to the emulator did not complete.

use gfxmatrix_isa::CodeObjectError;

use crate::Site;

/// What is wrong with a launch. HIP gives each its own error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The grid or the workgroup is empty, or too large for the device.
    Shape,
    /// The grid has more workgroups along one axis than the device can count.
    LargestGrid,
    /// The workgroup is larger than the kernel was compiled for.
    LaunchBounds,
    Other,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the emulator has no model of {0}")]
    UnsupportedTarget(String),
    #[error("the code object is for {built_for}, not {device}")]
    WrongTarget { built_for: String, device: String },
    #[error(transparent)]
    CodeObject(#[from] CodeObjectError),
    #[error("the code object has no kernel `{0}`")]
    NoSuchKernel(String),
    #[error("GFXMATRIX_BACK_END is `{0}`, and must be `adaptive`, `interpreter` or `eager`")]
    NoSuchBackEnd(String),
    #[error("cannot allocate {0} bytes of device memory")]
    OutOfMemory(u64),
    #[error("{bytes} bytes at {address:#x} are not within one live buffer")]
    InvalidAddress { address: u64, bytes: usize },
    #[error("{0:#x} is not the start of a buffer")]
    NotABuffer(u64),
    /// The real runtime would refuse this launch too.
    #[error("launch of `{kernel}` refused: {reason}")]
    Refused { kernel: String, cause: Refusal, reason: String },
    #[error("the emulator does not support {what}, at {site}")]
    Unsupported { what: String, site: Box<Site> },
    /// Hardware would fault here: a wild address, or an illegal instruction.
    #[error("{cause}, at {site}")]
    Fault { cause: String, site: Box<Site> },
    #[error("the kernel trapped at {site}")]
    Trap { site: Box<Site> },
    /// Proved never to end. The `livelock` findings say where the waves spin.
    #[error("kernel `{kernel}` can never end: {reason}")]
    Hang { kernel: String, reason: String },
    #[error("kernel `{kernel}` was still running after {limit} instructions")]
    InstructionLimit { kernel: String, limit: u64 },
}
