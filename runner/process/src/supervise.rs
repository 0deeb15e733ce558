//! Runs one program inside a worker: holds it to its deadline, reads its output, and clears up after it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use gfxmatrix_exec::{Event, Report, Unwatched};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use signal_hook::consts::SIGKILL;

use crate::compiling::Compiling;
use crate::leftovers::settle_leftovers;
use crate::search::{Patterns, Search};

use crate::transcript::{OutsideFailure, Progress, TestRun, Transcript};
use crate::{echo, leftovers, linux};

const CHUNK_BYTES: usize = 64 << 10;
/// More than a pipe holds, so all that was written before the exit is read, and a lingering writer is not.
const MOST_CHUNKS_AFTER_EXIT: usize = 32;
/// A process that ends sooner tells of its passing tests only then.
const PROGRESS_DELAY: Duration = Duration::from_secs(2);
/// How often we look at a program that prints nothing.
const TICK: Duration = Duration::from_millis(100);

/// Changes to the environment. `None` removes a variable.
pub type Environment = Vec<(String, Option<String>)>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub environment: Environment,
}

impl Command {
    pub fn new(program: impl Into<PathBuf>, arguments: Vec<String>, folder: &Path) -> Self {
        Self { program: program.into(), arguments, folder: folder.to_owned(), environment: Vec::new() }
    }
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
    pub is_echoed: bool,
    /// A file that gets the whole output.
    pub copy: Option<PathBuf>,
}

impl Invocation {
    pub fn new(command: Command, timeout: Duration, watch: Watch) -> Self {
        let is_echoed = echo::is_on() && !matches!(watch, Watch::Output);
        let (timed_tests, may_linger, patterns, copy) = Default::default();
        Self { command, timeout, timed_tests, watch, may_linger, patterns, is_echoed, copy }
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

impl Watch {
    fn report(&self) -> Option<&Path> {
        if let Self::Events(report) | Self::EventsByTest(report) = self { Some(report) } else { None }
    }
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
}

impl Ran {
    pub fn ended(exit: Exit) -> Self {
        let (seconds, output, report, tests, outside_failures, matched, is_stuck) = Default::default();
        Self { exit, seconds, output, report, tests, outside_failures, matched, is_stuck }
    }
}

/// While processes may linger, one that ends need not be this command's. Such ends are added to `held`.
pub(crate) fn run(job: &Invocation, ends: &UnixStream, held: &mut Vec<Event>, tell: Tell) -> Ran {
    let (started, mut seen) = (Instant::now(), Seen::default());
    seen.unwatched = job.watch.report().map(Unwatched::listen).unwrap_or_default();
    seen.transcript.output.unechoed = job.is_echoed.then(Vec::new);
    let watched = seen.watch(job, ends, tell);
    let mut exit = watched.unwrap_or_else(|it| Exit::Broken(format!("cannot watch the command: {it}")));
    let may_linger = job.may_linger && !matches!(exit, Exit::TimedOut(_) | Exit::Broken(_));
    let is_stuck = !may_linger && !linux::kill_descendants();
    (0..MOST_CHUNKS_AFTER_EXIT).all(|_| matches!(seen.read(), Ok(Some(1..))));
    let Seen { mut transcript, search, mut later_events, process, unwatched, .. } = seen;
    transcript.finish();
    transcript.output.take_unechoed(true).map(RunReply::Printed).into_iter().for_each(tell);
    let Transcript { output, mut report, mut tests, outside_failures, .. } = transcript;
    let matched = if let Exit::Code(_) = exit { search.finish() } else { Ok(Vec::new()) };
    let matched = matched.map_err(|cause| exit = Exit::Broken(cause)).unwrap_or_default();
    if let Watch::Events(path) = &job.watch {
        report = Report::read(path).map_err(|it| exit = Exit::Broken(it.to_string())).unwrap_or_default();
    }
    if job.may_linger {
        held.append(&mut later_events);
    }
    later_events.into_iter().for_each(|event| report.add(event));
    unwatched.add_deaths(&mut report, &Vec::from_iter(tests.iter().map(|test| &test.report)));
    if exit != Exit::Code(0) {
        report.note_failure_of(process);
    }
    // A launch may end in a later test than it began in, or in a server that is allowed to stay.
    let open = report.open_launches() + tests.iter().map(|test| test.report.open_launches()).sum::<i64>();
    if !report.gpus.is_empty() {
        // On a GPU, they come as the loader names them.
        report.libraries = report.libraries.into_iter().map(|it| it.canonicalize().unwrap_or(it)).collect();
    } else if open > 0 && matches!(exit, Exit::Code(_)) && !job.may_linger {
        let starter = tests.iter_mut().map(|test| &mut test.report).rfind(|it| it.open_launches() > 0);
        starter.unwrap_or(&mut report).note_unfinished_launch();
    }
    let (output, seconds) = (output.into_text(), started.elapsed().as_secs_f64());
    Ran { exit, seconds, output, report, tests, outside_failures, matched, is_stuck }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum RunReply {
    Progress(Box<Progress>),
    Printed(String),
    Ended(Box<Ran>),
}

type Tell<'a> = &'a dyn Fn(RunReply);

/// What has been seen of a command so far.
#[derive(Default)]
struct Seen {
    process: u32,
    pipe: Option<File>,
    copy: Option<File>,
    /// The pipe carries the runtime's events too.
    has_events: bool,
    transcript: Transcript,
    search: Search,
    later_events: Vec<Event>,
    unwatched: Unwatched,
}

impl Seen {
    /// Gives `None` if nothing has come yet, and 0 once every writer has closed the pipe.
    fn read(&mut self) -> io::Result<Option<usize>> {
        let mut chunk = [0; CHUNK_BYTES];
        let bytes = match self.pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut chunk)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            count => &chunk[..count?],
        };
        if self.has_events {
            self.transcript.push(bytes)
        } else {
            self.transcript.output.push(bytes)
        }
        self.search.push(bytes);
        self.copy.iter_mut().try_for_each(|copy| io::Write::write_all(copy, bytes))?;
        Ok(Some(bytes.len()))
    }

    fn watch(&mut self, job: &Invocation, ends: &UnixStream, tell: Tell) -> io::Result<Exit> {
        let Invocation { command, timeout, timed_tests, watch, may_linger, patterns, .. } = job;
        if let Some(patterns) = patterns {
            self.search = Search::new(patterns).map_err(io::Error::other)?;
        }
        self.copy = job.copy.as_ref().map(File::create).transpose()?;
        let fifo = if let Watch::EventsByTest(path) = watch { Some(&**path) } else { None };
        // We hold the writing end too, so the pipe does not end before the program does.
        let (reader, writer) = linux::output_pipe(fifo)?;
        (self.pipe, self.has_events) = (Some(reader), fifo.is_some());
        let mut child = match spawn(job, &[], &writer) {
            Ok(child) => child,
            Err(it) => {
                return Ok(Exit::NotStarted(format!("cannot run {}: {it}", command.program.display())));
            }
        };
        let (started, mut timeout, mut writer, mut status) = (Instant::now(), *timeout, Some(writer), None);
        let mut compiling = watch.report().map(Compiling::beside);
        let mut since = started;
        self.process = child.id();
        let exit = loop {
            let Self { transcript, search, pipe, .. } = self;
            let progressed = transcript.progressed.filter(|_| transcript.tests.len() <= *timed_tests);
            since = since.max(progressed.unwrap_or(since));
            if let Some(paused) = compiling.as_mut().and_then(Compiling::time_since_last_look) {
                since = Instant::now().min(since + paused);
                // Any news renews the runner's own deadline.
                tell(RunReply::Progress(Progress { tests: Vec::new(), report: Report::default() }.into()));
            }
            if search.has_new_match(since.elapsed() >= timeout) {
                let granted = patterns.as_ref().map(|it| it.time_after_match).filter(|time| !time.is_zero());
                (since, timeout) = (Instant::now(), granted.unwrap_or(timeout));
            }
            if *timed_tests > 1 {
                let progress = transcript.take_progress(started.elapsed() > PROGRESS_DELAY);
                progress.into_iter().for_each(|progress| tell(RunReply::Progress(progress.into())));
                // The tests after it could only fail.
                if transcript.fatal_test.is_some_and(|at| at + 1 < transcript.tests.len()) {
                    return Ok(Exit::Signal(SIGKILL));
                }
            }
            let left = timeout.saturating_sub(since.elapsed());
            pipe.iter().try_for_each(|pipe| linux::wait_for_news(pipe, ends, left.min(TICK)))?;
            if let Some(ended) = child.try_wait()? {
                drop(writer.take());
                status = ended.code().map(Exit::Code).or(ended.signal().map(Exit::Signal));
            }
            if started.elapsed() >= TICK {
                self.unwatched.keep_up();
            }
            let is_closed = self.read()? == Some(0);
            if let Some(lines) = self.transcript.output.take_unechoed(self.has_events) {
                tell(RunReply::Printed(lines));
            }
            if let Some(exit) = status.take_if(|_| is_closed || patterns.is_none()) {
                break exit;
            } else if left.is_zero() {
                return Ok(Exit::TimedOut(timeout));
            }
        };
        if compiling.is_some() && !may_linger && matches!(exit, Exit::Code(_)) {
            self.later_events = settle_leftovers(|time| self.read_for(time), || since.elapsed() < timeout);
        } else {
            leftovers::reap(&mut self.later_events);
        }
        Ok(exit)
    }

    /// What the command has left running would block on a full pipe.
    fn read_for(&mut self, time: Duration) {
        self.unwatched.keep_up();
        let until = Instant::now() + time;
        while Instant::now() < until {
            if !matches!(self.read(), Ok(Some(1..))) {
                thread::sleep(time / 4);
            }
        }
    }
}

fn spawn(job: &Invocation, shell: &[&str], output: &OwnedFd) -> io::Result<Child> {
    let Command { program, arguments, folder, environment } = &job.command;
    let words: Vec<_> = shell.iter().map(Path::new).chain([&**program]).collect();
    let mut child = std::process::Command::new(words[0]);
    // clang takes the folder that it writes into line tables from PWD.
    child.args(&words[1..]).args(arguments).current_dir(folder).env("PWD", folder);
    change_environment(&mut child, environment);
    let stdout =
        if let Watch::Listing(to) = &job.watch { File::create(to)?.into() } else { output.try_clone()? };
    // CTest leaves a script without a `#!` line to the shell.
    let may_use_shell = job.patterns.is_some() && shell.is_empty();
    // In a group of its own, its `kill 0` spares the worker.
    match child.stdin(Stdio::null()).stdout(stdout).stderr(output.try_clone()?).process_group(0).spawn() {
        Err(it) if may_use_shell && Errno::from_io_error(&it) == Some(Errno::NOEXEC) => {
            spawn(job, &["/bin/sh", "-c", r#"exec "$0" "$@""#], output)
        }
        spawned => spawned,
    }
}

pub(crate) fn change_environment(command: &mut std::process::Command, changes: &Environment) {
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}
