//! Deals a plan's cells out to shards.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::sync::Arc;

use gfxmatrix_build::short_digest;
use gfxmatrix_config::{Globs, Plan, Result, TestId, Times, advice, bail};
use gfxmatrix_engine::share::{CaseKey, Share, Whole, place};
use gfxmatrix_results::{CaseResult, Run, Shard};
use itertools::Itertools;

const MOST_SHARDS: usize = 10_000;

/// Reads `I/N`.
pub fn parse_shard(text: &str) -> Result<Shard, String> {
    let numbers = text.split('/').map(|number| number.trim().parse::<usize>().unwrap_or(0)).collect_tuple();
    let numbers = numbers.filter(|(index, count)| (1..=*count).contains(index) && *count <= MOST_SHARDS);
    let help = || format!("write I/N, such as 1/4, with I from 1 to N, and N up to {MOST_SHARDS}");
    numbers.map(|(index, count)| Shard { index, count, ..Shard::default() }).ok_or_else(help)
}

/// Keeps one shard's cells. Its `targets` may be globs.
pub fn take_shard(plan: &mut Plan, mut shard: Shard) -> Result<Share> {
    shard.targets = targets_matching(plan, &shard.targets)?;
    let whole = Some(Arc::new(Whole::of(plan)));
    let balanced = Arc::new(balance(plan, &shard));
    shard.balance = (!balanced.is_empty()).then(|| short_digest(&balanced));
    // The rest go in turn, so that each shard gets its part of every sweep and of every slow suite.
    let mut turns = HashMap::new();
    plan.retain(|_, planned| {
        let (case, next) = ((place(&planned.cell), TestId::Whole), turns.len() % shard.count + 1);
        let known = balanced.get(&case).copied();
        let in_turn = || *turns.entry(case).or_insert(next);
        shard.covers(&planned.cell.target)
            && (planned.case.lists_tests() || known.unwrap_or_else(in_turn) == shard.index)
    });
    Ok(Share { shard: Some(shard), whole, balanced, ..Share::default() })
}

/// Of all that ran.
pub fn times_in(run: &Run) -> Times {
    let time = |CaseResult { cell, outcome, .. }: &CaseResult| {
        (place(cell), TestId::of(cell), (1000.0 * outcome.seconds / f64::from(outcome.runs)) as u64)
    };
    run.results.iter().filter(|result| result.outcome.runs > 0).map(time).collect()
}

/// Gives each case or test whose time is known, the longest first, to the shard that has least so far.
fn balance(plan: &Plan, shard: &Shard) -> BTreeMap<(CaseKey, TestId), usize> {
    let cells = plan.cells.iter().filter(|planned| shard.covers(&planned.cell.target));
    let (cases, mut times) =
        (HashMap::<_, _>::from_iter(cells.map(|it| (place(&it.cell), it))), BTreeMap::new());
    for (case, test, milliseconds) in &plan.times {
        let test = match cases.get(case) {
            Some(planned) if !planned.case.lists_tests() => TestId::Whole,
            Some(planned) if *test != TestId::Whole && plan.selects_test(planned, test) => test.clone(),
            _ => continue,
        };
        *times.entry((case.clone(), test)).or_insert(1) += u128::from(*milliseconds);
    }
    let mut loads = BinaryHeap::from_iter((1..=shard.count).map(|index| Reverse((0, index))));
    let give = |(piece, time)| {
        let Reverse((load, index)) = &mut *loads.peek_mut()?;
        *load += time;
        Some((piece, *index))
    };
    times.into_iter().sorted_by_key(|(_, time)| Reverse(*time)).filter_map(give).collect()
}

/// Names from the matrix, in its order.
pub(super) fn targets_matching(plan: &Plan, patterns: &[String]) -> Result<Vec<String>> {
    let names = || plan.matrix.targets.iter().map(|target| &target.name);
    if let Some(stray) =
        patterns.iter().find(|it| !names().any(|name| Globs::for_targets([it]).matches(name)))
    {
        bail!(Usage, "no target matches `{stray}`; {}", advice(stray, names()));
    }
    let globs = Globs::for_targets(patterns);
    Ok(names().filter(|name| !patterns.is_empty() && globs.matches(name)).cloned().collect())
}
