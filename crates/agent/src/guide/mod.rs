//! The guide: it writes the prose of `explore`, `explain` and `ask`, and can only read.

use model::{ModelError, Request, ToolSpec, Until};
use protocol::text::{clip, fenced};
use protocol::{Message, Problem};
use repo::edit::Files;
use serde_json::{Value, json};

use crate::brief::cap;
use crate::host::Halt;
use crate::role::{End, Role};
use crate::sprint::AgentSession;
use crate::tools::{Tool, finish_spec, parse, text};

const FACT_BYTES: u64 = 12_000;
const CODE_BYTES: u64 = 12_000;
const ANSWER_BYTES: usize = 20_000;
/// A model without tools is a small one, which is slow and soon loses its thread.
const SMALL_CONTEXT: u64 = 6000;
const SMALL_OUTPUT: u64 = 400;

const ROLE: Role<String> = Role {
    name: protocol::Role::Guide,
    prompt: include_str!("prompt.md"),
    tools: &[Tool::Read, Tool::Search, Tool::Research],
    finish,
    result,
    at_limit: "Call finish now, with what you know.",
    turns: 40,
    answers_in_words: true,
};

/// What the guide is shown, besides the brief's goal.
pub struct Topic<'a> {
    pub facts: &'a str,
    /// Each is a path, with its first and last line.
    pub excerpts: &'a [(String, usize, usize)],
}

impl AgentSession<'_> {
    pub async fn guide(mut self, topic: &Topic<'_>) -> Result<String, Halt> {
        let end = match self.profile.tools {
            Some(false) => End::NoTools(String::new()),
            _ => self.play(&ROLE, |sprint| opening(sprint, topic, sprint.context())).await?,
        };
        let answer = match end {
            End::Finished(answer) | End::Words(answer) | End::Limit(_, Some(answer)) => answer,
            End::NoTools(_) => self.answer_at_once(topic).await??,
            End::Limit(limit, None) => return Err(Problem::fault(format!("the model ran out of {limit}")).into()),
            End::Stuck(why) => return Err(Problem::fault(why).into()),
        };
        let mut answer = clip(answer.trim(), ANSWER_BYTES).into_owned();
        self.bench.secrets().hide(&mut answer);
        Ok(answer)
    }

    async fn answer_at_once(&self, topic: &Topic<'_>) -> Result<Result<String, ModelError>, Halt> {
        let mut text = opening(self, topic, self.context().min(SMALL_CONTEXT))?;
        text += &format!("\n\nAnswer in a few sentences: {}", clip(&self.brief.goal.text, 500));
        let messages = &[Message::User { text }];
        let request = Request {
            messages,
            tools: &[],
            max_output: SMALL_OUTPUT,
            temperature: Some(0.0),
            seed: None,
            until: Until::EndOfTurn,
        };
        Ok(crate::ask(self.chat, self.host, request).await?.map(|reply| reply.text))
    }
}

fn opening(sprint: &AgentSession<'_>, topic: &Topic<'_>, context: u64) -> Result<String, Problem> {
    let files = Files::open(sprint.bench.path()).map_err(Problem::fault)?;
    let mut sections = sprint.brief.task(context);
    sections.push(clip(topic.facts.trim(), cap(FACT_BYTES, context)).into());
    sections.extend(sprint.brief.memories(context));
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
    finish_spec(&json!({"answer": text("In Markdown")}), &["answer"])
}

fn result(arguments: &str) -> Result<String, String> {
    const SHAPE: &str = r#"{"answer": "..."}"#;
    let finish: Value = parse(arguments, SHAPE)?;
    let answer = ["answer", "summary"].into_iter().find_map(|key| finish[key].as_str());
    answer.map(str::to_owned).ok_or_else(|| format!("{} they must look like {SHAPE}", crate::tools::UNREADABLE))
}
