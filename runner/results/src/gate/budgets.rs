//! Limits on time, registers and spills.

use std::collections::HashSet;
use std::time::Duration;

use super::objection::Subject;
use super::{Budget, Glob, Objection, Rule};
use crate::compare::timings;
use crate::{CaseResult, Run};

/// One figure, held against its limit. The text is `None` if it keeps to it.
type Reading<'r> = (Subject<'r>, Option<String>);

/// For each kind of limit that the budget sets.
fn readings<'r>(run: &'r Run, budget: &Budget) -> impl Iterator<Item = (&'static str, Vec<Reading<'r>>)> {
    let limits = [
        ("kernel's resources", (!budget.resources.is_empty()).then(|| resources(run, budget))),
        ("case's time", budget.seconds.map(|most| wall_times(run, budget, most))),
        ("GPU time", budget.gpu_seconds.map(|most| gpu_times(run, budget, most))),
        ("duration", budget.run_seconds.map(|most| Vec::from_iter(duration(run, most)))),
    ];
    limits.into_iter().filter_map(|(what, readings)| Some((what, readings?)))
}

pub(super) fn is_measured(run: &Run, budget: &Budget) -> bool {
    readings(run, budget).any(|(_, readings)| !readings.is_empty())
}

pub(super) fn check<'r>(run: &'r Run, budget: &Budget) -> Vec<Objection<'r>> {
    let (mut found, origin) = (Vec::new(), &budget.origin);
    for (what, readings) in readings(run, budget) {
        // A budget with a misspelt name would otherwise hold for ever. A filter may leave one out.
        if readings.is_empty() && run.header.is_whole() {
            let fact = format!("the run measured no {what} that the budget at {origin} covers");
            found.push(Objection::new(
                Rule::Budget,
                Subject::default(),
                fact,
                "run what it names, or correct it",
            ));
        }
        let advice = format!("bring the {what} down, or raise the budget at {origin}");
        let over = readings.into_iter().filter_map(|(place, fact)| Some((place, fact?)));
        found.extend(over.map(|(place, fact)| Objection::new(Rule::Budget, place, fact, &advice)));
    }
    found
}

fn resources<'r>(run: &'r Run, budget: &Budget) -> Vec<Reading<'r>> {
    let cells = run.results.iter().map(|result| &result.cell).filter(|cell| !cell.canary);
    let shipped: HashSet<_> = cells.map(|cell| (&cell.suite, &cell.library)).collect();
    let mut readings = Vec::new();
    for build in run
        .builds
        .iter()
        .filter(|it| budget.scope.covers_build(it) && shipped.contains(&(&it.suite, &it.library)))
    {
        let subject = if build.library.is_empty() { &build.suite } else { &build.library };
        for kernel in build.kernels.iter().filter(|kernel| Glob::any(&budget.kernel, &kernel.name)) {
            readings.extend(budget.resources.iter().map(|(resource, most)| {
                let (used, name, target) = (resource.of(kernel), &kernel.name, &build.target);
                let fact = || {
                    format!(
                        "kernel {name} of {subject} on {target} has {used} {resource}, and may have {most}"
                    )
                };
                (build.into(), (u64::from(used) > *most).then(fact))
            }));
        }
    }
    readings
}

fn covered<'r>(run: &'r Run, budget: &Budget) -> impl Iterator<Item = &'r CaseResult> {
    run.results
        .iter()
        .filter(|result| !result.cell.canary && result.outcome.runs > 0 && budget.scope.covers(&result.cell))
}

fn excess(what: impl Fn() -> String, seconds: f64, most: f64) -> Option<String> {
    let show = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    (seconds > most)
        .then(|| format!("{} took {:.1?}, and may take {:.1?}", what(), show(seconds), show(most)))
}

fn wall_times<'r>(run: &'r Run, budget: &Budget, most: f64) -> Vec<Reading<'r>> {
    let read = |CaseResult { cell, outcome, .. }: &'r _| {
        (
            cell.into(),
            excess(|| format!("an attempt at {cell}"), outcome.seconds / f64::from(outcome.runs), most),
        )
    };
    covered(run, budget).map(read).collect()
}

fn gpu_times<'r>(run: &'r Run, budget: &Budget, most: f64) -> Vec<Reading<'r>> {
    let mut readings = Vec::new();
    for result in covered(run, budget) {
        let times = timings(result).into_iter().filter(|((_, kernel), _)| Glob::any(&budget.kernel, kernel));
        readings.extend(times.map(|((model, kernel), time)| {
            let what = || format!("on {model}, kernel {kernel} of {}", result.cell);
            ((&result.cell).into(), excess(what, time.mean, most))
        }));
    }
    readings
}

fn duration(run: &Run, most: f64) -> Option<Reading<'static>> {
    Some((Subject::default(), excess(|| "the run".to_owned(), run.seconds?, most)))
}
