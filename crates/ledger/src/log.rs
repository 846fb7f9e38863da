//! Appends and reads events and blobs.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use protocol::{BlobId, EVENT_VERSION, Event, Record, RunId, RunSpec};
use rusqlite::{Connection, Transaction, TransactionBehavior};
use sha2::{Digest, Sha256};

use crate::{DriverLock, LedgerError, schema};

type Result<T> = std::result::Result<T, LedgerError>;

#[derive(Debug)]
pub struct Ledger {
    connection: Connection,
    home: PathBuf,
}

impl Ledger {
    /// Opens the ledger in that folder, and creates or migrates it if need be.
    pub fn open(home: &Path) -> Result<Self> {
        // Prompts and tool output are as private as the code that they quote.
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(home)
            .map_err(|error| std::io::Error::new(error.kind(), format!("cannot create {}: {error}", home.display())))?;
        let path = home.join("ledger.sqlite");
        let mut connection = Connection::open(&path)?;
        connection.busy_timeout(Duration::from_secs(10))?;
        // A killed process loses nothing. A power cut can lose the last events, but never damages the log.
        connection.pragma_update(None, "synchronous", "normal")?;
        schema::migrate(&mut connection, &path)?;
        Ok(Self { connection, home: home.to_owned() })
    }

    pub fn start(&mut self, run: &RunId, spec: RunSpec) -> Result<Record> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let repository = spec.repository.as_os_str().as_bytes();
        transaction.execute("INSERT INTO runs (id, repository) VALUES (?1, ?2)", (run.as_str(), repository))?;
        commit(transaction, run, Event::RunStarted(Box::new(spec)))
    }

    pub fn append(&mut self, run: &RunId, event: Event) -> Result<Record> {
        commit(self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?, run, event)
    }

    pub fn events(&self, run: &RunId) -> Result<Vec<Record>> {
        let mut statement = self.connection.prepare_cached("SELECT record FROM events WHERE run = ?1 ORDER BY seq")?;
        let rows = statement.query_map([run.as_str()], |row| row.get::<_, String>(0))?;
        rows.map(|json| Ok(serde_json::from_str(&json?)?)).collect()
    }

    /// The runs of a repository, latest first.
    pub fn runs(&self, repository: &Path) -> Result<Vec<RunId>> {
        let mut statement =
            self.connection.prepare("SELECT id FROM runs WHERE repository = ?1 ORDER BY number DESC")?;
        let rows = statement.query_map([repository.as_os_str().as_bytes()], |row| row.get::<_, String>(0))?;
        rows.map(|id| Ok(RunId::new(id?))).collect()
    }

    pub fn put(&self, bytes: &[u8]) -> Result<BlobId> {
        let id = BlobId::new(hex::encode(Sha256::digest(bytes)));
        self.connection.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?1, ?2)")?.execute((id.as_str(), bytes))?;
        Ok(id)
    }

    pub fn blob(&self, id: &BlobId) -> Result<Vec<u8>> {
        Ok(self.connection.query_row("SELECT bytes FROM blobs WHERE hash = ?1", [id.as_str()], |row| row.get(0))?)
    }

    /// Makes this process the run's one driver.
    pub fn lock(&self, run: &RunId) -> Result<DriverLock> {
        DriverLock::take(&self.home.join("locks"), run)
    }

    pub fn is_driven(&self, run: &RunId) -> bool {
        DriverLock::is_held(&self.home.join("locks"), run)
    }
}

fn commit(transaction: Transaction<'_>, run: &RunId, event: Event) -> Result<Record> {
    let seq: u32 = transaction
        .prepare_cached("SELECT coalesce(max(seq), 0) + 1 FROM events WHERE run = ?1")?
        .query_row([run.as_str()], |row| row.get(0))?;
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let at = u64::try_from(since_1970.as_millis()).unwrap_or(u64::MAX);
    let record = Record { event, v: EVENT_VERSION, run: run.clone(), seq: seq.into(), at };
    let json = serde_json::to_string(&record)?;
    transaction.prepare_cached("INSERT INTO events VALUES (?1, ?2, ?3)")?.execute((run.as_str(), seq, json))?;
    transaction.commit()?;
    Ok(record)
}
