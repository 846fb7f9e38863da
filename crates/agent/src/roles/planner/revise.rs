//! The planner, when a person has steered or a builder is blocked.

use model::ToolSpec;
use protocol::{Revision, RevisionKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::steps::{self, PlanDraft};
use crate::arguments::{clipped_text, finish_spec, list_schema, parse, text_schema, texts};
use crate::host::Halt;
use crate::role::{Role, RoleOutcome, Turns, Validator};
use crate::roles::surroundings::opening_with_surroundings;
use crate::session::AgentSession;
use crate::tools::{Tool, ToolPolicy};

const ROLE: Role<Revised> = Role {
    prompt: include_str!("revise.md"),
    tools: ToolPolicy::new(protocol::Role::Planner, &[Tool::Read, Tool::Search, Tool::Research]),
    finish,
    parse_result,
    turns: Turns::UpTo { most: 30, at_limit: "Call finish now." },
    hears_person: true,
    answers_in_words: false,
};

/// A revision whose steps are still in the draft.
pub struct Revised {
    pub revision: Revision,
    pub draft: PlanDraft,
}

/// `state` has the sections on the plan as it stands, and on what came up.
pub async fn revise(
    mut session: AgentSession<'_>,
    state: &[String],
    validate: Validator<'_, Revised>,
) -> Result<RoleOutcome<Revised>, Halt> {
    let opening = async |session: &AgentSession<'_>| Ok(opening_with_surroundings(session, state));
    Ok(session.run_validated(&ROLE, opening, async |revised, _| Ok(validate(revised)?)).await?.outcome())
}

fn finish() -> ToolSpec {
    let properties = json!({
        "decision": {"type": "string", "enum": ["keep", "note", "detour", "replan"]},
        "reason": text_schema("In a sentence or two"),
        "steps": steps::schema(),
        "new_requirements": list_schema("They get the next free numbers"),
        "dropped_requirements": {"type": "array", "items": {"type": "integer"}},
        "changes_scope": {"type": "boolean", "description": "Whether the result will differ from what was agreed"},
    });
    finish_spec(&properties, &["decision", "reason"])
}

fn parse_result(arguments: &str) -> Result<Revised, String> {
    #[derive(Deserialize)]
    struct Decided {
        decision: RevisionKind,
    }
    const EXAMPLE: &str = r#"{"decision": "keep", "reason": "..."}"#;
    let Decided { decision: kind } = parse(arguments, EXAMPLE)?;
    let finish: Value = parse(arguments, EXAMPLE)?;
    let revision = Revision {
        kind,
        reason: clipped_text(&finish["reason"], 2000),
        new_requirements: texts(&finish["new_requirements"])
            .iter()
            .map(|requirement| requirement.replace('\n', " "))
            .collect(),
        dropped_requirements: steps::numbers(&finish["dropped_requirements"]),
        changes_scope: finish["changes_scope"] == true,
        ..Revision::default()
    };
    let has_steps = matches!(kind, RevisionKind::Detour | RevisionKind::Replan);
    Ok(Revised { revision, draft: if has_steps { steps::read(&finish["steps"]) } else { PlanDraft::default() } })
}
