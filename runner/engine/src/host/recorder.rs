//! Writes outcomes to the ledger, and what goes with them to the run's folder.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use gfxmatrix_build::walk;
use gfxmatrix_config::{Error, Plan, Result, TestId};
use gfxmatrix_results::Verdict;
use tempfile::TempDir;

use crate::ledger::{Ledger, Part};
use crate::observer::Observer;
use crate::runners::command::EVENTS;
use crate::series::{Tallies, Tally};
use crate::share::key;

/// It works on the calling thread.
pub struct Recorder<'a> {
    pub plan: &'a Plan<'a>,
    pub ledger: &'a mut Ledger,
    pub part: Part,
    pub observer: &'a mut dyn Observer,
}

impl Recorder<'_> {
    /// The rest of a resumed run has fewer cells than the ledger.
    fn row(&self, cell: usize) -> usize {
        let resumed = (self.part.number > 0).then(|| self.ledger.number(&key(&self.plan.cells[cell].cell)));
        resumed.flatten().unwrap_or(cell)
    }

    /// These tests take the place of a cell, or join those that have. Gives their rows.
    pub fn split<'t>(&mut self, cell: usize, tests: impl Iterator<Item = &'t TestId>) -> Result<Vec<usize>> {
        let tests = tests.map(|test| self.plan.test_cell(&self.plan.cells[cell], test)).collect();
        self.ledger.split(self.row(cell), tests, self.observer)
    }

    /// Tests that share their output share its file, and likewise their work folder.
    pub fn record(&mut self, cell: usize, tallies: Tallies) -> Result<()> {
        // That a case passes as a whole says nothing of the tests that were asked for by name.
        let is_open =
            |it: &Tally| it.outcome.verdict == Verdict::Pass && !self.plan.cells[cell].tests.is_empty();
        let rows = match &tallies[..] {
            [] => Vec::new(),
            [(TestId::Whole, tally)] if !is_open(tally) => vec![self.row(cell)],
            _ => self.split(cell, tallies.iter().map(|(test, _)| test))?,
        };
        let (mut last_output, mut last_work) = (None, None);
        let is_own = |path: &Path| !path.ends_with(EVENTS);
        for (row, (_, tally)) in rows.into_iter().zip(tallies) {
            let Tally { mut outcome, mut output, set_aside, work, .. } = tally;
            let name = self.part.path(&format!("logs/case-{row}"));
            if !set_aside.is_empty() {
                output = (set_aside + &output).into();
            }
            if !output.is_empty() {
                let write = |path: &Path, output: &str| fs::write(path, &*gfxmatrix_results::redact(output));
                outcome.log = Some(self.store(&mut last_output, output, format!("{name}.log"), write)?);
            }
            let files = |work: &TempDir| fs::read_dir(work.path()).into_iter().flatten().flatten();
            if let Some(work) = work.filter(|work| files(work).any(|it| is_own(&it.path()))) {
                let copy = |path: &Path, work: &TempDir| {
                    // It may hold the files of a milder failure, from a checkpoint.
                    _ = fs::remove_dir_all(path);
                    walk::copy(work.path(), path, is_own)
                };
                outcome.kept = Some(self.store(&mut last_work, work, name, copy)?);
            }
            self.ledger.record(row, self.part.number, outcome, self.observer)?;
        }
        Ok(())
    }

    /// Writes `contents` under `name`, unless it is the `last` that was written. Returns where it is.
    fn store<T: ?Sized>(
        &self,
        last: &mut Option<(Arc<T>, String)>,
        contents: Arc<T>,
        name: String,
        write: impl FnOnce(&Path, &T) -> io::Result<()>,
    ) -> Result<String> {
        if let Some((_, name)) = last.as_ref().filter(|(written, _)| Arc::ptr_eq(written, &contents)) {
            return Ok(name.clone());
        }
        let path = self.ledger.folder.join(&name);
        write(&path, &contents).map_err(Error::io(&path))?;
        Ok(last.insert((contents, name)).1.clone())
    }
}
