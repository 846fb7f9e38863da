//! One attempt at a job, on a thread of its own.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use protocol::text::headline;
use protocol::{Attempt, Problem};
use temporalio_sdk::activities::ActivityContext;
use tokio::sync::{oneshot, watch};

use super::ticket::Ticket;
use super::transport::HttpTransport;
use crate::{RemoteWorker, VERSION};

/// A cancellation reaches a job with the answer to a heartbeat.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
/// A job gets as much stack as the main thread has, where the same jobs run in a driver.
const STACK_BYTES: usize = 8 << 20;

pub enum WorkerEvent<'a> {
    Ready,
    Began {
        job: &'a str,
        attempt: u32,
    },
    /// An attempt that ends with a problem has given the driver no outcome.
    Ended {
        job: &'a str,
        took: Duration,
        problem: Option<&'a Problem>,
    },
}

pub(crate) struct AttemptRunner {
    worker: Arc<RemoteWorker>,
    on_event: Box<dyn Fn(WorkerEvent<'_>) + Send + Sync>,
    stopping: watch::Sender<bool>,
}

impl AttemptRunner {
    pub fn new(worker: RemoteWorker, on_event: impl Fn(WorkerEvent<'_>) + Send + Sync + 'static) -> Self {
        Self { worker: Arc::new(worker), on_event: Box::new(on_event), stopping: watch::Sender::new(false) }
    }

    pub fn announce_ready(&self) {
        (self.on_event)(WorkerEvent::Ready);
    }

    /// Cancels the attempts under way, so that other workers can go on with their jobs.
    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }

    pub fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    /// An error is for Temporal's history: a line on the cause, and one on the remedy.
    pub async fn attempt(&self, context: &ActivityContext, ticket: Ticket) -> Result<(), String> {
        let job = &headline(&ticket.job, 300);
        let began = Instant::now();
        let info = context.info();
        let queued =
            info.scheduled_time.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default();
        let attempt = Attempt { queued: u64::try_from(queued.as_millis()).unwrap_or_default(), number: info.attempt };
        (self.on_event)(WorkerEvent::Began { job, attempt: attempt.number });
        let (ended, is_superseded) = match Self::transport(ticket, attempt) {
            Ok((transport, cancel)) => {
                let ended = self.on_thread(context, Arc::clone(&transport), &cancel).await;
                (ended, transport.is_superseded())
            }
            Err(problem) => (Err(problem), false),
        };
        (self.on_event)(WorkerEvent::Ended { job, took: began.elapsed(), problem: ended.as_ref().err() });
        match ended {
            Err(Problem { message, remedy, .. }) if !is_superseded => {
                Err(format!("on worker {}, {message}\n{}", self.worker.name(), remedy.unwrap_or_default()))
            }
            _ => Ok(()),
        }
    }

    fn transport(ticket: Ticket, attempt: Attempt) -> Result<(Arc<HttpTransport>, watch::Sender<bool>), Problem> {
        if ticket.version != *VERSION {
            let why =
                format!("devagent is of version {}, and the driver's is {}", *VERSION, headline(&ticket.version, 60));
            return Err(Problem::fault(why).with_remedy("Install one version on the driver and on every worker."));
        }
        let (cancel, cancelled) = watch::channel(false);
        Ok((Arc::new(HttpTransport::new(ticket, attempt, cancelled)?), cancel))
    }

    /// A job blocks its thread for git and for the driver, so its heartbeats come from this one.
    async fn on_thread(
        &self,
        context: &ActivityContext,
        transport: Arc<HttpTransport>,
        cancel: &watch::Sender<bool>,
    ) -> Result<(), Problem> {
        let (report, mut ended) = oneshot::channel();
        let worker = Arc::clone(&self.worker);
        let mut cancelled = cancel.subscribe();
        let work = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Problem::fault);
            let cancelled = async { _ = cancelled.wait_for(|is_cancelled| *is_cancelled).await };
            let _ = report.send(runtime.and_then(|runtime| runtime.block_on(worker.attempt(transport, cancelled))));
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map_err(Problem::fault)?;
        let mut stopping = self.stopping.subscribe();
        loop {
            let is_running = !*cancel.borrow();
            tokio::select! {
                ended = &mut ended => return ended.unwrap_or_else(|_| Err(Problem::fault("the job crashed"))),
                () = context.cancelled(), if is_running => { cancel.send_replace(true); }
                () = async { _ = stopping.wait_for(|is_stopping| *is_stopping).await }, if is_running => { cancel.send_replace(true); }
                () = tokio::time::sleep(HEARTBEAT) => {}
            }
            let _ = context.record_heartbeat(()).await;
        }
    }
}
