//! Blocking work that reports progress, and stops when the future that awaits it is dropped.

use model::{Notice, Notices};
use tokio::sync::mpsc;

use crate::error::{Error, Result};

/// The worker's line to whoever waits for it.
pub struct Job(Option<mpsc::UnboundedSender<Notice>>);

impl Job {
    /// Work that nobody watches or stops.
    pub const UNWATCHED: Self = Self(None);

    pub async fn run<T: Send + 'static>(
        notices: Notices<'_>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let worker = tokio::task::spawn_blocking(move || work(&Self(Some(sender))));
        while let Some(notice) = receiver.recv().await {
            notices(notice);
        }
        worker.await.map_err(|panic| Error::damaged(format!("it could not be computed: {panic}")))?
    }

    pub fn announce(&self, what: String) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |sender| sender.send(Notice::Preparing { what }).map_err(|_| Error::Stopped))
    }

    /// Fails once nobody waits any more. Long work calls it every fraction of a second.
    pub fn check(&self) -> Result<()> {
        if self.0.as_ref().is_some_and(mpsc::UnboundedSender::is_closed) { Err(Error::Stopped) } else { Ok(()) }
    }
}
