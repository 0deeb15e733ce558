//! The Linux calls that keep hold of a worker's descendants and of their output.

use std::fs::{self, File};
use std::io;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, Mode, OFlags};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};

/// A process that outlives SIGKILL for this long is stuck in a driver.
pub(crate) const REAPING_TIME: Duration = Duration::from_secs(20);

/// Makes orphaned descendants children of this process.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// After a fault, ROCm writes all of the GPU's memory into the working folder if this limit lets it.
/// A command can still raise the limit for itself.
pub(crate) fn forbid_core_dumps() -> io::Result<()> {
    Ok(process::setrlimit(Resource::Core, Rlimit { current: Some(0), ..process::getrlimit(Resource::Core) })?)
}

/// Returns whether all are gone.
pub(crate) fn kill_descendants() -> bool {
    let started = Instant::now();
    while process::wait(WaitOptions::NOHANG).is_ok() {
        if started.elapsed() > REAPING_TIME {
            return false;
        }
        // One may have ended by itself since it was listed.
        descendants().into_iter().for_each(|it| _ = process::kill_process(it, Signal::KILL));
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

pub(crate) fn kill_self() {
    // Nothing forbids it.
    let _ = process::kill_process(process::getpid(), Signal::KILL);
}

/// A pipe, with a name if `fifo` gives one. Reading never blocks.
pub(crate) fn output_pipe(fifo: Option<&Path>) -> io::Result<(File, OwnedFd)> {
    let (reader, writer): (OwnedFd, OwnedFd) = match fifo {
        Some(path) => {
            rustix::fs::mkfifoat(CWD, path, Mode::from_raw_mode(0o666))?;
            // Opening for both does not wait for a writer.
            let reader = File::options().read(true).write(true).open(path)?;
            (reader.into(), File::options().write(true).open(path)?.into())
        }
        None => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
    };
    rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
    Ok((reader.into(), writer))
}

/// Gets a byte whenever a child ends. Unlike a waiting thread, it costs a command nothing.
pub(crate) fn child_ends() -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(signal_hook::consts::SIGCHLD, writer)?;
    Ok(reader)
}

/// Waits until there is output, a child ends or the time is up.
pub(crate) fn wait_for_news(output: &File, mut child_ends: &UnixStream, time: Duration) -> io::Result<()> {
    let mut pipes = [PollFd::new(output, PollFlags::IN), PollFd::new(child_ends, PollFlags::IN)];
    match poll(&mut pipes, time.try_into().ok().as_ref()) {
        Ok(_) if !pipes[1].revents().is_empty() => child_ends.read(&mut [0; 64]).map(drop),
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Whether `socket` came to be `ready` in time. A blocked read would also wake whenever the peer reads.
pub(crate) fn wait_for(socket: &UnixStream, ready: PollFlags, time: Duration) -> bool {
    poll(&mut [PollFd::new(socket, ready)], time.try_into().ok().as_ref()).is_ok_and(|count| count > 0)
}

/// A field of a `stat` file, counted from the state. The name before that, in parentheses, may hold anything.
pub(crate) fn stat_field(stat: &str, index: usize) -> Option<&str> {
    stat.rsplit_once(')')?.1.split_whitespace().nth(index)
}

/// Every process, with its parent.
fn processes() -> impl Iterator<Item = (Pid, Pid)> {
    let id = |text: &str| Pid::from_raw(text.parse().ok()?);
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let process = id(entry.file_name().to_str()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        Some((process, id(stat_field(&String::from_utf8_lossy(&stat), 1)?)?))
    })
}

pub(crate) fn descendants() -> Vec<Pid> {
    let (mut rest, mut family, mut at) = (processes().collect::<Vec<_>>(), vec![process::getpid()], 0);
    while let Some(&elder) = family.get(at) {
        family.extend(rest.extract_if(.., |(_, parent)| *parent == elder).map(|(child, _)| child));
        at += 1;
    }
    family.split_off(1)
}
