//! Finds where a line of revisions turns bad, when some cannot be tested and a bad one may pass by luck.

use std::collections::HashMap;

use gfxmatrix_config::Result;
use gfxmatrix_results::Rate;
use serde::Serialize;

/// The accepted chance that a bad revision passes all its attempts.
const MISS: f64 = 0.001;
/// So many failures give a useful lower bound on the rate.
const ENOUGH_FAILURES: u32 = 5;
/// Without a failure in these, the rate is below 1%, and the user must say how long to go on.
const MOST_WITHOUT_FAILURE: u32 = 300;
const MOST_TO_MEASURE: u32 = 2000;

/// What is known of one revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Record {
    pub runs: u32,
    pub failures: u32,
    /// The verdict and the message of its first failure.
    pub failure: Option<String>,
    /// Why it cannot be tested.
    pub skipped: Option<String>,
    #[serde(skip)]
    pub(super) batches: u64,
}

pub(super) trait Probe {
    /// Makes up to `count` attempts. Batches with different numbers share no schedule.
    fn attempt(&mut self, revision: &str, batch: u64, count: u32) -> Result<Record>;
}

/// Hears that the attempts at a revision have ended, for now.
pub type Tell<'a> = &'a dyn Fn(&str, &Record);

/// Places in the line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Boundary {
    /// The last good one and the first bad one. Those between the two were skipped.
    Between(Option<usize>, usize),
    FirstIsBad,
    LastIsNotBad,
}

pub(super) struct Search<'a, P> {
    pub probe: P,
    tell: Tell<'a>,
    pub records: HashMap<String, Record>,
    /// The user's number of attempts at each revision.
    fixed: Option<u32>,
    /// The passes that make a revision good.
    needed: u32,
}

impl<'a, P: Probe> Search<'a, P> {
    pub fn new(probe: P, fixed: Option<u32>, tell: Tell<'a>) -> Self {
        Self { probe, tell, records: HashMap::new(), fixed, needed: fixed.unwrap_or(1) }
    }

    pub fn record(&self, revision: &str) -> Record {
        self.records.get(revision).cloned().unwrap_or_default()
    }

    /// Goes on until there are that many failures, or `most` attempts.
    fn sample(&mut self, revision: &str, failures: u32, most: u32) -> Result<Record> {
        let mut record = self.record(revision);
        let before = record.batches;
        while record.skipped.is_none() && record.failures < failures && record.runs < most {
            // Most bad revisions fail at once, and each batch has a cost of its own.
            let count = if record.runs == 0 { 1 } else { record.runs.max(4) }.min(most - record.runs);
            let batch = self.probe.attempt(revision, record.batches, count)?;
            record = Record {
                runs: record.runs + batch.runs,
                failures: record.failures + batch.failures,
                failure: record.failure.or(batch.failure),
                skipped: batch.skipped,
                batches: record.batches + 1,
            };
        }
        if record.batches > before {
            (self.tell)(revision, &record);
            self.records.insert(revision.to_owned(), record.clone());
        }
        Ok(record)
    }

    pub fn is_bad(&mut self, revision: &str) -> Result<bool> {
        Ok(self.sample(revision, 1, self.needed)?.failures > 0)
    }

    /// Learns how often a bad revision fails, and so how many passes clear another.
    fn measure(&mut self, revision: &str) -> Result<()> {
        if self.fixed.is_none() {
            let Record { failures, runs, .. } = self.sample(revision, ENOUGH_FAILURES, MOST_TO_MEASURE)?;
            let needed = MISS.ln() / (-Rate::new(failures, runs).low).ln_1p();
            self.needed = self.needed.max(needed.ceil() as u32);
        }
        Ok(())
    }

    /// `line` goes from good to bad, and is not empty.
    pub fn find(&mut self, line: &[String]) -> Result<Boundary> {
        let mut bad = line.len() - 1;
        if self.sample(&line[bad], 1, self.fixed.unwrap_or(MOST_WITHOUT_FAILURE))?.failures == 0 {
            return Ok(Boundary::LastIsNotBad);
        }
        self.measure(&line[bad])?;
        if self.is_bad(&line[0])? {
            return Ok(Boundary::FirstIsBad);
        }
        while bad > 0 {
            let known = |at: &usize| self.records.get(&line[*at]);
            let good = (0..bad).rfind(|at| known(at).is_some_and(|record| record.skipped.is_none()));
            let start = good.map_or(0, |good| good + 1);
            let open = (start..bad).filter(|at| known(at).is_none());
            let next = match open.min_by_key(|at| at.abs_diff((start + bad - 1) / 2)) {
                Some(middle) => middle,
                // The fault may have been rarer at first, so the last good one must hold at that rate too.
                None => {
                    self.measure(&line[bad])?;
                    match good {
                        Some(good) if self.is_bad(&line[good])? => good,
                        _ => return Ok(Boundary::Between(good, bad)),
                    }
                }
            };
            if self.is_bad(&line[next])? {
                bad = next;
            }
        }
        Ok(Boundary::FirstIsBad)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each revision's failure rate; `None` does not build.
    struct Dice(Vec<Option<f64>>, u64);

    impl Probe for Dice {
        fn attempt(&mut self, revision: &str, batch: u64, count: u32) -> Result<Record> {
            let Some(rate) = self.0[revision.parse::<usize>().unwrap()] else {
                return Ok(Record { skipped: Some("does not build".into()), ..Record::default() });
            };
            let fails = |attempt: &u32| {
                let hash = blake3::hash(format!("{} {revision} {batch} {attempt}", self.1).as_bytes());
                f64::from(u16::from_le_bytes([hash.as_bytes()[0], hash.as_bytes()[1]])) < rate * 65_536.0
            };
            Ok(Record { runs: count, failures: (0..count).filter(fails).count() as u32, ..Record::default() })
        }
    }

    fn find(rates: impl IntoIterator<Item = Option<f64>>, seed: u64) -> (Boundary, usize) {
        let rates = Vec::from_iter(rates);
        let line: Vec<_> = (0..rates.len()).map(|at| at.to_string()).collect();
        let mut search = Search::new(Dice(rates, seed), None, &|_, _| ());
        (search.find(&line).unwrap(), search.records.len())
    }

    #[test]
    fn every_culprit_is_found_around_every_unbuildable_revision() {
        for (bad, broken) in itertools::iproduct!(1..30_usize, 0..29) {
            let (turn, tried) = find((0..30).map(|at| (at != broken).then_some(f64::from(at >= bad))), 0);
            let good = (0..bad).rfind(|at| *at != broken);
            assert_eq!(turn, Boundary::Between(good, bad + usize::from(bad == broken)));
            assert!(tried <= 9, "{tried} revisions were tried");
        }
    }

    #[test]
    fn a_rare_fault_is_not_missed() {
        for seed in 0..100 {
            let (turn, _) = find((0..30).map(|at| Some(if at >= 11 { 0.05 } else { 0.0 })), seed);
            assert_eq!(turn, Boundary::Between(Some(10), 11), "seed {seed}");
        }
    }

    #[test]
    fn ends_that_are_not_as_claimed_are_told_apart() {
        assert_eq!(find([Some(0.0); 4], 0).0, Boundary::LastIsNotBad);
        assert_eq!(find([Some(0.0), None], 0).0, Boundary::LastIsNotBad);
        assert_eq!(find([Some(1.0); 4], 0).0, Boundary::FirstIsBad);
        assert_eq!(find([Some(1.0)], 0).0, Boundary::FirstIsBad);
    }
}
