//! Runs one program inside a worker: holds it to its deadline, reads its output, and clears up after it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use gfxmatrix_exec::Report;
use serde::{Deserialize, Serialize};

use super::transcript::{TestRun, Transcript};
use super::{Command, process};

const CHUNK_BYTES: usize = 64 << 10;
/// More than a pipe holds, so all that was written before the exit is read, and a lingering writer is not.
const MOST_CHUNKS_AFTER_EXIT: usize = 32;

#[derive(Serialize, Deserialize)]
pub(crate) struct Invocation {
    pub command: Command,
    pub timeout: Duration,
    /// The timeout starts anew with each of this many tests.
    pub timed_tests: usize,
    pub watch: Watch,
    /// What it leaves running stays, until the worker is stopped.
    pub may_linger: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Watch {
    Output,
    /// Its standard output goes to this file instead.
    Listing(PathBuf),
    /// The HIP runtime appends its events to this file.
    Events(PathBuf),
    /// The same, but sorted by gtest's lines.
    EventsByTest(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
    NotStarted(String),
    /// The machine's fault.
    Broken(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(number) => match signal_hook::low_level::signal_name(*number) {
                Some(name) => write!(f, "killed by {name}"),
                None => write!(f, "killed by signal {number}"),
            },
            Self::TimedOut(limit) => write!(f, "still running after {}", humantime::format_duration(*limit)),
            Self::NotStarted(cause) | Self::Broken(cause) => f.write_str(cause),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ran {
    pub exit: Exit,
    pub seconds: f64,
    pub output: String,
    /// Without what belongs to `tests`.
    pub report: Report,
    pub tests: Vec<TestRun>,
    /// Something that it started cannot be killed.
    pub is_stuck: bool,
}

impl Ran {
    pub fn ended(exit: Exit) -> Self {
        Self {
            exit,
            seconds: 0.0,
            output: String::new(),
            report: Report::default(),
            tests: Vec::new(),
            is_stuck: false,
        }
    }
}

pub(super) fn run(invocation: &Invocation) -> Ran {
    let (started, mut transcript) = (Instant::now(), Transcript::default());
    let (mut exit, is_stuck) = watch(invocation, &mut transcript).unwrap_or_else(|error| {
        (Exit::Broken(format!("cannot watch the command: {error}")), !process::kill_descendants())
    });
    transcript.finish();
    let Transcript { output, mut report, tests, .. } = transcript;
    if let Watch::Events(path) = &invocation.watch {
        match Report::read(path) {
            Ok(read) => report = read,
            Err(error) => exit = Exit::Broken(error.to_string()),
        }
    }
    if !report.gpus.is_empty() {
        // On a GPU, they come as the loader names them.
        report.libraries =
            report.libraries.into_iter().map(|path| path.canonicalize().unwrap_or(path)).collect();
    }
    Ran {
        exit,
        seconds: started.elapsed().as_secs_f64(),
        output: output.into_text(),
        report,
        tests,
        is_stuck,
    }
}

/// Also says whether something had to be left running.
fn watch(invocation: &Invocation, transcript: &mut Transcript) -> io::Result<(Exit, bool)> {
    let Invocation { command, timeout, timed_tests, watch, may_linger } = invocation;
    let fifo = if let Watch::EventsByTest(path) = watch { Some(&**path) } else { None };
    // We hold the writing end too, so the pipe never ends: only the exit or the deadline counts.
    let (reader, writer) = process::output_pipe(fifo)?;
    let stdout = match watch {
        Watch::Listing(path) => File::create(path)?.into(),
        _ => writer.try_clone()?,
    };
    let mut child = match spawn(command, stdout, writer.try_clone()?) {
        Ok(child) => child,
        Err(error) => {
            return Ok((
                Exit::NotStarted(format!("cannot run {}: {error}", command.program.display())),
                false,
            ));
        }
    };
    let (ended, signal) = io::pipe()?;
    let waiter = thread::Builder::new().spawn(move || {
        let _closed_on_exit = signal;
        child.wait()
    })?;
    let (mut since, mut chunk) = (Instant::now(), [0; CHUNK_BYTES]);
    let mut read = |transcript: &mut Transcript| {
        let count = match (&reader).read(&mut chunk) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => 0,
            count => count?,
        };
        if fifo.is_some() {
            transcript.push(&chunk[..count])
        } else {
            transcript.output.push(&chunk[..count])
        }
        io::Result::Ok(count)
    };
    let exit = loop {
        since = transcript.progressed.filter(|_| transcript.tests.len() <= *timed_tests).unwrap_or(since);
        let left = timeout.saturating_sub(since.elapsed());
        if process::wait_for_input(&reader, &ended, left)? {
            let status = waiter.join().map_err(|_| io::Error::other("the waiting thread failed"))??;
            break status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or(0)), Exit::Code);
        }
        if left.is_zero() {
            break Exit::TimedOut(*timeout);
        }
        read(transcript)?;
    };
    let is_stuck = (!may_linger || matches!(exit, Exit::TimedOut(_))) && !process::kill_descendants();
    for _ in 0..MOST_CHUNKS_AFTER_EXIT {
        if read(transcript)? == 0 {
            break;
        }
    }
    Ok((exit, is_stuck))
}

fn spawn(command: &Command, stdout: OwnedFd, stderr: OwnedFd) -> io::Result<std::process::Child> {
    let mut child = std::process::Command::new(&command.program);
    // clang takes the folder that it writes into line tables from PWD.
    child.args(&command.arguments).current_dir(&command.folder).env("PWD", &command.folder);
    super::change_environment(&mut child, &command.environment);
    // In a group of its own, its `kill 0` spares the worker.
    child.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0).spawn()
}
