//! Tries the cell on one revision, as an ordinary run of a matrix that has only that version.

use std::num::NonZero;
use std::path::PathBuf;

use gfxmatrix_config::{Checks, Error, Matrix, Plan, Result, Selection};
use gfxmatrix_engine::{RunOptions, Silent, run};
use gfxmatrix_process::interrupt;
use gfxmatrix_results::{CaseResult, Cause, Cell, Evidence, Journal, Run, Verdict};
use itertools::Itertools;

use super::commits::Repository;
use super::search::{Probe, Record};
use super::subject::{Subject, too_many};
use super::{Request, short};

pub(super) struct Trials<'a> {
    pub matrix: Matrix,
    pub subject: Subject,
    /// `None` if the revisions are the labels of listed versions.
    pub repository: Option<Repository>,
    pub request: &'a Request,
    /// Where the runs go.
    pub folder: PathBuf,
    /// The revisions, in the order of their first attempts.
    pub order: Vec<String>,
    /// The first that executed, and its evidence.
    pub cell: Option<(Cell, Evidence)>,
}

fn skip(cause: String) -> Result<Record> {
    Ok(Record { skipped: Some(cause), ..Record::default() })
}

impl Probe for Trials<'_> {
    fn attempt(&mut self, revision: &str, batch: u64, count: u32) -> Result<Record> {
        if batch == 0 {
            self.order.push(revision.to_owned());
        }
        let mut label = revision.to_owned();
        if let Some(repository) = &self.repository {
            let version = repository.version_at(&self.matrix, revision)?;
            label.clone_from(&version.label);
            self.matrix.suites[self.subject.suite].versions = vec![version];
        }
        let selection = Selection { library: vec![label], ..self.subject.selection.clone() };
        let plan = match Plan::new(&self.matrix, &selection, self.subject.device) {
            Err(Error::Usage(_)) => return skip("the matrix has no such cell for it".to_owned()),
            plan => plan?,
        };
        let toolchains = plan.cells().map(|it| it.toolchain.clone()).collect_vec();
        if toolchains.len() > 1 {
            return Err(too_many("toolchains", "--toolchain", toolchains.into_iter()));
        }
        let number = self.order.iter().position(|tried| tried == revision).unwrap_or_default() + 1;
        let name = short(revision).replace(|it: char| !it.is_alphanumeric() && !"@.-".contains(it), "_");
        let options = RunOptions {
            out: Some(self.folder.join(format!("{number:02}-{name}-{}", batch + 1))),
            seed: self.request.emulation.seed.wrapping_add(batch),
            repeat: NonZero::new(count).unwrap_or(NonZero::<u32>::MIN),
            checks: self.request.emulation.checks == Checks::All,
            ..RunOptions::default()
        };
        let run = Journal::read(&run(plan, &options, &mut Silent)?)?;
        if interrupt::is_raised() { Err(Error::Interrupted) } else { self.judge(&run) }
    }
}

impl Trials<'_> {
    fn judge(&mut self, run: &Run) -> Result<Record> {
        let (mut tests, whole): (Vec<_>, Vec<_>) =
            run.results.iter().partition(|result| result.cell.parent.is_some());
        if tests.len() > 1 {
            tests.sort_by_key(|test| !test.outcome.verdict.is_failure());
            let names = tests.iter().map(|test| format!("{}: {}", test.cell.case, test.outcome.verdict));
            return Err(too_many("tests", "--case", names));
        }
        let Some(result @ CaseResult { cell, outcome, .. }) = tests.first().or(whole.first()) else {
            return skip("it has no such test".to_owned());
        };
        let message = outcome.message.lines().next().unwrap_or_default();
        let account = format!("{}: {message}", outcome.shown_verdict());
        // A command that has no such test fails as a whole. One that crashes may have crashed in that test.
        let is_test_absent = tests.is_empty()
            && outcome.shown_verdict() == Verdict::Fail
            && self.cell.as_ref().is_some_and(|(first, _)| first.parent.is_some());
        let never_started = outcome.attempts.iter().any(|it| it.cause == Some(Cause::NotStarted));
        let floor = run.header.target(&cell.target).map_or(Evidence::None, |it| it.required_evidence);
        let (evidence, target) = (outcome.evidence, &cell.target);
        let is_weak = evidence < floor && !result.is_declared() && !result.is_inspection();
        match outcome.verdict {
            Verdict::Pass if is_weak => {
                skip(format!("it passes with {evidence} evidence, and {target} requires {floor}"))
            }
            Verdict::InfraError | Verdict::NotRun => Err(Error::Infrastructure(format!("{cell}: {account}"))),
            verdict if !verdict.is_executed() || is_test_absent || never_started => skip(account),
            verdict => {
                self.cell.get_or_insert_with(|| (cell.clone(), outcome.evidence));
                // A rule on instructions is judged without an attempt, and always in the same way.
                let failures = if outcome.runs == 0 { verdict.is_failure().into() } else { outcome.failures };
                let failure = verdict.is_failure().then_some(account);
                Ok(Record { runs: outcome.runs.max(1), failures, failure, ..Record::default() })
            }
        }
    }
}
