//! Each report as the lines that `--json` prints and the HTTP API passes on.

use engine::RunView;
use memory::{Entry, Hit, Scope};
use protocol::Status;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::components::{Components, commands_of};
use crate::guide::Explanation;
use crate::health::Finding;
use crate::result::{RunDetails, RunSummary, ShortResult, SummaryKind, VerifyResult};
use crate::update::Report;

impl Report {
    pub const NOTHING_TO_DO: &str = "every step is ticked, so there is nothing to do";

    pub fn json(&self) -> Vec<Value> {
        let line = match self {
            Self::NoRuns => return Vec::new(),
            Self::NothingToDo => json!(ShortResult::new(Status::Done).with_message(Self::NOTHING_TO_DO)),
            Self::PassedOn(run) => json!(ShortResult::new(Status::Running).with_run(run)),
            Self::Concluded { view, .. } | Self::Detached(view) | Self::Cancelled(view) => {
                json!(RunSummary::new(view, SummaryKind::Result))
            }
            Self::Status(view) | Self::Listed(view) | Self::Rewound { view, .. } | Self::NodeCancelled { view, .. } => {
                json!(RunSummary::new(view, SummaryKind::Run))
            }
            Self::Shown { view, diff } => json!(RunDetails::new(view, diff)),
            Self::Published { view, status, news } => pull_result(view, *status, &news.headline),
            Self::WatchEnded { view, status, message } => pull_result(view, *status, message),
            // The event says which files were written.
            Self::Delivered { delivery, .. } => {
                return delivery
                    .installs
                    .iter()
                    .map(|command| json!({"type": "install", "command": command}))
                    .collect();
            }
            Self::Cleaned { cleaned, kept } => json!({
                "type": "cleaned",
                "workspaces": cleaned.workspaces,
                "refs": cleaned.refs,
                "branches": cleaned.branches,
                "locks": cleaned.locks,
                "transcript_bytes": cleaned.transcript_bytes,
                "kept": kept,
            }),
            Self::Verified { verification, status } => json!(VerifyResult::new(verification, *status)),
            Self::VerifyInterrupted => json!(ShortResult::new(Status::Interrupted)),
            Self::Proof(proof) => json!({
                "type": "proof",
                "verdict": proof.statement.predicate.verdict,
                "digest": proof.digest,
                "signer": proof.signer,
                "current": *proof.statement.tree() == proof.tree,
                "statement": proof.statement,
            }),
            Self::ProofChecked { proof, was_rerun } => json!({
                "type": "proof_checked",
                "verdict": proof.statement.predicate.verdict,
                "digest": proof.digest,
                "signer": proof.signer,
                "rerun": was_rerun,
            }),
            Self::Components(all) => return components(all),
            Self::Routed { components, reason } => {
                return components.iter().map(|component| with_field(json!(component), "reason", reason)).collect();
            }
            Self::Smells { smells, limit } => {
                let kinds = smells.chunk_by(|one, other| one.kind == other.kind);
                let wanted = kinds.flat_map(|of_a_kind| of_a_kind.iter().take(*limit));
                return wanted.map(|smell| with_field(json!(smell), "type", "smell")).collect();
            }
            Self::Explained(explanation) => explained(explanation),
            Self::Recalled(hits) => return hits.iter().map(recalled).collect(),
            Self::Memories(entries) => return entries.iter().map(memory).collect(),
            Self::Remembered { entry, .. } | Self::Corrected(entry) => memory(entry),
            Self::Forgotten(entry) => json!({"type": "forgotten", "id": entry.id}),
            Self::Ingested { source, passages } => json!({
                "type": "ingested",
                "source": source,
                "added": passages.added,
                "unchanged": passages.unchanged,
                "removed": passages.removed,
            }),
            Self::Finding { part, finding } => found(part, finding),
        };
        vec![line]
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

fn with_field(mut object: Value, name: &str, value: impl Serialize) -> Value {
    object[name] = json!(value);
    object
}

/// The run's result, with the status and the verdict of its pull request.
fn pull_result(view: &RunView, status: Status, message: &str) -> Value {
    let summary = RunSummary::new(view, SummaryKind::Result);
    let verdict = summary.pull_request.as_ref().map(|pull| pull.verdict);
    json!(RunSummary { status, verdict, message: Some(message.to_owned()), ..summary })
}

fn components(all: &Components) -> Vec<Value> {
    let lines = all.graph.components.iter().map(|component| {
        let line = with_field(json!(component), "checks", commands_of(&all.checks, component));
        with_field(line, "prepare", commands_of(&all.builds, component))
    });
    lines.collect()
}

fn explained(explanation: &Explanation) -> Value {
    let Explanation { kind, findings, prose, no_prose_because } = explanation;
    json!({
        "type": kind,
        "subject": findings.subject,
        "prose": explanation.text(),
        "no_prose_because": no_prose_because,
        "citations": prose.citations,
        "removed_citations": prose.removed,
        "sections": findings.sections,
        "diagram": findings.diagram,
    })
}

fn recalled(hit: &Hit) -> Value {
    with_field(with_field(memory(&hit.entry), "score", hit.score), "stale", hit.stale)
}

fn memory(entry: &Entry) -> Value {
    let scope = match entry.scope {
        Scope::Repository(_) => "repository",
        Scope::Organisation(_) => "organisation",
        Scope::User => "user",
    };
    let files: Vec<_> = entry.files.iter().map(|(path, _)| path).collect();
    json!({
        "type": "memory",
        "id": entry.id,
        "scope": scope,
        "kind": entry.kind,
        "text": entry.text,
        "role": entry.role,
        "verdict": entry.verdict,
        "commit": entry.commit,
        "run": entry.run,
        "files": files,
        "at": entry.at,
    })
}

fn found(part: &str, finding: &Finding) -> Value {
    let (ok, remedy, message) = match finding {
        Finding::Works(message) => (Some(true), None, message),
        Finding::Absent(message) => (None, None, message),
        Finding::Fails(problem) => (Some(false), problem.remedy.as_ref(), &problem.message),
    };
    json!({"type": "finding", "part": part, "ok": ok, "remedy": remedy, "message": message})
}
