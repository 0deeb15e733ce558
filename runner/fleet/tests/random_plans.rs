//! Random plans, run in this process by a fake runner, with failures, kills, resumption, shards and merging.
//!
//! A kill leaves some prefix of the journal, so cutting the journal short stands for one at any moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gfxmatrix_build::{Product, load_matrix};
use gfxmatrix_config::{DeviceChoice, Error, Matrix, Plan, Selection, Style, TestId};
use gfxmatrix_engine::hardware::Lease;
use gfxmatrix_engine::runners::{Filter, Group, Gtest, Listed, Runner, Setting, Tests};
use gfxmatrix_engine::{Attempt, Attempts, RunOptions, Silent};
use gfxmatrix_fleet::{merge, take_shard};
use gfxmatrix_instruction_tests::Random;
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Journal, JournalError, Run, Shard, Status, Verdict};

const PLANS: u64 = 24;
const TARGETS: [&str; 2] = ["gfx942", "gfx1100"];
const TESTS: [&str; 3] = ["S.a", "S.b", "S.c"];

/// A target, and a result's name.
type Name = (String, String);

/// The seeds under which each test has run, with whether it failed.
static SEEN: Mutex<BTreeMap<Name, BTreeMap<u64, bool>>> = Mutex::new(BTreeMap::new());

/// A case's name ends in the percentage of its attempts that fail.
struct Fake<'a>(Setting<'a>);

fn fake<'a>(_: &'a Product, setting: Setting<'a>, _: Option<&Lease>) -> Box<dyn Runner + 'a> {
    Box::new(Fake(setting))
}

impl Fake<'_> {
    fn try_test(&self, test: TestId, seed: u64) -> (TestId, Attempt) {
        let (case, mut hasher) = (&self.0.case.name, DefaultHasher::new());
        let name =
            (self.0.recipe.target.name.clone(), format!("{case}/{test}").trim_end_matches('/').to_owned());
        (&name, seed).hash(&mut hasher);
        let fails = hasher.finish() % 100 < case.rsplit('-').next().unwrap().parse().unwrap();
        SEEN.lock().unwrap().entry(name).or_default().insert(seed, fails);
        // Attempts that run side by side then end out of order.
        std::thread::sleep(std::time::Duration::from_micros(hasher.finish() % 700));
        let verdict = if fails { Verdict::Fail } else { Verdict::Pass };
        (test, Attempt { launched: true, ..Attempt::new(verdict, "") })
    }
}

impl Runner for Fake<'_> {
    fn list(&self, _: &mut Worker, _: Filter) -> Listed<Vec<Group>> {
        let tests = TESTS.map(|test| Gtest::new("S", &test[2..])).into();
        Ok(vec![if self.0.case.lists_tests() { Group::Gtest(tests) } else { Group::Whole }])
    }

    fn attempt(&self, _: &mut Worker, group: &Group, tests: Tests) -> Result<Attempts, Error> {
        let round = tests.round;
        Ok(match self.0.case.command().unwrap().style {
            Style::Plain => vec![self.try_test(TestId::Whole, round.seed)],
            Style::Junit { .. } => {
                let whole = (TestId::Whole, Attempt::new(Verdict::Pass, ""));
                TESTS
                    .iter()
                    .map(|test| self.try_test(TestId::named(test), round.seed))
                    .chain([whole])
                    .collect()
            }
            _ => {
                let due = group.tests().into_iter().filter(|test| (tests.is_due)(test));
                let attempts: Attempts = due.map(|test| self.try_test(test, round.seed)).collect();
                for (test, attempt) in attempts.iter().rev().skip(1) {
                    (tests.early)(test, attempt.clone());
                }
                attempts
            }
        })
    }
}

/// Writes a matrix, and returns the names of all results that it must give.
fn write_matrix(folder: &Path, random: &mut Random) -> BTreeSet<Name> {
    let (mut suite, mut names) = ("name = 's'\nkind = 'command'\n".to_owned(), BTreeSet::new());
    let percentages = if random.below(3) == 0 { [0; 4] } else { [0, 15, 60, 100] };
    for number in 0..=random.below(4) {
        let name = format!("c{number}-{}", percentages[random.below(4)]);
        let (keys, tests) = match random.below(3) {
            0 => ("run = 'x'".to_owned(), &[""][..]),
            1 => ("run = 'x'\njunit = 'x'".to_owned(), &TESTS[..]),
            _ => (format!("gtest = 'x'\nbatch = {}", 1 + random.below(3)), &TESTS[..]),
        };
        suite += &format!("[[case]]\nname = '{name}'\n{keys}\nemulator.overlap = {}\n", random.below(2) == 0);
        for (target, test) in TARGETS.iter().flat_map(|target| tests.iter().map(move |test| (target, test))) {
            names.insert((target.to_string(), format!("{name}/{test}").trim_end_matches('/').to_owned()));
        }
    }
    fs::write(folder.join("suite.toml"), suite).unwrap();
    fs::write(
        folder.join("matrix.toml"),
        format!("targets = {TARGETS:?}\nsuites = '.'\n[checks]\nshift = 'off'"),
    )
    .unwrap();
    names
}

fn failures(run: &Run) -> BTreeMap<Name, u32> {
    let count = |it: &gfxmatrix_results::CaseResult| {
        ((it.cell.target.clone(), it.cell.case.clone()), it.outcome.failures)
    };
    run.results.iter().map(count).collect()
}

/// Runs one shard to its end, through up to three kills.
fn run_with_kills(matrix: &Matrix, shard: &Shard, options: &RunOptions, random: &mut Random) -> PathBuf {
    let run = |random: &mut Random| {
        let mut plan = Plan::new(matrix, &Selection::default(), DeviceChoice::Emulator).unwrap();
        let share = take_shard(&mut plan, shard.clone()).unwrap();
        let jobs = NonZero::new(1 + random.below(4)).unwrap();
        gfxmatrix_engine::run(plan, &RunOptions { share, jobs, ..options.clone() }, &mut Silent).unwrap()
    };
    let folder = run(random);
    for _ in 0..random.below(4) {
        let (path, whole) = (folder.join("journal.jsonl"), Journal::read(&folder).unwrap());
        let journal = fs::read(&path).unwrap();
        let plan_ends = journal.iter().position(|byte| *byte == b'\n').unwrap() - 9;
        fs::write(&path, &journal[..plan_ends + random.below(journal.len() - plan_ends)]).unwrap();
        let killed = match Journal::read(&folder) {
            Err(JournalError::NoRun(_)) => None,
            killed => Some(killed.unwrap()),
        };
        run(random);
        let (Some(killed), resumed) = (killed, failures(&Journal::read(&folder).unwrap())) else { continue };
        assert!(failures(&killed).iter().all(|(name, count)| *count == 0 || resumed[name] >= *count));
        let attempts = |run: &Run| run.results.iter().map(|result| result.outcome.runs).sum::<u32>();
        if killed.status() == Status::Passed {
            assert_eq!((whole.status(), attempts(&whole)), (Status::Passed, attempts(&killed)));
        }
    }
    folder
}

#[test]
fn every_attempt_counts_once_and_a_pass_means_that_all_of_them_ran_and_passed() {
    let (project, runs) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut statuses = BTreeSet::new();
    for seed in 0..PLANS {
        eprintln!("plan {seed}");
        SEEN.lock().unwrap().clear();
        let random = &mut Random(seed);
        let names = write_matrix(project.path(), random);
        let matrix = load_matrix(project.path(), &[]).unwrap();
        let (repeat, count) = (1 + random.below(6) as u32, 1 + random.below(2));
        let shards: Vec<_> = (1..=count)
            .map(|index| {
                let out = Some(runs.path().join(format!("{seed}-{index}")));
                let repeat = NonZero::new(repeat).unwrap();
                let options =
                    RunOptions { out, seed, repeat, resume: true, runners: fake, ..RunOptions::default() };
                run_with_kills(&matrix, &Shard { index, count, ..Shard::default() }, &options, random)
            })
            .collect();
        let merged = |name: &str, shards: &[PathBuf]| {
            let out = runs.path().join(format!("{seed}-{name}"));
            merge(shards, &out, None, &[]).unwrap();
            Journal::read(&out).unwrap()
        };
        let (all, seen) = (merged("all", &shards), SEEN.lock().unwrap().clone());

        let failed = |(name, seeds): (&Name, &BTreeMap<_, bool>)| {
            assert_eq!(seeds.len(), repeat as usize, "{name:?}");
            (name.clone(), seeds.values().filter(|fails| **fails).count() as u32)
        };
        let wanted: BTreeMap<_, _> = seen.iter().map(failed).collect();
        assert_eq!((all.results.len(), &BTreeSet::from_iter(seen.into_keys())), (names.len(), &names));
        assert_eq!(failures(&all), wanted);
        assert!(all.results.iter().all(|result| result.outcome.runs == repeat), "{:#?}", all.results);
        let status = if wanted.values().any(|count| *count > 0) { Status::Failed } else { Status::Passed };
        assert_eq!(all.status(), status);
        statuses.insert(status);
        if count > 1 {
            assert_ne!(merged("part", &shards[1..]).status(), Status::Passed);
        }
    }
    assert_eq!(statuses.len(), 2, "the plans are all alike");
}
