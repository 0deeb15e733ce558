//! `exec`: runs one command on the emulator, and says what happened there.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::Args;
use gfxmatrix_build::find_compiler;
use gfxmatrix_config::{Error, Result};
use gfxmatrix_exec::{self as exec, ProblemKind, Report, Ruling, Runtime, Settings, Tools};
use gfxmatrix_isa::Target;
use gfxmatrix_results::{Finding, FindingKind, Level, Verdict};

use crate::arguments::{Emulation, Jobs};
use crate::{foreground, output};

/// As shells report a command that a signal ended.
const SIGNAL_BASE: i32 = 128;
const FAILED: u8 = 1;
const INCOMPLETE: u8 = 3;

#[derive(Args)]
pub struct ExecArguments {
    /// Such as gfx942, gfx90a:xnack- or gfx1100:wave64
    #[arg(long, value_name = "T")]
    target: Target,
    #[command(flatten)]
    emulation: Emulation,
    /// Makes one check an error, a warning or off; may be repeated
    #[arg(long, value_name = "KIND=LEVEL", value_parser = check_level)]
    check: Vec<(FindingKind, Level)>,
    /// How many GPUs the command sees
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=16))]
    devices: u8,
    #[command(flatten)]
    jobs: Jobs,
    /// The version of HIP that every process gets [default: the first that it loads by a versioned name, or else 7]
    #[arg(long, value_name = "5|6|7", value_parser = clap::value_parser!(u8).range(5..=7))]
    hip_version: Option<u8>,
    /// Write the findings here, as a JSON array
    #[arg(long, value_name = "FILE")]
    findings: Option<PathBuf>,
    /// The clang behind hiprtc and hipcc [default: the one that `doctor` finds]
    #[arg(long, value_name = "PROGRAM")]
    compiler: Option<PathBuf>,
    /// A flag for every compilation by hiprtc or hipcc; may be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    compiler_flag: Vec<String>,
    /// Have hiprtc and hipcc check for bad shifts, overflows, indices and lane masks
    #[arg(long)]
    diagnose: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn check_level(text: &str) -> std::result::Result<(FindingKind, Level), String> {
    let (kind, level) = text.split_once('=').ok_or("write KIND=LEVEL, such as leak=error")?;
    serde_json::from_value(serde_json::json!([kind, level])).map_err(|error| error.to_string())
}

fn convert(error: exec::Error) -> Error {
    if let exec::Error::UnsupportedTarget(_) = error {
        Error::usage(error)
    } else {
        Error::infrastructure(error)
    }
}

/// Gives the exit code.
pub fn run(arguments: ExecArguments) -> Result<u8> {
    let ExecArguments {
        target,
        emulation,
        check,
        devices,
        jobs,
        hip_version,
        findings,
        compiler,
        mut compiler_flag,
        diagnose,
        command,
    } = arguments;
    let write_findings = |found: &[Finding]| {
        let json = format!("{:#}\n", serde_json::json!(found));
        findings.iter().try_for_each(|path| fs::write(path, &json).map_err(Error::io(path)))
    };
    // A bad path shows before the command has run, and an earlier run's findings never remain.
    write_findings(&[])?;
    let scratch = tempfile::tempdir().map_err(Error::io(&env::temp_dir()))?;
    let (cache, runtime) = unpack(scratch.path())?;
    if diagnose {
        compiler_flag.extend(exec::diagnosis::install(&cache).map_err(convert)?);
    }
    let level_of = |kind: FindingKind| {
        let chosen = check.iter().rfind(|(own, _)| *own == kind).map(|(_, level)| *level);
        // The diagnosis's own checks branch on values that the program would throw away.
        let is_on = emulation.checks && !(diagnose && kind == FindingKind::InactiveLane);
        chosen.unwrap_or(if is_on || diagnose && kind.is_diagnosis() {
            kind.default_level()
        } else {
            Level::Off
        })
    };
    let settings = Settings {
        target: target.to_string(),
        checks: FindingKind::ALL.iter().copied().filter(|kind| level_of(*kind) != Level::Off).collect(),
        devices: devices.into(),
        seed: emulation.seed,
        jobs: jobs.count().get(),
        report: scratch.path().join("report"),
        compiler: find_compiler(compiler.as_deref())?,
        compiler_flags: compiler_flag,
        cache,
    };
    let rocm = env::var_os("ROCM_PATH").and_then(|path| std::path::absolute(path).ok());
    let (compiler, flags) = (settings.compiler.as_deref(), &settings.compiler_flags);
    let tools = Tools { compiler, flags, rocm: rocm.as_deref(), hip_version }.install(&runtime);
    let mut environment =
        runtime.environment(&settings, |name| env::var_os(name).is_some()).map_err(convert)?;
    environment.extend(tools.map_err(convert)?.environment(&settings.target));
    let (status, later_events) = foreground::run(&command, environment)?;
    let mut report = Report::read(&settings.report).map_err(convert)?;
    later_events.into_iter().for_each(|event| report.add(event));
    if status.success() && report.open_launches() > 0 {
        report.note_unfinished_launch();
    }
    report.findings.iter_mut().for_each(|found| found.level = found.level_under(level_of(found.kind)));
    report.findings.sort_by_key(|found| found.level);
    let code = status.code().unwrap_or_else(|| SIGNAL_BASE + status.signal().unwrap_or(0)) as u8;
    let claimed = if code == 0 { Verdict::Pass } else { Verdict::Fail };
    let ruling = Ruling::new(claimed, &report.problems, report.launches > 0);
    let is_error = |found: &Finding| found.level == Level::Error && !found.kind.is_diagnosis();
    let has_failed = ruling.verdict.is_failure() || report.findings.iter().any(is_error);
    if let Some(advice) = exec::diagnosis::advice(&report, diagnose, has_failed) {
        output::note(format_args!("gfxmatrix: {advice}"));
    }
    describe(&report, &ruling, &target);
    write_findings(&report.findings)?;
    report.pass_on(ruling.cause).map_err(convert)?;
    Ok(match ruling.verdict {
        // The command's code then says nothing about the command.
        _ if ruling.cause.is_some_and(|cause| cause.kind == ProblemKind::Internal) => INCOMPLETE,
        _ if code != 0 => code,
        _ if has_failed => FAILED,
        Verdict::Pass => 0,
        _ => INCOMPLETE,
    })
}

/// Gives the cache folder too. A user whose home cannot be written does without one.
fn unpack(scratch: &Path) -> Result<(PathBuf, Runtime)> {
    let variable = |name| env::var_os(name).and_then(|folder| std::path::absolute(folder).ok());
    let unpack_in = |cache: PathBuf| Runtime::unpack(&cache).map(|runtime| (cache, runtime)).map_err(convert);
    if let Some(chosen) = variable("GFXMATRIX_CACHE") {
        return unpack_in(chosen);
    }
    let caches = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let cached = caches.and_then(|caches| unpack_in(caches.join("gfxmatrix")).ok());
    cached.map_or_else(|| unpack_in(scratch.to_owned()), Ok)
}

fn describe(report: &Report, ruling: &Ruling, target: &Target) {
    let note = |text: String| output::note(format_args!("gfxmatrix: {text}"));
    for finding in &report.findings {
        let Finding { kernel, workgroup, wave, lane, count, .. } = finding;
        let site = match kernel.as_str() {
            "" => "in a HIP call".to_owned(),
            _ => format!("kernel `{kernel}`, workgroup {workgroup:?}, wave {wave}, lane {lane}"),
        };
        let level = if finding.level == Level::Warning { "warning: " } else { "" };
        note(format!("{level}{finding}\n    {site}; seen {}", counted(*count, "time", "times")));
    }
    let is_told = |call: &str| report.findings.iter().any(|found| found.message.starts_with(call));
    for (call, count) in report.failed_calls.iter().filter(|(call, _)| !is_told(call)) {
        note(format!("note: {call}; seen {}", counted(*count, "time", "times")));
    }
    for problem in ruling.others.iter().rev().copied().chain(ruling.cause) {
        note(format!("{}: {}", problem.kind, problem.message));
    }
    if let Some(kernel) = report.kernels.iter().find(|kernel| kernel.wave_size != target.wave_size()) {
        note(format!("warning: `{}` is built for {} lanes, and ran so", kernel.name, kernel.wave_size));
    }
    if !report.hip_versions.is_empty() {
        note(format!("ran under HIP {}", itertools::join(&report.hip_versions, " and ")));
    }
    let errors = report.findings.partition_point(|found| found.level == Level::Error);
    let mut findings = counted(errors as u64, "finding", "findings");
    if let warnings @ 1.. = report.findings.len() - errors {
        findings += &format!(" and {}", counted(warnings as u64, "warning", "warnings"));
    }
    note(match report.launches {
        0 => format!("no kernel was launched, so this shows nothing about {target}"),
        launches => format!("{} emulated on {target}, {findings}", counted(launches, "launch", "launches")),
    });
}

pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
