//! Holds the runs against their plan: each cell must be in exactly one of them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use gfxmatrix_results::{CaseResult, Cell, Evidence, Header, Outcome, Shard, Verdict};
use itertools::Itertools;

use super::Input;
use crate::fleet::changes;
use crate::fleet::shard::{Whole, WholeCase};
use crate::fleet::share::{Place, place_of_case};
use crate::selection::{Filter, coordinates};
use crate::{DeviceChoice, Drivers, Error, Matrix, Plan, Selection};

pub(super) enum Row<'a> {
    Found(&'a Input, &'a CaseResult),
    /// With the cause.
    Missing(&'a Cell, String),
}

impl Row<'_> {
    pub fn cell(&self) -> &Cell {
        match self {
            Self::Found(_, result) => &result.cell,
            Self::Missing(cell, _) => cell,
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Found(input, result) => {
                let mut outcome = result.outcome.clone();
                outcome.files_mut().for_each(|file| *file = format!("{}/{file}", input.part.name()));
                outcome
            }
            Self::Missing(_, cause) => Outcome::new(Verdict::NotRun, Evidence::None, cause),
        }
    }
}

pub(super) fn whole_plan(
    inputs: &[Input],
    joined: &Header,
    matrix: Option<&Path>,
    drivers: Drivers,
) -> Result<Whole, Error> {
    let is_shard =
        |input: &Input| input.run.header.shard.is_some() && input.run.header.selection == joined.selection;
    let mut whole = if matrix.is_none() && inputs.iter().all(is_shard) {
        // Only `--device hardware` leaves cells out.
        let plans: Vec<_> = inputs
            .iter()
            .unique_by(|it| it.run.header.shard.as_ref().map(|it| &it.targets))
            .map(|it| Whole::read(&it.folder))
            .try_collect()?;
        plans.into_iter().max_by_key(|whole| whole.cases.len()).ok_or(Error::Interrupted)?
    } else {
        plan_anew(joined, matrix.unwrap_or(joined.sources.matrix.as_ref()), drivers)?
    };
    // That keeps canaries off the GPU, so a target that ran only there does not miss them.
    let has_canaries = |target: &str| {
        inputs
            .iter()
            .flat_map(|input| &input.run.results)
            .any(|it| it.cell.canary && it.cell.target == target)
    };
    let on_gpu_only = joined
        .targets
        .iter()
        .filter(|it| it.required_evidence == Evidence::Hardware && !has_canaries(&it.name));
    let on_gpu_only = on_gpu_only.map(|target| &target.name).collect_vec();
    whole.cases.retain(|case| !(case.cell.canary && on_gpu_only.contains(&&case.cell.target)));
    Ok(whole)
}

fn plan_anew(joined: &Header, path: &Path, drivers: Drivers) -> Result<Whole, Error> {
    let mut matrix = Matrix::load(path, drivers)?;
    // This machine may have another compiler than the runs had, or none.
    if let ([ours], [theirs]) = (&mut matrix.toolchains[..], &joined.toolchains[..]) {
        ours.name.clone_from(&theirs.name);
    }
    let whole =
        Whole::of(&Plan::new(&matrix, &Selection::default().or(&joined.selection), DeviceChoice::Auto)?);
    match changes::between_files(&whole.sources.files, &joined.sources.files) {
        Some(change) => {
            Err(Error::Usage(format!("the runs were not made from {}: {change}", path.display())))
        }
        None => Ok(whole),
    }
}

/// The rows in the plan's order, and a line for each gap.
pub(super) fn arrange<'a>(
    inputs: &'a [Input],
    whole: &'a Whole,
) -> Result<(Vec<Row<'a>>, Vec<String>), Error> {
    let mut found = HashMap::<Place, Vec<(&Input, &CaseResult)>>::new();
    for input in inputs {
        for result in &input.run.results {
            found.entry(place_of_case(&result.cell)).or_default().push((input, result));
        }
    }
    let filters =
        inputs.iter().map(|it| Selection::default().or(&it.run.header.selection).filter()).collect_vec();
    let is_case_axis_shared = inputs.iter().map(|input| input.run.header.selection.get("case")).all_equal()
        && (inputs.len() > 1 || inputs[0].run.header.shard.is_some());
    let (mut rows, mut gaps) = (Vec::new(), BTreeMap::<String, usize>::new());
    for case in &whole.cases {
        let results = distinct(found.remove(&place_of_case(&case.cell)).unwrap_or_default(), case)?;
        let selects = |filter: &Filter| filter.may_match(coordinates(&case.cell), true);
        let takers = inputs.iter().zip(&filters).filter(|(input, filter)| {
            selects(filter) && input.run.header.shard.as_ref().is_none_or(|it| it.covers(&case.cell.target))
        });
        let (takers, filters): (Vec<_>, Vec<_>) =
            takers.map(|(input, filter)| (&input.run.header.shard, filter)).unzip();
        let has_tests = case.lists_tests || results.iter().any(|(_, result)| result.cell.parent.is_some());
        let is_taken_whole =
            is_case_axis_shared || filters.iter().any(|it| it.matches(coordinates(&case.cell)));
        let cause = match absent_shards(&takers) {
            Some(absent) if case.lists_tests || results.is_empty() => Some(absent),
            _ if has_tests && !takers.is_empty() => {
                (!is_taken_whole).then(|| "the runs selected only some tests of a case".to_owned())
            }
            _ => results.is_empty().then(|| format!("no run covers this part of {}", case.cell.target)),
        };
        rows.extend(results.into_iter().map(|(input, result)| Row::Found(input, result)));
        if let Some(cause) = cause {
            *gaps.entry(cause.clone()).or_default() += 1;
            rows.push(Row::Missing(&case.cell, cause));
        }
    }
    if let Some((input, result)) =
        found.into_iter().min_by(|one, other| one.0.cmp(&other.0)).map(|(_, rows)| rows[0])
    {
        return Err(Error::Usage(format!(
            "{} holds {}, which is not in the plan of the others",
            input.folder.display(),
            result.cell
        )));
    }
    let all = whole.cases.len();
    Ok((
        rows,
        gaps.into_iter()
            .map(|(cause, count)| format!("{count} of {all} cases are not covered: {cause}"))
            .collect(),
    ))
}

/// Names the shards that are lacking for a whole set, unless the runs hold such a set.
fn absent_shards(takers: &[&Option<Shard>]) -> Option<String> {
    let shards: Vec<_> = takers.iter().map(|shard| shard.as_ref()).collect::<Option<_>>()?;
    let lacking = |shard: &&Shard| {
        let is_there = |index: &usize| shards.iter().any(|it| (it.index, it.count) == (*index, shard.count));
        (1..=shard.count)
            .filter(|index| !is_there(index))
            .map(|index| Shard { index, ..(*shard).clone() })
            .collect_vec()
    };
    let lacking = shards.iter().unique_by(|shard| shard.count).map(lacking).min_by_key(Vec::len)?;
    match &lacking[..] {
        [] => None,
        [only] => Some(format!("{only} is missing")),
        [first, rest @ ..] => Some(format!("{first} is missing, and {} more", rest.len())),
    }
}

/// Refuses a cell that is in two runs. But where a case's tests cannot be listed, each shard says so.
fn distinct<'a>(
    results: Vec<(&'a Input, &'a CaseResult)>,
    case: &WholeCase,
) -> Result<Vec<(&'a Input, &'a CaseResult)>, Error> {
    let (mut kept, mut places) = (Vec::<(&Input, &CaseResult)>::new(), HashMap::new());
    for (input, result) in results {
        let at = *places.entry((&result.cell.case, result.cell.device)).or_insert(kept.len());
        match kept.get(at).copied().filter(|(other, _)| other.part.number != input.part.number) {
            None => kept.push((input, result)),
            Some((other, known)) => {
                let shards = input.run.header.shard.as_ref().zip(other.run.header.shard.as_ref());
                if !(case.lists_tests
                    && result.cell.parent.is_none()
                    && shards.is_some_and(|(it, other)| it != other))
                {
                    let [one, other] = [other, input].map(|input| input.folder.display());
                    return Err(Error::Usage(format!(
                        "{one} and {other} overlap: both hold {}",
                        result.cell
                    )));
                }
                if result.status() > known.status() {
                    kept[at] = (input, result);
                }
            }
        }
    }
    Ok(kept)
}
