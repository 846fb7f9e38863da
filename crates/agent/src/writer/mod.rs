//! The writer: it drafts the spec, and asks what it cannot find out.

use model::ToolSpec;
use protocol::text::{clip, fenced};
use protocol::{Cause, Question};
use serde_json::{Value, json};

use crate::brief::cap;
use crate::host::Halt;
use crate::planner::Vet;
use crate::role::Role;
use crate::sprint::AgentSession;
use crate::tools::{Tool, field, finish_spec, list, parse, text, texts};

const SPEC_BYTES: u64 = 24_000;
const TALK_BYTES: u64 = 12_000;

const ROLE: Role<Written> = Role {
    name: protocol::Role::Writer,
    prompt: include_str!("prompt.md"),
    tools: &[Tool::Read, Tool::Search, Tool::Research],
    finish,
    result,
    at_limit: "Call finish now, with what you know.",
    turns: 30,
    answers_in_words: false,
};

#[derive(Debug, Clone, Default)]
pub struct Written {
    pub title: String,
    pub overview: String,
    pub requirements: Vec<String>,
    pub assumptions: Vec<String>,
    pub question: Option<Question>,
}

impl AgentSession<'_> {
    /// Each answer gets a fresh writer, which has the spec so far and the `talk` about it. An error says why there is no spec.
    pub async fn write_spec(
        mut self,
        spec: Option<&str>,
        talk: &str,
        may_ask: bool,
        vet: Vet<'_, Written>,
    ) -> Result<Result<Written, String>, Halt> {
        let opening = |sprint: &Self| {
            let context = sprint.context();
            let mut sections = sprint.brief.task(sprint.context());
            let spec = spec.map(|it| fenced("markdown", &clip(it, cap(SPEC_BYTES, context))));
            sections.extend(spec.map(|it| format!("## The spec so far\n{it}")));
            let talk = clip(talk, cap(TALK_BYTES, context));
            if !talk.is_empty() {
                sections.push(format!("## Said so far, the latest last\n{talk}"));
            }
            sections.extend(sprint.surroundings());
            if !may_ask {
                sections.push("Ask nothing. Decide, and write it down under assumptions.".into());
            }
            Ok(sections.join("\n\n"))
        };
        Ok(self.play_checked(&ROLE, opening, &|written, _| vet(written)).await?.result())
    }
}

fn finish() -> ToolSpec {
    let properties = json!({
        "title": {"type": "string"},
        "overview": text("In Markdown: what is wanted and why, how it fits the code, and what is left out"),
        "requirements": list("Without numbers"),
        "assumptions": list("What you guessed"),
        "question": text("The one question that matters most, if any is left"),
        "suggested_answer": text("It goes with the question"),
    });
    finish_spec(&properties, &["title", "overview", "requirements"])
}

fn result(arguments: &str) -> Result<Written, String> {
    let finish: Value = parse(arguments, r#"{"title": "...", "overview": "...", "requirements": ["..."]}"#)?;
    let given = |name: &str| Some(field(&finish[name], 1000)).filter(|it| !it.is_empty());
    let question = given("question").filter(|it| !matches!(it.to_lowercase().as_str(), "none" | "null" | "n/a"));
    Ok(Written {
        title: field(&finish["title"], 300),
        overview: field(&finish["overview"], 16_000),
        requirements: texts(&finish["requirements"]),
        assumptions: texts(&finish["assumptions"]).iter().take(30).map(|it| clip(it, 600).into()).collect(),
        question: question
            .map(|it| Question { suggestion: given("suggested_answer"), ..Question::new(Cause::Detail, it) }),
    })
}
