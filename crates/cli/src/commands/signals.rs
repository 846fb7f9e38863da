//! Ctrl-C, `kill` and a closed terminal all end a run in the same tidy way.

use protocol::Problem;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;

static KEY: Notify = Notify::const_new();

pub(super) struct Signals {
    caught: [Signal; 3],
    /// Whether one has come that ends a chat too, and not only its work.
    pub must_leave: bool,
}

impl Signals {
    pub fn catch() -> Result<Self, Problem> {
        let catch = |kind| signal(kind).map_err(Problem::fault);
        let caught = [catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?, catch(SignalKind::hangup())?];
        Ok(Self { caught, must_leave: false })
    }

    /// While a line is being edited, Ctrl-C is only a key, and the editor would take a signal for another.
    pub fn interrupt() {
        KEY.notify_one();
    }

    /// The work's result, or `None` if a signal came first. Ctrl-C also reaches git, whose death may be seen sooner.
    pub async fn or<T>(&mut self, work: impl Future<Output = Result<T, Problem>>) -> Result<Option<T>, Problem> {
        let result = tokio::select! {
            biased;
            () = self.next() => return Ok(None),
            result = work => result,
        };
        if result.is_err() && tokio::time::timeout(engine::SIGNAL_DELAY, self.next()).await.is_ok() {
            return Ok(None);
        }
        result.map(Some)
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.caught;
        self.must_leave |= tokio::select! {
            () = KEY.notified() => false,
            _ = interrupt.recv() => false,
            _ = terminate.recv() => true,
            _ = hangup.recv() => true,
        };
    }
}
