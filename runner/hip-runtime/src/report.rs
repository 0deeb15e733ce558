//! Tells the runner what has happened.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::process;

use gfxmatrix_emulator::{self as emulator, MemoryPlace, Site};
use gfxmatrix_exec_protocol::{Event, Problem, ProblemKind};
use gfxmatrix_results::{Finding, FindingKind};

use crate::events;
use crate::origin::{HostSite, Origin};
use crate::settings::settings;
use crate::status::Status;

/// The problem that a call has reported, with its message.
pub type Cause = Option<(ProblemKind, String)>;

// It is never dropped, so that static destructors can still make calls.
thread_local!(static CAUSE: RefCell<ManuallyDrop<Cause>> = RefCell::default());

pub fn take_cause() -> Cause {
    CAUSE.with_borrow_mut(|cause| cause.take())
}

pub fn event(event: &Event) {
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

pub fn finding(found: emulator::Finding) {
    let emulator::Finding { kind, site, place, message, count, is_suspicion, .. } = found;
    let (buffer, offset) = place.map(|place| (place.buffer, place.offset)).unzip();
    let kind = FindingKind::ALL.iter().find(|stored| stored.to_string() == kind.name());
    let kind = *kind.expect("every check has a stored kind");
    stored(Finding { buffer, offset, count, is_suspicion, ..at_site(kind, &site, message) });
}

pub fn stored(finding: Finding) {
    event(&Event::Finding(Finding { level: finding.level_under(finding.level), ..finding }));
}

/// A finding at a HIP call. It names no kernel.
pub fn on_host(kind: FindingKind, origin: Origin, message: String) -> Finding {
    let HostSite { file, line, address, .. } = origin.site();
    let site = Site {
        kernel: String::new(),
        source: None,
        stack: [].into(),
        address,
        workgroup: [0; 3],
        wave: 0,
        lane: 0,
    };
    Finding { file: Some(resolve(file)), line, ..at_site(kind, &site, message) }
}

/// It is placed in a kernel if one takes part, and else at the call. What is not certain is only a warning.
pub fn stream_race(
    site: Option<Site>,
    origin: Origin,
    place: Option<MemoryPlace>,
    message: String,
    is_certain: bool,
) {
    let found = match site {
        Some(site) => at_site(FindingKind::StreamRace, &site, message),
        None => on_host(FindingKind::StreamRace, origin, message),
    };
    let (buffer, offset) = place.map(|place| (place.buffer, place.offset)).unzip();
    stored(Finding { buffer, offset, is_suspicion: !is_certain, ..found });
}

/// hiprtc's code names files relative to the working folder. A program's own name for its text is often no file.
fn resolve(file: String) -> String {
    let Some(name) = file.strip_prefix("./") else { return file };
    let path = std::path::absolute(name).ok().filter(|path| path.exists());
    path.map_or_else(|| name.to_owned(), |path| path.display().to_string())
}

fn at_site(kind: FindingKind, site: &Site, message: String) -> Finding {
    let Site { kernel, source, address, workgroup, wave, lane, .. } = site.clone();
    let (file, line) = source.map(|source| (resolve(source.file), source.line)).unzip();
    let (level, buffer, offset, count) = (kind.default_level(), None, None, 1);
    Finding {
        kind,
        level,
        kernel,
        file,
        line,
        address,
        workgroup,
        wave,
        lane,
        buffer,
        offset,
        count,
        message,
        is_suspicion: false,
    }
}
