//! The dispatcher runs in the agent loop, with no workbench and for one turn.

use agent::roles::dispatcher;
use model::ModelError;
use protocol::{Conversation, Intent, RequestKind, RunId};
use serde_json::json;

use crate::harness::{RecordingHost, ScriptedChat, call, raw_call, script, words};

const REQUEST: &str = "use a dataclass for Order";
/// What code makes of that request.
const GUESS: (RequestKind, Intent) = (RequestKind::Change, Intent::Feature);

async fn dispatch(chat: &ScriptedChat, earlier: Option<&Conversation>) -> (RequestKind, Intent) {
    dispatcher::dispatch(chat, &RecordingHost::default(), &[], REQUEST, earlier).await.unwrap()
}

#[tokio::test]
async fn the_one_request_has_only_the_words_and_finish_however_small_the_context() {
    let chat = script([call("finish", &json!({"way": "change", "kind": "refactor"}))]).with_context(100);
    let host = RecordingHost::default();
    host.state().inbox.push(agent::steering("Later words.", false));
    let dispatched = dispatcher::dispatch(&chat, &host, &[], REQUEST, None).await.unwrap();
    assert_eq!(dispatched, (RequestKind::Change, Intent::Refactor));
    let [asked] = chat.requests();
    assert_eq!(asked.messages.len(), 2);
    assert_eq!(asked.opening(), REQUEST);
    assert_eq!(asked.tool_names(), ["finish"]);
    assert_eq!(asked.tools[0].parameters["properties"]["way"]["enum"], json!(["change", "goal", "question"]));
    assert_eq!(asked.max_output, 2000);

    let resumed = dispatcher::dispatch(&script([]), &host, &host.history(), REQUEST, None).await.unwrap();
    assert_eq!(resumed, dispatched);
}

#[tokio::test]
async fn a_follow_up_needs_a_change_to_follow() {
    let follow_up = || script([call("finish", &json!({"way": "follow_up"}))]);
    assert_eq!(dispatch(&follow_up(), None).await.0, RequestKind::Change);

    let earlier = Conversation { id: None, earlier: "You: add orders".into(), last_change: Some(RunId::new("r1")) };
    let chat = follow_up();
    assert_eq!(dispatch(&chat, Some(&earlier)).await, (RequestKind::FollowUp, Intent::Change));
    let [asked] = chat.requests();
    assert_eq!(asked.opening(), format!("{REQUEST}\n\n## Earlier\nYou: add orders"));
    assert_eq!(asked.tools[0].parameters["properties"]["way"]["enum"][3], "follow_up");
}

#[tokio::test]
async fn a_call_counts_under_any_name() {
    assert_eq!(dispatch(&script([call("dispatch", &json!({"way": "goal"}))]), None).await.0, RequestKind::Goal);
}

#[tokio::test]
async fn code_guesses_when_the_one_reply_is_of_no_use() {
    let useless = [
        Ok(words("It is a question.")),
        Ok(raw_call("finish", "{")),
        Ok(call("finish", &json!({"way": "sideways"}))),
        Err(ModelError::NoTools("it has none".into())),
    ];
    for turn in useless {
        let chat = ScriptedChat::new([turn]);
        assert_eq!(dispatch(&chat, None).await, GUESS);
        chat.requests::<1>();
    }
}

#[tokio::test]
async fn a_model_that_is_known_to_lack_tools_is_not_asked() {
    let mut chat = script([]);
    chat.profile.tools = Some(false);
    assert_eq!(dispatch(&chat, None).await, GUESS);
}
