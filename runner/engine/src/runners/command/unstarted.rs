//! Tells a command that lacks its program or script from a test that fails. No `[[expect]]` covers the first.

use gfxmatrix_process::{Exit, Ran, TestRun};
use gfxmatrix_results::{Cause, Verdict};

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

/// Whether dash or bash has missed a program, script or folder, as in `wrapper: line 3: scan: command not found`.
pub(super) fn lacks_command(output: &str) -> bool {
    output.lines().any(|line| {
        let number = line.split(": ").nth(1).unwrap_or_default().trim_start_matches("line ");
        let complaints = ["not found", "No such file", "can't cd to "];
        number.parse::<u32>().is_ok() && complaints.iter().any(|it| line.contains(it))
    })
}

/// For one test of gtest's or pytest's.
pub(super) fn cause_of(TestRun { verdict, output, .. }: &TestRun) -> Option<Cause> {
    verdict.filter(|verdict| *verdict == Verdict::Fail)?;
    let error = OUTSIDE_ERRORS.iter().find(|(end, _)| output.lines().any(|line| line.ends_with(end)));
    error.map(|(_, cause)| *cause).or(ends_in_complaint(output).then_some(Cause::NotStarted))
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
