//! Each command: a call into the libraries, and what to print of its answer.

use std::num::NonZero;
use std::path::Path;

use clap::CommandFactory;
use gfxmatrix_build::{build_all, write_bundle};
use gfxmatrix_config::{Drivers, Error, Plan};
use gfxmatrix_engine::Observer;
use gfxmatrix_investigate::{Diagnosis, Shrunk, Stored, diagnose};
use gfxmatrix_process::interrupt::catch_interrupts;
use gfxmatrix_report::{self as report, describe_result, rerun_command};
use gfxmatrix_results::{Build, CaseResult, Cell, Status, Verdict, shell_word};

use crate::arguments::{DEFAULT_MATRIX, Jobs, StoredResult, optional_matrix, with_plan};
use crate::command_line::{Arguments, Command};
use crate::output;
use crate::progress::Progress;

/// Gives the exit code.
pub fn dispatch(command: Command, drivers: Drivers, files: &[(&str, &str)]) -> Result<u8, Error> {
    let status = match command {
        Command::Exec(arguments) => return crate::exec::run(arguments),
        Command::Init { dir, cmake } => init(&dir, cmake, files),
        Command::List { scope, sharding } => {
            with_plan(scope, drivers, |mut plan| sharding.apply(&mut plan).and_then(|_| list(&plan)))
        }
        Command::Build { scope, jobs, bundle } => {
            with_plan(scope, drivers, |plan| build(&plan, &jobs, bundle.as_deref()))
        }
        Command::Run(arguments) => crate::run::run(arguments, drivers),
        Command::Report(arguments) => crate::reports::report_with(&arguments),
        Command::Doctor { hardware, .. } if hardware.hardware => {
            show_diagnoses(&crate::devices::doctor(&hardware)?)
        }
        Command::Doctor { file: Some(file), target, .. } => {
            show_diagnoses(&crate::inspect::diagnose(&file, &target)?)
        }
        Command::Doctor { file: None, matrix, .. } => {
            show_diagnoses(&diagnose(optional_matrix(matrix.as_deref(), drivers)?.as_ref())?)
        }
        Command::Replay(result) => replay(&find(result, drivers)?),
        Command::Shrink { result, repeat } => shrink(&find(result, drivers)?, repeat),
        Command::Scene(arguments) => crate::scene::write(arguments, drivers),
        Command::Devices(command) => crate::devices::dispatch(command, drivers),
        Command::Fleet(command) => crate::fleet::dispatch(command, drivers),
        Command::Release(command) => crate::release::dispatch(command, drivers),
        Command::Install(command) => crate::install::dispatch(command, &Arguments::command()),
        Command::Worker => {
            gfxmatrix_engine::worker::serve(drivers).map(|()| Status::Passed).map_err(Error::infrastructure)
        }
    };
    status.map(crate::status_code)
}

fn find(StoredResult { run, matrix, globs }: StoredResult, drivers: Drivers) -> Result<Stored, Error> {
    Stored::find(&run, &globs.into(), matrix.as_deref(), drivers)
}

fn init(folder: &Path, is_cmake: bool, files: &[(&str, &str)]) -> Result<Status, Error> {
    if is_cmake { crate::init::init_from_cmake(folder) } else { crate::init::init(folder, files) }?;
    let suites = if is_cmake { "suite.toml" } else { "the bundled suites" };
    let place = shell_word(&folder.to_string_lossy());
    let change = if folder == "." { String::new() } else { format!("cd {place} && ") };
    output::line(format_args!("Wrote {DEFAULT_MATRIX} and {suites}. Next: {change}gfxmatrix run"))?;
    Ok(Status::Passed)
}

fn list(plan: &Plan) -> Result<Status, Error> {
    output::page(&report::list_cells(plan.cells()))?;
    plan.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    Ok(Status::Passed)
}

fn build(plan: &Plan, jobs: &Jobs, bundle: Option<&Path>) -> Result<Status, Error> {
    catch_interrupts().map_err(Error::infrastructure)?;
    let mut progress = Progress::new(plan.recipes.len(), 0);
    let tell = move |build: &Build| progress.built(build);
    let builds = match bundle {
        Some(folder) => write_bundle(plan, folder, jobs.count(), tell)?,
        None => build_all(plan, jobs.count(), tell)?,
    };
    output::page(&report::list_builds(&builds))?;
    bundle.map_or(Ok(()), |folder| output::line(format_args!("\nBundle: {}", folder.display())))?;
    let is_declared =
        |cell: &Cell| cell.expect.iter().any(|expect| expect.verdict.contains(&Verdict::BuildError));
    let is_fine = |build: &Build| {
        build.error.is_none() || plan.cells().filter(|cell| build.serves(cell)).all(is_declared)
    };
    Ok(if builds.iter().all(is_fine) { Status::Passed } else { Status::Failed })
}

fn show_diagnoses(found: &[Diagnosis]) -> Result<Status, Error> {
    let width = found.iter().map(|diagnosis| diagnosis.subject.len()).max().unwrap_or(0);
    for Diagnosis { subject, state } in found {
        let (Ok(text) | Err(text)) = state;
        let (mark, text) = (if state.is_ok() { "ok" } else { "PROBLEM" }, text.replace('\n', "\n         "));
        output::line(format_args!("{mark:7}  {subject:width$}  {text}"))?;
    }
    Ok(if found.iter().all(|diagnosis| diagnosis.state.is_ok()) {
        Status::Passed
    } else {
        Status::Incomplete
    })
}

fn replay(stored: &Stored) -> Result<Status, Error> {
    let replay = stored.replay()?;
    output::page(&describe_result(&replay.result, &stored.run.header))?;
    let (then, now) = (stored.result.outcome.shown_verdict(), replay.result.outcome.verdict);
    output::line(match (replay.reproduced, then == now) {
        (true, _) => "\nReproduced exactly.".to_owned(),
        (false, true) => {
            "\nThe verdict is the same, but the message or the count of instructions is not.".to_owned()
        }
        (false, false) => format!("\nDid not reproduce: the stored attempt gave {then}."),
    })?;
    output::line(match replay.changes.join(", ") {
        none if none.is_empty() => "The sources have not changed since the run.".to_owned(),
        changes => format!("Changed since the run: {changes}"),
    })?;
    Ok(replay.status)
}

fn shrink(stored: &Stored, schedules: Option<NonZero<u32>>) -> Result<Status, Error> {
    catch_interrupts().map_err(Error::infrastructure)?;
    let header = &stored.run.header;
    match gfxmatrix_investigate::shrink(stored, schedules, |size| {
        output::note(format_args!("still fails with {size}"))
    })? {
        Shrunk::Vanished(outcome) => {
            output::page(&describe_result(
                &CaseResult::new(stored.result.cell.clone(), *outcome, 1),
                header,
            ))?;
            output::line("\nThe stored failure did not reproduce, so there is nothing to shrink.")?;
            return Ok(Status::Failed);
        }
        Shrunk::Minimal(size) => {
            output::line(format_args!("No case smaller than {size} fails in the same way."))?
        }
        Shrunk::Saved { result, from, to, file } => {
            output::page(&describe_result(&result, header))?;
            let command = rerun_command(&result, header);
            output::line(format_args!(
                "\nShrank {from} to {to}, and saved that in {}\n{command}",
                file.display()
            ))?;
        }
    }
    Ok(Status::Passed)
}
