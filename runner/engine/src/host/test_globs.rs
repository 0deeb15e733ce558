//! The globs in `matrix.toml` that only a command's tests can match. They are checked as the tests are listed.

use std::collections::HashSet;

use gfxmatrix_config::{Globs, Matrix, Selection, TestId};
use gfxmatrix_results::Cell;
use itertools::{chain, iproduct};
use parking_lot::Mutex;

/// Those that no test has matched yet.
pub struct TestGlobs<'m>(Mutex<Vec<TestGlob<'m>>>);

struct TestGlob<'m> {
    origin: &'m str,
    text: &'m str,
    glob: Globs,
    /// The cases that may hold a match, by suite and name, until each has named a test.
    unlisted: HashSet<(&'m str, &'m str)>,
}

impl<'m> TestGlobs<'m> {
    pub fn of(matrix: &'m Matrix) -> Self {
        let expects = matrix.expects.iter().map(|rule| (&rule.selection, &rule.expectation.origin));
        let prunings = chain(&matrix.includes, &matrix.excludes).map(|rule| (&rule.selection, &rule.origin));
        let pending = |selection: &Selection, origin: &'m str, text: &'m String| {
            let (glob, suites) = (Globs::new([text]), Globs::new(&selection.suite));
            let suites = matrix.suites.iter().filter(|suite| suites.matches(&suite.name));
            let cases = || suites.clone().flat_map(|suite| iproduct!([&*suite.name], &suite.cases));
            let holders =
                cases().filter(|(_, it)| it.holds_tests() && glob.may_continue(&format!("{}/", it.name)));
            let unlisted: HashSet<_> = holders.map(|(suite, case)| (suite, &*case.name)).collect();
            // Without any, the plan has warned already.
            let is_open = !unlisted.is_empty() && !cases().any(|(_, case)| glob.matches(&case.name));
            is_open.then_some(TestGlob { origin, text, glob, unlisted })
        };
        let each = |(selection, origin): (&'m Selection, &'m String)| {
            selection.case.iter().filter_map(move |text| pending(selection, origin, text))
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
        stray.map(|it| format!("{}: no case or test matches `{}`", it.origin, it.text))
    }
}
