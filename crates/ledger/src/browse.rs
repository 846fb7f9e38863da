//! Reads across repositories and along very long runs, for a viewer that stays open.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use protocol::{Record, RunId};
use rusqlite::{OptionalExtension, Row};

use crate::Ledger;
use crate::log::Result;

fn path(row: &Row<'_>) -> rusqlite::Result<PathBuf> {
    Ok(OsString::from_vec(row.get(0)?).into())
}

impl Ledger {
    /// Those that have a run.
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

    /// It changes whenever another connection has written anything.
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
}
