//! Tells the runner what has happened.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::process;

use gfxmatrix_emulator::{self as emulator, MemoryPlace, Site};
use gfxmatrix_exec_protocol::{Event, Problem, ProblemKind};
use gfxmatrix_findings::short_name;
use gfxmatrix_results::{Finding, FindingKind, Related};

use crate::lock::lock;
use crate::origin::{HostSite, Origin, SOURCES};
use crate::settings::settings;
use crate::status::Status;
use crate::{buffers, events, trace};

/// The problem that a call has reported, with its message.
pub type Cause = Option<(ProblemKind, String)>;

// It is never dropped, so that static destructors can still make calls.
thread_local!(static CAUSE: RefCell<ManuallyDrop<Cause>> = RefCell::default());

pub fn take_cause() -> Cause {
    CAUSE.with_borrow_mut(|cause| cause.take())
}

pub fn event(event: &Event) {
    trace::event(event);
    settings().into_iter().for_each(|settings| events::append(&settings.report, event));
}

/// Reports why the present call fails.
pub fn problem(kind: ProblemKind, message: String) {
    CAUSE.with_borrow_mut(|cause| **cause = Some((kind, message.clone())));
    settled_problem(kind, message);
}

/// Reports what follows from a call that has ended.
pub fn settled_problem(kind: ProblemKind, message: String) {
    event(&Event::Problem(Problem::new(kind, message, process::id())));
}

pub fn our_fault(what: &str) -> String {
    format!("{what}. This is our fault: a fault in gfxmatrix itself, not in the program")
}

pub fn unsupported(what: &str) -> Status {
    problem(ProblemKind::UnsupportedCall, format!("the runtime does not support {what}"));
    Status::NotSupported
}

/// `origin` is the call that queued the work which showed it, and `what` says what that work is.
pub fn finding(found: emulator::Finding, origin: Origin, what: &str) {
    let mut found = gfxmatrix_findings::convert(found, &mut lock(&SOURCES));
    found.related.extend(origin.related(what));
    stored(found);
}

pub fn stored(mut finding: Finding) {
    finding.related.extend(finding.buffer.iter().flat_map(|name| buffers::history(name)));
    event(&Event::Finding(Finding { level: finding.level_under(finding.level), ..finding }));
}

/// A finding at a HIP call. It names no kernel.
pub fn on_host(kind: FindingKind, origin: Origin, message: String) -> Finding {
    let HostSite { stack, address, .. } = origin.site();
    Finding { address, ..Finding::new(kind, stack, message) }
}

/// One of the operations in a race between streams, or with the host.
pub struct Side {
    /// Within its kernel, if it is one.
    pub site: Option<Site>,
    pub origin: Origin,
    /// Such as "the write".
    pub access: &'static str,
}

/// It is placed in a kernel if one takes part, and else at `side`'s call. What is not certain is only a warning.
pub fn stream_race(
    side: Side,
    other: Option<Side>,
    place: Option<MemoryPlace>,
    message: String,
    is_certain: bool,
) {
    let (side, other) = match other {
        Some(other) if side.site.is_none() && other.site.is_some() => (other, Some(side)),
        other => (side, other),
    };
    let mut found = match &side.site {
        Some(site) => {
            gfxmatrix_findings::at_site(FindingKind::StreamRace, site, message, &mut lock(&SOURCES))
        }
        None => on_host(FindingKind::StreamRace, side.origin, message),
    };
    found.related.extend(side.site.and_then(|_| side.origin.related("the launch")));
    match other {
        Some(Side { site: Some(site), origin, access }) => {
            let what = format!("{access} by kernel `{}`", short_name(&site.kernel));
            let stack = lock(&SOURCES).stack(&site.stack);
            found.related.extend((!stack.is_empty()).then_some(Related { what, stack }));
            found.related.extend(origin.related("the other launch"));
        }
        Some(Side { origin, access, .. }) => found.related.extend(origin.related(access)),
        None => {}
    }
    let (buffer, offset) = place.map(|place| (place.buffer, place.offset)).unzip();
    stored(Finding { buffer, offset, is_suspicion: !is_certain, ..found });
}
