//! What waits to be dealt with: commands for a run's driver, its news for the user's hook, and its workers' calls.

use protocol::RunId;

use crate::Ledger;
use crate::log::Result;

#[derive(Debug, Clone, Copy)]
pub enum Tray {
    Inbox,
    Outbox,
    /// The budget that workers have reserved. It outlasts the driver, as their calls do.
    Holds,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Letter {
    /// No other letter ever has it.
    pub id: i64,
    pub body: String,
}

impl Tray {
    fn name(self) -> &'static str {
        match self {
            Self::Inbox => "inbox",
            Self::Outbox => "outbox",
            Self::Holds => "holds",
        }
    }
}

impl Ledger {
    /// Returns the letter's id.
    pub fn post(&self, run: &RunId, tray: Tray, body: &str) -> Result<i64> {
        let mut statement =
            self.connection.prepare_cached("INSERT INTO letters (run, tray, body) VALUES (?1, ?2, ?3)")?;
        Ok(statement.insert((run.as_str(), tray.name(), body))?)
    }

    /// Oldest first.
    pub fn letters(&self, run: &RunId, tray: Tray) -> Result<Vec<Letter>> {
        let query = "SELECT id, body FROM letters WHERE run = ?1 AND tray = ?2 ORDER BY id";
        let mut statement = self.connection.prepare_cached(query)?;
        let rows = statement
            .query_map((run.as_str(), tray.name()), |row| Ok(Letter { id: row.get(0)?, body: row.get(1)? }))?;
        rows.map(|letter| Ok(letter?)).collect()
    }

    pub fn discard(&self, letter: i64) -> Result<()> {
        self.connection.execute("DELETE FROM letters WHERE id = ?1", [letter])?;
        Ok(())
    }
}
