//! The researcher: it reads installed libraries and the web, and can neither write nor run anything.

use model::ToolSpec;
use protocol::{Finding, Message, Problem};
use research::Library;
use serde_json::{Value, json};

use crate::arguments::{clipped_text, finish_spec, list_schema, parse, text_schema, texts};
use crate::blocking::blocking;
use crate::brief::cap;
use crate::conversation::result_kinds;
use crate::host::Halt;
use crate::markers::{self, ResultKind};
use crate::role::{End, Role, RoleOutcome, Turns};
use crate::session::AgentSession;
use crate::tools::research::{overview, source};
use crate::tools::{Tool, ToolPolicy};

const LIBRARY_BYTES: u64 = 8000;
const ANSWER_BYTES: usize = 4000;
const MOST_SOURCES: usize = 8;

/// Whoever reads the web must be able to do nothing else, and is told nothing of the run.
const ROLE: Role<Finding> = Role {
    prompt: include_str!("prompt.md"),
    tools: ToolPolicy::only(&[Tool::Library, Tool::WebSearch, Tool::Fetch]),
    finish,
    parse_result,
    turns: Turns::UpTo { most: 16, at_limit: "Call finish now, with what you know." },
    hears_person: false,
    answers_in_words: false,
};
const OFFLINE: Role<Finding> = Role { tools: ToolPolicy::only(&[Tool::Library]), ..ROLE };

/// The brief's goal is the question, and its memories are passages of ingested documents, each after its source.
pub async fn research(mut session: AgentSession<'_>, library: Option<&str>, is_online: bool) -> Result<Finding, Halt> {
    let brief = session.brief;
    let question = &brief.goal.text;
    let mut sections = vec![question.clone()];
    let mut shown = Vec::new();
    if let Some(name) = library.filter(|name| !name.trim().is_empty()) {
        let (source, section) = library_section(&session, name).await?;
        shown.extend(source);
        sections.push(section);
    }
    for passage in &brief.memories {
        shown.extend(passage.lines().next().map(str::to_owned));
        sections.push(markers::citable(passage));
    }
    if !session.settings.research.web.can_search() {
        sections.push("There is no search engine.".into());
    }
    let check_sources = async |finding: Finding, messages: &[Message]| {
        Ok(Finding { sources: sources(&finding.sources, &shown, messages), ..finding })
    };
    let role = if is_online { &ROLE } else { &OFFLINE };
    let answer = |answer| Finding { answer, ..Finding::default() };
    let finding = match session.run_validated(role, async |_| Ok(sections.join("\n\n")), check_sources).await? {
        End::Words(text) => answer(clipped_text(&text.into(), ANSWER_BYTES)),
        end => match end.outcome() {
            RoleOutcome::Done(finding) => finding,
            RoleOutcome::Failed(why) => answer(format!("Nothing was found: {why}")),
        },
    };
    Ok(Finding { question: question.clone(), ..finding })
}

/// Returns the library's name as a source, if it is installed, and what the opening says of it.
async fn library_section(session: &AgentSession<'_>, name: &str) -> Result<(Option<String>, String), Problem> {
    let name = name.to_owned();
    let places = session.settings.research.places.clone();
    let question = session.brief.goal.text.clone();
    let room = cap(LIBRARY_BYTES, session.context());
    blocking(move || match Library::find(&name, &places) {
        Ok(library) => {
            let source = source(&library);
            let section = markers::citable(&format!("{source}\n{}", overview(&library, &question, room)));
            (Some(source), section)
        }
        Err(error) => (None, format!("The library cannot be read: {error}")),
    })
    .await
}

/// The claimed sources that the researcher was shown or has read. If there are none, all that it chose to read count.
fn sources(claimed: &[String], shown: &[String], messages: &[Message]) -> Vec<String> {
    let cited = |kind| if let ResultKind::Citable(source) = kind { Some(source) } else { None };
    let read: Vec<&str> = result_kinds(messages).filter_map(cited).collect();
    let is_claimed =
        |source: &&str| claimed.iter().any(|claim| claim.contains(source) || source.starts_with(claim.as_str()));
    let known: Vec<&str> = shown.iter().map(String::as_str).chain(read.iter().copied()).filter(is_claimed).collect();
    let mut sources: Vec<String> = Vec::new();
    for source in if known.is_empty() { read } else { known } {
        if sources.len() < MOST_SOURCES && sources.iter().all(|known| known != source) {
            sources.push(source.to_owned());
        }
    }
    sources
}

fn finish() -> ToolSpec {
    finish_spec(
        &json!({"answer": text_schema("In a few sentences"), "sources": list_schema("What you read")}),
        &["answer", "sources"],
    )
}

fn parse_result(arguments: &str) -> Result<Finding, String> {
    let finish: Value = parse(arguments, r#"{"answer": "...", "sources": ["..."]}"#)?;
    let answer = Some(clipped_text(&finish["answer"], ANSWER_BYTES)).filter(|answer| !answer.is_empty());
    let answer = answer.ok_or_else(|| markers::bad_arguments("the answer is missing."))?;
    Ok(Finding { answer, sources: texts(&finish["sources"]), question: String::new() })
}
