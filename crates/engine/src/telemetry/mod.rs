//! Spans for a run's work, by OpenTelemetry's conventions for generative AI. Without a tracer, none is made.

pub(crate) mod calls;
pub(crate) mod jobs;

use std::sync::Arc;
use std::time::SystemTime;

use agent::Halt;
use gate::Timing;
use protocol::{Problem, RunId, Span};
use repo::Repo;
use serde_json::{Value, json};

pub trait Tracer: Send + Sync {
    /// Whether spans may have goals, prompts, replies and what tools were given and gave.
    fn wants_content(&self) -> bool;

    fn export(&self, span: Span);
}

/// A place in a trace, at which new spans are opened. The default makes none.
#[derive(Clone, Default)]
pub struct Telemetry {
    trace: Option<Arc<Trace>>,
    parent: Option<u64>,
}

struct Trace {
    tracer: Arc<dyn Tracer>,
    /// The repository's secrets are masked in what spans quote.
    repo: Repo,
    /// The root of the tree, after which the trace is named.
    root: RunId,
    /// The node whose work the spans are. `verify` has none.
    node: Option<RunId>,
}

/// A span that is exported when it is dropped. Unless it has been ended, it counts as interrupted.
#[derive(Default)]
pub(crate) struct OpenSpan(Option<(Arc<Trace>, Span)>);

impl Telemetry {
    /// The top of a trace of its own, for work that is no run.
    pub(crate) fn new(tracer: Option<Arc<dyn Tracer>>, repo: &Repo, name: RunId) -> Self {
        let trace = tracer.map(|tracer| Arc::new(Trace { tracer, repo: repo.clone(), root: name, node: None }));
        Self { trace, parent: None }
    }

    /// The place below the span `parent`, for the work of the run `node` in the tree of `root`.
    pub fn of_run(
        tracer: Option<Arc<dyn Tracer>>,
        repo: &Repo,
        root: &RunId,
        node: &RunId,
        parent: Option<u64>,
    ) -> Self {
        let trace = |tracer| Trace { tracer, repo: repo.clone(), root: root.clone(), node: Some(node.clone()) };
        Self { trace: tracer.map(trace).map(Arc::new), parent }
    }

    /// The same place, for the work of another node of the tree.
    pub(crate) fn for_node(&self, node: &RunId) -> Self {
        let Some(trace) = &self.trace else { return Self::default() };
        Self::of_run(Some(Arc::clone(&trace.tracer)), &trace.repo, &trace.root, node, self.parent)
    }

    pub fn parent(&self) -> Option<u64> {
        self.parent
    }

    pub fn wants_content(&self) -> bool {
        self.trace.as_ref().is_some_and(|trace| trace.tracer.wants_content())
    }

    /// A worker's spans leave through the driver, so that workers need neither the receiver's address nor its key.
    pub fn forward(&self, spans: Vec<Span>, worker: &str) {
        let Some(trace) = &self.trace else { return };
        for mut span in spans {
            span.attributes.insert("devagent.worker".into(), worker.into());
            trace.tracer.export(span);
        }
    }

    /// `kind` is devagent's own word for the span, since the conventions choose some of the names.
    pub(crate) fn span(&self, kind: &str, name: &str) -> OpenSpan {
        let mut span = self.bare_span(kind, name);
        if let Some(Trace { root, node: Some(node), .. }) = self.trace.as_deref() {
            span.set(json!({"devagent.run": node, "gen_ai.conversation.id": root, "session.id": root}));
        }
        span
    }

    /// Exports a span for each check that the gate has run.
    pub(crate) fn checks(&self, timings: Vec<Timing>) {
        let Some(trace) = &self.trace else { return };
        for Timing { check, tree, start, end, status } in timings {
            let mut span = self.bare_span("check", "check");
            let check = trace.repo.secrets().masked(&check);
            span.set(json!({"devagent.check": check, "devagent.tree": tree, "process.exit.code": status}));
            // A check that fails has done its work, whereas a check that a limit ended has not.
            span.export_between(start, end, status.is_none().then_some("limit"));
        }
    }

    fn is_on(&self) -> bool {
        self.trace.is_some()
    }

    /// The text with its secrets masked, if spans may have it.
    fn content(&self, text: impl FnOnce() -> String) -> Option<String> {
        let trace = self.trace.as_ref().filter(|trace| trace.tracer.wants_content())?;
        Some(trace.repo.secrets().masked(&text()).into_owned())
    }

    fn bare_span(&self, kind: &str, name: &str) -> OpenSpan {
        let Some(trace) = &self.trace else { return OpenSpan::default() };
        let now = SystemTime::now();
        let span = Span {
            trace: trace.root.clone(),
            id: fastrand::u64(1..),
            parent: self.parent,
            name: name.to_owned(),
            start: now,
            end: now,
            attributes: [("devagent.kind".to_owned(), kind.into())].into_iter().collect(),
            error: Some("interrupted".into()),
        };
        OpenSpan(Some((Arc::clone(trace), span)))
    }
}

impl OpenSpan {
    /// The place for the spans below this one.
    pub fn below(&self) -> Telemetry {
        let Some((trace, span)) = &self.0 else { return Telemetry::default() };
        Telemetry { trace: Some(Arc::clone(trace)), parent: Some(span.id) }
    }

    pub fn set(&mut self, attributes: Value) {
        if let (Some((_, span)), Value::Object(attributes)) = (&mut self.0, attributes) {
            span.attributes.extend(attributes);
        }
    }

    pub fn end(mut self, error: Option<&str>) {
        if let Some((_, span)) = &mut self.0 {
            span.error = error.map(Into::into);
        }
    }

    pub fn end_with<T>(self, result: &Result<T, Halt>) {
        self.end(result.as_ref().err().map(|halt| match halt {
            Halt::BudgetSpent => "budget_spent",
            Halt::Problem(Problem { request: Some(_), .. }) => "needs_permission",
            Halt::Problem(_) => "fault",
        }));
    }

    fn export_between(mut self, start: SystemTime, end: SystemTime, error: Option<&str>) {
        if let Some((trace, span)) = self.0.take() {
            trace.tracer.export(Span { start, end, error: error.map(Into::into), ..span });
        }
    }
}

impl Drop for OpenSpan {
    fn drop(&mut self) {
        if let Some((trace, span)) = self.0.take() {
            trace.tracer.export(Span { end: SystemTime::now(), ..span });
        }
    }
}
