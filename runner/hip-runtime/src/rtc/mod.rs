//! Run-time compilation, on top of the chosen clang.

mod link;
mod options;
mod program;
mod toolchain;

pub use link::Link;
pub use program::{Program, Source};

use crate::status::Status;

/// `hiprtcResult`.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    InvalidInput = 3,
    InvalidProgram = 4,
    Compilation = 6,
    NameAfterCompilation = 8,
    NameBeforeCompilation = 9,
    UnknownName = 10,
    Internal = 11,
    Linking = 100,
}

/// A null pointer or an unknown handle.
impl From<Status> for Failure {
    fn from(_: Status) -> Self {
        Self::InvalidInput
    }
}
