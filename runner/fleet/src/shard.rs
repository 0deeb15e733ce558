//! Deals a plan's cells out to shards.

use std::collections::HashMap;
use std::sync::Arc;

use gfxmatrix_config::globs::Globs;
use gfxmatrix_config::suggest::advice;
use gfxmatrix_config::{Plan, Result, bail};
use gfxmatrix_engine::share::{Share, Whole, place};
use gfxmatrix_results::Shard;
use itertools::Itertools;

const MOST_SHARDS: usize = 10_000;

/// Reads `I/N`.
pub fn parse_shard(text: &str) -> Result<Shard, String> {
    let numbers = text.split('/').map(|number| number.trim().parse::<usize>().unwrap_or(0)).collect_tuple();
    let numbers = numbers.filter(|(index, count)| (1..=*count).contains(index) && *count <= MOST_SHARDS);
    let help = || format!("write I/N, such as 1/4, with I from 1 to N, and N up to {MOST_SHARDS}");
    numbers.map(|(index, count)| Shard { index, count, targets: Vec::new() }).ok_or_else(help)
}

/// Keeps one shard's cells. Its `targets` may be globs.
pub fn take_shard(plan: &mut Plan, mut shard: Shard) -> Result<Share> {
    shard.targets = targets_matching(plan, &shard.targets)?;
    let whole = Some(Arc::new(Whole::of(plan)));
    // In turn, so that each shard gets its part of every sweep and of every slow suite.
    let mut turns = HashMap::new();
    plan.retain(|_, planned| {
        let next = turns.len();
        let mut is_due =
            || *turns.entry(place(&planned.cell)).or_insert(next) % shard.count + 1 == shard.index;
        shard.covers(&planned.cell.target) && (planned.case.lists_tests() || is_due())
    });
    Ok(Share { shard: Some(shard), whole, ..Share::default() })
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
