//! What one result of a case is about.

use std::fmt;

use gfxmatrix_results::Cell;
use serde::{Deserialize, Serialize};

/// As text, the whole case has the empty name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TestId {
    #[serde(rename = "")]
    Whole,
    #[serde(untagged)]
    Named(String),
}

impl TestId {
    pub fn of(cell: &Cell) -> Self {
        if cell.parent.is_some() { Self::named(cell.case_and_test().1) } else { Self::Whole }
    }

    pub fn named(name: &str) -> Self {
        Self::Named(name.to_owned())
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Named(name) = self { name } else { "" })
    }
}
