//! The file's format. A later version must read this one, or convert it in `set_up`.

use rusqlite::Connection;

use crate::Cause;

/// "gfxm"
const APPLICATION: i64 = 0x6766_786d;
const VERSION: i64 = 1;

const TABLES: &str = "
CREATE TABLE runs (
    id       INTEGER PRIMARY KEY,
    digest   TEXT NOT NULL UNIQUE,
    started  TEXT NOT NULL,
    folder   TEXT NOT NULL,
    host     TEXT NOT NULL,
    revision TEXT,
    status   TEXT NOT NULL
) STRICT;
CREATE TABLE cells (
    id        INTEGER PRIMARY KEY,
    suite     TEXT NOT NULL,
    name      TEXT NOT NULL,
    target    TEXT NOT NULL,
    library   TEXT NOT NULL,
    toolchain TEXT NOT NULL,
    device    TEXT NOT NULL,
    UNIQUE (suite, name, target, library, toolchain, device)
) STRICT;
CREATE TABLE results (
    run          INTEGER NOT NULL,
    cell         INTEGER NOT NULL,
    verdict      TEXT NOT NULL,
    expected     INTEGER NOT NULL,
    canary       INTEGER NOT NULL,
    evidence     TEXT NOT NULL,
    runs         INTEGER NOT NULL,
    failures     INTEGER NOT NULL,
    instructions INTEGER,
    gpu_seconds  REAL,
    device_model TEXT,
    revision     TEXT,
    PRIMARY KEY (run, cell)
) STRICT, WITHOUT ROWID;
";

/// `false` for an empty database. Call it within a transaction, since another process may be setting it up.
pub(crate) fn is_set_up(connection: &Connection) -> Result<bool, Cause> {
    let number = |query: &str| connection.query_row(query, [], |row| row.get::<_, i64>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION, VERSION) => Ok(true),
        (APPLICATION, version) if version > VERSION => Err(Cause::Newer(version)),
        (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(false),
        _ => Err(Cause::Foreign),
    }
}

pub(crate) fn set_up(connection: &Connection) -> Result<(), Cause> {
    if !is_set_up(connection)? {
        connection.execute_batch(&format!(
            "PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {VERSION}; {TABLES}"
        ))?;
    }
    Ok(())
}
