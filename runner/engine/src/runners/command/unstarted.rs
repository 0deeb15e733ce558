//! Tells a command that lacks its program or script from a test that fails. No `[[expect]]` covers the first.

use gfxmatrix_process::{Exit, Ran};
use gfxmatrix_results::Cause;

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

pub(super) fn mark(Ran { exit, output, report, .. }: &Ran, attempt: &mut Attempt) {
    // pytest adds its summary.
    let mut last_lines = output.lines().rev().filter(|line| !line.is_empty()).take(2);
    let complains =
        |line: &str| COMPLAINTS.iter().any(|(who, what)| line.contains(who) && line.contains(what));
    let is_unstarted = match exit {
        // Shells and launchers say with these codes that they could not start the program.
        Exit::NotStarted(_) | Exit::Code(126 | 127) => true,
        Exit::Code(1..) if last_lines.any(complains) || output.contains(FAILED_IMPORT) => true,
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
