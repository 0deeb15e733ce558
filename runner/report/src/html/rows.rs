//! Results as the page reads them: their stored fields, and the wording that the other reports use.

use std::collections::HashMap;
use std::path::Path;

use gfxmatrix_results::{Build, CaseResult, DeviceUse, Evidence, Run, Status, Timing, Verdict};
use serde::Serialize;
use serde_json::{Value, json};

use super::attachments::Attachments;
use super::columns::Columns;
use crate::commands::CommandLine;
use crate::excerpts::{Builds, Excerpts};
use crate::hardware;
use crate::sweeps::mark;
use crate::wording::{broken_expectation, is_known_failure, label_prefix, whereabouts};

const MOST_KERNELS: usize = 100;
const MOST_ERROR_CHARACTERS: usize = 16_000;

type Fields = Vec<(&'static str, Value)>;

#[derive(Serialize)]
pub(super) struct Table {
    #[serde(flatten)]
    columns: Columns,
    logs: Value,
    excerpts: Value,
    builds: Value,
}

/// `extra` gives further fields for a result.
pub(super) fn table(
    run: &Run,
    folder: &Path,
    results: &[&CaseResult],
    extra: impl Fn(usize) -> Fields,
) -> Table {
    let (attachments, builds) = (Attachments::gather(results, folder), Builds::of(run));
    let excerpts = Excerpts::gather(run, folder);
    let lacking: HashMap<_, _> = run.gaps().into_iter().map(|gap| (gap.target, gap.required)).collect();
    let mut columns = Columns::default();
    for (place, result) in results.iter().enumerate() {
        let CaseResult { cell, outcome, .. } = result;
        let build = builds.serving(cell);
        let note =
            |finding| json!({ "where": whereabouts(finding), "excerpt": excerpts.key(build, finding) });
        let pictures = if attachments.has_room_for(&outcome.pictures) { &outcome.pictures[..] } else { &[] };
        let context = [
            ("standing", standing(result, lacking.get(&cell.target)).into()),
            ("broken", broken_expectation(result, &run.header).into()),
            ("notes", outcome.findings.iter().map(note).collect()),
            ("pictures", (!outcome.pictures.is_empty()).then(|| json!(pictures)).into()),
            ("build", build.and_then(|build| run.builds.element_offset(build)).into()),
        ];
        let own = stored(result).into_iter().chain(wording(result)).chain(commands(result, run, folder));
        columns.push(own.chain(context).chain(extra(place)));
    }
    let builds = run.builds.iter().map(build).collect();
    Table { columns, logs: json!(attachments.logs), excerpts: json!(excerpts.found), builds }
}

fn stored(CaseResult { cell, outcome, .. }: &CaseResult) -> Fields {
    macro_rules! fields {
        ($($owner:ident: $($name:ident)*;)*) => { vec![$($((stringify!($name), json!($owner.$name)),)*)*] };
    }
    fields! {
        cell: suite case target library toolchain device canary parameters sweep expect;
        outcome: verdict evidence runs failures message seed instructions findings attempts log kept;
    }
}

fn wording(result: &CaseResult) -> Fields {
    let CaseResult { cell, outcome, rate, .. } = result;
    let prefix = if cell.canary && result.expected { "" } else { label_prefix(result) };
    let time = |used: &DeviceUse| {
        let Timing { mean, count, .. } = used.time?;
        Some(format!("{:.1} µs on {}, the mean of {count}", mean * 1e6, used.device))
    };
    vec![
        ("label", format!("{prefix}{}", outcome.verdict).into()),
        ("mark", mark(outcome.verdict).to_string().into()),
        ("expects", cell.expect.as_ref().map(ToString::to_string).into()),
        ("rate", rate.map(|rate| rate.to_string()).into()),
        // Every digit would make each value distinct.
        ("seconds", ((outcome.seconds * 1000.0).round() / 1000.0).into()),
        ("remarks", json!(outcome.notes)),
        ("gpus", hardware::device_lines(result).into()),
        ("gpu_times", outcome.devices.iter().filter_map(time).collect()),
        ("second_opinion", hardware::second_opinion(result).into()),
    ]
}

/// They differ from row to row mostly in the case, so that stands apart.
fn commands(result: &CaseResult, run: &Run, folder: &Path) -> Fields {
    let rerun = CommandLine::rerun(result, &run.header);
    let replay = CommandLine::replay(result, &run.header, folder);
    vec![
        ("rerun", json!([rerun.before, rerun.after])),
        ("replay", replay.map(|replay| json!([replay.before, replay.after])).into()),
        ("case_option", rerun.case.into()),
    ]
}

/// What a reader should make of a result. `lacking` is the evidence that its target falls short of.
fn standing(result: &CaseResult, lacking: Option<&Evidence>) -> &'static str {
    match (result.status(), result.outcome.verdict) {
        (Status::Failed, _) => "unexpected",
        (Status::Incomplete, _) => "unproved",
        (_, Verdict::Skip) => "idle",
        _ if is_known_failure(result) => "known",
        _ if result.is_inspection() => "passed",
        _ if lacking.is_some_and(|required| result.outcome.evidence < *required) => "unproved",
        (_, Verdict::Pass) => "passed",
        _ => "idle",
    }
}

fn build(build: &Build) -> Value {
    json!({
        "error": build.error.as_ref().map(|error| error.chars().take(MOST_ERROR_CHARACTERS).collect::<String>()),
        "kernels": build.kernels[..build.kernels.len().min(MOST_KERNELS)],
        "kernel_count": build.kernels.len(),
    })
}
