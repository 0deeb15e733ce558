//! The worker's side: answers requests until its socket closes.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;

use super::attempt::Bench;
use super::{Command, Executed, Request, process, send};
use crate::Drivers;

const MOST_OUTPUT_BYTES: u64 = 64 << 10;
/// Drivers may recurse as deeply as they could on a main thread.
const STACK_BYTES: usize = 64 << 20;

/// Runs a worker. The caller must exit when this returns, since work may still be going on.
pub fn serve(drivers: Drivers) -> io::Result<()> {
    process::adopt_orphans()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let replies = socket.try_clone()?;
    let (sender, requests) = mpsc::channel();
    // The work gets its own thread, so that this one notices a closed socket at once.
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let mut bench = Bench::new(drivers);
        requests.iter().try_for_each(|request| match request {
            Request::Execute(command) => send(&replies, &execute(&command)),
            Request::Attempt { job, seed } => send(&replies, &bench.attempt(&job, seed)),
        })
    })?;
    let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
    let served =
        lines.try_for_each(|line| sender.send(serde_json::from_str(&line)?).map_err(io::Error::other));
    process::kill_descendants();
    served
}

fn execute(command: &Command) -> Executed {
    let run = || -> io::Result<Executed> {
        // A file, unlike a pipe, has an end even if the program leaves a child that holds it open.
        let mut log = tempfile::tempfile()?;
        let program = duct::cmd(&command.program, &command.arguments).dir(&command.folder);
        // clang takes the folder that it writes into line tables from PWD.
        let program = program.env("PWD", &command.folder).stdin_null().stderr_to_stdout();
        let status = program.stdout_file(log.try_clone()?).unchecked().run()?.status;
        process::kill_descendants();
        if status.success() {
            return Ok(Ok(()));
        }
        let mut output = Vec::new();
        log.rewind()?;
        log.take(MOST_OUTPUT_BYTES).read_to_end(&mut output)?;
        Ok(Err(match String::from_utf8_lossy(&output).trim_end() {
            "" => format!("{} failed without a message ({status})", command.program.display()),
            output => output.to_owned(),
        }))
    };
    run().unwrap_or_else(|error| Err(format!("cannot run {}: {error}", command.program.display())))
}
