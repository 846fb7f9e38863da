//! The tables, and the migrations between their versions.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::error::{MemoryError, Result};

/// Entry N takes a memory from format N to N + 1. A released entry is never edited.
///
/// An entry's `model` is 0 until it has a vector. `sketches` repeats the entries' sketches, packed for a scan.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE entries (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, scope INTEGER NOT NULL, kind INTEGER NOT NULL,
        at INTEGER NOT NULL, model INTEGER NOT NULL DEFAULT 0, sketch BLOB, terms TEXT NOT NULL, record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX entries_by_time ON entries (scope, kind, at);
    CREATE INDEX entries_by_model ON entries (scope, kind, model, number, sketch);
    CREATE TABLE sketches (
        scope INTEGER NOT NULL, kind INTEGER NOT NULL, model INTEGER NOT NULL, block INTEGER NOT NULL,
        packed BLOB NOT NULL, UNIQUE (scope, kind, model, block)
    ) STRICT;
    CREATE TABLE vectors (entry INTEGER PRIMARY KEY, vector BLOB NOT NULL) STRICT;
    CREATE TABLE models (
        number INTEGER PRIMARY KEY, name TEXT NOT NULL, dimensions INTEGER NOT NULL, baseline REAL NOT NULL,
        UNIQUE (name, dimensions)
    ) STRICT;
    CREATE TABLE census (
        scope INTEGER NOT NULL, term TEXT NOT NULL, entries INTEGER NOT NULL, PRIMARY KEY (scope, term)
    ) STRICT, WITHOUT ROWID;
    CREATE VIRTUAL TABLE words USING fts5 (terms, content = '', detail = none, columnsize = 0, tokenize = ascii);
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
"];

pub fn migrate(connection: &mut Connection, path: &Path) -> Result<()> {
    if pending(connection, path)?.is_empty() {
        return Ok(());
    }
    enable_wal(connection)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Asked again under the write lock, since another process may have migrated meanwhile.
    for migration in pending(&transaction, path)? {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", known())?;
    Ok(transaction.commit()?)
}

/// Changing the journal mode does not wait for other processes as other statements do.
fn enable_wal(connection: &Connection) -> rusqlite::Result<()> {
    let switch = || connection.pragma_update(None, "journal_mode", "wal");
    let is_busy = |error: rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
    for _ in (0..200).take_while(|_| switch().is_err_and(is_busy)) {
        std::thread::sleep(Duration::from_millis(10));
    }
    switch()
}

fn pending(connection: &Connection, path: &Path) -> Result<&'static [&'static str]> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    MIGRATIONS.get(found as usize..).ok_or_else(|| MemoryError::TooNew { path: path.to_owned(), found, known: known() })
}

fn known() -> u32 {
    u32::try_from(MIGRATIONS.len()).unwrap_or(u32::MAX)
}
