//! The guide: it writes the prose of `explore`, `explain` and `ask`, and can only read.

use model::{Request, ToolSpec, Until};
use protocol::text::{clip, fenced};
use protocol::{Message, Problem};
use repo::edit::Files;
use serde_json::{Value, json};

use crate::arguments::{finish_spec, parse, text_schema};
use crate::brief::cap;
use crate::call::ask;
use crate::host::Halt;
use crate::markers;
use crate::role::{End, Role, Turns};
use crate::session::AgentSession;
use crate::tools::{Tool, ToolPolicy};

const FACT_BYTES: u64 = 12_000;
const CODE_BYTES: u64 = 12_000;
const ANSWER_BYTES: usize = 20_000;
/// A model without tools is a small one, which is slow and soon loses its thread.
const SMALL_CONTEXT: u64 = 6000;
const SMALL_OUTPUT: u64 = 400;

const ROLE: Role<String> = Role {
    prompt: include_str!("prompt.md"),
    tools: ToolPolicy::new(protocol::Role::Guide, &[Tool::Read, Tool::Search, Tool::Research]),
    finish,
    parse_result,
    turns: Turns::UpTo { most: 40, at_limit: "Call finish now, with what you know." },
    hears_person: true,
    answers_in_words: true,
};

/// The facts and the code that the guide is shown, besides the brief's goal.
pub struct Topic<'a> {
    pub facts: &'a str,
    /// Each excerpt is a path, with its first and last line.
    pub excerpts: &'a [(String, usize, usize)],
}

pub async fn explain(mut session: AgentSession<'_>, topic: &Topic<'_>) -> Result<String, Halt> {
    let answer = if session.profile.tools == Some(false) {
        answer_without_tools(&session, topic).await?
    } else {
        match session.run(&ROLE, async |session| opening(session, topic, session.context())).await? {
            End::Finished(answer) | End::Words(answer) | End::Limit(_, Some(answer)) => answer,
            End::NoTools(_) => answer_without_tools(&session, topic).await?,
            End::Limit(limit, None) => return Err(Problem::fault(format!("the model ran out of {limit}")).into()),
            End::Stuck(why) => return Err(Problem::fault(why).into()),
        }
    };
    let mut answer = clip(answer.trim(), ANSWER_BYTES).into_owned();
    session.bench.secrets().hide(&mut answer);
    Ok(answer)
}

async fn answer_without_tools(session: &AgentSession<'_>, topic: &Topic<'_>) -> Result<String, Halt> {
    let mut text = opening(session, topic, session.context().min(SMALL_CONTEXT))?;
    text += &format!("\n\nAnswer in a few sentences: {}", clip(&session.brief.goal.text, 500));
    let request = Request {
        messages: &[Message::User { text }],
        tools: &[],
        max_output: SMALL_OUTPUT,
        temperature: Some(0.0),
        seed: None,
        until: Until::EndOfTurn,
    };
    Ok(ask(session.chat, session.host, request).await?.text)
}

fn opening(session: &AgentSession<'_>, topic: &Topic<'_>, context: u64) -> Result<String, Problem> {
    let files = Files::open(session.bench.path()).map_err(Problem::fault)?;
    let mut sections = session.brief.task(context);
    sections.push(clip(topic.facts.trim(), cap(FACT_BYTES, context)).into());
    sections.extend(session.brief.memories(context));
    for (path, first, last) in topic.excerpts {
        let text = files.read(path).unwrap_or_default();
        let lines = (1..).zip(text.lines()).filter(|(number, _)| (*first..=*last).contains(number));
        let code = lines.fold(String::new(), |all, (number, line)| all + &format!("{number} {line}\n"));
        sections
            .push(format!("## {path}\n{}", fenced("", &clip(&code, cap(CODE_BYTES, context) / topic.excerpts.len()))));
    }
    Ok(sections.join("\n\n"))
}

fn finish() -> ToolSpec {
    finish_spec(&json!({"answer": text_schema("In Markdown")}), &["answer"])
}

fn parse_result(arguments: &str) -> Result<String, String> {
    const EXAMPLE: &str = r#"{"answer": "..."}"#;
    let finish: Value = parse(arguments, EXAMPLE)?;
    let answer = ["answer", "summary"].into_iter().find_map(|key| finish[key].as_str());
    answer.map(str::to_owned).ok_or_else(|| markers::bad_arguments(&format!("they must look like {EXAMPLE}")))
}
