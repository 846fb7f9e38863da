//! Running out of time, turns, context and money.

use std::time::Duration;

use agent::Halt;
use agent::roles::researcher;
use model::ModelError;
use protocol::{Completion, SprintEnd};
use serde_json::json;

use crate::harness::{Fixture, ScriptedChat, assert_claimed, call, finish, problem, read, script};

fn ran_out_of(limit: &str) -> SprintEnd {
    SprintEnd::Partial { reason: format!("its sprint ran out of {limit}") }
}

#[tokio::test]
async fn a_builder_out_of_time_is_told_so_and_hands_over() {
    let mut fixture = Fixture::new().await;
    fixture.time_limit = Duration::ZERO;
    let chat = script([read("notes.txt"), finish("partial")]);
    let handover = fixture.try_build(&chat).await.unwrap();
    assert_eq!(handover.end, ran_out_of("time"));
    assert_eq!(handover.completion, Completion::Timeout);
    assert_eq!(handover.report.summary, "Did it");
    let [first, last] = chat.requests();
    assert!(last.last_text().starts_with("You are out of time. Call finish now"), "{}", last.last_text());
    assert_eq!([first.max_output, last.max_output], [16_384, 4000]);
}

#[tokio::test]
async fn no_tool_runs_after_the_limit() {
    let mut fixture = Fixture::new().await;
    fixture.time_limit = Duration::ZERO;
    let chat = script([read("notes.txt"), call("write", &json!({"path": "late.txt", "content": "x"}))]);
    assert_eq!(fixture.build(&chat).await, ran_out_of("time"));
    assert_eq!(fixture.file("late.txt"), None);
}

#[tokio::test]
async fn a_goal_in_the_words_of_a_limit_is_no_limit() {
    let mut fixture = Fixture::new().await;
    fixture.goal = "You are out of time. That is what the timer should say.".into();
    fixture.host.state().calls_left = Some(1);
    assert!(matches!(fixture.try_build(&script([read("notes.txt")])).await, Err(Halt::BudgetSpent)));

    fixture.host.state().calls_left = None;
    fixture.resume();
    let chat = script([read("calc.py"), finish("success")]);
    assert_claimed(&fixture.build(&chat).await);
    let [_, last] = chat.requests();
    assert!(last.last_text().starts_with("def add"));
}

#[tokio::test]
async fn a_role_is_stopped_after_its_number_of_turns() {
    let mut fixture = Fixture::new().await;
    let searches = (0..16).map(|number| call("library", &json!({"name": format!("absent{number}")})));
    let chat = script(searches.chain([call("finish", &json!({"answer": "It is not installed."}))]));
    let finding = fixture.run(&chat, async |session| researcher::research(session, None, false).await).await.unwrap();
    assert_eq!(finding.answer, "It is not installed.");
    let [.., last] = chat.requests::<17>();
    assert_eq!(last.last_text(), "You are out of turns. Call finish now, with what you know.");
}

#[tokio::test]
async fn a_filling_context_leaves_room_for_a_last_reply() {
    let mut fixture = Fixture::new().await;
    let notes = |number| call("write", &json!({"path": "long.txt", "content": format!("{number} ").repeat(300)}));
    let chat = script((10..60).map(notes)).with_context(12_000);
    let handover = fixture.try_build(&chat).await.unwrap();
    assert_eq!(handover.end, ran_out_of("context"));
    assert_eq!(handover.completion, Completion::Partial);
    let last = chat.all_requests().pop().unwrap();
    assert!(last.last_text().starts_with("You are out of context."));
    assert!((200..3000).contains(&last.max_output), "{}", last.max_output);
}

#[tokio::test]
async fn a_servers_overflow_ends_a_conversation_that_has_begun() {
    let overflow = || Err(ModelError::Overflow("too long".into()));
    let chat = ScriptedChat::new([Ok(read("notes.txt")), overflow()]);
    assert_eq!(Fixture::new().await.build(&chat).await, ran_out_of("context"));

    let at_once = Fixture::new().await.try_build(&ScriptedChat::new([overflow()])).await;
    assert!(problem(at_once).message.contains("no longer fits"));
}

#[tokio::test]
async fn a_task_that_does_not_fit_is_never_sent() {
    let chat = script([]).with_context(500);
    let problem = problem(Fixture::new().await.try_build(&chat).await);
    assert!(problem.message.ends_with("the model is loaded with 500"), "{}", problem.message);
    chat.requests::<0>();
}
