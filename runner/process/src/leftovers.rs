//! The processes that outlive a command. The caller must be their subreaper.

use std::fs;
use std::time::{Duration, Instant};

use gfxmatrix_exec::{Event, Problem, ProblemKind};
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::linux;

pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Processes that have all slept for so long are taken for servers, without and with HIP among them.
const REST: Duration = Duration::from_secs(1);
const REST_WITH_HIP: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(20);
const RUNTIMES: [&str; 2] = ["/libamdhip64", "/libcuda.so"];

/// What each of the process's threads has in the file `name`. The first thread may end before the others.
fn thread_files(process: Pid, name: &str) -> impl Iterator<Item = String> {
    let threads = fs::read_dir(format!("/proc/{}/task", process.as_raw_pid())).into_iter().flatten();
    let files = threads.flatten().filter_map(move |thread| fs::read(thread.path().join(name)).ok());
    files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn uses_hip(process: &Pid) -> bool {
    let maps = thread_files(*process, "maps").find(|maps| !maps.is_empty());
    maps.is_some_and(|maps| RUNTIMES.iter().any(|name| maps.contains(name)))
}

fn is_busy(process: &Pid) -> bool {
    thread_files(*process, "stat").any(|stat| matches!(linux::stat_field(&stat, 0), Some("R" | "D")))
}

/// Adds the children that a signal has ended. Says whether any child is left.
pub(crate) fn reap(events: &mut Vec<Event>) -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((id, status))) => events.extend(Event::of_orphan(id.as_raw_pid(), status.as_raw())),
            outcome => return outcome.is_ok(),
        }
    }
}

/// Waits while they work or may soon, and then kills those that use HIP. Gives what the report must hear.
/// `pause` lets the given time pass.
pub(crate) fn settle_leftovers(
    mut pause: impl FnMut(Duration),
    mut may_wait: impl FnMut() -> bool,
) -> Vec<Event> {
    let (started, mut events) = (Instant::now(), Vec::new());
    // `lead` is how many more looks found HIP at work than at rest. A server that polls is mostly at rest.
    let (mut last_busy, mut lead) = (started, 0);
    loop {
        if !reap(&mut events) {
            return events;
        }
        let (users, others): (Vec<_>, Vec<_>) = linux::descendants().into_iter().partition(uses_hip);
        let is_hip_busy = users.iter().any(is_busy);
        lead = (lead + if is_hip_busy { 1 } else { -1 }).clamp(-5, 5);
        if is_hip_busy || others.iter().any(is_busy) {
            last_busy = Instant::now();
        }
        let rest = if users.is_empty() { REST } else { REST_WITH_HIP };
        if last_busy.elapsed() > rest || started.elapsed() > LONGEST_WAIT || !may_wait() {
            break;
        }
        pause(TICK);
    }
    if kill_hip_users() {
        // One that sleeps may be a server, or may yet have launched the kernel that fails.
        let kind = if lead > 0 { ProblemKind::Unfinished } else { ProblemKind::Escaped };
        let state = if lead > 0 { "at work" } else { "at rest" };
        let message = format!("a process that uses HIP outlived the command, and was killed while {state}");
        events.push(Event::Problem(Problem::new(kind, message, 0)));
    }
    reap(&mut events);
    events
}

/// Says whether there were any.
fn kill_hip_users() -> bool {
    let hip_users = || Vec::from_iter(linux::descendants().into_iter().filter(uses_hip));
    let (started, mut users) = (Instant::now(), hip_users());
    let has_users = !users.is_empty();
    while !users.is_empty() && started.elapsed() < linux::REAPING_TIME {
        // It may have ended by itself since it was listed.
        users.into_iter().for_each(|user| _ = process::kill_process(user, Signal::KILL));
        std::thread::sleep(TICK);
        users = hip_users();
    }
    has_users
}
