//! The planner, when a step's defect has come back: it finds the cause and another way.

use model::ToolSpec;
use protocol::Reflection;
use protocol::text::{clip, fenced};
use serde_json::{Value, json};

use crate::arguments::{clipped_text, finish_spec, parse, text_schema};
use crate::brief::cap;
use crate::host::Halt;
use crate::role::{End, Role, Turns};
use crate::session::AgentSession;
use crate::tools::{Tool, ToolPolicy};

const DEFECT_BYTES: u64 = 7000;
const DIFF_BYTES: u64 = 12_000;

const ROLE: Role<Reflection> = Role {
    prompt: include_str!("reflect.md"),
    tools: ToolPolicy::new(protocol::Role::Planner, &[Tool::Read, Tool::Search, Tool::Research]),
    finish,
    parse_result,
    turns: Turns::UpTo { most: 30, at_limit: "Call finish now." },
    hears_person: true,
    answers_in_words: false,
};

/// `trail` says what was tried. A planner with nothing to say gives an empty reflection, and holds nothing up.
pub async fn reflect(mut session: AgentSession<'_>, trail: &[String]) -> Result<Reflection, Halt> {
    Ok(match session.run(&ROLE, async |session| Ok(opening(session, trail))).await? {
        End::Finished(reflection) | End::Limit(_, Some(reflection)) => reflection,
        End::Words(text) => Reflection { approach: clip(&text, 2000).into(), ..Reflection::default() },
        End::Limit(_, None) | End::Stuck(_) | End::NoTools(_) => Reflection::default(),
    })
}

fn opening(session: &AgentSession<'_>, trail: &[String]) -> String {
    let brief = session.brief;
    let context = session.context();
    let shown = |language, text, bytes| fenced(language, &clip(text, cap(bytes, context)));
    let mut sections = brief.task(context);
    sections.push(format!("## What was tried\n{}", clip(&trail.join("\n"), cap(DEFECT_BYTES, context))));
    sections.extend(
        brief
            .defects
            .first()
            .map(|defect| format!("## The defect\n{}", shown("", &defect.root_cause_analysis, DEFECT_BYTES))),
    );
    sections.extend(brief.memories(context));
    sections.push(format!("## Changed so far\n{}", shown("diff", brief.diff, DIFF_BYTES)));
    sections.join("\n\n")
}

fn finish() -> ToolSpec {
    let properties = json!({
        "cause": text_schema("Why the attempts failed"),
        "approach": text_schema("What the next builder should do instead"),
        "lesson": text_schema("One sentence worth remembering in this repository"),
        "start_over": {"type": "boolean", "description": "Whether to drop the edits so far"},
    });
    finish_spec(&properties, &["cause", "approach"])
}

fn parse_result(arguments: &str) -> Result<Reflection, String> {
    let finish: Value = parse(arguments, r#"{"cause": "...", "approach": "..."}"#)?;
    let field = |name: &str| clipped_text(&finish[name], 2000);
    Ok(Reflection {
        cause: field("cause"),
        approach: field("approach"),
        lesson: field("lesson"),
        start_over: finish["start_over"] == true,
    })
}
