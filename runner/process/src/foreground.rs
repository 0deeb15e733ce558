//! Runs a command on our terminal, and outlives it, so that there is a report however it ends.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use gfxmatrix_exec::Event;
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::leftovers::settle_leftovers;
use crate::linux;

/// Signals that would end us go to the command instead.
pub struct Foreground {
    signals: Signals,
    is_interrupted: bool,
}

impl Foreground {
    pub fn new() -> io::Result<Self> {
        linux::adopt_orphans()?;
        Ok(Self {
            signals: Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?,
            is_interrupted: false,
        })
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.is_interrupted |= self.signals.pending().any(|signal| signal != SIGCHLD);
        self.is_interrupted
    }

    /// Also gives what became of the processes below the command that no parent waited for.
    /// The only error is that it cannot be started.
    pub fn run(&mut self, command: &mut Command) -> io::Result<(ExitStatus, Vec<Event>)> {
        die_with_parent(command);
        let child = Pid::from_child(&command.spawn()?);
        let (mut ended, mut orphans) = (None, Vec::new());
        loop {
            while let Ok(Some((id, status))) = process::wait(WaitOptions::NOHANG) {
                if id == child {
                    ended = Some(ExitStatus::from_raw(status.as_raw()));
                } else {
                    orphans.extend(Event::of_orphan(id.as_raw_pid(), status.as_raw()));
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
            for signal in self.signals.wait().filter(|it| *it != SIGCHLD).filter_map(Signal::from_named_raw) {
                let _ = process::kill_process(child, signal);
                self.is_interrupted = true;
            }
        }
    }
}

/// For SIGKILL, which cannot be passed on.
#[expect(unsafe_code)]
fn die_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call and allocates nothing, which is safe after a fork.
    unsafe { command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
}
