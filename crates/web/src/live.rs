//! What the runs' drivers have said that is no event, and so is not in the ledger.

use std::collections::HashMap;
use std::sync::Mutex;

use protocol::RunId;
use protocol::text::{clip, headline};
use tokio::sync::watch;

use crate::threads::lock;

const MAX_PROSE_BYTES: usize = 64 << 10;
const MOST_NOTES: usize = 20;

#[derive(Clone, Default)]
pub struct LiveRun {
    /// What is going on, until the next event.
    pub activity: Option<String>,
    /// The answer that is being written.
    pub prose: String,
    /// Notes, such as on an attachment that could not be read, stand until the next request.
    pub notes: Vec<String>,
}

impl LiveRun {
    pub fn set_activity(&mut self, text: &str) {
        self.activity = Some(headline(text, 200));
    }

    pub fn add_prose(&mut self, line: &str) {
        self.prose = clip(&format!("{}{line}\n", self.prose), MAX_PROSE_BYTES).into();
    }

    pub fn add_note(&mut self, note: &str) {
        if self.notes.len() < MOST_NOTES {
            self.notes.push(headline(note, 500));
        }
    }
}

/// The server's state that changes without the ledger, and the signal with which pages learn of such a change.
pub struct Live {
    runs: Mutex<HashMap<RunId, LiveRun>>,
    changes: watch::Sender<()>,
}

impl Live {
    pub fn new() -> Self {
        Self { runs: Mutex::default(), changes: watch::Sender::new(()) }
    }

    pub fn get(&self, run: &RunId) -> LiveRun {
        lock(&self.runs).get(run).cloned().unwrap_or_default()
    }

    pub fn change(&self, run: &RunId, change: impl FnOnce(&mut LiveRun)) {
        let mut runs = lock(&self.runs);
        change(runs.entry(run.clone()).or_default());
        runs.retain(|_, live| live.activity.is_some() || !live.prose.is_empty() || !live.notes.is_empty());
        self.refresh_pages();
    }

    pub fn refresh_pages(&self) {
        self.changes.send_replace(());
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}
