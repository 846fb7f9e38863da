//! The ledger's tables, and the migrations between their versions.

use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};

use crate::LedgerError;

/// Entry N takes a ledger from format N to N + 1. A released entry is never edited.
const MIGRATIONS: &[&str] = &["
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
"];

pub(crate) fn migrate(connection: &mut Connection, path: &Path) -> Result<(), LedgerError> {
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
    for _ in 0..200 {
        match switch() {
            Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy) => {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
            result => return result,
        }
    }
    switch()
}

fn pending(connection: &Connection, path: &Path) -> Result<&'static [&'static str], LedgerError> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    MIGRATIONS.get(found as usize..).ok_or_else(|| LedgerError::TooNew { path: path.to_owned(), found, known: known() })
}

fn known() -> u32 {
    u32::try_from(MIGRATIONS.len()).unwrap_or(u32::MAX)
}
