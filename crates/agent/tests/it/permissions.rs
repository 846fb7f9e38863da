//! The one permission check. No command here opens a connection.

use agent::roles::{researcher, scout};
use agent::{RoleOutcome, ToolError};
use protocol::{Decision, Event, Permission, Reply, Request};
use serde_json::json;

use crate::harness::{Fixture, assert_claimed, call, finish, problem, script};

const COMMAND: &str = "echo yes > ran";

fn with_network(command: &str) -> Reply {
    call("shell", &json!({"command": command, "network": true}))
}

/// Runs a builder that makes one call, and returns what the model was told of it.
async fn result_of(fixture: &mut Fixture, reply: Reply) -> String {
    let chat = script([reply, finish("success")]);
    assert_claimed(&fixture.build(&chat).await);
    let [_, last] = chat.requests();
    last.last_text().to_owned()
}

#[tokio::test]
async fn a_question_halts_the_builder_and_a_yes_lets_the_call_run() {
    let mut fixture = Fixture::new().await;
    let request = Request::new(Permission::Network, COMMAND);
    let waiting = problem(fixture.try_build(&script([with_network(COMMAND)])).await);
    assert_eq!(waiting.request.as_deref(), Some(&request));
    assert_eq!(fixture.file("ran"), None);

    fixture.host.state().decision = Some(Decision::Yes);
    fixture.resume();
    assert_claimed(&fixture.build(&script([finish("success")])).await);
    assert_eq!(fixture.file("ran").unwrap(), "yes\n");
    let granted =
        |event: &Event| if let Event::ToolStarted { granted, .. } = event { Some(granted.clone()) } else { None };
    assert_eq!(fixture.host.state().events.iter().filter_map(granted).collect::<Vec<_>>(), [Some(request)]);
}

#[tokio::test]
async fn a_no_goes_to_the_model() {
    let mut fixture = Fixture::new().await;
    fixture.host.state().decision = Some(Decision::No);
    assert!(result_of(&mut fixture, with_network(COMMAND)).await.starts_with("The person said no"));
    assert_eq!(fixture.file("ran"), None);
}

#[tokio::test]
async fn nobody_is_asked_to_allow_more_than_they_could_read() {
    let long = format!("{COMMAND} # {}", "and so on ".repeat(1000));
    assert!(result_of(&mut Fixture::new().await, with_network(&long)).await.contains("too long for them to read"));
}

#[tokio::test]
async fn the_users_rules_decide_without_a_question() {
    let mut fixture = Fixture::new().await;
    fixture.settings.rules = serde_json::from_value(json!({"allow": ["touch"], "deny": ["rm"]})).unwrap();
    assert_eq!(result_of(&mut fixture, with_network("touch allowed")).await, "[exit status 0]");
    let refusal = result_of(&mut fixture, call("shell", &json!({"command": "true && rm allowed"}))).await;
    assert_eq!(refusal, "The user's settings forbid `rm`, so nothing was run.");
    assert!(fixture.file("allowed").is_some());
    assert_eq!(fixture.host.state().requests, []);
}

#[tokio::test]
async fn a_scout_has_no_network_whatever_a_person_allows() {
    let mut fixture = Fixture::new().await;
    fixture.host.state().decision = Some(Decision::Yes);
    let chat = script([with_network(COMMAND), call("finish", &json!({"checks": [], "missing": "a database"}))]);
    let refuse = async |_| Err(ToolError::Failed("it does not run".into()));
    let outcome = fixture.run(&chat, async |session| scout::find_set_up(session, "", &[], refuse).await).await;
    assert!(matches!(outcome.unwrap(), RoleOutcome::Failed(why) if why == "it says: a database"));
    let [_, last] = chat.requests();
    assert_eq!(last.last_text(), "You have no network. Use what is installed.");
    assert_eq!(fixture.file("ran"), None);
}

#[tokio::test]
async fn a_researcher_gets_no_command_no_skill_and_none_of_the_persons_words() {
    let mut fixture = Fixture::new().await;
    fixture.add_skill("release");
    fixture.host.state().inbox.push(agent::steering("Our plans are private.", false));
    let chat = script([call("shell", &json!({"command": COMMAND})), call("finish", &json!({"answer": "No idea."}))]);
    fixture.run(&chat, async |session| researcher::research(session, None, false).await).await.unwrap();
    let [_, last] = chat.requests();
    insta::assert_snapshot!(last.transcript(), @"
    model calls shell
    tool: There is no tool of that name. The tools are: library, finish.
    ");

    let chat = script([finish("success")]);
    assert_claimed(&fixture.build(&chat).await);
    let [builders] = chat.requests();
    assert!(builders.tool_names().contains(&"skill"));
    assert!(builders.last_text().ends_with("Our plans are private."));
}
