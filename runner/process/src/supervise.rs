//! Runs one program inside a worker: holds it to its deadline, reads its output, and clears up after it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use gfxmatrix_exec::{Event, Report};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGKILL, SIGTERM};

use crate::compiling::Compiling;
use crate::search::{Patterns, Search};
use crate::transcript::{OutsideFailure, Progress, TestRun, Transcript};
use crate::{leftovers, linux, script};

const CHUNK_BYTES: usize = 64 << 10;
/// More than a pipe holds, so all that was written before the exit is read, and a lingering writer is not.
const MOST_CHUNKS_AFTER_EXIT: usize = 32;
/// A process that ends sooner tells of its passing tests only then.
const PROGRESS_DELAY: Duration = Duration::from_secs(2);
/// How often we look at a program that prints nothing, if there is something to look for.
const TICK: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// Changes to the environment. `None` removes a variable.
    pub environment: Vec<(String, Option<String>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Invocation {
    pub command: Command,
    pub timeout: Duration,
    /// The timeout starts anew with each of this many tests.
    pub timed_tests: usize,
    pub watch: Watch,
    /// What it leaves running stays, until the worker is stopped.
    pub may_linger: bool,
    /// Only for a test of CTest's, which also lasts until every process has closed its output.
    pub patterns: Option<Patterns>,
}

impl Invocation {
    pub fn new(command: Command, timeout: Duration, watch: Watch) -> Self {
        Self { command, timeout, timed_tests: 0, watch, may_linger: false, patterns: None }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Watch {
    Output,
    /// Its standard output goes to this file instead.
    Listing(PathBuf),
    /// The HIP runtime appends its events to this file.
    Events(PathBuf),
    /// The same, but sorted by gtest's lines.
    EventsByTest(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
    NotStarted(String),
    /// The machine's fault.
    Broken(String),
}

impl Exit {
    /// By SIGTERM, to the program or to the child of a shell.
    pub(crate) fn is_termination(&self) -> bool {
        [Self::Signal(SIGTERM), Self::Code(128 + SIGTERM)].contains(self)
    }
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
pub struct Ran {
    pub exit: Exit,
    pub seconds: f64,
    pub output: String,
    /// Without what belongs to `tests`.
    pub report: Report,
    pub tests: Vec<TestRun>,
    pub outside_failures: Vec<OutsideFailure>,
    /// The patterns that its output matches.
    pub matched: Vec<String>,
    /// Something that it started cannot be killed.
    pub is_stuck: bool,
    /// It failed, and is an interpreter whose script does not exist.
    pub lacks_script: bool,
}

impl Ran {
    pub fn ended(exit: Exit) -> Self {
        let (seconds, output, report, tests, outside_failures, matched, is_stuck, lacks_script) =
            Default::default();
        Self { exit, seconds, output, report, tests, outside_failures, matched, is_stuck, lacks_script }
    }
}

/// While processes may linger, one that ends need not be this command's. Such ends are added to `held`.
pub(crate) fn run(invocation: &Invocation, held: &mut Vec<Event>, tell: &dyn Fn(Progress)) -> Ran {
    let (started, mut transcript) = (Instant::now(), Transcript::default());
    let mut search = match invocation.patterns.as_ref().map(Search::new).transpose() {
        Ok(search) => search,
        Err(error) => return Ran::ended(Exit::Broken(format!("cannot use a regular expression: {error}"))),
    };
    let mut later_events = Vec::new();
    let (mut exit, is_stuck) = watch(invocation, &mut transcript, &mut search, &mut later_events, tell)
        .unwrap_or_else(|error| {
            (Exit::Broken(format!("cannot watch the command: {error}")), !linux::kill_descendants())
        });
    transcript.finish();
    let Transcript { output, mut report, mut tests, outside_failures, .. } = transcript;
    let search = search.filter(|_| matches!(exit, Exit::Code(_)));
    let matched = search.map_or(Ok(Vec::new()), Search::finish).unwrap_or_else(|cause| {
        exit = Exit::Broken(cause);
        Vec::new()
    });
    if let Watch::Events(path) = &invocation.watch {
        match Report::read(path) {
            Ok(read) => report = read,
            Err(error) => exit = Exit::Broken(error.to_string()),
        }
    }
    if invocation.may_linger {
        held.append(&mut later_events);
    }
    later_events.into_iter().for_each(|event| report.add(event));
    // A launch may end in a later test than it began in, or in a server that is allowed to stay.
    let open = report.open_launches() + tests.iter().map(|test| test.report.open_launches()).sum::<i64>();
    if open > 0 && report.gpus.is_empty() && matches!(exit, Exit::Code(_)) && !invocation.may_linger {
        let starter = tests.iter_mut().map(|test| &mut test.report).rfind(|it| it.open_launches() > 0);
        starter.unwrap_or(&mut report).note_unfinished_launch();
    }
    if !report.gpus.is_empty() {
        // On a GPU, they come as the loader names them.
        report.libraries =
            report.libraries.into_iter().map(|path| path.canonicalize().unwrap_or(path)).collect();
    }
    let (output, seconds) = (output.into_text(), started.elapsed().as_secs_f64());
    let Command { program, arguments, folder, .. } = &invocation.command;
    let lacks_script =
        matches!(exit, Exit::Code(1..)) && script::is_missing(program, arguments, folder, &output);
    Ran { exit, seconds, output, report, tests, outside_failures, matched, is_stuck, lacks_script }
}

/// Also says whether something had to be left running.
fn watch(
    invocation: &Invocation,
    transcript: &mut Transcript,
    search: &mut Option<Search>,
    later_events: &mut Vec<Event>,
    tell: &dyn Fn(Progress),
) -> io::Result<(Exit, bool)> {
    let Invocation { command, timeout, timed_tests, watch, may_linger, patterns } = invocation;
    let fifo = if let Watch::EventsByTest(path) = watch { Some(&**path) } else { None };
    // We hold the writing end too, so the pipe does not end before the program does.
    let (reader, writer) = linux::output_pipe(fifo)?;
    let stdout = match watch {
        Watch::Listing(path) => File::create(path)?.into(),
        _ => writer.try_clone()?,
    };
    let spawned = match spawn(command, &[], stdout, writer.try_clone()?) {
        // CTest leaves a script without a `#!` line to the shell.
        Err(error) if patterns.is_some() && Errno::from_io_error(&error) == Some(Errno::NOEXEC) => {
            spawn(command, &["/bin/sh", "-c", r#"exec "$0" "$@""#], writer.try_clone()?, writer.try_clone()?)
        }
        spawned => spawned,
    };
    let mut child = match spawned {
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
    let (started, mut chunk) = (Instant::now(), [0; CHUNK_BYTES]);
    // Gives `None` if nothing has come yet, and 0 once every writer has closed the pipe.
    let mut read = |transcript: &mut Transcript, search: &mut Option<Search>| {
        let count = match (&reader).read(&mut chunk) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                return Ok(None);
            }
            count => count?,
        };
        search.iter_mut().for_each(|search| search.push(&chunk[..count]));
        if fifo.is_some() {
            transcript.push(&chunk[..count])
        } else {
            transcript.output.push(&chunk[..count])
        }
        io::Result::Ok(Some(count))
    };
    let (mut since, mut timeout, mut running, mut status) = (started, *timeout, Some((waiter, writer)), None);
    let mut compiling = match watch {
        Watch::Events(report) | Watch::EventsByTest(report) => Some(Compiling::beside(report)),
        _ => None,
    };
    let has_ticks = compiling.is_some() || patterns.as_ref().is_some_and(|it| !it.while_running.is_empty());
    let exit = loop {
        let progressed = transcript.progressed.filter(|_| transcript.tests.len() <= *timed_tests);
        since = since.max(progressed.unwrap_or(since));
        if let Some(paused) = compiling.as_mut().and_then(Compiling::time_since_last_look) {
            since = Instant::now().min(since + paused);
            // Any news renews the runner's own deadline.
            tell(Progress { tests: Vec::new(), report: Report::default() });
        }
        if search.as_mut().is_some_and(|search| search.has_new_match(since.elapsed() >= timeout)) {
            let granted = patterns.as_ref().map(|it| it.time_after_match).filter(|time| !time.is_zero());
            (since, timeout) = (Instant::now(), granted.unwrap_or(timeout));
        }
        if *timed_tests > 1 {
            transcript.take_progress(started.elapsed() > PROGRESS_DELAY).into_iter().for_each(tell);
            // The tests after it could only fail.
            if transcript.fatal_test.is_some_and(|at| at + 1 < transcript.tests.len()) {
                break Exit::Signal(SIGKILL);
            }
        }
        let left = timeout.saturating_sub(since.elapsed());
        let end = if running.is_some() { ended.as_fd() } else { reader.as_fd() };
        let has_ended = linux::wait_for_input(&reader, end, if has_ticks { left.min(TICK) } else { left })?;
        if let Some((waiter, _)) = running.take_if(|_| has_ended) {
            let ended = waiter.join().map_err(|_| io::Error::other("the waiting thread failed"))??;
            status = Some(ended.code().map_or_else(|| Exit::Signal(ended.signal().unwrap_or(0)), Exit::Code));
        }
        let is_closed = read(transcript, search)? == Some(0);
        if let Some(exit) = status.take_if(|_| is_closed || patterns.is_none()) {
            break exit;
        }
        if left.is_zero() {
            break Exit::TimedOut(timeout);
        }
    };
    let is_test = matches!(watch, Watch::Events(_) | Watch::EventsByTest(_));
    if is_test && !may_linger && matches!(exit, Exit::Code(_)) {
        *later_events = leftovers::settle_leftovers(|time| {
            // They would block on a full pipe.
            let until = Instant::now() + time;
            while Instant::now() < until {
                if !matches!(read(transcript, search), Ok(Some(1..))) {
                    thread::sleep(time / 4);
                }
            }
            since.elapsed() < timeout
        });
    } else if running.is_none() {
        leftovers::reap(later_events);
    }
    let is_stuck = (!may_linger || matches!(exit, Exit::TimedOut(_))) && !linux::kill_descendants();
    for _ in 0..MOST_CHUNKS_AFTER_EXIT {
        if read(transcript, search)?.unwrap_or(0) == 0 {
            break;
        }
    }
    Ok((exit, is_stuck))
}

fn spawn(
    command: &Command,
    launcher: &[&str],
    stdout: OwnedFd,
    stderr: OwnedFd,
) -> io::Result<std::process::Child> {
    let words: Vec<_> = launcher.iter().map(Path::new).chain([&*command.program]).collect();
    let mut child = std::process::Command::new(words[0]);
    child.args(&words[1..]);
    // clang takes the folder that it writes into line tables from PWD.
    child.args(&command.arguments).current_dir(&command.folder).env("PWD", &command.folder);
    change_environment(&mut child, &command.environment);
    // In a group of its own, its `kill 0` spares the worker.
    child.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0).spawn()
}

pub(crate) fn change_environment(command: &mut std::process::Command, changes: &[(String, Option<String>)]) {
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}
