//! The tools. A tool's failure is a result for the model, not an error of the run.

mod browse;
mod check;
mod edit;
mod read;
pub(crate) mod research;
mod search;
mod shell;
mod team;
mod toolbox;

use model::ToolSpec;
use protocol::text::headline;
pub use research::Research;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use toolbox::ToolSettings;
pub(crate) use toolbox::Toolbox;
use workspace::Workbench;

pub(crate) const UNKNOWN: &str = "There is no tool of that name.";
pub(crate) const UNREADABLE: &str = "The arguments cannot be used:";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tool {
    Read,
    Search,
    Edit,
    Write,
    Shell,
    /// Offered where there are web pages.
    Browser,
    /// Offered after a failed attempt.
    Hypothesis,
    /// Offered where there are skills.
    Skill,
    Check,
    AskUpstream,
    Research,
    Library,
    WebSearch,
    Fetch,
    SpawnSubtree,
    SpawnWorker,
    SendMessage,
    GetMessages,
}

pub(crate) struct Answer {
    pub ok: bool,
    /// For the person who watches.
    pub summary: String,
    /// For the model.
    pub text: String,
}

impl Answer {
    pub fn failed(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { ok: false, summary: headline(&text, 160), text }
    }
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Search => "search",
            Self::Edit => "edit",
            Self::Write => "write",
            Self::Shell => "shell",
            Self::Browser => "browser",
            Self::Hypothesis => "hypothesis",
            Self::Skill => "skill",
            Self::Check => "check",
            Self::AskUpstream => "ask_upstream",
            Self::Research => "research",
            Self::Library => "library",
            Self::WebSearch => "web_search",
            Self::Fetch => "fetch",
            Self::SpawnSubtree => "spawn_subtree",
            Self::SpawnWorker => "spawn_worker",
            Self::SendMessage => "send_message",
            Self::GetMessages => "get_messages",
        }
    }

    pub fn spec(self) -> ToolSpec {
        let text = json!({"type": "string"});
        let number = json!({"type": "integer"});
        let (description, properties, required): (_, _, &[&str]) = match self {
            Self::Read => (
                "Read a file, or those lines of it.",
                json!({"path": text, "start_line": number, "end_line": number}),
                &["path"],
            ),
            Self::Search => (
                "Look in the project, or under path or glob. mode: regex (the default) finds lines; ranked finds the places that best fit any text; definition and references take a name, and are exact given the path and line of a use; outline and diagnostics are of the file at path.",
                json!({"pattern": text, "path": text, "glob": text, "line": number, "mode": {"type": "string", "enum": search::MODES}}),
                &["pattern"],
            ),
            Self::Edit => (
                "Change files, all or nothing. Give path and edits (each old must occur exactly once), or a unified diff.",
                json!({"path": text, "diff": text, "edits": {"type": "array", "items": object(&json!({"old": text, "new": text}), &["old", "new"])}}),
                &[],
            ),
            Self::Write => {
                ("Create a file, or replace all of it.", json!({"path": text, "content": text}), &["path", "content"])
            }
            Self::Shell => (
                "Run bash in the project's root. No terminal. Background processes live on. timeout is in seconds: 120 unless given. With network, a person is asked, and the command runs alone. To get a package, add it to the manifest.",
                json!({"command": text, "timeout": number, "network": {"type": "boolean"}}),
                &["command"],
            ),
            Self::Browser => (
                "Try a page in Chromium, in your sandbox: start its server with shell, or open an .html file. You get its text, with a [ref] for each control, and new console and network errors. type replaces a field's text; press takes a key, such as Enter, as text. ask_person is for a login or a captcha.",
                json!({"action": {"type": "string", "enum": browse::ACTIONS}, "url": text, "ref": number, "text": text}),
                &["action"],
            ),
            Self::Hypothesis => (
                "State what you think causes the defect, and run a bash command whose output will show whether you are right.",
                json!({"cause": text, "command": text}),
                &["cause", "command"],
            ),
            Self::Skill => (
                "Read the instructions of a skill that fits your task, or another file of its folder. The skills:",
                json!({"name": text, "file": text}),
                &["name"],
            ),
            Self::Check => ("Run your component's build and checks, to see how things stand.", json!({}), &[]),
            Self::AskUpstream => (
                "Ask the planner of a component that yours depends on: for a fact about it, or for a change to it, which it plans.",
                json!({"component": text, "request": text}),
                &["component", "request"],
            ),
            Self::Research => (
                "Have the researcher look up what the repository cannot tell you. Name the library, if it is about one.",
                json!({"question": text, "library": text}),
                &["question"],
            ),
            Self::Library => (
                "Read the installed version of a package: its documentation, the lines that have those words, or the file at path.",
                json!({"name": text, "words": text, "path": text, "start_line": number}),
                &["name"],
            ),
            Self::WebSearch => ("Search the web.", json!({"query": text}), &["query"]),
            Self::Fetch => (
                "Read a page. Of a long one you get the parts that fit the question, or those words. Set scripts if it comes back empty without them.",
                json!({"url": text, "words": text, "scripts": {"type": "boolean"}}),
                &["url"],
            ),
            Self::SpawnSubtree => (
                "Give a large part of your goal to a lead of its own, who may divide it further. Its change is gated and merged for you.",
                json!({"name": text, "goal": text}),
                &["name", "goal"],
            ),
            Self::SpawnWorker => (
                "Give a concrete, independent part to a builder. It knows only that goal, lacks your edits, and changes only those paths. Do small work yourself.",
                json!({"name": text, "goal": text, "paths": {"type": "array", "items": text}}),
                &["name", "goal"],
            ),
            Self::SendMessage => {
                ("Write to a helper by its name, or to parent.", json!({"to": text, "text": text}), &["to", "text"])
            }
            Self::GetMessages => (
                "Wait, at no cost, for a message or a helper's result. Merged work is then in your files.",
                json!({"timeout_secs": number}),
                &[],
            ),
        };
        ToolSpec {
            name: self.name().into(),
            description: description.into(),
            parameters: object(&properties, required),
        }
    }
}

pub(crate) fn finish_spec(properties: &Value, required: &[&str]) -> ToolSpec {
    ToolSpec { name: "finish".into(), description: "End your work.".into(), parameters: object(properties, required) }
}

pub(crate) fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

pub(crate) fn list(description: &str) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": description})
}

/// The texts in a list. A lone text counts as a list of one.
pub(crate) fn texts(value: &Value) -> Vec<String> {
    let texts = items(value).iter().filter_map(Value::as_str).map(str::trim);
    texts.filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        lone => std::slice::from_ref(lone),
    }
}

/// A text of at most so many bytes, which is empty if there is none.
pub(crate) fn field(value: &Value, bytes: usize) -> String {
    protocol::text::clip(value.as_str().unwrap_or_default().trim(), bytes).into_owned()
}

pub(crate) fn object(properties: &Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

/// Reads a call's arguments. An error names the fault and shows the `shape` that was due.
pub(crate) fn parse<T: DeserializeOwned>(arguments: &str, shape: &str) -> Result<T, String> {
    let wrong = |error: serde_json::Error| {
        format!("{UNREADABLE} {}. They must look like {shape}", headline(&error.to_string(), 200))
    };
    match serde_json::from_str(arguments).map_err(wrong)? {
        // Some models encode them twice.
        Value::String(inner) => serde_json::from_str(&inner),
        value => serde_json::from_value(value),
    }
    .map_err(wrong)
}

/// What a call is about, for the person who watches.
pub(crate) fn describe(arguments: &str) -> String {
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let about = [
        "cause",
        "command",
        "pattern",
        "path",
        "diff",
        "name",
        "component",
        "question",
        "query",
        "url",
        "to",
        "action",
    ]
    .into_iter()
    .find_map(|key| arguments[key].as_str());
    headline(about.unwrap_or_default(), 160)
}

/// Models copy absolute paths from tracebacks.
fn relative<'a>(path: &'a str, bench: &Workbench) -> &'a str {
    let inside = std::path::Path::new(path).strip_prefix(bench.workdir()).ok();
    inside.and_then(|path| path.to_str()).unwrap_or(path)
}
