//! Results as the page reads them: their stored fields, and the wording that the other reports use.

use std::collections::HashMap;
use std::path::Path;

use gfxmatrix_results::{Build, CaseResult, Evidence, Run, Status, Verdict};
use serde_json::{Value, json};

use super::attachments::Attachments;
use super::columns::Columns;
use crate::commands::CommandLine;
use crate::excerpts::{Builds, Excerpts};
use crate::sweeps::mark;
use crate::wording::{broken_expectation, is_known_failure, label_prefix, whereabouts};

const MOST_KERNELS: usize = 100;
const MOST_ERROR_CHARACTERS: usize = 16_000;

/// `extra` gives further fields for a result.
pub(super) fn table(
    run: &Run,
    folder: &Path,
    results: &[&CaseResult],
    extra: impl Fn(usize) -> Vec<(&'static str, Value)>,
) -> Value {
    let (attachments, builds) = (Attachments::gather(results, folder), Builds::of(run));
    let excerpts = Excerpts::gather(run, folder);
    let lacking: HashMap<_, _> = run.gaps().into_iter().map(|gap| (gap.target, gap.required)).collect();
    let mut columns = Columns::default();
    for (place, result) in results.iter().enumerate() {
        let CaseResult { cell, outcome, rate, .. } = result;
        let Value::Object(mut row) = json!(result) else { continue };
        let (rerun, replay) =
            (CommandLine::rerun(result, &run.header), CommandLine::replay(result, &run.header, folder));
        let build = builds.serving(cell);
        let note =
            |finding| json!({ "where": whereabouts(finding), "excerpt": excerpts.key(build, finding) });
        let wording = [
            ("standing", standing(result, lacking.get(&cell.target)).into()),
            (
                "label",
                format!("{}{}", if cell.canary { "" } else { label_prefix(result) }, outcome.verdict).into(),
            ),
            ("mark", mark(outcome.verdict).to_string().into()),
            ("broken", broken_expectation(result, &run.header).into()),
            ("expects", cell.expect.as_ref().map(ToString::to_string).into()),
            ("rate", rate.map(|rate| rate.to_string()).into()),
            // Every digit would make each value distinct.
            ("seconds", ((outcome.seconds * 1000.0).round() / 1000.0).into()),
            ("notes", outcome.findings.iter().map(note).collect()),
            ("build", build.and_then(|build| run.builds.element_offset(build)).into()),
            // The commands differ from row to row mostly in the case, so it stands apart.
            ("rerun", json!([rerun.before, rerun.after])),
            ("replay", replay.map(|replay| json!([replay.before, replay.after])).into()),
            ("case_option", rerun.case.into()),
        ];
        row.extend(wording.into_iter().chain(extra(place)).map(|(name, value)| (name.to_owned(), value)));
        if !attachments.has_room_for(&outcome.pictures) {
            row.insert("pictures".to_owned(), json!([]));
        }
        columns.push(row);
    }
    let mut table = columns.into_json();
    table["logs"] = json!(attachments.logs);
    table["excerpts"] = json!(excerpts.found);
    table["builds"] = run.builds.iter().map(build).collect();
    table
}

/// What a reader should make of a result. `lacking` is the evidence that its target falls short of.
fn standing(result: &CaseResult, lacking: Option<&Evidence>) -> &'static str {
    match (result.status(), result.outcome.verdict) {
        (Status::Failed, _) => "unexpected",
        (Status::Incomplete, _) => "unproved",
        (_, Verdict::Skip) => "idle",
        _ if is_known_failure(result) => "known",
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
