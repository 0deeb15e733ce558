//! The worker's side: answers requests until its socket closes.

use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;

use super::attempt::Bench;
use super::{Request, process, send, supervise};
use crate::Drivers;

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
            Request::Run(invocation) => send(&replies, &supervise::run(&invocation)),
            Request::Attempt { job, seed } => send(&replies, &bench.attempt(&job, seed)),
        })
    })?;
    let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
    let served =
        lines.try_for_each(|line| sender.send(serde_json::from_str(&line)?).map_err(io::Error::other));
    process::kill_descendants();
    served
}
