//! The globs in `matrix.toml` that only a command's tests can match. They are checked as the tests are listed.

use std::collections::HashSet;

use gfxmatrix_config::{Matrix, TestId};
use gfxmatrix_results::Cell;
use gfxmatrix_results::gate::{Glob, Scope};
use itertools::{chain, iproduct};
use parking_lot::Mutex;

/// Those that no test has matched yet.
pub struct TestGlobs<'m>(Mutex<Vec<TestGlob<'m>>>);

struct TestGlob<'m> {
    origin: &'m str,
    glob: &'m Glob,
    /// The cases that may hold a match, by suite and name, until each has named a test.
    unlisted: HashSet<(&'m str, &'m str)>,
}

impl<'m> TestGlobs<'m> {
    pub fn of(matrix: &'m Matrix) -> Self {
        let expects = matrix.expects.iter().map(|rule| (&rule.scope, &rule.expectation.origin));
        let prunings = chain(&matrix.includes, &matrix.excludes).map(|rule| (&rule.scope, &rule.origin));
        let pending = |scope: &Scope, origin: &'m str, glob: &'m Glob| {
            let suites = matrix.suites.iter().filter(|suite| Glob::any(&scope.suite, &suite.name));
            let cases = || suites.clone().flat_map(|suite| iproduct!([&*suite.name], &suite.cases));
            let holders = cases().filter(|(_, it)| it.holds_tests() && glob.may_match_within(&it.name));
            let unlisted: HashSet<_> = holders.map(|(suite, case)| (suite, &*case.name)).collect();
            // Without any, the plan has warned already.
            let is_open = !unlisted.is_empty() && !cases().any(|(_, case)| glob.matches(&case.name));
            is_open.then_some(TestGlob { origin, glob, unlisted })
        };
        let each = |(scope, origin): (&'m Scope, &'m String)| {
            scope.case.iter().filter_map(move |glob| pending(scope, origin, glob))
        };
        Self(Mutex::new(chain(expects, prunings).flat_map(each).collect()))
    }

    pub fn see(&self, case: &Cell, test: &TestId) {
        self.0.lock().retain_mut(|it| {
            it.unlisted.retain(|holder| *holder != (&case.suite, &case.case));
            !it.glob.matches(&format!("{}/{test}", case.case))
        });
    }

    pub fn warnings(self) -> impl Iterator<Item = String> {
        let stray = self.0.into_inner().into_iter().filter(|it| it.unlisted.is_empty());
        stray.map(|it| format!("{}: no case or test matches `{}`", it.origin, it.glob.as_str()))
    }
}
