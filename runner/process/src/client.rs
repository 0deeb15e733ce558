//! The runner's side: starts a worker when needed, and holds it to deadlines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{self, Child, ExitStatus, Output};
use std::time::{Duration, Instant};

use gfxmatrix_exec::Event;
use rustix::event::PollFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;
use signal_hook::consts::SIGTERM;

use crate::leftovers::LONGEST_WAIT;
use crate::linux::{REAPING_TIME, wait_for};
use crate::server::{Request, send};
use crate::supervise::{Command, Environment, Exit, Invocation, Ran, RunReply, Watch, change_environment};
use crate::transcript::Progress;
use crate::{echo, interrupt};

/// The subcommand on which a program must call `serve`.
pub const WORKER_COMMAND: &str = "__worker";
/// How often a waiting slot looks for an interrupt.
const POLL: Duration = Duration::from_millis(50);
/// How long a worker gets to clear up and exit, before it is killed and again before it is abandoned.
const GRACE: Duration = Duration::from_secs(5);
/// A batch system signals a job's processes one by one, so a case may die before we hear the signal ourselves.
const SIGNAL_LAG: Duration = Duration::from_secs(1);

/// Why a request got no answer. The next request starts a new worker.
#[derive(Debug, thiserror::Error)]
pub enum Lost {
    #[error("still running after {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("the worker process died ({0})")]
    Died(ExitStatus),
    #[error("cannot use a worker process: {0}")]
    Broken(#[from] io::Error),
    #[error("interrupted")]
    Interrupted,
}

/// One job slot.
#[derive(Default)]
pub struct Worker {
    /// Takes what the process prints. Without it, that goes to our own output.
    log: Option<PathBuf>,
    environment: Environment,
    /// In place of `GRACE`: a driver may take long to stop a kernel.
    grace: Option<Duration>,
    process: Option<Process>,
    /// One of its processes outlived SIGKILL.
    pub is_stuck: bool,
}

struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Worker {
    /// `environment` decides which GPUs it sees.
    pub fn new(log: Option<&Path>, environment: Environment, grace: Option<Duration>) -> Self {
        Self { log: log.map(Path::to_owned), environment, grace, process: None, is_stuck: false }
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(Process::is_alive)
    }

    /// The inner error holds the output of a command that failed.
    pub fn execute(&mut self, command: Command, timeout: Duration) -> Result<Result<(), String>, Lost> {
        let program = command.program.display().to_string();
        let ran = self.run(Invocation::new(command, timeout, Watch::Output), &|_| ())?;
        Ok(match (ran.exit, ran.output.trim_end()) {
            (Exit::Code(0), _) => Ok(()),
            (Exit::TimedOut(limit), _) => return Err(Lost::TimedOut(limit)),
            (Exit::Broken(cause), _) => return Err(io::Error::other(cause).into()),
            (Exit::NotStarted(cause), _) => Err(cause),
            (exit, "") => Err(format!("{program} failed without a message ({exit})")),
            (_, output) => Err(output.to_owned()),
        })
    }

    /// The worker keeps the time. Our own deadline only catches a process that cannot be killed.
    pub fn run(&mut self, invocation: Invocation, on_progress: &dyn Fn(Progress)) -> Result<Ran, Lost> {
        let (timeout, spans) = (invocation.timeout, 2 * invocation.timed_tests as u32 + 1);
        let extra = invocation.patterns.as_ref().map(|it| it.time_after_match.max(timeout));
        let slack = extra.unwrap_or_default().saturating_add(REAPING_TIME + 2 * GRACE);
        let patience = timeout.saturating_mul(spans).saturating_add(slack);
        let mut reply = self.ask(&Request::<()>::Run(invocation.into()), patience);
        let ran = loop {
            match reply {
                Ok(RunReply::Progress(progress)) => on_progress(*progress),
                Ok(RunReply::Printed(lines)) => echo::echo(lines),
                Ok(RunReply::Ended(ran)) => break *ran,
                Err(Lost::TimedOut(_)) => return Err(Lost::TimedOut(timeout)),
                Err(lost) => return Err(lost),
            }
            reply = self.receive(Ok(()), patience);
        };
        // The signal has gone to the program, or to the child of a shell.
        let is_terminated = [Exit::Signal(SIGTERM), Exit::Code(128 + SIGTERM)].contains(&ran.exit);
        if is_terminated && interrupt::is_raised_within(SIGNAL_LAG) {
            return Err(Lost::Interrupted);
        } else if ran.is_stuck {
            // What is stuck would hold up every later command of this worker.
            self.process.iter_mut().for_each(|process| _ = process.child.kill());
            self.stop();
        }
        Ok(ran)
    }

    /// Waits for what its commands have left running, as the end of a command does.
    pub fn settle(&mut self) -> Result<Vec<Event>, Lost> {
        self.ask(&Request::<()>::Settle, LONGEST_WAIT + REAPING_TIME + GRACE)
    }

    /// Ends the process, and with it all that its commands left running.
    pub fn stop(&mut self) {
        if let Some(process) = self.process.take() {
            self.is_stuck |= !process.end(self.grace.unwrap_or(GRACE));
        }
    }

    /// Has the worker's own handler answer `call`.
    pub fn call<T: DeserializeOwned>(&mut self, call: &impl Serialize, timeout: Duration) -> Result<T, Lost> {
        self.ask(&Request::Call(call), timeout)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize, timeout: Duration) -> Result<T, Lost> {
        // A worker that died while idle is no fault of this request.
        let alive = self.process.take().and_then(|mut process| process.is_alive().then_some(process));
        let process = alive.map_or_else(|| self.start(), Ok)?;
        let sent = send(self.process.insert(process).socket.get_ref(), request);
        self.receive(sent, timeout)
    }

    fn receive<T: DeserializeOwned>(&mut self, sent: io::Result<()>, timeout: Duration) -> Result<T, Lost> {
        let process = self.process.as_mut().ok_or_else(|| io::Error::from(ErrorKind::NotConnected))?;
        match process.receive(sent, timeout) {
            Ok(reply) => Ok(serde_json::from_slice(&reply).map_err(io::Error::from)?),
            Err(lost) => {
                self.stop();
                let is_terminated = matches!(&lost, Lost::Died(status) if status.signal() == Some(SIGTERM));
                let lag = if is_terminated { SIGNAL_LAG } else { Duration::ZERO };
                Err(if interrupt::is_raised_within(lag) { Lost::Interrupted } else { lost })
            }
        }
    }

    fn start(&self) -> io::Result<Process> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
        // Unlike its path, this link still leads to our program after a rebuild has replaced the file.
        let mut command = process::Command::new("/proc/self/exe");
        // In a group of its own, it does not get the terminal's Ctrl-C.
        command.arg0("gfxmatrix").arg(WORKER_COMMAND).stdin(OwnedFd::from(theirs)).process_group(0);
        // A second layer of sharding would silently drop most of a program's tests.
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let sharding = names.filter(|name| name.starts_with("GTEST_") && name.contains("SHARD"));
        change_environment(&mut command, &sharding.map(|name| (name, None)).collect());
        change_environment(&mut command, &self.environment);
        if echo::is_on() {
            command.stdout(io::stderr());
        } else if let Some(path) = &self.log {
            let log = File::options().append(true).create(true).open(path)?;
            command.stdout(log.try_clone()?).stderr(log);
        }
        Ok(Process { child: command.spawn()?, socket: BufReader::new(ours) })
    }
}

impl Process {
    fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    fn has_input(&self) -> bool {
        !self.socket.buffer().is_empty() || wait_for(self.socket.get_ref(), PollFlags::IN, POLL)
    }

    fn receive(&mut self, mut progress: io::Result<()>, timeout: Duration) -> Result<Vec<u8>, Lost> {
        let (started, mut reply) = (Instant::now(), Vec::new());
        let whole =
            |reply: &[u8]| reply.ends_with(b"\n").then_some(()).ok_or(ErrorKind::UnexpectedEof.into());
        while !interrupt::is_raised() {
            match progress {
                Ok(()) if reply.ends_with(b"\n") => return Ok(reply),
                Err(error) if error.kind() != ErrorKind::WouldBlock => {
                    return Err(self.wait(GRACE).map_or(Lost::Broken(error), Lost::Died));
                }
                _ if started.elapsed() >= timeout => return Err(Lost::TimedOut(timeout)),
                _ if !self.has_input() => {}
                _ => progress = self.socket.read_until(b'\n', &mut reply).and_then(|_| whole(&reply)),
            }
        }
        Err(Lost::Interrupted)
    }

    fn wait(&mut self, time: Duration) -> Option<ExitStatus> {
        let started = Instant::now();
        while self.is_alive() && started.elapsed() < time {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.child.try_wait().ok()?
    }

    /// Returns whether it is gone.
    fn end(mut self, grace: Duration) -> bool {
        // Both calls fail only if the worker is gone already.
        let _ = self.socket.get_ref().shutdown(std::net::Shutdown::Both);
        if self.wait(GRACE.min(grace)).is_none() {
            let _ = self.child.kill();
        }
        self.wait(grace).is_some()
    }
}

/// Asks a tool something that it should answer at once, which needs no worker.
/// `None` if it was killed for taking longer. `command` says what becomes of its standard error.
pub fn query(command: duct::Expression, timeout: Duration) -> io::Result<Option<Output>> {
    let handle = command.stdin_null().stdout_capture().unchecked().start()?;
    let output = handle.wait_timeout(timeout)?.cloned();
    handle.kill().map(|()| output)
}
