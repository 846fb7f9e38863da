//! The jobs of one node that are under way. They all run on the driver's one thread.

use std::collections::HashMap;

use agent::Halt;
use futures_util::StreamExt;
use futures_util::future::{AbortHandle, LocalBoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use protocol::Stop;
use schedule::JobKey;

/// How a job has ended: with the run going on, or with a stop for it.
pub(super) type JobResult = Result<Option<Stop>, Halt>;

/// Dropping this drops all the jobs.
#[derive(Default)]
pub(super) struct RunningJobs<'a> {
    jobs: FuturesUnordered<LocalBoxFuture<'a, (JobKey, JobResult)>>,
    handles: HashMap<JobKey, AbortHandle>,
}

impl<'a> RunningJobs<'a> {
    /// A job that has been told to end counts until it is gone.
    pub fn contains(&self, key: &JobKey) -> bool {
        self.handles.contains_key(key)
    }

    pub fn start(&mut self, key: JobKey, job: LocalBoxFuture<'a, JobResult>) {
        let (job, handle) = abortable(job);
        self.handles.insert(key.clone(), handle);
        self.jobs.push(Box::pin(async move { (key, job.await.unwrap_or(Ok(None))) }));
    }

    /// Ends the jobs that may be cancelled and that are not among the wanted ones.
    pub fn drop_unwanted(&self, wanted: &[JobKey]) {
        for (key, handle) in &self.handles {
            if key.is_cancellable() && !wanted.contains(key) {
                handle.abort();
            }
        }
    }

    /// Lets the jobs work until one of them ends. With no job, this waits for ever.
    pub async fn next_result(&mut self) -> JobResult {
        let Some((key, result)) = self.jobs.next().await else { return std::future::pending().await };
        self.handles.remove(&key);
        result
    }
}
