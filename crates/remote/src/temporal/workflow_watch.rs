//! Starts one job's workflow or finds it, and says why if nothing comes of it. Its outcome goes to the endpoint instead.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::Incoming;
use protocol::Problem;
use protocol::text::headline;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::tonic::{Code, IntoRequest, Status};
use temporalio_client::{
    Client, WorkflowCancelOptions, WorkflowDescribeOptions, WorkflowGetResultOptions, WorkflowHandle,
    WorkflowIdConflictPolicy, WorkflowStartOptions,
};
use temporalio_common::error::IncomingError;
use temporalio_common::protos::temporal::api::enums::v1::{PendingActivityState, TaskQueueType};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeTaskQueueRequest;
use tokio::sync::{mpsc, oneshot};

use super::job::{ATTEMPTS, HEARTBEAT_TIMEOUT, JobWorkflow};
use super::server::Server;
use super::ticket::Ticket;

const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// How long the server may be away, and how long a queue may be without a worker.
const MAX_OUTAGE: Duration = Duration::from_mins(2);
const MAX_WITHOUT_WORKER: Duration = Duration::from_secs(20);
/// A live worker polls at least once a minute.
const STALE_POLL: Duration = Duration::from_secs(75);
const BETWEEN_NOTICES: Duration = Duration::from_mins(1);
/// A workflow that ends with no word to this driver was one of an earlier driver's. That cannot happen often.
const MAX_STARTS: usize = 3;

type Handle = WorkflowHandle<Client, JobWorkflow>;

pub(crate) struct TemporalClient {
    server: Server,
    client: Client,
    /// When the person was last given each notice, so that fifty jobs do not say it fifty times.
    notices: Mutex<HashMap<String, Instant>>,
}

pub(crate) struct WorkflowWatch {
    pub temporal: Arc<TemporalClient>,
    pub ticket: Ticket,
    pub queue: String,
    pub job_server: mpsc::Sender<Incoming>,
}

impl TemporalClient {
    pub fn new(server: Server, client: Client) -> Self {
        Self { server, client, notices: Mutex::default() }
    }

    fn notice(&self, text: String) -> Option<String> {
        let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
        let is_news = notices.get(&text).is_none_or(|said| said.elapsed() > BETWEEN_NOTICES);
        is_news.then(|| notices.insert(text.clone(), Instant::now())).map(|_| text)
    }
}

impl WorkflowWatch {
    /// With `replaces`, a workflow of that id has a ticket that is no longer good.
    pub async fn until(self, mut ended: oneshot::Receiver<()>, replaces: bool) {
        let is_done = tokio::select! {
            biased;
            ended = &mut ended => ended.is_ok(),
            fault = self.follow(replaces) => {
                let _ = self.job_server.send(fault).await;
                ended.await.is_ok()
            }
        };
        if !is_done {
            let _ = self.handle().cancel(WorkflowCancelOptions::default()).await;
        }
    }

    fn handle(&self) -> Handle {
        self.temporal.client.get_workflow_handle::<JobWorkflow>(self.ticket.job.clone())
    }

    async fn follow(&self, replaces: bool) -> Incoming {
        for start in 0..MAX_STARTS {
            let is_own = match self.start(replaces && start == 0).await {
                Ok(is_own) => is_own,
                Err(problem) => return Incoming::Unusable(problem),
            };
            let ending = tokio::select! {
                ending = self.ending() => ending,
                Err(problem) = self.watch_queue() => return Incoming::Unusable(problem),
            };
            if let Some(fault) = ending.filter(|_| is_own) {
                return fault;
            }
        }
        Incoming::Unusable(
            Problem::fault(format!("{} keeps ending with no word from its worker", self.ticket.job))
                .with_remedy("Check that --advertise leads workers to this driver."),
        )
    }

    /// Starts the workflow, and gives false if it was there already.
    async fn start(&self, replaces: bool) -> Result<bool, Problem> {
        let policy =
            if replaces { WorkflowIdConflictPolicy::TerminateExisting } else { WorkflowIdConflictPolicy::Fail };
        let began = Instant::now();
        loop {
            let options = WorkflowStartOptions::new(self.queue.clone(), self.ticket.job.clone())
                .id_conflict_policy(policy)
                .task_timeout(HEARTBEAT_TIMEOUT / 2)
                .build();
            match self.temporal.client.start_workflow(JobWorkflow::run, self.ticket.clone(), options).await {
                Ok(_) => return Ok(true),
                Err(WorkflowStartError::AlreadyStarted { .. }) => return Ok(false),
                Err(WorkflowStartError::Rpc(status)) => self.wait_out_outage(&status, began).await?,
                Err(error) => return Err(super::errors::fault(error)),
            }
        }
    }

    /// Waits a little, unless the server has been away too long or has refused.
    async fn wait_out_outage(&self, status: &Status, since: Instant) -> Result<(), Problem> {
        let is_refusal = matches!(
            status.code(),
            Code::Unauthenticated | Code::PermissionDenied | Code::InvalidArgument | Code::NotFound
        );
        if is_refusal || since.elapsed() > MAX_OUTAGE {
            return Err(self.temporal.server.unusable(status.message()));
        }
        let notice = self
            .temporal
            .notice(format!("Temporal at {} does not answer; waiting for it", self.temporal.server.address()));
        if let Some(notice) = notice {
            let _ = self.job_server.send(Incoming::Delay(notice)).await;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    }

    /// What went wrong with the workflow, if anything did.
    async fn ending(&self) -> Option<Incoming> {
        let job = &self.ticket.job;
        loop {
            return match self.handle().get_result(WorkflowGetResultOptions::default()).await {
                // A server that has lost its data no longer knows it.
                Ok(()) | Err(WorkflowGetResultError::NotFound(_)) => None,
                Err(WorkflowGetResultError::Failed(error)) => Some(failure(job, &error)),
                // `watch_queue` decides how long the server may be away.
                Err(WorkflowGetResultError::Rpc(_)) => {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
                Err(error) => Some(Incoming::Failed(Problem::fault(format!("{job} was ended in Temporal: {error}")))),
            };
        }
    }

    /// A job may wait in a long queue for as long as it takes, but not in one that nobody serves.
    async fn watch_queue(&self) -> Result<Infallible, Problem> {
        let mut answered = Instant::now();
        let mut served = Instant::now();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            match self.is_served().await {
                Err(status) => {
                    self.wait_out_outage(&status, answered).await?;
                    served = Instant::now();
                    continue;
                }
                Ok(true) => served = Instant::now(),
                Ok(false) if served.elapsed() > MAX_WITHOUT_WORKER => {
                    let queue = &self.queue;
                    let Server { namespace, .. } = &self.temporal.server;
                    let address = self.temporal.server.address();
                    return Err(Problem::fault(format!(
                        "no worker serves the queue {queue} in the namespace {namespace}"
                    ))
                    .with_remedy(format!(
                        "Start one: `devagent worker --temporal {address} --namespace {namespace}`."
                    )));
                }
                Ok(false) => {}
            }
            answered = Instant::now();
        }
    }

    /// Whether a worker has the job, or else one polls its queue.
    async fn is_served(&self) -> Result<bool, Status> {
        let described = match self.handle().describe(WorkflowDescribeOptions::default()).await {
            Ok(described) => described,
            Err(temporalio_client::errors::WorkflowInteractionError::Rpc(status)) => return Err(status),
            Err(_) => return Ok(true),
        };
        if described.raw().pending_activities.iter().any(|activity| activity.state() == PendingActivityState::Started) {
            return Ok(true);
        }
        let _ = self.job_server.send(Incoming::Idle).await;
        if let Some(notice) = self.temporal.notice(format!("waiting for a worker on the queue {}", self.queue)) {
            let _ = self.job_server.send(Incoming::Delay(notice)).await;
        }
        // A worker whose slots are all taken polls for workflows only.
        let request = DescribeTaskQueueRequest {
            namespace: self.temporal.server.namespace.clone(),
            task_queue: Some(TaskQueue { name: self.queue.clone(), ..TaskQueue::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..DescribeTaskQueueRequest::default()
        };
        let queue =
            self.temporal.client.connection().workflow_service().describe_task_queue(request.into_request()).await?;
        let mut polls = queue
            .into_inner()
            .pollers
            .into_iter()
            .filter_map(|poller| SystemTime::try_from(poller.last_access_time?).ok());
        Ok(polls.any(|at| at.elapsed().unwrap_or_default() < STALE_POLL))
    }
}

/// A job may be what kills its workers. But one that they all turn down says more of them than of itself.
fn failure(job: &str, error: &IncomingError) -> Incoming {
    let causes: Vec<&IncomingError> = std::iter::successors(Some(error), |error| error.cause()).collect();
    if causes.iter().any(|cause| cause.as_timeout().is_some()) {
        let problem = Problem::fault(format!("{job} was tried {ATTEMPTS} times, and its last worker fell silent"));
        return Incoming::Failed(
            problem.with_remedy("See whether the workers run out of memory, or lose their network."),
        );
    }
    let why = &causes.last().unwrap_or(&error).failure().message;
    let (why, remedy) = why
        .split_once('\n')
        .filter(|(_, remedy)| !remedy.is_empty())
        .unwrap_or((why, "The workers' own output says more."));
    let problem = Problem::fault(format!("{job} was tried {ATTEMPTS} times: {}", headline(why, 600)));
    Incoming::Unusable(problem.with_remedy(headline(remedy, 600)))
}
