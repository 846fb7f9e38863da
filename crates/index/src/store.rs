//! The cache on disk: checksummed values under keys, in one SQLite file that all processes share.
//!
//! Everything in it can be worked out again, so it never fails: what is damaged is absent, and what cannot be written
//! is noted.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashSet;
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

/// Raise it whenever the same file would give another entry. The old entries are then never read, and age out.
const VERSION: u32 = 3;
const FILE: &str = "index.sqlite";
const MAX_BYTES: i64 = 1 << 30;
const SETUP: &str = "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF; PRAGMA journal_size_limit = 8000000;
    CREATE TABLE IF NOT EXISTS entries (key BLOB NOT NULL UNIQUE, checksum BLOB NOT NULL, value BLOB NOT NULL);";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key([u8; 16]);

impl Key {
    pub fn new(parts: &[&str]) -> Self {
        Self(xxh3_128(format!("{VERSION}\0{}", parts.join("\0")).as_bytes()).to_le_bytes())
    }

    fn checksum(self, value: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(value, xxh3_64(&self.0)).to_le_bytes()
    }
}

pub struct Store {
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    connection: Option<Connection>,
    was_rebuilt: bool,
    note: Option<String>,
}

type Failure = Box<dyn std::error::Error>;

impl Store {
    pub fn open(folder: &Path) -> Self {
        let mut state = State::default();
        match connect(folder, false) {
            Ok(connection) => state.connection = Some(connection),
            Err(error) => state.recover(folder, &error),
        }
        Self { folder: folder.to_owned(), state: Mutex::new(state) }
    }

    pub fn note(&self) -> Option<String> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).note.clone()
    }

    /// Gives one value or none for each key.
    pub fn get(&self, keys: &[Key]) -> Vec<Option<Vec<u8>>> {
        let values = self.with(|connection| {
            let snapshot = connection.transaction()?;
            let mut select = snapshot.prepare_cached("SELECT checksum, value FROM entries WHERE key = ?")?;
            let get = |key: &Key| {
                let row: Option<([u8; 8], Vec<u8>)> = select.query_row([key.0], |row| row.try_into()).optional()?;
                Ok(row.filter(|(checksum, value)| *checksum == key.checksum(value)).map(|(_, value)| value))
            };
            keys.iter().map(get).collect()
        });
        values.unwrap_or_else(|| vec![None; keys.len()])
    }

    pub fn put(&self, values: &[(Key, &[u8])]) {
        self.with(|connection| {
            let batch = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (key, value) in values {
                let mut insert = batch.prepare_cached("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)")?;
                insert.execute((key.0, key.checksum(value), value))?;
            }
            batch.commit()
        });
    }

    /// Once the file is over its limit, drops the oldest values that are not in use, down to half of the limit.
    pub fn trim(&self, in_use: impl Iterator<Item = Key>) {
        self.trim_to(MAX_BYTES, in_use);
    }

    fn trim_to(&self, limit: i64, in_use: impl Iterator<Item = Key>) {
        self.with(|connection| {
            let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
            let mut size: i64 = connection.query_row(size, [], |row| row.get(0))?;
            if size <= limit {
                return Ok(());
            }
            let in_use: HashSet<Key> = in_use.collect();
            let batch = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let oldest: Vec<([u8; 16], i64)> = batch
                .prepare("SELECT key, length(value) FROM entries ORDER BY rowid")?
                .query_map([], |row| row.try_into())?
                .collect::<Result<_, _>>()?;
            for (key, bytes) in oldest {
                if size > limit / 2 && !in_use.contains(&Key(key)) {
                    batch.prepare_cached("DELETE FROM entries WHERE key = ?")?.execute([key])?;
                    size -= bytes;
                }
            }
            batch.commit()?;
            connection.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect()
        });
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Option<T> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        work(state.connection.as_mut()?).map_err(|error| state.recover(&self.folder, &error.into())).ok()
    }
}

impl State {
    /// Starts a damaged file afresh, once. After any other failure the work goes on in memory.
    fn recover(&mut self, folder: &Path, error: &Failure) {
        let is_damage = error.downcast_ref::<rusqlite::Error>().is_some_and(|error| {
            use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
            matches!(
                error.sqlite_error_code(),
                None | Some(DatabaseCorrupt | NotADatabase | ConstraintViolation | Unknown)
            )
        });
        self.connection = None;
        if is_damage && !std::mem::replace(&mut self.was_rebuilt, true) {
            self.connection = connect(folder, true).ok();
        }
        self.note = Some(match self.connection {
            Some(_) => "the index was damaged, and is built again".to_owned(),
            None => format!("the index cannot be kept in {} ({error}), so files are read anew", folder.display()),
        });
    }
}

fn connect(folder: &Path, afresh: bool) -> Result<Connection, Failure> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // SQLite does not wait for another process that is switching the file to WAL.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    for end in ["", "-wal", "-shm"].iter().filter(|_| afresh) {
        let _ = fs_err::remove_file(folder.join(format!("{FILE}{end}")));
    }
    let connection = Connection::open(folder.join(FILE))?;
    connection.busy_timeout(Duration::from_secs(20))?;
    connection.execute_batch(SETUP)?;
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_store_shrinks_and_keeps_what_is_new_or_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path());
        let keys: Vec<Key> = (0..100).map(|number| Key::new(&[&number.to_string()])).collect();
        for key in &keys {
            store.put(&[(*key, &vec![7; 50_000])]);
        }
        store.trim_to(2_000_000, [keys[0]].into_iter());
        let kept: Vec<bool> = store.get(&keys).iter().map(Option::is_some).collect();
        assert_eq!([kept[0], kept[1], kept[70], kept[99]], [true, false, false, true]);
        drop(store);
        assert!(fs_err::metadata(folder.path().join(FILE)).unwrap().len() < 2_000_000);
    }
}
