//! Runs and checks queued work before a test or the process ends, so that it is neither lost nor blamed on the next.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use crate::activity::{self, Visit};
use crate::c::{Pointer, aborts, process};
use crate::checks::leaks;
use crate::kernels::DEVICE_FAULT;
use crate::queue::{run, settle};
use crate::runtime::{self, with, within};
use crate::scheduler::{ALLOWANCE, Goal};

/// With these, gtest opens and closes a test.
const MARKERS: [&[u8]; 4] = [OPENING, b"[       OK ] ", FAILED, b"[  SKIPPED ] "];
const OPENING: &[u8] = b"[ RUN      ] ";
const FAILED: &[u8] = b"[  FAILED  ] ";
/// The instructions that a kernel gets by the end of its test. It may be meant to outlive that.
const TEST_ALLOWANCE: u64 = 1 << 27;

/// The process that has the device. A child of `vfork` shares these variables with it.
static OWNER: AtomicU32 = AtomicU32::new(0);
static IS_FORKED: AtomicBool = AtomicBool::new(false);
static HAS_SUCCEEDED: AtomicBool = AtomicBool::new(false);
static HAS_UNLOADED: AtomicBool = AtomicBool::new(false);

/// The audit library calls what this points to: with the text that standard output is about to flush, or with
/// null when the process leaves by `_exit` or `execve`.
#[expect(unsafe_code)]
#[unsafe(export_name = "gfxmatrix_hip_hook")]
static HOOK: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());

/// It runs after the destructors of all that uses this library.
#[expect(unsafe_code)]
#[unsafe(link_section = ".fini_array")]
#[used]
static AT_UNLOAD: extern "C" fn() = at_unload;

pub fn install() {
    OWNER.store(std::process::id(), SeqCst);
    HOOK.store(hook as *mut (), SeqCst);
    process::at_exit(at_exit);
}

/// Exit handlers run last to first, so this one comes before those that unload the program's code.
pub fn expect_queued_work() {
    process::at_exit(before_exit);
}

extern "C" fn before_exit(code: c_int, _: usize) {
    if can_run() {
        run_all(ALLOWANCE, code != 0);
    }
}

fn can_run() -> bool {
    OWNER.load(SeqCst) == std::process::id() && !aborts::is_inside()
}

/// Reports what the host has done to the memory of work that has ended, and that it has not waited for.
fn judge_host() {
    let _ = within(|it| it.checks.judge_host(&it.emulator, &it.allocations, &it.scheduler.ended));
}

/// Runs all that can run, for a test or a process that is over.
pub fn run_all(allowance: u64, has_failed: bool) {
    let _visit = Visit::begin();
    let _ = within(|it| it.checks.set_failed(has_failed));
    let _ = run(Goal::All(allowance), true, || true);
    judge_host();
    let _ = within(|it| it.checks.set_failed(false));
}

/// `thread` limits it to the work that one thread has queued.
fn finish(thread: Option<u32>) {
    let work = with(|it| Ok(it.scheduler.clock_of(|it| thread.is_none_or(|own| it.caller.thread == own))));
    let _ = work.and_then(|clock| settle(&clock, true));
    judge_host();
}

extern "C" fn hook(text: Pointer, bytes: usize) {
    let holds = |text: &[u8], marker: &[u8]| text.windows(marker.len()).any(|part| part == marker);
    match text.bytes(bytes) {
        Ok(text) if !text.contains(&b'[') || !MARKERS.iter().any(|marker| holds(text, marker)) => {}
        _ if !can_run() => {}
        Ok(text) => {
            run_all(TEST_ALLOWANCE, holds(text, FAILED));
            let last_line = text.trim_ascii_end().rsplit(|byte| *byte == b'\n').next();
            let name = last_line.and_then(|line| line.strip_prefix(OPENING)).map(String::from_utf8_lossy);
            let _ = within(|it| it.allocations.test = name.map(Arc::from));
        }
        Err(_) => {
            run_all(ALLOWANCE, false);
            finish(Some(process::thread_id()));
        }
    }
}

/// This comes before `at_unload`, unless the constructor of a library made the first HIP call.
extern "C" fn at_exit(code: c_int, _: usize) {
    HAS_SUCCEEDED.store(code == 0, SeqCst);
    conclude();
}

extern "C" fn at_unload() {
    HAS_UNLOADED.store(true, SeqCst);
    conclude();
}

fn conclude() {
    if !can_run() {
        return;
    }
    run_all(ALLOWANCE, false);
    finish(None);
    // A program that gives up has no reason to tidy, and a child's memory is mostly its parent's.
    let is_tidy_end = HAS_SUCCEEDED.load(SeqCst) && HAS_UNLOADED.load(SeqCst) && !IS_FORKED.load(SeqCst);
    if is_tidy_end && DEVICE_FAULT.get().is_none() {
        let _ = within(|it| leaks::report(&it.emulator, &it.allocations));
    }
}

/// The child gets a copy of memory, and none of the work. Another thread's call could take long to end.
pub extern "C" fn before_fork() {
    if activity::has_work() && can_run() && !Visit::is_under_way() {
        let _visit = Visit::begin();
        let _ = run(Goal::All(TEST_ALLOWANCE), false, || true);
    }
}

pub extern "C" fn in_forked_child() {
    activity::forget_threads();
    if runtime::survives_fork() {
        OWNER.store(std::process::id(), SeqCst);
        IS_FORKED.store(true, SeqCst);
    }
}
