//! What a run has lost since its baseline.

use std::collections::HashSet;

use super::{Glob, Objection, Rule, Scope};
use crate::compare::{Change, ChangeKind, Comparison};
use crate::{Cell, Header, Verdict};

pub(super) fn check<'r>(comparison: &Comparison<'r>) -> Vec<Objection<'r>> {
    let (run, changes) = (comparison.new.run, &comparison.changes);
    let paired =
        || changes.iter().filter_map(|change| Some(&change.old.filter(|_| change.new.is_some())?.cell));
    let name = |cell: &'r Cell| [&cell.suite, &cell.case, &cell.target, &cell.library, &cell.toolchain];
    let present: HashSet<_> = paired().map(name).collect();
    let succeeded: HashSet<_> = paired().map(|cell| (&cell.library, &cell.toolchain)).collect();
    let selected = selection(&run.header);
    let in_any_version = Scope { library: Vec::new(), toolchain: Vec::new(), ..selected.clone() };
    // A filter or a shard is refused in one line, not once for each cell that it leaves out.
    let is_due = |cell: &'r Cell| {
        let scope =
            if succeeded.contains(&(&cell.library, &cell.toolchain)) { &in_any_version } else { &selected };
        run.header.shard.is_none() && run.header.rerun_of.is_none() && scope.covers(cell)
    };

    let judge = |change: &Change<'r>| {
        let (old, cell) = (change.old?, change.cell());
        let (then, was) = (old.outcome.verdict, old.outcome.evidence);
        let weaker = |now: &str| {
            let fact = format!("{cell} had {was} evidence in the baseline, and {now}");
            Objection::new(
                Rule::Evidence,
                cell,
                fact,
                "run it where the baseline ran, or waive that with a reason",
            )
        };
        let Some(new) = change.new else {
            return match present.contains(&name(cell)) {
                true => Some(weaker("no longer has")),
                false => is_due(cell).then(|| {
                    let fact = format!("{cell} is in the baseline, but not in this run");
                    Objection::new(Rule::Vanished, cell, fact, "put it back, or waive that with a reason")
                }),
            };
        };
        let now = new.outcome.verdict;
        match change.kind {
            ChangeKind::Unknown => None,
            _ if now == Verdict::Skip && then != Verdict::Skip => {
                let fact = format!("{cell} turned from {then} to skip");
                Some(Objection::new(
                    Rule::Skipped,
                    cell,
                    fact,
                    "make it run again, or waive that with a reason",
                ))
            }
            ChangeKind::Stopped => Some(weaker(&format!("now is {now}"))),
            // A failure is refused as such.
            _ if new.outcome.evidence < was && then != Verdict::Skip && new.expected => {
                Some(weaker(&format!("now has {}", new.outcome.evidence)))
            }
            _ => None,
        }
    };
    changes.iter().filter_map(judge).collect()
}

fn selection(header: &Header) -> Scope {
    let globs =
        |axis: &str| header.selection.get(axis).into_iter().flatten().cloned().map(Glob::from).collect();
    let [suite, case, target, library, toolchain] =
        ["suite", "case", "target", "library", "toolchain"].map(globs);
    Scope { suite, case, target, library, toolchain }
}
