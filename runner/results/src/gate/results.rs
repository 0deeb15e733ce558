//! What stops any run: failures, and results that are missing.

use super::objection::Place;
use super::{GatePolicy, Objection, Rule};
use crate::{CaseResult, Gap, Run, Status, Verdict};

pub(super) fn check<'r>(run: &'r Run, policy: &GatePolicy) -> Vec<Objection<'r>> {
    let mut found: Vec<_> = run.results.iter().filter_map(|result| judge(result, policy)).collect();
    let is_short = run.results.iter().any(|result| result.outcome.verdict == Verdict::NotRun);
    if (run.interrupted || run.seconds.is_none()) && !is_short {
        let fact = "the run was interrupted, or has not ended";
        found.push(Objection::new(Rule::Incomplete, Place::default(), fact, FINISH));
    }
    if run.results.is_empty() {
        found.push(Objection::new(
            Rule::Incomplete,
            Place::default(),
            "the run has no results",
            "run the matrix",
        ));
    }
    for Gap { target, required, cause } in run.gaps() {
        let place = Place { target: run.header.target(&target).map(|it| &*it.name), ..Place::default() };
        let fact = format!("{target} lacks {required} evidence: {}", first_line(&cause));
        let advice = format!("run it where it can execute, or lower `evidence` in [target.\"{target}\"]");
        found.push(Objection::new(Rule::Evidence, place, fact, advice));
    }
    found
}

const FINISH: &str = "finish the run with `run --resume`";

pub(super) fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn judge<'r>(result: &'r CaseResult, policy: &GatePolicy) -> Option<Objection<'r>> {
    let (cell, verdict) = (&result.cell, result.outcome.verdict);
    let has_flake_limit =
        || policy.requirements.iter().any(|it| it.max_flake_rate.is_some() && it.scope.covers(cell));
    let (rule, advice) = match (result.status(), verdict) {
        (Status::Passed, _) => return None,
        (Status::Incomplete, Verdict::NotRun) => (Rule::Incomplete, FINISH),
        (Status::Incomplete, _) => (Rule::Incomplete, "mend the machine, and run it again"),
        // That limit decides instead.
        (_, Verdict::Flaky) if !cell.canary && has_flake_limit() => return None,
        _ if cell.canary => (Rule::Failure, "find out why the canary does not do as its [[expect]] says"),
        (_, Verdict::Pass) => (Rule::Failure, "remove the [[expect]] that says it fails"),
        (_, Verdict::BuildError) => (Rule::Failure, "fix the build, or waive it with a reason"),
        _ => (Rule::Failure, "fix it (`gfxmatrix replay` reruns it), or waive it with a reason"),
    };
    Some(Objection::new(rule, cell, format!("{cell} gave {verdict}"), advice))
}
