//! Searches the whole of a program's output, as CTest sees it, for regular expressions.

use std::time::{Duration, Instant};

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

const MOST_BYTES: usize = 512 << 20;
/// CTest takes lines with these for messages to itself.
const TAGS: [[&str; 2]; 2] = [["<CTestDetails>", "</CTestDetails>"], ["<CTestLabel>", "</CTestLabel>"]];

/// In these expressions and in the text, each character stands for the byte with its number.
#[derive(Serialize, Deserialize)]
pub struct Patterns {
    pub at_end: Vec<String>,
    /// When one of these first matches, the program has `time_after_match` left.
    pub while_running: Vec<String>,
    pub time_after_match: Duration,
}

#[derive(Default)]
pub(crate) struct Search {
    at_end: Vec<Regex>,
    while_running: Vec<Regex>,
    text: String,
    /// Where the line begins that has yet to end.
    line_start: usize,
    /// How much of the text `while_running` has seen, and when it may look again.
    searched: (usize, Option<Instant>),
}

impl Search {
    pub fn new(patterns: &Patterns) -> Result<Self, regex_lite::Error> {
        let compile = |texts: &[String]| texts.iter().map(|text| Regex::new(text)).collect::<Result<_, _>>();
        let (at_end, while_running) = (compile(&patterns.at_end)?, compile(&patterns.while_running)?);
        Ok(Self { at_end, while_running, ..Self::default() })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if (self.at_end.is_empty() && self.while_running.is_empty()) || self.text.len() > MOST_BYTES {
            return;
        }
        for &byte in bytes {
            if matches!(byte, b'\n' | 0) {
                self.text.truncate(self.text.trim_end_matches('\r').len());
                self.end_line();
            } else {
                self.text.push(byte.into());
            }
        }
    }

    fn end_line(&mut self) {
        let line = &self.text[self.line_start..];
        if TAGS.iter().any(|[open, close]| line.split_once(open).is_some_and(|it| it.1.contains(close))) {
            self.text.truncate(self.line_start);
        } else {
            self.text.push('\n');
        }
        self.line_start = self.text.len();
    }

    /// Whether one of `while_running` has come to match. True only once.
    pub fn has_new_match(&mut self, is_last_chance: bool) -> bool {
        let (started, (seen, next)) = (Instant::now(), self.searched);
        if seen == self.line_start || (Some(started) < next && !is_last_chance) {
            return false;
        }
        let found = self.while_running.iter().any(|it| it.is_match(&self.text[..self.line_start]));
        // Each search starts from the top, so pauses keep it from slowing the program down.
        self.searched = (self.line_start, Some(started + 8 * started.elapsed()));
        self.while_running.retain(|_| !found);
        found
    }

    /// Those of `at_end` that match.
    pub fn finish(mut self) -> Result<Vec<String>, String> {
        if self.text.len() > MOST_BYTES {
            return Err(format!("cannot search more than {} MiB of output", MOST_BYTES >> 20));
        }
        if self.line_start < self.text.len() {
            self.end_line();
        }
        Ok(self.at_end.iter().filter(|it| it.is_match(&self.text)).map(Regex::to_string).collect())
    }
}
