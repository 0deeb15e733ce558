//! Joins runs that have shared a plan into one ordinary run.

mod coverage;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use gfxmatrix_config::{Drivers, Error, Result, bail};
use gfxmatrix_engine::changes;
use gfxmatrix_engine::ledger::Part;
use gfxmatrix_results::{
    CaseResult, Event, Evidence, FORMAT, Header, Journal, MergedRun, Outcome, Run, ToolchainInfo, Verdict,
};
use itertools::Itertools;

struct Input {
    folder: PathBuf,
    run: Run,
    part: Part,
}

/// Writes the journal and the logs into `out`. What no run covers is `not-run` there.
/// Runs that are not shards of one selection need their matrix: `matrix`, or else the one that they used.
pub fn merge(runs: &[PathBuf], out: &Path, matrix: Option<&Path>, drivers: Drivers) -> Result<()> {
    let (mut inputs, mut unreadable) = (Vec::<Input>::new(), Vec::new());
    for folder in runs {
        // A machine that was offline has left nothing, and the others' results are still wanted.
        match Journal::read(folder) {
            Ok(run) => inputs.push(Input { folder: folder.clone(), run, part: Part::new(inputs.len() + 1) }),
            Err(error) => unreadable.push(error),
        }
    }
    if inputs.is_empty() {
        return Err(unreadable.pop().map_or(Error::usage("there is no run to merge"), Error::from));
    }
    if let Some(rerun) = inputs.iter().find(|input| input.run.header.rerun_of.is_some()) {
        bail!(Usage, "{} was made with --failed, so it is no share of a plan", rerun.folder.display());
    }
    require_same_sources(&inputs)?;
    let mut header = joined_header(&inputs);
    let whole = coverage::whole_plan(&inputs, &header, matrix, drivers)?;
    // The plan has the targets that no run took, and their order.
    header.targets = whole.targets.iter().map(|it| header.target(&it.name).unwrap_or(it).clone()).collect();
    header.warnings.extend(unreadable.iter().map(|error| format!("left out of the merge: {error}")));
    let (rows, gaps) = coverage::arrange(&inputs, &whole)?;
    header.warnings.extend(gaps);

    let mut journal = Journal::create(out)?;
    let cells = rows.iter().map(|(cell, _)| (*cell).clone()).collect();
    journal.append(&Event::Started { format: FORMAT, header: header.into(), cells })?;
    let builds = inputs.iter().flat_map(|input| &input.run.builds);
    let mut builds = builds.unique_by(|it| (&it.suite, &it.target, &it.library, &it.toolchain));
    builds.try_for_each(|build| journal.append(&Event::Built(build.clone())))?;
    inputs.iter().try_for_each(|input| copy_files(input, out))?;
    for (cell, (_, found)) in rows.into_iter().enumerate() {
        let moved = found.map(|(input, result)| {
            let mut outcome = result.outcome.clone();
            outcome.files_mut().for_each(|file| *file = input.part.path(file));
            outcome
        });
        let outcome = moved.unwrap_or_else(|cause| Outcome::new(Verdict::NotRun, Evidence::None, cause));
        journal.append(&Event::Result { cell, outcome })?;
    }
    // They ran side by side.
    let seconds = inputs.iter().filter_map(|input| input.run.seconds).fold(0.0, f64::max);
    let interrupted = inputs.iter().any(|input| input.run.interrupted);
    Ok(journal.append(&Event::Ended { seconds, interrupted, edited: false })?)
}

fn require_same_sources(inputs: &[Input]) -> Result<()> {
    let sources = |input: &Input| input.run.builds.iter().flat_map(|it| it.sources.clone()).collect();
    let sources: Vec<_> = inputs.iter().map(sources).collect();
    let libraries: Vec<Vec<_>> =
        inputs.iter().map(|input| input.run.builds.iter().unique_by(|it| &it.library).collect()).collect();
    for (one, other) in (0..inputs.len()).tuple_combinations() {
        let in_libraries = || {
            let mut pairs = libraries[one].iter().cartesian_product(&libraries[other]);
            pairs.find_map(|(ours, theirs)| changes::between_libraries(ours, theirs))
        };
        let change = changes::between_headers(&inputs[one].run.header, &inputs[other].run.header)
            .or_else(|| changes::between_files(&sources[one], &sources[other]))
            .or_else(in_libraries);
        if let Some(change) = change {
            let [one, other] = [one, other].map(|index| inputs[index].folder.display());
            bail!(Usage, "{one} and {other} do not come from the same sources and settings: {change}");
        }
    }
    Ok(())
}

/// An axis on which the runs differ is taken whole, as are all those of a lone run that is no shard.
fn joined_header(inputs: &[Input]) -> Header {
    let mut joined = inputs[0].run.header.clone();
    if inputs.len() == 1 && joined.shard.is_none() {
        joined.selection.clear();
    }
    (joined.id, joined.shard, joined.merged) = (None, None, Vec::new());
    for Input { folder, run: Run { header, .. }, .. } in inputs {
        joined.selection.retain(|axis, patterns| header.selection.get(axis) == Some(patterns));
        // The age of a run is that of its oldest part.
        joined.started = joined.started.min(header.started.clone());
        joined.bundle = joined.bundle.filter(|_| header.bundle == inputs[0].run.header.bundle);
        joined.sources.edited |= header.sources.edited;
        joined.sources.files.extend(header.sources.files.clone());
        joined.targets.extend(header.targets.iter().cloned());
        for new @ ToolchainInfo { name, version, .. } in &header.toolchains {
            match joined.toolchains.iter().find(|known| known.name == *name).map(|known| &known.version) {
                Some(known) if known == version => {}
                Some(known) => joined.warnings.push(format!("{name} is both `{known}` and `{version}`")),
                None => joined.toolchains.push(new.clone()),
            }
        }
        joined.warnings.extend(header.warnings.iter().cloned());
        let Header { host, started, shard, .. } = header.clone();
        joined.merged.push(MergedRun { run: folder.display().to_string(), host, started, shard });
    }
    joined.warnings = joined.warnings.into_iter().unique().collect();
    // Of the entries for one target, the first is the one that counts.
    joined.targets.sort_by_key(|target| Reverse(target.required_evidence));
    joined
}

fn copy_files(input: &Input, out: &Path) -> Result<()> {
    let named =
        |result: &CaseResult| result.outcome.clone().files_mut().map(|file| file.clone()).collect_vec();
    let named = input.run.results.iter().flat_map(named).filter(|file| !file.starts_with("logs/"));
    let files: BTreeSet<_> = named.chain(["logs", "sources.json"].map(str::to_owned)).collect();
    let is_within =
        |file: &&String| Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    files.iter().filter(is_within).try_for_each(|file| {
        let to = out.join(input.part.path(file));
        gfxmatrix_build::walk::copy(&input.folder.join(file), &to, |_| true).map_err(Error::io(&to))
    })
}
