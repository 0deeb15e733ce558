//! The worker's side: answers requests until its socket closes. Each message is one JSON value on a line.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rustix::event::PollFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::leftovers::settle_leftovers;
use crate::supervise::{Invocation, RunReply};
use crate::{linux, supervise};

/// Drivers may recurse as deeply as they could on a main thread.
const STACK_BYTES: usize = 64 << 20;

static HAS_RUNTIME: AtomicBool = AtomicBool::new(false);

/// Runs a worker. The caller must exit when this returns, since work may still be going on.
/// `loads_runtime` tells the calls after which a vendor's GPU runtime may be in the process.
pub fn serve<Call: DeserializeOwned + 'static, Reply: Serialize, Handler: FnMut(Call) -> Reply>(
    new_handler: impl FnOnce() -> Handler + Send + 'static,
    loads_runtime: fn(&Call) -> bool,
) -> io::Result<()> {
    linux::adopt_orphans()?;
    linux::forbid_core_dumps()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (ours, child_ends) = (socket.try_clone()?, linux::child_ends()?);
    // The work gets its own thread, so that this one notices a closed socket at once.
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let (mut handle, mut held) = (new_handler(), Vec::new());
        let answer = |line: String| match serde_json::from_str(&line).inspect_err(|it| eprintln!("{it}"))? {
            Request::Run(invocation) => {
                // If the socket has closed, the last reply fails too.
                let tell = |news| _ = send(&ours, &news);
                let ran = supervise::run(&invocation, &child_ends, &mut held, &tell);
                send(&ours, &RunReply::Ended(ran.into()))
            }
            Request::Settle => {
                held.extend(settle_leftovers(thread::sleep, || true));
                send(&ours, &std::mem::take(&mut held))
            }
            Request::Call(call) => {
                HAS_RUNTIME.fetch_or(loads_runtime(&call), Ordering::SeqCst);
                send(&ours, &handle(call))
            }
        };
        _ = BufReader::new(&ours).lines().map_while(Result::ok).try_for_each(answer);
        ours.shutdown(Shutdown::Both)
    })?;
    while !linux::wait_for(&socket, PollFlags::RDHUP, Duration::MAX) {}
    linux::kill_descendants();
    if HAS_RUNTIME.load(Ordering::SeqCst) {
        // A vendor's exit handlers would wait for the very kernel that we are to stop.
        linux::kill_self();
    }
    Ok(())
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
