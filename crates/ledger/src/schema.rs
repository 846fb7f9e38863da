//! The ledger's tables, and the migrations between their versions.

use std::path::Path;

use migrations::MigrationError;
use rusqlite::Connection;

use crate::LedgerError;

/// Entry N takes a ledger from format N to N + 1. A released entry is never edited.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, repository BLOB NOT NULL) STRICT;
    CREATE INDEX runs_by_repository ON runs (repository, number);
    CREATE TABLE events (
        run TEXT NOT NULL REFERENCES runs (id), seq INTEGER NOT NULL, record TEXT NOT NULL, PRIMARY KEY (run, seq)
    ) STRICT;
    CREATE TABLE blobs (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
    CREATE TABLE states (run TEXT PRIMARY KEY, fold INTEGER NOT NULL, seq INTEGER NOT NULL, state BLOB NOT NULL) STRICT;
    CREATE TABLE letters (
        id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL, tray TEXT NOT NULL, body TEXT NOT NULL
    ) STRICT;
",
    "ALTER TABLE runs ADD COLUMN parent TEXT REFERENCES runs (id);",
];

pub(crate) fn migrate(connection: &mut Connection, path: &Path) -> Result<(), LedgerError> {
    migrations::migrate(connection, MIGRATIONS).map_err(|error| match error {
        MigrationError::TooNew { found, known } => LedgerError::TooNew { path: path.to_owned(), found, known },
        MigrationError::Sqlite(error) => error.into(),
    })
}
