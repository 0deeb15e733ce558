//! The cases that took longest.

use gfxmatrix_results::{CaseResult, Run};
use itertools::Itertools;

use crate::page::Page;

const MOST_LISTED: usize = 5;
/// Nobody waits for a quicker one.
const LEAST_SECONDS: f64 = 2.0;

pub(crate) fn add(page: &mut Page, run: &Run) {
    // In a hunt, every case takes whatever time it is given.
    let is_slow = |it: &&CaseResult| it.outcome.seconds >= LEAST_SECONDS && run.header.policy.hunt.is_off();
    let slow = run.results.iter().filter(is_slow);
    let slowest =
        slow.k_largest_by(MOST_LISTED, |one, other| one.outcome.seconds.total_cmp(&other.outcome.seconds));
    let line = |CaseResult { cell, outcome, .. }: &CaseResult| {
        let attempts =
            if outcome.runs > 1 { format!(", for {} attempts", outcome.runs) } else { String::new() };
        format!("{:6.1} s  {cell}{attempts}", outcome.seconds)
    };
    if slowest.len() > 0 && run.results.len() > 1 {
        page.heading("Slowest cases, by the host's clock");
        page.verbatim(slowest.map(line).collect());
    }
}
