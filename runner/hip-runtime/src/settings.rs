//! What the runner has told this process, and the version of HIP that it presents.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, Ordering};

use gfxmatrix_exec_protocol::{Event, Problem, ProblemKind, REPORT_VARIABLE, SETTINGS_VARIABLE, Settings};
use gfxmatrix_isa::Target;

use crate::events;
use crate::status::{Result, Status};

/// What the name without a version stands for.
const PLAIN_VERSION: i32 = 6;
static MAJOR_VERSION: AtomicI32 = AtomicI32::new(PLAIN_VERSION);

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

/// Any other version wins over that of the plain name, which clang links beside the one that a program asks
/// for, and which programs open by hand. Of the others, the oldest wins.
pub fn set_major_version(major: i32) {
    if major != PLAIN_VERSION && (major_version() == PLAIN_VERSION || major < major_version()) {
        MAJOR_VERSION.store(major, Ordering::Relaxed);
    }
}

pub fn major_version() -> i32 {
    MAJOR_VERSION.load(Ordering::Relaxed)
}

/// The release whose behaviour each soname follows.
pub fn minor_version() -> i32 {
    match major_version() {
        5 => 7,
        6 => 4,
        _ => 0,
    }
}
