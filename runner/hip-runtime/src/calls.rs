//! What follows from the status of a HIP call: each thread's last error, and what the report must hear.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::{ManuallyDrop, replace, take};

use gfxmatrix_exec_protocol::{Event, ProblemKind};
use gfxmatrix_results::FindingKind;

use crate::kernels::DEVICE_FAULT;
use crate::origin::Origin;
use crate::report::{self, Cause};
use crate::runtime::with;
use crate::settings::is_on;
use crate::status::{Result, Status};
use crate::version::major_version;

#[derive(Default)]
struct Thread {
    last_error: i32,
    last_status: i32,
    /// The next launch comes from `<<<>>>`.
    is_configured: bool,
    /// The refused launches that `last_error` stands for, counted by their messages.
    unseen: BTreeMap<String, u64>,
    /// The same for launches of graphs, by their codes too.
    lost_graphs: BTreeMap<(i32, String), u64>,
}

// It is never dropped, so that static destructors can still make calls.
thread_local!(static THREAD: RefCell<ManuallyDrop<Thread>> = RefCell::default());

/// Whether a kernel is lost if this call fails. It covers the calls that we lack.
fn runs_kernel(call: &str) -> bool {
    (call.contains("Launch") && !call.contains("HostFunc"))
        || ["AddKernelNode", "KernelNodeSetParams", "GraphAddNode", "GraphNodeSetParams", "ExecNodeSetParams"]
            .iter()
            .any(|end| call.ends_with(end))
}

/// Gives the code that the call returns.
pub fn conclude(call: &str, result: Result) -> i32 {
    let is_configured = THREAD
        .with_borrow_mut(|thread| replace(&mut thread.is_configured, call == "__hipPopCallConfiguration"));
    let cause = report::take_cause();
    // `<<<>>>` and hipExtLaunchKernelGGL drop the status that these return.
    let is_dropped = is_configured || matches!(call, "hipLaunchByPtr" | "hipExtLaunchKernel");
    // A program that ignores this status loses all of a graph's work.
    let is_graph = call == "hipGraphLaunch";
    let failure = result.err().filter(|_| DEVICE_FAULT.get().is_none());
    let mut refusal = failure.and_then(|status| report_failure(call, status, cause, is_dropped || is_graph));
    let code = result.map_or_else(|status| status as i32, |()| 0);
    if is_graph && code == 0 {
        excuse_graphs(|_| true);
    }
    THREAD.with_borrow_mut(|thread| {
        thread.last_status = code;
        refusal
            .take_if(|_| is_graph)
            .into_iter()
            .for_each(|it| *thread.lost_graphs.entry((code, it)).or_default() += 1);
        // Before HIP 7 a success clears the last error.
        if result != Err(Status::NotReady) && (code != 0 || major_version() < 7) {
            if replace(&mut thread.last_error, code) != code || refusal.is_none() {
                thread.unseen.clear();
            }
            refusal.into_iter().for_each(|message| *thread.unseen.entry(message).or_default() += 1);
        }
    });
    code
}

/// Gives the message of a refused launch whose status the program does not get.
fn report_failure(call: &str, status: Status, cause: Cause, is_dropped: bool) -> Option<String> {
    if !matches!(cause, Some((ProblemKind::UnsupportedCall, _))) && status != Status::NotReady {
        let message = format!("{call} failed with hipError{status:?}");
        if is_on(FindingKind::Api) {
            let why = cause.as_ref().map(|(_, cause)| format!(": {cause}")).unwrap_or_default();
            report::stored(report::on_host(FindingKind::Api, Origin::here(), format!("{message}{why}")));
        }
        report::event(&Event::FailedCall(message));
    }
    if !runs_kernel(call) {
        return None;
    }
    // A program that ignores a failed load goes on to launch a function that it never got.
    let lack = || with(|runtime| Ok(runtime.modules.last_lack.clone())).ok().flatten();
    let lack = || (status == Status::InvalidDeviceFunction).then(lack).flatten();
    match cause.or_else(|| Some((ProblemKind::NoCode, lack()?))) {
        Some((ProblemKind::UnsupportedCall | ProblemKind::NoCode, message)) => {
            report::settled_problem(ProblemKind::Unsupported, message);
            None
        }
        cause if is_dropped && matches!(cause, None | Some((ProblemKind::Refused, _))) => {
            let why = cause.map(|(_, message)| format!(": {message}")).unwrap_or_default();
            let message = format!(
                "a launch was refused with hipError{status:?}, and the program never asked for the error{why}"
            );
            report::settled_problem(ProblemKind::UnseenRefusal, message.clone());
            Some(message)
        }
        _ => None,
    }
}

/// The program has shown that it knows of the failed launches of graphs that gave these codes.
pub fn excuse_graphs(is_known: impl Fn(i32) -> bool) {
    THREAD.with_borrow_mut(|thread| {
        for ((_, message), count) in thread.lost_graphs.extract_if(.., |(code, _), _| is_known(*code)) {
            report::event(&Event::RefusalSeen { message, count });
        }
    });
}

/// Hands the program one of the thread's two slots.
fn give(read: impl FnOnce(&mut Thread) -> i32) -> i32 {
    let (code, seen) = THREAD.with_borrow_mut(|thread| {
        let (last_error, code) = (thread.last_error, read(thread));
        (code, if code == last_error { take(&mut thread.unseen) } else { BTreeMap::new() })
    });
    seen.into_iter().for_each(|(message, count)| report::event(&Event::RefusalSeen { message, count }));
    excuse_graphs(|lost| lost == code);
    DEVICE_FAULT.get().map_or(code, |status| *status as i32)
}

pub fn take_last_error() -> i32 {
    give(|thread| take(&mut thread.last_error))
}

pub fn peek_at_last_error() -> i32 {
    give(|thread| thread.last_error)
}

/// The status of the last call, even if that was a success.
pub fn take_last_status() -> i32 {
    give(|thread| take(&mut thread.last_status))
}
