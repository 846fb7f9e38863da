//! The builder: the role that changes code.

mod opening;

use std::time::Duration;

use model::ToolSpec;
use protocol::text::clip;
use protocol::{Defect, Goal, Message, Report, SprintEnd, Survey};
use serde::Deserialize;
use serde_json::json;

pub(crate) use opening::opening;

use crate::role::Role;
use crate::tools::{Tool, object, parse};

/// What a builder starts from.
pub struct Brief<'a> {
    pub goal: &'a Goal,
    pub images: &'a [Message],
    /// Counts from 1.
    pub attempt: u32,
    pub survey: &'a Survey,
    /// The base's files.
    pub files: &'a [String],
    /// What earlier sprints have changed.
    pub diff: &'a str,
    pub defect: Option<&'a Defect>,
}

pub(crate) const ROLE: Role = Role {
    prompt: include_str!("prompt.md"),
    tools: &[Tool::Read, Tool::Search, Tool::Edit, Tool::Write, Tool::Shell],
    finish,
    result,
    time: Duration::from_mins(20),
    turns: 500,
};

fn finish() -> ToolSpec {
    let text = |description| json!({"type": "string", "description": description});
    let properties = json!({
        "status": {"type": "string", "enum": ["success", "blocked"]},
        "summary": text("What you changed, with a first line fit for a commit; or what blocks you"),
        "rationale": text("The cause, and why this change is right"),
        "risks": text("What could still be wrong"),
    });
    ToolSpec { name: "finish", description: "End your work.", parameters: object(&properties, &["status", "summary"]) }
}

fn result(arguments: &str) -> Result<SprintEnd, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Status {
        Success,
        Blocked,
    }
    #[derive(Deserialize)]
    struct Finish {
        status: Status,
        summary: Option<String>,
        rationale: Option<String>,
        risks: Option<String>,
    }
    let finish: Finish = parse(arguments, r#"{"status": "success", "summary": "..."}"#)?;
    let [summary, rationale, risks] = [finish.summary, finish.rationale, finish.risks]
        .map(|it| clip(it.unwrap_or_default().trim(), 4000).into_owned());
    Ok(match finish.status {
        Status::Success => SprintEnd::Claimed(Report { summary, rationale, risks }),
        Status::Blocked => SprintEnd::Blocked { reason: format!("{summary}\n{rationale}").trim().to_owned() },
    })
}
