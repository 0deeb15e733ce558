//! What other runs add to the page: a comparison, the gate's answer, and each cell's history.

use std::collections::HashMap;
use std::path::Path;

use gfxmatrix_results::compare::{ChangeKind, Comparison};
use gfxmatrix_results::gate::Decision;
use gfxmatrix_results::trend::{Point, Trend};
use gfxmatrix_results::{CaseResult, CellName, Status};
use itertools::Itertools;
use serde_json::{Value, json};

use super::attachments::within;
use super::{Html, rows};
use crate::decisions::{comparison, comparison_page, gate};
use crate::page::{Page, Tone};

/// Enough for a month of nights, in a chart that is still small.
pub const RUNS_IN_CHARTS: usize = 30;
/// Keeps the page quick to open.
const MOST_POINTS: usize = 200_000;

impl Html<'_> {
    /// The newer side must be of this page's run. `old_folder` holds the run of the older side.
    pub fn with_comparison(mut self, comparison: &Comparison, old_folder: &Path) -> Self {
        let changed = comparison.changes.iter().filter(|change| change.kind != ChangeKind::Same);
        let is_one_run = std::ptr::eq(comparison.old.run, self.run);
        let row = |result: &CaseResult| self.run.results.element_offset(result);
        let mut older = Vec::new();
        let changes = changed.map(|change| {
            let old = change.old.and_then(|old| {
                older.push(old);
                if is_one_run { row(old) } else { Some(older.len() - 1) }
            });
            let new = change.new.and_then(row);
            self.changes.extend(new.map(|new| (new, change.kind)));
            json!([change.kind, old, new])
        });
        let changes: Value = changes.collect();
        let (verdict, reaches) = (comparison::verdict(comparison), comparison::reaches(comparison));
        self.decisions.heading(format!("From {} to {}", comparison.old.name, comparison.new.name));
        self.decisions.paragraph(comparison.status().into(), &verdict);
        reaches.iter().for_each(|sentence| self.decisions.paragraph(Tone::Strong, sentence));
        comparison::add_changes(
            &mut self.decisions,
            comparison,
            ChangeKind::Regression,
            comparison::MOST_ROWS,
        );
        self.data["comparison"] = json!({
            "status": comparison.status(),
            "verdict": verdict,
            "reaches": reaches,
            "names": [comparison.old.name, comparison.new.name],
        });
        self.data["comparison"]["changes"] = changes;
        self.data["comparison"]["baseline"] =
            json!((!is_one_run).then(|| rows::table(comparison.old.run, old_folder, &older, |_| Vec::new())));
        self.pages.push(("comparison", comparison_page(comparison)));
        self
    }

    /// The page opens on its comparison, and not on its overview.
    pub fn led_by_comparison(mut self, comparison: &Comparison) -> Self {
        self.data["start"] = "compare".into();
        self.headline = comparison::verdict(comparison);
        self
    }

    pub fn with_gate(mut self, decision: &Decision) -> Self {
        // A failed run says itself why it is refused. Any other would look fit to ship.
        let leads = !decision.passed && self.run.status() != Status::Failed;
        let verdict = gate::verdict(decision);
        let refusals =
            decision.refusals.iter().map(|it| json!([it.rule, it.summary, it.advice])).collect_vec();
        self.data["gate"] =
            json!({ "status": decision.status(), "verdict": verdict, "leads": leads, "refusals": refusals });
        let (mut remarks, mut plain) = (Page::default(), Page::default());
        gate::add_remarks(&mut remarks, decision);
        self.pages.push(("gate", remarks));
        plain.heading("The gate");
        plain.paragraph(decision.status().into(), &verdict);
        gate::add_reasons(&mut plain, decision);
        self.decisions.0.splice(..0, plain.0);
        if leads {
            self.headline = verdict;
        }
        self
    }

    /// The charts show the end of each trend, and the words tell all of it. If not all fit, cells that have
    /// failed come first.
    pub fn with_history(mut self, trends: &[Trend]) -> Self {
        let by_cell: HashMap<_, _> = trends.iter().map(|trend| (&trend.cell, trend)).collect();
        let results = &self.run.results;
        let found = results.iter().enumerate();
        let found =
            found.filter_map(|(row, result)| Some((row, *by_cell.get(&CellName::from(&result.cell))?)));
        let found =
            found.sorted_by_key(|(row, trend)| (results[*row].expected, trend.first_failure().is_none()));
        let wanted = found.len();
        let shown = within(MOST_POINTS, found, |(_, trend)| charted(trend).len()).collect_vec();

        let named =
            shown.iter().flat_map(|(_, trend)| landmarks(trend).into_iter().flatten().chain(charted(trend)));
        let occasions = named.map(occasion).unique().collect_vec();
        let places: HashMap<_, _> = occasions.iter().copied().zip(0_usize..).collect();
        let point = |point: &Point, model: Option<&std::sync::Arc<str>>| {
            let Point { verdict, expected, evidence, runs, failures, instructions, .. } = point;
            // Times from different models of GPU do not make a line.
            let time = point.gpu_seconds.filter(|_| point.device_model.as_ref() == model);
            json!([places[&occasion(point)], verdict, expected, evidence, runs, failures, instructions, time])
        };
        let entry = |(_, trend): &(_, &Trend)| {
            let model = trend.points.iter().rev().find_map(|point| point.device_model.as_ref());
            let [first, since, passed] = landmarks(trend).map(|it| it.map(|point| places[&occasion(point)]));
            let rate = trend
                .rate()
                .filter(|_| trend.points.iter().any(|it| it.failures < it.runs && it.failures > 0));
            json!({
                "direction": trend.direction(),
                "first_failure": first,
                "failing_since": since,
                "last_pass": passed,
                "runs": trend.points.len(),
                "failed_runs": trend.points.iter().filter(|point| point.is_failure()).count(),
                "rate": rate.map(|rate| rate.to_string()),
                "model": model,
                "points": charted(trend).iter().map(|it| point(it, model)).collect::<Value>(),
            })
        };
        self.data["history"] = json!({ "runs": occasions, "left_out": wanted - shown.len() });
        self.data["history"]["trends"] = shown.iter().map(entry).collect();
        self.trend_places = shown.iter().map(|(row, _)| *row).zip(0..).collect();
        self
    }
}

fn charted(trend: &Trend) -> &[Point] {
    &trend.points[trend.points.len().saturating_sub(RUNS_IN_CHARTS)..]
}

fn landmarks(trend: &Trend) -> [Option<&Point>; 3] {
    [trend.first_failure(), trend.failing_since(), trend.last_pass()]
}

fn occasion(point: &Point) -> (&str, Option<&str>) {
    (&point.started, point.revision.as_deref())
}
