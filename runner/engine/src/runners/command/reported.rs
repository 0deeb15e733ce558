//! Commands that write a JUnit file, whose tests then stand for the case.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gfxmatrix_build::sources::Stamp;
use gfxmatrix_config::{Result, Template, TestId};
use gfxmatrix_exec::Report;
use gfxmatrix_process::{Exit, Ran, Worker};
use gfxmatrix_results::{Cause, Verdict};
use itertools::Itertools;

use super::judge::{Claim, claim, excerpt, with_output};
use super::{Attempts, MOST_FILE_BYTES, Session, Stage, gtest, junit, read_file, unstarted};
use crate::attempt::Attempt;

/// Two writes of a file that are closer than this may get the same time stamp.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// With these, CTest, Catch2, doctest, nextest or Go stop at a failure, and leave the rest out of the file.
const STOPPING_FLAGS: [&str; 6] =
    ["--stop-on-failure", "--abort", "--abortx", "--abort-after", "--fail-fast", "-failfast"];
/// pytest says between rows of `!` why it stopped early.
const PYTEST_STOPS: [&str; 4] = ["stopping after", "Interrupted", "KeyboardInterrupt", "Exit:"];

fn read_tests(path: &Path, before: Option<Stamp>) -> Result<junit::Results, String> {
    if Stamp::of(path) == before {
        return Err("the command did not write it".to_owned());
    }
    let results = junit::read(&read_file(path, MOST_FILE_BYTES)?)?;
    if results.tests.is_empty() { Err("it holds no tests".to_owned()) } else { Ok(results) }
}

pub(super) fn run(session: &Session, worker: &mut Worker, file: &Template) -> Result<Attempts> {
    let stage = Stage::new(session)?;
    let (path, words) = (session.folder().join(stage.context.values.text(file)), stage.words());
    let stopping_flag =
        words.iter().flat_map(|it| it.split([' ', '='])).find(|it| STOPPING_FLAGS.contains(it));
    let job = stage.invocation(words.clone(), session.folder(), true);
    // Other targets may write to the same file.
    let (ran, tests) = session.hold(&[path.display().to_string()], false, || {
        let before = Stamp::of(&path).inspect(|_| std::thread::sleep(CLOCK_TICK));
        session.run_process(worker, job, &|_| ()).map(|ran| (ran, read_tests(&path, before)))
    })?;
    let results = tests.as_ref().map_err(|cause| format!("{}: {cause}", path.display()));
    let own = own_claim(&ran, results, stopping_flag);
    Ok(share_out(&stage, &ran, own, tests.unwrap_or_default().tests))
}

/// The line in which pytest or nextest says that it did not get to all tests.
fn early_stop(output: &str) -> Option<&str> {
    output.lines().rev().find(|line| {
        let is_banner = line.contains("! ") && line.contains(" !");
        (is_banner && PYTEST_STOPS.iter().any(|stop| line.contains(stop)))
            || line.contains(" not run due to ")
    })
}

/// Whether an exception ended pytest itself, which gives the same exit code as a failed test.
/// The tracebacks of failed tests come before its summary.
fn has_pytest_raised(output: &str) -> bool {
    let is_summary = |line: &str| {
        line.starts_with("FAILED ") || line.starts_with("=====") || line.contains(" generated xml file: ")
    };
    let mut ending = output.lines().rev().take_while(|line| !is_summary(line));
    ending.any(|line| line.starts_with("  File ") && line.contains("/_pytest/config/__init__.py"))
}

/// A pass, if the tests say all that there is to say.
fn own_claim(ran: &Ran, results: Result<&junit::Results, String>, stopping_flag: Option<&str>) -> Claim {
    let fail = |headline: String| (Verdict::Fail, with_output(&headline, &ran.output));
    let ending = claim(&ran.exit, &ran.output);
    let (code, results) = match (&ran.exit, results) {
        (Exit::Code(0), Err(cause)) => return fail(format!("exit code 0, but no results in {cause}")),
        (Exit::Code(code), Ok(results)) if ending.0 != Verdict::Skip => (*code, results),
        _ => return ending,
    };
    let has_failure = results.tests.iter().any(|test| test.verdict == Verdict::Fail);
    // Without the lines that open tests, the failures of tests look like those outside them.
    let outside = gtest::outside_failure(&ran.outside_failures, !ran.tests.is_empty());
    if let Some(line) = early_stop(&ran.output) {
        let cause = excerpt(line.trim_matches(['!', ' ']));
        (Verdict::Fail, format!("it stopped before it had run all tests: {cause}"))
    } else if let Some(message) = outside.filter(|_| code != 0) {
        (Verdict::Fail, message)
    } else if code != 0 && has_pytest_raised(&ran.output) {
        fail("pytest raised an exception outside its tests".to_owned())
    } else if code != 0 && !has_failure {
        fail(format!("{}, but the result file has no failure: the two disagree", ran.exit))
    } else if code != 0 && !results.account_for(code) {
        fail(format!("{}, which the failures in the result file do not account for", ran.exit))
    } else if let Some(flag) = stopping_flag.filter(|_| has_failure) {
        (Verdict::Fail, format!("a test failed, and with {flag} the tests after it do not run"))
    } else {
        (Verdict::Pass, String::new())
    }
}

/// Where gtest's lines tell the tests apart, each gets its own events. The rest stay with the case.
fn share_out(judge: &Stage, ran: &Ran, own: Claim, mut tests: Vec<junit::Test>) -> Attempts {
    let mut seen = ran.tests.iter().into_group_map_by(|test| test.name.as_str());
    // pytest leaves a nameless entry for the test that it was stopped in.
    tests.retain(|test| !(own.0.is_failure() && test.own_name.is_empty() && test.verdict == Verdict::Pass));
    let has_failure = ran.exit != Exit::Code(0) || tests.iter().any(|test| test.verdict == Verdict::Fail);
    let is_single = tests.len() == 1;
    let shared = Report { launches: ran.report.launches, ..Report::default() };
    let (output, mut attempts) = (Arc::<str>::from(&*ran.output), Attempts::new());
    for mut test in tests {
        let (runs, mut message) =
            (seen.remove(test.own_name.as_str()).unwrap_or_default(), excerpt(&test.message));
        if !test.was_reached && has_failure && test.verdict == Verdict::Skip {
            (test.verdict, test.cause) = (Verdict::Fail, Some(Cause::NotStarted));
            message = "the program did not get to this test".to_owned();
        }
        // With `--gtest_repeat`, the file holds only the last round.
        let failed = runs.iter().find(|run| run.verdict == Some(Verdict::Fail));
        if let Some(run) = failed.filter(|_| test.verdict != Verdict::Fail && ran.exit != Exit::Code(0)) {
            (test.verdict, message) = (Verdict::Fail, excerpt(&run.output));
        }
        if test.verdict == Verdict::Fail && ran.exit == Exit::Code(0) {
            message += "\nexit code 0, but the result file has this failure: the two disagree";
        }
        let rest = if is_single { Some(&ran.report) } else { runs.is_empty().then_some(&shared) };
        let reports: Vec<_> = runs.iter().map(|run| &run.report).chain(rest).collect();
        let attempt = judge.weigh((test.verdict, message.trim().to_owned()), &reports, &ran.report);
        let (seconds, cause) = (test.seconds, test.cause.or(attempt.cause));
        attempts
            .push((TestId::Named(test.name), Attempt { seconds, cause, output: output.clone(), ..attempt }));
    }
    let unclaimed =
        ran.tests.iter().filter(|test| seen.contains_key(test.name.as_str())).map(|test| &test.report);
    let cause = own.0.is_failure().then_some(Cause::OutsideTest);
    let reports: Vec<_> = unclaimed.chain([if is_single { &shared } else { &ran.report }]).collect();
    let mut whole =
        Attempt { seconds: ran.seconds, output, cause, ..judge.weigh(own, &reports, &ran.report) };
    if cause.is_some() {
        unstarted::mark(ran, &mut whole);
    }
    whole.during = ran.tests.last().filter(|test| test.verdict.is_none()).map(|it| TestId::named(&it.name));
    whole.message.extend(whole.during.iter().map(|test| format!("\nin test {test}")));
    attempts.push((TestId::Whole, whole));
    attempts
}
