//! Adds runs, and takes them out.

use std::collections::HashMap;
use std::io::{self, BufWriter};
use std::sync::Arc;

use gfxmatrix_results::trend::Point;
use gfxmatrix_results::{CaseResult, Cell, DeviceKind, Header, Run, Timing};
use rusqlite::{Connection, params};

use crate::Cause;

/// The same for each copy of a run, in every version of gfxmatrix. Without an id, times tell apart
/// runs that began together.
pub(crate) fn digest(run: &Run) -> io::Result<String> {
    let mut sink = BufWriter::new(blake3::Hasher::new());
    let Header { id, started, host, .. } = &run.header;
    let results = || {
        Vec::from_iter(run.results.iter().map(|it| (&it.cell.case, it.outcome.verdict, it.outcome.seconds)))
    };
    match id {
        Some(id) => serde_json::to_writer(&mut sink, &(started, id))?,
        None => serde_json::to_writer(&mut sink, &(started, host, run.seconds, results()))?,
    }
    Ok(sink.into_inner().map_err(|error| error.into_error())?.finalize().to_hex()[..32].to_owned())
}

/// All its kernels together, if one model of GPU timed them.
fn gpu_time(CaseResult { cell, outcome, .. }: &CaseResult) -> Option<(f64, &str)> {
    let timed = outcome.devices.iter().filter_map(|used| Some((&used.model, used.time?)));
    let (model, _) = timed.clone().next().filter(|_| cell.device == DeviceKind::Hardware)?;
    let mut all = Timing::default();
    for (other, time) in timed {
        all.merge(Some(time).filter(|_| other == model)?);
    }
    Some((all.mean, model))
}

/// What the history keeps of each result.
pub(crate) fn points<'run>(
    run: &'run Run,
    folder: &str,
) -> impl Iterator<Item = (&'run Cell, Point)> + use<'run> {
    let revisions = run.builds.iter().filter_map(|build| {
        Some((&build.library, Arc::<str>::from(build.library_source.as_ref()?.revision.as_deref()?)))
    });
    let revisions: HashMap<_, _> = revisions.collect();
    let (started, folder) = (Arc::<str>::from(&*run.header.started), Arc::<str>::from(folder));
    let of_matrix = run.header.sources.revision.as_deref().map(Arc::from);
    run.results.iter().map(move |result @ CaseResult { cell, outcome, expected, .. }| {
        let (gpu_seconds, model) = gpu_time(result).unzip();
        let point = Point {
            started: started.clone(),
            folder: folder.clone(),
            revision: revisions.get(&cell.library).or(of_matrix.as_ref()).cloned(),
            verdict: outcome.verdict,
            expected: *expected,
            evidence: outcome.evidence,
            runs: outcome.runs,
            failures: outcome.failures,
            instructions: outcome.instructions,
            gpu_seconds,
            device_model: model.map(Arc::from),
        };
        (cell, point)
    })
}

pub(crate) fn add(connection: &Connection, run: &Run, folder: &str) -> Result<bool, Cause> {
    let (digest, Header { started, host, sources, .. }) = (digest(run)?, &run.header);
    // A copy from before a run was resumed must not take the place of the rest.
    let stored = "SELECT total(results.runs) FROM results JOIN runs ON run = id WHERE digest = ?";
    let attempts: f64 = run.results.iter().map(|result| f64::from(result.outcome.runs)).sum();
    if connection.query_row(stored, [&digest], |row| row.get::<_, f64>(0))? > attempts {
        return Ok(false);
    }
    // Without an id, a run that was resumed has another digest, but its folder and its start are the same.
    let same = "digest = ?1 OR (folder = ?2 AND started = ?3)";
    let replaced = forget(connection, same, params![digest, folder, started])?;
    let status = serde_json::json!(run.status());
    connection.execute(
        "INSERT INTO runs (digest, started, folder, host, revision, status) VALUES (?, ?, ?, ?, ?, ?)",
        params![digest, started, folder, host, sources.revision, status.as_str()],
    )?;
    let id = connection.last_insert_rowid();

    let mut find_cell = connection.prepare(
        "SELECT id FROM cells WHERE (suite, name, target, library, toolchain, device) = (?, ?, ?, ?, ?, ?)",
    )?;
    let mut add_cell = connection.prepare("INSERT INTO cells VALUES (NULL, ?, ?, ?, ?, ?, ?)")?;
    let mut add_result =
        connection.prepare("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (cell, point) in points(run, folder) {
        let Cell { suite, case, target, library, toolchain, device, canary, .. } = cell;
        let name = [suite, case, target, library, toolchain, &device.to_string()];
        let cell: i64 = match find_cell.query_row(name, |row| row.get(0)) {
            Err(rusqlite::Error::QueryReturnedNoRows) => add_cell.insert(name)?,
            found => found?,
        };
        add_result.execute(params![
            id,
            cell,
            point.verdict.to_string(),
            point.expected,
            canary,
            point.evidence.to_string(),
            point.runs,
            point.failures,
            point.instructions.map(u64::cast_signed),
            point.gpu_seconds,
            point.device_model,
            // The run's row has that of the matrix.
            point.revision.as_deref().filter(|it| Some(*it) != sources.revision.as_deref()),
        ])?;
    }
    Ok(replaced == 0)
}

pub(crate) fn prune(
    connection: &Connection,
    keep: Option<u32>,
    before: Option<&str>,
) -> rusqlite::Result<usize> {
    // A negative limit is none.
    let old = "started < ?1 OR id NOT IN (SELECT id FROM runs ORDER BY started DESC, id DESC LIMIT ?2)";
    let forgotten = forget(connection, old, params![before, keep.map_or(-1, i64::from)])?;
    if forgotten > 0 {
        connection.execute("DELETE FROM cells WHERE id NOT IN (SELECT cell FROM results)", [])?;
    }
    Ok(forgotten)
}

fn forget(
    connection: &Connection,
    condition: &str,
    values: &[&dyn rusqlite::ToSql],
) -> rusqlite::Result<usize> {
    connection.execute(
        &format!("DELETE FROM results WHERE run IN (SELECT id FROM runs WHERE {condition})"),
        values,
    )?;
    connection.execute(&format!("DELETE FROM runs WHERE {condition}"), values)
}
