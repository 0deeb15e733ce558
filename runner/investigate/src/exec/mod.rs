//! `exec`: runs one command on the emulator, with no plan and no journal.

mod summary;

use std::ffi::OsString;
use std::num::NonZero;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use clap::Args;
use gfxmatrix_build::sources::name_of;
use gfxmatrix_build::{find_compiler, load_matrix};
use gfxmatrix_config::{Checks, Drivers, Emulation, Error, Jobs, Matrix, Result};
use gfxmatrix_engine::{attempt_seed, suppresses};
use gfxmatrix_exec::{self as exec, ProblemKind, Report, Ruling, Runtime, Settings, Tools};
use gfxmatrix_isa::Target;
use gfxmatrix_process::Foreground;
use gfxmatrix_results::{Finding, FindingKind, Level, Status, Verdict};

pub use summary::{Ending, Summary};

/// As shells report a command that a signal ended.
const SIGNAL_BASE: i32 = 128;

// The comments on the fields are the help text.
#[derive(Args)]
pub struct Request {
    /// Such as gfx942, gfx90a:xnack- or gfx1100:wave64
    #[arg(long, value_name = "T")]
    pub target: Target,
    #[command(flatten)]
    emulation: Emulation,
    /// Makes one check an error, a warning or off; may be repeated
    #[arg(long, value_name = "KIND=LEVEL", value_parser = check_level)]
    check: Vec<(FindingKind, Level)>,
    /// Take the check levels and the suppressions of this matrix
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Run the command this many times, each with another seed
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZero<u32>,
    /// Log every HIP call and launch here, with its error
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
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
    pub diagnose: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn check_level(text: &str) -> std::result::Result<(FindingKind, Level), String> {
    let (kind, level) = text.split_once('=').ok_or("write KIND=LEVEL, such as leak=error")?;
    serde_json::from_value(serde_json::json!([kind, level])).map_err(|error| error.to_string())
}

fn convert(error: exec::Error) -> Error {
    match error {
        exec::Error::UnsupportedTarget(_) => Error::usage(error),
        _ => Error::infrastructure(error),
    }
}

impl Request {
    fn level(&self, kind: FindingKind, matrix: Option<&Matrix>) -> Level {
        let chosen = self.check.iter().rfind(|(own, _)| *own == kind).map(|(_, level)| *level);
        chosen.unwrap_or_else(|| match kind {
            _ if self.diagnose && kind.is_diagnosis() => kind.default_level(),
            // The diagnosis's own checks branch on values that the program would throw away.
            FindingKind::InactiveLane if self.diagnose => Level::Off,
            _ if self.emulation.checks == Checks::None => Level::Off,
            _ => matrix.and_then(|matrix| matrix.checks.get(&kind).copied()).unwrap_or(kind.default_level()),
        })
    }

    pub fn write_findings(&self, found: &[Finding]) -> Result<()> {
        let json = format!("{:#}\n", serde_json::json!(found));
        self.findings.iter().try_for_each(|path| fs::write(path, &json).map_err(Error::io(path)))
    }
}

pub fn run(request: &Request, drivers: Drivers) -> Result<Summary> {
    // A bad path shows before the command has run, and an earlier run's findings never remain.
    request.write_findings(&[])?;
    let start_trace = |path: &PathBuf| {
        fs::write(path, "").and_then(|()| std::path::absolute(path)).map_err(Error::io(path))
    };
    let trace = request.trace.as_ref().map(start_trace).transpose()?;
    let matrix = request.matrix.as_ref().map(|path| load_matrix(path, drivers)).transpose()?;
    let level_of = |kind| request.level(kind, matrix.as_ref());
    let scratch = tempfile::tempdir().map_err(Error::io(&env::temp_dir()))?;
    let (cache, runtime) = unpack(scratch.path())?;
    let mut compiler_flags = request.compiler_flag.clone();
    if request.diagnose {
        compiler_flags.extend(exec::diagnosis::install(&cache).map_err(convert)?);
    }
    let first = Settings {
        target: request.target.to_string(),
        checks: FindingKind::ALL.iter().copied().filter(|kind| level_of(*kind) != Level::Off).collect(),
        devices: request.devices.into(),
        seed: request.emulation.seed,
        jobs: request.jobs.count().get(),
        report: scratch.path().join("report"),
        trace,
        compiler: find_compiler(request.compiler.as_deref())?,
        compiler_flags,
        cache,
    };
    let rocm = env::var_os("ROCM_PATH").and_then(|path| std::path::absolute(path).ok());
    let (compiler, flags, hip_version) =
        (first.compiler.as_deref(), &first.compiler_flags, request.hip_version);
    let tools =
        Tools { compiler, flags, rocm: rocm.as_deref(), hip_version }.install(&runtime).map_err(convert)?;
    let (mut foreground, mut summary) =
        (Foreground::new().map_err(Error::infrastructure)?, Summary::new(request.repeat.get()));
    for attempt in 0..request.repeat.get() {
        let (seed, report) =
            (attempt_seed(first.seed, attempt), scratch.path().join(format!("report-{attempt}")));
        let settings = Settings { seed, report, ..first.clone() };
        let own = runtime.environment(&settings, |name| env::var_os(name).is_some()).map_err(convert)?;
        let mut command = Command::new(&request.command[0]);
        command.args(&request.command[1..]).envs(own).envs(tools.environment(&settings.target));
        let (own_code, mut report) = run_once(&mut foreground, command, &settings.report)?;
        let suppressed =
            report.findings.extract_if(.., |found| matrix.iter().any(|it| is_suppressed(it, found)));
        summary.add_suppressed(suppressed);
        report.findings.iter_mut().for_each(|found| found.level = found.level_under(level_of(found.kind)));
        let claimed = if own_code == 0 { Verdict::Pass } else { Verdict::Fail };
        let ruling = Ruling::new(claimed, &report.problems, report.launches > 0);
        let is_error = |found: &Finding| found.level == Level::Error && !found.kind.is_diagnosis();
        let has_failed = ruling.verdict.is_failure() || report.findings.iter().any(is_error);
        let code = match ruling.verdict {
            // The command's code then says nothing about the command.
            _ if ruling.cause.is_some_and(|cause| cause.kind == ProblemKind::Internal) => {
                Status::Incomplete.exit_code()
            }
            _ if own_code != 0 => own_code,
            _ if has_failed => Status::Failed.exit_code(),
            Verdict::Pass => 0,
            _ => Status::Incomplete.exit_code(),
        };
        report.pass_on(ruling.cause).map_err(convert)?;
        summary.add(&report, &ruling, Ending { seed, code, has_failed });
        if foreground.is_interrupted() {
            break;
        }
    }
    Ok(summary)
}

/// Gives the command's own exit code, and what its processes did.
fn run_once(foreground: &mut Foreground, mut command: Command, file: &Path) -> Result<(u8, Report)> {
    let unwatched = exec::Unwatched::listen(file);
    unwatched.keep_up();
    let (ran, program) = (foreground.run(&mut command), command.get_program().display());
    let (status, later_events) = ran.map_err(|it| Error::Usage(format!("cannot start {program}: {it}")))?;
    let mut report = Report::read(file).map_err(convert)?;
    later_events.into_iter().for_each(|event| report.add(event));
    unwatched.add_deaths(&mut report, &[]);
    if status.success() && report.open_launches() > 0 {
        report.note_unfinished_launch();
    }
    // The command may have removed sources that it had generated.
    for frame in report.findings.iter_mut().flat_map(Finding::frames_mut) {
        frame.is_missing |= frame.file.starts_with('/') && !Path::new(&frame.file).exists();
    }
    Ok((status.code().unwrap_or_else(|| SIGNAL_BASE + status.signal().unwrap_or(0)) as u8, report))
}

/// As under `run`, the rules see the files within the matrix's folder by their paths from there.
fn is_suppressed(matrix: &Matrix, found: &Finding) -> bool {
    let file = found.file.as_ref().map(|file| name_of(file.as_ref(), matrix.source_root()));
    let found = Finding { file, ..found.clone() };
    matrix.suppressions.iter().any(|rule| suppresses(rule, &found))
}

/// Gives the cache folder too. A user whose home cannot be written does without one.
fn unpack(scratch: &Path) -> Result<(PathBuf, Runtime)> {
    let variable = |name| env::var_os(name).and_then(|folder| std::path::absolute(folder).ok());
    let unpack_in = |cache: PathBuf| Runtime::unpack(&cache).map(|runtime| (cache, runtime)).map_err(convert);
    if let Some(chosen) = variable("GFXMATRIX_CACHE") {
        return unpack_in(gfxmatrix_build::Cache::own_part(chosen));
    }
    let caches = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let cached = caches.and_then(|caches| unpack_in(caches.join("gfxmatrix")).ok());
    cached.map_or_else(|| unpack_in(scratch.to_owned()), Ok)
}
