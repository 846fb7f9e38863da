//! Brings a SQLite file up to the latest of its formats. The ledger and the memory each have such a file.

use rusqlite::{Connection, TransactionBehavior};

#[derive(Debug)]
pub enum MigrationError {
    /// The file is of a later format, and was left as it is.
    TooNew {
        found: u32,
        known: u32,
    },
    Sqlite(rusqlite::Error),
}

impl From<rusqlite::Error> for MigrationError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

/// Entry N of `migrations` takes a file from format N to N + 1.
pub fn migrate(connection: &mut Connection, migrations: &[&str]) -> Result<(), MigrationError> {
    let known = u32::try_from(migrations.len()).unwrap_or(u32::MAX);
    let format =
        |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
    let mut found = format(connection)?;
    if found < known {
        enable_wal(connection)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // The format is read again under the write lock, since another process may have migrated meanwhile.
        found = format(&transaction)?;
        for migration in migrations.iter().skip(found as usize) {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", known.max(found))?;
        transaction.commit()?;
    }
    if found > known { Err(MigrationError::TooNew { found, known }) } else { Ok(()) }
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
