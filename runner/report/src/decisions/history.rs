//! Cells over many runs: when each first failed, how often it fails, and where it is heading.

use gfxmatrix_results::Verdict;
use gfxmatrix_results::trend::{Direction, Point, Trend};
use itertools::Itertools;

use super::{short_table, time};
use crate::page::{Page, Span, Tone};
use crate::wording::count;

const MOST_ROWS: usize = 100;
const MOST_MARKS: usize = 30;
/// With no more cells than this, each is shown run by run.
const MOST_DETAILED: usize = 3;

/// `runs` says when each run started, oldest first, and `older` how many before those were left out.
/// Unless `all`, only troubled cells are listed.
pub fn history_page(runs: &[String], older: usize, trends: &[Trend], all: bool) -> Page {
    let mut page = Page::default();
    let Some((first, last)) = runs.first().zip(runs.last()) else {
        page.paragraph(Tone::Plain, "The history holds no runs.");
        return page;
    };
    page.paragraph(
        Tone::Plain,
        format!("{} in {}, from {first} to {last}.", count(trends.len(), "cell"), count(runs.len(), "run")),
    );
    if older > 0 {
        let runs = count(older, "older run");
        page.paragraph(Tone::Doubtful, format!("Left out: {runs}, in which a cell may have failed earlier."));
    }
    let is_troubled = |trend: &&Trend| match trend.canary {
        true => trend.points.iter().any(|point| !point.expected),
        false => trend.first_failure().is_some(),
    };
    let shown: Vec<_> = trends.iter().filter(|trend| all || is_troubled(trend)).collect();
    let rows = shown.iter().sorted_by_cached_key(|trend| {
        (trend.canary, trend.failing_since().is_none(), trend.first_failure().is_none())
    });
    let header = ["Cell", "Latest runs", "Trend", "First failed", "Failing since", "Failed attempts"];
    short_table(&mut page, &header, rows.map(|trend| row(trend)), MOST_ROWS);
    if !shown.is_empty() {
        page.paragraph(
            Tone::Plain,
            "Oldest first: . pass, F failure, ~ flaky, B build error, - did not run.",
        );
    }
    if shown.len() < trends.len() {
        let quiet = count(trends.len() - shown.len(), "cell");
        page.paragraph(
            Tone::Good,
            format!("{quiet} never failed, canaries apart. Select a cell to see it run by run."),
        );
    }
    if shown.len() <= MOST_DETAILED {
        shown.iter().for_each(|trend| add_details(&mut page, trend));
    }
    page
}

fn mark(point: &Point) -> char {
    match point.verdict {
        Verdict::Pass => '.',
        Verdict::Flaky => '~',
        Verdict::BuildError => 'B',
        _ if point.is_failure() => 'F',
        _ => '-',
    }
}

fn revision(point: &Point) -> Option<&str> {
    point.revision.as_deref().map(|revision| revision.get(..12).unwrap_or(revision))
}

fn moment(point: &Point) -> String {
    revision(point).map_or(point.started.to_string(), |revision| format!("{} ({revision})", point.started))
}

fn row(trend: &Trend) -> Vec<Span> {
    let (direction, (failures, runs)) = (trend.direction(), trend.attempts());
    let tone = match direction {
        _ if trend.canary => Tone::Plain,
        Direction::Failing | Direction::Broke | Direction::Worsening => Tone::Bad,
        Direction::Flaky | Direction::Improving => Tone::Doubtful,
        Direction::Passing | Direction::Fixed => Tone::Good,
        Direction::NeverRan => Tone::Plain,
    };
    let rate = trend.rate().map(|rate| format!(": {rate}")).unwrap_or_default();
    vec![
        (&trend.cell).into(),
        String::from_iter(trend.points.iter().tail(MOST_MARKS).map(mark)).into(),
        Span(tone, format!("{direction}{}", if trend.canary { " (canary)" } else { "" })),
        trend.first_failure().map_or("never".to_owned(), moment).into(),
        match trend.failing_since() {
            None => "-".into(),
            since if since == trend.first_failure() => "then".into(),
            Some(since) => moment(since).into(),
        },
        if runs == 0 { "-".into() } else { format!("{failures} of {runs}{rate}").into() },
    ]
}

fn add_details(page: &mut Page, trend: &Trend) {
    page.heading(trend.cell.to_string());
    if let Some(since) = trend.failing_since() {
        let before = trend.last_pass().map(|point| format!(" It last passed on {}.", moment(point)));
        page.paragraph(
            Tone::Plain,
            format!("It has failed in every run since {}.{}", moment(since), before.unwrap_or_default()),
        );
    }
    let rows = trend.points.iter().rev().map(|point| {
        let gpu_time = point.gpu_seconds.zip(point.device_model.as_ref());
        vec![
            (&point.started).into(),
            revision(point).unwrap_or("-").into(),
            Span(if point.expected { Tone::Plain } else { Tone::Bad }, point.verdict.to_string()),
            point.evidence.into(),
            format!("{} of {}", point.failures, point.runs).into(),
            point.instructions.map_or("-".into(), Span::from),
            gpu_time.map_or("-".into(), |(seconds, model)| format!("{} on {model}", time(seconds)).into()),
            (&point.folder).into(),
        ]
    });
    let header = ["Started", "Revision", "Verdict", "Evidence", "Failed", "Instructions", "GPU time", "Run"];
    short_table(page, &header, rows, MOST_MARKS);
}
