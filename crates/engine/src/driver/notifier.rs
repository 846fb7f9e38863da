//! Sends the root's outbox to the user's hook. News stays there until the hook has taken it, so it may come twice, but
//! is never lost. A hook that fails never stops the run.

use std::cell::Cell;
use std::time::Duration;

use ledger::{Queue, QueueItem};

use crate::store::Journal;

/// A run that is at rest has no later chance, so its hook is tried this often.
const LAST_TRIES: u32 = 3;

#[derive(Default)]
pub(super) struct Notifier {
    /// The newest item that the hook has been offered.
    offered: Cell<Option<i64>>,
}

impl Notifier {
    /// Tries once. A hook that is down is tried again only when there is more to tell.
    pub async fn send_news(&self, journal: &Journal<'_>) {
        let items = outbox(journal);
        let newest = items.last().map(|item| item.id);
        if self.offered.replace(newest) != newest {
            send(journal, items, 1).await;
        }
    }

    pub async fn send_last_news(&self, journal: &Journal<'_>) {
        let items = outbox(journal);
        self.offered.set(items.last().map(|item| item.id));
        send(journal, items, LAST_TRIES).await;
    }
}

fn outbox(journal: &Journal<'_>) -> Vec<QueueItem> {
    if journal.engine().hook.is_none() {
        return Vec::new();
    }
    Queue::Outbox.items(&journal.engine().ledger(), journal.id()).unwrap_or_default()
}

async fn send(journal: &Journal<'_>, items: Vec<QueueItem>, tries: u32) {
    let engine = journal.engine();
    let Some(hook) = &engine.hook else { return };
    let mut failures = 0;
    for item in items {
        while let Err(why) = hook.send(&item.body, &engine.env, engine.root()).await {
            failures += 1;
            if failures >= tries {
                let _ = journal.note(format!("your notify hook failed, and will be sent its news again: {why}"));
                return;
            }
            tokio::time::sleep(Duration::from_millis(250 << failures)).await;
        }
        let _ = Queue::remove(&engine.ledger(), item.id);
    }
}
