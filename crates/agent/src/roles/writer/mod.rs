//! The writer: it drafts the spec, and asks what it cannot find out.

use model::ToolSpec;
use protocol::text::{clip, fenced};
use protocol::{Cause, Question};
use serde_json::{Value, json};

use super::surroundings::opening_with_surroundings;
use crate::arguments::{clipped_text, finish_spec, list_schema, parse, text_schema, texts};
use crate::brief::cap;
use crate::host::Halt;
use crate::role::{Role, RoleOutcome, Turns, Validator};
use crate::session::AgentSession;
use crate::tools::{Tool, ToolPolicy};

const SPEC_BYTES: u64 = 24_000;
const DISCUSSION_BYTES: u64 = 12_000;

const ROLE: Role<SpecDraft> = Role {
    prompt: include_str!("prompt.md"),
    tools: ToolPolicy::new(protocol::Role::Writer, &[Tool::Read, Tool::Search, Tool::Research]),
    finish,
    parse_result,
    turns: Turns::UpTo { most: 30, at_limit: "Call finish now, with what you know." },
    hears_person: true,
    answers_in_words: false,
};

#[derive(Debug, Clone, Default)]
pub struct SpecDraft {
    pub title: String,
    pub overview: String,
    pub requirements: Vec<String>,
    pub assumptions: Vec<String>,
    pub question: Option<Question>,
}

/// Each of a person's answers gets a fresh writer, which has the spec so far and the `discussion` of it.
pub async fn write_spec(
    mut session: AgentSession<'_>,
    spec: Option<&str>,
    discussion: &str,
    may_ask: bool,
    validate: Validator<'_, SpecDraft>,
) -> Result<RoleOutcome<SpecDraft>, Halt> {
    let opening = async |session: &AgentSession<'_>| {
        let context = session.context();
        let mut sections = Vec::new();
        if let Some(spec) = spec {
            sections.push(format!("## The spec so far\n{}", fenced("markdown", &clip(spec, cap(SPEC_BYTES, context)))));
        }
        let discussion = clip(discussion, cap(DISCUSSION_BYTES, context));
        if !discussion.is_empty() {
            sections.push(format!("## Said so far, the latest last\n{discussion}"));
        }
        let mut opening = opening_with_surroundings(session, &sections);
        if !may_ask {
            opening += "\n\nAsk nothing. Decide, and write it down under assumptions.";
        }
        Ok(opening)
    };
    Ok(session.run_validated(&ROLE, opening, async |draft, _| Ok(validate(draft)?)).await?.outcome())
}

fn finish() -> ToolSpec {
    let properties = json!({
        "title": {"type": "string"},
        "overview": text_schema("In Markdown: what is wanted and why, how it fits the code, and what is left out"),
        "requirements": list_schema("Without numbers"),
        "assumptions": list_schema("What you guessed"),
        "question": text_schema("The one question that matters most, if any is left"),
        "suggested_answer": text_schema("It goes with the question"),
    });
    finish_spec(&properties, &["title", "overview", "requirements"])
}

fn parse_result(arguments: &str) -> Result<SpecDraft, String> {
    let finish: Value = parse(arguments, r#"{"title": "...", "overview": "...", "requirements": ["..."]}"#)?;
    let given = |name: &str| Some(clipped_text(&finish[name], 1000)).filter(|text| !text.is_empty());
    let question =
        given("question").filter(|question| !matches!(question.to_lowercase().as_str(), "none" | "null" | "n/a"));
    Ok(SpecDraft {
        title: clipped_text(&finish["title"], 300),
        overview: clipped_text(&finish["overview"], 16_000),
        requirements: texts(&finish["requirements"]),
        assumptions: texts(&finish["assumptions"])
            .iter()
            .take(30)
            .map(|assumption| clip(assumption, 600).into())
            .collect(),
        question: question
            .map(|text| Question { suggestion: given("suggested_answer"), ..Question::new(Cause::Detail, text) }),
    })
}
