//! A worker: it polls its queues, and gives each job a thread.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use engine::{Queue, RemoteWorker, VERSION};
use protocol::text::headline;
use protocol::{Attempt, Problem};
use temporalio_client::Client;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::activities::ActivityContext;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::runtime::{PollerBehavior, RuntimeOptions};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::sync::{oneshot, watch};

use crate::job::{JobActivities, JobWorkflow, Ticket, queue_name};
use crate::line::HttpLine;
use crate::server::{Server, root_cause};

/// A cancellation reaches a job with the answer to one.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// As the main thread has, where the same jobs run in a driver.
const STACK_BYTES: usize = 8 << 20;
/// A server that is away cannot be told of the shutdown.
const WINDING_DOWN: Duration = Duration::from_secs(10);

pub struct Terms {
    pub queues: Vec<Queue>,
    /// How many jobs it does at once from each queue.
    pub slots: usize,
}

pub enum News<'a> {
    Ready,
    Began {
        job: &'a str,
        attempt: u32,
    },
    /// With a problem, the driver was given no outcome.
    Ended {
        job: &'a str,
        took: Duration,
        problem: Option<&'a Problem>,
    },
}

pub(crate) struct Hands {
    workshop: Arc<RemoteWorker>,
    tell: Box<dyn Fn(News<'_>) + Send + Sync>,
    stopping: watch::Sender<bool>,
}

/// When `stop` ends, its jobs are handed back, for other workers to go on with.
pub async fn serve(
    server: &Server,
    workshop: RemoteWorker,
    terms: &Terms,
    tell: impl Fn(News<'_>) + Send + Sync + 'static,
    stop: impl Future<Output = ()>,
) -> Result<(), Problem> {
    let mut stop = std::pin::pin!(stop);
    let client = tokio::select! {
        client = server.connect(&workshop.name) => client?,
        () = &mut stop => return Ok(()),
    };
    let runtime = Runtime::from_current_tokio(RuntimeOptions::default()).map_err(Problem::fault)?;
    let hands =
        Arc::new(Hands { workshop: Arc::new(workshop), tell: Box::new(tell), stopping: watch::Sender::new(false) });
    let pollers = terms.queues.iter().map(|queue| poller(&runtime, client.clone(), *queue, terms.slots, &hands));
    let mut pollers = pollers.collect::<Result<Vec<_>, _>>()?;
    let switches: Vec<_> = pollers.iter().map(Worker::shutdown_handle).collect();
    (hands.tell)(News::Ready);
    let stopped = async {
        stop.await;
        hands.stopping.send_replace(true);
        for switch in &switches {
            switch();
        }
        tokio::time::sleep(WINDING_DOWN).await;
    };
    tokio::select! {
        ended = futures::future::try_join_all(pollers.iter_mut().map(Worker::run)) => {
            ended.map(drop).map_err(|error| server.unusable(&root_cause(&error)))
        }
        () = stopped => Ok(()),
    }
}

fn poller(
    runtime: &Runtime,
    client: Client,
    queue: Queue,
    slots: usize,
    hands: &Arc<Hands>,
) -> Result<Worker, Problem> {
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(8))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build();
    let options = WorkerOptions::new(queue_name(queue))
        .register_workflow::<JobWorkflow>()
        .map_err(Problem::fault)?
        .register_activities(JobActivities(Arc::clone(hands)))
        .deployment_options(WorkerDeploymentOptions::from_build_id(VERSION.clone()))
        .tuner(tuner)
        // A workflow that stuck to a worker would wait for it when it is lost, and these replay in no time.
        .max_cached_workflows(0)
        // Each open poll of a worker that is cut off can swallow a task.
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .build();
    Worker::new(runtime, client, options).map_err(Problem::fault)
}

impl Hands {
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
        (self.tell)(News::Began { job, attempt: attempt.number });
        let (ended, is_superseded) = match Self::line(ticket, attempt) {
            Ok((line, cancel)) => {
                let ended = self.on_thread(context, Arc::clone(&line), &cancel).await;
                (ended, line.is_superseded())
            }
            Err(problem) => (Err(problem), false),
        };
        (self.tell)(News::Ended { job, took: began.elapsed(), problem: ended.as_ref().err() });
        match ended {
            Err(Problem { message, remedy, .. }) if !is_superseded => {
                Err(format!("on worker {}, {message}\n{}", self.workshop.name, remedy.unwrap_or_default()))
            }
            _ => Ok(()),
        }
    }

    fn line(ticket: Ticket, attempt: Attempt) -> Result<(Arc<HttpLine>, watch::Sender<bool>), Problem> {
        if ticket.version != *VERSION {
            let why =
                format!("devagent is of version {}, and the driver's is {}", *VERSION, headline(&ticket.version, 60));
            return Err(Problem::fault(why).with_remedy("Install one version on the driver and on every worker."));
        }
        let (cancel, cancelled) = watch::channel(false);
        Ok((Arc::new(HttpLine::new(ticket, attempt, cancelled)?), cancel))
    }

    /// A job blocks its thread for git and for the driver, so its heartbeats come from this one.
    async fn on_thread(
        &self,
        context: &ActivityContext,
        line: Arc<HttpLine>,
        cancel: &watch::Sender<bool>,
    ) -> Result<(), Problem> {
        let (report, mut ended) = oneshot::channel();
        let workshop = Arc::clone(&self.workshop);
        let mut cancelled = cancel.subscribe();
        let work = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Problem::fault);
            let cancelled = async { _ = cancelled.wait_for(|it| *it).await };
            let _ = report.send(runtime.and_then(|runtime| runtime.block_on(workshop.carry_out(line, cancelled))));
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map_err(Problem::fault)?;
        let mut stopping = self.stopping.subscribe();
        loop {
            let is_running = !*cancel.borrow();
            tokio::select! {
                ended = &mut ended => return ended.unwrap_or_else(|_| Err(Problem::fault("the job crashed"))),
                () = context.cancelled(), if is_running => { cancel.send_replace(true); }
                () = async { _ = stopping.wait_for(|it| *it).await }, if is_running => { cancel.send_replace(true); }
                () = tokio::time::sleep(HEARTBEAT) => {}
            }
            let _ = context.record_heartbeat(()).await;
        }
    }
}
