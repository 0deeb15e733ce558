//! Each command: a call into the libraries, and what to print of its answer.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{Drivers, Error, Plan, Result};
use gfxmatrix_engine::worker;
use gfxmatrix_fleet::{merge, times_in};
use gfxmatrix_investigate::{Diagnosis, Shrunk, Stored, compare_with_emulator, diagnose};
use gfxmatrix_process::interrupt::catch_interrupts;
use gfxmatrix_report::{describe_result, list_builds, list_cells, rerun_command};
use gfxmatrix_results::{Build, CaseResult, Cell, Journal, Status, Verdict, shell_word};

use crate::arguments::{DEFAULT_MATRIX, StoredResult, optional_matrix};
use crate::command_line::Command;
use crate::fleet::Sharding;
use crate::output;
use crate::progress::Progress;
use crate::release::{bisect, compare, gate, history};
use crate::reports::report;

/// Gives the exit code.
pub fn dispatch(command: Command, drivers: Drivers, files: &[(&str, &str)]) -> Result<u8> {
    let find = |it: StoredResult| Stored::find(&it.run, &it.selection, it.matrix.as_deref(), drivers);
    let status = match command {
        Command::Exec(request) => return crate::exec::run(&request, drivers),
        Command::Init { dir, cmake } => init(&dir, cmake, files),
        Command::List { scope, sharding } => {
            list(scope.plan(&load_matrix(&scope.matrix, drivers)?)?, sharding)
        }
        Command::Build { scope, jobs, bundle, times } => {
            let matrix = load_matrix(&scope.matrix, drivers)?;
            let mut plan = scope.plan(&matrix)?;
            plan.times = times.as_deref().map(Journal::read).transpose()?.iter().flat_map(times_in).collect();
            build(&plan, jobs.count().get(), bundle)
        }
        Command::Run(arguments) => crate::run::run(arguments, drivers),
        Command::Report { run, baseline, history } => report(&run, baseline.as_deref(), history.as_deref()),
        Command::Doctor { hardware: true, programs, out, .. } => {
            show(&compare_with_emulator(programs, &out)?)
        }
        Command::Doctor { file: Some(file), target, .. } => show(&crate::inspect::diagnose(&file, &target)?),
        Command::Doctor { matrix, .. } => {
            show(&diagnose(optional_matrix(matrix.as_deref(), drivers)?.as_ref())?)
        }
        Command::Replay(result) => replay(&find(result)?),
        Command::Shrink { result, repeat } => shrink(&find(result)?, repeat),
        Command::Scene(arguments) => crate::scene::write(arguments, drivers),
        Command::Devices(arguments) => crate::devices::run(arguments, drivers),
        Command::Plan(arguments) => crate::fleet::plan(arguments, drivers),
        Command::Merge { out, matrix, runs } => {
            merge(&runs, &out, matrix.as_deref(), drivers).and_then(|()| report(&out, None, None))
        }
        Command::Gate(arguments) => gate::run(arguments, drivers),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Bisect(arguments) => bisect::run(arguments, drivers),
        Command::History(arguments) => history::run(arguments, drivers),
        Command::Install(command) => crate::install::dispatch(command, &Command::command()),
        Command::Worker => worker::serve(drivers).map(|()| Status::Passed).map_err(Error::infrastructure),
    };
    status.map(Status::exit_code)
}

fn init(folder: &Path, is_cmake: bool, files: &[(&str, &str)]) -> Result<Status> {
    if is_cmake { crate::init::init_from_cmake(folder) } else { crate::init::init(folder, files) }?;
    let suites = if is_cmake { "suite.toml" } else { "the bundled suites" };
    let place = shell_word(&folder.to_string_lossy());
    let change = if folder == "." { String::new() } else { format!("cd {place} && ") };
    output::line(format_args!("Wrote {DEFAULT_MATRIX} and {suites}. Next: {change}gfxmatrix run"))?;
    Ok(Status::Passed)
}

fn list(mut plan: Plan, sharding: Sharding) -> Result<Status> {
    sharding.apply(&mut plan)?;
    output::page(&list_cells(plan.cells()))?;
    plan.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    Ok(Status::Passed)
}

fn build(plan: &Plan, jobs: usize, bundle: Option<PathBuf>) -> Result<Status> {
    catch_interrupts().map_err(Error::infrastructure)?;
    let builds = gfxmatrix_engine::build(plan, bundle.as_deref(), jobs, &mut Progress::new(false, true))?;
    output::page(&list_builds(&builds))?;
    bundle.map_or(Ok(()), |folder| output::line(format_args!("\nBundle: {}", folder.display())))?;
    let is_declared = |it: &Cell| it.expect.iter().any(|it| it.verdict.contains(&Verdict::BuildError));
    let is_fine =
        |it: &Build| it.error.is_none() || plan.cells().filter(|cell| it.serves(cell)).all(is_declared);
    Ok(if builds.iter().all(is_fine) { Status::Passed } else { Status::Failed })
}

fn show(found: &[Diagnosis]) -> Result<Status> {
    let width = found.iter().map(|(subject, _)| subject.len()).max().unwrap_or(0);
    for (subject, state) in found {
        let (Ok(text) | Err(text)) = state;
        let (mark, text) = (if state.is_ok() { "ok" } else { "PROBLEM" }, text.replace('\n', "\n         "));
        output::line(format_args!("{mark:7}  {subject:width$}  {text}"))?;
    }
    Ok(if found.iter().all(|(_, state)| state.is_ok()) { Status::Passed } else { Status::Incomplete })
}

fn replay(stored: &Stored) -> Result<Status> {
    let replay = stored.replay()?;
    output::page(&describe_result(&replay.result, &stored.run.header))?;
    let (then, now) = (stored.result.outcome.shown_verdict(), replay.result.outcome.verdict);
    output::line(match (replay.reproduced, then == now) {
        (true, _) => "\nReproduced exactly.".into(),
        (_, true) => "\nThe verdict is the same, but the message or the count of instructions is not.".into(),
        (_, false) => format!("\nDid not reproduce: the stored attempt gave {then}."),
    })?;
    output::line(match replay.changes.join(", ") {
        none if none.is_empty() => "The sources have not changed since the run.".to_owned(),
        changes => format!("Changed since the run: {changes}"),
    })?;
    Ok(replay.status)
}

fn shrink(stored: &Stored, schedules: Option<NonZero<u32>>) -> Result<Status> {
    catch_interrupts().map_err(Error::infrastructure)?;
    let header = &stored.run.header;
    let tell = |size: &str| output::note(format_args!("still fails with {size}"));
    match gfxmatrix_investigate::shrink(stored, schedules, tell)? {
        Shrunk::Vanished(outcome) => {
            let result = CaseResult::new(stored.result.cell.clone(), *outcome, 1);
            output::page(&describe_result(&result, header))?;
            output::line("\nThe stored failure did not reproduce, so there is nothing to shrink.")?;
            return Ok(Status::Failed);
        }
        Shrunk::Minimal(size) => output::line(format!("No case smaller than {size} fails in the same way."))?,
        Shrunk::Saved { result, from, to, file } => {
            output::page(&describe_result(&result, header))?;
            let (command, file) = (rerun_command(&result, header), file.display());
            output::line(format_args!("\nShrank {from} to {to}, and saved that in {file}\n{command}"))?;
        }
    }
    Ok(Status::Passed)
}
