//! Narrows what the gate judges to some library versions.

use std::collections::HashSet;

use super::{GatePolicy, Glob, budgets};
use crate::{Cell, Run};

fn library_of(cell: &Cell) -> &str {
    cell.library.split('@').next().unwrap_or_default()
}

/// Keeps the versions that `patterns` match and their libraries' canaries, and drops the demands that concern
/// only other results. The error is a pattern that matches no version in the run.
pub fn keep_libraries<'p>(
    patterns: &'p [String],
    run: &mut Run,
    baseline: Option<&mut Run>,
    policy: &mut GatePolicy,
) -> Result<(), &'p str> {
    let globs = Vec::from_iter(patterns.iter().cloned().map(Glob::from));
    let picks = |glob: &Glob, it: &Cell| !it.canary && !it.library.is_empty() && glob.matches(&it.library);
    let cells = || run.results.iter().map(|result| &result.cell);
    if let Some(at) = globs.iter().position(|glob| !cells().any(|cell| picks(glob, cell))) {
        return Err(&patterns[at]);
    }
    let is_chosen = |cell: &Cell| globs.iter().any(|glob| picks(glob, cell));
    let chosen_in = |run: &Run| -> HashSet<String> {
        run.results.iter().filter(|it| is_chosen(&it.cell)).map(|it| library_of(&it.cell).into()).collect()
    };
    let libraries = chosen_in(run);
    let is_related = |cell: &Cell| libraries.contains(library_of(cell));
    let is_kept = |cell: &Cell| is_chosen(cell) || cell.canary && is_related(cell);

    // A name that matches nothing stays, and is refused as missing. False if no name is left.
    let narrow = |names: &mut Vec<Glob>, name: fn(&Cell) -> [&str; 2], is_ours: &dyn Fn(&Cell) -> bool| {
        let was_open = names.is_empty();
        names.retain(|glob| {
            let mut matching = cells().filter(|cell| name(cell).iter().any(|it| glob.matches(it))).peekable();
            matching.peek().is_none() || matching.any(is_ours)
        });
        was_open || !names.is_empty()
    };
    policy.requirements.retain_mut(|requirement| {
        let scope = &mut requirement.scope;
        narrow(&mut scope.suite, |cell| [&cell.suite; 2].map(|it| &**it), &is_related)
            && narrow(&mut scope.case, |cell| [&cell.case, cell.case_and_test().0], &is_related)
            && narrow(&mut scope.library, |cell| [&cell.library; 2].map(|it| &**it), &is_chosen)
    });
    let mut was_measured =
        Vec::from_iter(policy.budgets.iter().map(|it| budgets::is_measured(run, it))).into_iter();
    keep(run, patterns, is_kept);
    policy.budgets.retain(|budget| was_measured.next() == Some(false) || budgets::is_measured(run, budget));

    // A version that is new is held against those that the baseline has of its library.
    if let Some(baseline) = baseline {
        let known = chosen_in(baseline);
        keep(baseline, patterns, |it| is_kept(it) || is_related(it) && !known.contains(library_of(it)));
    }
    Ok(())
}

fn keep(Run { header, builds, results, .. }: &mut Run, patterns: &[String], is_kept: impl Fn(&Cell) -> bool) {
    results.retain(|result| is_kept(&result.cell));
    let names: HashSet<_> = results.iter().flat_map(|it| [&it.cell.library, &it.cell.target]).collect();
    builds.retain(|build| names.contains(&build.library));
    header.targets.retain(|target| names.contains(&target.name));
    // A run that was filtered to these very versions lacks nothing.
    header.selection.retain(|axis, given| axis != "library" || !patterns.iter().all(|it| given.contains(it)));
}
