//! Cuts a failing case down, and saves what is left.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::num::NonZero;
use std::path::PathBuf;

use gfxmatrix_config::{CaseSpec, EXTRA_CASES, Error, Result, Suite, bail, for_display};
use gfxmatrix_process::interrupt;
use gfxmatrix_results::{CaseResult, Cell, Expectation, FindingKind, Level, Outcome, Verdict};
use gfxmatrix_suite::Parameters;
use itertools::Itertools;

use crate::replay::{Rebuilt, Stored};

/// Schedules that a candidate gets by default, if the failure depends on the schedule.
const FLAKY_SCHEDULES: u32 = 20;

pub enum Shrunk {
    /// The stored failure did not come back, so there was nothing to cut.
    Vanished(Box<Outcome>),
    /// No smaller case fails in the same way. Holds the case's size.
    Minimal(String),
    Saved {
        result: Box<CaseResult>,
        from: String,
        to: String,
        file: PathBuf,
    },
}

/// Takes the first smaller case that fails in the same way, until none does.
/// `progress` hears the size of each. An interrupt saves the smallest so far.
pub fn shrink(found: &Stored, schedules: Option<NonZero<u32>>, progress: impl Fn(&str)) -> Result<Shrunk> {
    let CaseResult { cell, outcome: stored, .. } = &found.result;
    if !stored.verdict.is_failure() {
        bail!(Usage, "{cell} did not fail: its verdict is {}", stored.verdict);
    }
    let ((recipe, spec), rebuilt) = (found.locate()?, Rebuilt::new(found)?);
    let mut parameters = found.parameters()?;
    let mut smallest = rebuilt.run(&parameters, &found.policy(), None)?;
    if smallest.verdict != stored.shown_verdict() {
        return Ok(Shrunk::Vanished(smallest.into()));
    }

    let default_schedules = if stored.verdict == Verdict::Flaky { FLAKY_SCHEDULES } else { 1 };
    let errors = smallest.findings.iter().filter(|finding| finding.level == Level::Error);
    let same_failure = Expectation {
        verdict: vec![smallest.verdict],
        finding: errors.map(|finding| finding.kind).find(|kind| !kind.is_diagnosis()),
        repeat: Some(schedules.map_or(default_schedules, NonZero::get)),
        ..Expectation::default()
    };
    let mut undiagnosed = found.policy();
    undiagnosed.checks.insert(FindingKind::Shift, Level::Off);
    let suite = recipe.suite;
    let prepare = |parameters: &Parameters| suite.kind.prepare(parameters, &suite.folder);
    let case = prepare(&parameters).map_err(|error| Error::Usage(format!("{cell}: {error}")))?;
    let Some(case) = case else {
        bail!(Usage, "{cell} cannot be shrunk: only a driver's cases and commands with a `scene` can")
    };
    let ((from, candidates), mut tried) = (case(), vec![parameters.clone()]);
    let (mut to, mut candidates) = (from.clone(), candidates.into_iter());
    while let Some(candidate) = candidates.find(|it| !tried.contains(it)) {
        let Ok(Some(smaller)) = prepare(&candidate) else { continue };
        tried.push(candidate.clone());
        let Ok(outcome) = rebuilt.run(&candidate, &undiagnosed, Some(&same_failure)) else { break };
        if same_failure.is_met_by(&outcome) && outcome.shown_verdict() == same_failure.verdict[0] {
            let (size, next) = smaller();
            progress(&size);
            (to, candidates, parameters, smallest) = (size, next.into_iter(), candidate, outcome);
        }
    }
    if parameters == tried[0] {
        return if interrupt::is_raised() { Err(Error::Interrupted) } else { Ok(Shrunk::Minimal(from)) };
    }
    let (name, file) = save(suite, cell, &keys(spec, &parameters)?, &smallest)?;
    let (parent, test) =
        (cell.parent.as_ref().map(|_| name.clone()), &cell.case[cell.case_and_test().0.len()..]);
    let cell = Cell { case: name + test, parent, canary: false, expect: None, ..cell.clone() };
    Ok(Shrunk::Saved { result: CaseResult::new(cell, smallest, 1).into(), from, to, file })
}

/// The lines of a saved case, after its name.
fn keys(spec: &CaseSpec, parameters: &Parameters) -> Result<String> {
    let mut keys = toml::Table::try_from(parameters).map_err(Error::infrastructure)?;
    if let Some(command) = spec.command() {
        keys.retain(|key, _| command.uses(key, true));
        keys.extend(command.written.clone());
    } else {
        keys.insert("timeout".to_owned(), humantime::format_duration(spec.timeout).to_string().into());
    }
    let line = |(key, value): (&String, _)| {
        let is_bare = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let key = if is_bare { key.clone() } else { toml::Value::from(key.as_str()).to_string() };
        format!("{key} = {value}\n")
    };
    Ok(keys.iter().map(line).collect())
}

/// Writes a new file that the suite will pick up. Returns the case's name and that file.
fn save(suite: &Suite, origin: &Cell, keys: &str, outcome: &Outcome) -> Result<(String, PathBuf)> {
    let folder = suite.folder.join(EXTRA_CASES);
    fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
    let stem = format!("shrunk/{}", origin.case_and_test().0.replace(['{', '}'], "_"));
    let note =
        format!("Shrunk from {origin}: {} with seed {}.", outcome.shown_verdict(), outcome.seed.unwrap_or(0));
    let mut copy = 0;
    loop {
        copy += 1;
        let name = if copy == 1 { stem.clone() } else { format!("{stem}.{copy}") };
        if suite.cases.iter().any(|case| case.name == name) {
            continue;
        }
        let words =
            stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("-");
        let path = folder.join(format!("{words:.100}-{copy}.toml"));
        let mut file = match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
            file => file.map_err(Error::io(&path))?,
        };
        let (note, quoted) = (note.replace(char::is_control, " "), toml::Value::from(name.as_str()));
        let text = format!("# {note}\n[[case]]\nname = {quoted}\n{keys}");
        file.write_all(text.as_bytes()).map_err(Error::io(&path))?;
        return Ok((name, for_display(&path)));
    }
}
