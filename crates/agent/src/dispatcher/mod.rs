//! The dispatcher: it tells a question from a small change from a larger goal. Code does, where the words leave no doubt.

use model::{Chat, ModelError, Request, ToolSpec, Until};
use protocol::text::{clip, words};
use protocol::{Conversation as Earlier, Intent, Message, RequestKind, StepKind, Wording};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::conversation::{Conversation, Past};
use crate::host::{Halt, Host};
use crate::tools::{finish_spec, parse};

const MAX_OUTPUT: u64 = 2000;
const SHORT_BYTES: usize = 200;

/// `None` leaves it to a model.
pub fn obvious(request: &str, may_follow_up: bool) -> Option<(RequestKind, Intent)> {
    let lower = request.trim().to_lowercase();
    let words: Vec<&str> = words(&lower).collect();
    let is_one_sentence = lower.len() <= SHORT_BYTES && !lower.contains(['\n', ';']) && !lower.contains(". ");
    let is_proposal = words.iter().any(|it| ["we", "you", "about", "if", "not", "let"].contains(it));
    match words[..] {
        ["fix", ref rest @ .., "tests"] if rest.iter().all(|it| ["all", "the", "failing"].contains(it)) => {
            Some((RequestKind::Change, Intent::FixTests))
        }
        _ if !is_one_sentence => None,
        ["what" | "where" | "why" | "how" | "which" | "who" | "when" | "does" | "is" | "are", ..]
            if lower.ends_with('?') && !is_proposal =>
        {
            Some((RequestKind::Question, Intent::Change))
        }
        ["fix", _, ..] if !may_follow_up && !words.contains(&"and") => Some((RequestKind::Change, Intent::Fix)),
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
) -> Result<(RequestKind, Intent), Halt> {
    let mut talk = Conversation::resume(host, past);
    let may_follow_up = earlier.is_some_and(|it| it.last_change.is_some());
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
            let messages = &talk.messages;
            let tools = &[finish(may_follow_up)];
            let until = Until::EndOfTurn;
            let request_for_way =
                Request { messages, tools, max_output: MAX_OUTPUT, temperature: None, seed: None, until };
            match crate::ask(chat, host, request_for_way).await? {
                Err(ModelError::NoTools(_)) => return Ok(guess(request)),
                reply => reply?,
            }
        }
    };
    let said = reply.calls.iter().find_map(|call| parse::<Value>(&call.arguments, "").ok()).unwrap_or_default();
    Ok(match RequestKind::deserialize(&said["way"]) {
        Ok(RequestKind::FollowUp) if may_follow_up => (RequestKind::FollowUp, Intent::Change),
        Ok(RequestKind::Change | RequestKind::FollowUp) => {
            (RequestKind::Change, intent_of(request, StepKind::deserialize(&said["kind"]).ok()))
        }
        Ok(way) => (way, Intent::Change),
        Err(_) => guess(request),
    })
}

fn guess(request: &str) -> (RequestKind, Intent) {
    let lower = request.trim().to_lowercase();
    match words(&lower).next() {
        Some("explain" | "describe" | "hello" | "hi" | "thanks") => (RequestKind::Question, Intent::Change),
        _ if lower.ends_with('?') => (RequestKind::Question, Intent::Change),
        Some("fix") => (RequestKind::Change, Intent::Fix),
        _ if Wording::of(request).kind() == Some(StepKind::Test) => (RequestKind::Change, Intent::Test),
        _ => (RequestKind::Change, Intent::Feature),
    }
}

/// The kind that a model gave, as far as the request's own words let it stand.
fn intent_of(request: &str, said: Option<StepKind>) -> Intent {
    let wording = Wording::of(request);
    let is_fix = guess(request).1 == Intent::Fix;
    match said {
        Some(kind @ (StepKind::Docs | StepKind::Chore)) if wording.allows(kind) => kind.into(),
        // A model cannot spare a fix its proof by calling it something else.
        _ if is_fix => Intent::Fix,
        Some(kind) if kind == StepKind::Fix || !wording.describes_behaviour() => kind.into(),
        Some(_) => Intent::Feature,
        None => wording.kind().map_or(Intent::Feature, Intent::from),
    }
}

fn finish(may_follow_up: bool) -> ToolSpec {
    let ways: Vec<_> = ["change", "goal", "question"].into_iter().chain(may_follow_up.then_some("follow_up")).collect();
    let properties = json!({
        "way": {"type": "string", "enum": ways},
        "kind": {"type": "string", "enum": ["fix", "feature", "refactor", "test", "docs", "chore"], "description": "Of a change"},
    });
    finish_spec(&properties, &["way"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_leave_no_doubt_are_dispatched_by_code() {
        let way = |request| obvious(request, false).map(|(way, _)| way);
        assert_eq!(obvious("Fix the failing tests.", true), Some((RequestKind::Change, Intent::FixTests)));
        assert_eq!(way("Fix the Python bindings in hello-py"), Some(RequestKind::Change));
        assert_eq!(way("Where is the cache cleared?"), Some(RequestKind::Question));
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

    #[test]
    fn a_models_kind_stands_only_if_the_words_ask_for_no_behaviour() {
        let cases = [
            ("use a dataclass for Order", Some(StepKind::Refactor), Intent::Refactor),
            ("fix the install instructions", Some(StepKind::Docs), Intent::Docs),
            ("run the tests on macOS too", Some(StepKind::Chore), Intent::Chore),
            ("rename total to sum_of", None, Intent::Refactor),
            ("fix login and logout", Some(StepKind::Docs), Intent::Fix),
            ("add(2, 3) gives -1", Some(StepKind::Docs), Intent::Feature),
            ("have it reject a negative size", Some(StepKind::Refactor), Intent::Feature),
        ];
        for (request, said, intent) in cases {
            assert_eq!(intent_of(request, said), intent, "{request}");
        }
    }
}
