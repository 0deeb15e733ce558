//! Finds the programs and libraries that lie among the sources and were built from them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gfxmatrix_exec::units_of;
use itertools::Itertools;

use super::{Stamp, Survey, kinds, name_of};

/// A program is the project's own if one in so many of its units is. A downloaded tool may have a `main.c` too.
const UNITS_FOR_EACH_OWN: usize = 4;

/// Each with the date of its newest source.
pub struct Programs(Vec<(PathBuf, i64)>);

impl Programs {
    pub fn find(survey: &Survey, root: &Path) -> Self {
        let sources = || survey.sources.0.iter().map(|(name, it)| (root.join(name), it.stamp));
        // Symbols give no folder, so of several files with one name the oldest counts.
        let units =
            sources().chain(survey.tracked.files.clone()).filter(|(file, _)| kinds::is_compiled(file));
        let dates = units.filter_map(|(file, stamp)| Some((file.file_name()?.to_owned(), stamp.modified)));
        let dates: HashMap<_, _> = dates.into_grouping_map().min();
        let dated = |program: PathBuf| {
            let is_own = |unit: &PathBuf| kinds::is_compiled(unit) && !unit.ends_with("crtstuff.c");
            let units = units_of(&program).into_iter().filter(is_own).unique().collect_vec();
            let own = units.iter().filter_map(|unit| dates.get(unit.file_name()?).copied()).collect_vec();
            (own.len() * UNITS_FOR_EACH_OWN >= units.len()).then_some((program, own.into_iter().max()?))
        };
        let files = sources().map(|it| it.0).chain(survey.outputs.keys().map(|name| root.join(name)));
        let files = files.filter(|it| !dates.is_empty() && !survey.reads.is_watched(&name_of(it, root)));
        let programs = files.filter(|it| kinds::is_shared_library(it) || kinds::is_executable(it));
        // Git gives its files the date of the checkout.
        let programs =
            programs.flat_map(|it| it.canonicalize()).filter(|it| !survey.tracked.files.contains_key(it));
        Self(programs.unique().filter_map(dated).collect())
    }

    /// Those that are now older than their sources.
    pub fn outdated(&self) -> impl Iterator<Item = &PathBuf> {
        let is_older = |(file, date): &&(PathBuf, i64)| Stamp::of(file).is_some_and(|it| it.modified < *date);
        self.0.iter().filter(is_older).map(|(file, _)| file)
    }
}
