//! Carries out one job, here or on a worker, inside its span. Every job that calls a model or runs checks comes here.

use agent::Halt;
use futures_util::future::LocalBoxFuture;
use protocol::{Event, Problem};
use schedule::Job;
use tracing::Instrument;

use crate::jobs::{self, JobContext, StepCache, TreeResources};
use crate::services::AgentServices;
use crate::store::{LocalStore, RunStore};
use crate::telemetry::{self, Telemetry};

/// Other machines that carry out a tree's jobs. The crate `remote` implements this.
pub trait Workers {
    /// Whether the job goes to a worker.
    fn takes(&self, store: &LocalStore<'_>, job: &Job) -> bool;

    /// Has a worker do the job, and answers its calls from `store`. Dropping the future cancels the job.
    fn run<'a>(
        &'a self,
        store: &'a LocalStore<'a>,
        services: &'a AgentServices<'a>,
        telemetry: &'a Telemetry,
        job: &'a Job,
    ) -> LocalBoxFuture<'a, Result<Event, Halt>>;
}

/// All the nodes of a tree have the same runner.
#[derive(Clone, Copy)]
pub(super) struct JobRunner<'a> {
    pub services: &'a AgentServices<'a>,
    pub resources: &'a TreeResources,
    pub workers: Option<&'a dyn Workers>,
}

impl JobRunner<'_> {
    /// `finish` gets the job's events before its sandboxes are closed, so that no result waits for that.
    pub async fn run<T>(
        self,
        store: &LocalStore<'_>,
        step_cache: &StepCache,
        telemetry: &Telemetry,
        job: &Job,
        finish: impl FnOnce(Vec<Event>) -> Result<T, Problem>,
    ) -> Result<T, Halt> {
        let mut span = telemetry::jobs::job_span(telemetry, &store.run(), job);
        let Self { services, resources, workers } = self;
        let engine = store.journal().engine();
        let context = JobContext { engine, store, services, resources, step_cache, telemetry: span.below() };
        let work = async {
            tracing::debug!("started");
            let events = match workers.filter(|workers| workers.takes(store, job)) {
                Some(workers) => workers.run(store, services, &context.telemetry, job).await.map(|event| vec![event]),
                None => Box::pin(jobs::run(&context, job)).await,
            };
            tracing::debug!(is_ok = events.is_ok(), "ended");
            events
        };
        let events =
            work.instrument(tracing::debug_span!("job", run = %store.id(), kind = telemetry::jobs::kind_of(job))).await;
        for event in events.iter().flatten() {
            telemetry::jobs::add_outcome(&mut span, event);
        }
        let result = events.and_then(|events| Ok(finish(events)?));
        step_cache.close_sandboxes(&context.telemetry).await;
        span.end_with(&result);
        result
    }
}
