//! `doctor FILE`: the targets in a binary, and what in it we lack.

use std::path::Path;
use std::time::{Duration, Instant};

use gfxmatrix_config::{Error, Result};
use gfxmatrix_exec::{Inspection, TargetCode};
use gfxmatrix_investigate::{Diagnosis, State, judge};
use gfxmatrix_isa::Target;
use gfxmatrix_report::count;

use crate::output;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub fn diagnose(path: &Path, wanted: &[Target]) -> Result<Vec<Diagnosis>> {
    let mut told = Instant::now();
    let progress = |share: f64| {
        if told.elapsed() > PROGRESS_INTERVAL {
            output::note(format_args!("reading: {:.0}% done", 100.0 * share));
            told = Instant::now();
        }
    };
    let Inspection { targets, absent, offered, calls, missing_calls } =
        Inspection::of(path, wanted, progress).map_err(Error::usage)?;
    let mut found: Vec<_> = targets.into_iter().map(|(subject, code)| (subject, describe(code))).collect();
    if offered.is_empty() {
        let state = Ok("none in this file; it may be in a library, or be compiled at run time".to_owned());
        found.push(("GPU code".to_owned(), state));
    } else {
        let state = Err(format!("no code; the file has: {}", Vec::from_iter(offered).join(", ")));
        found.extend(absent.into_iter().map(|subject| (subject, state.clone())));
    }
    let lacking = missing_calls.iter().map(|call| format!("lacks {call}"));
    found.push(("HIP calls".to_owned(), judge(format!("{} imported", calls.len()), lacking)));
    Ok(found)
}

/// A target without a model is no problem: libraries are built for many that nobody will ask for.
fn describe(TargetCode { kernels, emulated, missing_instructions, unreadable }: TargetCode) -> State {
    let kernels = count(kernels, "kernel");
    let lacking = missing_instructions.into_iter().map(|missing| {
        let times = count(missing.count, "time");
        format!("lacks {}: {times}, first at {:#x} in `{}`", missing.what, missing.address, missing.function)
    });
    let lack = if emulated { "" } else { "; the emulator has no model of this target" };
    judge(kernels + lack, unreadable.into_iter().chain(lacking))
}
