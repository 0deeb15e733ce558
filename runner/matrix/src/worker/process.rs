//! The Linux calls that keep hold of a worker's descendants.

use std::{fs, io};

use rustix::process::{self, Pid, Signal, WaitOptions};

/// Makes orphaned descendants children of this process.
pub(super) fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// Kills one generation after another: the children of each process that dies become ours.
pub(super) fn kill_descendants() {
    while process::wait(WaitOptions::NOHANG).is_ok() {
        for child in children() {
            // It may have ended by itself since it was listed.
            let _ = process::kill_process(child, Signal::KILL);
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

fn children() -> Vec<Pid> {
    let me = process::getpid().as_raw_nonzero().to_string();
    let child = |entry: fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        // The name, in parentheses, may hold anything. The state and the parent follow it.
        (String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().nth(1)? == me).then_some(id)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
