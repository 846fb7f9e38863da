//! A worker: it polls its queues, and gives each job a thread.

use std::sync::Arc;
use std::time::Duration;

use crate::{Queue, RemoteWorker, VERSION};
use protocol::Problem;
use temporalio_client::Client;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::runtime::{PollerBehavior, RuntimeOptions};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use super::attempt::{AttemptRunner, HEARTBEAT, WorkerEvent};
use super::errors::{fault, root_cause};
use super::job::{JobActivities, JobWorkflow};
use super::server::Server;
use super::ticket::queue_name;

/// A server that is away cannot be told of the shutdown.
const WINDING_DOWN: Duration = Duration::from_secs(10);

pub struct Capacity {
    pub queues: Vec<Queue>,
    /// How many jobs the worker does at once from each queue.
    pub slots: usize,
}

/// When `stop` ends, its jobs are handed back, for other workers to go on with.
pub async fn serve(
    server: &Server,
    worker: RemoteWorker,
    capacity: &Capacity,
    on_event: impl Fn(WorkerEvent<'_>) + Send + Sync + 'static,
    stop: impl Future<Output = ()>,
) -> Result<(), Problem> {
    let mut stop = std::pin::pin!(stop);
    let client = tokio::select! {
        client = server.connect(worker.name()) => client?,
        () = &mut stop => return Ok(()),
    };
    let runtime = Runtime::from_current_tokio(RuntimeOptions::default()).map_err(fault)?;
    let runner = Arc::new(AttemptRunner::new(worker, on_event));
    let pollers = capacity.queues.iter().map(|queue| poller(&runtime, client.clone(), *queue, capacity.slots, &runner));
    let mut pollers = pollers.collect::<Result<Vec<_>, _>>()?;
    let shutdown_handles: Vec<_> = pollers.iter().map(Worker::shutdown_handle).collect();
    runner.announce_ready();
    let stopped = async {
        stop.await;
        runner.stop();
        for shut_down in &shutdown_handles {
            shut_down();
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
    runner: &Arc<AttemptRunner>,
) -> Result<Worker, Problem> {
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(8))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build();
    let options = WorkerOptions::new(queue_name(queue))
        .register_workflow::<JobWorkflow>()
        .map_err(fault)?
        .register_activities(JobActivities(Arc::clone(runner)))
        .deployment_options(WorkerDeploymentOptions::from_build_id(VERSION.clone()))
        .tuner(tuner)
        // A workflow that stuck to a worker would wait for it when it is lost, and these replay in no time.
        .max_cached_workflows(0)
        // Each open poll of a worker that is cut off can swallow a task.
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .build();
    Worker::new(runtime, client, options).map_err(fault)
}
