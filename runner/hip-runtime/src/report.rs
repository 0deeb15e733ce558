//! Tells the runner what has happened.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::process;

use gfxmatrix_emulator::{self as emulator, Site};
use gfxmatrix_exec_protocol::{Event, Problem, ProblemKind};
use gfxmatrix_results::{Finding, FindingKind};

use crate::events;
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
    let emulator::Finding { kind, site, place, message, count, is_suspicion } = found;
    let (buffer, offset) = place.map(|place| (place.buffer, place.offset)).unzip();
    let stored = FindingKind::ALL.iter().find(|stored| stored.to_string() == kind.name());
    let kind = *stored.expect("every check has a stored kind");
    let finding = Finding { buffer, offset, count, is_suspicion, ..at_site(kind, &site, message) };
    event(&Event::Finding(Finding { level: finding.level_under(finding.level), ..finding }));
}

pub fn trap(site: &Site, message: String) {
    let shift = Some(at_site(FindingKind::Shift, site, message.clone()));
    event(&Event::Problem(Problem { shift, ..Problem::new(ProblemKind::Trap, message, process::id()) }));
}

/// hiprtc's code names files relative to the working folder. A program's own name for its text is often no file.
fn resolve(file: String) -> String {
    let Some(name) = file.strip_prefix("./") else { return file };
    let path = std::path::absolute(name).ok().filter(|path| path.exists());
    path.map_or_else(|| name.to_owned(), |path| path.display().to_string())
}

fn at_site(kind: FindingKind, site: &Site, message: String) -> Finding {
    let Site { kernel, source, address, workgroup, wave, lane } = site.clone();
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
