//! Lists a gtest program's tests, and runs them in batches.

use gfxmatrix_results::Verdict;
use itertools::Itertools;

use super::judge::{Claim, claim, excerpt, with_output};
use super::{Attempts, Group, Session};
use crate::Error;
use crate::context::Context;
use crate::worker::{Attempt, Exit, Invocation, Ran, TestRun, Worker};

/// These would hide tests, repeat them, or change the lines that tell of them.
const DISTURBING: [&str; 6] = [
    "GTEST_FILTER",
    "TESTBRIDGE_TEST_ONLY",
    "GTEST_BRIEF",
    "GTEST_REPEAT",
    "GTEST_FAIL_FAST",
    "GTEST_SHUFFLE",
];

/// Bounds the memory that a process with `--gtest_repeat` costs us.
const MOST_TEST_RUNS: usize = 10_000;

fn calm(context: &mut Context) {
    DISTURBING.iter().for_each(|name| context.unset(name));
}

pub(super) fn prepare_listing(words: &mut Vec<String>, context: &mut Context) {
    calm(context);
    words.push("--gtest_list_tests".to_owned());
}

fn parse_listing(listing: &str) -> Vec<String> {
    let (mut suite, mut names) = (None, Vec::new());
    for line in listing.lines().map(|line| line.split("  # ").next().unwrap_or_default().trim_end()) {
        let is_word = |word: &&str| !word.contains(char::is_whitespace);
        match line.strip_prefix("  ") {
            Some(test) => names
                .extend(suite.zip(Some(test).filter(is_word)).map(|(suite, test)| format!("{suite}{test}"))),
            None => suite = Some(line).filter(|line| line.ends_with('.')).filter(is_word),
        }
    }
    names
}

pub(super) fn batches(
    listing: &[u8],
    size: usize,
    selects: &dyn Fn(&str, &[String]) -> bool,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Group>, String> {
    let mut names = parse_listing(&String::from_utf8_lossy(listing));
    let listed = names.len();
    names.retain(|name| selects(name, &[]));
    if names.is_empty() {
        return Err(format!("the program lists {listed}, and the case selects none"));
    }
    let names = names.into_iter().unique().filter(|name| is_wanted(name)).chunks(size);
    Ok(names.into_iter().map(|batch| Group::Gtest(batch.collect())).collect())
}

fn is_disabled(name: &str) -> bool {
    name.split(['.', '/']).any(|part| part.starts_with("DISABLED_"))
}

/// Whether the process had trouble that none of its tests accounts for.
fn is_troubled(ran: &Ran) -> bool {
    let has = |verdict| ran.tests.iter().any(|test| test.verdict == verdict);
    let is_explained = has(None) || ran.exit == Exit::Code(has(Some(Verdict::Fail)).into());
    !is_explained || !ran.report.findings.is_empty() || !ran.report.problems.is_empty()
}

/// `is_alone` if the test answers for its whole process.
fn test_claim(test: &TestRun, ran: &Ran, is_alone: bool) -> Claim {
    match (test.verdict, claim(&ran.exit, &test.output)) {
        (None, (Verdict::Pass, _)) => {
            (Verdict::Fail, with_output("the program exited within this test", &test.output))
        }
        (None, ending) => ending,
        (Some(Verdict::Pass | Verdict::Skip), (verdict, _)) if is_alone && ran.exit != Exit::Code(0) => (
            verdict,
            with_output(&format!("the test did not fail, but its program did: {}", ran.exit), &ran.output),
        ),
        (Some(Verdict::Pass), _) => (Verdict::Pass, String::new()),
        (Some(verdict), _) => (verdict, excerpt(&test.output)),
    }
}

/// The batch's last test answers for what no single test brings about.
fn blame_last(attempts: &mut Attempts, trouble: Option<Attempt>) {
    let Some((trouble, (_, last))) = trouble.zip(attempts.last_mut()) else { return };
    if trouble.verdict.is_failure() && !last.verdict.is_failure() {
        last.verdict = trouble.verdict;
        last.message = format!("this test's batch failed outside its tests: {}", trouble.message);
    }
    last.findings.extend(trouble.findings);
}

impl Session<'_> {
    /// After a test that ends its process, the rest go on in a new one. Each runs up to `rounds` times.
    pub(super) fn run_gtests(
        &self,
        worker: &mut Worker,
        names: Vec<&String>,
        seed: u64,
        rounds: u32,
    ) -> Result<Attempts, Error> {
        let (disabled, mut left): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| is_disabled(name));
        let skipped = |name: &String| (name.clone(), Attempt::new(Verdict::Skip, "disabled"));
        let mut done: Attempts = disabled.into_iter().map(skipped).collect();
        while !left.is_empty() {
            let rounds = (rounds as usize).min(MOST_TEST_RUNS / left.len());
            let (mut attempts, trouble) = self.run_batch(worker, &left, seed, rounds)?;
            let is_batch = left.len() * rounds > 1;
            if is_batch && attempts.is_empty() {
                attempts = self.run_batch(worker, &left[..1], seed, 1)?.0;
            } else if is_batch && self.lease.is_some() {
                // A GPU has no seed that would bring a failure back.
                blame_last(&mut attempts, trouble);
            } else if is_batch {
                self.isolate(worker, &mut attempts, trouble, seed)?;
            }
            left.retain(|name| attempts.iter().all(|(ran, _)| ran != *name));
            done.extend(attempts);
        }
        Ok(done)
    }

    /// Runs alone each test that went wrong, so that its seed replays it. Trouble outside the tests makes all
    /// of them suspect.
    fn isolate(
        &self,
        worker: &mut Worker,
        attempts: &mut Attempts,
        trouble: Option<Attempt>,
        seed: u64,
    ) -> Result<(), Error> {
        let mut is_traced = false;
        for (index, (name, attempt)) in attempts.iter_mut().enumerate() {
            let is_suspect = trouble.is_some() || (index > 0 && attempt.went_wrong());
            if !is_suspect || attempt.is_last {
                continue;
            }
            let (alone, own_trouble) = self.run_batch(worker, &[name], seed, 1)?;
            is_traced |= own_trouble.is_some();
            let Some((_, alone)) = alone.into_iter().next() else { continue };
            let is_clean =
                matches!(alone.verdict, Verdict::Pass | Verdict::Skip) && alone.findings.is_empty();
            if is_clean && attempt.went_wrong() {
                attempt.message += "\nit did not fail alone, without the tests before it";
            } else {
                *attempt = alone;
            }
        }
        blame_last(attempts, trouble.filter(|_| !is_traced));
        Ok(())
    }

    /// The attempts of the tests that began, and that of the process if it was troubled.
    /// A batch of one always gets its attempt.
    fn run_batch(
        &self,
        worker: &mut Worker,
        names: &[&String],
        seed: u64,
        rounds: usize,
    ) -> Result<(Attempts, Option<Attempt>), Error> {
        let mut stage = self.stage(seed)?;
        calm(&mut stage.context);
        let mut words = stage.context.values.words(&self.case.words);
        words.extend(["--gtest_color=no".to_owned(), format!("--gtest_filter={}", names.iter().join(":"))]);
        words.extend((rounds > 1).then(|| format!("--gtest_repeat={rounds}")));
        let invocation = Invocation {
            timed_tests: names.len() * rounds,
            ..self.invocation(&stage, words, self.folder(), true)
        };
        let ran = self.invoke(worker, invocation, &[], false)?;
        let (judge, is_alone) = (self.judge(&stage), names.len() * rounds == 1);
        let tests = ran.tests.iter().filter(|test| names.contains(&&test.name));
        let tests = tests
            .enumerate()
            .unique_by(|(at, test)| (&test.name, (rounds > 1).then_some(*at)))
            .map(|(_, test)| test);
        let attempt = |test: &TestRun| {
            let own = [&test.report, &ran.report];
            let attempt =
                judge.weigh(test_claim(test, &ran, is_alone), &own[..1 + usize::from(is_alone)], &ran.report);
            (
                test.name.clone(),
                Attempt { seconds: test.seconds, output: test.output.as_str().into(), ..attempt },
            )
        };
        let mut attempts: Attempts = tests.map(attempt).collect();
        if is_alone && attempts.is_empty() {
            let claim = match claim(&ran.exit, &ran.output) {
                // gtest's way to skip everything is GTEST_SKIP in an environment's SetUp.
                (Verdict::Pass, _) if ran.output.contains(": Skipped") => {
                    (Verdict::Skip, excerpt(&ran.output))
                }
                (Verdict::Pass, _) => {
                    (Verdict::Fail, with_output("the program did not run this test", &ran.output))
                }
                other => other,
            };
            attempts.push((names[0].clone(), judge.process_claiming(claim, &ran)));
        }
        Ok((attempts, is_troubled(&ran).then(|| judge.process(&ran))))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_listing_may_hold_parameters_and_chatter() {
        let listing = "Running main() from gtest_main.cc\nDevice found.\n  gfx942\nA.\r\n  one\r\n\
                       T/0.  # TypeParam = int\n  two\nI/P.\n  three/0  # GetParam() = 4-byte object\n";
        assert_eq!(super::parse_listing(listing), ["A.one", "T/0.two", "I/P.three/0"]);
    }
}
