//! The builder: the role that changes code.

mod opening;

use gate::Gate;
use model::ToolSpec;
use protocol::text::clip;
use protocol::{Completion, Report, SprintEnd, StepKind};
use serde::Deserialize;
use serde_json::json;

use crate::arguments::{finish_spec, parse, text_schema};
use crate::direct;
use crate::host::Halt;
use crate::markers::Limit;
use crate::role::{End, Role, Turns};
use crate::session::AgentSession;
use crate::tools::{Tool, ToolPolicy};

const ROLE: Role<(Status, Report)> = Role {
    prompt: include_str!("prompt.md"),
    tools: ToolPolicy::new(
        protocol::Role::Builder,
        &[
            Tool::Read,
            Tool::Search,
            Tool::Edit,
            Tool::Write,
            Tool::Shell,
            Tool::Gate,
            Tool::Browser,
            Tool::Hypothesis,
            Tool::Research,
            Tool::SpawnSubtree,
            Tool::SpawnWorker,
            Tool::SendMessage,
            Tool::GetMessages,
        ],
    ),
    finish,
    parse_result,
    turns: Turns::UpTo {
        most: 500,
        at_limit: "Call finish now, as partial unless the goal is met. A fresh builder goes on from your files, and knows \
               only your summary and next.",
    },
    hears_person: true,
    answers_in_words: false,
};

/// How a builder left its step, and what it had to say.
pub struct Handover {
    pub end: SprintEnd,
    pub report: Report,
    pub completion: Completion,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Success,
    Partial,
    Blocked,
}

/// The model reads, edits and runs things itself.
pub async fn build(mut session: AgentSession<'_>) -> Result<Handover, Halt> {
    let end = session.run(&ROLE, async |session| opening::opening(session).await).await?;
    let limit = if let End::Limit(limit, _) = end { Some(limit) } else { None };
    let (status, report) = match end {
        End::Finished(result) | End::Limit(_, Some(result)) => result,
        End::Limit(_, None) => (Status::Partial, Report::default()),
        // Saying so twice in words is as good as `finish`, since the gate decides either way.
        End::Words(text) => (Status::Success, Report { summary: clip(&text, 2000).into(), ..Report::default() }),
        End::Stuck(reason) => return Ok(SprintEnd::Stuck { reason }.into()),
        End::NoTools(reason) => return Ok(SprintEnd::NoTools { reason }.into()),
    };
    let end = match status {
        Status::Success => return Ok(SprintEnd::Claimed(report).into()),
        Status::Blocked => {
            SprintEnd::Blocked { reason: format!("{}\n{}", report.summary, report.rationale).trim().into() }
        }
        Status::Partial => {
            let reason = limit.map(|limit| format!("its sprint ran out of {limit}"));
            SprintEnd::Partial { reason: reason.unwrap_or_else(|| "the builder handed over".into()) }
        }
    };
    let completion = if limit == Some(Limit::Time) { Completion::Timeout } else { Completion::Partial };
    Ok(Handover { end, report, completion })
}

/// Code finds the place, the model rewrites it, and the gate picks among the rewrites.
pub async fn build_directly(session: AgentSession<'_>, gate: &mut Gate) -> Result<Handover, Halt> {
    Ok(direct::build(session, gate).await?.into())
}

impl From<SprintEnd> for Handover {
    fn from(end: SprintEnd) -> Self {
        match &end {
            SprintEnd::Claimed(report) => Self { report: report.clone(), completion: Completion::Success, end },
            _ => Self { report: Report::default(), completion: Completion::Partial, end },
        }
    }
}

fn finish() -> ToolSpec {
    let properties = json!({
        "status": {"type": "string", "enum": ["success", "partial", "blocked"]},
        "summary": text_schema("What you changed, with a first line fit for a commit; or what blocks you"),
        "rationale": text_schema("The cause, and why this change is right"),
        "risks": text_schema("What could still be wrong"),
        "next": text_schema("What the next builder should do or know"),
        "kind": {"type": "string", "enum": ["as_given", "docs", "chore"], "description": "What the task really is"},
    });
    finish_spec(&properties, &["status", "summary"])
}

fn parse_result(arguments: &str) -> Result<(Status, Report), String> {
    #[derive(Deserialize)]
    struct Finish {
        status: Status,
        summary: Option<String>,
        rationale: Option<String>,
        risks: Option<String>,
        next: Option<String>,
        #[serde(default)]
        kind: serde_json::Value,
    }
    let finish: Finish = parse(arguments, r#"{"status": "success", "summary": "..."}"#)?;
    let kind = StepKind::deserialize(&finish.kind).ok().filter(|kind| matches!(kind, StepKind::Docs | StepKind::Chore));
    let [summary, rationale, risks, next] = [finish.summary, finish.rationale, finish.risks, finish.next]
        .map(|field| clip(field.unwrap_or_default().trim(), 4000).into_owned());
    Ok((finish.status, Report { summary, rationale, risks, next, kind }))
}
