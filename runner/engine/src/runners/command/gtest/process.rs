//! One start of a gtest program: what it is asked for, and what it says of its tests and of itself.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use gfxmatrix_config::{Error, Result};
use gfxmatrix_exec::Report;
use gfxmatrix_process::{Exit, OutsideFailure, Progress, Ran, TestRun};
use gfxmatrix_results::{Cause, Finding, Level, Verdict};
use itertools::Itertools;

use super::{Runner, Test, Tried, fixtures, pytest};
use crate::attempt::Attempt;
use crate::runners::command::judge::{Claim, claim, excerpt, with_output};
use crate::runners::command::{MOST_FILE_BYTES, Stage, junit, read_file, unstarted};

/// Linux takes 128 KiB in one argument, and a launcher may join ours with others.
const MOST_FILTER_BYTES: usize = 100 << 10;
const NOT_RUN: &str = "the program did not run this test";

pub(super) struct Process<'t> {
    /// Those of the tests that began. A test that runs once and alone always gets one, with the trouble in it.
    pub attempts: Tried<'t>,
    /// There always is some if no test began.
    pub trouble: Option<Trouble>,
}

/// What went wrong in a process, and belongs to none of its tests.
pub(super) struct Trouble {
    attempt: Attempt,
    exit: Exit,
    failures: Vec<OutsideFailure>,
    /// The program does not say when its tests begin and end, so this may have happened within one.
    pub may_be_a_tests_own: bool,
    /// Neither failed tests nor the time that many tests take could explain how the process ended.
    pub is_abrupt: bool,
}

impl Trouble {
    pub fn is_like(&self, other: &Self) -> bool {
        let signs = |Self { attempt, exit, failures, .. }: &Self| {
            let findings =
                attempt.findings.iter().map(|it| (it.kind, it.file.clone(), it.line)).collect_vec();
            (attempt.verdict, failures.is_empty().then(|| exit.clone()), findings)
        };
        self.failures == other.failures && signs(self) == signs(other)
    }

    /// For a test that it kept from starting.
    pub fn attempt(&self) -> Attempt {
        Attempt { cause: Some(Cause::NotStarted), ..self.attempt.clone() }
    }

    /// Makes a test answer for this too.
    pub fn blame(&self, attempt: &mut Attempt) {
        let Attempt { verdict, message, findings, output, .. } = &self.attempt;
        attempt.findings.extend(findings.iter().cloned());
        if !self.may_be_a_tests_own {
            attempt.outside_findings.extend(findings.iter().cloned());
        }
        if attempt.verdict.is_failure() && *verdict != Verdict::Pass {
            attempt.message += &format!("\nits process also went wrong outside its tests: {message}");
            attempt.cause = Some(Cause::OutsideTest);
        } else if *verdict != Verdict::Pass {
            attempt.message = format!("this test's process went wrong outside its tests: {message}");
            (attempt.verdict, attempt.cause, attempt.output) =
                (*verdict, Some(Cause::OutsideTest), output.clone());
        }
    }

    /// The tests of the suites that gtest names answer for what cannot be traced, or else the last test does.
    pub fn blame_likeliest(&self, attempts: &mut Tried) {
        let suites =
            self.failures.iter().filter_map(suite_of).unique().map(|it| format!("{it}.")).collect_vec();
        let is_named = |test: &Test| suites.iter().any(|suite| test.own_name.starts_with(suite));
        let named = attempts.iter().positions(|(test, _)| is_named(test)).collect_vec();
        let last = attempts.len().checked_sub(1).filter(|_| named.is_empty());
        named.into_iter().chain(last).for_each(|at| self.blame(&mut attempts[at].1));
    }
}

fn suite_of(failure: &OutsideFailure) -> Option<&str> {
    if let OutsideFailure::Suite(name) = failure { Some(name) } else { None }
}

/// Words for the failures of suites and, if `with_assertions`, for those of environments too.
pub fn outside_failure(failures: &[OutsideFailure], with_assertions: bool) -> Option<String> {
    let suites = failures.iter().filter_map(suite_of).take(3);
    let suites =
        suites.map(|name| format!("SetUpTestSuite or TearDownTestSuite of {name} failed")).join("\n");
    let assertions = failures.iter().filter_map(|failure| match failure {
        OutsideFailure::Assertion { heading, text } => with_assertions.then(|| format!("{heading}\n{text}")),
        OutsideFailure::Suite(_) => None,
    });
    let assertions = assertions.take(3).join("\n");
    let heading = if suites.is_empty() { "an assertion failed outside any test" } else { &suites };
    (!suites.is_empty() || !assertions.is_empty()).then(|| excerpt(&format!("{heading}\n{assertions}")))
}

/// What gtest said of a test, or how the process ended within it.
fn test_claim(run: &TestRun, exit: &Exit) -> Claim {
    match (run.verdict, exit) {
        (None, Exit::Code(0)) => {
            (Verdict::Fail, with_output("the program exited within this test", &run.output))
        }
        (None, _) => claim(exit, &run.output),
        (Some(Verdict::Pass), _) => (Verdict::Pass, String::new()),
        (Some(verdict), _) => (verdict, excerpt(&run.output)),
    }
}

fn attempt_of(judge: &Stage, run: &TestRun, claim: Claim, own: &[&Report], process: &Report) -> Attempt {
    let cause = unstarted::cause_of(run).or_else(|| fixtures::cause_of(run, judge.session));
    Attempt {
        seconds: run.seconds,
        output: run.output.as_str().into(),
        cause,
        ..judge.weigh(claim, own, process)
    }
}

/// The tests of a program that hides their lines, by its result file or else by its summary.
fn quiet_runs(ran: &Ran, results: Option<&junit::Results>, asked: &[&Test]) -> Vec<TestRun> {
    let run = |name: &str, verdict, seconds, output: &str| {
        let (name, output) = (name.to_owned(), output.to_owned());
        TestRun { name, verdict: Some(verdict), seconds, output, report: Report::default() }
    };
    let marked = |marker| ran.output.lines().filter_map(move |line| line.strip_prefix(marker));
    let failures = marked("[  FAILED  ] ").collect_vec();
    // After `--gtest_repeat`, the file holds only the last round.
    let has_failed = |name: &str| failures.iter().any(|text| TestRun::is_named_by(name, text));
    if let Some(results) = results {
        let tests = results.tests.iter().filter(|test| test.cause.is_none());
        let verdict =
            |test: &junit::Test| if has_failed(&test.own_name) { Verdict::Fail } else { test.verdict };
        return tests.map(|test| run(&test.own_name, verdict(test), test.seconds, &test.message)).collect();
    }
    let all_are = |marker| marked(marker).any(|text| text.starts_with(&format!("{} test", asked.len())));
    // If an environment skips, no test runs, and the summary counts them all as passed.
    let verdict = match asked {
        [test] if has_failed(&test.own_name) => Verdict::Fail,
        [_] if ran.exit == Exit::Code(0) && ran.output.contains(": Skipped") => Verdict::Skip,
        _ if all_are("[  SKIPPED ] ") => Verdict::Skip,
        _ if all_are("[  PASSED  ] ") && !ran.output.contains(": Skipped") => Verdict::Pass,
        _ => return Vec::new(),
    };
    let output = if verdict == Verdict::Pass { "" } else { &ran.output };
    asked.iter().map(|test| run(&test.own_name, verdict, 0.0, output)).collect()
}

/// All that one process left behind.
struct Record<'a> {
    judge: &'a Stage<'a>,
    ran: Ran,
    /// gtest's own result file, where its lines are not enough.
    results: Option<junit::Results>,
    /// It ended within `RUN_ALL_TESTS`.
    is_premature: bool,
}

impl Record<'_> {
    /// Whether the program does not print the lines that open and close each test.
    fn is_quiet(&self) -> bool {
        let has_finished = self.results.is_some() && !self.is_premature;
        self.ran.tests.last().is_none_or(|last| last.verdict.is_none() && has_finished)
    }

    /// What the process says of itself, beyond what `runs` say.
    fn own_claim(&self, runs: &[TestRun], is_quiet: bool) -> Claim {
        let Ran { exit, output, outside_failures, .. } = &self.ran;
        let mut entries = self.results.iter().flat_map(|results| &results.tests);
        let written = entries.find(|test| test.cause.is_some() && test.verdict == Verdict::Fail);
        let failure = outside_failure(outside_failures, !is_quiet)
            .or(written.map(|it| excerpt(&format!("an assertion failed outside any test\n{}", it.message))));
        let ends_process = runs.last().is_some_and(|run| run.verdict.is_none() || run.has_killed_device());
        let has_failure = runs.iter().any(|run| run.verdict == Some(Verdict::Fail));
        let framework = if pytest::is_used(self.judge.session) { "pytest" } else { "gtest" };
        let fail = |headline: &str| (Verdict::Fail, with_output(headline, output));
        match (exit, failure) {
            (Exit::Code(0 | 1), Some(failure)) => (Verdict::Fail, failure),
            (_, Some(failure)) if ends_process => (Verdict::Fail, failure),
            _ if ends_process => (Verdict::Pass, String::new()),
            (Exit::Code(0 | 1), _) if self.is_premature => {
                fail(&format!("{exit} before {framework} had finished"))
            }
            (Exit::Code(0), _) if runs.is_empty() => fail(NOT_RUN),
            (Exit::Code(1), _) if has_failure => (Verdict::Pass, String::new()),
            (Exit::Code(2..), _) if !runs.is_empty() => fail(&exit.to_string()),
            _ => claim(exit, output),
        }
    }

    fn read<'t>(mut self, asked: &[&'t Test], named: &HashMap<&str, &'t Test>, rounds: usize) -> Process<'t> {
        let is_quiet = self.is_quiet();
        let printed = std::mem::take(&mut self.ran.tests);
        let (mut runs, unsorted) = match is_quiet {
            true => (quiet_runs(&self.ran, self.results.as_ref(), asked), printed),
            false => (printed, Vec::new()),
        };
        runs.truncate(runs.iter().position(TestRun::has_killed_device).map_or(usize::MAX, |at| at + 1));
        let is_error = |found: &Finding| self.judge.session.setting.policy.level(found.kind) == Level::Error;
        let objects = |report: &Report| !report.problems.is_empty() || report.findings.iter().any(is_error);
        let (ran, judge, own) = (&self.ran, self.judge, self.own_claim(&runs, is_quiet));
        let outside = unsorted.iter().map(|run| &run.report).chain([&ran.report]).collect_vec();
        // A program that stops at a failure says that it skipped the rest.
        if own.0 == Verdict::Pass && runs.iter().any(|run| run.verdict == Some(Verdict::Fail)) {
            let entries = self.results.iter().flat_map(|results| &results.tests);
            let unreached = entries.filter(|it| !it.was_reached).map(|it| it.own_name.as_str()).counts();
            runs.retain(|run| run.verdict != Some(Verdict::Skip) || !unreached.contains_key(&*run.name));
        }
        runs.retain(|run| named.contains_key(&*run.name));
        if rounds == 1 {
            // The program may repeat tests of its own accord. Then the first run that went wrong counts.
            // A wrapper may have one call of pytest deselect what another runs.
            let rank = |run: &TestRun| match run.verdict.filter(|_| !objects(&run.report)) {
                Some(Verdict::Skip) if ["deselected", "ignored"].contains(&run.output.trim()) => 3,
                Some(Verdict::Pass) => 2,
                Some(Verdict::Skip) => 1,
                _ => 0,
            };
            let worst = runs.into_iter().enumerate().sorted_by_key(|(_, run)| rank(run));
            let worst = worst.unique_by(|(_, run)| run.name.clone()).sorted_by_key(|(at, _)| *at);
            runs = worst.map(|(_, run)| run).collect();
        }
        let is_idle = own.0 == Verdict::Pass && runs.is_empty();
        let own = if is_idle { (Verdict::Fail, with_output(NOT_RUN, &ran.output)) } else { own };
        let attempt = judge.weigh(own.clone(), &outside, &ran.report);
        let has_events = outside.iter().any(|it| objects(it));
        let is_troubled =
            attempt.verdict != Verdict::Pass || attempt.went_wrong() || (is_quiet && has_events);
        let trouble = Trouble {
            attempt: Attempt { seconds: ran.seconds, output: ran.output.as_str().into(), ..attempt },
            exit: ran.exit.clone(),
            failures: ran.outside_failures.clone(),
            may_be_a_tests_own: is_quiet && (has_events || self.is_premature),
            is_abrupt: !matches!(ran.exit, Exit::Code(0 | 1) | Exit::TimedOut(_)),
        };
        let attempts = if let ([test], 1) = (asked, rounds) {
            let mut attempt = self.alone(runs.first(), own, &outside);
            // A kernel or a child process may have gone wrong while no test was running.
            if !is_quiet && runs.first().is_some_and(|run| run.verdict.is_some() && !run.has_killed_device())
            {
                attempt.cause =
                    attempt.cause.or(trouble.attempt.verdict.is_failure().then_some(Cause::OutsideTest));
                attempt.outside_findings.clone_from(&trouble.attempt.findings);
            }
            vec![(*test, attempt)]
        } else {
            // Nothing says which of a quiet program's tests launched the kernels.
            let shared = Report { launches: outside.iter().map(|it| it.launches).sum(), ..Report::default() };
            let attempt = |run: &TestRun| {
                let own = if is_quiet { &shared } else { &run.report };
                let mut attempt = attempt_of(judge, run, test_claim(run, &ran.exit), &[own], &ran.report);
                attempt.notes.extend(trouble.attempt.notes.iter().cloned());
                (named[&*run.name], attempt)
            };
            let told_once = if is_quiet && ran.exit == Exit::Code(0) { rounds } else { 1 };
            let mut attempts: Tried = std::iter::repeat_n(&runs, told_once).flatten().map(attempt).collect();
            // Warnings from outside the tests are not worth tracing, and go with the last.
            let last = attempts.last_mut().filter(|_| !is_troubled);
            last.into_iter().for_each(|(_, last)| last.findings.extend(trouble.attempt.findings.clone()));
            attempts
        };
        Process { attempts, trouble: is_troubled.then_some(trouble) }
    }

    /// A test that is alone in its process answers for all of it.
    fn alone(&self, run: Option<&TestRun>, own: Claim, outside: &[&Report]) -> Attempt {
        let Self { judge, ran, .. } = self;
        let (seconds, output) = (ran.seconds, ran.output.as_str().into());
        let Some(run) = run else {
            // A program that prints the heading of a suite would have printed that of the test.
            let may_have_begun = self.is_premature && !ran.output.contains("[----------] ");
            let cause = (!may_have_begun).then_some(Cause::NotStarted);
            return Attempt { seconds, output, cause, ..judge.weigh(own, outside, &ran.report) };
        };
        let (said, reports) = (test_claim(run, &ran.exit), [&[&run.report], outside].concat());
        if own.0 == Verdict::Pass {
            let attempt = attempt_of(judge, run, said, &reports, &ran.report);
            let is_mute = attempt.output.is_empty() && attempt.went_wrong();
            return if is_mute { Attempt { output, ..attempt } } else { attempt };
        }
        let cause = Some(if said.0 == Verdict::Skip { Cause::NotStarted } else { Cause::OutsideTest });
        let claim = match said.0.is_failure() {
            true => (said.0.max(own.0), format!("{}\nits program also failed outside it: {}", said.1, own.1)),
            false => (own.0, format!("the test did not fail, but its program did: {}", own.1)),
        };
        Attempt { output, cause, ..attempt_of(judge, run, claim, &reports, &ran.report) }
    }
}

/// Gives the arguments that make a gtest program run these tests.
fn ask_for(stage: &mut Stage, tests: &[&Test], rounds: usize, flag_file: &Path) -> Result<Vec<String>> {
    if let [Test { shard: Some((index, count)), .. }] = tests {
        stage.context.set("GTEST_SHARD_INDEX", index);
        stage.context.set("GTEST_TOTAL_SHARDS", count);
    }
    let filter = format!("--gtest_filter={}", tests.iter().map(|test| test.pattern()).join(":"));
    let fitting =
        filter.as_bytes().get(..MOST_FILTER_BYTES).and_then(|start| start.iter().rposition(|it| *it == b':'));
    let mut words =
        vec![stage.mark("--gtest_color=no"), filter[..fitting.unwrap_or(filter.len())].to_owned()];
    // The file overrides the argument. rocBLAS looks only at the argument, and leaves the rest for later.
    if fitting.is_some() {
        fs::write(flag_file, &filter).map_err(Error::io(flag_file))?;
        words.push(format!("--gtest_flagfile={}", flag_file.display()));
    }
    words.extend((rounds > 1).then(|| format!("--gtest_repeat={rounds}")));
    Ok(words)
}

impl Runner<'_> {
    /// With `is_first_try`, `early` hears of the tests as they end.
    pub fn start<'t>(
        &mut self,
        tests: &[&'t Test],
        rounds: usize,
        is_first_try: bool,
    ) -> Result<Process<'t>> {
        let (session, worker) = (self.session, &mut *self.worker);
        let (mut stage, mut words) = super::stage(session)?;
        let files = [".gtest.xml", ".gtest-running", ".gtest-flags"].map(|name| stage.file(name));
        let [result_file, running_file, flag_file] = &files;
        // In a folder, each of a wrapper's programs leaves a file of its own when it has finished.
        let (starts, result_folder) = (tests.first().map_or(1, |test| test.starts), stage.file(".gtest/"));
        stage.context.set("TEST_PREMATURE_EXIT_FILE", running_file.display());
        let plugin =
            pytest::is_used(session).then(|| pytest::ask_for(&mut stage, &mut words, tests)).transpose()?;
        if plugin.is_none() {
            let output = if starts > 1 { &result_folder } else { result_file };
            stage.context.set("GTEST_OUTPUT", format!("xml:{}", output.display()));
            words.extend(ask_for(&mut stage, tests, rounds, flag_file)?);
        }
        let mut job = stage.invocation(words, session.folder(), true);
        job.timed_tests = tests.len() * rounds;
        let by_name: HashMap<_, _> = tests.iter().map(|test| (test.own_name.as_str(), *test)).collect();
        let tell = |Progress { tests, report }| {
            for run in tests.iter().filter(|_| is_first_try) {
                let Some(test) = by_name.get(&*run.name) else { continue };
                let claim = test_claim(run, &Exit::Code(0));
                session.tell_early(&test.name, attempt_of(&stage, run, claim, &[&run.report], &report));
            }
        };
        let mut ran = session.hold(&[], false, || session.run_process(worker, job, &tell))?;
        // A wrapper without `set -e` tells only how its last program ended.
        if let (Exit::Code(own @ (0 | 1)), Some(code)) = (&mut ran.exit, ran.report.failed_programs.last()) {
            *own = *code;
        }
        let is_told =
            ran.exit == Exit::Code(0) && ran.tests.last().is_some_and(|last| last.verdict.is_some());
        let finished = super::files_in(&result_folder);
        let written = finished.iter().chain([result_file]).filter(|_| !is_told);
        let results = written.flat_map(|file| junit::read(&read_file(file, MOST_FILE_BYTES)?)).reduce(
            |mut all, more| {
                all.tests.extend(more.tests);
                all
            },
        );
        let is_premature = running_file.exists() || (1..starts).contains(&finished.len());
        // A work folder that is kept holds only the program's own files.
        files.iter().for_each(|file| _ = fs::remove_file(file));
        _ = fs::remove_dir_all(result_folder);
        let process = Record { judge: &stage, ran, results, is_premature }.read(tests, &by_name, rounds);
        self.troubles += usize::from(process.trouble.is_some());
        Ok(process)
    }
}
