//! Commands that write a JUnit file, whose tests then stand for the case.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gfxmatrix_exec::Report;
use gfxmatrix_results::Verdict;

use super::judge::{Claim, Judge, claim, excerpt, with_output};
use super::{Attempts, Session, WHOLE, junit, read_file};
use crate::Error;
use crate::template::Template;
use crate::worker::{Attempt, Exit, Ran, Worker};

/// Two writes of a file that are closer than this may get the same time stamp.
const CLOCK_TICK: Duration = Duration::from_millis(20);

fn stamp(path: &Path) -> Option<(i64, i64)> {
    path.metadata().ok().map(|file| (file.ctime(), file.ctime_nsec()))
}

fn read_tests(path: &Path, before: Option<(i64, i64)>) -> Result<Vec<junit::Test>, String> {
    if stamp(path) == before {
        return Err("the command did not write it".to_owned());
    }
    let tests = junit::read(&read_file(path)?)?;
    if tests.is_empty() { Err("it holds no tests".to_owned()) } else { Ok(tests) }
}

impl Session<'_> {
    pub(super) fn run_with_result_file(
        &self,
        worker: &mut Worker,
        file: &Template,
        seed: u64,
    ) -> Result<Attempts, Error> {
        let stage = self.stage(seed)?;
        let path = self.folder().join(stage.context.values.text(file));
        let invocation =
            self.invocation(&stage, stage.context.values.words(&self.case.words), self.folder(), true);
        // Other targets may write to the same file.
        let locks = [&self.case.locks[..], &[path.display().to_string()]].concat();
        let (ran, tests) = self.builder.locks.hold(&locks, false, || {
            let before = stamp(&path).inspect(|_| std::thread::sleep(CLOCK_TICK));
            (self.run_process(worker, invocation), read_tests(&path, before))
        });
        let (ran, judge) = (ran?, self.judge(&stage));
        let own = own_claim(&ran, tests.as_deref().map_err(|cause| format!("{}: {cause}", path.display())));
        Ok(share_out(&judge, &ran, own, tests.unwrap_or_default()))
    }
}

/// A pass, if the tests say all that there is to say.
fn own_claim(ran: &Ran, tests: Result<&[junit::Test], String>) -> Claim {
    let fail = |headline: String| (Verdict::Fail, with_output(&headline, &ran.output));
    match (claim(&ran.exit, &ran.output), tests) {
        ((Verdict::Pass, _), Err(cause)) => fail(format!("exit code 0, but no results in {cause}")),
        ((Verdict::Fail, _), Ok(tests)) if tests.iter().all(|test| test.verdict != Verdict::Fail) => {
            fail(format!("{}, but the result file has no failure: the two disagree", ran.exit))
        }
        ((Verdict::Fail, _), Ok(_)) => (Verdict::Pass, String::new()),
        (ending, _) => ending,
    }
}

/// Where gtest's lines tell the tests apart, each gets its own events. The rest stay with the case.
fn share_out(judge: &Judge, ran: &Ran, own: Claim, tests: Vec<junit::Test>) -> Attempts {
    let mut seen: HashMap<_, _> = ran.tests.iter().map(|test| (test.name.as_str(), &test.report)).collect();
    let is_single = tests.len() == 1;
    let (shared, output) =
        (Report { launches: ran.report.launches, ..Report::default() }, Arc::<str>::from(&*ran.output));
    let mut attempts = Attempts::new();
    for test in tests {
        let mut message = excerpt(&test.message);
        if test.verdict == Verdict::Fail && ran.exit == Exit::Code(0) {
            message += "\nexit code 0, but the result file has this failure: the two disagree";
        }
        let own = seen.remove(test.name.as_str());
        let rest = if is_single { Some(&ran.report) } else { own.is_none().then_some(&shared) };
        let reports: Vec<_> = own.into_iter().chain(rest).collect();
        let attempt = judge.weigh((test.verdict, message.trim().to_owned()), &reports, &ran.report);
        attempts.push((test.name, Attempt { seconds: test.seconds, output: output.clone(), ..attempt }));
    }
    let unclaimed = ran.tests.iter().filter_map(|test| seen.remove(test.name.as_str()));
    let reports: Vec<_> = unclaimed.chain([if is_single { &shared } else { &ran.report }]).collect();
    let mut whole = Attempt { seconds: ran.seconds, output, ..judge.weigh(own, &reports, &ran.report) };
    whole.during = ran.tests.last().filter(|test| test.verdict.is_none()).map(|test| test.name.clone());
    whole.message.extend(whole.during.iter().map(|test| format!("\nin test {test}")));
    attempts.push((WHOLE.to_owned(), whole));
    attempts
}
