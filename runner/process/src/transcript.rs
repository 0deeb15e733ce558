//! Sorts a gtest program's output, and the HIP runtime's events, by test.
//!
//! The runtime appends its events to the pipe that the program prints to, and gtest flushes the lines that
//! open and close a test. So the order in that one stream says exactly which test an event belongs to.

use std::time::Instant;

use gfxmatrix_exec::{Event, PipeReader, ProblemKind, Report};
use gfxmatrix_results::Verdict;
use serde::{Deserialize, Serialize};

use crate::capture::Capture;

const OPENING: &str = "[ RUN      ] ";
const CLOSINGS: [(&str, Verdict); 3] =
    [("[       OK ] ", Verdict::Pass), ("[  FAILED  ] ", Verdict::Fail), ("[  SKIPPED ] ", Verdict::Skip)];
const LONGEST_LINE: usize = 1 << 20;
/// These end the heading of a failed assertion, and the summary's line for a suite that failed.
const FAILURE: &str = ": Failure";
const FAILED_SUITE: &str = ": SetUpTestSuite or TearDownTestSuite";
/// Later tests count as the program's.
const MOST_TESTS: usize = 100_000;
/// Later output is kept only as part of the whole. Tests that do not pass get as much again.
const MOST_OUTPUT_BYTES: usize = 32 << 20;
const MOST_OUTSIDE_FAILURES: usize = 10_000;
const MOST_FAILURE_BYTES: usize = 1 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct TestRun {
    pub name: String,
    /// What gtest said. `None` if the program ended first.
    pub verdict: Option<Verdict>,
    pub seconds: f64,
    pub output: String,
    pub report: Report,
}

impl TestRun {
    /// Whether `text`, which follows the marker of a closing line, speaks of the test with this name.
    pub fn is_named_by(name: &str, text: &str) -> bool {
        let ends = |rest: &str| rest.is_empty() || rest.starts_with(" (") || rest.starts_with(", where ");
        text.trim_end_matches('\r').strip_prefix(name).is_some_and(ends)
    }

    /// A process may outlive a kernel's fault, but its device does not.
    pub fn has_killed_device(&self) -> bool {
        self.report.problems.iter().any(|it| matches!(it.kind, ProblemKind::Trap | ProblemKind::Fault))
    }
}

/// A failure that gtest printed while no test was running.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum OutsideFailure {
    Assertion { heading: String, text: String },
    Suite(String),
}

/// Tests that have ended while their process goes on.
#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub tests: Vec<TestRun>,
    /// What the process has loaded so far.
    pub report: Report,
}

#[derive(Default)]
pub(crate) struct Transcript {
    pub output: Capture,
    /// What happened outside any test, and all that was loaded.
    pub report: Report,
    pub tests: Vec<TestRun>,
    pub outside_failures: Vec<OutsideFailure>,
    /// The lines that come now belong to the last of those.
    is_in_failure: bool,
    /// The first test that killed the device, once it has ended.
    pub fatal_test: Option<usize>,
    /// How many tests `take_progress` has given, and how many there are up to the last that failed.
    told: usize,
    urgent: usize,
    /// The last test is still running.
    open: Option<(Capture, Instant)>,
    kept_bytes: usize,
    /// When a test last began or ended.
    pub progressed: Option<Instant>,
    /// The line that has yet to end, from the line break before it.
    pending: Vec<u8>,
    events: PipeReader,
}

impl Transcript {
    pub fn push(&mut self, bytes: &[u8]) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(bytes);
        let last_break = bytes.contains(&b'\n').then(|| pending.iter().rposition(|byte| *byte == b'\n'));
        let end =
            if pending.len() > LONGEST_LINE { pending.len() } else { last_break.flatten().unwrap_or(0) };
        self.take_lines(&pending[..end]);
        self.pending = pending.split_off(end);
    }

    pub fn finish(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.take_lines(&pending);
        self.close(None);
    }

    /// The tests up to the last that failed, or with `all` every one that a later test has followed.
    /// Something may yet go wrong after the last test, and then that test must answer for it.
    pub fn take_progress(&mut self, all: bool) -> Option<Progress> {
        let Report { findings, problems, .. } = &self.report;
        let is_calm = self.outside_failures.is_empty() && findings.is_empty() && problems.is_empty();
        let followed = if all && is_calm { self.tests.len().saturating_sub(1) } else { 0 };
        let end = followed.max(self.urgent).min(self.fatal_test.map_or(usize::MAX, |at| at + 1));
        let tests = self.tests.get(self.told..end).filter(|tests| !tests.is_empty())?;
        // A test may have been skipped because of a failure that shows only later.
        let is_news =
            |it: &&TestRun| it.verdict == Some(Verdict::Fail) || is_calm && it.verdict == Some(Verdict::Pass);
        self.told = end;
        Some(Progress { tests: tests.iter().filter(is_news).cloned().collect(), report: self.report.clone() })
    }

    fn take_lines(&mut self, mut lines: &[u8]) {
        // A flood of output rarely holds any of these, and is then spared the search.
        let may_tell_of_failure = self.open.is_none() && (self.is_in_failure || lines.contains(&b':'));
        if !may_tell_of_failure && !lines.contains(&b'"') && !lines.contains(&b'[') {
            return self.print(lines);
        }
        while let Some((_, rest)) = lines.split_first() {
            let length = rest.iter().position(|byte| *byte == b'\n').map_or(lines.len(), |at| at + 1);
            let (line, later) = lines.split_at(length);
            let text = self.take_event(line);
            self.take_text(text);
            lines = later;
        }
    }

    /// An event brings its own line break, and text may follow it directly. Returns that text.
    fn take_event<'a>(&mut self, line: &'a [u8]) -> &'a [u8] {
        let Some(json @ [b'"' | b'{', ..]) = line.strip_prefix(b"\n") else { return line };
        let (event, text) = match self.events.take(json) {
            Some((Some(event), text)) => (event, text),
            Some((None, text)) => return text,
            None => return line,
        };
        let test = match &event {
            Event::LateFinding(name, _) => self.tests.iter_mut().find(|test| test.name == *name),
            _ => self.tests.last_mut().filter(|_| self.open.is_some() && !event.tells_what_is_loaded()),
        };
        test.map_or(&mut self.report, |test| &mut test.report).add(event);
        text
    }

    fn take_text(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        let running = self.tests.last().filter(|_| self.open.is_some()).map(|test| test.name.as_str());
        let closing = CLOSINGS.iter().find_map(|(marker, verdict)| {
            let (before, after) = text.split_once(marker)?;
            TestRun::is_named_by(running?, after).then_some((before, *verdict))
        });
        match (closing, text.trim_end_matches('\r').split_once(OPENING)) {
            (Some((before, verdict)), _) => {
                self.open.iter_mut().for_each(|(output, _)| output.push(before.as_bytes()));
                self.close(Some(verdict));
            }
            (_, Some((_, name))) if running.is_none() && self.tests.len() < MOST_TESTS => {
                let (name, output, report) = (name.to_owned(), String::new(), Report::default());
                self.tests.push(TestRun { name, verdict: None, seconds: 0.0, output, report });
                self.is_in_failure = false;
                self.open = Some((Capture::default(), *self.progressed.insert(Instant::now())));
            }
            _ if running.is_none() => self.take_outside_line(text.trim_matches(['\n', '\r'])),
            _ => return self.print(line),
        }
        self.output.push(line);
    }

    fn take_outside_line(&mut self, line: &str) {
        let suite = line.strip_suffix(FAILED_SUITE).and_then(|start| start.split_once(CLOSINGS[1].0));
        let has_line = |place: &str| place.rsplit_once(':').is_some_and(|it| it.1.parse::<u32>().is_ok());
        let place =
            line.strip_suffix(FAILURE).filter(|place| place.ends_with("unknown file") || has_line(place));
        let failure = match (suite, place, self.outside_failures.last_mut()) {
            (Some((_, suite)), ..) => OutsideFailure::Suite(suite.to_owned()),
            (_, Some(_), _) => OutsideFailure::Assertion { heading: line.to_owned(), text: String::new() },
            (.., Some(OutsideFailure::Assertion { text, .. })) if self.is_in_failure => {
                self.is_in_failure = !line.starts_with('[') && text.len() + line.len() < MOST_FAILURE_BYTES;
                return text.extend(self.is_in_failure.then_some([line, "\n"]).into_iter().flatten());
            }
            _ => return,
        };
        if self.outside_failures.len() < MOST_OUTSIDE_FAILURES {
            self.outside_failures.push(failure);
            self.is_in_failure = place.is_some();
        }
    }

    fn print(&mut self, bytes: &[u8]) {
        self.output.push(bytes);
        self.open.iter_mut().for_each(|(output, _)| output.push(bytes));
    }

    fn close(&mut self, verdict: Option<Verdict>) {
        let Some(((output, started), test)) = self.open.take().zip(self.tests.last_mut()) else { return };
        (test.verdict, test.seconds) = (verdict, started.elapsed().as_secs_f64());
        if self.kept_bytes < MOST_OUTPUT_BYTES << u8::from(verdict != Some(Verdict::Pass)) {
            test.output = output.into_text().trim_matches('\n').to_owned();
            self.kept_bytes += test.output.len();
        }
        if test.has_killed_device() {
            self.fatal_test.get_or_insert(self.tests.len() - 1);
        }
        if verdict == Some(Verdict::Fail) {
            self.urgent = self.tests.len();
        }
        self.progressed = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_events_survive_other_writes_between_theirs() {
        let calls = ["\\\"é", "x"].map(|text| text.repeat(5000));
        let [first, second] = [0, 1].map(|at| {
            let line = format!("\n{}", serde_json::json!(Event::FailedCall(calls[at].clone())));
            gfxmatrix_exec::pipe_writes(&line, at as u32)
        });
        let (mut transcript, mut second) = (Transcript::default(), second.iter());
        for write in &first {
            assert!(write.len() <= 4096);
            [write.as_str(), "x", second.next().map_or("", |it| it)]
                .iter()
                .for_each(|it| transcript.push(it.as_bytes()));
        }
        transcript.finish();
        assert!(transcript.report.failed_calls.keys().eq(&calls));
        assert_eq!(transcript.output.into_text(), "x".repeat(first.len()));
    }

    #[test]
    fn events_go_to_the_test_that_was_running_however_the_stream_is_cut() {
        let stream = "\n\"Launch\"[ RUN      ] A.a\nx[       OK ] A.a (0 ms)\n[ RUN      ] A.b\nhal\n\"Launch\"f\n\
                      \n\"Launch\"[  FAILED  ] A.b, where GetParam() = 1\n[  FAILED  ] A.b\n[ RUN      ] A.c\n";
        for size in 1..stream.len() {
            let mut transcript = Transcript::default();
            stream.as_bytes().chunks(size).for_each(|chunk| transcript.push(chunk));
            transcript.finish();
            let tests =
                transcript.tests.iter().map(|it| (&*it.name, it.verdict, &*it.output, it.report.launches));
            let wanted = [
                ("A.a", Some(Verdict::Pass), "x", 0),
                ("A.b", Some(Verdict::Fail), "half", 2),
                ("A.c", None, "", 0),
            ];
            assert_eq!((tests.collect::<Vec<_>>(), transcript.report.launches), (wanted.to_vec(), 1));
        }
    }
}
