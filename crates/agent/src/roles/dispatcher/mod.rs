//! The dispatcher tells a question from a small change, and both from a larger goal.

use model::{Chat, ToolSpec};
use protocol::text::{clip, words};
use protocol::{Conversation as Earlier, Intent, RequestKind, StepKind, Wording};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent_loop::AgentLoop;
use crate::arguments::{finish_spec, parse};
use crate::conversation::{Conversation, HistoryEntry};
use crate::host::{Halt, Host};
use crate::role::{End, Role, Turns};
use crate::tools::ToolPolicy;

const SHORT_BYTES: usize = 200;

const ROLE: Role<Classified> = Role {
    prompt: include_str!("prompt.md"),
    tools: ToolPolicy::only(&[]),
    finish: || finish(&["change", "goal", "question"]),
    parse_result,
    turns: Turns::One { max_output: 2000 },
    hears_person: false,
    answers_in_words: false,
};
/// After a change, a request may also be a follow-up to that change.
const AFTER_A_CHANGE: Role<Classified> =
    Role { finish: || finish(&["change", "goal", "question", "follow_up"]), ..ROLE };

/// The model's classification of the request. A field that cannot be read is `None`.
struct Classified {
    request_kind: Option<RequestKind>,
    step_kind: Option<StepKind>,
}

/// Classifies a request whose words leave no doubt. `None` leaves it to a model.
pub fn obvious(request: &str, may_follow_up: bool) -> Option<(RequestKind, Intent)> {
    let lower = request.trim().to_lowercase();
    let words: Vec<&str> = words(&lower).collect();
    let is_one_sentence = lower.len() <= SHORT_BYTES && !lower.contains(['\n', ';']) && !lower.contains(". ");
    let is_proposal = words.iter().any(|word| ["we", "you", "about", "if", "not", "let"].contains(word));
    match words[..] {
        ["fix", ref rest @ .., "tests"] if rest.iter().all(|word| ["all", "the", "failing"].contains(word)) => {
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

/// Asks the model once. A model that cannot answer in form could not plan either, so code then makes a guess.
pub async fn dispatch(
    chat: &dyn Chat,
    host: &dyn Host,
    history: &[HistoryEntry],
    request: &str,
    earlier: Option<&Earlier>,
) -> Result<(RequestKind, Intent), Halt> {
    let profile = chat.profile().await;
    if profile.tools == Some(false) {
        return Ok(guess(request));
    }
    let may_follow_up = earlier.is_some_and(|earlier| earlier.last_change.is_some());
    let role = if may_follow_up { &AFTER_A_CHANGE } else { &ROLE };
    let mut conversation = Conversation::resume(host, history);
    if conversation.messages().is_empty() {
        conversation.open(role.prompt, opening(request, earlier), &[])?;
    }
    let agent = AgentLoop::new(role, chat, profile, host, conversation);
    let End::Finished(said) = Box::pin(agent.run(async |said, _| Ok(said))).await? else { return Ok(guess(request)) };
    Ok(match said.request_kind {
        Some(RequestKind::FollowUp) if may_follow_up => (RequestKind::FollowUp, Intent::Change),
        Some(RequestKind::Change | RequestKind::FollowUp) => (RequestKind::Change, intent_of(request, said.step_kind)),
        Some(kind) => (kind, Intent::Change),
        None => guess(request),
    })
}

fn opening(request: &str, earlier: Option<&Earlier>) -> String {
    let request = clip(request, 4000);
    match earlier.filter(|conversation| !conversation.earlier.is_empty()) {
        Some(conversation) => format!("{request}\n\n## Earlier\n{}", conversation.earlier),
        None => request.into_owned(),
    }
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

fn finish(ways: &[&str]) -> ToolSpec {
    let properties = json!({
        "way": {"type": "string", "enum": ways},
        "kind": {"type": "string", "enum": ["fix", "feature", "refactor", "test", "docs", "chore"], "description": "Of a change"},
    });
    finish_spec(&properties, &["way"])
}

fn parse_result(arguments: &str) -> Result<Classified, String> {
    let said: Value = parse(arguments, r#"{"way": "change"}"#)?;
    Ok(Classified {
        request_kind: RequestKind::deserialize(&said["way"]).ok(),
        step_kind: StepKind::deserialize(&said["kind"]).ok(),
    })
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
        assert_eq!(tests.map(|words| guess(words).1), [Intent::Test; 2]);
        let more = ["Add a test mode", "add tests for size, and fix it", "Add a test for it and make it pass", "add"];
        assert_eq!(more.map(|words| guess(words).1), [Intent::Feature; 4]);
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
