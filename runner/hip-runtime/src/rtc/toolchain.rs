//! Runs the compiler, and keeps what it made.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use gfxmatrix_exec_protocol::{ProblemKind, Settings, publish};
use gfxmatrix_isa::Target;
use tempfile::TempDir;

use crate::{report, settings};

/// The error is text for the program's log.
pub type Logged<T> = Result<T, String>;

pub struct Toolchain {
    pub settings: &'static Settings,
    pub target: Target,
    compiler: &'static Path,
    scratch: TempDir,
}

fn describe(error: io::Error) -> String {
    let message = format!("hiprtc cannot work: {error}");
    report::problem(ProblemKind::Internal, message.clone());
    message
}

impl Toolchain {
    pub fn new() -> Logged<Self> {
        let (settings, target) =
            settings::settings().zip(settings::target().ok()).ok_or("there is no device")?;
        let compiler = settings.compiler.as_deref().ok_or_else(|| {
            let message = "hiprtc needs clang and lld, and none was found; `gfxmatrix doctor` says more";
            report::problem(ProblemKind::UnsupportedCall, message.to_owned());
            message
        })?;
        Ok(Self { settings, target, compiler, scratch: TempDir::new().map_err(describe)? })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: &[u8]) -> Logged<PathBuf> {
        let path = self.scratch().join(name);
        publish(&path, contents).map(|()| path).map_err(describe)
    }

    /// Gives the output file's contents and the diagnostics.
    pub fn run<A: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = A>) -> Logged<(Vec<u8>, String)> {
        let output = self.scratch().join("output");
        let mut command = Command::new(self.compiler);
        let ran =
            command.args(arguments).arg("-o").arg(&output).stdin(Stdio::null()).output().map_err(describe)?;
        let log = String::from_utf8_lossy(&ran.stderr).into_owned();
        if ran.status.success() { Ok((fs::read(output).map_err(describe)?, log)) } else { Err(log) }
    }

    /// Gives what `make` gave for the same compiler and `inputs`. An entry starts with its own hash, so damage
    /// only costs a rebuild; and a cache that cannot be written only costs time.
    pub fn cached(&self, inputs: &[&[u8]], make: impl FnOnce() -> Logged<Vec<u8>>) -> Logged<Vec<u8>> {
        let file = fs::metadata(self.compiler).map_err(describe)?;
        let identity = format!("{:?} {} {:?}", self.compiler, file.len(), file.modified().ok());
        let mut key = blake3::Hasher::new();
        for input in inputs.iter().chain([&identity.as_bytes()]) {
            key.update(blake3::hash(input).as_bytes());
        }
        let path = self.settings.cache.join(format!("hiprtc-{}", key.finalize()));
        let entry = fs::read(&path).unwrap_or_default();
        let stored = entry.split_first_chunk::<{ blake3::OUT_LEN }>();
        if let Some((_, made)) = stored.filter(|(hash, made)| blake3::hash(made) == **hash) {
            return Ok(made.to_vec());
        }
        let made = make()?;
        let _ = publish(&path, &[blake3::hash(&made).as_bytes(), &made[..]].concat());
        Ok(made)
    }
}
