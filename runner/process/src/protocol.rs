//! What the runner and a worker say to each other: one JSON value a line.

use serde::{Deserialize, Serialize};

use crate::supervise::{Invocation, Ran};
use crate::transcript::Progress;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request<Call> {
    /// Answered by `RunReply`s.
    Run(Box<Invocation>),
    /// Answered by what the report must hear of the processes that commands have left running.
    Settle,
    /// Answered once, by whatever the worker was given to serve.
    Call(Call),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum RunReply {
    Progress(Box<Progress>),
    Ended(Box<Ran>),
}

pub(crate) fn send(
    mut socket: &std::os::unix::net::UnixStream,
    message: &impl Serialize,
) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    std::io::Write::write_all(&mut socket, &line)
}
