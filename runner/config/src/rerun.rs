//! The plan for running again what went wrong in an earlier run.

use std::collections::BTreeSet;

use gfxmatrix_results::{CaseResult, DeviceKind, Run};
use itertools::Itertools;

use crate::selection::coordinates;
use crate::{Matrix, Plan, Planned, Profile, Result, TestId, bail};

/// Holds those results of `run`, which lies in `folder`, that `flags` select and that were not as expected.
/// Unless they choose a device, each goes back to the kind of device that it failed on.
pub fn plan_rerun<'m>(matrix: &'m Matrix, run: &Run, folder: String, flags: &Profile) -> Result<Plan<'m>> {
    let (selection, device, scope) = (&flags.selection, flags.device, flags.selection.scope());
    let is_due = |it: &&CaseResult| {
        let is_selected = scope.covers(&it.cell)
            || it.cell.parent.is_none() && scope.covers_case(coordinates(&it.cell), holds_tests(matrix, it));
        is_selected && (!it.expected || it.outcome.unfinished.is_some())
    };
    // A matrix that names no toolchain has one that is called after this machine's compiler.
    let is_alone = matrix.toolchains.len() == 1 && run.header.toolchains.len() == 1;
    let mut failed = run.results.iter().filter(is_due).into_group_map_by(|CaseResult { cell, .. }| {
        let toolchain = if is_alone { &matrix.toolchains[0].name } else { &cell.toolchain };
        [&*cell.suite, cell.case_and_test().0, &cell.target, &cell.library, toolchain].map(str::to_owned)
    });
    if failed.is_empty() {
        bail!(Usage, "no selected result in {folder} was unexpected, so there is nothing to run again");
    }
    // A canary that was asked for by name must be so again.
    let mut asked = run.header.selection.clone();
    asked.retain(|axis, _| axis == "library");
    let mut plan = Plan::new(matrix, &selection.clone().or(&asked), device.unwrap_or_default())?;

    let is_on_gpu = |result: &CaseResult| device.is_none() && result.cell.device == DeviceKind::Hardware;
    let needs_gpus = failed.values().flatten().any(|it| is_on_gpu(it));
    let place = |planned: &Planned| coordinates(&planned.cell).map(str::to_owned);
    let mut cells = Vec::new();
    for planned in &plan.cells {
        let results = failed.get(&place(planned)).into_iter().flatten();
        let (on_gpu, others): (Vec<&CaseResult>, Vec<_>) = results.partition(|it| is_on_gpu(it));
        let may_move = device.is_some() || !needs_gpus && others.iter().all(|it| it.outcome.runs == 0);
        let places = [
            (others, planned.cell.device, planned.wants_gpu && may_move),
            (on_gpu, DeviceKind::Hardware, true),
        ];
        for (results, device, wants_gpu) in places.into_iter().filter(|it| !it.0.is_empty()) {
            let tests: BTreeSet<_> = results.iter().map(|it| TestId::of(&it.cell)).collect();
            let tests = if tests.contains(&TestId::Whole) { BTreeSet::new() } else { tests };
            cells.push(Planned { tests, ..planned.on(device, wants_gpu) });
        }
    }
    cells.iter().for_each(|planned| _ = failed.remove(&place(planned)));
    if let Some((_, lost)) = failed.iter().min_by_key(|it| it.0) {
        let help = "leave it out with a selection, or run the whole matrix";
        bail!(Usage, "{} failed in {folder}, but is not in today's plan\nhelp: {help}", lost[0].cell);
    }
    (plan.cells, plan.rerun_of) = (cells, Some(folder));
    plan.is_promised_gpus |= needs_gpus;
    plan.retain(|_, _| true);
    Ok(plan)
}

fn holds_tests(matrix: &Matrix, CaseResult { cell, .. }: &CaseResult) -> bool {
    let mut cases = matrix.suites.iter().filter(|suite| suite.name == cell.suite).flat_map(|it| &it.cases);
    cases.any(|case| case.name == cell.case && case.holds_tests())
}
