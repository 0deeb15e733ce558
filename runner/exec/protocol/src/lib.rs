//! What the drop-in HIP runtime is told through the environment, and what it appends to the report.
//! Both ends come from one build, so none of this is a stored format.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use gfxmatrix_results::{Finding, FindingKind};
use serde::{Deserialize, Serialize};

/// Holds `Settings` as JSON.
pub const SETTINGS_VARIABLE: &str = "GFXMATRIX_HIP_SETTINGS";

/// Paths must be absolute, since the program may change its folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub target: String,
    /// The kinds of finding to look for.
    pub checks: Vec<FindingKind>,
    pub seed: u64,
    /// The most threads that one launch may use.
    pub jobs: usize,
    /// The file to which every process appends its events.
    pub report: PathBuf,
    /// The clang behind hiprtc.
    pub compiler: Option<PathBuf>,
    pub compiler_flags: Vec<String>,
    /// Where hiprtc keeps what it has compiled.
    pub cache: PathBuf,
}

/// One line of the report.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// Written before the kernel starts, so that it outlives a kill.
    Launch,
    /// Precedes a process's first launch of this kernel.
    Kernel(Launched),
    Finding(Finding),
    Problem(Problem),
    CodeObject(LoadedCode),
    Library(PathBuf),
    /// Follows a launch on the emulator.
    Executed {
        kernel: String,
        instructions: u64,
    },
    /// Precedes a process's first launch on this real GPU.
    Gpu(ObservedGpu),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObservedGpu {
    /// On the PCI bus.
    pub address: String,
    /// Only HIP states it.
    pub arch: String,
    /// The process had our drop-in runtime loaded.
    pub is_emulated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Launched {
    pub name: String,
    pub wave_size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LoadedCode {
    /// The program, library or file that held it. `None` for code built or read at run time.
    pub origin: Option<PathBuf>,
    pub target_id: String,
    /// Its BLAKE3 hash.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    /// A whole sentence, with the site if there is one.
    pub message: String,
    /// For a trap: the `shift` finding that it stands for, if the code was built with shift traps.
    pub shift: Option<Finding>,
}

/// In rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ProblemKind {
    /// A launch or an image was refused, as a real runtime would. The program got an error code.
    Refused,
    /// The program got `hipErrorNotSupported`.
    UnsupportedCall,
    /// The launch stopped there, and the program got `hipErrorNotSupported`.
    UnsupportedInstruction,
    /// A binary holds no code for the target.
    NoCode,
    /// This and the next two end the process.
    Trap,
    Fault,
    Hang,
    /// A fault in the runtime itself.
    Internal,
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Refused => "error",
            Self::UnsupportedCall | Self::UnsupportedInstruction | Self::NoCode => "unsupported",
            Self::Trap | Self::Fault => "crash",
            Self::Hang => "hang",
            Self::Internal => "internal error",
        })
    }
}

/// Puts a whole file in place at once, for caches that several processes and users share.
pub fn publish(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(contents)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
