//! Finds one result of a stored run, and runs it again.

use std::collections::BTreeMap;
use std::path::Path;

use gfxmatrix_build::{Builder, Built, file_digest, load_matrix};
use gfxmatrix_config::{
    AXES, CaseSpec, Drivers, Error, Matrix, Recipe, Result, Selection, TestId, bail, coordinates,
};
use gfxmatrix_engine::hardware::{Gpus, Need, Pool};
use gfxmatrix_engine::runners::{Setting, Shared, by_kind};
use gfxmatrix_engine::{Trial, one_attempt, run_alone};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{
    CaseResult, DeviceKind, Evidence, Expectation, Journal, Outcome, Policy, Run, Status, redact,
};
use gfxmatrix_suite::{Parameters, Value};
use itertools::Itertools;

use crate::bisect::too_many;

/// One result of a stored run, and today's state of the matrix that it came from.
pub struct Stored {
    pub run: Run,
    pub result: CaseResult,
    pub matrix: Matrix,
}

pub struct Replay {
    pub result: CaseResult,
    /// The verdict, the message and the count of instructions are those of the stored attempt.
    pub reproduced: bool,
    /// What differs from the stored run: files, the code or gfxmatrix itself.
    pub changes: Vec<String>,
    pub status: Status,
}

/// A stored result's case, built anew and with its devices found.
pub(crate) struct Rebuilt<'a> {
    stored: &'a Stored,
    builder: Builder<'a>,
    built: Built,
    gpus: Option<(Pool, Need)>,
}

impl<'a> Rebuilt<'a> {
    pub fn new(stored: &'a Stored) -> Result<Self> {
        let (recipe, case) = stored.locate()?;
        let builder = Builder::new(&stored.matrix, &[recipe])?;
        let built = builder.build(&mut Worker::default(), recipe, false)?;
        Ok(Self { stored, builder, built, gpus: stored.find_gpus(recipe, case)? })
    }

    pub fn run(&self, given: &Parameters, policy: &Policy, expect: Option<&Expectation>) -> Result<Outcome> {
        let ((recipe, case), shared) = (self.stored.locate()?, &Shared::new(&self.builder, by_kind));
        let setting = Setting::new(shared, recipe, case, policy);
        let setting = Setting { parameters: given, expect: &|_| expect.cloned(), ..setting };
        let gpus = self.gpus.as_ref().map(|(pool, need)| Gpus { pool, need });
        match &self.built.product {
            Ok(product) => run_alone(Trial { setting, product, gpus }, &TestId::of(&self.stored.result.cell)),
            Err((verdict, cause)) => Ok(Outcome::new(*verdict, Evidence::None, cause)),
        }
    }
}

impl Stored {
    /// Without `matrix`, takes the file that the run used.
    pub fn find(folder: &Path, wanted: &Selection, matrix: Option<&Path>, drivers: Drivers) -> Result<Self> {
        let run = Journal::read(folder)?;
        let result = pick(&run, wanted)?.clone();
        if result.outcome.seed.is_none() {
            let CaseResult { cell, outcome, .. } = &result;
            let cause = outcome.message.lines().take(1).map(|line| format!(": {line}")).join("");
            bail!(Usage, "{cell} never ran: its verdict is {}{cause}", outcome.verdict);
        }
        let matrix = load_matrix(matrix.unwrap_or(run.header.sources.matrix.as_ref()), drivers)?;
        Ok(Self { run, result, matrix })
    }

    /// Runs the attempt that the result describes: the same parameters, seed, checks and suppressions.
    pub fn replay(&self) -> Result<Replay> {
        let rebuilt = Rebuilt::new(self)?;
        let mut changes = self.changes(&rebuilt.built.record.code);
        let outcome = rebuilt.run(&self.parameters()?, &self.policy(), None)?;
        let old = &self.result.outcome;
        let code = |outcome: &Outcome| outcome.loaded.as_ref().map(|loaded| loaded.code_objects.clone());
        // A test that ran in a batch also lists what the others loaded.
        if code(old).zip(code(&outcome)).is_some_and(|(old, new)| new.iter().any(|code| !old.contains(code)))
        {
            changes.push("the loaded code".to_owned());
        }
        let reproduced = (old.shown_verdict(), &*old.message, old.instructions)
            == (outcome.verdict, &*redact(&outcome.message), outcome.instructions);
        let is_moved = self.result.cell.device == DeviceKind::Hardware && rebuilt.gpus.is_none();
        changes.extend(is_moved.then(|| "the device, which was a GPU and is now the emulator".to_owned()));
        let outcome = Outcome { ran_on: is_moved.then_some(DeviceKind::Emulator), ..outcome };
        let result = CaseResult::new(self.result.cell.clone(), outcome, 1);
        // One attempt cannot be `flaky`, so it could never meet an expectation of that.
        let status = if reproduced { self.result.status() } else { result.status() };
        Ok(Replay { result, reproduced, changes, status })
    }

    /// What ran on a GPU runs on one again. If this host has none for it, the emulator stands in.
    fn find_gpus(&self, recipe: Recipe, case: &CaseSpec) -> Result<Option<(Pool, Need)>> {
        if self.result.cell.device != DeviceKind::Hardware {
            return Ok(None);
        }
        let target = &recipe.target.target;
        let pool = Pool::discover(Some(&self.matrix), Some(&[target]), None, false)?;
        match pool.need_of(recipe, case) {
            Ok(need) if !pool.is_emulated(&need) => Ok(Some((pool, need))),
            Err(lack) if target.model().is_none() => Err(Error::Infrastructure(lack)),
            _ => Ok(None),
        }
    }

    pub fn locate(&self) -> Result<(Recipe<'_>, &CaseSpec)> {
        let (matrix, cell) = (&self.matrix, &self.result.cell);
        let gone = |what, name| Error::Usage(format!("{} has no {what} `{name}`", matrix.path.display()));
        let suite = matrix.suites.iter().find(|it| it.name == cell.suite);
        let suite = suite.ok_or_else(|| gone("suite", &cell.suite))?;
        let case = suite.cases.iter().find(|it| it.name == cell.case_and_test().0);
        let case = case.ok_or_else(|| gone("case", &cell.case))?;
        let version = suite.versions.iter().find(|it| it.label == cell.library);
        let toolchain = matrix.toolchains.iter().find(|it| it.name == cell.toolchain);
        let target = matrix.targets.iter().find(|it| it.name == cell.target);
        let recipe = Recipe {
            suite,
            version: version.ok_or_else(|| gone("library", &cell.library))?,
            toolchain: toolchain.ok_or_else(|| gone("toolchain", &cell.toolchain))?,
            target: target.ok_or_else(|| gone("target", &cell.target))?,
        };
        Ok((recipe, case))
    }

    pub fn parameters(&self) -> Result<Parameters> {
        let mut stored: Parameters =
            serde_json::from_value(serde_json::json!(self.result.cell.parameters))
                .map_err(|error| Error::Usage(format!("the stored parameters are damaged: {error}")))?;
        // A run stores no credentials, so today's case supplies them.
        for (key, today) in &self.locate()?.1.parameters.0 {
            if let (Value::Text(text), Some(Value::Text(masked))) = (today, stored.0.get_mut(key))
                && gfxmatrix_results::redact(text) == **masked
            {
                masked.clone_from(text);
            }
        }
        Ok(stored)
    }

    /// The run's policy, narrowed to the one attempt.
    pub fn policy(&self) -> Policy {
        one_attempt(&self.run.header.policy, self.result.outcome.seed.unwrap_or_default())
    }

    fn changes(&self, code: &str) -> Vec<String> {
        let header = &self.run.header;
        let build = self.run.builds.iter().find(|build| build.serves(&self.result.cell));
        let files: BTreeMap<_, _> =
            header.sources.files.iter().chain(build.iter().flat_map(|build| &build.sources)).collect();
        let now = |file: &str| file_digest(&self.matrix.root.join(file));
        let edited = files.into_iter().filter(|(file, then)| now(file).as_ref() != Some(then));
        let mut changes: Vec<_> = edited.map(|(file, _)| file.clone()).collect();
        changes.extend(build.filter(|build| build.code != code).map(|_| "the compiled code".to_owned()));
        let is_other = header.version != env!("CARGO_PKG_VERSION");
        changes.extend(is_other.then(|| format!("gfxmatrix, which was {}", header.version)));
        changes
    }
}

/// The only selected result; or else the only one that was not as expected; or else the only failure.
/// Of the two that `--device both` gives, the emulator's wins a tie, since it replays exactly.
fn pick<'a>(run: &'a Run, selection: &Selection) -> Result<&'a CaseResult> {
    selection.require_among(run.results.iter().map(|result| coordinates(&result.cell)))?;
    let scope = selection.scope();
    let mut found: Vec<_> = run.results.iter().filter(|result| scope.covers(&result.cell)).collect();
    let rank =
        |result: &&CaseResult| (result.status() == Status::Failed, result.outcome.verdict.is_failure());
    let best = found.iter().map(rank).max();
    found.retain(|result| Some(rank(result)) == best);
    match found[..] {
        [only] => Ok(only),
        [emulated, twin] if coordinates(&emulated.cell) == coordinates(&twin.cell) => {
            Ok(if emulated.outcome.seed.is_some() { emulated } else { twin })
        }
        [] => Err(Error::usage("the selection matches no result of this run")),
        _ => {
            let names = found.iter().map(|result| format!("{}: {}", result.cell, result.outcome.verdict));
            Err(too_many("results", &format!("--{}", AXES.join(", --")), names))
        }
    }
}
