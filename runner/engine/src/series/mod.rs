//! The attempts at one group of tests: which are still due, and what those that have ended come to.
//!
//! Attempts may end in any order. They are folded in the order of their numbers, so that the outcome does not
//! depend on how many job slots took part.

pub mod findings;
mod tally;

use std::collections::{BTreeMap, HashMap};

use gfxmatrix_config::TestId;
use gfxmatrix_results::{Cause, Checkpoint, Expectation, Outcome, Policy, Verdict};
use indexmap::IndexMap;
use itertools::chain;

use crate::attempt::{Attempt, Attempts, Round};

pub use tally::{Tallies, Tally};

/// What each test of a case had come to when it was cut short.
pub type Unfinished = BTreeMap<TestId, Option<Outcome>>;

/// How many attempts may wait for a slow one before them.
const MOST_AHEAD: u32 = 1024;

/// The first attempt uses the run's seed, so `--seed` replays any attempt. The others are scattered,
/// so that runs from neighbouring seeds share no schedule. 48 bits survive any JSON reader.
pub fn attempt_seed(seed: u64, attempt: u32) -> u64 {
    if attempt == 0 {
        return seed;
    }
    let hash = blake3::hash([seed, attempt.into()].map(u64::to_le_bytes).as_flattened());
    hash.as_bytes()[..6].iter().fold(0, |seed, byte| seed << 8 | u64::from(*byte))
}

type Expect<'a> = Box<dyn Fn(&TestId) -> Option<Expectation> + Send + 'a>;

pub struct Series<'a> {
    policy: &'a Policy,
    target: &'a str,
    /// What is expected of each test.
    expect: Expect<'a>,
    /// Its attempts may run beside each other.
    pub may_overlap: bool,
    /// In the order of their first attempts.
    tallies: IndexMap<TestId, Tally>,
    /// Every test has had an attempt in an earlier part of the run.
    is_resumed: bool,
    started: u32,
    folded: u32,
    waiting: BTreeMap<u32, Attempts>,
    /// By test: what rounds that are still going have told.
    heard: HashMap<TestId, Vec<(u32, Attempt)>>,
}

impl<'a> Series<'a> {
    pub fn new(policy: &'a Policy, target: &'a str, expect: Expect<'a>) -> Self {
        let (may_overlap, tallies, is_resumed, started, folded, waiting, heard) = Default::default();
        Self { policy, target, expect, may_overlap, tallies, is_resumed, started, folded, waiting, heard }
    }

    /// Goes on from the unfinished outcomes of a case. If `tests` is the whole case, all of them are its own.
    pub fn resume(&mut self, tests: Vec<TestId>, unfinished: &Unfinished) {
        let is_whole = tests == [TestId::Whole];
        let tests = if is_whole { unfinished.keys().cloned().collect() } else { tests };
        let ours = Vec::from_iter(tests.iter().filter_map(|it| Some((it, unfinished.get(it)?.as_ref()?))));
        self.is_resumed = ours.len() >= tests.len().max(1);
        for (test, outcome) in ours {
            self.tallies.insert(test.to_owned(), Tally::resumed(outcome.clone(), (self.expect)(test)));
        }
        // A case that has only passed has no row beside its tests, but its rounds show which test went missing.
        let going = self.tallies.values().filter(|tally| !tally.is_stopped);
        let furthest = going.max_by_key(|tally| tally.counted_rounds());
        if let Some(test) =
            furthest.filter(|_| is_whole && self.is_resumed && !unfinished.contains_key(&TestId::Whole))
        {
            self.tallies.insert(TestId::Whole, Tally::passing_beside(test, (self.expect)(&TestId::Whole)));
        }
        let first = self.tallies.values().map(|tally| tally.counted.next).min();
        self.started = first.filter(|_| self.is_resumed).unwrap_or(0);
        self.folded = self.started;
    }

    /// How many attempts each test gets, unless an `[[expect]]` asks for more.
    fn repeat(&self) -> u32 {
        let Policy { repeat, hunt, .. } = self.policy;
        if *repeat > 1 || hunt.is_off() { *repeat } else { u32::MAX }
    }

    pub fn has_started(&self) -> bool {
        self.started > 0
    }

    /// Whether the test takes part in the attempt with this number.
    pub fn is_due(&self, test: &TestId, number: u32) -> bool {
        self.tallies.get(test).is_none_or(|tally| !tally.counts(number) && tally.wants(number, self.repeat()))
    }

    /// Whether any test wants an attempt beyond those that are folded.
    fn wants_more(&self) -> bool {
        let is_stopped = self.tallies.get(&TestId::Whole).is_some_and(|whole| whole.is_stopped);
        (self.folded == 0 && !self.is_resumed)
            || !is_stopped && self.tallies.values().any(|tally| tally.wants(self.folded, self.repeat()))
    }

    /// Whether an attempt is still going, or is to come.
    pub fn goes_on(&self) -> bool {
        self.started > self.folded || self.wants_more()
    }

    /// Attempts beyond `repeat` depend on those before them, so they never start early.
    pub fn has_work(&self) -> bool {
        let ahead = self.started - self.folded;
        (ahead == 0 || (self.may_overlap && self.started < self.repeat() && ahead < MOST_AHEAD))
            && self.wants_more()
    }

    pub fn claim(&mut self) -> Option<Round> {
        while self.has_work() {
            let number = self.started;
            self.started += 1;
            if !self.is_resumed || !self.tallies.values().all(|tally| tally.counts(number)) {
                let going = self.tallies.values().filter(|tally| !tally.is_stopped);
                let count = self.repeat().saturating_sub(going.map(|it| it.tried).min().unwrap_or(0));
                let seed = attempt_seed(self.policy.seed, number);
                return Some(Round { number, seed, count: count.max(1) });
            }
            self.finish(number, Attempts::new());
        }
        None
    }

    /// The mean time of one attempt at all its tests. `None` before the first has ended.
    pub fn round_seconds(&self) -> Option<f64> {
        let mean = |it: &Tally| it.outcome.seconds / f64::from(it.outcome.runs.max(1));
        self.tallies.values().map(mean).reduce(|sum, seconds| sum + seconds)
    }

    pub fn hear(&mut self, number: u32, test: &TestId, attempt: Attempt) {
        let heard = self.heard.entry(test.to_owned()).or_default();
        // A round may repeat a test thousands of times.
        if heard.iter().all(|(round, _)| *round != number) {
            heard.push((number, attempt));
        }
    }

    pub fn finish(&mut self, number: u32, attempts: Attempts) {
        self.heard.retain(|_, heard| {
            heard.retain(|(round, _)| *round != number);
            !heard.is_empty()
        });
        self.waiting.insert(number, attempts);
        while let Some(attempts) = self.waiting.remove(&self.folded) {
            let is_wanted = self.wants_more();
            let mut tallies = std::mem::take(&mut self.tallies);
            for (test, attempt) in attempts {
                let tally = tallies.entry(test).or_insert_with_key(|test| Tally::new((self.expect)(test)));
                self.enter(tally, self.folded, attempt, is_wanted);
            }
            (self.tallies, self.folded) = (tallies, self.folded + 1);
        }
    }

    fn enter(&self, tally: &mut Tally, number: u32, mut attempt: Attempt, is_wanted: bool) {
        // Crashes and timeouts are what a hunt counts, so they do not end a case.
        attempt.is_last &= self.policy.hunt.is_off();
        let is_retry = attempt.gpu.as_ref().is_some_and(|gpu| gpu.is_retry);
        let is_due = tally.tried == 0 || is_retry || (is_wanted && tally.wants(number, self.repeat()));
        // A test may run once more than it must. If it only fails then, that still counts.
        let is_news = attempt.went_wrong() && tally.outcome.failures == 0;
        if !tally.counts(number) && (is_due || is_news) {
            tally.fold(attempt, attempt_seed(self.policy.seed, number), self.policy, self.target);
        }
    }

    /// What is known of these tests so far, or of all, as unfinished outcomes.
    pub fn checkpoint(&self, tests: Option<&[TestId]>, hunted: f64) -> Tallies {
        if tests.is_some_and(<[_]>::is_empty) {
            return Tallies::new();
        }
        let waiting =
            || self.waiting.iter().flat_map(|(number, all)| all.iter().map(move |it| (*number, it)));
        let all = || chain!(self.tallies.keys(), waiting().map(|it| &it.1.0), self.heard.keys()).collect();
        let tests: Vec<&TestId> = tests.map_or_else(all, |tests| tests.iter().collect());
        let mut unfolded: HashMap<_, _> = tests.iter().map(|test| (*test, Vec::new())).collect();
        for (number, (test, attempt)) in waiting() {
            unfolded.get_mut(test).into_iter().for_each(|all| all.push((number, attempt)));
        }
        let save = |test: &TestId| {
            let mut unfolded = unfolded.remove(test)?;
            unfolded.extend(self.heard.get(test).into_iter().flatten().map(|(number, it)| (*number, it)));
            let mut tally =
                self.tallies.get(test).cloned().unwrap_or_else(|| Tally::new((self.expect)(test)));
            let mut ahead = tally.counted.ahead.clone();
            for (number, attempt) in unfolded {
                self.enter(&mut tally, self.folded.max(number), attempt.clone(), true);
                ahead.push(number);
            }
            let next = if tally.is_stopped { u32::MAX } else { self.folded.max(tally.counted.next) };
            ahead.retain(|number| *number >= next);
            tally.leave_unfinished(Checkpoint { next, ahead, hunted }, self.repeat());
            Some((test.clone(), tally))
        };
        tests.into_iter().filter_map(save).collect()
    }

    /// Each test's outcome, in the order of their first attempts.
    pub fn take_tallies(&mut self) -> Tallies {
        let (hunt, whole) = (self.policy.hunt, self.tallies.get(&TestId::Whole));
        let sound_rounds = whole.map_or(0, |it| it.outcome.runs - it.outcome.failures);
        for tally in self.tallies.values_mut() {
            if !tally.is_stopped && tally.tried < sound_rounds {
                let mut absent =
                    Attempt::new(Verdict::Fail, "the result file of some attempts lacks this test");
                absent.cause = Some(Cause::NotStarted);
                tally.fold(absent, self.policy.seed, self.policy, self.target);
            }
            tally.outcome.timed = !(hunt.is_off() || hunt.until_failure && tally.has_unexpected_failure());
        }
        self.tallies.drain(..).collect()
    }
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::attempt_seed;

    #[test]
    fn neighbouring_seeds_share_no_schedule() {
        assert!(iproduct!(0..50, 0..200).map(|(seed, attempt)| attempt_seed(seed, attempt)).all_unique());
    }
}
