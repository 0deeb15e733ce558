//! A group of tests whose attempts have begun, and one worker's turn at it.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use gfxmatrix_config::TestId;
use gfxmatrix_results::Hunt;
use parking_lot::Mutex;

use super::Update;
use crate::attempt::{Attempt, Attempts, Round};
use crate::runners::Group;
use crate::series::{Series, Tallies};

/// Passing attempts are journalled ever more rarely, between these bounds. A kill costs only their repetition.
const CHECKPOINT_INTERVALS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(300)];
/// Beyond this many, a failure that is like those before waits for the next checkpoint.
const FAILURES_AT_ONCE: u32 = 100;

/// How long the run's hunt goes on. Without a hunt, it never ends.
pub struct Clock {
    pub hunt: Hunt,
    /// By earlier parts of the run.
    pub spent: Duration,
    pub started: OnceLock<Instant>,
    pub is_caught: AtomicBool,
}

impl Clock {
    fn elapsed(&self) -> Duration {
        self.spent.saturating_add(self.started.get().map_or(Duration::ZERO, Instant::elapsed))
    }

    pub fn time_left(&self) -> Duration {
        self.hunt.milliseconds.map_or(Duration::MAX, Duration::from_millis).saturating_sub(self.elapsed())
    }

    /// Each case gets one attempt, however late.
    fn allows(&self, series: &Series) -> bool {
        self.hunt.is_off()
            || !self.is_caught.load(Ordering::Relaxed)
                && (!series.has_started() || !self.time_left().is_zero())
    }
}

pub struct Unit<'a> {
    pub id: super::GroupId,
    pub group: Group,
    began: Instant,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    series: Series<'a>,
    saved: Instant,
    /// For each test that has failed: how many kinds of attempt and findings the journal has of it.
    journalled: HashMap<TestId, (usize, usize)>,
}

impl<'a> Unit<'a> {
    pub fn new(id: super::GroupId, group: Group, series: Series<'a>) -> Self {
        let state = State { series, saved: Instant::now(), journalled: HashMap::new() }.into();
        Self { id, group, began: Instant::now(), state }
    }

    pub fn has_work(&self, clock: &Clock) -> bool {
        let series = &self.state.lock().series;
        series.has_work() && clock.allows(series)
    }

    /// Whether a second lane can help.
    pub fn has_room(&self, clock: &Clock) -> bool {
        self.has_work(clock) && self.state.lock().series.may_overlap
    }

    pub fn checkpoint(&self, clock: &Clock) -> Tallies {
        self.state.lock().checkpoint(None, clock)
    }

    pub fn take_tallies(&self) -> Tallies {
        self.state.lock().series.take_tallies()
    }
}

impl State<'_> {
    fn checkpoint(&self, tests: Option<&[TestId]>, clock: &Clock) -> Tallies {
        self.series.checkpoint(tests, if clock.hunt.is_off() { 0.0 } else { clock.elapsed().as_secs_f64() })
    }
}

/// One worker's access to a series. It claims rounds until there are none.
pub struct Turn<'s, 'a> {
    pub unit: &'s Unit<'a>,
    /// Its number within its pool.
    pub lane: usize,
    /// The job slots that no attempt will ever fill are shared out as threads.
    pub threads: NonZero<usize>,
    pub(super) clock: &'s Clock,
    pub(super) updates: &'s mpsc::Sender<Update>,
    pub(super) began: Instant,
    /// A hunt moves on to its next case after this time, and at least one round.
    pub(super) length: Duration,
    pub(super) has_run: std::cell::Cell<bool>,
}

impl Turn<'_, '_> {
    /// Journals the undeclared failures among `suspects` at once, and everything from time to time.
    /// The lock is held while sending, so that no checkpoint overtakes a later one.
    fn save(&self, state: &mut State, suspects: &[TestId], goes_on: bool) {
        let mut failed = state.checkpoint(Some(suspects), self.clock);
        failed.retain(|(_, tally)| tally.has_unexpected_failure());
        if self.clock.hunt.until_failure && !failed.is_empty() {
            self.clock.is_caught.store(true, Ordering::Relaxed);
        }
        failed.retain(|(test, tally)| {
            let kinds = (tally.outcome.attempts.len(), tally.outcome.findings.len());
            let is_news = state.journalled.insert(test.clone(), kinds) != Some(kinds);
            (is_news || tally.outcome.failures <= FAILURES_AT_ONCE) && (goes_on || tally.has_launched())
        });
        let [least, most] = CHECKPOINT_INTERVALS;
        let is_due = goes_on && state.saved.elapsed() >= (self.unit.began.elapsed() / 8).clamp(least, most);
        // Only running a whole case names its tests, so they are journalled together.
        if is_due || (matches!(self.unit.group, Group::Whole) && !failed.is_empty()) {
            (failed, state.saved) = (state.checkpoint(None, self.clock), Instant::now());
        }
        if !failed.is_empty() {
            _ = self.updates.send(Update::Results(self.unit.id.0, failed));
        }
    }

    pub fn claim(&self) -> Option<Round> {
        let (series, time) =
            (&mut self.unit.state.lock().series, self.length.checked_sub(self.began.elapsed()));
        let is_over = self.has_run.replace(true) && time.is_none();
        if is_over || gfxmatrix_process::interrupt::is_raised() || !self.clock.allows(series) {
            return None;
        }
        let round = series.claim()?;
        if self.clock.hunt.is_off() {
            return Some(round);
        }
        let fitting =
            series.round_seconds().map_or(1.0, |each| time.unwrap_or_default().as_secs_f64() / each);
        Some(Round { count: (fitting as u32).clamp(1, round.count), ..round })
    }

    pub fn is_due(&self, test: &TestId, round: Round) -> bool {
        self.unit.state.lock().series.is_due(test, round.number)
    }

    /// One test has ended, while the round goes on. What `finish` gets replaces this.
    pub fn hear(&self, round: Round, test: &TestId, attempt: Attempt) {
        let (state, tests) = (&mut *self.unit.state.lock(), [test.to_owned()]);
        let went_wrong = attempt.went_wrong();
        state.series.hear(round.number, test, attempt);
        if went_wrong || round.number > 0 {
            return self.save(state, &tests[..went_wrong.into()], true);
        }
        // Most runs have one round, in which a finished test is a finished result.
        state.saved = Instant::now();
        _ = self.updates.send(Update::Results(self.unit.id.0, state.checkpoint(Some(&tests), self.clock)));
    }

    pub fn finish(&self, round: Round, attempts: Attempts) {
        let suspects = attempts.iter().filter(|(_, it)| it.went_wrong()).map(|(test, _)| test.clone());
        let (suspects, state) = (Vec::from_iter(suspects), &mut *self.unit.state.lock());
        state.series.finish(round.number, attempts);
        self.save(state, &suspects, state.series.goes_on());
    }
}
