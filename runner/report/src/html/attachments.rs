//! Logs and pictures, within budgets that keep the page quick to open.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use gfxmatrix_results::{CaseResult, Picture};
use itertools::Itertools;

const LOG_BUDGET: usize = 8 << 20;
const PICTURE_BUDGET: usize = 16 << 20;
/// Of a long log, the page holds this much of the start and of the end.
const LOG_HEAD: u64 = 8 << 10;
const LOG_TAIL: u64 = 24 << 10;

pub(super) struct Attachments<'run> {
    /// The text of each file that fits.
    pub logs: BTreeMap<&'run str, String>,
    pictures: HashSet<&'run str>,
}

impl<'run> Attachments<'run> {
    /// What was not expected has the first claim, and then other failures.
    pub fn gather(results: &[&'run CaseResult], folder: &Path) -> Self {
        let urgency = |result: &&&CaseResult| (result.expected, !result.outcome.verdict.is_failure());
        let outcomes = results.iter().sorted_by_key(urgency).map(|result| &result.outcome).collect_vec();
        let names = outcomes.iter().filter_map(|outcome| outcome.log.as_deref()).unique();
        let logs = names.filter_map(|name| Some((name, read_log(folder, name).ok()?)));
        let pictures = outcomes.iter().flat_map(|outcome| &outcome.pictures).map(|it| &*it.png).unique();
        Self {
            logs: within(LOG_BUDGET, logs, |(_, text)| text.len()).collect(),
            pictures: within(PICTURE_BUDGET, pictures, |png| png.len()).collect(),
        }
    }

    pub fn has_room_for(&self, pictures: &[Picture]) -> bool {
        pictures.iter().all(|picture| self.pictures.contains(&*picture.png))
    }
}

/// The first items, as far as their sizes fit.
pub(super) fn within<T>(
    budget: usize,
    items: impl Iterator<Item = T>,
    size: fn(&T) -> usize,
) -> impl Iterator<Item = T> {
    items.scan(budget, move |left, item| {
        *left = left.checked_sub(size(&item))?;
        Some(item)
    })
}

/// A journal may come from elsewhere, so it can name only files within its own folder.
fn read_log(folder: &Path, name: &str) -> io::Result<String> {
    let path = folder.join(name).canonicalize()?;
    if !path.starts_with(folder.join(".").canonicalize()?) || !path.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let (mut file, mut text) = (File::open(path)?, Vec::new());
    let omitted = file.metadata()?.len().saturating_sub(LOG_HEAD + LOG_TAIL);
    (&file).take(LOG_HEAD).read_to_end(&mut text)?;
    if omitted > 0 {
        text.extend(format!("\n[{omitted} bytes left out; {name} has them]\n").bytes());
        file.seek(SeekFrom::Start(LOG_HEAD + omitted))?;
    }
    file.take(LOG_TAIL).read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}
