//! Runs a plan's cells, and the tests that take the place of some of them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use gfxmatrix_results::{
    Cell, DeviceKind, Event, EventSink, Evidence, Expectation, Level, Outcome, Policy, Verdict,
};

use crate::command::{Group, WHOLE};
use crate::plan::Planned;
use crate::schedule::in_parallel;
use crate::tally::Tally;
use crate::trial::{Runnable, Tallies, Trial};
use crate::worker::Worker;
use crate::{DeviceChoice, Error, Observer, Plan};

/// Work for one job slot.
struct Unit {
    planned: usize,
    group: Group,
    /// The journal's number for the first of the group's tests.
    first: usize,
}

/// Writes to the journal and the logs, on the calling thread.
pub(crate) struct Recorder<'a> {
    pub journal: &'a mut dyn EventSink,
    pub observer: &'a mut dyn Observer,
    pub folder: &'a Path,
    /// How many cells the journal has numbered.
    pub numbered: usize,
}

impl Recorder<'_> {
    /// Returns the number of the first test.
    fn split(&mut self, cell: usize, tests: Vec<Cell>) -> Result<usize, Error> {
        let first = self.numbered;
        self.numbered += tests.len();
        self.observer.split(tests.len());
        self.journal.append(&Event::Split { cell, tests })?;
        Ok(first)
    }

    /// Tests that share their output share its file.
    fn record(&mut self, rows: impl IntoIterator<Item = (usize, Cell, Tally)>) -> Result<(), Error> {
        let mut last: Option<(Arc<str>, String)> = None;
        for (number, cell, Tally { mut outcome, output, .. }) in rows {
            if !output.is_empty() {
                if last.as_ref().is_none_or(|(written, _)| !Arc::ptr_eq(written, &output)) {
                    let name = format!("logs/case-{number}.log");
                    let path = self.folder.join(&name);
                    fs::write(&path, output.as_bytes()).map_err(Error::io(&path))?;
                    last = Some((output, name));
                }
                outcome.log = last.as_ref().map(|(_, name)| name.clone());
            }
            self.observer.finished(&cell, &outcome);
            self.journal.append(&Event::Result { cell: number, outcome })?;
        }
        Ok(())
    }
}

pub(crate) struct Cells<'a> {
    pub plan: &'a Plan<'a>,
    /// One for each recipe. `None` if an interrupt came first.
    pub programs: &'a [Option<Runnable<'a>>],
    pub policy: &'a Policy,
}

impl Cells<'_> {
    pub fn run(&self, workers: &mut [Worker], recorder: &mut Recorder) -> Result<(), Error> {
        let units = self.discover(workers, recorder)?;
        let run = |worker: &mut _, unit: &Unit| {
            let tallies = self.with_trial(unit.planned, |trial| trial.run(worker, &unit.group))?;
            Ok(tallies.unwrap_or_else(|tally| vec![(WHOLE.to_owned(), *tally)]))
        };
        in_parallel(workers, &units, run, |index, tallies| self.record(&units[index], tallies?, recorder))
    }

    /// Lists the tests of gtest and CTest cases. The units come in the order of the plan.
    fn discover(&self, workers: &mut [Worker], recorder: &mut Recorder) -> Result<Vec<Unit>, Error> {
        let cells = &self.plan.cells;
        let lists_tests = |at: &usize| cells[*at].case.command().is_some_and(|case| case.lists_tests());
        let (listing, whole): (Vec<_>, Vec<_>) = (0..cells.len()).partition(lists_tests);
        let mut units: Vec<_> =
            whole.into_iter().map(|planned| Unit { planned, group: Group::Whole, first: planned }).collect();
        let discover = |worker: &mut _, at: &usize| {
            let is_wanted = |test: &str| self.plan.selects_test(&cells[*at], test);
            Ok(self.with_trial(*at, |trial| trial.discover(worker, &is_wanted))?.flatten())
        };
        in_parallel(workers, &listing, discover, |index, groups| {
            let (planned, case) = (listing[index], &cells[listing[index]]);
            let groups = match groups? {
                Ok(groups) => self.plan.share.tests_of(&case.cell, groups),
                Err(tally) => return recorder.record([(planned, case.cell.clone(), *tally)]),
            };
            let tests = groups.iter().flat_map(Group::tests).map(|test| self.plan.test_cell(case, test));
            let mut first = recorder.split(planned, tests.collect())?;
            for group in groups {
                let next = first + group.tests().len();
                units.push(Unit { planned, group, first: std::mem::replace(&mut first, next) });
            }
            Ok(())
        })?;
        units.sort_by_key(|unit| unit.planned);
        Ok(units)
    }

    /// The inner error is the outcome of a cell that cannot be tried.
    fn with_trial<T>(
        &self,
        planned: usize,
        work: impl FnOnce(Trial) -> Result<T, Error>,
    ) -> Result<Result<T, Box<Tally>>, Error> {
        let planned = &self.plan.cells[planned];
        let program = self.programs[planned.recipe].as_ref().ok_or(Error::Interrupted)?;
        let outcome = match (program, self.obstacle(planned)) {
            (Err(outcome), _) => (**outcome).clone(),
            (Ok(program), _) if let Some(outcome) = program.inspect(planned.case) => outcome,
            (_, Some((verdict, cause))) => Outcome::new(verdict, Evidence::Compiled, cause),
            (Ok(program), None) => {
                let expect = &|test: &str| self.plan.test_cell(planned, test).expect;
                let (case, policy) = (planned.case, self.policy);
                return work(Trial { program, case, parameters: &case.parameters, policy, expect }).map(Ok);
            }
        };
        let mut tally = Tally::new(None);
        tally.outcome = outcome;
        Ok(Err(tally.into()))
    }

    fn obstacle(&self, Planned { cell, case, .. }: &Planned) -> Option<(Verdict, String)> {
        if cell.device != DeviceKind::Emulator {
            let cause = match self.plan.device {
                DeviceChoice::Hardware => "--device hardware: this version cannot use GPUs".to_owned(),
                _ => format!("the emulator has no model of {}", cell.target),
            };
            return Some((Verdict::Built, cause));
        }
        let is_unasked_canary = cell.canary && !self.plan.selection.library.contains(&cell.library);
        let mut needed =
            cell.expect.iter().filter(|_| is_unasked_canary).flat_map(Expectation::needed_checks);
        let off = needed.find(|kind| self.policy.level(*kind) == Level::Off);
        let cause = off.map(|kind| format!("this canary needs the {kind} check, which is off"));
        cause.or_else(|| case.command()?.limits.skip.clone()).map(|cause| (Verdict::Skip, cause))
    }

    fn record(&self, unit: &Unit, mut tallies: Tallies, recorder: &mut Recorder) -> Result<(), Error> {
        let planned = &self.plan.cells[unit.planned];
        let (mut tests, mut first) =
            (unit.group.tests().into_iter().map(str::to_owned).collect::<Vec<_>>(), unit.first);
        if tests.is_empty() && tallies.len() > 1 {
            drop_silent_case(&mut tallies);
            tallies.retain(|(test, _)| test == WHOLE || self.plan.selects_test(planned, test));
            tests = tallies.iter().map(|(test, _)| test.clone()).collect();
            first = recorder
                .split(unit.planned, tests.iter().map(|test| self.plan.test_cell(planned, test)).collect())?;
        }
        let places: HashMap<_, _> = tests.iter().zip(first..).collect();
        recorder.record(tallies.into_iter().map(|(test, tally)| {
            (places.get(&test).copied().unwrap_or(first), self.plan.test_cell(planned, &test), tally)
        }))
    }
}

/// A case keeps a row beside its tests only if it has something to add.
fn drop_silent_case(tallies: &mut Tallies) {
    let is_silent = |(test, Tally { outcome, .. }): &mut (String, Tally)| {
        test == WHOLE && outcome.verdict == Verdict::Pass && outcome.findings.is_empty()
    };
    let suppressed: HashSet<_> =
        tallies.extract_if(.., is_silent).flat_map(|(_, it)| it.outcome.suppressed).collect();
    tallies[0].1.outcome.suppressed.extend(suppressed);
}
