//! A lead that divides its step as it goes.

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, said};
use crate::support::roadmaps::{notes, project, subject, turns, writes};
use crate::trees::nodes::{branches, shape};

pub fn worker(name: &str, paths: &[&str]) -> Turn {
    Turn::call("spawn_worker", json!({"name": name, "goal": format!("Write {name}"), "paths": paths}))
}

pub fn subtree(name: &str) -> Turn {
    Turn::call("spawn_subtree", json!({"name": name, "goal": format!("Cover {name}")}))
}

pub fn wait() -> Turn {
    Turn::call("get_messages", json!({"timeout_secs": 100}))
}

/// After its first turn, it waits for all its helpers.
pub fn leading(request: &Value, first: Turn) -> Turn {
    match turns(request) {
        0 => first,
        _ if said(request, "tool").contains("No helper is at work") => Turn::finish(),
        _ => wait(),
    }
}

fn lead(project: &Project, model: &ScriptedModel, flags: &[&str]) -> Ran {
    project.with(model, &[&["add", "all", "--accept", "passed", "--json"], flags].concat())
}

fn tools(request: &Value) -> String {
    request["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].to_string()).collect()
}

/// All that the agent with that subject has been answered.
fn heard(model: &ScriptedModel, name: &str) -> String {
    said(model.requests().iter().rfind(|request| subject(request) == name).unwrap(), "tool")
}

#[test]
fn leads_two_levels_deep_cannot_deadlock_on_one_job_and_workers_cannot_spawn() {
    let model = ScriptedModel::with(|request| match subject(request).as_str() {
        "all" => leading(request, subtree("small").and(worker("cows", &["cows.txt"]))),
        "small" => leading(request, worker("ants", &["ants.txt"]).and(subtree("bees"))),
        _ => writes(request, "fine\n"),
    });
    let project = project();
    let ran = lead(&project, &model, &["--jobs", "1"]).ends(0, "passed");
    assert_eq!(notes(&project, &ran), "ants bees cows");
    assert_eq!(shape(&ran.result()["tree"]), "small:merged[ants:merged bees:merged] cows:merged");
    assert_eq!(branches(&project, &ran), "small small.bees", "a worker with paths of its own needs no branch");
    for request in model.requests() {
        assert_eq!(tools(&request).contains("spawn_"), matches!(&*subject(&request), "all" | "small"));
    }
    assert!(heard(&model, "all").contains("cows is done and merged (passed), in cows.txt"));
    assert!(model.requests().len() <= 14, "waiting makes no calls");
    assert_eq!(project.git(&["rev-list", "--count", "--first-parent", &format!("main..{}", ran.branch())]), "1");
    project.devagent(&["proof", "check", &ran.branch()]).exits(0);
}

#[test]
fn a_worker_in_place_keeps_only_its_paths_and_one_that_overlaps_gets_a_branch() {
    let model = ScriptedModel::with(|request| match (subject(request).as_str(), turns(request)) {
        ("all", 0) => {
            let workers = worker("ants", &["notes/"]).and(worker("bees", &["notes/bees"])).and(worker("cats", &[]));
            workers.and(worker("out", &["../etc"])).and(Turn::write("own.txt", "mine"))
        }
        ("ants", 0) => Turn::shell("mkdir notes; echo a >notes/ants; echo BROKEN >stray.txt"),
        ("all" | "ants", _) => Turn::finish(),
        _ => writes(request, "fine\n"),
    });
    let project = project();
    let ran = lead(&project, &model, &["--jobs", "3"]).ends(0, "passed").says("left out: stray.txt");
    assert_eq!(notes(&project, &ran), "bees cats own", "a lead that finishes early still gets its helpers' work");
    assert_eq!(project.git(&["show", &format!("{}:notes/ants", ran.branch())]), "a");
    assert_eq!(branches(&project, &ran), "bees cats");
    assert!(heard(&model, "all").contains("is not a plain path"));
}

#[test]
fn messages_go_both_ways_and_are_in_the_ledger() {
    let send = |to: &str, text: &str| Turn::call("send_message", json!({"to": to, "text": text}));
    let model = ScriptedModel::with(move |request| match (subject(request).as_str(), turns(request)) {
        ("all", 0) => worker("ants", &["ants.txt"]).and(send("owls", "Hello")).and(wait()),
        ("all", 1) => send("ants", "Red ones").and(wait()),
        ("ants", 0) => send("parent", "Which ants?").and(wait()),
        ("ants", 1) => Turn::write("ants.txt", &said(request, "tool")),
        _ => Turn::finish(),
    });
    let project = project();
    let ran = lead(&project, &model, &["--jobs", "1"]).exits(0);
    assert!(project.git(&["show", &format!("{}:ants.txt", ran.branch())]).contains("From parent:\nRed ones"));
    let heard = heard(&model, "all");
    assert!(heard.contains("From ants:\nWhich ants?") && heard.contains("Nobody called \"owls\""), "{heard}");
    let stored = project.devagent(&["status", "--watch", "--json"]);
    assert_eq!((stored.events("message_sent").len(), stored.events("message_received").len()), (1, 1));
}

#[test]
fn code_limits_the_agents_and_a_lead_hears_of_a_failure() {
    let model = ScriptedModel::with(|request| match subject(request).as_str() {
        "all" => leading(request, worker("ants", &[]).and(worker("bees", &[])).and(worker("cats", &[]))),
        "bees" => Turn::call("finish", json!({"status": "blocked", "summary": "There is no hive"})),
        _ => writes(request, "fine\n"),
    });
    let project = project();
    let ran = lead(&project, &model, &["--jobs", "2", "--max-agents", "2"]).exits(0);
    assert_eq!(
        (notes(&project, &ran).as_str(), shape(&ran.result()["tree"]).as_str()),
        ("ants", "ants:merged bees:failed")
    );
    let heard = heard(&model, "all");
    assert!(
        heard.contains("all the 2 agents") && heard.contains("nothing of it is merged: There is no hive"),
        "{heard}"
    );
}

#[test]
fn a_helpers_request_for_leave_goes_to_the_person() {
    let model = ScriptedModel::with(|request| match (subject(request).as_str(), turns(request)) {
        ("all", _) => leading(request, worker("ants", &["ants.txt"])),
        (_, 0) => Turn::call("shell", json!({"command": "echo fine >ants.txt", "network": true})),
        _ => Turn::finish(),
    });
    let project = project();
    lead(&project, &model, &["--jobs", "2"]).exits(3).says("may this command use the network? echo fine");
    let ran = project.devagent(&["answer", "once", "--json"]).exits(0);
    assert_eq!(notes(&project, &ran), "ants");
}
