//! Runs unmodified HIP programs on the emulator, and reads back what happened.
//!
//! Unpack the `Runtime`, start a command with its `environment`, then read the `Report`.

mod allocators;
pub mod diagnosis;
mod endings;
mod exports;
mod inspect;
mod outdated;
mod report;
mod runtime;
mod tools;
mod unwatched;
mod verdict;

use std::io;
use std::path::{Path, PathBuf};

pub use endings::is_fault;
pub use gfxmatrix_exec_protocol::{
    Ending, Event, HIP_VERSIONS, Launched, LoadedCode, MARKER_VARIABLE, ObservedGpu, PipeReader, Problem,
    ProblemKind, Settings, VERSION_VARIABLE, compiling_lock, pipe_writes,
};
pub use inspect::{Inspection, TargetCode};
pub use outdated::{Programs, parse_dependencies, paths_in_ninja_log};
pub use report::Report;
pub use runtime::Runtime;
pub use tools::{InstalledTools, Tools, headers_version};
pub use unwatched::Unwatched;
pub use verdict::Ruling;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: gfxmatrix_isa::BundleError },
    #[error(transparent)]
    SplitOff(#[from] gfxmatrix_isa::KpackError),
    #[error("the dynamic loader cannot use the folder {}, since its name has a `:`, `;` or `$`", .0.display())]
    UnusableFolder(PathBuf),
    #[error("the emulator has no model of {0}")]
    UnsupportedTarget(String),
    #[error("a path or flag for the HIP runtime is not valid UTF-8")]
    NotText,
    #[error("this program was built without the HIP runtime; build it with Cargo")]
    NotEmbedded,
}

impl Error {
    fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
