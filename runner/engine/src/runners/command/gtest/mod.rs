//! Runs a gtest program's tests in as few processes as it can, and traces what goes wrong to single tests.
//! pytest runs the same way, with a plugin that has it print gtest's lines.

mod fixtures;
mod listing;
mod process;
mod pytest;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use gfxmatrix_build::Context;
use gfxmatrix_config::{Result, TestId};
use gfxmatrix_process::Worker;
use gfxmatrix_results::Verdict;
use itertools::Itertools;

use super::{Attempts, Session, Stage};
use crate::attempt::Attempt;
use process::{Process, Trouble};

pub use listing::Test;
pub(super) use listing::discover;
pub(super) use process::outside_failure;

/// Fewer tests are not worth another start of their program.
pub(super) const SMALLEST_DEFAULT_BATCH: usize = 32;
/// These bound the memory that one process costs us, without and with `--gtest_repeat`.
const MOST_TESTS: usize = 50_000;
const MOST_TEST_RUNS: usize = 10_000;
/// Among more tests than this, we first ask three whether the trouble is the same for all.
const MOST_UNSAMPLED: usize = 16;
/// These would hide tests, repeat them, or change the lines that tell of them.
const DISTURBING_VARIABLES: [&str; 8] = [
    "GTEST_FILTER",
    "TESTBRIDGE_TEST_ONLY",
    "GTEST_BRIEF",
    "GTEST_REPEAT",
    "GTEST_FAIL_FAST",
    "TESTBRIDGE_TEST_RUNNER_FAIL_FAST",
    "GTEST_SHUFFLE",
    "GTEST_OUTPUT",
];
const DISTURBING_FLAGS: [&str; 2] = ["--gtest_brief", "--gtest_fail_fast"];

type Tried<'t> = Vec<(&'t Test, Attempt)>;

fn runs_disabled_tests(words: &[String], context: &Context) -> bool {
    let flag = words.iter().rev().find_map(|word| word.strip_prefix("--gtest_also_run_disabled_tests"));
    match flag {
        Some(value) => !value.trim_start_matches('=').starts_with(['0', 'f', 'F']),
        None => context.get("GTEST_ALSO_RUN_DISABLED_TESTS").is_some_and(|value| value != "0"),
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|file| file.path()).sorted().collect()
}

/// A second try, with fewer tests before it, replaces the first unless it hides what went wrong there.
fn keep_graver(first: &mut Attempt, again: Attempt) {
    let is_clean = matches!(again.verdict, Verdict::Pass | Verdict::Skip) && !again.went_wrong();
    let is_milder = first.verdict.is_failure() && again.verdict.is_failure() && again.verdict < first.verdict;
    if is_clean && first.went_wrong() {
        first.message += "\nit did not fail alone, without the tests before it";
    } else if is_milder {
        first.message += &format!("\nalone, without the tests before it, its verdict was {}", again.verdict);
        first.cause = first.cause.or(again.cause);
    } else {
        *first = again;
    }
}

/// The surroundings and the words of one start of the program.
fn stage<'a>(session: &'a Session) -> Result<(Stage<'a>, Vec<String>)> {
    let mut stage = Stage::new(session)?;
    DISTURBING_VARIABLES.iter().for_each(|name| stage.context.replace(name, None));
    // ROCm's math libraries print the lines of passing tests if they are asked like this.
    stage.context.set("GTEST_LISTENER", "PASS_LINE_IN_LOG");
    let mut words = stage.words();
    words.retain(|word| !DISTURBING_FLAGS.contains(&word.split('=').next().unwrap_or_default()));
    Ok((stage, words))
}

pub(super) fn run(session: &Session, worker: &mut Worker, tests: &[Test]) -> Result<Attempts> {
    let due = tests.iter().filter(|test| session.wants(&test.name));
    let (disabled, tests): (Vec<_>, Vec<_>) = due.partition(|test| test.is_disabled);
    let (ambiguous, tests): (Vec<_>, Vec<_>) = tests.into_iter().partition(|test| test.shard.is_some());
    // A known failure makes the exit code 1, which would hide any other reason for that code.
    let expect = |test: &Test| (session.setting.expect)(&TestId::named(&test.name));
    let is_known = |test: &&Test| expect(test).is_some_and(|it| it.verdict != [Verdict::Pass]);
    let (known, others): (Vec<_>, Vec<_>) = tests.into_iter().partition(is_known);
    let mut done: Tried =
        disabled.into_iter().map(|it| (it, Attempt::new(Verdict::Skip, "disabled"))).collect();
    // pytest cannot repeat a test within one process.
    let rounds = if pytest::is_used(session) { 1 } else { session.tests.round.count as usize };
    let mut runner = Runner { session, worker, troubles: 0 };
    for batch in others.chunks(MOST_TESTS).chain(known.chunks(MOST_TESTS)).chain(ambiguous.chunks(1)) {
        done.extend(runner.run(batch, rounds, true)?);
    }
    Ok(done.into_iter().map(|(test, attempt)| (TestId::named(&test.name), attempt)).collect())
}

struct Runner<'a> {
    session: &'a Session<'a>,
    worker: &'a mut Worker,
    /// How many of its processes had trouble outside their tests.
    troubles: usize,
}

impl Runner<'_> {
    /// Gives each test its attempt. Those that one process does not get to go on in the next.
    fn run<'t>(&mut self, tests: &[&'t Test], rounds: usize, is_first_try: bool) -> Result<Tried<'t>> {
        let (mut left, mut done) = (tests.to_vec(), Tried::new());
        while !left.is_empty() {
            let rounds = rounds.min(MOST_TEST_RUNS / left.len()).max(1);
            let Process { mut attempts, trouble } = self.start(&left, rounds, is_first_try)?;
            // A GPU has no seed that would bring a failure back.
            let can_replay = self.session.lease.is_none();
            match trouble {
                _ if left.len() * rounds == 1 => {}
                Some(trouble) if attempts.is_empty() => attempts = self.split(&left, &trouble)?,
                Some(trouble) if can_replay => self.trace(&mut attempts, &trouble)?,
                Some(trouble) => trouble.blame_likeliest(&mut attempts),
                None if can_replay => self.isolate(&mut attempts)?,
                None => {}
            }
            let ran: HashSet<_> = attempts.iter().map(|(test, _)| &test.name).collect();
            left.retain(|test| !ran.contains(&test.name));
            done.extend(attempts);
        }
        Ok(done)
    }

    /// Runs alone each test that went wrong after others, so that its seed replays it.
    fn isolate(&mut self, attempts: &mut Tried) -> Result<()> {
        for (test, attempt) in attempts.iter_mut().skip(1).filter(|(_, it)| it.went_wrong() && !it.is_last) {
            self.run(&[test], 1, false)?.into_iter().for_each(|(_, again)| keep_graver(attempt, again));
        }
        Ok(())
    }

    /// Whether the first, middle and last test each bring about this very trouble when they run alone.
    fn is_everywhere(&mut self, tests: &[&Test], trouble: &Trouble) -> Result<bool> {
        if tests.len() <= MOST_UNSAMPLED || trouble.may_be_a_tests_own {
            return Ok(false);
        }
        for at in [0, tests.len() / 2, tests.len() - 1] {
            if self.start(&tests[at..=at], 1, false)?.trouble.is_none_or(|own| !own.is_like(trouble)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs each half of the tests by itself. Also says whether either had trouble.
    fn halve<'t>(&mut self, tests: &[&'t Test]) -> Result<(Tried<'t>, bool)> {
        let (before, halves) = (self.troubles, tests.chunks(tests.len().div_ceil(2).max(1)));
        let attempts = halves.map(|half| self.run(half, 1, false)).flatten_ok().try_collect()?;
        Ok((attempts, self.troubles > before))
    }

    /// For a process that told nothing of any of its tests.
    fn split<'t>(&mut self, tests: &[&'t Test], trouble: &Trouble) -> Result<Tried<'t>> {
        if self.is_everywhere(tests, trouble)? {
            return Ok(tests.iter().map(|test| (*test, trouble.attempt())).collect());
        }
        let (mut attempts, is_traced) = self.halve(tests)?;
        if !is_traced && trouble.is_abrupt {
            trouble.blame_likeliest(&mut attempts);
        }
        Ok(attempts)
    }

    /// Finds the tests that bring about a process's trouble.
    fn trace(&mut self, attempts: &mut Tried, trouble: &Trouble) -> Result<()> {
        let suspects = attempts.iter().filter(|(_, it)| !it.is_last).map(|(test, _)| *test).collect_vec();
        if self.is_everywhere(&suspects, trouble)? {
            attempts.iter_mut().for_each(|(_, attempt)| trouble.blame(attempt));
            return Ok(());
        }
        let (again, is_traced) = self.halve(&suspects)?;
        let mut again: HashMap<_, _> =
            again.into_iter().map(|(test, attempt)| (&test.name, attempt)).collect();
        for (test, attempt) in attempts.iter_mut() {
            again.remove(&test.name).into_iter().for_each(|again| keep_graver(attempt, again));
        }
        if !is_traced {
            trouble.blame_likeliest(attempts);
        }
        Ok(())
    }
}
