//! The workers that a run's jobs are sent to.

use serde::{Deserialize, Serialize};

/// A pool holds no keys, which come from each process's own environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    pub temporal: String,
    pub namespace: String,
    /// The git URL through which code travels.
    pub remote: String,
    /// Where the driver's endpoint listens, and its address as workers know it.
    pub listen: Option<String>,
    pub advertise: Option<String>,
}

/// One try at a job. A later one is greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Attempt {
    /// When the job was queued, in milliseconds since 1970 by Temporal's clock.
    pub queued: u64,
    pub number: u32,
}

/// The one attempt whose word counts for a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// A run has one job at a time in each lane.
    pub lane: String,
    /// The job's key, which is also its workflow's id.
    pub job: String,
    pub worker: String,
    pub attempt: Attempt,
}
