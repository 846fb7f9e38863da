//! Spans for a run's work, by OpenTelemetry's conventions for generative AI. Without a tracer, none is made.

mod deeds;

use std::sync::Arc;
use std::time::SystemTime;

use agent::Halt;
use gate::Timing;
use protocol::{Event, Problem, Role, RunId, Span, Stop, StopReason};
use schedule::OwnJob;
use serde_json::{Value, json};

use crate::journal::{Journal, locked};
use crate::runs::Engine;

pub trait Tracer: Send + Sync {
    /// Whether spans may have goals, prompts, replies and what tools were given and gave.
    fn wants_content(&self) -> bool;

    fn export(&self, span: Span);
}

/// A node's open spans, by their ids.
#[derive(Clone, Copy, Default)]
pub(crate) struct Parents {
    pub run: Option<u64>,
    pub job: Option<u64>,
}

/// A span that ends when it is dropped.
#[derive(Default)]
pub(crate) struct Open(Option<(Arc<dyn Tracer>, Span)>);

impl Open {
    pub fn id(&self) -> Option<u64> {
        self.0.as_ref().map(|(_, span)| span.id)
    }

    pub fn set(&mut self, attributes: Value) {
        if let (Some((_, span)), Value::Object(attributes)) = (&mut self.0, attributes) {
            span.attributes.extend(attributes);
        }
    }

    /// One that is dropped without this was interrupted.
    pub fn end(mut self, error: Option<&str>) {
        self.0.iter_mut().for_each(|(_, span)| span.error = error.map(Into::into));
    }

    pub fn end_with<T>(self, result: &Result<T, Halt>) {
        self.end(result.as_ref().err().map(|halt| match halt {
            Halt::BudgetSpent => "budget_spent",
            Halt::Problem(Problem { request: Some(_), .. }) => "needs_permission",
            Halt::Problem(_) => "fault",
        }));
    }

    pub fn end_at(mut self, stop: &Stop) {
        self.set(json!({"devagent.status": stop.status(), "devagent.stop.reason": stop.reason}));
        let is_error = matches!(stop.reason, StopReason::Fault) || stop.status() == protocol::Status::Failed;
        self.end(is_error.then(|| stop.status().name()));
    }

    /// What the event that ends a job says of it.
    pub fn note(&mut self, event: &Event) {
        self.set(match event {
            Event::Judged { verdict, .. } | Event::RunJudged { verdict, .. } => json!({"devagent.verdict": verdict}),
            Event::Reviewed { review, .. } | Event::Inspected { review, .. } => {
                json!({"devagent.opinion": review.opinion})
            }
            Event::SprintEnded { baton, .. } => json!({"devagent.completion": baton.completion_status}),
            _ => return,
        });
    }

    fn between(mut self, start: SystemTime, end: SystemTime, error: Option<&str>) {
        if let Some((tracer, span)) = self.0.take() {
            tracer.export(Span { start, end, error: error.map(Into::into), ..span });
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Some((tracer, span)) = self.0.take() {
            tracer.export(Span { end: SystemTime::now(), ..span });
        }
    }
}

impl Engine {
    /// `kind` is devagent's own word for it, since the conventions choose some of the names.
    pub(crate) fn span(&self, trace: &RunId, parent: Option<u64>, kind: &str, name: String) -> Open {
        Open(self.tracer.clone().map(|tracer| {
            let id = fastrand::u64(1..);
            let now = SystemTime::now();
            let trace = trace.clone();
            let attributes = [("devagent.kind".to_owned(), kind.into())].into_iter().collect();
            (
                tracer,
                Span { trace, id, parent, name, start: now, end: now, attributes, error: Some("interrupted".into()) },
            )
        }))
    }

    pub(crate) fn trace_checks(&self, trace: &RunId, parent: Option<u64>, timings: Vec<Timing>) {
        for Timing { check, tree, start, end, status } in timings {
            let mut span = self.span(trace, parent, "check", "check".into());
            span.set(json!({"devagent.check": self.repo.secrets().masked(&check), "devagent.tree": tree, "process.exit.code": status}));
            // A check that fails has done its work. One that a limit ended has not.
            span.between(start, end, status.is_none().then_some("limit"));
        }
    }

    /// A worker's spans leave through the driver, so that workers need neither the receiver's address nor its key.
    pub(crate) fn pass_on(&self, spans: Vec<Span>, worker: &str) {
        let Some(tracer) = &self.tracer else { return };
        for mut span in spans {
            span.attributes.insert("devagent.worker".into(), worker.into());
            tracer.export(span);
        }
    }
}

impl Journal<'_> {
    pub(crate) fn trace_id(&self) -> RunId {
        self.run().spec.lineage.as_ref().map_or(&self.id, |it| &it.root).clone()
    }

    fn span(&self, parent: Option<u64>, kind: &str, name: String) -> Open {
        if self.engine.tracer.is_none() {
            return Open::default();
        }
        let root = self.trace_id();
        let mut span = self.engine.span(&root, parent, kind, name);
        span.set(json!({"devagent.run": self.id, "gen_ai.conversation.id": root, "session.id": root}));
        span
    }

    fn content(&self, text: impl FnOnce() -> String) -> Option<String> {
        self.engine
            .tracer
            .as_ref()
            .filter(|it| it.wants_content())
            .map(|_| self.engine.repo.secrets().masked(&text()).into_owned())
    }

    pub(crate) fn trace_run(&self) -> Open {
        let parent = self.parent.and_then(|it| locked(&it.parents).run);
        let kind = if parent.is_some() { "node" } else { "run" };
        let mut span = self.span(parent, kind, kind.into());
        span.set(json!({"devagent.goal": self.content(|| self.run().spec.goal.text.clone())}));
        locked(&self.parents).run = span.id();
        span
    }

    pub(crate) fn trace_step(&self, step: usize) -> Open {
        let mut span = self.trace_lane("step");
        span.set(json!({"devagent.step": self.run().steps[step].name}));
        span
    }

    /// For what is right below the run.
    pub(crate) fn trace_lane(&self, kind: &str) -> Open {
        let parent = locked(&self.parents).run;
        self.span(parent, kind, kind.into())
    }

    /// Calls and tools are below it until it ends.
    pub(crate) fn trace_job(&self, job: &OwnJob, step: Option<u64>) -> Open {
        let (kind, role) = match job {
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
        };
        let name = role.map_or_else(|| kind.into(), |role| format!("invoke_agent {}", role.name()));
        let parent = step.or(locked(&self.parents).run);
        let mut span = self.span(parent, kind, name);
        if let Some(role) = role {
            span.set(json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": role.name()}));
            span.set(deeds::model(self.run().model(role)));
        }
        if let OwnJob::Sprint(job) = job {
            span.set(json!({"devagent.sprint": job.sprint, "devagent.attempt": job.attempt}));
        }
        locked(&self.parents).job = span.id();
        span
    }
}
