//! Picks cells by globs along each axis.

use std::collections::BTreeMap;

use gfxmatrix_results::Cell;
use gfxmatrix_results::gate::{Glob, Scope};

use crate::globs::target_pattern;
use crate::suggest::advice;
use crate::{Error, Result};

pub const AXES: [&str; 5] = ["suite", "case", "target", "library", "toolchain"];

const CASE: usize = 1;
const HEADING: &str = "Selection (each is a glob, and may be repeated)";

/// A cell's place along each of the `AXES`.
pub type Coordinates<'a> = [&'a str; AXES.len()];

pub fn coordinates(cell: &Cell) -> Coordinates<'_> {
    [&cell.suite, &cell.case, &cell.target, &cell.library, &cell.toolchain]
}

// Globs for each axis. An empty list takes the whole axis. The comments on the fields are the help text.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Such as gfx942, 'gfx11*' or gfx1100:wave64
    #[arg(long, value_name = "G", help_heading = HEADING)]
    pub target: Vec<String>,
    /// Such as bvh
    #[arg(long, value_name = "G", help_heading = HEADING)]
    pub suite: Vec<String>,
    /// Such as 'lbvh/*'
    #[arg(long, value_name = "G", help_heading = HEADING)]
    pub case: Vec<String>,
    /// Such as bvh@fixed
    #[arg(long, value_name = "G", help_heading = HEADING)]
    pub library: Vec<String>,
    /// A toolchain or a stack, such as clang-22
    #[arg(long, visible_alias = "stack", value_name = "G", help_heading = HEADING)]
    pub toolchain: Vec<String>,
}

fn glob(axis: &str, pattern: &str) -> Glob {
    if axis == "target" { target_pattern(pattern) } else { pattern.to_owned() }.into()
}

impl Selection {
    fn axes(&self) -> [(&'static str, &Vec<String>); AXES.len()] {
        let patterns = [&self.suite, &self.case, &self.target, &self.library, &self.toolchain];
        std::array::from_fn(|index| (AXES[index], patterns[index]))
    }

    /// The form that matches cells, and in which a policy stores it.
    pub fn scope(&self) -> Scope {
        let [suite, case, target, library, toolchain] =
            self.axes().map(|(axis, patterns)| patterns.iter().map(|it| glob(axis, it)).collect());
        Scope { suite, case, target, library, toolchain }
    }

    pub fn stored(record: &BTreeMap<String, Vec<String>>) -> Self {
        Self::default().or(record)
    }

    /// Takes each axis that is left open from a stored selection.
    pub fn or(mut self, stored: &BTreeMap<String, Vec<String>>) -> Self {
        let axes =
            [&mut self.suite, &mut self.case, &mut self.target, &mut self.library, &mut self.toolchain];
        for (patterns, axis) in axes.into_iter().zip(AXES).filter(|(patterns, _)| patterns.is_empty()) {
            *patterns = stored.get(axis).cloned().unwrap_or_default();
        }
        self
    }

    pub fn record(&self) -> BTreeMap<String, Vec<String>> {
        let given = self.axes().into_iter().filter(|(_, patterns)| !patterns.is_empty());
        given.map(|(axis, patterns)| (axis.to_owned(), patterns.clone())).collect()
    }

    /// Refuses a pattern that matches none of these stored cells. A test also goes by every name that its own continues.
    pub fn require_among<'a>(&self, cells: impl Iterator<Item = Coordinates<'a>>) -> Result<()> {
        let mut names: [Vec<_>; AXES.len()] = Default::default();
        for cell in cells {
            names.iter_mut().zip(cell).for_each(|(names, name)| names.push(name));
            names[CASE].extend(cell[CASE].match_indices('/').map(|(at, _)| &cell[CASE][..at]));
        }
        self.stray_pattern(&names, &[]).map_or(Ok(()), |stray| Err(Error::Usage(stray)))
    }

    /// Describes the first pattern that matches none of the `names` along its axis.
    /// `holders` are the cases whose tests are not known yet.
    pub fn stray_pattern(&self, names: &[Vec<&str>; AXES.len()], holders: &[&str]) -> Option<String> {
        self.axes().into_iter().zip(names).find_map(|((axis, patterns), names)| {
            let stray = patterns.iter().find(|pattern| {
                let glob = glob(axis, pattern);
                let may_hold = |case: &&str| axis == AXES[CASE] && glob.may_match_within(case);
                !names.iter().any(|name| glob.matches(name)) && !holders.iter().any(may_hold)
            })?;
            let known = names.iter().filter(|name| !name.is_empty());
            Some(format!("no {axis} matches `{stray}`; {}", advice(stray, known)))
        })
    }
}
