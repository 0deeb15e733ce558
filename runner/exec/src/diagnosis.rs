//! What makes a build the diagnosis build. `docs/diagnosis.md` says what that finds.

use std::path::Path;

use gfxmatrix_results::publish;

use crate::{Error, Report};

/// Must precede the source.
pub const HEADER: &str = include_str!("../shims/diagnosis.h");

/// The driver drops the checks for AMD GPUs, so they go straight to the front end. Joined flags survive build
/// systems that drop repeated words. Ballots are followed only in registers, so the code must be optimised.
pub fn flags() -> impl Iterator<Item = String> {
    include_str!("../shims/diagnosis.flags").lines().map(str::to_owned)
}

/// Puts the header into `cache`, and gives the flags with one that includes it.
pub fn install(cache: &Path) -> Result<Vec<String>, Error> {
    let path = cache.join("diagnosis.h");
    if !std::fs::read(&path).is_ok_and(|found| found == HEADER.as_bytes()) {
        publish(&path, HEADER.as_bytes()).map_err(Error::io(&path))?;
    }
    Ok(flags().chain([format!("--include={}", path.display())]).collect())
}

/// What to tell the user of `exec` about the diagnosis.
pub fn advice(report: &Report, was_asked_for: bool, has_failed: bool) -> Option<&'static str> {
    match was_asked_for {
        _ if report.findings.iter().any(|finding| finding.kind.is_diagnosis()) => None,
        true => Some(
            "the diagnosis found nothing. It sees only code that hiprtc or hipcc compiled with its checks, \
             so not kernels that the program had cached",
        ),
        false => (has_failed && report.launches > 0).then_some(
            "to look for the cause in code that hiprtc or hipcc compiles, run this again with --diagnose",
        ),
    }
}
