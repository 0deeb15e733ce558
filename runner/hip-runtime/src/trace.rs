//! `exec --trace`: a line for each call and each launch, and for what went wrong in them.

use std::fmt::Debug;

use gfxmatrix_exec_protocol::Event;
use gfxmatrix_findings::short_name;
use gfxmatrix_results::redact;

use crate::c::process;
use crate::events;
use crate::settings::settings;

pub fn is_on() -> bool {
    settings().is_some_and(|settings| settings.trace.is_some())
}

pub fn line(text: impl FnOnce() -> String) {
    if let Some(path) = settings().and_then(|settings| settings.trace.as_ref()) {
        let (process, thread, text) = (std::process::id(), process::thread_id(), text().replace('\n', " "));
        events::append_text(path, &format!("[{process}/{thread}] {}\n", redact(&text)));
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
