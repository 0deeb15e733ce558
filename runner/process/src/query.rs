//! Asks a tool something that it should answer at once. That needs no worker.

use std::io;
use std::process::Output;
use std::time::Duration;

/// `None` if it was killed for taking longer. `command` says what becomes of its standard error.
pub fn query(command: duct::Expression, timeout: Duration) -> io::Result<Option<Output>> {
    let handle = command.stdin_null().stdout_capture().unchecked().start()?;
    let output = handle.wait_timeout(timeout)?.cloned();
    handle.kill().map(|()| output)
}
