//! The researcher: it reads installed libraries and the web, and can neither write nor run anything.

use ::research::Library;
use model::ToolSpec;
use protocol::{Finding, Message};
use serde_json::{Value, json};

use crate::brief::cap;
use crate::host::Halt;
use crate::role::{End, Role};
use crate::sprint::AgentSession;
use crate::tools::research::{self, SOURCE};
use crate::tools::{Tool, field, finish_spec, list, parse, text, texts};

const LIBRARY_BYTES: u64 = 8000;
const ANSWER_BYTES: usize = 4000;
const MOST_SOURCES: usize = 8;

const ROLE: Role<Finding> = Role {
    name: protocol::Role::Researcher,
    prompt: include_str!("prompt.md"),
    tools: &[Tool::Library, Tool::WebSearch, Tool::Fetch],
    finish,
    result,
    at_limit: "Call finish now, with what you know.",
    turns: 16,
    answers_in_words: false,
};
const OFFLINE: Role<Finding> = Role { tools: &[Tool::Library], ..ROLE };

impl AgentSession<'_> {
    /// The brief's goal is the question, and its memories are passages of ingested documents, each after its source.
    pub async fn research(mut self, library: Option<&str>, is_online: bool) -> Result<Finding, Halt> {
        let brief = self.brief;
        let research = &self.kit.research;
        let library = library.filter(|it| !it.trim().is_empty()).map(|name| Library::find(name, &research.places));
        let opening = |sprint: &Self| {
            let question = &brief.goal.text;
            let room = cap(LIBRARY_BYTES, sprint.context());
            let mut sections = vec![question.clone()];
            sections.extend(library.iter().map(|library| match library {
                Ok(it) => format!("{SOURCE}{}\n{}", research::source(it), research::about(it, question, room)),
                Err(error) => format!("The library cannot be read: {error}"),
            }));
            sections.extend(brief.memories.iter().map(|passage| format!("{SOURCE}{passage}")));
            if !research.web.can_search() {
                sections.push("There is no search engine.".into());
            }
            Ok(sections.join("\n\n"))
        };
        let shown = library.iter().flatten().map(research::source);
        let shown: Vec<_> =
            shown.chain(brief.memories.iter().filter_map(|it| Some(it.lines().next()?.into()))).collect();
        let check = |finding: Finding, messages: &[Message]| {
            Ok(Finding { sources: sources(&finding.sources, &shown, messages), ..finding })
        };
        let finding = match self.play_checked(if is_online { &ROLE } else { &OFFLINE }, opening, &check).await? {
            End::Words(text) => Finding { answer: field(&text.into(), ANSWER_BYTES), ..Finding::default() },
            end => end
                .result()
                .unwrap_or_else(|why| Finding { answer: format!("Nothing was found: {why}"), ..Finding::default() }),
        };
        Ok(Finding { question: brief.goal.text.clone(), ..finding })
    }
}

/// Those of the claimed ones that it was shown or has read. If there are none, all that it chose to read.
fn sources(claimed: &[String], shown: &[String], messages: &[Message]) -> Vec<String> {
    let results = messages.iter().filter_map(|it| if let Message::Tool { text, .. } = it { Some(text) } else { None });
    let read: Vec<&str> = results.filter_map(|text| text.lines().next()?.strip_prefix(SOURCE)).collect();
    let is_claimed = |source: &&str| claimed.iter().any(|it| it.contains(source) || source.starts_with(it.as_str()));
    let known: Vec<&str> = shown.iter().map(String::as_str).chain(read.iter().copied()).filter(is_claimed).collect();
    let mut sources: Vec<String> = Vec::new();
    for source in if known.is_empty() { read } else { known } {
        if sources.len() < MOST_SOURCES && sources.iter().all(|it| it != source) {
            sources.push(source.to_owned());
        }
    }
    sources
}

fn finish() -> ToolSpec {
    finish_spec(
        &json!({"answer": text("In a few sentences"), "sources": list("What you read")}),
        &["answer", "sources"],
    )
}

fn result(arguments: &str) -> Result<Finding, String> {
    let finish: Value = parse(arguments, r#"{"answer": "...", "sources": ["..."]}"#)?;
    let answer = Some(field(&finish["answer"], ANSWER_BYTES)).filter(|it| !it.is_empty());
    let answer = answer.ok_or_else(|| format!("{} the answer is missing.", crate::tools::UNREADABLE))?;
    Ok(Finding { answer, sources: texts(&finish["sources"]), question: String::new() })
}
