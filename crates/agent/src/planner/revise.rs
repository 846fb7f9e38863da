//! The planner, when a person has steered or a builder is blocked.

use model::ToolSpec;
use protocol::{Revision, RevisionKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Vet;
use super::steps::{self, Draft};
use crate::host::Halt;
use crate::role::Role;
use crate::sprint::AgentSession;
use crate::tools::{Tool, field, finish_spec, list, parse, text, texts};

const ROLE: Role<Revised> = Role {
    name: protocol::Role::Planner,
    prompt: include_str!("revise.md"),
    tools: &[Tool::Read, Tool::Search, Tool::Research],
    finish,
    result,
    at_limit: "Call finish now.",
    turns: 30,
    answers_in_words: false,
};

/// The steps are in the draft.
pub struct Revised {
    pub revision: Revision,
    pub draft: Draft,
}

impl AgentSession<'_> {
    /// `state` has the plan as it stands, and what came up. An error says why there is no result.
    pub async fn revise(mut self, state: &[String], vet: Vet<'_, Revised>) -> Result<Result<Revised, String>, Halt> {
        let opening = |sprint: &Self| {
            Ok([&sprint.brief.task(sprint.context()), state, &sprint.surroundings()].concat().join("\n\n"))
        };
        Ok(self.play_checked(&ROLE, opening, &|revised, _| vet(revised)).await?.result())
    }
}

fn finish() -> ToolSpec {
    let properties = json!({
        "decision": {"type": "string", "enum": ["keep", "note", "detour", "replan"]},
        "reason": text("In a sentence or two"),
        "steps": steps::schema(),
        "new_requirements": list("They get the next free numbers"),
        "dropped_requirements": {"type": "array", "items": {"type": "integer"}},
        "changes_scope": {"type": "boolean", "description": "Whether the result will differ from what was agreed"},
    });
    finish_spec(&properties, &["decision", "reason"])
}

fn result(arguments: &str) -> Result<Revised, String> {
    #[derive(Deserialize)]
    struct Decided {
        decision: RevisionKind,
    }
    const SHAPE: &str = r#"{"decision": "keep", "reason": "..."}"#;
    let Decided { decision: kind } = parse(arguments, SHAPE)?;
    let finish: Value = parse(arguments, SHAPE)?;
    let revision = Revision {
        kind,
        reason: field(&finish["reason"], 2000),
        new_requirements: texts(&finish["new_requirements"]).iter().map(|it| it.replace('\n', " ")).collect(),
        dropped_requirements: steps::numbers(&finish["dropped_requirements"]),
        changes_scope: finish["changes_scope"] == true,
        ..Revision::default()
    };
    let has_steps = matches!(kind, RevisionKind::Detour | RevisionKind::Replan);
    Ok(Revised { revision, draft: if has_steps { steps::read(&finish["steps"]) } else { Draft::default() } })
}
