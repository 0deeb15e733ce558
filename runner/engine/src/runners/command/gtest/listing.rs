//! The tests of a gtest program, and how to ask for just one of them.

use std::collections::{HashMap, HashSet};

use gfxmatrix_config::read_file;
use gfxmatrix_process::Worker;
use itertools::{Itertools, iproduct};
use serde::Deserialize;

use super::pytest;
use crate::runners::command::{Group, Listed, MOST_LISTING_BYTES, Session, failure, number_repeats};

pub struct Test {
    /// No other test of the program has it.
    pub name: String,
    /// What gtest calls it.
    pub(super) own_name: String,
    pub(super) is_disabled: bool,
    /// If its pattern matches other tests too: its place among them, and their number.
    pub(super) shard: Option<(usize, usize)>,
    /// How many programs its command is known to start.
    pub(super) starts: usize,
}

impl Test {
    pub fn new(suite: &str, test: &str) -> Self {
        let is_disabled =
            [suite, test].iter().any(|it| it.starts_with("DISABLED_") || it.contains("/DISABLED_"));
        Self { is_disabled, ..Self::named(format!("{suite}.{test}")) }
    }

    fn named(own_name: String) -> Self {
        Self { name: own_name.clone(), own_name, is_disabled: false, shard: None, starts: 1 }
    }

    /// A filter has no quoting, so `?` stands for each character that would mean something in it.
    pub(super) fn pattern(&self) -> String {
        self.own_name.replace([':', '-', '*', char::REPLACEMENT_CHARACTER], "?")
    }
}

/// A wrapper may start a program several times. Each start lists a suite once, so only within one of these lists
/// does a name that comes again stand for another test.
fn merge(suites: impl IntoIterator<Item = Vec<Test>>) -> Vec<Test> {
    let (mut all, mut known) = (Vec::new(), HashSet::new());
    for suite in suites {
        let new = suite.into_iter().filter(|test| !known.contains(&test.own_name)).collect_vec();
        known.extend(new.iter().map(|test| test.own_name.clone()));
        all.extend(new);
    }
    all
}

/// Also says whether a test may really be something else that the program printed, or has been listed before.
fn read_text(listing: &str) -> (Vec<Test>, bool) {
    let is_usual = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '/'));
    let (mut suite, mut suites, mut tests, mut is_doubtful) = (None, Vec::new(), Vec::new(), false);
    for line in listing.lines() {
        let Some(test) = line.strip_prefix("  ") else {
            suites.push(std::mem::take(&mut tests));
            let typed = line.split_once("  # TypeParam = ").map(|(name, _)| name);
            suite =
                typed.unwrap_or(line).strip_suffix('.').map(|name| (name, typed.is_some() || is_usual(name)));
            continue;
        };
        let test = test.split_once("  # GetParam() = ").map_or(test, |(name, _)| name);
        if let Some((suite, is_certain)) = suite {
            is_doubtful |= !is_certain || !is_usual(test);
            tests.push(Test::new(suite, test));
        }
    }
    suites.push(tests);
    let (listed, tests) = (suites.iter().map(Vec::len).sum(), merge(suites));
    is_doubtful |= tests.len() < listed;
    (tests, is_doubtful)
}

fn read_json(listing: &[u8]) -> Option<Vec<Test>> {
    #[derive(Deserialize)]
    struct Node {
        name: String,
        #[serde(default, alias = "testsuites", alias = "testsuite")]
        children: Vec<Node>,
    }
    // gtest escapes single bytes as if they were characters, so each character stands for a byte here.
    let program: Node =
        serde_json::from_str(&listing.iter().copied().map(char::from).collect::<String>()).ok()?;
    let name =
        |it: &Node| String::from_utf8_lossy(&it.name.chars().map(|it| it as u8).collect_vec()).into_owned();
    let tests = program.children.iter().flat_map(|suite| iproduct!([suite], &suite.children));
    Some(tests.map(|(suite, test)| Test::new(&name(suite), &name(test))).collect())
}

/// Finds the tests that no filter can tell from others. gtest's sharding can.
fn tell_apart(tests: &mut [Test]) {
    // The places of the `?` in a pattern, and its length.
    let shape =
        |test: &Test| (test.pattern().bytes().positions(|it| it == b'?').collect_vec(), test.pattern().len());
    let runnable = || (0..tests.len()).filter(|at| !tests[*at].is_disabled);
    let bytes = |at: usize| tests[at].own_name.replace(char::REPLACEMENT_CHARACTER, "?").into_bytes();
    let (by_length, mut shards) = (runnable().into_group_map_by(|at| bytes(*at).len()), Vec::new());
    for ((places, length), members) in runnable().into_group_map_by(|at| shape(&tests[*at])) {
        let masked = |at: usize| {
            let mut name = bytes(at);
            places.iter().for_each(|place| name[*place] = b'?');
            name
        };
        let matches: HashMap<_, _> = by_length[&length].iter().copied().into_group_map_by(|at| masked(*at));
        let alike =
            members.into_iter().map(|at| (at, &matches[&masked(at)])).filter(|(_, all)| all.len() > 1);
        shards.extend(alike.map(|(at, all)| (at, (all.partition_point(|it| *it < at), all.len()))));
    }
    shards.into_iter().for_each(|(at, shard)| tests[at].shard = Some(shard));
}

fn list(session: &Session, worker: &mut Worker) -> Listed<Vec<Test>> {
    let (mut stage, mut words) = super::stage(session)?;
    words.push(stage.mark("--gtest_list_tests"));
    let (mut tests, is_doubtful) = read_text(&stage.listing(worker, words.clone(), session.folder())?);
    let runs_disabled = super::runs_disabled_tests(&words, &stage.context);
    // This form leaves no doubt, but holds every parameter in full, so it is not the first choice.
    if is_doubtful {
        // In a folder, each start of a program writes a file of its own.
        let folder = stage.file(".listings");
        words.push(format!("--gtest_output=json:{}/", folder.display()));
        let paths = stage
            .listing(worker, words, session.folder())
            .map(|_| super::files_in(&folder))
            .unwrap_or_default();
        let lists: Option<Vec<_>> =
            paths.iter().map(|it| read_json(&read_file(it, MOST_LISTING_BYTES).ok()?)).collect();
        tests = lists.filter(|it| !it.is_empty()).map_or(tests, merge);
        tests.iter_mut().for_each(|test| test.starts = paths.len());
    }
    tests.iter_mut().for_each(|test| test.is_disabled &= !runs_disabled);
    tell_apart(&mut tests);
    number_repeats(tests.iter_mut().map(|test| &mut test.name));
    Ok(tests)
}

pub fn discover(session: &Session, worker: &mut Worker) -> Listed<Vec<Group>> {
    let mut tests = match pytest::is_used(session) {
        true => pytest::list(session, worker)?.into_iter().map(Test::named).collect(),
        false => list(session, worker)?,
    };
    session.warn_of_unmatched(&tests.iter().map(|test| test.name.as_str()).collect_vec(), &[]);
    let listed = tests.len();
    tests.retain(|test| session.selects(&test.name, &[]));
    if tests.is_empty() {
        return Err(failure(format!("the program lists {listed}, and the case selects none")));
    }
    tests.retain(|test| session.wants(&test.name));
    Ok(Vec::from_iter((!tests.is_empty()).then_some(Group::Gtest(tests))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_listing_may_hold_parameters_and_chatter() {
        let listing = "Running main() from gtest_main.cc\nDevice found.\nA.\r\n  one\r\n\
                       T/long int.  # TypeParam = long\n  two\nI/P.\n  three/0  # GetParam() = 4-byte object\n";
        let (tests, is_doubtful) = super::read_text(listing);
        let names: Vec<_> = tests.iter().map(|test| test.name.as_str()).collect();
        assert_eq!((names, is_doubtful), (vec!["A.one", "T/long int.two", "I/P.three/0"], false));
        assert!(super::read_text("Device found.\n  gfx942\n").1);
    }
}
