//! This process's threads and its end, as the C library presents them.

#![expect(unsafe_code)]

use std::ffi::c_int;
use std::time::Duration;
use std::{mem, thread};

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, usize), data: usize) -> c_int;
}

/// The handler gets the exit code.
pub fn at_exit(handler: extern "C" fn(c_int, usize)) {
    // SAFETY: the handler is a safe function, and this library is never unloaded.
    unsafe { on_exit(handler, 0) };
}

pub fn around_forks(before: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the handlers are safe functions, and the C library forgets them if this library is unloaded.
    unsafe { libc::pthread_atfork(Some(before), None, Some(in_child)) };
}

/// As `/proc` names it.
pub fn thread_id() -> u32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Of all threads.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Starts a thread that takes none of the signals that are sent to the process, since the program expects those
/// in its own threads.
pub fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> thread::Thread {
    const STACK_BYTES: usize = 8 << 20;
    let swap_mask = |new: &libc::sigset_t| {
        // SAFETY: zeroes are a valid set, and both sets outlive the call.
        unsafe {
            let mut old = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_SETMASK, new, &mut old);
            old
        }
    };
    // SAFETY: zeroes are a valid set.
    let blocked = unsafe {
        let mut set = mem::zeroed();
        libc::sigfillset(&mut set);
        for fault in [libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV, libc::SIGTRAP] {
            libc::sigdelset(&mut set, fault);
        }
        set
    };
    let own = swap_mask(&blocked);
    let started = thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(run);
    swap_mask(&own);
    started.expect("a thread can start").thread().clone()
}
