//! Remembers runs in an embedded SQLite file. It may outlive the runs' folders.

mod folders;
mod query;
mod record;
mod schema;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gfxmatrix_results::trend::Trend;
use gfxmatrix_results::{CellName, Journal, JournalError, Run};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

pub use folders::find_runs;
pub use query::Remembered;

/// How long to wait for another writer.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct HistoryError {
    pub path: PathBuf,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("there is no such history; `gfxmatrix history add RUN` starts one")]
    Absent,
    #[error("this database is not a gfxmatrix history; name another file")]
    Foreign,
    #[error("this history is in format {0}, which needs a newer gfxmatrix")]
    Newer(i64),
    #[error("this is not a history, or it is damaged ({0}); `gfxmatrix history rebuild` makes it anew")]
    Damaged(String),
    #[error(transparent)]
    Database(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<rusqlite::Error> for Cause {
    fn from(error: rusqlite::Error) -> Self {
        let is_damage = matches!(error, rusqlite::Error::FromSqlConversionFailure(..))
            || matches!(
                error.sqlite_error_code(),
                Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)
            );
        if is_damage { Self::Damaged(error.to_string()) } else { Self::Database(error) }
    }
}

pub struct History {
    connection: Connection,
    path: PathBuf,
}

/// What came of adding some runs.
#[derive(Default)]
pub struct Added {
    pub new: usize,
    /// Each has taken the place of an earlier state or a copy of itself.
    pub known: usize,
    /// They are left out, since their results would count again once merged.
    pub shards: Vec<PathBuf>,
    pub unreadable: Vec<JournalError>,
    /// The other runs were to be dropped, and were not.
    pub has_kept_others: bool,
}

fn at<T>(path: &Path, work: impl FnOnce() -> Result<T, Cause>) -> Result<T, HistoryError> {
    work().map_err(|cause| HistoryError { path: path.to_owned(), cause })
}

impl History {
    /// Changes nothing in the file, and needs no right to.
    pub fn open(path: &Path) -> Result<Self, HistoryError> {
        at(path, || {
            if !path.try_exists()? {
                return Err(Cause::Absent);
            }
            // Not read-only, since a writer that was killed leaves a journal to roll back.
            Self::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)
        })
    }

    /// Makes the file and its folder if they are missing.
    pub fn create(path: &Path) -> Result<Self, HistoryError> {
        at(path, || {
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            Self::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)
        })
    }

    /// A history that lasts as long as this value.
    pub fn in_memory() -> Result<Self, HistoryError> {
        let path = PathBuf::from("the history in memory");
        Ok(Self { connection: at(&path, || Ok(Connection::open_in_memory()?))?, path })
    }

    fn connect(path: &Path, flags: OpenFlags) -> Result<Self, Cause> {
        // SQLite reads a meaning into names such as `:memory:` and `file:...`.
        let connection = Connection::open_with_flags(std::path::absolute(path)?, flags)?;
        connection.busy_timeout(PATIENCE)?;
        schema::is_set_up(&*connection.unchecked_transaction()?)?;
        Ok(Self { connection, path: path.to_owned() })
    }

    /// As `create`. A damaged file may be something else altogether, so it is kept under the name that is returned.
    pub fn create_or_replace(file: &Path) -> Result<(Self, Option<PathBuf>), HistoryError> {
        match Self::create(file).and_then(|history| history.check().map(|()| history)) {
            Err(HistoryError { cause: Cause::Damaged(_), path }) => {
                let mut names = (1..).map(|number| path.with_added_extension(format!("damaged-{number}")));
                let aside = names.find(|name| !name.exists()).unwrap_or_default();
                at(file, || Ok(std::fs::rename(file, &aside)?))?;
                Ok((Self::create(file)?, Some(aside)))
            }
            checked => Ok((checked?, None)),
        }
    }

    /// Waits until no one else writes. Others see all of the changes, or none.
    fn write<T>(&mut self, change: impl FnOnce(&Connection) -> Result<T, Cause>) -> Result<T, HistoryError> {
        at(&self.path, || {
            // A transaction that began by reading could not wait for the lock, only fail.
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            schema::set_up(&transaction)?;
            let changed = change(&transaction)?;
            Ok(transaction.commit().map(|()| changed)?)
        })
    }

    /// A run that cannot be read does not keep out the others.
    pub fn add_runs(&mut self, folders: &[PathBuf], drops_others: bool) -> Result<Added, HistoryError> {
        // The history may be the only record of a run that cannot be read.
        let is_plain = |folder: &PathBuf| Journal::read(folder).map(|run| run.header.shard.is_none());
        let drops = drops_others
            && folders.iter().try_fold(false, |any, it| is_plain(it).map(|it| any || it)).unwrap_or(false);
        let mut added = Added { has_kept_others: drops_others && !drops, ..Added::default() };
        self.write(|connection| {
            if drops {
                record::prune(connection, Some(0), None)?;
            }
            for folder in folders {
                match Journal::read(folder) {
                    Ok(run) if run.header.shard.is_some() => added.shards.push(folder.clone()),
                    Ok(run) if record::add(connection, &run, &folder.canonicalize()?.to_string_lossy())? => {
                        added.new += 1
                    }
                    Ok(_) => added.known += 1,
                    Err(error) => added.unreadable.push(error),
                }
            }
            Ok(added)
        })
    }

    /// Forgets all but the newest `keep` runs, and those older than `max_age`. Returns their number.
    pub fn prune(&mut self, keep: Option<u32>, max_age: Option<Duration>) -> Result<usize, HistoryError> {
        let before = max_age
            .and_then(|age| SystemTime::now().checked_sub(age))
            .filter(|it| *it >= SystemTime::UNIX_EPOCH);
        let before = before.map(|time| humantime::format_rfc3339_seconds(time).to_string());
        self.write(|connection| Ok(record::prune(connection, keep, before.as_deref())?))
    }

    /// Looks for damage that only reading the whole file shows.
    fn check(&self) -> Result<(), HistoryError> {
        at(&self.path, || {
            match self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
                answer if answer == "ok" => Ok(()),
                answer => Err(Cause::Damaged(answer)),
            }
        })
    }

    /// Gives the room of pruned runs back. Otherwise later runs take it.
    pub fn shrink(&self) -> Result<(), HistoryError> {
        at(&self.path, || Ok(self.connection.execute_batch("VACUUM")?))
    }

    /// The results of the wanted cells in the `last` runs.
    pub fn read(
        &self,
        last: usize,
        is_wanted: &dyn Fn(&CellName) -> bool,
    ) -> Result<Remembered, HistoryError> {
        self.ask(|connection| Ok(query::read(connection, last, is_wanted)?))
    }

    /// The trend of each cell of `run`, which is stored in `folder`. It ends with that run, whether the history
    /// holds it or not. A cell that never failed has only its `recent` runs; any other has all.
    pub fn leading_to(&self, run: &Run, folder: &Path, recent: usize) -> Result<Vec<Trend>, HistoryError> {
        let folder = at(folder, || Ok(folder.canonicalize()?))?.to_string_lossy().into_owned();
        let points = record::points(run, &folder);
        let earlier = self.ask(|connection| {
            Ok(query::before(connection, run, (&record::digest(run)?, &folder), recent.saturating_sub(1))?)
        })?;
        let mut earlier: HashMap<_, _> = earlier.into_iter().map(|it| (it.cell, it.points)).collect();
        // Of two tests with one name, the history keeps the later.
        let own: HashMap<_, _> =
            points.map(|(cell, point)| (CellName::from(cell), (cell.canary, point))).collect();
        let trend = |(cell, (canary, point))| {
            let mut points = earlier.remove(&cell).unwrap_or_default();
            points.push(point);
            Trend { cell, canary, points }
        };
        Ok(own.into_iter().map(trend).collect())
    }

    /// An empty database gives the empty answer.
    fn ask<T: Default>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, Cause>,
    ) -> Result<T, HistoryError> {
        at(&self.path, || {
            let transaction = self.connection.unchecked_transaction()?;
            if schema::is_set_up(&transaction)? { query(&transaction) } else { Ok(T::default()) }
        })
    }
}
