//! The one version of HIP that a process has.

use std::env;
use std::sync::LazyLock;

use gfxmatrix_exec_protocol::{Event, HIP_VERSIONS, SETTINGS_VARIABLE, VERSION_VARIABLE};

use crate::c::objects::{self, Object};
use crate::report;

/// It is fixed by the first call, when all that the program links has been loaded.
static MAJOR: LazyLock<u8> = LazyLock::new(|| {
    let known = |text: &str| text.parse().ok().filter(|major| HIP_VERSIONS.contains(major));
    let versioned = |object: &Object| {
        let name = object.path.file_name()?.to_str()?;
        known(name.strip_prefix("libamdhip64.so.").or(name.strip_prefix("libhiprtc.so."))?)
    };
    let chosen = env::var(VERSION_VARIABLE).ok().and_then(|text| known(&text));
    let major = chosen.or_else(|| objects::all().iter().find_map(versioned)).unwrap_or(*HIP_VERSIONS.end());
    // Asking for the version needs no device, so its absence is no escape yet.
    if env::var_os(SETTINGS_VARIABLE).is_some() {
        report::event(&Event::HipVersion(major));
    }
    major
});

pub fn major_version() -> i32 {
    (*MAJOR).into()
}

/// The release whose behaviour each major version follows.
pub fn minor_version() -> i32 {
    match *MAJOR {
        5 => 7,
        6 => 4,
        _ => 2,
    }
}
