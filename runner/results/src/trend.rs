//! One cell over many runs.

use std::sync::Arc;

use serde::Serialize;

use crate::statistics::{LEVEL, chance_of_rise};
use crate::vocabulary::words;
use crate::{CellName, Evidence, Rate, Verdict};

/// A cell's result in one run. A history holds millions, so they share their texts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Point {
    /// RFC 3339, in UTC.
    pub started: Arc<str>,
    /// The run's folder when it was recorded.
    pub folder: Arc<str>,
    /// The library's commit, or else that of the matrix.
    pub revision: Option<Arc<str>>,
    pub verdict: Verdict,
    pub expected: bool,
    pub evidence: Evidence,
    pub runs: u32,
    pub failures: u32,
    pub instructions: Option<u64>,
    /// The mean over the attempts, of all kernels together. Only from a GPU.
    pub gpu_seconds: Option<f64>,
    pub device_model: Option<Arc<str>>,
}

/// In a history, a build that broke counts too.
pub fn is_failure(verdict: Verdict) -> bool {
    verdict.is_failure() || verdict == Verdict::BuildError
}

impl Point {
    pub fn is_failure(&self) -> bool {
        is_failure(self.verdict)
    }

    /// A skip, or a fault of the machine, says nothing either way.
    fn is_telling(&self) -> bool {
        self.is_failure() || self.verdict == Verdict::Pass
    }
}

words! {
    Direction {
        Passing = "passing",
        Failing = "failing",
        Broke = "broke",
        Fixed = "fixed",
        Flaky = "flaky",
        Worsening = "flaky, worsening",
        Improving = "flaky, improving",
        NeverRan = "never ran",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trend {
    pub cell: CellName,
    pub canary: bool,
    /// Oldest first.
    pub points: Vec<Point>,
}

impl Trend {
    fn telling(&self) -> impl DoubleEndedIterator<Item = &Point> {
        self.points.iter().filter(|point| point.is_telling())
    }

    pub fn first_failure(&self) -> Option<&Point> {
        self.telling().find(|point| point.is_failure())
    }

    pub fn last_pass(&self) -> Option<&Point> {
        self.telling().rfind(|point| !point.is_failure())
    }

    /// The first of the failures that have not been followed by a pass.
    pub fn failing_since(&self) -> Option<&Point> {
        self.telling().rev().take_while(|point| point.is_failure()).last()
    }

    /// Failed attempts and all attempts.
    pub fn attempts(&self) -> (u32, u32) {
        attempts(self.points.iter())
    }

    /// Over all attempts of all runs.
    pub fn rate(&self) -> Option<Rate> {
        Some(self.attempts()).filter(|(_, runs)| *runs > 0).map(|(failures, runs)| Rate::new(failures, runs))
    }

    pub fn direction(&self) -> Direction {
        let points: Vec<_> = self.telling().collect();
        let Some(last) = points.last() else { return Direction::NeverRan };
        let turns = points.windows(2).filter(|pair| pair[0].is_failure() != pair[1].is_failure()).count();
        // To break and be mended takes two turns. More look like chance.
        if turns <= 2 && points.iter().all(|point| point.verdict != Verdict::Flaky) {
            return match (turns, last.is_failure()) {
                (0, false) => Direction::Passing,
                (0, true) => Direction::Failing,
                (_, false) => Direction::Fixed,
                (_, true) => Direction::Broke,
            };
        }
        let (earlier, later) = points.split_at(points.len() / 2);
        let [earlier, later] = [earlier, later].map(|half| attempts(half.iter().copied()));
        match () {
            _ if chance_of_rise(earlier, later) < LEVEL / 2.0 => Direction::Worsening,
            _ if chance_of_rise(later, earlier) < LEVEL / 2.0 => Direction::Improving,
            _ => Direction::Flaky,
        }
    }
}

fn attempts<'a>(points: impl Iterator<Item = &'a Point>) -> (u32, u32) {
    points.fold((0, 0), |(failures, runs), point| {
        (failures.saturating_add(point.failures), runs.saturating_add(point.runs))
    })
}

/// The points, with all that follows from them.
impl Serialize for Trend {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Stored<'a> {
            #[serde(flatten)]
            cell: &'a CellName,
            canary: bool,
            trend: Direction,
            first_failure: Option<&'a Point>,
            failing_since: Option<&'a Point>,
            last_pass: Option<&'a Point>,
            runs: u32,
            failures: u32,
            rate: Option<Rate>,
            points: &'a [Point],
        }
        let (failures, runs) = self.attempts();
        let stored = Stored {
            cell: &self.cell,
            canary: self.canary,
            trend: self.direction(),
            first_failure: self.first_failure(),
            failing_since: self.failing_since(),
            last_pass: self.last_pass(),
            runs,
            failures,
            rate: self.rate(),
            points: &self.points,
        };
        stored.serialize(serializer)
    }
}
