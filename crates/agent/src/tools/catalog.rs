//! The built-in tools, as a model is told of them.

use model::ToolSpec;
use serde_json::json;

use super::{browse, search};
use crate::arguments::object_schema;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tool {
    Read,
    Search,
    Edit,
    Write,
    Shell,
    Browser,
    Hypothesis,
    Skill,
    /// A planner's `check`, which runs commands.
    Check,
    /// A builder's `check`, which runs the gate.
    Gate,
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
            Self::Check | Self::Gate => "check",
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

    /// Whether a call that was interrupted can simply be made again, on the files as they were before it.
    pub fn is_repeatable(self) -> bool {
        !matches!(self, Self::Shell | Self::Hypothesis | Self::Browser | Self::SendMessage)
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
                json!({"path": text, "diff": text, "edits": {"type": "array", "items": object_schema(&json!({"old": text, "new": text}), &["old", "new"])}}),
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
            Self::Gate => (
                "Run the gate on your files. If you then finish with no more edits, its verdict stands.",
                json!({}),
                &[],
            ),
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
            parameters: object_schema(&properties, required),
        }
    }
}
