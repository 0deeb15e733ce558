//! What the drop-in HIP runtime is told through the environment, and what it appends to the report.
//! Both ends come from one build, so none of this is a stored format.

mod pieces;

use std::fmt;
use std::ops::RangeInclusive;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use gfxmatrix_results::{Finding, FindingKind};
use serde::{Deserialize, Serialize};

pub use pieces::{PipeReader, pipe_writes};

/// Holds `Settings` as JSON.
pub const SETTINGS_VARIABLE: &str = "GFXMATRIX_HIP_SETTINGS";
/// Holds the report's path. The audit libraries hand it on to a process whose environment was cleared.
pub const REPORT_VARIABLE: &str = "GFXMATRIX_LAUNCH_REPORT";
/// Holds the major version of HIP that the user has chosen, if any.
pub const VERSION_VARIABLE: &str = "GFXMATRIX_HIP_VERSION";
/// Holds an argument by which the audit libraries know the test programs that a wrapper starts.
pub const MARKER_VARIABLE: &str = "GFXMATRIX_TEST_ARGUMENT";
/// The major versions that the runtime follows.
pub const HIP_VERSIONS: RangeInclusive<u8> = 5..=7;

/// Paths must be absolute, since the program may change its folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub target: String,
    /// The kinds of finding to look for.
    pub checks: Vec<FindingKind>,
    pub seed: u64,
    /// How many GPUs each process sees.
    pub devices: usize,
    /// The most threads that one launch may use.
    pub jobs: usize,
    /// The file to which every process appends its events.
    pub report: PathBuf,
    /// The file to which every process appends a line for each call.
    pub trace: Option<PathBuf>,
    /// The clang behind hiprtc.
    pub compiler: Option<PathBuf>,
    pub compiler_flags: Vec<String>,
    /// Where hiprtc keeps what it has compiled.
    pub cache: PathBuf,
}

/// hiprtc holds a shared lock on this file while it compiles, so that time limits can leave that time out.
pub fn compiling_lock(report: &Path) -> PathBuf {
    report.with_extension("compiling")
}

/// One line of the report.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// Written when the kernel is queued, so that it outlives a kill.
    Launch,
    /// Precedes a process's first launch of this kernel.
    Kernel(Launched),
    Finding(Finding),
    /// One that shows only after the gtest test of this name, which caused it.
    LateFinding(String, Finding),
    Problem(Problem),
    CodeObject(LoadedCode),
    /// hiprtc has built the program with this digest, or has found it in the cache.
    Compiled {
        digest: String,
        cached: bool,
    },
    Library(PathBuf),
    /// A process has used this program, library or code object, which is not the system's.
    Used(PathBuf),
    /// The major version that a process has from now on.
    HipVersion(u8),
    /// Follows a launch on the emulator.
    Executed {
        kernel: String,
        instructions: u64,
    },
    /// Precedes a process's first launch on this real GPU.
    Gpu(ObservedGpu),
    /// A sentence that names a HIP or hiprtc call, and the error that it returned.
    FailedCall(String),
    /// The program has been given the error of this many `UnseenRefusal`s with this message.
    RefusalSeen {
        message: String,
        count: u64,
    },
    /// One process is about to send a signal to another. `process` is 0 for a group.
    Sent {
        process: u32,
        signal: i32,
    },
    /// This process has been given the argument in `MARKER_VARIABLE`.
    TestProgram(u32),
    Ended(Ending),
    /// If the process now fails, that may be for want of a program: it could not start one, or it starts one whose
    /// complaints nobody hears. A later event takes the place of an earlier one.
    Doubt {
        process: u32,
        holds: bool,
    },
}

impl Event {
    /// For a process that its parent never waited for, if a signal ended it. `status` is what `wait` gave.
    pub fn of_orphan(process: i32, status: i32) -> Option<Self> {
        let signal = ExitStatus::from_raw(status).signal()?;
        Some(Self::Ended(Ending { process: process.unsigned_abs(), signal, ..Ending::default() }))
    }

    /// It holds for the rest of its process, and not for one test.
    pub fn tells_what_is_loaded(&self) -> bool {
        matches!(
            self,
            Self::Library(_)
                | Self::Used(_)
                | Self::Compiled { .. }
                | Self::CodeObject(_)
                | Self::Kernel(_)
                | Self::Gpu(_)
                | Self::HipVersion(_)
        )
    }
}

/// A child process that ended with anything but exit code 0.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ending {
    /// 0 if it is not known.
    pub process: u32,
    /// 0 if it exited.
    pub signal: i32,
    /// 0 if a signal ended it.
    pub code: i32,
    pub parent: u32,
    /// Empty if it is not known.
    pub parent_name: String,
    /// gtest started it to run the statement of a death test.
    pub is_death_test: bool,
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
    /// The id of the process that had it, or 0.
    pub process: u32,
}

impl Problem {
    pub fn new(kind: ProblemKind, message: String, process: u32) -> Self {
        Self { kind, message, process }
    }
}

/// In rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ProblemKind {
    /// A launch or an image was refused, as a real runtime would. The program got an error code.
    Refused,
    /// The program got `hipErrorNotSupported`.
    UnsupportedCall,
    /// A binary that the program loaded holds no code for the target.
    NoCode,
    /// A launch never ended, or a process that uses HIP was still at work after the command.
    Unfinished,
    /// A launch did not run to its end, or a process gave up, for lack of code, an instruction or a call.
    Unsupported,
    /// A process used HIP outside the emulator and its checks, or was killed at rest after the command.
    Escaped,
    /// A launch was refused, and no call has given the program that error.
    UnseenRefusal,
    /// A death test's child crashed, in a gtest program that went on to fail.
    UnconfirmedDeath,
    /// A launch ran out of instructions.
    Timeout,
    /// A child process died of a fault in host code.
    ChildCrash,
    Trap,
    Fault,
    Hang,
    /// A fault in the runtime itself.
    Internal,
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Refused | Self::UnseenRefusal => "error",
            Self::UnsupportedCall | Self::NoCode | Self::Unsupported => "unsupported",
            Self::Escaped => "unchecked",
            Self::Unfinished | Self::Timeout => "timeout",
            Self::UnconfirmedDeath | Self::ChildCrash | Self::Trap | Self::Fault => "crash",
            Self::Hang => "hang",
            Self::Internal => "internal error",
        })
    }
}
