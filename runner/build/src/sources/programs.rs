//! Finds the programs and libraries that were built from the sources, and lie among them or in a CMake folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gfxmatrix_config::template::Values;
use gfxmatrix_config::{Matrix, Style, Suite};
use gfxmatrix_exec::units_of;
use itertools::Itertools;

use super::{Stamp, Survey, is_under, kinds, name_of};
use crate::walk::Walk;

/// A program is the project's own if one in so many of its units is. A downloaded tool may have a `main.c` too.
const UNITS_FOR_EACH_OWN: usize = 4;

/// Each with the date of its newest source.
pub struct Programs(Vec<(PathBuf, i64)>);

/// The CMake folders into which a suite's cases point. A survey leaves them out.
fn cmake_folders(suite: &Suite, root: &Path) -> Vec<PathBuf> {
    let mut values = Values::default();
    values.set("root", root.display());
    values.set("suite", suite.folder.display());
    let words = suite.commands().flat_map(|case| {
        let folder = if let Style::Ctest { folder, .. } = &case.style { Some(folder) } else { None };
        case.words.iter().chain(folder)
    });
    let paths = words.map(|word| values.partial_text(word)).unique();
    let paths = paths.flat_map(|word| suite.folder.join(word).canonicalize());
    paths
        .filter_map(|path| Some(path.ancestors().find(|it| kinds::is_cmake_folder(it))?.to_owned()))
        .collect()
}

impl Programs {
    pub fn find(survey: &Survey, matrix: &Matrix) -> Self {
        let root = &matrix.root;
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
        let folders = matrix.suites.iter().flat_map(|suite| cmake_folders(suite, root)).unique();
        let built = folders.flat_map(|top| Walk::Visible.through(&top, |it| !it.ends_with("CMakeFiles")));
        let files = files.chain(built.flatten().map(|entry| entry.into_path()).filter(|it| it.is_file()));
        let files = files.filter(|it| !dates.is_empty() && !survey.reads.is_watched(&name_of(it, root)));
        let programs = files.filter(|it| kinds::is_shared_library(it) || kinds::is_executable(it));
        // Git gives its files the date of the checkout.
        let programs =
            programs.flat_map(|it| it.canonicalize()).filter(|it| !survey.tracked.files.contains_key(it));
        Self(programs.unique().filter_map(dated).collect())
    }

    /// Those that are now older than their sources. `inputs` excuse a file, or all of a CMake folder.
    pub fn outdated(&self, inputs: &[PathBuf]) -> Vec<PathBuf> {
        let inputs = inputs.iter().flat_map(|it| it.canonicalize());
        let prebuilt = inputs.filter(|it| it.is_file() || kinds::is_cmake_folder(it)).collect_vec();
        let is_older = |(file, date): &&(PathBuf, i64)| Stamp::of(file).is_some_and(|it| it.modified < *date);
        let older = self.0.iter().filter(is_older).map(|(file, _)| file.clone());
        older.filter(|it| !is_under(it, &prebuilt)).collect()
    }
}
