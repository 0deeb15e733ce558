//! `exec --trace`: a line for each call and each launch, and for what went wrong in them.

use std::fmt::Debug;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use gfxmatrix_exec_protocol::{Event, Problem, ProblemKind, Settings};
use gfxmatrix_findings::short_name;
use gfxmatrix_results::redact;

use crate::c::process;
use crate::events;
use crate::settings::settings;

pub fn is_on() -> bool {
    settings().is_some_and(|settings| settings.trace.is_some())
}

pub fn line(text: impl FnOnce() -> String) {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    let Some(Settings { trace: Some(path), report, .. }) = settings() else { return };
    let (process, thread, text) = (std::process::id(), process::thread_id(), text().replace('\n', " "));
    let line = format!("[{process}/{thread}] {}\n", redact(&text));
    if let Err(error) = events::open(path).and_then(|mut file| file.write_all(line.as_bytes()))
        && !HAS_FAILED.swap(true, Ordering::Relaxed)
    {
        let message = format!("cannot write {}: {error}", path.display());
        events::append(report, &Event::Problem(Problem::new(ProblemKind::Internal, message, process)));
    }
}

pub fn event(event: &Event) {
    match event {
        Event::Executed { kernel, instructions } => {
            line(|| format!("ended `{}` after {instructions} instructions", short_name(kernel)))
        }
        Event::Finding(found) | Event::LateFinding(_, found) => line(|| found.to_string()),
        Event::Problem(problem) => line(|| format!("{}: {}", problem.kind, problem.message)),
        _ => {}
    }
}

/// Such as `hipFree(pointer=0x1000)`.
pub fn call(name: &str, arguments: &[(&str, &dyn Debug)]) -> String {
    let argument = |(name, value): &(&str, _)| format!("{}={value:?}", name.trim_start_matches('_'));
    format!("{name}({})", arguments.iter().map(argument).collect::<Vec<_>>().join(", "))
}

/// For the calls of hiprtc, HSA and SMI.
pub fn outcome(result: &Result<(), impl Debug>) -> String {
    result.as_ref().map_or_else(|failure| format!("error {failure:?}"), |()| "success".to_owned())
}
