//! Device errors, sorted by the verdict that they lead to.

use gfxmatrix_emulator::{Error, Site};

#[derive(Clone, Debug, thiserror::Error)]
pub enum DeviceError {
    /// No code or no emulation for this target.
    #[error("{0}")]
    Unsupported(String),
    /// The device refused a launch, a copy or a code object.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Fault(String),
    #[error("the kernel trapped at {0}")]
    Trap(Box<Site>),
    /// Proved never to end.
    #[error("{0}")]
    Hang(String),
    /// Ran out of instructions.
    #[error("{0}")]
    Timeout(String),
    /// The machine's fault, not the case's.
    #[error("{0}")]
    Infrastructure(String),
}

impl From<Error> for DeviceError {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::UnsupportedTarget(_) | Error::WrongTarget { .. } | Error::Unsupported { .. } => {
                Self::Unsupported(message)
            }
            Error::CodeObject(_)
            | Error::NoSuchKernel(_)
            | Error::InvalidAddress { .. }
            | Error::NotABuffer(_)
            | Error::Refused { .. } => Self::Refused(message),
            Error::OutOfMemory(_) | Error::NoSuchBackEnd(_) => Self::Infrastructure(message),
            Error::Fault { .. } => Self::Fault(message),
            Error::Trap { site } => Self::Trap(site),
            Error::Hang { .. } => Self::Hang(message),
            Error::InstructionLimit { .. } => Self::Timeout(message),
        }
    }
}
