//! The jobs that a model or the gate does. Each is a function of its own inputs and of a [`JobContext`], and gives the
//! event that the scheduler waits for. So the same code runs in the driver and on a worker.

mod agent_context;
mod baton;
mod build;
mod checkpoint;
mod commit_subject;
mod context;
mod history;
mod host;
mod inputs;
mod planning;
mod remember;
mod request;
mod resources;
mod review;
mod scope;
mod set_up;
mod step_agent;
mod step_cache;
mod team;
mod verify;

use agent::Halt;
use protocol::{Event, Problem};
use schedule::{Job, OwnJob, Run};

pub use self::agent_context::AgentContext;
pub use self::context::JobContext;
pub use self::host::AgentHost;
pub use self::inputs::MOST_ATTACHMENTS;
pub(crate) use self::remember::synopsis_id;
pub use self::request::route_on;
pub use self::resources::TreeResources;
use self::scope::Scope;
pub use self::scope::policy_of_run;
pub use self::step_cache::StepCache;
use crate::task::Task;

/// Carries out the job, and gives the events that end it.
pub(crate) async fn run(context: &JobContext<'_>, job: &Job) -> Result<Vec<Event>, Halt> {
    let run = context.store.run().clone();
    match job {
        Job::Own(job) => run_own(context, &run, job).await,
        Job::ReviewChild { child, .. } => Ok(vec![Box::pin(review::review_child(context, &run, child)).await?]),
        Job::VerifyMerge(trial) => Ok(vec![Box::pin(verify::verify_merge(context, &run, trial)).await?]),
        _ => Err(Problem::fault("only the driver of a stopped run, or the executor itself, can do that job").into()),
    }
}

/// Carries out the job on a machine that may have run none of the step's earlier jobs, and gives its one event.
pub async fn run_job_alone(context: &JobContext<'_>, job: &Job) -> Result<Event, Halt> {
    if let Job::Own(OwnJob::Sprint(_) | OwnJob::Review { .. } | OwnJob::Replan { .. }) = job {
        // The survey, which installs the base's packages, may have run elsewhere.
        let run = context.store.run().clone();
        let _turn = context.resources.survey_turn().await;
        context.workspaces(Scope::Step(Task::current(&run)?)).await?.gate.prepare_base().await?;
    }
    let events = Box::pin(run(context, job)).await;
    context.step_cache.close_sandboxes(&context.telemetry).await;
    Ok(events?.pop().ok_or_else(|| Problem::fault("the job ended in no event"))?)
}

async fn run_own(context: &JobContext<'_>, run: &Run, job: &OwnJob) -> Result<Vec<Event>, Halt> {
    if matches!(job, OwnJob::Specify { .. } | OwnJob::Plan)
        && let Some(routed) = request::reroute(context, run).await?
    {
        return Ok(vec![routed]);
    }
    let task = |step: &usize| Task::of(run, *step);
    let event = match job {
        OwnJob::Dispatch => Box::pin(request::dispatch(context, run)).await?,
        OwnJob::Route => request::route(context, run).await?,
        OwnJob::Reply => Box::pin(request::reply(context, run)).await?,
        OwnJob::Specify { may_ask } => return Box::pin(planning::specify(context, run, *may_ask)).await,
        OwnJob::Plan => Box::pin(planning::plan(context, run)).await?,
        OwnJob::Revise { blocked } => Box::pin(planning::revise(context, run, *blocked)).await?,
        OwnJob::Survey { step, .. } => verify::survey(context, task(step)?).await?,
        OwnJob::FindSetUp => Box::pin(set_up::find(context, run)).await?,
        OwnJob::KeepSetUp(proposal) => set_up::keep(context, proposal)?,
        OwnJob::Sprint(job) => Box::pin(build::build(context, task(&job.step)?, job)).await?,
        OwnJob::Verify { step, sprint, candidate } => verify::verify(context, task(step)?, *sprint, candidate).await?,
        OwnJob::Review { step, sprint, candidate } => review::review(context, task(step)?, *sprint, candidate).await?,
        OwnJob::Replan { step } => review::replan(context, task(step)?).await?,
        OwnJob::PostMortem { step, why } => remember::post_mortem(context, task(step)?, why).await?,
        OwnJob::Checkpoint { step } => checkpoint::checkpoint(context, task(step)?).await?,
        OwnJob::VerifyRun { tip } => verify::verify_run(context, run, tip).await?,
        OwnJob::ProveRun { tip } => checkpoint::prove_run(context, run, tip)?,
    };
    Ok(vec![event])
}
