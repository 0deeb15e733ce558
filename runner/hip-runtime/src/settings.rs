//! What the runner has told this process.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use gfxmatrix_exec_protocol::{Event, Problem, ProblemKind, REPORT_VARIABLE, SETTINGS_VARIABLE, Settings};
use gfxmatrix_isa::Target;
use gfxmatrix_results::FindingKind;

use crate::events;
use crate::status::{Result, Status};

/// `None` if the program was not started by gfxmatrix.
pub fn settings() -> Option<&'static Settings> {
    static SETTINGS: LazyLock<Option<Settings>> = LazyLock::new(|| {
        let settings =
            std::env::var(SETTINGS_VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok());
        if settings.is_none() {
            let _ = writeln!(std::io::stderr(), "gfxmatrix: no device; start this with `gfxmatrix exec`");
            report_escape();
        }
        settings
    });
    SETTINGS.as_ref()
}

/// The program may have cleared its environment since it started, so this reads the one that it started with.
fn report_escape() {
    let environment = std::fs::read("/proc/self/environ").unwrap_or_default();
    let mut entries = environment.split(|byte| *byte == 0);
    let path = entries.find_map(|entry| entry.strip_prefix(REPORT_VARIABLE.as_bytes())?.strip_prefix(b"="));
    let Some(path) = path else { return };
    let program = std::env::current_exe().unwrap_or_default();
    let message = format!(
        "{} used HIP, but had lost {SETTINGS_VARIABLE} from its environment, and so escaped the emulator and its checks",
        program.display()
    );
    let problem = Problem::new(ProblemKind::Escaped, message, std::process::id());
    events::append(OsStr::from_bytes(path).as_ref(), &Event::Problem(problem));
}

pub fn target() -> Result<Target> {
    settings().and_then(|settings| settings.target.parse().ok()).ok_or(Status::NoDevice)
}

pub fn is_on(check: FindingKind) -> bool {
    settings().is_some_and(|settings| settings.checks.contains(&check))
}
