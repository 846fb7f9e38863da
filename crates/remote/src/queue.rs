//! What the driver needs of the system that queues its jobs.

use protocol::Problem;
use tokio::sync::{mpsc, oneshot};

use crate::wire::{Answer, Envelope};

pub trait JobQueue: Send + Sync {
    /// The public key with which the driver answers its workers.
    fn driver_key(&self) -> &str;

    /// Queues the job with that key, unless it is queued or under way already.
    fn post(&self, key: &str, queue: Queue) -> PostedJob;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// Jobs that call a model.
    Build,
    /// Jobs that only run checks.
    Verify,
}

/// The driver's end of a job. Dropping it before `done` is sent cancels the job.
pub struct PostedJob {
    pub incoming: mpsc::Receiver<Incoming>,
    pub done: oneshot::Sender<()>,
}

pub enum Incoming {
    /// A worker's call. The driver gives no answer to an attempt that no longer counts.
    Call(Box<Envelope>, oneshot::Sender<Answer>),
    /// No worker has the job.
    Idle,
    /// Why nothing happens, in words for the person.
    Delay(String),
    Failed(Problem),
    /// The job has failed, and any other would fail in the same way.
    Unusable(Problem),
}

impl Queue {
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Verify => "verify",
        }
    }
}
