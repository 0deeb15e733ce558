//! Writes outcomes to the journal, and what goes with them to the run's folder.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use gfxmatrix_build::walk;
use gfxmatrix_config::{Error, Plan, WHOLE};
use gfxmatrix_results::{Build, Event, redact};

use crate::observer::Observer;
use crate::series::{Tallies, Tally};

/// Takes the events of a run.
pub type Sink<'a> = &'a mut dyn FnMut(Event) -> Result<(), Error>;

/// It works on the calling thread.
pub(super) struct Recorder<'a> {
    pub plan: &'a Plan<'a>,
    pub journal: Sink<'a>,
    pub observer: &'a mut dyn Observer,
    pub folder: &'a Path,
    /// How many cells the journal has numbered.
    pub numbered: usize,
    /// For each cell that was split, the numbers of its tests.
    pub tests: HashMap<usize, HashMap<String, usize>>,
}

impl Recorder<'_> {
    pub fn built(&mut self, build: Build) -> Result<(), Error> {
        self.observer.built(&build);
        (self.journal)(Event::Built(build))
    }

    /// These tests take the place of a cell, or join those that have.
    pub fn split(&mut self, cell: usize, tests: Vec<String>) -> Result<(), Error> {
        self.observer.split(tests.len() + usize::from(self.tests.contains_key(&cell)));
        let cells = tests.iter().map(|test| self.plan.test_cell(&self.plan.cells[cell], test)).collect();
        let numbers = self.numbered..self.numbered + tests.len();
        self.numbered = numbers.end;
        self.tests.entry(cell).or_default().extend(tests.into_iter().zip(numbers));
        (self.journal)(Event::Split { cell, tests: cells })
    }

    /// Tests that share their output share its file, and likewise their work folder.
    pub fn record(&mut self, cell: usize, tallies: Tallies) -> Result<(), Error> {
        let known = self.tests.get(&cell);
        let new = tallies
            .iter()
            .map(|(test, _)| test)
            .filter(|test| known.is_none_or(|it| !it.contains_key(*test)));
        let new: Vec<_> = new.cloned().collect();
        if !new.is_empty() && (known.is_some() || new != [WHOLE]) {
            self.split(cell, new)?;
        }
        let (mut last_output, mut last_work) = (None, None);
        for (test, Tally { mut outcome, mut output, set_aside, work, .. }) in tallies {
            let number = self.tests.get(&cell).map_or(cell, |tests| tests[&test]);
            let name = format!("logs/case-{number}");
            if !set_aside.is_empty() {
                output = (set_aside + &output).into();
            }
            if !output.is_empty() {
                let write = |path: &Path, output: &str| fs::write(path, &*redact(output));
                outcome.log = Some(self.store(&mut last_output, output, format!("{name}.log"), write)?);
            }
            if let Some(work) = work.filter(|work| {
                fs::read_dir(work.path()).into_iter().flatten().flatten().any(|it| is_own(&it.path()))
            }) {
                let copy = |path: &Path, work: &tempfile::TempDir| {
                    // It may hold the files of a milder failure, from a checkpoint.
                    _ = fs::remove_dir_all(path);
                    walk::copy(work.path(), path, is_own)
                };
                outcome.kept = Some(self.store(&mut last_work, work, name, copy)?);
            }
            if outcome.unfinished.is_none() {
                self.observer.finished(&self.plan.test_cell(&self.plan.cells[cell], &test), &outcome);
            }
            (self.journal)(Event::Result { cell: number, outcome })?;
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
    ) -> Result<String, Error> {
        if let Some((_, name)) = last.as_ref().filter(|(written, _)| Arc::ptr_eq(written, &contents)) {
            return Ok(name.clone());
        }
        let path = self.folder.join(&name);
        write(&path, &contents).map_err(Error::io(&path))?;
        Ok(last.insert((contents, name)).1.clone())
    }
}

fn is_own(path: &Path) -> bool {
    !path.ends_with(crate::runners::command::EVENTS)
}
