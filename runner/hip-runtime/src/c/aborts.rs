//! Reports a fatal signal that our own code brings about, so that the program is not blamed for it.
//!
//! A failed allocation or a stack overflow cannot be caught as a panic can. The handler only writes one line
//! that was prepared before, and then does what the process would have done without it. If the signal is the
//! program's own, queued work gets time to run first.

#![expect(unsafe_code)]

use std::ffi::{CString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{mem, ptr};

const SIGNALS: [(c_int, &str); 4] = [
    (libc::SIGABRT, "aborted, as it does when memory runs out"),
    (libc::SIGSEGV, "made a bad access or ran out of stack"),
    (libc::SIGBUS, "made a bad access"),
    (libc::SIGILL, "met an illegal host instruction"),
];
const SIGNAL_STACK_BYTES: usize = 256 << 10;
/// No call needs more stack, so a fault this near below its first frame is an overflow.
const MOST_STACK_BYTES: usize = 256 << 10;
/// How the emulator names the threads of a launch. No code of the program's runs on a thread of this name.
pub const LAUNCH_THREAD: &str = "gfxmatrix-waves";

/// The thread that holds the device, and where its stack stood when it took it.
static HOLDER: AtomicUsize = AtomicUsize::new(0);
static HOLDER_STACK: AtomicUsize = AtomicUsize::new(0);
static IS_EMULATING: AtomicBool = AtomicBool::new(false);
static HANDLERS: [OnceLock<Handler>; SIGNALS.len()] = [const { OnceLock::new() }; _];

struct Handler {
    previous: libc::sigaction,
    report: CString,
    line: String,
}

/// An overflow leaves the handler no room on the thread's own stack.
struct SignalStack(Vec<u8>);

thread_local!(static SIGNAL_STACK: SignalStack = SignalStack::new());

fn signal_stack(new: Option<libc::stack_t>) -> libc::stack_t {
    // SAFETY: zeroes are a valid `stack_t`, and `SignalStack` keeps its memory while that is in use.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaltstack(new.as_ref().map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

impl SignalStack {
    fn new() -> Self {
        let mut memory = Vec::new();
        if signal_stack(None).ss_flags == libc::SS_DISABLE {
            memory.reserve_exact(SIGNAL_STACK_BYTES);
            let ss_sp = memory.as_mut_ptr() as *mut c_void;
            signal_stack(Some(libc::stack_t { ss_sp, ss_flags: 0, ss_size: SIGNAL_STACK_BYTES }));
        }
        Self(memory)
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let current = signal_stack(None);
        if current.ss_sp == self.0.as_mut_ptr().cast() {
            signal_stack(Some(libc::stack_t { ss_flags: libc::SS_DISABLE, ..current }));
        }
    }
}

fn this_thread() -> usize {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::pthread_self() as usize }
}

/// Marks this thread as in our code, until it is dropped. Only the holder of the device's lock makes one.
pub struct Inside;

impl Inside {
    pub fn enter() -> Self {
        // It is gone while the thread exits.
        let _ = SIGNAL_STACK.try_with(|_| ());
        let frame = 0u8;
        HOLDER_STACK.store(&raw const frame as usize, Relaxed);
        HOLDER.store(this_thread(), Relaxed);
        Self
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        leave();
    }
}

pub fn is_inside() -> bool {
    HOLDER.load(Relaxed) == this_thread()
}

/// What happens next is not our fault.
pub fn leave() {
    HOLDER.store(0, Relaxed);
    IS_EMULATING.store(false, Relaxed);
}

/// Other work reads the program's pointers, so a bad access there is the program's. A launch does not.
pub fn while_emulating<T>(launch: impl FnOnce() -> T) -> T {
    IS_EMULATING.store(true, Relaxed);
    let outcome = launch();
    IS_EMULATING.store(false, Relaxed);
    outcome
}

/// `line_for` gives the report's line for what the emulator has done.
pub fn install_handlers(report: &Path, line_for: impl Fn(&str) -> String) {
    let Ok(path) = CString::new(report.as_os_str().as_bytes()) else { return };
    for ((signal, what), slot) in SIGNALS.into_iter().zip(&HANDLERS) {
        // SAFETY: zeroes are a valid `sigaction`, and `handle` has the signature that SA_SIGINFO asks for.
        unsafe {
            let mut previous: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut previous);
            let handler = Handler { previous, report: path.clone(), line: line_for(what) };
            if previous.sa_sigaction != libc::SIG_IGN && slot.set(handler).is_ok() {
                let sa_flags = previous.sa_flags | libc::SA_SIGINFO | libc::SA_ONSTACK;
                let ours =
                    libc::sigaction { sa_sigaction: handle as *const () as usize, sa_flags, ..previous };
                libc::sigaction(signal, &ours, ptr::null_mut());
            }
        }
    }
}

fn is_our_fault(signal: c_int, details: &libc::siginfo_t) -> bool {
    let mut name = [0u8; 16];
    // SAFETY: a thread's name has at most 16 bytes, and both fields are plain numbers within `details`.
    let (is_from_outside, address) = unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        (details.si_code <= 0 && details.si_pid() != libc::getpid(), details.si_addr() as usize)
    };
    let is_overflow = HOLDER_STACK.load(Relaxed).wrapping_sub(address) < MOST_STACK_BYTES;
    let is_own_doing = signal == libc::SIGABRT || is_overflow || IS_EMULATING.load(Relaxed);
    !is_from_outside && (name.starts_with(LAUNCH_THREAD.as_bytes()) || (is_inside() && is_own_doing))
}

extern "C" fn handle(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
    let slot = SIGNALS.iter().zip(&HANDLERS).find(|((number, _), _)| *number == signal);
    let Some(Handler { previous, report, line }) = slot.and_then(|(_, slot)| slot.get()) else { return };
    // SAFETY: all these calls are allowed in a signal handler. `details` is the kernel's, or null from a
    // handler that passes the signal on. The previous handler is called as its own flags ask.
    unsafe {
        if details.as_ref().is_some_and(|details| is_our_fault(signal, details)) {
            let file = libc::open(report.as_ptr(), libc::O_WRONLY | libc::O_APPEND | libc::O_CLOEXEC);
            libc::write(file, line.as_ptr().cast(), line.len());
            libc::close(file);
        } else if !is_inside() && (signal == libc::SIGABRT || previous.sa_sigaction == libc::SIG_DFL) {
            crate::activity::run_before_death();
        }
        type Detailed = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
        match previous.sa_sigaction {
            libc::SIG_DFL => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Detailed>(handler)(signal, details, context)
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
