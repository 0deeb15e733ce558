//! What the other threads of this process are doing, as Linux lists it.

use std::fs;

use crate::c::process;

/// The operations of `futex` that wait, without their flags.
const FUTEX_WAITS: [u64; 2] = [libc::FUTEX_WAIT as u64, libc::FUTEX_WAIT_BITSET as u64];
const FUTEX_OPERATION: u64 = 0x7f;

fn others() -> Option<impl Iterator<Item = u32>> {
    let ids = fs::read_dir("/proc/self/task").ok()?.flatten();
    let ids = ids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Some(ids.filter(|id| *id != process::thread_id()))
}

fn read(thread: u32, file: &str) -> Option<String> {
    fs::read_to_string(format!("/proc/self/task/{thread}/{file}")).ok()
}

/// Whether one wants a processor.
pub fn is_any_running() -> bool {
    let is_running = |thread| read(thread, "stat").is_some_and(|line| line.contains(") R "));
    others().is_some_and(|mut threads| threads.any(is_running))
}

/// If all but the `excused` wait with no time limit for another thread to wake them, says how often each has
/// gone to sleep. Two equal answers show that they all slept at once.
pub fn sleeps_if_all_wait(excused: &[u32]) -> Option<Vec<String>> {
    let sleeps = |thread| {
        let call = read(thread, "syscall")?;
        let mut words = call.split(' ');
        let is_futex = words.next()?.parse() == Ok(libc::SYS_futex);
        let mut arguments = words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let (operation, timeout) = (arguments.nth(1)?, arguments.nth(1)?);
        let waits = is_futex && FUTEX_WAITS.contains(&(operation & FUTEX_OPERATION)) && timeout == 0;
        let status = read(thread, "status").filter(|_| waits)?;
        Some(status.lines().filter(|line| line.contains("ctxt_switches")).collect())
    };
    others()?.filter(|thread| !excused.contains(thread)).map(sleeps).collect()
}
