//! What a line of the chat means, in the terminal and in the browser.

use engine::RunView;
use protocol::{Cause, Problem, StopReason};

use crate::request::{NewRun, Request, RunCommand};

/// The program's commands, each of which a chat takes after a `/`. A test holds this list to the command line's.
pub const COMMANDS: [&str; 31] = [
    "fix",
    "add",
    "run",
    "plan",
    "explore",
    "explain",
    "ask",
    "verify",
    "components",
    "search",
    "eval",
    "proof",
    "status",
    "show",
    "resume",
    "approve",
    "answer",
    "edit",
    "steer",
    "rewind",
    "cancel",
    "memory",
    "apply",
    "undo",
    "pr",
    "doctor",
    "serve",
    "worker",
    "completions",
    "manual",
    "clean",
];
/// The commands that only a chat has.
pub const CHAT_COMMANDS: [&str; 4] = ["chats", "help", "new", "quit"];

#[derive(Debug, PartialEq)]
pub enum Line {
    /// Plain words, whose meaning depends on where the current run stands.
    Text,
    Request(Request),
    /// The words of a command that only the terminal's own parser can read.
    TerminalCommand(Vec<String>),
    Help,
    NewConversation,
    ListConversations,
}

/// Reads a trimmed line. A line that starts with a path, such as `/users/:id fails`, is text.
pub fn parse(line: &str) -> Result<Line, Problem> {
    match line {
        "/help" | "help" | "?" => return Ok(Line::Help),
        "/new" => return Ok(Line::NewConversation),
        "/chats" => return Ok(Line::ListConversations),
        _ => {}
    }
    let Some(command) = line.strip_prefix('/') else { return Ok(Line::Text) };
    let (name, rest) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    if !COMMANDS.contains(&name) {
        if rest.is_empty() && !CHAT_COMMANDS.contains(&name) {
            return Err(Problem::usage(format!("there is no command /{name}")).with_remedy("/help lists them."));
        }
        return Ok(Line::Text);
    }
    // A `-` would read standard input, which the chat is using.
    let words: Vec<&str> = command.split_whitespace().filter(|word| *word != "-").collect();
    Ok(match with_text(name, rest.trim()).or_else(|| with_arguments(&words)) {
        Some(request) => Line::Request(request),
        None => Line::TerminalCommand(words.into_iter().map(Into::into).collect()),
    })
}

/// The commands whose text is all that follows them, as it was typed.
fn with_text(name: &str, text: &str) -> Option<Request> {
    if ["--issue", "--plan", "--out"].iter().any(|flag| text.starts_with(flag)) {
        return None;
    }
    let text = text.to_owned();
    Some(match name {
        "fix" => Request::Start(NewRun::Fix { text, issue: None }),
        "add" => Request::Start(NewRun::Add { text, issue: None }),
        "run" => Request::Start(NewRun::Run { text }),
        "plan" => Request::Start(NewRun::Plan { text, out: None }),
        "ask" => Request::Ask { question: text },
        "answer" => Request::Command(RunCommand::Answer { text, step: None }),
        "steer" => Request::Command(RunCommand::steer(text)),
        _ => return None,
    })
}

fn with_arguments(words: &[&str]) -> Option<Request> {
    let is_value = |word: &str| !word.starts_with('-');
    let command = match *words {
        [name, "--issue", issue, ref text @ ..] => return from_issue(name, issue, text),
        [name, flag, ref text @ ..] if let Some(issue) = flag.strip_prefix("--issue=") => {
            return from_issue(name, issue, text);
        }
        ["edit"] => return Some(Request::OpenEditor),
        ["resume"] => RunCommand::RESUME,
        ["approve"] => RunCommand::Approve { step: None },
        ["approve", step] if is_value(step) => RunCommand::Approve { step: Some(step.into()) },
        ["rewind", step] if is_value(step) => RunCommand::Rewind { step: step.into() },
        ["cancel"] => RunCommand::Cancel { node: None },
        ["cancel", node] if is_value(node) => RunCommand::Cancel { node: Some(node.into()) },
        ["apply"] => RunCommand::Apply { markers: false },
        ["apply", "--markers"] => RunCommand::Apply { markers: true },
        ["undo"] => RunCommand::Undo { markers: false },
        ["undo", "--markers"] => RunCommand::Undo { markers: true },
        _ => return None,
    };
    Some(Request::Command(command))
}

fn from_issue(name: &str, issue: &str, words: &[&str]) -> Option<Request> {
    let text = words.join(" ");
    let issue = Some(issue.to_owned());
    match name {
        "fix" => Some(Request::Start(NewRun::Fix { text, issue })),
        "add" => Some(Request::Start(NewRun::Add { text, issue })),
        _ => None,
    }
}

/// What plain words ask for, given the conversation's current run. An empty line mostly asks for nothing.
pub(crate) fn meaning(text: &str, current: Option<&RunView>) -> Option<Request> {
    let awaited = current.and_then(|view| view.run.awaits());
    let stop_reason = current.and_then(|view| view.run.stop.as_ref()).map(|stop| stop.reason);
    let is_over = current.is_none_or(|view| view.status.is_final() || view.run.preparation.is_chat_only());
    let command = match (awaited, stop_reason) {
        _ if takes_suggestion(text, awaited) => RunCommand::Approve { step: None },
        _ if text.is_empty() => return None,
        (Some(Cause::Detail | Cause::Spec | Cause::Plan), _) if asks_for_editor(text) => {
            return Some(Request::OpenEditor);
        }
        (Some(_), _) | (_, Some(StopReason::NeedsPermission | StopReason::Blocked | StopReason::Stuck)) => {
            RunCommand::Answer { text: text.into(), step: None }
        }
        (_, Some(StopReason::NeedsApproval)) if schedule::is_consent(text) => RunCommand::Approve { step: None },
        _ if is_over => return Some(Request::Start(NewRun::Message { text: text.into() })),
        _ if matches!(text, "go on" | "continue" | "resume") => RunCommand::RESUME,
        _ => RunCommand::steer(text),
    };
    Some(Request::Command(command))
}

/// Enter alone takes the suggested answer, where a question has one.
pub(crate) fn takes_suggestion(answer: &str, awaited: Option<Cause>) -> bool {
    answer.is_empty() && matches!(awaited, Some(Cause::Route | Cause::Detail))
}

pub(crate) fn asks_for_editor(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "e" | "edit")
}

/// Whether the answer to a `[y/N]` question is yes.
pub(crate) fn is_yes(answer: &str) -> bool {
    matches!(answer.to_lowercase().as_str(), "y" | "yes")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(line: &str, expected: Request) {
        assert_eq!(parse(line), Ok(Line::Request(expected)));
    }

    #[test]
    fn a_command_takes_its_text_as_it_was_typed() {
        let fix = |text: &str, issue: Option<&str>| {
            Request::Start(NewRun::Fix { text: text.into(), issue: issue.map(Into::into) })
        };
        check("/fix --verbose  is ignored", fix("--verbose  is ignored", None));
        check("/fix --issue 7 in the parser", fix("in the parser", Some("7")));
        check("/fix --issue=7", fix("", Some("7")));
        check("/steer use - not +", Request::Command(RunCommand::steer("use - not +")));
    }

    #[test]
    fn a_run_command_takes_its_arguments() {
        check("/approve api", Request::Command(RunCommand::Approve { step: Some("api".into()) }));
        check("/cancel", Request::Command(RunCommand::Cancel { node: None }));
        check("/undo --markers", Request::Command(RunCommand::Undo { markers: true }));
    }

    #[test]
    fn other_commands_are_left_to_the_terminal_and_never_read_standard_input() {
        let left = |words: &[&str]| Ok(Line::TerminalCommand(words.iter().map(|word| (*word).into()).collect()));
        assert_eq!(parse("/run --plan -"), left(&["run", "--plan"]));
        assert_eq!(parse("/approve --help"), left(&["approve", "--help"]));
        assert_eq!(parse("/status --all"), left(&["status", "--all"]));
    }

    #[test]
    fn a_path_is_text_and_a_lone_unknown_command_is_refused() {
        assert_eq!(parse("/users/:id fails"), Ok(Line::Text));
        assert_eq!(parse("/drive").unwrap_err().message, "there is no command /drive");
    }
}
