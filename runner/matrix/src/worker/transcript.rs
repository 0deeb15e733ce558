//! Sorts a gtest program's output, and the HIP runtime's events, by test.
//!
//! The runtime appends its events to the pipe that the program prints to, and gtest flushes the lines that
//! open and close a test. So the order in that one stream says exactly which test an event belongs to.

use std::time::Instant;

use gfxmatrix_exec::{Event, Report};
use gfxmatrix_results::Verdict;
use serde::{Deserialize, Serialize};

use super::capture::Capture;

const OPENING: &str = "[ RUN      ] ";
const CLOSINGS: [(&str, Verdict); 3] =
    [("[       OK ] ", Verdict::Pass), ("[  FAILED  ] ", Verdict::Fail), ("[  SKIPPED ] ", Verdict::Skip)];
const LONGEST_LINE: usize = 1 << 20;
/// Later tests count as the program's, and later output is kept only as part of the whole.
const MOST_TESTS: usize = 100_000;
const MOST_OUTPUT_BYTES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct TestRun {
    pub name: String,
    /// What gtest said. `None` if the program ended first.
    pub verdict: Option<Verdict>,
    pub seconds: f64,
    pub output: String,
    pub report: Report,
}

#[derive(Default)]
pub(super) struct Transcript {
    pub output: Capture,
    /// What happened outside any test, and all that was loaded.
    pub report: Report,
    pub tests: Vec<TestRun>,
    /// The last test is still running.
    open: Option<(Capture, Instant)>,
    kept_bytes: usize,
    /// When a test last began or ended.
    pub progressed: Option<Instant>,
    /// The line that has yet to end, from the line break before it.
    pending: Vec<u8>,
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

    fn take_lines(&mut self, mut lines: &[u8]) {
        // A flood of output rarely holds either, and is then spared the search.
        if !lines.contains(&b'"') && !lines.contains(&b'[') {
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
        let mut events = serde_json::Deserializer::from_slice(json).into_iter();
        let Some(Ok(event)) = events.next() else { return line };
        let is_lasting =
            matches!(event, Event::Library(_) | Event::CodeObject(_) | Event::Kernel(_) | Event::Gpu(_));
        match self.tests.last_mut().filter(|_| self.open.is_some() && !is_lasting) {
            Some(test) => test.report.add(event),
            None => self.report.add(event),
        }
        &json[events.byte_offset()..]
    }

    fn take_text(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        let running = self.tests.last().filter(|_| self.open.is_some()).map(|test| test.name.as_str());
        let named_after = |marker: &str| {
            let (before, after) = text.split_once(marker)?;
            Some((before, after.split([' ', ',', '\r']).next()?))
        };
        let closing = CLOSINGS.iter().find_map(|(marker, verdict)| {
            named_after(marker)
                .filter(|(_, name)| Some(*name) == running)
                .map(|(before, _)| (before, *verdict))
        });
        match (closing, named_after(OPENING)) {
            (Some((before, verdict)), _) => {
                self.open.iter_mut().for_each(|(output, _)| output.push(before.as_bytes()));
                self.close(Some(verdict));
            }
            (_, Some((_, name))) if running.is_none() && self.tests.len() < MOST_TESTS => {
                let (name, output, report) = (name.to_owned(), String::new(), Report::default());
                self.tests.push(TestRun { name, verdict: None, seconds: 0.0, output, report });
                self.open = Some((Capture::default(), *self.progressed.insert(Instant::now())));
            }
            _ => return self.print(line),
        }
        self.output.push(line);
    }

    fn print(&mut self, bytes: &[u8]) {
        self.output.push(bytes);
        self.open.iter_mut().for_each(|(output, _)| output.push(bytes));
    }

    fn close(&mut self, verdict: Option<Verdict>) {
        let Some(((output, started), test)) = self.open.take().zip(self.tests.last_mut()) else { return };
        (test.verdict, test.seconds) = (verdict, started.elapsed().as_secs_f64());
        if self.kept_bytes < MOST_OUTPUT_BYTES {
            test.output = output.into_text().trim_matches('\n').to_owned();
            self.kept_bytes += test.output.len();
        }
        self.progressed = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
