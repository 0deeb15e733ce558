//! Holds the runs against their plan: each cell must be in exactly one of them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{DeviceChoice, Drivers, Plan, Result, Selection, bail, coordinates};
use gfxmatrix_engine::changes;
use gfxmatrix_engine::share::{Whole, WholeCase, place};
use gfxmatrix_results::{CaseResult, Cell, DeviceKind, Header, Shard};
use itertools::{Itertools, iproduct};

use super::Input;

type Found<'a> = (&'a Input, &'a CaseResult);

/// A result of the merged run. The error is the cause of a gap.
pub(super) type Row<'a> = (&'a Cell, Result<Found<'a>, String>);

pub fn whole_plan(inputs: &[Input], joined: &Header, matrix: Option<&Path>, kinds: Drivers) -> Result<Whole> {
    let is_shard = |it: &Input| it.run.header.shard.is_some() && it.run.header.selection == joined.selection;
    let stored = (matrix.is_none() && inputs.iter().all(is_shard)).then(|| stored_plan(inputs)).flatten();
    let matrix = matrix.unwrap_or(joined.sources.matrix.as_ref());
    stored.map_or_else(|| plan_anew(inputs, joined, matrix, kinds), Ok)
}

/// `--device hardware` leaves canaries out, so each target is held to the plan of the shards that took it.
fn stored_plan(inputs: &[Input]) -> Option<Whole> {
    let shards = inputs.iter().filter_map(|input| Some((input.run.header.shard.as_ref()?, &input.folder)));
    let read = |(shard, folder): (_, &PathBuf)| Some((shard, Whole::read(folder)?));
    let plans: Vec<(&Shard, _)> =
        shards.unique_by(|(shard, _)| &shard.targets).map(read).collect::<Option<_>>()?;
    let cells = plans.iter().flat_map(|(shard, whole)| whole.cases.iter().map(move |it| (shard, &it.cell)));
    let taken: HashSet<_> =
        cells.filter(|(shard, it)| shard.covers(&it.target)).map(|it| place(it.1)).collect();
    let (shards, plans): (Vec<_>, Vec<_>) = plans.into_iter().unzip();
    let mut whole = plans.into_iter().max_by_key(|whole| whole.cases.len())?;
    whole.cases.retain(|WholeCase { cell, .. }| {
        taken.contains(&place(cell)) || !shards.iter().any(|it| it.covers(&cell.target))
    });
    Some(whole)
}

fn plan_anew(inputs: &[Input], joined: &Header, path: &Path, drivers: Drivers) -> Result<Whole> {
    let mut matrix = load_matrix(path, drivers)?;
    // This machine may have another compiler than the runs had, or none.
    if let ([ours], [theirs]) = (&mut matrix.toolchains[..], &joined.toolchains[..]) {
        ours.name.clone_from(&theirs.name);
    }
    let selection = Selection::stored(&joined.selection);
    let mut whole = Whole::of(&Plan::new(&matrix, &selection, DeviceChoice::Auto)?);
    // A target that ran on GPUs alone does not miss its canaries.
    let rows = inputs.iter().flat_map(|input| &input.run.results).map(|result| &result.cell);
    let emulated: HashSet<_> =
        rows.filter(|cell| cell.device == DeviceKind::Emulator).map(|cell| &cell.target).collect();
    whole.cases.retain(|WholeCase { cell, .. }| {
        !cell.canary || emulated.contains(&cell.target) || joined.target(&cell.target).is_none()
    });
    let Some(change) = changes::between_files(&whole.sources.files, &joined.sources.files) else {
        return Ok(whole);
    };
    bail!(Usage, "the runs were not made from {}: {change}", path.display())
}

/// The rows in the plan's order, and a line for each gap.
pub(super) fn arrange<'a>(inputs: &'a [Input], whole: &'a Whole) -> Result<(Vec<Row<'a>>, Vec<String>)> {
    let all = inputs.iter().flat_map(|input| iproduct!([input], &input.run.results));
    let mut found = all.into_group_map_by(|(_, result)| place(&result.cell));
    let scopes = inputs.iter().map(|it| Selection::stored(&it.run.header.selection).scope()).collect_vec();
    let is_case_axis_shared = inputs.iter().map(|input| input.run.header.selection.get("case")).all_equal()
        && (inputs.len() > 1 || inputs[0].run.header.shard.is_some());
    let (mut rows, mut gaps) = (Vec::new(), BTreeMap::<String, usize>::new());
    for case in &whole.cases {
        let results = distinct(found.remove(&place(&case.cell)).unwrap_or_default(), case)?;
        let takers =
            inputs.iter().map(|input| &input.run.header.shard).zip(&scopes).filter(|(shard, scope)| {
                scope.covers_case(coordinates(&case.cell), true)
                    && shard.iter().all(|it| it.covers(&case.cell.target))
            });
        let (takers, scopes): (Vec<_>, Vec<_>) = takers.unzip();
        let has_tests = case.lists_tests || results.iter().any(|(_, result)| result.cell.parent.is_some());
        let is_taken_whole = is_case_axis_shared || scopes.iter().any(|it| it.covers(&case.cell));
        let cause = match (case.lists_tests || results.is_empty()).then(|| absent_shards(&takers)).flatten() {
            Some(absent) => Some(absent),
            _ if has_tests && !takers.is_empty() => {
                (!is_taken_whole).then(|| "the runs selected only some tests of a case".to_owned())
            }
            _ => results.is_empty().then(|| format!("no run covers this part of {}", case.cell.target)),
        };
        rows.extend(results.into_iter().map(|(input, result)| (&result.cell, Ok((input, result)))));
        if let Some(cause) = cause {
            *gaps.entry(cause.clone()).or_default() += 1;
            rows.push((&case.cell, Err(cause)));
        }
    }
    if let Some((_, stray)) = found.into_iter().min_by(|one, other| one.0.cmp(&other.0)) {
        let (folder, cell) = (stray[0].0.folder.display(), &stray[0].1.cell);
        bail!(Usage, "{folder} holds {cell}, which is not in the plan of the others");
    }
    let describe =
        |(cause, count)| format!("{count} of {} cases are not covered: {cause}", whole.cases.len());
    Ok((rows, gaps.into_iter().map(describe).collect()))
}

/// Names the shards that are lacking for a whole set, unless the runs hold such a set.
fn absent_shards(takers: &[&Option<Shard>]) -> Option<String> {
    let shards: Vec<_> = takers.iter().map(|shard| shard.as_ref()).collect::<Option<_>>()?;
    if !shards.iter().map(|shard| &shard.balance).all_equal() {
        return Some("the shards were balanced by different times, or for different selections".to_owned());
    }
    let lacking = |shard: &&Shard| {
        let is_there = |index: &usize| shards.iter().any(|it| (it.index, it.count) == (*index, shard.count));
        let absent = (1..=shard.count).filter(|index| !is_there(index));
        absent.map(|index| Shard { index, ..(*shard).clone() }).collect_vec()
    };
    let lacking = shards.iter().unique_by(|shard| shard.count).map(lacking).min_by_key(Vec::len)?;
    match &lacking[..] {
        [] => None,
        [only] => Some(format!("{only} is missing")),
        [first, rest @ ..] => Some(format!("{first} is missing, and {} more", rest.len())),
    }
}

/// Refuses a cell that is in two runs. But where a case's tests cannot be listed, each shard says so.
fn distinct<'a>(results: Vec<Found<'a>>, case: &WholeCase) -> Result<Vec<Found<'a>>> {
    let (mut kept, mut places) = (Vec::<Found>::new(), HashMap::new());
    for (input, result) in results {
        let at = *places.entry((&result.cell.case, result.cell.device)).or_insert(kept.len());
        let Some((other, known)) = kept.get(at).copied().filter(|it| it.0.part.number != input.part.number)
        else {
            kept.push((input, result));
            continue;
        };
        let shards = input.run.header.shard.as_ref().zip(other.run.header.shard.as_ref());
        if !(case.lists_tests && result.cell.parent.is_none() && shards.is_some_and(|it| it.0 != it.1)) {
            let [one, other] = [other, input].map(|input| input.folder.display());
            bail!(Usage, "{one} and {other} overlap: both hold {}", result.cell);
        } else if result.status() > known.status() {
            kept[at] = (input, result);
        }
    }
    Ok(kept)
}
