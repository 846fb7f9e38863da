//! The planner, when a step's defect has come back: it finds the cause and another way.

use model::ToolSpec;
use protocol::Reflection;
use protocol::text::{clip, fenced};
use serde_json::{Value, json};

use crate::brief::cap;
use crate::host::Halt;
use crate::role::{End, Role};
use crate::sprint::AgentSession;
use crate::tools::{Tool, field, finish_spec, parse, text};

const DEFECT_BYTES: u64 = 7000;
const DIFF_BYTES: u64 = 12_000;

const ROLE: Role<Reflection> = Role {
    name: protocol::Role::Planner,
    prompt: include_str!("reflect.md"),
    tools: &[Tool::Read, Tool::Search, Tool::Research],
    finish,
    result,
    at_limit: "Call finish now.",
    turns: 30,
    answers_in_words: false,
};

impl AgentSession<'_> {
    /// A planner with nothing to say holds nothing up.
    pub async fn replan(mut self, trail: &[String]) -> Result<Reflection, Halt> {
        Ok(match self.play(&ROLE, |sprint| Ok(opening(sprint, trail))).await? {
            End::Finished(reflection) | End::Limit(_, Some(reflection)) => reflection,
            End::Words(text) => Reflection { approach: clip(&text, 2000).into(), ..Reflection::default() },
            End::Limit(_, None) | End::Stuck(_) | End::NoTools(_) => Reflection::default(),
        })
    }
}

fn opening(sprint: &AgentSession<'_>, trail: &[String]) -> String {
    let brief = sprint.brief;
    let context = sprint.context();
    let shown = |language, text, bytes| fenced(language, &clip(text, cap(bytes, context)));
    let mut sections = brief.task(context);
    sections.push(format!("## What was tried\n{}", clip(&trail.join("\n"), cap(DEFECT_BYTES, context))));
    sections.extend(
        brief.defects.first().map(|it| format!("## The defect\n{}", shown("", &it.root_cause_analysis, DEFECT_BYTES))),
    );
    sections.extend(brief.memories(context));
    sections.push(format!("## Changed so far\n{}", shown("diff", brief.diff, DIFF_BYTES)));
    sections.join("\n\n")
}

fn finish() -> ToolSpec {
    let properties = json!({
        "cause": text("Why the attempts failed"),
        "approach": text("What the next builder should do instead"),
        "lesson": text("One sentence worth remembering in this repository"),
        "start_over": {"type": "boolean", "description": "Whether to drop the edits so far"},
    });
    finish_spec(&properties, &["cause", "approach"])
}

fn result(arguments: &str) -> Result<Reflection, String> {
    let finish: Value = parse(arguments, r#"{"cause": "...", "approach": "..."}"#)?;
    let field = |name: &str| field(&finish[name], 2000);
    Ok(Reflection {
        cause: field("cause"),
        approach: field("approach"),
        lesson: field("lesson"),
        start_over: finish["start_over"] == true,
    })
}
