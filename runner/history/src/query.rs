//! Reads each cell's results back.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use gfxmatrix_results::trend::{Point, Trend, is_failure};
use gfxmatrix_results::{CellName, Run};
use rusqlite::types::Type;
use rusqlite::{Connection, Result, Row, params};
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;

#[derive(Debug, Default, serde::Serialize)]
pub struct Remembered {
    /// When each run started, oldest first.
    pub runs: Vec<String>,
    /// How many older runs were not read.
    #[serde(skip)]
    pub older: usize,
    #[serde(rename = "cells")]
    pub trends: Vec<Trend>,
}

/// A verdict, or another of the stored formats' words.
fn word<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    let word =
        T::deserialize(StrDeserializer::<serde::de::value::Error>::new(&row.get::<_, String>(column)?));
    word.map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

/// A run's id, start, folder and revision.
type StoredRun = (i64, String, String, Option<String>);

pub(crate) fn read(
    connection: &Connection,
    last: usize,
    is_wanted: &dyn Fn(&CellName) -> bool,
) -> Result<Remembered> {
    let mut all =
        connection.prepare("SELECT id, started, folder, revision FROM runs ORDER BY started, id")?;
    let all: Vec<StoredRun> = all.query_map([], |row| row.try_into())?.collect::<Result<_>>()?;
    let older = all.len().saturating_sub(last);
    let trends = trends(connection, &all[older..], is_wanted, |_, _| true)?;
    Ok(Remembered { runs: all.into_iter().skip(older).map(|run| run.1).collect(), older, trends })
}

/// The cells of `run` in the runs before it. Those that never failed, which are most, have only the `recent` runs.
pub(crate) fn before(
    connection: &Connection,
    run: &Run,
    (digest, folder): (&str, &str),
    recent: usize,
) -> Result<Vec<Trend>> {
    // Of runs that started in one second, the one that was added later counts as newer.
    let mut earlier = connection.prepare(
        "SELECT id, started, folder, revision FROM runs WHERE started < ?1 OR (started = ?1 AND id < coalesce(
             (SELECT min(id) FROM runs WHERE started = ?1 AND (digest = ?2 OR folder = ?3)), id + 1))
         ORDER BY started, id",
    )?;
    let earlier = earlier.query_map(params![run.header.started, digest, folder], |row| row.try_into())?;
    let earlier: Vec<StoredRun> = earlier.collect::<Result<_>>()?;
    let older = earlier.len().saturating_sub(recent);
    let mut failed = HashSet::new();
    let mut verdicts =
        connection.prepare("SELECT DISTINCT cell, verdict FROM results WHERE verdict != 'pass'")?;
    let mut rows = verdicts.query([])?;
    while let Some(row) = rows.next()? {
        failed.extend(is_failure(word(row, 1)?).then_some(row.get::<_, i64>(0)?));
    }
    let failing = run.results.iter().map(|it| (CellName::from(&it.cell), is_failure(it.outcome.verdict)));
    let failing: HashMap<_, _> = failing.collect();
    let is_kept =
        |place, (id, cell): (i64, &CellName)| place >= older || failed.contains(&id) || failing[cell];
    trends(connection, &earlier, &|cell| failing.contains_key(cell), is_kept)
}

/// `is_kept` takes a place among `runs`, and a cell.
fn trends(
    connection: &Connection,
    runs: &[StoredRun],
    is_wanted: &dyn Fn(&CellName) -> bool,
    is_kept: impl Fn(usize, (i64, &CellName)) -> bool,
) -> Result<Vec<Trend>> {
    let mut trends = BTreeMap::<i64, _>::new();
    let mut cells =
        connection.prepare("SELECT id, suite, name, target, library, toolchain, device FROM cells")?;
    let mut rows = cells.query([])?;
    while let Some(row) = rows.next()? {
        let [suite, case, target, library, toolchain] =
            [row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?];
        let cell = CellName { suite, case, target, library, toolchain, device: word(row, 6)? };
        if is_wanted(&cell) {
            trends.insert(row.get(0)?, Trend { cell, canary: false, points: Vec::new() });
        }
    }

    let mut results = connection.prepare(
        "SELECT cell, canary, verdict, expected, evidence, runs, failures, instructions, gpu_seconds, device_model,
                revision FROM results WHERE run = ?",
    )?;
    let mut texts = HashSet::<Arc<str>>::new();
    let mut shared = |text: String| {
        let text = texts.get(&*text).cloned().unwrap_or_else(|| text.into());
        texts.insert(text.clone());
        text
    };
    for (place, (id, started, folder, revision)) in runs.iter().cloned().enumerate() {
        let (start, folder, revision) = (shared(started), shared(folder), revision.map(&mut shared));
        let mut rows = results.query([id])?;
        while let Some(row) = rows.next()? {
            let cell = row.get(0)?;
            let Some(trend) = trends.get_mut(&cell).filter(|it| is_kept(place, (cell, &it.cell))) else {
                continue;
            };
            trend.canary = row.get(1)?;
            trend.points.push(Point {
                started: start.clone(),
                folder: folder.clone(),
                verdict: word(row, 2)?,
                expected: row.get(3)?,
                evidence: word(row, 4)?,
                runs: row.get(5)?,
                failures: row.get(6)?,
                instructions: row.get::<_, Option<i64>>(7)?.map(i64::cast_unsigned),
                gpu_seconds: row.get(8)?,
                device_model: row.get::<_, Option<String>>(9)?.map(&mut shared),
                revision: row.get::<_, Option<String>>(10)?.map(&mut shared).or_else(|| revision.clone()),
            });
        }
    }
    Ok(trends.into_values().filter(|trend| !trend.points.is_empty()).collect())
}
