//! The dispatcher: it tells a question from a small change from a larger goal. Code does, where the words leave no doubt.

use model::{Chat, ModelError, Request, ToolSpec, Until};
use protocol::text::{clip, words};
use protocol::{Conversation as Earlier, Intent, Message, Way};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::conversation::{self, Conversation, Past};
use crate::host::{Halt, Host};
use crate::tools::{finish_spec, parse};

const MAX_OUTPUT: u64 = 2000;
const SHORT_BYTES: usize = 200;

/// `None` leaves it to a model.
pub fn obvious(request: &str, may_follow_up: bool) -> Option<(Way, Intent)> {
    let lower = request.trim().to_lowercase();
    let words: Vec<&str> = words(&lower).collect();
    let is_one_sentence = lower.len() <= SHORT_BYTES && !lower.contains(['\n', ';']) && !lower.contains(". ");
    let is_proposal = words.iter().any(|it| ["we", "you", "about", "if", "not", "let"].contains(it));
    match words[..] {
        ["fix", ref rest @ .., "tests"] if rest.iter().all(|it| ["all", "the", "failing"].contains(it)) => {
            Some((Way::Change, Intent::FixTests))
        }
        _ if !is_one_sentence => None,
        ["what" | "where" | "why" | "how" | "which" | "who" | "when" | "does" | "is" | "are", ..]
            if lower.ends_with('?') && !is_proposal =>
        {
            Some((Way::Question, Intent::Change))
        }
        ["fix", _, ..] if !may_follow_up && !words.contains(&"and") => Some((Way::Change, Intent::Fix)),
        _ => None,
    }
}

/// One call. A model that cannot answer in form could not plan either, so its request is taken as a small change.
pub async fn dispatch(
    chat: &dyn Chat,
    host: &dyn Host,
    past: &[Past],
    request: &str,
    earlier: Option<&Earlier>,
) -> Result<(Way, Intent), Halt> {
    let (mut talk, may_follow_up) =
        (Conversation::resume(host, past), earlier.is_some_and(|it| it.last_change.is_some()));
    if chat.profile().await.tools == Some(false) {
        return Ok(guess(request));
    }
    if talk.messages.is_empty() {
        let earlier = earlier.filter(|it| !it.earlier.is_empty()).map(|it| format!("\n\n## Earlier\n{}", it.earlier));
        let text = format!("{}{}", clip(request, 4000), earlier.unwrap_or_default());
        talk.say(vec![Message::System { text: include_str!("prompt.md").trim().into() }, Message::User { text }])?;
    }
    let reply = match talk.open_reply() {
        Some((reply, _)) => reply,
        None => {
            let (messages, tools, until) = (&talk.messages, &[finish(may_follow_up)], Until::EndOfTurn);
            let request_for_way =
                Request { messages, tools, max_output: MAX_OUTPUT, temperature: None, seed: None, until };
            match conversation::ask(chat, host, request_for_way).await? {
                Err(ModelError::NoTools(_)) => return Ok(guess(request)),
                reply => reply?,
            }
        }
    };
    let said = reply.calls.iter().find_map(|call| parse::<Value>(&call.arguments, "").ok()).unwrap_or_default();
    Ok(match Way::deserialize(&said["way"]) {
        Ok(Way::FollowUp) if may_follow_up => (Way::FollowUp, Intent::Change),
        Ok(Way::Change | Way::FollowUp) => {
            // With no kind given, the change has to be proven.
            let kind =
                Intent::deserialize(&said["kind"]).ok().filter(|it| !matches!(it, Intent::Change | Intent::FixTests));
            // Nor can a model spare a fix its proof by calling it something else.
            let is_fix = guess(request).1 == Intent::Fix && kind != Some(Intent::Docs);
            (Way::Change, if is_fix { Intent::Fix } else { kind.unwrap_or(Intent::Feature) })
        }
        Ok(way) => (way, Intent::Change),
        Err(_) => guess(request),
    })
}

fn guess(request: &str) -> (Way, Intent) {
    let lower = request.trim().to_lowercase();
    match words(&lower).next() {
        Some("explain" | "describe" | "hello" | "hi" | "thanks") => (Way::Question, Intent::Change),
        _ if lower.ends_with('?') => (Way::Question, Intent::Change),
        Some("fix") => (Way::Change, Intent::Fix),
        _ if wants_only_tests(&words(&lower).collect::<Vec<_>>()) => (Way::Change, Intent::Test),
        _ => (Way::Change, Intent::Feature),
    }
}

/// As in "write unit tests for `parse`", but not "add a test mode" or "add a test for it and fix it".
fn wants_only_tests(words: &[&str]) -> bool {
    let ["write" | "add" | "create", rest @ ..] = words else { return false };
    let fillers = ["a", "some", "more", "the", "missing", "unit", "pytest"];
    let rest = &rest[rest.iter().take_while(|word| fillers.contains(word)).count()..];
    let is_more_work = |pair: &[&str]| {
        matches!(pair, [_, "fix" | "implement"] | ["and" | "then", "add" | "change" | "make" | "remove" | "update"])
    };
    matches!(rest, ["test" | "tests", "for" | "of" | "to" | "in" | "that", ..]) && !rest.windows(2).any(is_more_work)
}

fn finish(may_follow_up: bool) -> ToolSpec {
    let ways: Vec<_> = ["change", "goal", "question"].into_iter().chain(may_follow_up.then_some("follow_up")).collect();
    let properties = json!({
        "way": {"type": "string", "enum": ways},
        "kind": {"type": "string", "enum": ["fix", "feature", "refactor", "test", "docs"], "description": "Of a change"},
    });
    finish_spec(&properties, &["way"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_leave_no_doubt_are_dispatched_by_code() {
        let way = |request| obvious(request, false).map(|(way, _)| way);
        assert_eq!(obvious("Fix the failing tests.", true), Some((Way::Change, Intent::FixTests)));
        assert_eq!(way("Fix the Python bindings in hello-py"), Some(Way::Change));
        assert_eq!(way("Where is the cache cleared?"), Some(Way::Question));
        let doubtful =
            ["How about a history page?", "Why don't we cache it?", "fix login and add SSO", "add a page", ""];
        assert_eq!(doubtful.map(way), [None; 5]);
        assert_eq!(obvious("fix the typo too", true), None);
    }

    #[test]
    fn a_request_is_for_tests_only_if_it_asks_for_nothing_else() {
        let tests = ["Write unit tests for `parse`. Do not change it.", "add a test for size and weight"];
        assert_eq!(tests.map(|it| guess(it).1), [Intent::Test; 2]);
        let more = ["Add a test mode", "add tests for size, and fix it", "Add a test for it and make it pass", "add"];
        assert_eq!(more.map(|it| guess(it).1), [Intent::Feature; 4]);
    }
}
