//! A run as its journal leaves it, and the judgement of its results.

mod comparison;
pub(crate) mod evidence;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::scope::Glob;
use crate::{Build, Cell, Event, Evidence, Header, Outcome, Rate, Verdict};

pub use comparison::Disagreement;
pub use evidence::Gap;

/// In rising order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// All as expected.
    Passed,
    /// The infrastructure failed, or evidence is lacking.
    Incomplete,
    /// A result was not as expected.
    Failed,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Incomplete => 3,
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CaseResult {
    #[serde(flatten)]
    pub cell: Cell,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub expected: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
}

impl CaseResult {
    /// `repeat` is the number of attempts that the run asked of every cell.
    pub fn new(mut cell: Cell, outcome: Outcome, repeat: u32) -> Self {
        cell.device = outcome.ran_on.unwrap_or(cell.device);
        // Attempts that stopped because of a failure would overstate the rate.
        let is_stopped_otherwise = outcome.runs == repeat || outcome.timed || outcome.unfinished.is_some();
        let unbiased = outcome.runs > 1 && (outcome.failures == 0 || is_stopped_otherwise);
        let rate = unbiased.then(|| Rate::new(outcome.failures, outcome.runs));
        let expected = Self::judge(&cell, &outcome) == Status::Passed;
        Self { cell, outcome, expected, rate }
    }

    pub fn judge(cell: &Cell, outcome: &Outcome) -> Status {
        let as_expected = match (outcome.verdict, &cell.expect) {
            (Verdict::InfraError | Verdict::NotRun, _) => return Status::Incomplete,
            // These say nothing about function. The target's required evidence decides whether they suffice.
            (Verdict::Built | Verdict::Unsupported, _) | (Verdict::Skip, None) => true,
            // A canary that was tried, and that its driver skipped, was not caught.
            (Verdict::Skip, Some(expect))
                if !cell.canary || expect.allows_pass() || outcome.attempts.is_empty() =>
            {
                true
            }
            (_, Some(expect)) if !outcome.devices.is_empty() => expect.is_met_on_gpu_by(outcome),
            (_, Some(expect)) => expect.is_met_by(outcome),
            (verdict, None) => verdict == Verdict::Pass,
        };
        if as_expected { Status::Passed } else { Status::Failed }
    }

    pub fn status(&self) -> Status {
        Self::judge(&self.cell, &self.outcome)
    }

    /// Whether an `[[expect]]` entry foresaw this very outcome.
    pub fn is_declared(&self) -> bool {
        let Self { cell, outcome, .. } = self;
        let failed_on_gpu = !outcome.devices.is_empty() && outcome.verdict.is_failure();
        self.expected && cell.expect.as_ref().is_some_and(|expect| failed_on_gpu || expect.is_met_by(outcome))
    }

    /// A rule on instructions that held. Nothing ran, and nothing was meant to.
    pub fn is_inspection(&self) -> bool {
        let Outcome { verdict, evidence, attempts, message, .. } = &self.outcome;
        (*verdict, *evidence) == (Verdict::Pass, Evidence::Compiled)
            && attempts.is_empty()
            && !message.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct Run {
    pub header: Header,
    pub builds: Vec<Build>,
    /// In the order of the plan. What was never reached is `not-run`.
    pub results: Vec<CaseResult>,
    /// `None` if the run was killed, or is still going.
    pub seconds: Option<f64>,
    pub interrupted: bool,
}

/// For each cell that was split, the places of its tests among the results.
type Splits = BTreeMap<usize, Vec<usize>>;

fn unreached(cell: Cell) -> CaseResult {
    CaseResult::new(cell, Outcome::new(Verdict::NotRun, Evidence::None, "the run ended before this case"), 0)
}

impl Run {
    pub fn new(header: Header, cells: Vec<Cell>) -> Self {
        let results = cells.into_iter().map(unreached).collect();
        Self { header, builds: Vec::new(), results, seconds: None, interrupted: false }
    }

    /// The error says why the event cannot belong to this run.
    pub(crate) fn apply(&mut self, event: Event, splits: &mut Splits) -> Result<(), &'static str> {
        match event {
            Event::Started { .. } => return Err("the run starts twice"),
            Event::Built(build) => self.builds.push(build),
            Event::Warning(text) if self.header.warnings.contains(&text) => {}
            Event::Warning(text) => self.header.warnings.push(text),
            Event::Split { cell, tests } => {
                let first = self.results.len();
                if cell >= first {
                    return Err("tests belong to no planned cell");
                }
                splits.entry(cell).or_default().extend(first..first + tests.len());
                self.results.extend(tests.into_iter().map(unreached));
            }
            Event::Result { cell, mut outcome } => {
                // Parsing leaves room for four of each, and a run may hold millions of results.
                outcome.attempts.shrink_to_fit();
                outcome.findings.shrink_to_fit();
                outcome.kernels.shrink_to_fit();
                outcome.devices.shrink_to_fit();
                let result = self.results.get_mut(cell).ok_or("a result belongs to no planned cell")?;
                *result = CaseResult::new(result.cell.clone(), outcome, self.header.policy.repeat);
            }
            Event::Ended { seconds, interrupted, edited } => {
                self.header.sources.edited |= edited;
                (self.seconds, self.interrupted) = (Some(seconds), interrupted);
            }
        }
        Ok(())
    }

    pub(crate) fn with_tests_in_place(mut self, splits: &Splits) -> Self {
        if splits.is_empty() {
            return self;
        }
        let mut results: Vec<_> = self.results.into_iter().map(Some).collect();
        let places =
            (0..results.len()).flat_map(|place| splits.get(&place).cloned().unwrap_or_else(|| vec![place]));
        self.results = places.filter_map(|place| results[place].take()).collect();
        self
    }

    pub fn status(&self) -> Status {
        let is_finished = self.results.iter().all(|result| result.outcome.unfinished.is_none());
        let is_whole = is_finished && self.gaps().is_empty() && self.unmatched_globs().is_empty();
        let floor = if is_whole { Status::Passed } else { Status::Incomplete };
        self.results.iter().map(CaseResult::status).fold(floor, Status::max)
    }

    /// How many builds and hiprtc programs were compiled, and how many came from the cache.
    pub fn compiled_and_cached(&self) -> (usize, usize) {
        let mut programs = BTreeMap::new();
        for (digest, cached) in
            self.results.iter().flat_map(|it| &it.outcome.loaded).flat_map(|it| &it.hiprtc)
        {
            *programs.entry(digest).or_insert(true) &= cached;
        }
        let builds = self.builds.iter().filter(|build| !build.nothing_to_build).map(|build| build.cached);
        let all = Vec::from_iter(builds.chain(programs.into_values()));
        let cached = all.iter().filter(|cached| **cached).count();
        (all.len() - cached, cached)
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let results: Vec<_> = self.results.iter().collect();
        self.header.targets.iter().flat_map(|target| Gap::all_on(target, &results, &self.header)).collect()
    }

    /// The globs of `--case` that match no result. A command's tests are known only once it has run.
    pub fn unmatched_globs(&self) -> Vec<&str> {
        let globs = self.header.selection.get("case").into_iter().flatten();
        let is_unmatched = |text: &&String| {
            let glob = Glob::from((*text).clone());
            // A case that went wrong as a whole may not have named all its tests, and a shard has only some.
            let may_match = |CaseResult { cell, outcome, .. }: &CaseResult| {
                let is_unlisted = cell.parent.is_none() && outcome.verdict != Verdict::Pass;
                glob.matches(&cell.case)
                    || glob.matches(cell.case_and_test().0)
                    || (is_unlisted && CaseResult::judge(cell, outcome) != Status::Passed)
            };
            self.header.shard.is_none() && !self.results.iter().any(may_match)
        };
        globs.filter(is_unmatched).map(String::as_str).collect()
    }

    /// Doubts about the configuration, those that only the results reveal included.
    pub fn warnings(&self) -> Vec<String> {
        let used: BTreeSet<_> = self.results.iter().flat_map(|result| &result.outcome.suppressed).collect();
        let unused = self.header.policy.suppressions.iter().enumerate().filter(|(at, _)| !used.contains(at));
        let unused = unused.map(|(_, rule)| {
            format!(
                "{}: unused suppression: it matched no finding in this run ({})",
                rule.origin, rule.reason
            )
        });
        let edited = self.builds.iter().filter_map(|build| {
            let source = build.library_source.as_ref().filter(|source| source.edited)?;
            Some(format!("{} has local edits in {}", build.library, source.location))
        });
        let sick = self.results.iter().flat_map(|result| &result.outcome.devices).filter_map(|used| {
            Some(format!(
                "{} on {} was taken out of use: {}",
                used.device,
                used.host,
                used.sickness.as_ref()?
            ))
        });
        let found: BTreeSet<_> = edited.chain(sick).collect();
        self.header.warnings.iter().cloned().chain(unused).chain(found).collect()
    }
}
