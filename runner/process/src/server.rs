//! The worker's side: answers requests until its socket closes. Each message is one JSON value on a line.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::leftovers::settle_leftovers;
use crate::supervise::{Invocation, RunReply};
use crate::{linux, supervise};

/// Drivers may recurse as deeply as they could on a main thread.
const STACK_BYTES: usize = 64 << 20;

/// Runs a worker. The caller must exit when this returns, since work may still be going on.
/// `loads_runtime` tells the calls after which a vendor's GPU runtime may be in the process.
pub fn serve<Call: DeserializeOwned + Send + 'static, Reply: Serialize, Handler: FnMut(Call) -> Reply>(
    new_handler: impl FnOnce() -> Handler + Send + 'static,
    loads_runtime: fn(&Call) -> bool,
) -> io::Result<()> {
    linux::adopt_orphans()?;
    linux::forbid_core_dumps()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (replies, child_ends) = (socket.try_clone()?, linux::child_ends()?);
    let (sender, requests) = mpsc::channel();
    // The work gets its own thread, so that this one notices a closed socket at once.
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let (mut handle, mut held) = (new_handler(), Vec::new());
        requests.iter().try_for_each(|request| match request {
            Request::Run(invocation) => {
                // If the socket has closed, the last reply fails too.
                let tell = |news| _ = send(&replies, &news);
                let ran = supervise::run(&invocation, &child_ends, &mut held, &tell);
                send(&replies, &RunReply::Ended(ran.into()))
            }
            Request::Settle => {
                held.extend(settle_leftovers(thread::sleep, || true));
                send(&replies, &std::mem::take(&mut held))
            }
            Request::Call(call) => send(&replies, &handle(call)),
        })
    })?;
    let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
    let mut has_runtime = false;
    let served = lines.try_for_each(|line| {
        let request = serde_json::from_str(&line)?;
        has_runtime |= matches!(&request, Request::Call(call) if loads_runtime(call));
        sender.send(request).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))
    });
    linux::kill_descendants();
    if has_runtime {
        // A vendor's exit handlers would wait for the very kernel that we are to stop.
        linux::kill_self();
    }
    served
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request<Call> {
    /// Answered by `RunReply`s.
    Run(Box<Invocation>),
    /// Answered by what the report must hear of the processes that commands have left running.
    Settle,
    /// Answered once, by whatever the worker was given to serve.
    Call(Call),
}

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}
