//! A job as Temporal knows it.

use std::sync::Arc;
use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_common::error::ApplicationFailure;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, WorkflowContext, WorkflowResult};

use super::attempt::AttemptRunner;
use super::ticket::Ticket;

/// A worker that is silent for so long is taken to be lost. The retry can fall to its own last poll, and so take this twice.
pub(crate) const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const ATTEMPTS: u32 = 6;
/// The engine has the real limits.
const MAX_JOB_TIME: Duration = Duration::from_hours(24);

#[workflow]
#[derive(Default)]
pub struct JobWorkflow;

#[workflow_methods]
impl JobWorkflow {
    #[run(name = "devagent-job")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, ticket: Ticket) -> WorkflowResult<()> {
        let retries = RetryPolicy::builder().backoff_coefficient(1.0).maximum_attempts(ATTEMPTS).build();
        let options = ActivityOptions::with_start_to_close_timeout(MAX_JOB_TIME)
            .heartbeat_timeout(HEARTBEAT_TIMEOUT)
            .retry_policy(retries)
            .do_not_eagerly_execute(true)
            .build();
        Ok(ctx.execute_activity(JobActivities::carry_out, ticket, options).await?)
    }
}

pub struct JobActivities(pub(crate) Arc<AttemptRunner>);

#[activities]
impl JobActivities {
    #[activity(name = "devagent-attempt")]
    pub async fn carry_out(self: Arc<Self>, ctx: ActivityContext, ticket: Ticket) -> Result<(), ActivityError> {
        match self.0.attempt(&ctx, ticket).await {
            Ok(()) => Ok(()),
            Err(_) if ctx.is_cancelled() && !self.0.is_stopping() => Err(ActivityError::cancelled()),
            Err(why) => Err(ActivityError::application(ApplicationFailure::new(why))),
        }
    }
}
