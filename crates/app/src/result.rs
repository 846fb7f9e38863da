//! The forms of the `result` line that ends a command's `--json`. Scripts read them, so fields are only ever added.

use engine::RunView;
pub use engine::{RunSummary, SummaryKind};
use protocol::{Base, Baton, Judgement, Oid, ProblemKind, Report, Review, RunId, Status, Verdict};
use schedule::Sprint;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::Value;

use crate::verify::Verification;

/// A line of `devagent --json` that says how a command ended, or where a run stands.
#[derive(JsonSchema)]
#[schemars(untagged, title = "devagent's result")]
#[expect(dead_code, reason = "it only lists the forms, for the schema")]
enum ResultLine<'a> {
    Summary(&'a RunSummary),
    Details(&'a RunDetails<'a>),
    Verify(&'a VerifyResult<'a>),
    Short(&'a ShortResult),
}

/// The JSON Schema of all these forms, which is published as `docs/schemas/result.schema.json`.
pub fn schema() -> Value {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<ResultLine<'_>>().into()
}

/// The result of a command that has no run to sum up: it failed before there was one, or left it to another driver.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ShortResult {
    #[serde(rename = "type")]
    kind: SummaryKind,
    status: Status,
    verdict: Option<Verdict>,
    run: Option<RunId>,
    branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

impl ShortResult {
    pub(crate) fn new(status: Status) -> Self {
        Self { kind: SummaryKind::Result, status, verdict: None, run: None, branch: None, message: None }
    }

    /// Wrong usage has no status, and so no result.
    pub fn of_problem(kind: ProblemKind) -> Option<Self> {
        Some(Self::new(match kind {
            ProblemKind::Usage => return None,
            ProblemKind::Fault => Status::Faulted,
            ProblemKind::Refused => Status::Failed,
            ProblemKind::Waiting => Status::Waiting,
        }))
    }

    pub(crate) fn with_run(self, run: &RunId) -> Self {
        Self { run: Some(run.clone()), branch: Some(run.branch()), ..self }
    }

    pub(crate) fn with_message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }
}

/// The result of `verify`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VerifyResult<'a> {
    #[serde(flatten)]
    result: ShortResult,
    base: &'a Oid,
    /// How the base was chosen, in words.
    base_origin: &'a str,
    /// The tree that was judged.
    tree: &'a Oid,
    /// The digest of the proof, if one was kept.
    proof: Option<&'a str>,
    judgement: &'a Judgement,
}

impl<'a> VerifyResult<'a> {
    pub(crate) fn new(verification: &'a Verification, status: Status) -> Self {
        let Verification { base, origin, tree, judgement, proof, .. } = verification;
        let result = ShortResult { verdict: Some(judgement.verdict()), ..ShortResult::new(status) };
        let result = result.with_message(judgement.reason());
        Self { result, base, base_origin: origin, tree, proof: proof.as_deref(), judgement }
    }
}

/// What `show` prints: where the run stands, with its evidence and its diff.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RunDetails<'a> {
    #[serde(flatten)]
    summary: RunSummary,
    base: &'a Base,
    /// The builder's own account of the change.
    report: Option<&'a Report>,
    judgement: Option<&'a Judgement>,
    review: Option<&'a Review>,
    baton: Option<&'a Baton>,
    diff: &'a str,
}

impl<'a> RunDetails<'a> {
    pub(crate) fn new(view: &'a RunView, diff: &'a str) -> Self {
        let sprint = view.run.result();
        Self {
            summary: RunSummary::new(view, SummaryKind::Run),
            base: &view.run.spec.base,
            report: sprint.and_then(Sprint::report),
            judgement: view.run.judgement(),
            review: sprint.and_then(|sprint| sprint.review.as_ref()),
            baton: sprint.and_then(|sprint| Some(&sprint.outcome.as_ref()?.baton)),
            diff,
        }
    }
}
