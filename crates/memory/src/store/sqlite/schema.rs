//! The tables, and the migrations between their versions.

use std::path::Path;

use migrations::MigrationError;
use rusqlite::Connection;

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
    migrations::migrate(connection, MIGRATIONS).map_err(|error| match error {
        MigrationError::TooNew { found, known } => MemoryError::TooNew { path: path.to_owned(), found, known },
        MigrationError::Sqlite(error) => error.into(),
    })
}
