//! What waits to be dealt with: commands for a run's driver, its news for the user's hook, and reservations of budget.

use protocol::RunId;

use crate::log::{Ledger, Result};

/// Each run has one queue of each kind.
#[derive(Debug, Clone, Copy)]
pub enum Queue {
    Inbox,
    Outbox,
    /// The budget that is reserved for calls under way. A reservation outlasts the driver, as a worker's call does.
    Reservations,
}

#[derive(Debug, PartialEq, Eq)]
pub struct QueueItem {
    /// No other item of any queue ever has this id.
    pub id: i64,
    pub body: String,
}

impl Queue {
    /// Adds an item, and gives its id.
    pub fn push(self, ledger: &Ledger, run: &RunId, body: &str) -> Result<i64> {
        let mut statement =
            ledger.connection.prepare_cached("INSERT INTO letters (run, tray, body) VALUES (?1, ?2, ?3)")?;
        Ok(statement.insert((run.as_str(), self.stored_name(), body))?)
    }

    /// The run's items, oldest first.
    pub fn items(self, ledger: &Ledger, run: &RunId) -> Result<Vec<QueueItem>> {
        let query = "SELECT id, body FROM letters WHERE run = ?1 AND tray = ?2 ORDER BY id";
        let mut statement = ledger.connection.prepare_cached(query)?;
        let rows = statement.query_map((run.as_str(), self.stored_name()), |row| {
            Ok(QueueItem { id: row.get(0)?, body: row.get(1)? })
        })?;
        rows.map(|item| Ok(item?)).collect()
    }

    /// Takes the item with that id off whichever queue has it.
    pub fn remove(ledger: &Ledger, item: i64) -> Result<()> {
        ledger.connection.execute("DELETE FROM letters WHERE id = ?1", [item])?;
        Ok(())
    }

    fn stored_name(self) -> &'static str {
        match self {
            Self::Inbox => "inbox",
            Self::Outbox => "outbox",
            Self::Reservations => "holds",
        }
    }
}
