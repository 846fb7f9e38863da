//! All that Temporal is told of a job.

use serde::{Deserialize, Serialize};

use crate::Queue;

/// Every version can read a ticket, so that a worker can say that it is of the wrong one. A ticket stays in Temporal's history, and so must
/// hold no secret.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ticket {
    pub version: String,
    pub endpoint: String,
    pub job: String,
    /// The endpoint's public key. A worker believes it only once the run's git remote has a ref for it.
    pub driver_key: String,
}

pub(crate) fn queue_name(queue: Queue) -> String {
    format!("devagent-{}", queue.name())
}
