//! Runs the compiler, and keeps what it made.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gfxmatrix_exec_protocol::{Event, ProblemKind, Settings, compiling_lock};
use gfxmatrix_isa::Target;
use gfxmatrix_results::publish;
use tempfile::TempDir;

use crate::{report, settings};

/// The error is text for the program's log.
pub type Logged<T> = Result<T, String>;

pub struct Toolchain {
    pub settings: &'static Settings,
    pub target: Target,
    compiler: &'static Path,
    scratch: TempDir,
    /// A program counts once, however many passes of the compiler it takes.
    is_counted: Cell<bool>,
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
        Ok(Self {
            settings,
            target,
            compiler,
            scratch: TempDir::new().map_err(describe)?,
            is_counted: false.into(),
        })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: &[u8]) -> Logged<PathBuf> {
        let path = self.scratch().join(name);
        publish(&path, contents).map(|()| path).map_err(describe)
    }

    /// Gives the output file's contents.
    pub fn run(&self, arguments: &[OsString]) -> Logged<Vec<u8>> {
        let job = Job::open(&self.scratch().join("job")).map_err(describe)?;
        let _compiling = self.note_compiling();
        Ok(job.finish(self.compiler, arguments)?.0)
    }

    /// Gives what `keep` made of the output and the diagnostics, for the same compiler and `inputs`.
    /// An entry starts with its own hash, so damage only costs a rebuild; and a cache that cannot be written
    /// only costs time.
    pub fn run_cached(
        &self,
        inputs: &[&[u8]],
        arguments: &[OsString],
        keep: impl FnOnce(Vec<u8>, String) -> Vec<u8>,
    ) -> Logged<Vec<u8>> {
        let file = fs::metadata(self.compiler).map_err(describe)?;
        let identity = format!("{:?} {} {:?}", self.compiler, file.len(), file.modified().ok());
        let mut key = blake3::Hasher::new();
        for input in inputs.iter().chain([&identity.as_bytes()]) {
            key.update(blake3::hash(input).as_bytes());
        }
        let (cache, key) = (&self.settings.cache, key.finalize().to_hex());
        let path = cache.join(format!("hiprtc-{key}"));
        let count = |cached| {
            if !self.is_counted.replace(true) {
                report::event(&Event::Compiled { digest: key[..16].to_owned(), cached });
            }
        };
        let stored = || {
            let entry = fs::read(&path).ok()?;
            let (hash, kept) = entry.split_first_chunk::<{ blake3::OUT_LEN }>()?;
            (blake3::hash(kept) == *hash).then(|| kept.to_vec()).inspect(|_| count(true))
        };
        if let Some(kept) = stored() {
            return Ok(kept);
        }
        let _compiling = self.note_compiling();
        let job = Job::open(&cache.join("hiprtc-jobs").join(&*key));
        let job = job.or_else(|_| Job::open(&self.scratch().join(&*key))).map_err(describe)?;
        // Another process may have done it while this one waited.
        if let Some(kept) = stored() {
            return Ok(kept);
        }
        let (output, log) = job.finish(self.compiler, arguments)?;
        let kept = keep(output, log);
        count(false);
        let _ = publish(&path, &[blake3::hash(&kept).as_bytes(), &kept[..]].concat());
        Ok(kept)
    }

    /// Without the lock, the time merely counts against the command's limit.
    fn note_compiling(&self) -> Option<Locked> {
        let file = Locked::open(&compiling_lock(&self.settings.report)).ok()?;
        file.0.lock_shared().ok().map(|()| file)
    }
}

/// Unlocks when it is dropped, even if a forked child has the file open too.
struct Locked(File);

impl Locked {
    fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).append(true).create(true).open(path).map(Self)
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// One run of the compiler. It has the locked log as its standard error, and it renames its output into place.
/// So if the program is killed, the next one waits for that compiler and takes over what it made.
struct Job {
    log: Locked,
    output: PathBuf,
}

impl Job {
    fn open(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let log = Locked::open(&path.with_extension("log"))?;
        log.0.lock()?;
        Ok(Self { log, output: path.with_extension("out") })
    }

    /// Gives the output and the diagnostics.
    fn finish(&self, compiler: &Path, arguments: &[OsString]) -> Logged<(Vec<u8>, String)> {
        let mut file = &self.log.0;
        let mut run = || {
            let is_made = self.output.exists() || {
                file.set_len(0)?;
                let mut command = Command::new(compiler);
                command
                    .args(arguments)
                    .arg("-o")
                    .arg(&self.output)
                    .stdin(Stdio::null())
                    .stdout(Stdio::null());
                command.stderr(file.try_clone()?).status()?.success()
            };
            let mut log = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut log))?;
            let log = String::from_utf8_lossy(&log).into_owned();
            io::Result::Ok(if is_made { Ok((fs::read(&self.output)?, log)) } else { Err(log) })
        };
        run().map_err(describe)?
    }
}

impl Drop for Job {
    /// The log stays, since others may be waiting for its lock.
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.output);
        let _ = self.log.0.set_len(0);
    }
}
