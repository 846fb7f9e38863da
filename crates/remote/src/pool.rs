//! The workers of one tree, for as long as its driver drives it.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use agent::Halt;
use engine::{AgentServices, Driver, LocalStore, RunStore, Telemetry, Workers};
use futures_util::future::LocalBoxFuture;
use protocol::{Event, Problem};
use schedule::Job;

use crate::job_rules;
use crate::job_server::{JobServer, Served};
use crate::membership::Rendezvous;
use crate::queue::JobQueue;
use crate::sharing::SharedCommits;
use crate::wire::Outcome;

/// By then a restarted driver has come to its jobs, and knows which of the stored reservations are still in use.
const SETTLING: Duration = Duration::from_secs(3);

pub struct WorkerPool {
    queue: Arc<dyn JobQueue>,
    commits: SharedCommits,
    /// Until then, a call that is short of budget waits, since a stranded reservation may yet be given back.
    settled_at: Instant,
    /// Once one job has found the queue unusable, the others need not each wait to find that.
    fault: OnceLock<Problem>,
}

impl WorkerPool {
    /// `remote` is the git remote through which commits travel.
    pub fn new(driver: &Driver<'_>, queue: Arc<dyn JobQueue>, remote: &str) -> Self {
        let rendezvous = Rendezvous::new(driver.id(), remote);
        let snapshot = driver.run().spec.base.snapshot.clone();
        Self {
            commits: SharedCommits::new(driver.engine().repo.clone(), rendezvous, queue.driver_key(), snapshot),
            queue,
            settled_at: Instant::now() + if driver.follows_crash() { SETTLING } else { Duration::ZERO },
            fault: OnceLock::new(),
        }
    }

    /// Posts the job again after each pause, until it has ended.
    async fn run_job(&self, mut server: JobServer<'_>, store: &LocalStore<'_>, job: &Job) -> Result<Event, Halt> {
        loop {
            match self.post_and_serve(&server, store, job).await.inspect_err(|_| server.strand_reservation())? {
                Outcome::Ended(event) => return Ok(*event),
                Outcome::Paused(wait, seen) => {
                    store.wait(wait, seen).await?;
                    server.mark_waited();
                }
                Outcome::BudgetSpent => {
                    store.budget().note_stranded()?;
                    return Err(Halt::BudgetSpent);
                }
                Outcome::Failed(problem) if problem.request.is_some() => return Err(problem.into()),
                Outcome::Failed(problem) => {
                    let message = format!("on worker {}, {}", server.worker().unwrap_or_default(), problem.message);
                    return Err(Problem { message, ..problem }.into());
                }
            }
        }
    }

    async fn post_and_serve(
        &self,
        server: &JobServer<'_>,
        store: &LocalStore<'_>,
        job: &Job,
    ) -> Result<Outcome, Problem> {
        if let Some(fault) = self.fault.get() {
            return Err(fault.clone());
        }
        self.commits.push(job_rules::commits(job, store)?).await?;
        match server.serve(self.queue.post(server.key(), server.queue())).await? {
            Served::Outcome(outcome) => Ok(outcome),
            Served::Unusable(problem) => Err(self.fault.get_or_init(|| problem).clone()),
        }
    }
}

impl Workers for WorkerPool {
    fn takes(&self, store: &LocalStore<'_>, job: &Job) -> bool {
        job_rules::queue(job).is_some() && store.journal().root().run().cleared_pool().is_some()
    }

    fn run<'a>(
        &'a self,
        store: &'a LocalStore<'a>,
        services: &'a AgentServices<'a>,
        telemetry: &'a Telemetry,
        job: &'a Job,
    ) -> LocalBoxFuture<'a, Result<Event, Halt>> {
        Box::pin(async move {
            let server = JobServer::open(store, &services.kit.rules, telemetry, &self.commits, job, self.settled_at)?;
            self.run_job(server, store, job).await
        })
    }
}
