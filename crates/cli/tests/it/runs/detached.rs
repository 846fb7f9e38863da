//! `--detach`, `status --watch` and the user's hook.

use std::sync::mpsc::channel;

use serde_json::{Value, json};
use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran};
use crate::support::roadmaps::{diligent, notes, project, roadmap, role, subject, turns, writes};

fn kinds(news: &[Value]) -> Vec<&str> {
    news.iter().map(|event| event["type"].as_str().unwrap()).collect()
}

fn read_news(path: &std::path::Path) -> Vec<Value> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_detached_run_goes_on_alone_and_tells_a_command_of_each_checkpoint_question_and_result() {
    let project = project();
    let (release, released) = channel();
    let model = ScriptedModel::with(move |request| match subject(request).as_str() {
        "bees" => Turn::call("finish", json!({"status": "blocked", "summary": "Which bees?"})),
        _ => {
            if role(request) == "builder" && turns(request) == 0 {
                released.recv().unwrap();
            }
            writes(request, "fine")
        }
    });
    let log = project.scratch().join("news");
    let hook = format!("test -z \"$DEVAGENT_API_KEY\" && cat >>{}", log.display());
    let plan = roadmap(&project, &["ants", "bees"]);
    let mut command = project.command_with(&model, &["run", "--plan", &plan, "--detach", "--notify", &hook, "--json"]);
    assert_eq!(Ran::of(command.env("DEVAGENT_API_KEY", "sk-test")).exits(0).result()["status"], "running");
    assert_eq!(project.devagent(&["status", "--json"]).result()["status"], "running");
    let watcher = project.command(&["status", "--watch", "--json"]).spawn().unwrap();
    release.send(()).unwrap();
    let watched = Ran::after(watcher).exits(3);
    assert_eq!((watched.events("checkpointed").len(), notes(&project, &watched).as_str()), (1, "ants"));
    let news = read_news(&log);
    assert_eq!(kinds(&news), ["checkpoint", "question", "result"]);
    assert_eq!(
        (&news[0]["next_input"], &news[1]["text"], &news[2]["status"]),
        (&json!("Write bees"), &json!("Which bees?"), &json!("waiting"))
    );
}

#[test]
fn a_webhook_that_fails_is_sent_its_news_again_in_order() {
    let project = project();
    let model = diligent();
    let webhook = ScriptedModel::start([Turn::error(503, ""), Turn::text("Thanks")]);
    project.configure(&format!("notify = \"{}/responses\"\n", webhook.url()));
    project.with(&model, &["run", "--plan", &roadmap(&project, &["ants", "bees"])]).exits(0).says("it answered 503");
    let news = webhook.requests();
    assert_eq!(kinds(&news), ["checkpoint", "checkpoint", "checkpoint", "result"]);
    assert!(news[0] == news[1] && news[1]["seq"].as_u64() < news[2]["seq"].as_u64());
}

#[test]
fn a_hook_can_answer_the_question_that_it_is_told_of() {
    let project = project();
    let model = ScriptedModel::with(|request| match request.to_string().contains("honey") {
        true => writes(request, "fine"),
        false => Turn::call("finish", json!({"status": "blocked", "summary": "Which bees?"})),
    });
    let hook = format!("if grep -q '^{{\"type\":\"question'; then {} answer honey; fi", env!("CARGO_BIN_EXE_devagent"));
    let ran =
        project.with(&model, &["run", "--plan", &roadmap(&project, &["bees"]), "--notify", &hook, "--json"]).exits(0);
    assert_eq!(notes(&project, &ran), "bees");
}

#[test]
fn a_detached_run_keeps_the_budget_of_its_flag() {
    let project = project();
    let model = diligent();
    let mut command = project
        .command_with(&model, &["run", "--plan", &roadmap(&project, &["ants"]), "--detach", "--max-tokens", "10"]);
    Ran::of(command.env("DEVAGENT_MAX_TOKENS", "1000000")).exits(0);
    project.devagent(&["status", "--watch"]).exits(3).says("budget");
    assert!(model.requests().is_empty());
}
