//! The planner of one component, or the root, which mends what their plans make together.

use model::ToolSpec;
use serde_json::{Value, json};

use super::Vet;
use super::steps::{self, Draft};
use crate::host::Halt;
use crate::role::Role;
use crate::sprint::AgentSession;
use crate::tools::{Tool, field, finish_spec, parse, text};

const ROLE: Role<Draft> = Role {
    name: protocol::Role::Planner,
    prompt: include_str!("plan.md"),
    tools: &[Tool::Read, Tool::Search, Tool::Check, Tool::AskUpstream, Tool::Research],
    finish,
    result,
    at_limit: "Call finish now, with the best plan that you have.",
    turns: 50,
    answers_in_words: false,
};

impl AgentSession<'_> {
    /// `charge` says which part is this planner's. An error says why there is no plan.
    pub async fn plan(mut self, charge: &[String], vet: Vet<'_, Draft>) -> Result<Result<Draft, String>, Halt> {
        let opening = |sprint: &Self| {
            Ok([&sprint.brief.task(sprint.context()), charge, &sprint.surroundings()].concat().join("\n\n"))
        };
        Ok(self.play_checked(&ROLE, opening, &|draft, _| vet(draft)).await?.result())
    }
}

fn finish() -> ToolSpec {
    let answer = text("One line on what the steps give; or the answer, if you were asked a question");
    finish_spec(&json!({"answer": answer, "steps": steps::schema()}), &["answer", "steps"])
}

fn result(arguments: &str) -> Result<Draft, String> {
    let finish: Value = parse(arguments, r#"{"answer": "...", "steps": [{"name": "...", "goal": "..."}]}"#)?;
    Ok(Draft { answer: field(&finish["answer"], 1500), ..steps::read(&finish["steps"]) })
}
