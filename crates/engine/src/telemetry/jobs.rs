//! The spans of a run, of its steps and of their jobs.

use protocol::{Event, Role, Status, Stop, StopReason};
use schedule::{Job, OwnJob, Run};
use serde_json::json;

use super::{OpenSpan, Telemetry, calls};

pub(crate) fn run_span(telemetry: &Telemetry, run: &Run) -> OpenSpan {
    let kind = if run.spec.lineage.is_some() { "node" } else { "run" };
    let mut span = telemetry.span(kind, kind);
    span.set(json!({"devagent.goal": telemetry.content(|| run.spec.goal.text.clone())}));
    span
}

pub(crate) fn end_run_span(mut span: OpenSpan, stop: &Stop) {
    span.set(json!({"devagent.status": stop.status(), "devagent.stop.reason": stop.reason}));
    let is_error = stop.reason == StopReason::Fault || stop.status() == Status::Failed;
    span.end(is_error.then(|| stop.status().name()));
}

pub(crate) fn step_span(telemetry: &Telemetry, run: &Run, step: usize) -> OpenSpan {
    let mut span = telemetry.span("step", "step");
    span.set(json!({"devagent.step": run.steps[step].name}));
    span
}

/// Only a job that calls a model, runs checks or writes a commit has a span.
pub(crate) fn job_span(telemetry: &Telemetry, run: &Run, job: &Job) -> OpenSpan {
    match job {
        Job::Own(job) => own_job_span(telemetry, run, job),
        Job::ReviewChild { .. } | Job::VerifyMerge(_) => telemetry.span(kind_of(job), kind_of(job)),
        _ => OpenSpan::default(),
    }
}

/// The word for the job in traces and in the diagnostic log.
pub(crate) fn kind_of(job: &Job) -> &'static str {
    match job {
        Job::Own(job) => kind_and_role(job).0,
        Job::ReviewChild { .. } => "review",
        Job::VerifyMerge(_) => "merge",
        _ => "other",
    }
}

fn kind_and_role(job: &OwnJob) -> (&'static str, Option<Role>) {
    match job {
        OwnJob::Dispatch => ("dispatch", Some(Role::Dispatcher)),
        OwnJob::Reply => ("reply", Some(Role::Guide)),
        OwnJob::Specify { .. } => ("specify", Some(Role::Writer)),
        OwnJob::Plan | OwnJob::Revise { .. } | OwnJob::Replan { .. } => ("plan", Some(Role::Planner)),
        OwnJob::Sprint(_) => ("sprint", Some(Role::Builder)),
        OwnJob::Review { .. } => ("review", Some(Role::Reviewer)),
        OwnJob::Route => ("route", None),
        OwnJob::Survey { .. } => ("survey", None),
        OwnJob::FindSetUp => ("set-up", Some(Role::Scout)),
        OwnJob::KeepSetUp(_) => ("set-up", None),
        OwnJob::Verify { .. } | OwnJob::VerifyRun { .. } => ("verify", None),
        OwnJob::PostMortem { .. } => ("post-mortem", None),
        OwnJob::Checkpoint { .. } | OwnJob::ProveRun { .. } => ("checkpoint", None),
    }
}

fn own_job_span(telemetry: &Telemetry, run: &Run, job: &OwnJob) -> OpenSpan {
    let (kind, role) = kind_and_role(job);
    let Some(role) = role else { return telemetry.span(kind, kind) };
    let mut span = telemetry.span(kind, &format!("invoke_agent {}", role.name()));
    span.set(json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": role.name()}));
    span.set(calls::model_attributes(run.model(role)));
    if let OwnJob::Sprint(job) = job {
        span.set(json!({"devagent.sprint": job.sprint, "devagent.attempt": job.attempt}));
    }
    span
}

/// Adds what the event that ends a job says of it.
pub(crate) fn add_outcome(span: &mut OpenSpan, event: &Event) {
    span.set(match event {
        Event::Judged { verdict, .. } | Event::RunJudged { verdict, .. } => json!({"devagent.verdict": verdict}),
        Event::Reviewed { review, .. } | Event::ChildReviewed { review, .. } => {
            json!({"devagent.opinion": review.opinion})
        }
        Event::SprintEnded { baton, .. } => json!({"devagent.completion": baton.completion_status}),
        _ => return,
    });
}
