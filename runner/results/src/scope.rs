//! The part of a matrix that a selection, or an entry of the policy, covers.

use glob::Pattern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Build, Cell, CellName};

/// A name in which `*` matches any text, `?` one character and `[a-c]` one of a set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String", into = "String")]
pub struct Glob {
    text: String,
    pattern: Option<Pattern>,
}

impl Glob {
    /// A name also matches itself, whatever brackets it holds.
    pub fn matches(&self, name: &str) -> bool {
        self.text == name || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(name))
    }

    /// An empty list matches everything.
    pub fn any(globs: &[Self], name: &str) -> bool {
        globs.is_empty() || globs.iter().any(|glob| glob.matches(name))
    }

    /// Whether it could match one of this case's tests, whose names are not known yet.
    pub fn may_match_within(&self, case: &str) -> bool {
        let prefix = format!("{case}/");
        let mut ends = self.text.char_indices().map(|(at, character)| at + character.len_utf8());
        ends.any(|end| Self::from(self.text[..end].to_owned()).matches(&prefix))
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<String> for Glob {
    fn from(text: String) -> Self {
        Self { pattern: Pattern::new(&text.replace("**", "*")).ok(), text }
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.text
    }
}

/// Globs for each axis. An empty list takes the whole axis.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Scope {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suite: Vec<Glob>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub case: Vec<Glob>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub target: Vec<Glob>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub library: Vec<Glob>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub toolchain: Vec<Glob>,
}

impl Scope {
    /// A test goes by its own name, and by that of its case.
    pub fn covers(&self, cell: &Cell) -> bool {
        self.covers_place([&cell.suite, &cell.target, &cell.library, &cell.toolchain])
            && (Glob::any(&self.case, &cell.case) || Glob::any(&self.case, cell.case_and_test().0))
    }

    /// Without a record of its case, a test goes by every name that its own continues.
    pub fn covers_name(&self, cell: &CellName) -> bool {
        let mut ends = cell.case.match_indices('/').map(|(at, _)| at).chain([cell.case.len()]);
        self.covers_place([&cell.suite, &cell.target, &cell.library, &cell.toolchain])
            && ends.any(|end| Glob::any(&self.case, &cell.case[..end]))
    }

    /// The names are in the order of the axes. With `holds_tests`, it is enough that one of the tests could match.
    pub fn covers_case(&self, names: [&str; 5], holds_tests: bool) -> bool {
        let [suite, case, target, library, toolchain] = names;
        let may_hold = || holds_tests && self.case.iter().any(|glob| glob.may_match_within(case));
        self.covers_place([suite, target, library, toolchain]) && (Glob::any(&self.case, case) || may_hold())
    }

    /// A build serves all cases, so `case` plays no part.
    pub fn covers_build(&self, build: &Build) -> bool {
        self.covers_place([&build.suite, &build.target, &build.library, &build.toolchain])
    }

    fn covers_place(&self, names: [&str; 4]) -> bool {
        let axes = [&self.suite, &self.target, &self.library, &self.toolchain];
        axes.into_iter().zip(names).all(|(globs, name)| Glob::any(globs, name))
    }
}
