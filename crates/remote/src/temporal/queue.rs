//! The driver's link to Temporal, for as long as it drives one run.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::{JobQueue, Members, PostedJob, Queue, VERSION};
use protocol::{Pool, Problem};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinSet;

use super::endpoint::Endpoint;
use super::server::Server;
use super::ticket::{Ticket, queue_name};
use super::workflow_watch::{TemporalClient, WorkflowWatch};

/// The time for cancelling jobs. A job that is not cancelled in time ends when it finds the driver gone.
const WINDING_DOWN: Duration = Duration::from_secs(2);

pub(super) struct TemporalQueue {
    temporal: Arc<TemporalClient>,
    endpoint: Arc<Endpoint>,
    closing: Arc<Notify>,
    tasks: Mutex<JoinSet<()>>,
}

impl TemporalQueue {
    /// `file` keeps what a restarted driver needs in order to find its jobs again.
    pub async fn open(server: Server, pool: &Pool, members: Members, file: &Path) -> Result<Self, Problem> {
        let client = server.connect("devagent").await?;
        let (endpoint, listener) = Endpoint::bind(pool, &server, members, file).await?;
        let closing = Arc::new(Notify::new());
        let mut tasks = JoinSet::new();
        let closed = Arc::clone(&closing);
        tasks.spawn(Arc::clone(&endpoint).serve(listener, async move { closed.notified().await }));
        Ok(Self { temporal: Arc::new(TemporalClient::new(server, client)), endpoint, closing, tasks: tasks.into() })
    }

    /// Lets the last answers and cancellations go out.
    pub async fn close(&self) {
        self.closing.notify_one();
        let mut tasks = std::mem::take(&mut *self.tasks.lock().unwrap_or_else(PoisonError::into_inner));
        let _ = tokio::time::timeout(WINDING_DOWN, async { while tasks.join_next().await.is_some() {} }).await;
        tasks.shutdown().await;
    }
}

impl JobQueue for TemporalQueue {
    fn driver_key(&self) -> &str {
        &self.endpoint.public_key
    }

    fn post(&self, key: &str, queue: Queue) -> PostedJob {
        let (job_server, incoming) = mpsc::channel(4);
        let (done, ended) = oneshot::channel();
        self.endpoint.register_job(key, job_server.clone());
        let ticket = Ticket {
            version: VERSION.clone(),
            endpoint: self.endpoint.url.clone(),
            job: key.into(),
            driver_key: self.endpoint.public_key.clone(),
        };
        let watch =
            WorkflowWatch { temporal: Arc::clone(&self.temporal), ticket, queue: queue_name(queue), job_server };
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(watch.until(ended, self.endpoint.has_moved));
        PostedJob { incoming, done }
    }
}
