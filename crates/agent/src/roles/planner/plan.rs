//! The planner of one component, or the root's, which repairs the plan that the components' plans make together.

use model::ToolSpec;
use serde_json::{Value, json};

use super::steps::{self, PlanDraft};
use crate::arguments::{clipped_text, finish_spec, parse, text_schema};
use crate::host::Halt;
use crate::role::{Role, RoleOutcome, Turns, Validator};
use crate::roles::surroundings::opening_with_surroundings;
use crate::session::AgentSession;
use crate::tools::{Tool, ToolPolicy};

const ROLE: Role<PlanDraft> = Role {
    prompt: include_str!("plan.md"),
    tools: ToolPolicy::new(
        protocol::Role::Planner,
        &[Tool::Read, Tool::Search, Tool::Check, Tool::AskUpstream, Tool::Research],
    ),
    finish,
    parse_result,
    turns: Turns::UpTo { most: 50, at_limit: "Call finish now, with the best plan that you have." },
    hears_person: true,
    answers_in_words: false,
};

/// `assignment` has the sections that say which part is this planner's.
pub async fn plan(
    mut session: AgentSession<'_>,
    assignment: &[String],
    validate: Validator<'_, PlanDraft>,
) -> Result<RoleOutcome<PlanDraft>, Halt> {
    let opening = async |session: &AgentSession<'_>| Ok(opening_with_surroundings(session, assignment));
    Ok(session.run_validated(&ROLE, opening, async |draft, _| Ok(validate(draft)?)).await?.outcome())
}

fn finish() -> ToolSpec {
    let answer = text_schema("One line on what the steps give; or the answer, if you were asked a question");
    finish_spec(&json!({"answer": answer, "steps": steps::schema()}), &["answer", "steps"])
}

fn parse_result(arguments: &str) -> Result<PlanDraft, String> {
    let finish: Value = parse(arguments, r#"{"answer": "...", "steps": [{"name": "...", "goal": "..."}]}"#)?;
    Ok(PlanDraft { answer: clipped_text(&finish["answer"], 1500), ..steps::read(&finish["steps"]) })
}
