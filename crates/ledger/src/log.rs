//! Appends and reads events and blobs.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use protocol::{BlobId, EVENT_VERSION, Event, Record, RunId, RunSpec};
use rusqlite::{Connection, OptionalExtension, Row, Transaction, TransactionBehavior};
use sha2::{Digest, Sha256};

use crate::{DriverLock, LedgerError, schema};

pub(crate) type Result<T> = std::result::Result<T, LedgerError>;

#[derive(Debug)]
pub struct Ledger {
    pub(crate) connection: Connection,
    pub(crate) home: PathBuf,
}

impl Ledger {
    /// Opens the ledger in that folder, and creates or migrates it if need be.
    pub fn open(home: &Path) -> Result<Self> {
        Self::connect(home, "normal")
    }

    /// Opens the ledger also on a full disk, where SQLite cannot make the file through which processes share the ledger.
    /// The ledger then keeps other processes out, so this is only for a command that ends soon.
    pub fn open_briefly(home: &Path) -> Result<Self> {
        match Self::open(home) {
            Err(error) if error.is_full_disk() => Self::connect(home, "exclusive"),
            result => result,
        }
    }

    fn connect(home: &Path, locking_mode: &str) -> Result<Self> {
        // Prompts and tool output are as private as the code that they quote.
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(home)
            .map_err(|error| std::io::Error::new(error.kind(), format!("cannot create {}: {error}", home.display())))?;
        let path = home.join("ledger.sqlite");
        let mut connection = Connection::open(&path)?;
        connection.busy_timeout(Duration::from_secs(10))?;
        connection.pragma_update(None, "locking_mode", locking_mode)?;
        // A killed process loses nothing. A power cut can lose the last events, but never damages the log.
        connection.pragma_update(None, "synchronous", "normal")?;
        schema::migrate(&mut connection, &path)?;
        Ok(Self { connection, home: home.to_owned() })
    }

    /// From here on, what this process stores also survives a power cut.
    pub fn sync_every_write(&self) -> Result<()> {
        Ok(self.connection.pragma_update(None, "synchronous", "full")?)
    }

    /// All that `writes` does is stored, or none of it.
    pub fn atomically<T>(&self, writes: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            return writes(self);
        }
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let value = writes(self)?;
        transaction.commit()?;
        Ok(value)
    }

    pub fn start(&self, run: &RunId, spec: RunSpec) -> Result<Record> {
        self.atomically(|_| {
            let parent = spec.lineage.as_ref().map(|lineage| lineage.parent.as_str());
            let row = (run.as_str(), spec.repository.as_os_str().as_bytes(), parent);
            self.connection.execute("INSERT INTO runs (id, repository, parent) VALUES (?1, ?2, ?3)", row)?;
            self.append(run, Event::RunStarted(Box::new(spec)))
        })
    }

    pub fn append(&self, run: &RunId, event: Event) -> Result<Record> {
        self.append_by(run, None, event)
    }

    pub fn append_by(&self, run: &RunId, agent: Option<&str>, event: Event) -> Result<Record> {
        self.atomically(|_| {
            let seq = self.last_seq(run)? + 1;
            let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let at = u64::try_from(since_1970.as_millis()).unwrap_or(u64::MAX);
            let record = Record { event, v: EVENT_VERSION, run: run.clone(), seq, at, agent: agent.map(Into::into) };
            let row = (run.as_str(), seq.cast_signed(), serde_json::to_string(&record)?);
            self.connection.prepare_cached("INSERT INTO events VALUES (?1, ?2, ?3)")?.execute(row)?;
            Ok(record)
        })
    }

    pub fn last_seq(&self, run: &RunId) -> Result<u64> {
        let mut statement =
            self.connection.prepare_cached("SELECT coalesce(max(seq), 0) FROM events WHERE run = ?1")?;
        Ok(statement.query_row([run.as_str()], |row| row.get::<_, i64>(0))?.cast_unsigned())
    }

    /// The next page of the events after `seq`. The page is empty at the end of the log.
    pub fn events_after(&self, run: &RunId, seq: u64) -> Result<Vec<Record>> {
        let query = "SELECT record FROM events WHERE run = ?1 AND seq > ?2 ORDER BY seq LIMIT 1000";
        let mut statement = self.connection.prepare_cached(query)?;
        let rows = statement.query_map((run.as_str(), seq.cast_signed()), |row| row.get::<_, String>(0))?;
        rows.map(|json| Ok(serde_json::from_str(&json?)?)).collect()
    }

    /// The events after the last that is a `mark`, in order, without those that name an agent.
    pub fn events_since(&self, run: &RunId, mark: impl Fn(&Event) -> bool) -> Result<Vec<Event>> {
        let mut statement = self.connection.prepare("SELECT record FROM events WHERE run = ?1 ORDER BY seq DESC")?;
        let mut events = Vec::new();
        for json in statement.query_map([run.as_str()], |row| row.get::<_, String>(0))? {
            match serde_json::from_str::<Record>(&json?)? {
                Record { agent: Some(_), .. } => {}
                Record { event, .. } if mark(&event) => break,
                Record { event, .. } => events.push(event),
            }
        }
        events.reverse();
        Ok(events)
    }

    pub fn events_of(&self, run: &RunId, agent: &str) -> Result<Vec<Event>> {
        self.events_by("SELECT record FROM events WHERE run = ?1 AND record ->> 'agent' = ?2 ORDER BY seq", run, agent)
    }

    /// The events of the agents that this agent asked, and of those that they asked.
    pub fn events_below(&self, run: &RunId, agent: &str) -> Result<Vec<Event>> {
        let query =
            "SELECT record FROM events WHERE run = ?1 AND instr(record ->> 'agent', ?2 || '/') = 1 ORDER BY seq";
        self.events_by(query, run, agent)
    }

    fn events_by(&self, query: &str, run: &RunId, agent: &str) -> Result<Vec<Event>> {
        let mut statement = self.connection.prepare_cached(query)?;
        let rows = statement.query_map((run.as_str(), agent), |row| row.get::<_, String>(0))?;
        rows.map(|json| Ok(serde_json::from_str::<Record>(&json?)?.event)).collect()
    }

    /// The repository's runs that a chat started, oldest first, each after the name of its conversation.
    pub fn conversations(&self, repository: &Path) -> Result<Vec<(RunId, RunId)>> {
        let query =
            "SELECT coalesce(record ->> '$.conversation.id', id), id FROM runs JOIN events ON run = id AND seq = 1
                     WHERE repository = ?1 AND record ->> 'conversation' IS NOT NULL ORDER BY number";
        let pair =
            |row: &rusqlite::Row<'_>| Ok((RunId::new(row.get::<_, String>(0)?), RunId::new(row.get::<_, String>(1)?)));
        let mut statement = self.connection.prepare(query)?;
        Ok(statement.query_map([repository.as_os_str().as_bytes()], pair)?.collect::<rusqlite::Result<_>>()?)
    }

    /// Keeps what the events up to `seq` fold to, so that a long log need not be read again. `fold` names the code that
    /// made it.
    pub fn keep_state(&self, run: &RunId, fold: u32, seq: u64, state: &[u8]) -> Result<()> {
        let row = (run.as_str(), fold, seq.cast_signed(), state);
        self.connection.execute("INSERT OR REPLACE INTO states VALUES (?1, ?2, ?3, ?4)", row)?;
        Ok(())
    }

    pub fn state(&self, run: &RunId, fold: u32) -> Result<Option<(u64, Vec<u8>)>> {
        let query = "SELECT seq, state FROM states WHERE run = ?1 AND fold = ?2";
        let read = |row: &rusqlite::Row<'_>| Ok((row.get::<_, i64>(0)?.cast_unsigned(), row.get(1)?));
        Ok(self.connection.query_row(query, (run.as_str(), fold), read).optional()?)
    }

    /// The runs of a repository that are below no other, latest first.
    pub fn runs(&self, repository: &Path) -> Result<Vec<RunId>> {
        self.ids("SELECT id FROM runs WHERE repository = ?1 AND parent IS NULL ORDER BY number DESC", repository)
    }

    /// The runs of a repository that are below another, latest first.
    pub fn nodes(&self, repository: &Path) -> Result<Vec<RunId>> {
        self.ids("SELECT id FROM runs WHERE repository = ?1 AND parent IS NOT NULL ORDER BY number DESC", repository)
    }

    fn ids(&self, query: &str, repository: &Path) -> Result<Vec<RunId>> {
        let mut statement = self.connection.prepare(query)?;
        let rows = statement.query_map([repository.as_os_str().as_bytes()], |row| row.get::<_, String>(0))?;
        rows.map(|id| Ok(RunId::new(id?))).collect()
    }

    /// The repositories that have a run.
    pub fn repositories(&self) -> Result<Vec<PathBuf>> {
        let mut statement = self.connection.prepare_cached("SELECT DISTINCT repository FROM runs")?;
        Ok(statement.query_map([], path)?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn repository_of(&self, run: &RunId) -> Result<Option<PathBuf>> {
        let mut statement = self.connection.prepare_cached("SELECT repository FROM runs WHERE id = ?1")?;
        Ok(statement.query_row([run.as_str()], path).optional()?)
    }

    /// The runs of all repositories that are below no other, latest first.
    pub fn all_runs(&self) -> Result<Vec<(PathBuf, RunId)>> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT repository, id FROM runs WHERE parent IS NULL ORDER BY number DESC")?;
        let rows = statement.query_map([], |row| Ok((path(row)?, RunId::new(row.get::<_, String>(1)?))))?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// This number changes whenever another connection has written anything.
    pub fn version(&self) -> Result<i64> {
        Ok(self.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?)
    }

    /// The events after `after` and up to `until`, less the turns of conversations, which are nearly all of a long run.
    /// A tool's result is among them if its summary starts with `shown`.
    pub fn milestones(&self, run: &RunId, after: u64, until: u64, shown: Option<&str>) -> Result<Vec<Record>> {
        // A record opens with `{"type":"`, and parsing each as JSON would take many times as long.
        let query = "SELECT record FROM events WHERE run = ?1 AND seq > ?2 AND seq <= ?3
                     AND (substr(record, 10, 5) NOT IN ('tool_', 'model', 'promp') OR instr(record, ?4)) ORDER BY seq";
        let mut statement = self.connection.prepare_cached(query)?;
        let shown = shown.map(|start| format!("\"summary\":\"{start}"));
        let span = (run.as_str(), after.cast_signed(), until.cast_signed(), shown);
        let rows = statement.query_map(span, |row| row.get::<_, String>(0))?;
        rows.map(|json| Ok(serde_json::from_str(&json?)?)).collect()
    }

    pub fn put(&self, bytes: &[u8]) -> Result<BlobId> {
        let id = BlobId::new(hex::encode(Sha256::digest(bytes)));
        self.connection.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?1, ?2)")?.execute((id.as_str(), bytes))?;
        Ok(id)
    }

    pub fn blob(&self, id: &BlobId) -> Result<Vec<u8>> {
        let bytes =
            self.connection.query_row("SELECT bytes FROM blobs WHERE hash = ?1", [id.as_str()], |row| row.get(0));
        bytes.optional()?.ok_or_else(|| LedgerError::NoBlob(id.clone()))
    }

    /// Makes this process the run's one driver.
    pub fn lock(&self, run: &RunId) -> Result<DriverLock> {
        DriverLock::take(&self.home.join("locks"), run)
    }

    pub fn is_driven(&self, run: &RunId) -> bool {
        DriverLock::is_held(&self.home.join("locks"), run)
    }
}

fn path(row: &Row<'_>) -> rusqlite::Result<PathBuf> {
    Ok(OsString::from_vec(row.get(0)?).into())
}
