//! Runs a command on our terminal, and outlives it, so that there is a report however it ends.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use gfxmatrix_config::{Error, Result};
use gfxmatrix_exec::Event;
use gfxmatrix_process::settle_leftovers;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, set_parent_process_death_signal,
    wait,
};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

/// Signals that would end us go to the command instead.
pub struct Foreground {
    signals: Signals,
    is_interrupted: bool,
}

impl Foreground {
    pub fn new() -> Result<Self> {
        let signals =
            Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM]).map_err(Error::infrastructure)?;
        set_child_subreaper(Some(getpid())).map_err(Error::infrastructure)?;
        Ok(Self { signals, is_interrupted: false })
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.is_interrupted |= self.signals.pending().any(|signal| signal != SIGCHLD);
        self.is_interrupted
    }

    /// Also gives what became of the processes below the command that no parent waited for.
    pub fn run(
        &mut self,
        words: &[OsString],
        environment: Vec<(&str, OsString)>,
    ) -> Result<(ExitStatus, Vec<Event>)> {
        let mut command = Command::new(&words[0]);
        die_with_parent(command.args(&words[1..]).envs(environment));
        let unstarted = |cause| Error::Usage(format!("cannot start {}: {cause}", words[0].display()));
        let child = Pid::from_child(&command.spawn().map_err(unstarted)?);
        let (mut ended, mut orphans) = (None, Vec::new());
        loop {
            while let Ok(Some((process, status))) = wait(WaitOptions::NOHANG) {
                if process == child {
                    ended = Some(ExitStatus::from_raw(status.as_raw()));
                } else {
                    orphans.extend(Event::of_orphan(process.as_raw_pid(), status.as_raw()));
                }
            }
            if let Some(status) = ended {
                // Only a new interrupt cuts this wait short.
                let was_interrupted = std::mem::take(&mut self.is_interrupted);
                orphans.extend(settle_leftovers(std::thread::sleep, || {
                    status.code().is_some() && !self.is_interrupted()
                }));
                self.is_interrupted |= was_interrupted;
                return Ok((status, orphans));
            }
            for signal in
                self.signals.wait().filter(|signal| *signal != SIGCHLD).filter_map(Signal::from_named_raw)
            {
                let _ = kill_process(child, signal);
                self.is_interrupted = true;
            }
        }
    }
}

/// For SIGKILL, which cannot be passed on.
#[expect(unsafe_code)]
fn die_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call and allocates nothing, which is safe after a fork.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}
