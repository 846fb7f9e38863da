//! A conversation goes on from what was stored, and nothing that was paid for is asked again.

use std::time::Duration;

use agent::{Halt, HistoryEntry, steering};
use protocol::{Completion, Message, Reply};
use serde_json::json;

use crate::harness::{Fixture, assert_claimed, call, finish, read, script};

/// The history of a builder that was killed during the one call of that reply.
fn killed_during(mut reply: Reply) -> Vec<HistoryEntry> {
    reply.calls[0].id = "killed".into();
    let opening = [Message::System { text: "You build.".into() }, Message::User { text: "Fix it.".into() }];
    let said = opening.into_iter().chain([Message::Assistant(reply)]).map(HistoryEntry::Message);
    said.chain([HistoryEntry::CallStarted("killed".into())]).collect()
}

#[tokio::test]
async fn a_resumed_builder_sends_what_an_uninterrupted_one_would() {
    let replies = || [read("notes.txt"), read("calc.py"), finish("success")];
    let straight = script(replies());
    assert_claimed(&Fixture::new().await.build(&straight).await);

    let mut fixture = Fixture::new().await;
    let interrupted = script(replies());
    for _ in 0..2 {
        fixture.host.state().calls_left = Some(1);
        assert!(matches!(fixture.try_build(&interrupted).await, Err(Halt::BudgetSpent)));
        fixture.resume();
    }
    fixture.host.state().calls_left = Some(1);
    assert_claimed(&fixture.build(&interrupted).await);
    assert_eq!(
        interrupted.requests::<3>().map(|asked| asked.messages),
        straight.requests().map(|asked| asked.messages)
    );
}

#[tokio::test]
async fn a_stored_result_needs_no_call() {
    let mut fixture = Fixture::new().await;
    let first = fixture.build(&script([finish("success")])).await;
    fixture.resume();
    assert_eq!(fixture.build(&script([])).await, first);
}

#[tokio::test]
async fn an_interrupted_read_is_made_again() {
    let mut fixture = Fixture::new().await;
    fixture.history = killed_during(read("notes.txt"));
    let chat = script([finish("success")]);
    assert_claimed(&fixture.build(&chat).await);
    let [asked] = chat.requests();
    assert_eq!(asked.last_text(), "Some notes.\n");
}

#[tokio::test]
async fn an_interrupted_command_is_not_run_again() {
    let mut fixture = Fixture::new().await;
    fixture.history = killed_during(call("shell", &json!({"command": "touch twice"})));
    let chat = script([finish("success")]);
    assert_claimed(&fixture.build(&chat).await);
    let [asked] = chat.requests();
    assert!(asked.last_text().starts_with("This call was interrupted."));
    assert_eq!(fixture.file("twice"), None);
}

#[tokio::test]
async fn a_limit_outlasts_an_interruption() {
    let mut fixture = Fixture::new().await;
    fixture.time_limit = Duration::ZERO;
    fixture.host.state().calls_left = Some(1);
    assert!(matches!(fixture.try_build(&script([read("notes.txt")])).await, Err(Halt::BudgetSpent)));

    fixture.time_limit = Duration::from_mins(10);
    fixture.host.state().calls_left = None;
    fixture.resume();
    let chat = script([finish("partial")]);
    assert_eq!(fixture.try_build(&chat).await.unwrap().completion, Completion::Timeout);
    let [asked] = chat.requests();
    assert_eq!(asked.transcript().matches("You are out of time.").count(), 1);
}

#[tokio::test]
async fn a_persons_words_reach_the_model_once() {
    let mut fixture = Fixture::new().await;
    fixture.history = killed_during(read("notes.txt"));
    fixture.history.push(HistoryEntry::Unread(steering("Be brief.", false)));
    fixture.host.state().inbox.push(steering("And kind.", false));
    let chat = script([read("api/notes.txt"), finish("success")]);
    assert_claimed(&fixture.build(&chat).await);
    let [_, last] = chat.requests();
    insta::assert_snapshot!(last.transcript(), @"
    model calls read
    tool: Some notes.
    harness: The person who set the goal adds: / Be brief.
    harness: The person who set the goal adds: / And kind.
    model calls read
    tool: The api's notes.
    ");
}
