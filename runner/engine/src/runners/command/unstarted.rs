//! Tells a command that lacks its program or script from a test that fails. No `[[expect]]` covers the first.

use std::path::Path;

use gfxmatrix_process::{Exit, Ran, TestRun};
use gfxmatrix_results::{Cause, Verdict};
use itertools::Itertools;

use super::{MOST_FILE_BYTES, read_file};
use crate::attempt::Attempt;

/// An interpreter that lacks its script exits as a failing test would, so only its last words tell.
/// Both parts must be in a line.
const COMPLAINTS: [(&str, &str); 17] = [
    ("", ": can't open file '"),
    ("", ": No module named "),
    ("", ": Error while finding module specification for "),
    ("", "Can't open perl script "),
    ("", "ruby: No such file or directory -- "),
    ("", "ERROR: file or directory not found: "),
    ("lua", ": cannot open "),
    ("sh: ", ": cannot open "),
    ("sh: ", " not found"),
    ("sh: ", ": can't cd to "),
    ("sh: line ", ": No such file or directory"),
    ("env: ", "cannot change directory to "),
    ("make", "] Error 127"),
    ("make", "*** No rule to make target "),
    ("make", "*** No targets specified and no makefile found"),
    ("CMake Error: ", "Not a file: "),
    ("CMake Error: ", "Error processing file: "),
];
/// The test that Python's `unittest` makes up for a module that it cannot import.
const FAILED_IMPORT: &str = "(unittest.loader._FailedTest";
const DOUBT: &str =
    "no process used HIP, and one failed that could not start a program or had its errors redirected";

/// How our plugin for pytest, and gtest itself, end the line that tells of an error outside a test's own code.
const OUTSIDE_ERRORS: [(&str, Cause); 6] = [
    ("pytest: a module, file or program is missing", Cause::NotStarted),
    ("pytest: error in setup", Cause::NotStarted),
    (" thrown in the test fixture's constructor.", Cause::NotStarted),
    (" thrown in SetUp().", Cause::NotStarted),
    ("pytest: error in teardown", Cause::OutsideTest),
    (" thrown in TearDown().", Cause::OutsideTest),
];

fn ends_in_complaint(output: &str) -> bool {
    // pytest adds its summary.
    let mut last_lines = output.lines().rev().filter(|line| !line.is_empty()).take(2);
    last_lines.any(|line| COMPLAINTS.iter().any(|(who, what)| line.contains(who) && line.contains(what)))
}

/// Whether dash or bash has said so, as in `wrapper: line 3: scan: command not found`.
pub(super) fn lacks_command(output: &str) -> bool {
    output.lines().any(|line| {
        let number = line.split(": ").nth(1).unwrap_or_default().trim_start_matches("line ");
        number.parse::<u32>().is_ok()
            && (line.ends_with(": not found") || line.ends_with(": command not found"))
    })
}

/// gtest prints only where an assertion stands, so the blocks that are open there tell whether it is a fixture's.
fn fixture_cause(failure: &str, folder: &Path) -> Option<Cause> {
    let (file, line) = failure.strip_suffix(": Failure")?.rsplit_once(':')?;
    let source = read_file(&folder.join(file), MOST_FILE_BYTES).ok()?;
    let source = String::from_utf8_lossy(&source);
    let before = source.lines().take(line.parse().ok()?).filter_map(|line| line.split("//").next()).join(" ");
    let mut open = Vec::new();
    // A whole function may stand on the assertion's line.
    for part in before.trim_end_matches([' ', '}', ';']).split_inclusive(['{', '}', ';']) {
        open.extend(part.strip_suffix('{'));
        open.truncate(open.len().saturating_sub(part.ends_with('}').into()));
    }
    let is_in = |name| open.iter().flat_map(|it| it.split([' ', '\t', ':', '('])).any(|word| word == name);
    let is_test = open.iter().any(|head| head.contains("TEST"));
    let causes = [("SetUp", Cause::NotStarted), ("TearDown", Cause::OutsideTest)];
    causes.into_iter().find(|(name, _)| !is_test && is_in(*name)).map(|it| it.1)
}

/// For one test of gtest's or pytest's, which ran in `folder`.
pub(super) fn cause_of(TestRun { verdict, output, .. }: &TestRun, folder: &Path) -> Option<Cause> {
    verdict.filter(|verdict| *verdict == Verdict::Fail)?;
    let error = OUTSIDE_ERRORS.iter().find(|(end, _)| output.lines().any(|line| line.ends_with(end)));
    let assertion = || output.lines().unique().find_map(|line| fixture_cause(line, folder));
    error
        .map(|(_, cause)| *cause)
        .or_else(assertion)
        .or(ends_in_complaint(output).then_some(Cause::NotStarted))
}

pub(super) fn mark(Ran { exit, output, report, .. }: &Ran, attempt: &mut Attempt) {
    let is_unstarted = match exit {
        // Shells and launchers say with these codes that they could not start the program.
        Exit::NotStarted(_) | Exit::Code(126 | 127) => true,
        Exit::Code(1..) if ends_in_complaint(output) || output.contains(FAILED_IMPORT) => true,
        Exit::Code(1..)
            if report.may_lack_program && report.launches == 0 && report.hip_versions.is_empty() =>
        {
            attempt.notes.extend(attempt.verdict.is_failure().then(|| DOUBT.to_owned()));
            true
        }
        _ => false,
    };
    attempt.cause = is_unstarted.then_some(Cause::NotStarted).or(attempt.cause);
}
