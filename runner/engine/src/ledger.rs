//! A run's journal, with what is done so far. It counts each cell once, whichever part of the run has worked on it.
//! A Slurm job writes events with numbers of its own, which the ledger turns into the run's.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gfxmatrix_build::Builder;
use gfxmatrix_config::{Error, Result, TestId, bail};
use gfxmatrix_process::interrupt;
use gfxmatrix_results::{
    Bookmark, Build, CaseResult, Cell, Event, Events, Header, Journal, JournalError, Outcome, Status, Verdict,
};

use crate::changes;
use crate::observer::{Observer, Silent};
use crate::series::Unfinished;
use crate::share::{Key, key};

/// The folder, within a run's, that holds a numbered folder for each piece of other work.
pub const PARTS: &str = "parts";

pub struct Ledger {
    journal: Journal,
    pub folder: PathBuf,
    pub header: Header,
    pub builds: Vec<Build>,
    /// When it would have begun, had its parts followed each other at once.
    began: Instant,
    /// Some attempt has failed, and nothing declares that.
    pub has_failure: bool,
    /// An earlier part of the run was killed, and so could not say whether the sources were edited meanwhile.
    was_killed: bool,
    rows: Vec<Row>,
    /// The numbers of the plan's own cells.
    planned: HashMap<Key, usize>,
    /// For each cell that was split, the numbers of its tests by their names.
    tests: HashMap<usize, HashMap<String, usize>>,
}

struct Row {
    cell: Cell,
    /// `None` until it has a finished outcome.
    verdict: Option<Verdict>,
    unfinished: Option<Box<Outcome>>,
    /// The number of the part that wrote its outcome.
    part: usize,
}

impl From<Cell> for Row {
    fn from(cell: Cell) -> Self {
        Self { cell, verdict: None, unfinished: None, part: 0 }
    }
}

/// One piece of work. The default is the first, which is the run itself.
#[derive(Default)]
pub struct Part {
    pub number: usize,
    /// For each cell of a job, our row. `None` if that had its result already.
    cells: Vec<Option<usize>>,
}

impl Part {
    pub fn new(number: usize) -> Self {
        Self { number, cells: Vec::new() }
    }

    /// Of one of its files, relative to the run's folder.
    pub fn path(&self, file: &str) -> String {
        if self.number == 0 { file.to_owned() } else { format!("{PARTS}/{}/{file}", self.number) }
    }
}

/// The other verdicts are the machine's doing, so another try may replace them.
fn is_final(verdict: Verdict) -> bool {
    !matches!(verdict, Verdict::InfraError | Verdict::NotRun)
}

impl Ledger {
    pub(crate) fn new(folder: PathBuf, journal: Journal, header: Header, cells: Vec<Cell>) -> Self {
        let planned = cells.iter().map(key).zip(0..).collect();
        let rows = cells.into_iter().map(Row::from).collect();
        let (began, (builds, has_failure, was_killed, tests)) = (Instant::now(), Default::default());
        Self { journal, folder, header, builds, began, has_failure, was_killed, rows, planned, tests }
    }

    /// Takes over the run in `folder`. The inner error is the empty journal of one that never began.
    pub fn reopen(folder: &Path) -> Result<Result<Self, Journal>> {
        let journal = match Journal::reopen(folder) {
            Err(JournalError::Io { source, .. }) if source.kind() == ErrorKind::WouldBlock => {
                bail!(Usage, "the run in {} is still going", folder.display());
            }
            journal => journal?,
        };
        let mut events = Events::open(folder, Bookmark::default())?;
        let Some(Event::Started { header, cells, .. }) = events.read()? else { return Ok(Err(journal)) };
        let mut ledger = Self::new(folder.to_owned(), journal, *header, cells);
        ledger.was_killed = true;
        while let Some(event) = events.read()? {
            ledger.was_killed = !matches!(event, Event::Ended { .. });
            ledger.note(event);
        }
        Ok(Ok(ledger))
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Started { .. } | Event::Warning(_) => {}
            Event::Built(build) => self.builds.push(build),
            Event::Split { cell, tests } => {
                let names = tests.iter().map(|test| test.case.clone());
                self.tests.entry(cell).or_default().extend(names.zip(self.rows.len()..));
                self.rows.extend(tests.into_iter().map(Row::from));
            }
            Event::Result { cell, outcome } => {
                let Row { cell, verdict, unfinished, .. } = &mut self.rows[cell];
                self.has_failure |=
                    outcome.failures > 0 && CaseResult::judge(cell, &outcome) == Status::Failed;
                *verdict = outcome.unfinished.is_none().then_some(outcome.verdict);
                *unfinished = outcome.unfinished.is_some().then(|| outcome.into());
            }
            Event::Ended { seconds, .. } => {
                let spent = Duration::try_from_secs_f64(seconds).unwrap_or_default();
                self.began = Instant::now().checked_sub(spent).unwrap_or(self.began);
            }
        }
    }

    pub fn write(&mut self, event: Event) -> Result<()> {
        self.journal.append(&event)?;
        self.note(event);
        Ok(())
    }

    /// Returns the run's folder.
    pub fn end(mut self, builder: &Builder) -> Result<PathBuf> {
        let seconds = self.began.elapsed().as_secs_f64();
        let edited = crate::origin::was_edited(builder, &self.folder, self.was_killed);
        self.write(Event::Ended { seconds, interrupted: interrupt::is_raised(), edited })?;
        Ok(self.folder)
    }

    /// The plan's own cells, in the order of their numbers.
    pub fn planned(&self) -> impl Iterator<Item = &Cell> {
        self.rows[..self.planned.len()].iter().map(|row| &row.cell)
    }

    /// The cell itself, or the tests that took its place, as far as they lack a final result.
    pub fn due(&self, number: usize) -> Vec<usize> {
        let mut due = self.tests.get(&number).map_or(vec![number], |tests| tests.values().copied().collect());
        due.retain(|row| !self.rows[*row].verdict.is_some_and(is_final));
        due.sort_unstable();
        due
    }

    pub fn is_done(&self, number: usize) -> bool {
        self.due(number).is_empty()
    }

    pub fn number(&self, key: &Key) -> Option<usize> {
        self.planned.get(key).copied()
    }

    /// Those of a cell's tests that need not run again.
    pub fn done_tests(&self, number: usize) -> HashSet<TestId> {
        let rows = self.tests.get(&number).into_iter().flat_map(HashMap::values).map(|row| &self.rows[*row]);
        rows.filter(|row| row.verdict.is_some_and(is_final)).map(|row| TestId::of(&row.cell)).collect()
    }

    /// What a cell, or each of its tests, had come to when it was cut short. A kill can fall between the
    /// checkpoints of two tests that run together, so some may have none.
    pub fn unfinished(&self, number: usize) -> Unfinished {
        let rows = self.due(number).into_iter().map(|row| &self.rows[row]);
        let has_begun = rows.clone().any(|row| row.unfinished.is_some());
        let entry = |row: &Row| (TestId::of(&row.cell), row.unfinished.as_deref().cloned());
        rows.filter(|_| has_begun).map(entry).collect()
    }

    /// Gives `outcome` to what is left of a cell. `to` hears of each row that it finishes.
    pub fn record(&mut self, row: usize, part: usize, outcome: Outcome, to: &mut dyn Observer) -> Result<()> {
        let rows = self.due(row);
        for (mut outcome, row) in std::iter::repeat_n(outcome, rows.len()).zip(rows) {
            let Row { cell, unfinished, part: writer, .. } = &mut self.rows[row];
            // The attempts of another part give way only to an outcome that goes on from them.
            if *writer != part && unfinished.as_ref().is_some_and(|it| outcome.runs < it.runs) {
                continue;
            } else if let Some(earlier) = unfinished.as_ref().filter(|earlier| earlier.seed == outcome.seed) {
                outcome.log = outcome.log.or_else(|| earlier.log.clone());
                outcome.kept = outcome.kept.or_else(|| earlier.kept.clone());
            }
            *writer = part;
            if outcome.unfinished.is_none() {
                to.finished(cell, &outcome);
            }
            self.write(Event::Result { cell: row, outcome })?;
        }
        Ok(())
    }

    /// Claims the next free folder.
    pub fn new_part(&self, after: usize) -> Result<Part> {
        let parts = self.folder.join(PARTS);
        fs::create_dir_all(&parts).map_err(Error::io(&parts))?;
        let mut part = Part::new(after + 1);
        loop {
            match fs::create_dir(self.folder.join(part.path(""))) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => part.number += 1,
                created => return created.map(|()| part).map_err(Error::io(&parts)),
            }
        }
    }

    /// Taking an event in a second time changes nothing. `observer` hears only of final results.
    pub fn take_in(&mut self, part: &mut Part, event: Event, observer: &mut dyn Observer) -> Result<()> {
        let stray = || Error::Infrastructure(format!("{} does not belong to this run", part.path("")));
        match event {
            Event::Started { cells, .. } => {
                let ours = cells.iter().map(|cell| self.number(&key(cell)).map(Some).ok_or_else(stray));
                part.cells = ours.collect::<Result<_, _>>()?;
            }
            Event::Built(build) => self.take_build(build)?,
            Event::Split { cell, tests } => {
                match part.cells.get(cell).ok_or_else(stray)?.filter(|it| !self.is_done(*it)) {
                    Some(row) => part.cells.extend(self.split(row, tests, observer)?.into_iter().map(Some)),
                    None => part.cells.extend(tests.iter().map(|_| None)),
                }
            }
            Event::Result { cell, mut outcome } => {
                let Some(row) = *part.cells.get(cell).ok_or_else(stray)? else { return Ok(()) };
                outcome.files_mut().for_each(|file| *file = part.path(file));
                let observer = if is_final(outcome.verdict) { observer } else { &mut Silent };
                self.record(row, part.number, outcome, observer)?;
            }
            Event::Warning(_) => self.write(event)?,
            Event::Ended { .. } => {}
        }
        Ok(())
    }

    pub fn take_build(&mut self, build: Build) -> Result<()> {
        let Some(known) = self.builds.iter().find(|known| known.is_for_same(&build)) else {
            return self.write(Event::Built(build));
        };
        changes::between_builds(known, &build)
            .map_or(Ok(()), |change| Err(changes::refusal(&self.folder, &change)))
    }

    /// These tests take the place of a cell, or join those that have. Gives their rows.
    pub fn split(&mut self, number: usize, tests: Vec<Cell>, to: &mut dyn Observer) -> Result<Vec<usize>> {
        let known = self.tests.get(&number);
        let new = tests.iter().filter(|test| known.is_none_or(|known| !known.contains_key(&test.case)));
        let new: Vec<_> = new.cloned().collect();
        if known.is_none() || !new.is_empty() {
            to.split(new.len() + usize::from(known.is_some()));
            self.write(Event::Split { cell: number, tests: new })?;
        }
        Ok(tests.iter().map(|test| self.tests[&number][&test.case]).collect())
    }

    /// Gives `outcome` to what is left of a cell. An `infra-error` stays, since it says more.
    pub fn give_up(&mut self, number: usize, outcome: &Outcome, observer: &mut dyn Observer) -> Result<()> {
        for row in self.due(number) {
            let Row { cell, verdict, .. } = &self.rows[row];
            let kept = verdict.filter(|it| *it == Verdict::InfraError);
            observer.finished(cell, &Outcome { verdict: kept.unwrap_or(outcome.verdict), ..outcome.clone() });
            if kept.is_none() {
                self.record(row, usize::MAX, outcome.clone(), &mut Silent)?;
            }
        }
        Ok(())
    }
}
