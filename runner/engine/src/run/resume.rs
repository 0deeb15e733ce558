//! What is left of a run that was cut short, and whether it may go on.

use gfxmatrix_build::Builder;
use gfxmatrix_config::{Plan, Result};
use gfxmatrix_results::{Cell, Header};
use itertools::Itertools;

use crate::changes::{self, stored};
use crate::ledger::Ledger;
use crate::origin;
use crate::share::{Share, key};

pub(super) fn keep_the_rest(plan: &mut Plan, share: &mut Share, ledger: &Ledger) {
    for (number, cell) in plan.cells().enumerate().filter(|(number, _)| !ledger.is_done(*number)) {
        let (done, unfinished) = (ledger.done_tests(number), ledger.unfinished(number));
        share.done.extend((!done.is_empty()).then(|| (key(cell), done)));
        share.unfinished.extend((!unfinished.is_empty()).then(|| (key(cell), unfinished)));
    }
    share.is_caught = ledger.header.policy.hunt.until_failure && ledger.has_failure;
    plan.retain(|number, _| !ledger.is_done(number));
}

pub(super) fn require_same_plan(plan: &Plan, builder: &Builder, ledger: &Ledger, now: &Header) -> Result<()> {
    let in_sources = || origin::change(plan, builder, &ledger.folder, &ledger.builds);
    let change = change_since(plan, ledger, now).map_or_else(in_sources, |it| Ok(Some(it)))?;
    change.map_or(Ok(()), |it| Err(changes::refusal(&ledger.folder, &it)))
}

fn change_since(plan: &Plan, ledger: &Ledger, now: &Header) -> Option<String> {
    let then = &ledger.header;
    let differences = [
        (!then.merged.is_empty(), "that run was merged from others"),
        (stored(&then.selection) != stored(&now.selection), "the selection differs"),
        (then.shard != now.shard, "the shard differs"),
        (then.rerun_of != now.rerun_of, "--failed differs"),
        (then.bundle != now.bundle, "the bundle differs"),
        (stored(&then.toolchains) != stored(&now.toolchains), "a compiler or its flags differ"),
        (then.targets != now.targets, "the targets, or the evidence that they require, differ"),
        (then.sources.files != now.sources.files, "the files that it reads differ"),
    ];
    let in_header = || differences.into_iter().find_map(|(differs, text)| differs.then(|| text.to_owned()));
    let is_same = |old: &&Cell, new: &&Cell| old == new || stored(old) == stored(new);
    let mut pairs = ledger.planned().zip_longest(plan.cells());
    let other = pairs.find(|pair| pair.as_ref().both().is_none_or(|(old, new)| !is_same(old, new)));
    let in_cells = || Some(format!("the cells or their devices differ, from {} on", other?.into_left()));
    changes::between_headers(then, now).or_else(in_header).or_else(in_cells)
}
